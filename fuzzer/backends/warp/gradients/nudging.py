"""Moves an operand off the ties and poles that small whole numbers would often meet."""

from msgspec.structs import replace

from strategies.tile.ir import walk
from strategies.tile.ir.nodes import Call, Const, Expr, Program
from strategies.tile.ir.typecheck import Typing

_NUDGE = 1 / 8  # finer than any data or constant, and coarse enough to keep most results exact


def nudged(program: Program, call: Call) -> Program:
    """The program with an operand of this call moved a little, towards the inside of a clamp."""
    dtype = Typing(program)(call).dtype
    at = int(call.op in ("min", "max"))
    operand, by = call.args[at], -_NUDGE if call.op == "min" else _NUDGE
    moved: Expr = Call("add", (operand, Const(by, dtype)))
    if call.op in ("asin", "acos"):
        moved = Call("mul", (operand, Const(1 - _NUDGE, dtype)))
    elif isinstance(operand, Const):
        moved = Const(operand.value + by, dtype)
    new = replace(call, args=(*call.args[:at], moved, *call.args[at + 1 :]))
    body = walk.map_expressions(program.body, lambda expr: new if expr == call else expr)
    return replace(program, body=body)
