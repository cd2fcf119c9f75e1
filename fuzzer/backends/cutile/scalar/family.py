"""Scalar programs for cuTile: what it can express, and from which release."""

from collections.abc import Mapping
from typing import ClassVar

from fuzzer.backends.cutile.scalar.emitter import CutileScalarEmitter
from fuzzer.backends.cutile.scalar.launcher import host
from fuzzer.backends.cutile.scalar.spellings import DTYPES, TEMPLATES
from fuzzer.backends.platform import Mode
from fuzzer.backends.scalar.emitter import COMMON, MODULE_OPTIONS
from fuzzer.backends.scalar.expressions import LITERAL_FORMS, PROMOTED_FORMS
from fuzzer.backends.scalar.family import Scalars
from fuzzer.backends.scalar.pythonic import PYTHONIC
from fuzzer.backends.source import Source
from strategies.scalar.nodes import Program
from strategies.scalar.validate import Capabilities
from strategies.swarm import Option

# cuTile refuses a loop that counts down, and an exit from an unrolled loop.
_CAPABILITIES = Capabilities(
    frozenset(
        {
            *(*COMMON, *PYTHONIC, *DTYPES, *TEMPLATES, *LITERAL_FORMS, *PROMOTED_FORMS),
            *("break", "continue", "return", "short-circuited-effect", "print-record"),
            *("helper/returned", "helper/marked", "let/asserted", "let/checked", "store/atomic"),
            *("return-from-loop", "for/predefined", "store/promoted", "store/literal"),
            *("select/literal", "element/gather", "element/subscripted", "element/sliced"),
            *("kernel/listed", "kernel/recorded", "kernel/typed-tuple"),
        }
    ),
    (*MODULE_OPTIONS, Option(("opt_level=0", "opt_level=1"), 0.1), Option(("post-init",), 0.2)),
    {"double-constant": 0.07},
)
# For some of these it is only the first release on which they are known to work.
_RELEASES = {
    "1.4": ["struct", "call/starred", "helper/variadic", "tuple-ne"],
    "1.5": [
        *("let/comprehension", "let/filtered", "in", "not-in", "tuple-eq", "if/by-enum"),
        *("const/field", "const/member", "helper/kwargs"),
        *("kernel/bundled", "kernel/listed", "kernel/typed-tuple"),
    ],
    "1.6": [
        *("break", "helper/method", "helper/bound", "floordiv/divmod", "print/repr"),
        *("part/item", "element/subscripted", "if/managed", "let/managed"),
        *(name for name in TEMPLATES if name.endswith(("/symbolic", "/packed"))),
    ],
    "1.7": [
        *("struct-eq", "struct-lt", "struct-scale", "count", "post-init"),
        *("let/checked", "print/joined", "return-from-loop"),
    ],
    "1.9": ["struct-ne", "struct-add", "print-record", "const/numpy", "kernel/recorded"],
}


class CutileScalars(Scalars):
    weight = 3
    # Scalar code is the same for every architecture, so it is not retargeted.
    capabilities_by_mode: ClassVar[Mapping[Mode, Capabilities]] = dict.fromkeys(
        (Mode.GPU, Mode.COMPILE), _CAPABILITIES
    )
    since: ClassVar = {name: release for release, names in _RELEASES.items() for name in names}

    def emit(self, case: Program) -> Source:
        return CutileScalarEmitter(case, self.platform).source(host)
