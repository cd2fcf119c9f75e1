"""Scalar programs for Warp: what it can express, and from which release."""

import dataclasses
from collections.abc import Mapping
from typing import ClassVar

from fuzzer.backends.platform import Mode
from fuzzer.backends.scalar.emitter import COMMON, MODULE_OPTIONS
from fuzzer.backends.scalar.expressions import LITERAL_FORMS
from fuzzer.backends.scalar.family import Scalars
from fuzzer.backends.source import Source
from fuzzer.backends.warp.host_options import scalar_modes
from fuzzer.backends.warp.scalar.emitter import WarpScalarEmitter
from fuzzer.backends.warp.scalar.expressions import CUSTOM_GRADIENTS, CUSTOM_LOADS, ELEMENTS
from fuzzer.backends.warp.scalar.launcher import host
from fuzzer.backends.warp.scalar.options import (
    CONFIG_FLAGS,
    DETERMINISTIC,
    KERNEL_OPTIONS,
    check_options,
)
from fuzzer.backends.warp.scalar.python_scope import LAZY_START, depends_on_history
from fuzzer.backends.warp.scalar.spellings import (
    APPLIED,
    ASSIGNED,
    BY_KEYWORDS,
    DTYPES,
    HOST_OPS,
    PLAIN_TEMPLATES,
    TEMPLATES,
)
from fuzzer.trials import Trial
from strategies.scalar.nodes import Program
from strategies.scalar.types import ALGEBRAIC
from strategies.scalar.validate import GRADIENT, Capabilities
from strategies.swarm import Option

# The usual spellings avoid the bugs of these forms. Most are refusals, of which few are wanted.
_DIRECT = {
    **dict.fromkeys(
        ("unpack/direct", "between/direct", "call/generic-keywords", "kernel/bundled-direct"), 0.03
    ),
    "unpack/fresh": 0.25,
    "custom-gradient/by-grad": 0.15,
    **dict.fromkeys(("element/custom-row", "custom-gradient/redefined"), 0.03),
}
_CAPABILITIES = Capabilities(
    frozenset(
        {
            *(*COMMON, *DTYPES, *TEMPLATES, *PLAIN_TEMPLATES, *LITERAL_FORMS, *ASSIGNED, *_DIRECT),
            *(GRADIENT, "slope", "head", "identity", "add/native", "cast/python"),
            *(f"custom-gradient{f'/{form}' if form else ''}" for form in CUSTOM_GRADIENTS),
            *(f"element/{form}" for form in (*ELEMENTS, *CUSTOM_LOADS) if form),
            *(f"{op}/{form}" for op in HOST_OPS for form in ("host", "host-function")),
            *(f"{op}/host-keywords" for op in HOST_OPS if op in BY_KEYWORDS),
            *(f"{op}/applied" for op in APPLIED),
            *("make/read-back", "make/moved", "head/starred", "for/tabulated", "for/predefined"),
            *(*ALGEBRAIC, *(f"carried-{kind}" for kind in ALGEBRAIC), "aggregate-array"),
            *("spatial-vec", "bitwise-aggregate", "linear-transform", "select-struct"),
            *("tuple-parameter", "ref", "ref-to-element", "short-circuited-effect"),
            *("break", "continue", "return", "return-from-loop", "exit-from-unrolled"),
            *("for-down", "for/reversed", "const/typed", "part/attribute", "part/pair"),
            *("store/atomic", "store/exchange", "let/fixed-array", "let/constructed"),
            *("make/global", "make/static", "make/generic", "make/typed"),
            *("zero/generic", "fill/generic", "convert/generic"),
            *("helper/generic", "helper/overloaded", "helper/annotated", "helper/unique"),
            *("call/static", "call/aliased"),
            *("kernel/generic", "kernel/overloaded", "kernel/unique", "kernel/bundled-copied"),
        }
    ),
    (
        *MODULE_OPTIONS,
        # Each level costs a worker a precompiled header of about 4 s.
        Option(("optimization_level=0", "debug"), 0.1),
        Option(("grid-2d",), 0.1),
        Option(("no-fuse-fp", "lineinfo"), 0.08),
        Option(tuple(KERNEL_OPTIONS), 0.15),
        Option(("subscripted-arrays",), 0.5),
        Option(("own-vector-types",), 0.15),
        Option(("forward-only-twin",), 0.08),  # each kernel has a copy without a backward pass
        Option(tuple(DETERMINISTIC), 0.3),  # about half of the programs cannot have it
        Option(tuple(CONFIG_FLAGS), 0.15),
        Option(("sibling-closures",), 0.5),
        Option((LAZY_START,), 0.1),
    ),
    # A tuple that is kept as a value meets several bugs, and is seldom written.
    _DIRECT | {"tuple-value": 0.05},
    check_options,
)
# For some of these it is only the first release on which they are known to work.
_RELEASES = {
    "1.12": ["subscripted-arrays"],
    "1.13": ["short-circuited-effect"],  # earlier guides say that nothing is short-circuited
    "1.14": [
        *("copysign", "kernel/unique", "kernel/bundled-copied", "make/read-back", "make/moved"),
        *("head/starred", "for/tabulated", "sibling-closures", "custom-gradient/by-parts"),
        *(f"{op}/{form}" for op in BY_KEYWORDS for form in ("keywords", "host-keywords")),
    ],
    "1.15": [
        *("ref", "call/indirect", "call/aliased", "no-grid-stride", *DETERMINISTIC),
        *(f"{op}/applied" for op in APPLIED),
    ],
    "1.18": ["few-registers"],
}


class WarpScalars(Scalars):
    weight = 7
    capabilities_by_mode: ClassVar[Mapping[Mode, Capabilities]] = scalar_modes(_CAPABILITIES)
    since: ClassVar = {name: release for release, names in _RELEASES.items() for name in names}

    def emit(self, case: Program) -> Source:
        return WarpScalarEmitter(case, self.platform).source(host)

    def trial(self, case: Program, origin: str = "") -> Trial:
        trial = super().trial(case, origin)
        return dataclasses.replace(trial, is_isolated=depends_on_history(case))
