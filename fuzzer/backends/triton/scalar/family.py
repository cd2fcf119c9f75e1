"""Scalar programs for Triton: what it can express, and from which release."""

from collections.abc import Mapping
from typing import ClassVar

from fuzzer.backends.platform import Mode
from fuzzer.backends.scalar.emitter import COMMON, MODULE_OPTIONS
from fuzzer.backends.scalar.expressions import LITERAL_FORMS, PROMOTED_FORMS
from fuzzer.backends.scalar.family import Scalars
from fuzzer.backends.source import Source
from fuzzer.backends.triton.launcher import imports_of
from fuzzer.backends.triton.scalar.emitter import SHADOWING, SPECIALIZED, TritonScalarEmitter
from fuzzer.backends.triton.scalar.launcher import host
from fuzzer.backends.triton.scalar.spellings import DTYPES, TEMPLATES, check_uses
from fuzzer.backends.triton.scalar.values import AGGREGATES
from strategies.scalar.nodes import Program
from strategies.scalar.validate import Capabilities
from strategies.swarm import Option

_LEFT_OUT = (
    *("const/attribute", "if/by-enum"),  # a kernel cannot name a plain class
    "choose-struct",  # the arms of a conditional expression must be tensors
)
# Triton also refuses `break`, `continue`, `return` in a loop, a loop over a tuple, a function
# inside a kernel, `**kwargs`, positional-only parameters and Python's context managers.
_CAPABILITIES = Capabilities(
    frozenset(
        {
            *(*COMMON, *DTYPES, *TEMPLATES, *LITERAL_FORMS, *PROMOTED_FORMS),
            *("return", "for-down", "for/aliased", "for/unroll-hint", "if/named", "bitwise-bool"),
            *("tuple-assignment", "carried-tuple", "tuple-parameter", "tuple-in-tuple"),
            *("tuple-in-struct", "make/keywords", "part/method", "part/item"),
            *("let/comprehension", "let/filtered", "let/annotated", "let/asserted"),
            *("const/parameter", "const/field", "const/computed", "const/local", "const/factory"),
            *("helper/noinline", "helper/specialized", "helper/annotated", "helper/variadic"),
            *("helper/keyword-only", "helper/bound", "call/starred"),
            *("store/atomic", "store/exchange", "kernel/recorded"),
        }
    ).difference(_LEFT_OUT),
    (
        *MODULE_OPTIONS,
        Option(("num_warps=1", "num_warps=8"), 0.15),
        Option(("ptxas-o0",), 0.04),
        Option((SPECIALIZED,), 0.1),  # the launches are then up to three kernels
        Option((AGGREGATES,), 0.4),
        Option((SHADOWING,), 0.3),
    ),
    # Functions from one factory are taken for one, and before 3.9 a filter is ignored.
    {"const/factory": 0.04, "let/filtered": 0.06},
    check_uses,
)
_RELEASES = {
    "3.8": [
        AGGREGATES,
        "part/method",
        "helper/bound",
        "helper/variadic",
        "if/named",
        "const/field",
    ],
    "3.9": ["between", "helper/keyword-only", "struct-add", "struct-scale"],
}


class TritonScalars(Scalars):
    weight = 2
    # Scalar code is the same for every architecture, so it is not retargeted.
    capabilities_by_mode: ClassVar[Mapping[Mode, Capabilities]] = dict.fromkeys(
        (Mode.GPU, Mode.COMPILE), _CAPABILITIES
    )
    since: ClassVar = {name: release for release, names in _RELEASES.items() for name in names}

    @property
    def absent(self) -> frozenset[str]:
        return super().absent.union(["ptxas-o0", "print"] * (not self.platform.sm))

    def emit(self, case: Program) -> Source:
        source = TritonScalarEmitter(case, self.platform).source(host)
        return Source(source.imports | imports_of(source.body), source.body)
