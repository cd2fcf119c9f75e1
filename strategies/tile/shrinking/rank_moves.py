"""Moves that take axes away from a program's tiles. A move may yield an invalid program."""

from collections.abc import Iterator
from typing import TypeVar

from msgspec.structs import replace

from strategies.tile.ir import walk
from strategies.tile.ir.nodes import (
    Array,
    Assign,
    Block,
    Call,
    Const,
    Expr,
    Let,
    Load,
    Program,
    Shape,
    Statement,
    Store,
)

T = TypeVar("T")

_FIRST_FREE = 5000  # of the names' numbers, which start from 0 again after each move


def drop_unit_axes(program: Program) -> Iterator[Program]:
    """The program without one dimension whose extent has come down to 1."""
    return (_without_dim(program, name) for name, extent in program.dims if extent == 1)


def _without_dim(program: Program, name: str) -> Program:
    tiles = {array.name: array.tile for array in program.arrays}

    def kept(values: tuple[T, ...], shape: Shape) -> tuple[T, ...]:
        """The values of the other axes. A vector keeps its only one."""
        if len(shape) < 2:
            return values
        return tuple(x for x, dim in zip(values, shape, strict=True) if dim != name) or values

    def in_array(a: Array) -> Array:
        tile = kept(a.tile, a.tile)
        order = a.order if tile == a.tile else ()
        return replace(
            a, tile=tile, tiles=kept(a.tiles, a.tile), trim=kept(a.trim, a.tile), order=order
        )

    def in_expression(expr: Expr) -> Expr:
        if isinstance(expr, Load):
            return replace(expr, index=kept(expr.index, tiles[expr.array]))
        if isinstance(expr, Call) and expr.shape:
            return replace(expr, shape=kept(expr.shape, expr.shape))
        return expr

    def in_statement(statement: Statement) -> Block:
        if isinstance(statement, Store):
            return (replace(statement, index=kept(statement.index, tiles[statement.array])),)
        return (statement,)

    return replace(
        program,
        inputs=tuple(map(in_array, program.inputs)),
        outputs=tuple(map(in_array, program.outputs)),
        body=walk.map_statements(walk.map_expressions(program.body, in_expression), in_statement),
    )


def tiles_to_scalars(program: Program) -> Iterator[Program]:
    """The program with one number for each tile, since a front end's bug may need no tiles.

    Each array gives way to a constant of its own, so that a mix-up of values still shows.
    """
    constants = {a.name: Const(at + 1, a.dtype) for at, a in enumerate(program.arrays)}

    def scalar(expr: Expr) -> Expr:
        match expr:
            case Load(array):
                return constants[array]
            case Call("full", (value,)):
                return scalar(value)
            case str() if expr.startswith("t"):
                return f"s{_FIRST_FREE + int(expr[1:])}"
        return walk.with_operands(expr, tuple(map(scalar, walk.operands(expr))))

    def in_statement(statement: Statement) -> Block:
        own = tuple(map(scalar, walk.own_expressions(statement)))
        match walk.with_expressions(statement, own):
            case Store(array, index, value, atomic):
                return (Store(array, index[:1], value, atomic),)
            case Let(name) | Assign(name) as binding:
                return (replace(binding, name=scalar(name)),)
            case other:
                return (other,)

    outputs = (replace(a, tile=(), tiles=a.tiles[:1], trim=(0,), order=()) for a in program.outputs)
    body = walk.map_statements(program.body, in_statement)
    yield replace(program, outputs=tuple(outputs), body=body)
