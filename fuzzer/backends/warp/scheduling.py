"""Moves loads to the start of their block, as a kernel that prefetches does.

A load into shared memory ends with a barrier. Drawn just before the op that needs it, it would
hide any barrier that the op lacks.
"""

import itertools
from collections.abc import Iterator

from msgspec.structs import replace

from strategies.tile.ir import walk
from strategies.tile.ir.nodes import (
    Assign,
    Block,
    Expr,
    Let,
    Load,
    Parallel,
    Program,
    Statement,
    Update,
)
from strategies.tile.ir.typecheck import Typing


def loads_first(program: Program) -> Program:
    typing, statements = Typing(program), list(walk.statements(program.body))
    varying = {s.name for s in statements if isinstance(s, Let | Assign | Update)}
    names = (name for n in itertools.count() if (name := f"t{n}") not in typing.names)

    def is_movable(expr: Expr) -> bool:
        tile = isinstance(expr, Load) and typing.arrays[expr.array].tile
        return bool(tile) and varying.isdisjoint(walk.names_in(expr))

    def name_loads(expr: Expr, early: list[Statement]) -> Expr:
        if not is_movable(expr):
            return in_operands(expr, early)
        early.append(let := Let(next(names), expr))
        return let.name

    def in_operands(expr: Expr, early: list[Statement]) -> Expr:
        return walk.with_operands(expr, tuple(name_loads(e, early) for e in walk.operands(expr)))

    def remaining(block: Block, early: list[Statement]) -> Iterator[Statement]:
        for statement in block:
            if isinstance(statement, Let) and is_movable(statement.value):
                early.append(statement)
            elif isinstance(statement, Let | Assign | Update):
                yield walk.with_expressions(statement, (in_operands(statement.value, early),))
            elif isinstance(statement, Parallel):
                yield statement
            else:
                inner = tuple(map(reordered, walk.inner_blocks(statement)))
                yield walk.with_blocks(statement, inner)

    def reordered(block: Block) -> Block:
        early: list[Statement] = []
        rest = tuple(remaining(block, early))
        return *early, *rest

    return replace(program, body=reordered(program.body))
