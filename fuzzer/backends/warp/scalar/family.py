"""Scalar programs for Warp: what it can express, and from which release."""

from collections.abc import Mapping
from typing import ClassVar

from fuzzer.backends.platform import Mode
from fuzzer.backends.scalar.emitter import COMMON, MODULE_OPTIONS
from fuzzer.backends.scalar.expressions import LITERAL_FORMS
from fuzzer.backends.scalar.family import Scalars
from fuzzer.backends.source import Source
from fuzzer.backends.warp.scalar.emitter import WarpScalarEmitter
from fuzzer.backends.warp.scalar.launcher import host
from fuzzer.backends.warp.scalar.spellings import DTYPES, SLICES, TEMPLATES
from strategies.scalar.nodes import Program
from strategies.scalar.types import ALGEBRAIC
from strategies.scalar.validate import GRADIENT, Capabilities
from strategies.tile.ir.capabilities import Option

# The usual spellings avoid the bugs of these forms.
_DIRECT = frozenset(
    {"unpack/direct", "between/direct", "call/generic-keywords", "kernel/bundled-direct"}
)
_CAPABILITIES = Capabilities(
    frozenset(
        {
            *(*COMMON, *DTYPES, *TEMPLATES, *LITERAL_FORMS, GRADIENT, "custom-gradient", "head"),
            *(*ALGEBRAIC, *(f"carried-{kind}" for kind in ALGEBRAIC), "aggregate-array"),
            *(
                "select-struct",
                "tuple-parameter",
                "ref",
                "short-circuited-effect",
                "for-down",
                "for/reversed",
            ),
            *("break", "continue", "return", "return-from-loop", "exit-from-unrolled"),
            *("const/typed", "element/chained", "part/attribute", "part/pair", "store/atomic"),
            *(
                *SLICES,
                "add/native",
                "kernel/generic",
                "make/global",
                "make/generic",
                "cast/python",
                *_DIRECT,
            ),
            *("helper/generic", "helper/overloaded", "helper/annotated"),
        }
    ),
    (
        *MODULE_OPTIONS,
        # Each level costs a worker a precompiled header of about 4 s.
        Option(("optimization_level=0", "debug"), 0.1),
        Option(("grid-2d",), 0.1),
        Option(("no-fuse-fp",), 0.04),
        Option(("subscripted-arrays",), 0.5),
        Option(("own-vector-types",), 0.15),
        Option(("forward-only-twin",), 0.08),  # each kernel has a copy without a backward pass
    ),
    # A tuple that is kept as a value meets several bugs, and is seldom written.
    _DIRECT | {"tuple-value"},
)
_RELEASES = {
    "1.12": ["subscripted-arrays"],
    "1.13": ["short-circuited-effect"],  # earlier guides say that nothing is short-circuited
    "1.15": ["ref", "call/indirect"],
}


class WarpScalars(Scalars):
    weight = 7
    capabilities_by_mode: ClassVar[Mapping[Mode, Capabilities]] = dict.fromkeys(
        (Mode.GPU, Mode.CPU, Mode.COMPILE), _CAPABILITIES
    )
    since: ClassVar = {name: release for release, names in _RELEASES.items() for name in names}

    def emit(self, case: Program) -> Source:
        return WarpScalarEmitter(case, self.platform).source(host)
