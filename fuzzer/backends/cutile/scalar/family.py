"""Scalar programs for cuTile: what it can express, and from which release."""

from collections.abc import Mapping
from typing import ClassVar

from fuzzer.backends.cutile.scalar.emitter import DTYPES, TEMPLATES, CutileScalarEmitter
from fuzzer.backends.cutile.scalar.launcher import host
from fuzzer.backends.platform import Mode
from fuzzer.backends.scalar.emitter import COMMON, MODULE_OPTIONS
from fuzzer.backends.scalar.expressions import LITERAL_FORMS, PROMOTED_FORMS
from fuzzer.backends.scalar.family import Scalars
from fuzzer.backends.scalar.records import PYTHONIC
from fuzzer.backends.source import Source
from strategies.scalar.nodes import Program
from strategies.scalar.validate import Capabilities
from strategies.tile.ir.capabilities import Option

# cuTile refuses a loop that counts down, and an exit from an unrolled loop.
_CAPABILITIES = Capabilities(
    frozenset(
        {
            *(*COMMON, *PYTHONIC, *DTYPES, *TEMPLATES, *LITERAL_FORMS, *PROMOTED_FORMS),
            *(
                "break",
                "continue",
                "return",
                "short-circuited-effect",
                "print-record",
                "helper/returned",
                "helper/marked",
                "element/gather",
            ),
        }
    ),
    (*MODULE_OPTIONS, Option(("opt_level=0", "opt_level=1"), 0.1)),
)
# For some of these it is only the first release on which they are known to work.
_RELEASES = {
    "1.4": ["struct", "call/starred", "helper/variadic"],
    "1.5": ["let/comprehension", "in", "tuple-eq", "kernel/bundled"],
    "1.6": ["break", "helper/method", "floordiv/divmod"],
    "1.9": ["struct-ne", "struct-add", "print-record", "const/numpy"],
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
