"""A kernel file as text. Only a worker ever imports it."""

import ast
import tokenize
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from fuzzer.backends.kernel_files import KernelFiles
from fuzzer.backends.registry import BACKENDS
from fuzzer.kernels.names import defined_by
from fuzzer.verdicts import UsageError

MAX_BYTES = 1 << 20


@dataclass(frozen=True)
class KernelFile:
    name: str  # its path as the user gave it
    path: Path
    text: str
    backend: str

    @cached_property
    def tree(self) -> ast.Module:
        return _parse(self.name, self.text)

    @property
    def dsl(self) -> KernelFiles:
        support = BACKENDS[self.backend].kernel_files
        assert support
        return support

    def place(self, where: str) -> str:
        """`file:line` for a worker's `path:line`, or for the name of a definition."""
        if ":" in where:
            return where.replace(str(self.path), self.name)
        lines = [each.lineno for each in self.tree.body if where in defined_by(each)]
        return f"{self.name}:{lines[-1]}" if lines else self.name


def read(path: Path, backends: Sequence[str] | None = None) -> KernelFile:
    """The file, for the one of these backends whose DSL it imports."""
    if not path.is_file():
        raise UsageError(f"{path}: no such file")
    if path.stat().st_size > MAX_BYTES:
        raise UsageError(f"{path}: a kernel file may have {MAX_BYTES >> 20} MB")
    try:
        with tokenize.open(path) as file:
            text = file.read()
    except (SyntaxError, UnicodeError):
        raise UsageError(f"{path}: it is not UTF-8 text") from None
    tree = _parse(str(path), text)
    known = {name: each.kernel_files for name, each in BACKENDS.items()}
    modules = {name: x.module for name, x in known.items() if x and name in (backends or known)}
    found = [name for name, module in modules.items() if imports(tree, module)]
    if not found:
        raise UsageError(f"{path}: it must import one of {', '.join(modules.values())}")
    if found[1:]:
        raise UsageError(f"{path}: it imports {' and '.join(found)}; choose one with --backend")
    return KernelFile(str(path), path.absolute(), text, found[0])


def _parse(name: str, text: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except SyntaxError as error:
        raise UsageError(f"{name}:{error.lineno or 1}: SyntaxError: {error.msg}") from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise UsageError(f"{name}: Python cannot parse it: {error!r}") from None


def imports(tree: ast.AST, module: str) -> bool:
    """Whether the module, or something in it, is imported anywhere."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            if any(f"{prefix}{x.name}.".startswith(f"{module}.") for x in node.names):
                return True
    return False
