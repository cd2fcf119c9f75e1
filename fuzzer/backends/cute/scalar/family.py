"""Scalar programs for CuTe DSL: what it can express, and from which release."""

import dataclasses
from collections.abc import Mapping
from functools import cached_property
from typing import ClassVar

from fuzzer.backends.cute.scalar import structs
from fuzzer.backends.cute.scalar.cells import CELL_FORMS
from fuzzer.backends.cute.scalar.emitter import CuteScalarEmitter
from fuzzer.backends.cute.scalar.launcher import host
from fuzzer.backends.cute.scalar.pointers import ELEMENTS, LOADS
from fuzzer.backends.cute.scalar.spellings import DEVICE_TEMPLATES, LAUNCH_OPTIONS, TEMPLATES
from fuzzer.backends.platform import Mode
from fuzzer.backends.scalar.emitter import COMMON, MODULE_OPTIONS
from fuzzer.backends.scalar.expressions import LITERAL_FORMS, PROMOTED_FORMS
from fuzzer.backends.scalar.family import Scalars
from fuzzer.backends.scalar.pythonic import PYTHONIC
from fuzzer.backends.source import Source
from strategies.scalar.nodes import Program
from strategies.scalar.types import NUMERIC
from strategies.scalar.validate import Capabilities
from strategies.swarm import Option

# Its documentation rules out `break`, `continue` and `return` under a run-time condition, and
# makes `and` and `or` plain ops, which evaluate both operands.
_CAPABILITIES = Capabilities(
    frozenset(
        {
            *(*COMMON, *PYTHONIC, *NUMERIC, "bool", *TEMPLATES, *LITERAL_FORMS, *PROMOTED_FORMS),
            *(*CELL_FORMS, *(f"element/{form}" for form in (*ELEMENTS, *LOADS) if form)),
            *("const/typed", "let/asserted", "if/weighted"),
            *("helper/plain", "helper/called", "helper/traced", "helper/exported"),
            *("for-down", "for/unroll-hint", "for/unroll-full", "for/aliased", "for/static-while"),
            *("for/generated", "for/while-generated", "for/predefined", "for/walrus"),
            "kernel/pointers",
        }
    ),
    (
        *MODULE_OPTIONS,
        Option(("opt-level=0", "opt-level=1"), 0.1),
        Option(structs.OPTIONS, 0.65),
        Option(("next-frontend",), 0.05),
    ),
    {"neg/vector": 0.01},  # on integers it crashes or hangs (crash-e0192413)
)
_ON_DEVICE = dataclasses.replace(
    _CAPABILITIES,
    offers=_CAPABILITIES.offers.union(DEVICE_TEMPLATES),
    options=(*_CAPABILITIES.options, Option(tuple(LAUNCH_OPTIONS), 0.3)),
)
# For some of these it is only the first release on which they are known to work.
_RELEASES = {
    "4.5": [
        *("choose-struct", "choose-tuple", "helper/nested", "helper/lambda", "const/closure"),
        *("tuple-eq", "tuple-lt", "tuple-ge", "in", "print/formatted", "both/all"),
        *("let/shared-struct", "let/shared-nested", "let/shared-union", "print/specified"),
        *("tanh", "erf", "atan", "copysign", "floor", "reinterpret", "floordiv/fast", "mod/fast"),
        *("tuple-ne", "tuple-le", "not-in", "element/iterator"),
        *("for/while-generated", "cooperative-launch"),
    ],
    "4.6": ["abs"],
    "4.7": [
        *(name for name in TEMPLATES if name.endswith(("/math", "/typed", "/paired"))),
        *(name for name in DEVICE_TEMPLATES if name != "erf"),
        *("ceil", "trunc", "round-away", "round-even", "clamp", "sinh", "cosh", "fma"),
        *("square/function", "square/integer", "element/raw", "helper/exported"),
        *("next-frontend", "shared-carveout"),
    ],
    "4.9": [
        *("const/numpy", "select", "either/any", "floored-div", "floored-mod", "truncated-mod"),
        *("struct-eq", "struct-ne", "for/aliased", "if/weighted", "bounded-launch"),
        *(name for name in TEMPLATES if name.endswith("/vector")),
        *(f"element/{form}" for form in LOADS),
        *("number-and", "number-or", "for/walrus", "for/predefined"),
        *("kernel/pointers", "constexpr-field", "native-structs", "sized-launch"),
    ],
}


class CuteScalars(Scalars):
    capabilities_by_mode: ClassVar[Mapping[Mode, Capabilities]] = {
        Mode.GPU: _ON_DEVICE,
        Mode.CPU: _CAPABILITIES,
        Mode.COMPILE: _ON_DEVICE,
    }
    since: ClassVar = {name: release for release, names in _RELEASES.items() for name in names}

    @cached_property
    def absent(self) -> frozenset[str]:
        has_clusters = int((self.platform.arch or "sm_0").removeprefix("sm_")) >= 90
        return super().absent.union(["cluster-launch"] * (not has_clusters))

    def emit(self, case: Program) -> Source:
        return CuteScalarEmitter(case, self.platform).source(host)
