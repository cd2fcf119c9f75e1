"""A script that tests one case, and how it is laid out as a file."""

import ast
import functools
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from fuzzer.backends.harness import Harness
from fuzzer.backends.source import import_groups, parsed, unparse

_WIDTH = 96  # of a statement inside a function
_MAY_NEED = (
    *(
        f"import {name}"
        for name in ("faulthandler", "math", "os", "re", "subprocess", "sys", "tempfile")
    ),
    *("import importlib.metadata", "import cupy as cp", "import numpy as np"),
)


@dataclass(frozen=True)
class Script:
    harness: Harness
    definitions: tuple[str, ...]  # top-level statements, the kernel among them
    steps: tuple[str, ...]  # statements that build or launch it, and raise if it is wrong
    launches: bool = True
    expected: str = ""  # the literal that the last step ends with, if it is the only check


def folded(statement: str) -> str:
    """A long call or list, broken after its opening bracket and then between its items."""
    match = re.fullmatch(r"([\w. =]+[(\[])(.*)([)\]])", statement)
    if not match or len(statement) <= _WIDTH:
        return statement
    lines = [""]
    for item in _items(match[2]):
        if lines[-1] and len(lines[-1] + item) > _WIDTH - 4:
            lines.append("")
        lines[-1] += item
    return "\n    ".join([match[1], *map(str.rstrip, lines)]) + f"\n{match[3]}"


def _items(code: str, depth: int = 0) -> Iterator[str]:
    """Pieces that end at a comma. It goes into brackets only for one that would not fit a line."""
    item, level = "", 0
    pieces = re.split("(?<=, )", code)
    for at, piece in enumerate(pieces, 1):
        item += piece
        level += sum(map(piece.count, "([")) - sum(map(piece.count, ")]"))
        if level <= depth or at == len(pieces):
            is_long = len(item) > _WIDTH - 4 and item != piece
            yield from _items(item, depth + 1) if is_long else [item]
            item = ""


def mentions(name: str, texts: Iterable[str]) -> bool:
    return any(name in _names(text) for text in texts)


@functools.lru_cache(maxsize=256)
def _names(text: str) -> frozenset[str]:
    """Each word that is no attribute."""
    return frozenset(re.findall(r"(?<![\w.])\w+", text))


def needed(definitions: Sequence[str], users: Sequence[str]) -> list[str]:
    """The definitions, less the plain functions and the constants that nothing uses."""
    kept = list(dict.fromkeys(definitions))
    while True:
        trimmed = [_trimmed(d, [*users, *(x for x in kept if x is not d)]) for d in kept]
        if trimmed == kept:
            return kept
        kept = list(filter(None, trimmed))


def _trimmed(definition: str, users: list[str]) -> str:
    match parsed(definition).body[0]:
        # A DSL's decorator may register a function that nothing names, such as an adjoint.
        case ast.FunctionDef(name, decorator_list=decorators):
            is_plain = all(unparse(d) == "functools.cache" for d in decorators)
            return "" if is_plain and not mentions(name, users) else definition
        case ast.Assign([ast.Name(name)], ast.Constant() | ast.List([])):
            return definition if mentions(name, users) else ""
        case ast.Assign([ast.Tuple(names)], ast.Tuple(values)):
            pairs = zip(map(unparse, names), map(unparse, values), strict=True)
            used = {name: value for name, value in pairs if mentions(name, users)}
            return f"{', '.join(used)} = {', '.join(used.values())}" if used else ""
    return definition


def lay_out(docstring: str, imports: Iterable[str], statements: Sequence[str]) -> str:
    """The file, with the imports that it uses, and blank lines as PEP 8 has them."""
    future, standard, others = import_groups(
        {_used_part(line, statements) for line in (*imports, *_MAY_NEED)} - {""}
    )
    # A DSL reads its environment as it is imported.
    early = [s for s in statements if s.startswith("os.environ[")]
    rest = [s for s in statements if s not in early]
    groups = ([f'"""{docstring}"""'], future, standard, early, others)
    text = "\n\n".join("\n".join(group) for group in groups if group)
    for before, statement in itertools.pairwise(["", *rest]):
        is_apart = any(
            re.search(r"^(?:def |class |if __name__)", s, re.MULTILINE) for s in (before, statement)
        )
        text += ("\n\n\n" if is_apart else "\n" if before else "\n\n") + statement
    return text + "\n"


def _used_part(line: str, statements: Sequence[str]) -> str:
    """The import, less the names that no statement has. It is empty if that leaves none."""
    if line.startswith("import "):
        return line if mentions(line.split()[-1].partition(".")[0], statements) else ""
    start, _, names = line.partition(" import ")
    used = [
        name
        for name in names.split(", ")
        if "__future__" in start or name == "*" or mentions(name.split()[-1], statements)
    ]
    return f"{start} import {', '.join(used)}" if used else ""
