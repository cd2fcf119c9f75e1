"""The text that a family emits for a case."""

import sys
from dataclasses import dataclass


@dataclass(frozen=True)
class Source:
    """A module that holds a kernel, as it is both run and filed upstream.

    In `compile` mode it defines `build()`. Otherwise it defines `launch(*arrays, *scalars)`, for
    NumPy arrays in `cpu` mode and CuPy arrays on a GPU. bf16 and fp8 travel as their bits,
    in uint16 and uint8.
    """

    imports: frozenset[str]
    body: str

    @property
    def text(self) -> str:
        return "\n".join(sorted(self.imports, key=_import_order)) + "\n\n" + self.body


def _import_order(line: str) -> tuple[bool, str, str]:
    module = line.split()[1]
    return module.partition(".")[0] not in sys.stdlib_module_names, module, line
