"""Numbers a program's names in the order of their definitions."""

import itertools
from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from strategies.tile.ir import walk
from strategies.tile.ir.nodes import (
    Assign,
    Block,
    Expr,
    For,
    Let,
    Load,
    Program,
    Statement,
    Store,
    Update,
)


def renumber(program: Program) -> Program:
    defined = (s.name for s in walk.statements(program.body) if isinstance(s, Let | For))
    counters: dict[str, Iterator[int]] = defaultdict(itertools.count)
    names = {}
    for name in (*(array.name for array in program.arrays), *program.params, *defined):
        prefix = name.rstrip("0123456789")
        names[name] = f"{prefix}{next(counters[prefix])}"

    def in_expression(expr: Expr) -> Expr:
        if isinstance(expr, Load):
            return replace(expr, array=names[expr.array])
        return names.get(expr, expr) if isinstance(expr, str) else expr

    def in_statement(statement: Statement) -> Block:
        if isinstance(statement, Store):
            return (replace(statement, array=names[statement.array]),)
        if isinstance(statement, Let | Assign | Update | For):
            return (replace(statement, name=names[statement.name]),)
        return (statement,)

    return replace(
        program,
        inputs=tuple(replace(array, name=names[array.name]) for array in program.inputs),
        outputs=tuple(replace(array, name=names[array.name]) for array in program.outputs),
        params=tuple(names[name] for name in program.params),
        body=walk.map_statements(walk.map_expressions(program.body, in_expression), in_statement),
    )
