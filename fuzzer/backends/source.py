"""The text that a family emits for a case."""

import ast
import copy
import itertools
import sys
import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache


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
        return "\n".join(itertools.chain(*import_groups(self.imports))) + "\n\n" + self.body

    @cached_property
    def statements(self) -> list[str]:
        return statements(self.body)

    def function(self, name: str) -> ast.FunctionDef | None:
        nodes = (node for node in parsed(self.body).body if isinstance(node, ast.FunctionDef))
        return next((node for node in nodes if node.name == name), None)


@lru_cache(maxsize=256)
def parsed(code: str) -> ast.Module:
    """The code's tree, which callers share and so must not change."""
    return ast.parse(code)


def statements(code: str) -> list[str]:
    """The text of each top-level statement, with the comments above it."""
    lines, ends = code.split("\n"), [node.end_lineno for node in parsed(code).body]
    parts = ("\n".join(lines[start:end]) for start, end in itertools.pairwise([0, *ends]))
    return [part.strip("\n") for part in parts if part]


def defined_name(statement: str) -> str | None:
    """The name of the function or class that the statement defines."""
    node = parsed(statement).body[0]
    return node.name if isinstance(node, ast.FunctionDef | ast.ClassDef) else None


def block(header: str, body: Iterable[str]) -> str:
    return f"{header}:\n" + textwrap.indent("\n".join(body), "    ")


def unparse(node: ast.AST) -> str:
    return ast.unparse(node).replace("'", '"')


def substituted(tree: ast.AST, codes: Mapping[str, str]) -> ast.AST:
    """A copy of the tree, with an expression in the place of each of these names."""

    class Substitution(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            return ast.parse(codes[node.id], mode="eval").body if node.id in codes else node

    result: ast.AST = Substitution().visit(copy.deepcopy(tree))
    return result


def import_groups(imports: Iterable[str]) -> list[list[str]]:
    """The future's imports, the standard library's and the rest, each in isort's order."""
    groups: list[list[str]] = [[], [], []]
    for line in sorted(imports, key=lambda line: (line.startswith("from"), line)):
        package = line.split()[1].partition(".")[0]
        groups[0 if package == "__future__" else 2 - (package in sys.stdlib_module_names)] += [line]
    return groups
