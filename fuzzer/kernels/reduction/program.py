"""A kernel file as a program to be cut down: its one configuration, its parts and its size."""

import ast
from collections.abc import Iterable, Iterator

from fuzzer.kernels.file import KernelFile
from fuzzer.kernels.names import BLOCKS, defined_by, used_by
from fuzzer.kernels.space import Point, Space, Tuning
from fuzzer.verdicts import UsageError

ENTRY_POINTS = ("PARAMETERS", "arrays", "launch")


def pinned(text: str, space: Space, point: Point) -> str:
    """The file with just this configuration, and without the reference, comments or docstrings."""
    tree, point = ast.parse(text), point[: len(space.values)]
    for block in blocks(tree):
        block[:] = [each for each in block if not _is_prose(each)] or [ast.Pass()]
    tree.body = [
        each for each in tree.body if "__main__" not in ast.dump(getattr(each, "test", ast.Pass()))
    ]
    users = [x for x in tree.body if "PARAMETERS" in defined_by(x) | used_by(x)]
    literal = getattr(users[0], "value", None) if len(users) == 1 else None
    keys = [getattr(key, "value", None) for key in getattr(literal, "keys", ())]
    if isinstance(literal, ast.Dict) and keys == list(space.values):
        literal.values = [
            ast.List([_item(*pair)]) for pair in zip(literal.values, point, strict=True)
        ]
    else:
        items = (
            f"{x!r}: [PARAMETERS[{x!r}][{at}]]" for x, at in zip(space.values, point, strict=True)
        )
        tree.body += ast.parse(f"PARAMETERS = {{{', '.join(items)}}}").body
    tree.body = needed(tree.body, ENTRY_POINTS, keeps_effects=True)
    return unparse(tree)


def with_one_tuning(file: KernelFile, tuning: Tuning | None) -> str:
    """The file's text, in which an autotuner has only the candidate that fails."""
    tree, pin = ast.parse(file.text), file.dsl.pin_tuning
    if tuning and not (pin and pin(tree, *tuning)):
        where = f"the configurations of `{tuning.kernel}`"
        raise UsageError(f"{file.name}: to reduce it, give {where} in one decorator of its own")
    return unparse(tree)


def _is_prose(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _item(values: ast.expr, at: int) -> ast.expr:
    elements = getattr(values, "elts", None)
    if elements and not any(isinstance(each, ast.Starred) for each in elements):
        item: ast.expr = elements[at]
        return item
    return ast.Subscript(values, ast.Constant(at))


def unparse(tree: ast.AST) -> str:
    return ast.unparse(ast.fix_missing_locations(tree)) + "\n"


def blocks(node: ast.AST) -> Iterator[list[ast.stmt]]:
    """Every list of statements that has any, outermost first."""
    for each in ast.walk(node):
        lists = (getattr(each, name, None) for name in BLOCKS)
        yield from (block for block in lists if isinstance(block, list) and block)


def needed(body: list[ast.stmt], roots: Iterable[str], keeps_effects: bool) -> list[ast.stmt]:
    """The module's statements that define these names, or a name that those use in turn."""
    names, kept = set(roots), set[ast.stmt]()
    while more := [
        each
        for each in body
        if each not in kept and (defined_by(each) & names or (keeps_effects and _has_effects(each)))
    ]:
        kept.update(more)
        names.update(*map(used_by, more))
    return [each for each in body if each in kept]


def _has_effects(statement: ast.stmt) -> bool:
    is_future = getattr(statement, "module", None) == "__future__"
    is_definition = isinstance(statement, ast.Import | ast.ImportFrom | ast.Assign | ast.AnnAssign)
    is_definition |= isinstance(statement, ast.FunctionDef | ast.ClassDef)
    return is_future or not is_definition or not defined_by(statement) - {"*"}


def kernels(tree: ast.AST) -> list[ast.FunctionDef]:
    """The functions that the DSL compiles: those with a decorator, and those that they call."""
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    found = [each for each in functions if each.decorator_list]
    for function in found:
        found += [x for x in functions if x not in found and x.name in used_by(function)]
    return found


def kernel_statements(text: str) -> int:
    nodes = {x for f in kernels(ast.parse(text)) for each in f.body for x in ast.walk(each)}
    return sum(isinstance(node, ast.stmt) and not _is_prose(node) for node in nodes)


def size(text: str) -> tuple[int, int, int]:
    nodes = list(ast.walk(ast.parse(text)))
    numbers = (x.value for x in nodes if isinstance(x, ast.Constant) and isinstance(x.value, int))
    return sum(isinstance(x, ast.stmt) for x in nodes), len(nodes), sum(numbers)
