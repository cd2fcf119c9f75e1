"""Names a program's dimensions for their roles, as a person would in a shrunk case."""

import re
from string import ascii_uppercase

from msgspec.structs import replace

from strategies.tile.ir import walk
from strategies.tile.ir.nodes import Array, Call, Dim, Expr, Program, Shape
from strategies.tile.ir.typecheck import Typing

_AXES = ("TN", "TM", "TB")  # from the last axis backwards
_SPARE = [f"T{letter}" for letter in "MNPQRS" + ascii_uppercase]


def roles(program: Program) -> dict[str, str]:
    """Each dimension's new name. A product is TM by TK times TK by TN, and a tile is TM by TN."""
    typing, wishes = Typing(program), list[tuple[Dim, str]]()
    for call in walk.expressions(program.body):
        if isinstance(call, Call) and call.op == "mma":
            wishes += zip(reversed(typing(call).dims), _AXES, strict=False)
            wishes.append((typing(call.args[1]).dims[-1], "TK"))
    for array in sorted(program.outputs + program.inputs, key=lambda array: -len(array.tile)):
        wishes += zip(reversed(array.tile), _AXES, strict=False)
    declared = dict(program.dims)
    wishes += ((dim, role) for dim in declared for role in _SPARE)
    names: dict[str, str] = {}
    for dim, role in wishes:
        if dim in declared and dim not in names and role not in names.values():
            names[str(dim)] = role
    return names


def name_dims(program: Program) -> Program:
    names = roles(program)

    def in_shape(shape: Shape) -> Shape:
        return tuple(
            re.sub("T[A-Z]", lambda name: names[name[0]], dim) if isinstance(dim, str) else dim
            for dim in shape
        )

    def in_array(array: Array) -> Array:
        return replace(array, tile=in_shape(array.tile))

    def in_expression(expr: Expr) -> Expr:
        if isinstance(expr, Call) and expr.shape:
            return replace(expr, shape=in_shape(expr.shape))
        return expr

    return replace(
        program,
        dims=tuple((names[name], extent) for name, extent in program.dims),
        inputs=tuple(map(in_array, program.inputs)),
        outputs=tuple(map(in_array, program.outputs)),
        body=walk.map_expressions(program.body, in_expression),
    )
