"""Which names a piece of Python binds and reads."""

import ast
import builtins
from collections.abc import Collection, Iterator

BLOCKS = ("body", "orelse")  # the fields of a node that hold statements


def defined_by(statement: ast.stmt) -> set[str]:
    """The names that a statement binds in its own scope."""
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {x.asname or x.name.partition(".")[0] for x in statement.names}
    return _stored(statement)


def used_by(node: ast.AST) -> set[str]:
    names = {
        x.id for x in ast.walk(node) if isinstance(x, ast.Name) and type(x.ctx) is not ast.Store
    }
    updated = (x.target for x in ast.walk(node) if isinstance(x, ast.AugAssign))
    return names | {x.id for x in updated if isinstance(x, ast.Name)}


def unbound(tree: ast.Module) -> set[str]:
    """The names that may be read before they have a value. Some DSLs would read garbage."""
    known = set(dir(builtins)).union(*map(defined_by, tree.body), ["__file__"])
    nested = (x for x in ast.walk(tree) if isinstance(x, ast.FunctionDef | ast.ClassDef))
    known |= {each.name for each in nested} | {
        x.asname or x.name.partition(".")[0] for x in ast.walk(tree) if isinstance(x, ast.alias)
    }
    return set(_unbound(tree.body, known))


def _unbound(block: list[ast.stmt], known: set[str]) -> Iterator[str]:
    """It adds to `known` what the block is sure to bind."""
    for statement in block:
        inner = [x for name in BLOCKS if (x := getattr(statement, name, None))]
        if not inner:
            yield from _read_early(statement, known)
            known |= defined_by(statement)
            continue
        heads = [x for x in ast.iter_child_nodes(statement) if not isinstance(x, ast.stmt)]
        bound = {x.arg for head in heads for x in ast.walk(head) if isinstance(x, ast.arg)}
        bound = bound.union(*(_stored(head) for head in heads))
        yield from (name for head in heads for name in _read_early(head, known | bound))
        scopes = [known | bound for _ in inner]
        for each, scope in zip(inner, scopes, strict=True):
            yield from _unbound(each, scope)
        if isinstance(statement, ast.With) or (isinstance(statement, ast.If) and statement.orelse):
            known |= set.intersection(*scopes)


def _stored(node: ast.AST) -> set[str]:
    return {x.id for x in ast.walk(node) if isinstance(x, ast.Name) and type(x.ctx) is ast.Store}


def _read_early(node: ast.AST, known: Collection[str]) -> set[str]:
    scoped = (x for x in ast.walk(node) if isinstance(x, ast.comprehension))
    local = {x.arg for x in ast.walk(node) if isinstance(x, ast.arg)}.union(*map(_stored, scoped))
    return used_by(node) - local - set(known)
