"""Scalar programs for CuTe DSL: what it can express, and from which release."""

from collections.abc import Mapping
from typing import ClassVar

from fuzzer.backends.cute.scalar.emitter import TEMPLATES, CuteScalarEmitter
from fuzzer.backends.cute.scalar.launcher import host
from fuzzer.backends.platform import Mode
from fuzzer.backends.scalar.emitter import COMMON, MODULE_OPTIONS
from fuzzer.backends.scalar.expressions import LITERAL_FORMS, PROMOTED_FORMS
from fuzzer.backends.scalar.family import Scalars
from fuzzer.backends.scalar.records import PYTHONIC
from fuzzer.backends.source import Source
from strategies.scalar.nodes import Program
from strategies.scalar.types import NUMERIC
from strategies.scalar.validate import Capabilities
from strategies.tile.ir.capabilities import Option

# Its documentation rules out `break`, `continue` and `return` under a run-time condition, and
# makes `and` and `or` plain ops, which evaluate both operands.
_CAPABILITIES = Capabilities(
    frozenset(
        {
            *(*COMMON, *PYTHONIC, *NUMERIC, "bool", *TEMPLATES, *LITERAL_FORMS, *PROMOTED_FORMS),
            *("const/typed", "helper/plain", "let/shared-struct", "let/register-tensor"),
            *("for-down", "for/unroll-hint"),
        }
    ),
    (
        *MODULE_OPTIONS,
        Option(("opt-level=0", "opt-level=1"), 0.1),
        Option(("named-tuples",), 0.3),
        Option(("next-frontend",), 0.05),
    ),
)
# For some of these it is only the first release on which they are known to work.
_RELEASES = {
    "4.5": [
        *("choose-struct", "choose-tuple", "helper/nested", "helper/lambda", "const/closure"),
        *("tuple-eq", "tuple-lt", "tuple-ge", "in", "print/formatted", "both/all"),
        *("let/shared-struct", "tanh"),
    ],
    "4.6": ["abs"],
    "4.7": ["next-frontend"],
    "4.9": ["const/numpy", "select", "either/any"],
}


class CuteScalars(Scalars):
    capabilities_by_mode: ClassVar[Mapping[Mode, Capabilities]] = dict.fromkeys(
        (Mode.GPU, Mode.CPU, Mode.COMPILE), _CAPABILITIES
    )
    since: ClassVar = {name: release for release, names in _RELEASES.items() for name in names}

    def emit(self, case: Program) -> Source:
        return CuteScalarEmitter(case, self.platform).source(host)
