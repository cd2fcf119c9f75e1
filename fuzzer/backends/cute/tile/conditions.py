"""Which uses CuTe's spellings suit. The table and the emitter both ask."""

from collections.abc import Callable
from typing import TypeGuard

import numpy as np

from fuzzer.backends.cute.tile import storage
from fuzzer.backends.cute.tile.storage import LONGEST_VECTOR
from fuzzer.backends.cute.tile.threads import plan_tensor_cores, vector_axis
from fuzzer.backends.python_text import OPERATORS
from fuzzer.backends.spelling import call_of
from strategies.tile.ir import typing_rules as rules
from strategies.tile.ir import walk
from strategies.tile.ir.aliasing import Aliases, is_view
from strategies.tile.ir.nodes import Assign, Call, Const, Expr, For, If, Let, Load, Update
from strategies.tile.ir.ops import OPS
from strategies.tile.ir.typecheck import Typing
from strategies.tile.ir.types import Type
from strategies.tile.ir.uses import Accepts, Use

_FUSED = (rules.elementwise, rules.compare, rules.select, rules.choose, rules.cast, rules.full)
_PYTHON_AGREES = ("add", "sub", "mul", "neg", "lt", "le", "gt", "ge", "eq", "ne", "and", "or")


def is_fused(call: Call) -> bool:
    return OPS[call.op].infer in _FUSED and not wants_value(call)


def wants_value(expr: Expr) -> TypeGuard[Call]:
    """Whether the form asks that every thread compute the whole tile, as a TensorSSA."""
    forms = ("value", "implicit-broadcast")
    return isinstance(expr, Call) and expr.form in forms and expr.op != "mma"


def has_value_spelling(call: Call, typing: Typing) -> bool:
    """Whether a TensorSSA's own methods spell the call.

    They are the usual spelling where the whole tile is computed anyway.
    """
    usual = call.op in ("broadcast", "reshape", "pick", "sum", "prod") and not call.form
    return wants_value(call) or (usual and _suits_value(call, typing(call.args[0]), typing(call)))


def _suits_value(call: Call, source: Type, result: Type) -> bool:
    constant = all(isinstance(arg, Const) for arg in call.args[1:])
    if max(source.size, result.size) > LONGEST_VECTOR or source.element.kind == "operand":
        return False
    if call.op == "reshape":
        # Only then do column-major and row-major order agree.
        return [n for n in source.shape if n > 1] == [n for n in result.shape if n > 1]
    if call.op in ("slice", "reinterpret"):
        forward = all(step > 0 for step in call.steps)
        return constant and forward and source.rank == result.rank == 1
    return constant or call.op != "pick"


def _is_updated(use: Use, expr: Expr) -> bool:
    """Whether anything writes in place to the expression's storage."""
    aliases, statements = Aliases(use.program.body), walk.statements(use.program.body)
    return aliases.root(expr) in {aliases.root(s.name) for s in statements if isinstance(s, Update)}


def suits_value(use: Use) -> bool:
    """Whether the call can be computed on a TensorSSA.

    A TensorSSA is a copy, so it stands for a view only where no write could tell.
    """
    call = call_of(use)
    return _suits_value(call, use.first, use.type) and not (
        is_view(call) and _is_updated(use, call)
    )


def _let(use: Use) -> Let:
    assert isinstance(use.node, Let)
    return use.node


def is_allocated(use: Use) -> bool:
    return bool(use.type.rank) and not is_view(_let(use).value)


def is_small(use: Use) -> bool:
    return use.type.size <= LONGEST_VECTOR and use.type.element.kind != "operand"


def may_have(layout: str) -> Accepts:
    def accepts(use: Use) -> bool:
        return storage.suits(layout, use.type, storage.views_of(use.program, _let(use).name))

    return lambda use: is_allocated(use) and accepts(use)


def may_be_value(use: Use) -> bool:
    let = _let(use)
    if not (use.type.rank and is_small(use)):
        return False
    aliased = is_view(let.value) or storage.views_of(use.program, let.name)
    return not (aliased and _is_updated(use, let.name))


def may_stay_global(use: Use) -> bool:
    """Whether the name is a whole window of an input, and is only read."""
    let, program = _let(use), use.program
    load = let.value
    if not (isinstance(load, Load) and use.type.rank):
        return False
    array = next((array for array in program.inputs if array.name == load.array), None)
    if not array or program.is_ragged(array) or _is_updated(use, let.name):
        return False
    typing, statements = Typing(program), walk.statements(program.body)
    rebound = any(isinstance(s, Assign) and s.name == let.name for s in statements)
    reshaped = "reshape" in storage.views_of(program, let.name)
    return not (rebound or reshaped) and typing.sparse_axis(load) is None


def has_vectors(bits: int) -> Accepts:
    return lambda use: use.array and vector_axis(use.program, use.array, bits) is not None


def suits_ldmatrix(use: Use) -> bool:
    factor = use.operands[1]
    planned = plan_tensor_cores(factor, use.type, use.program.threads)
    return bool(planned) and factor.dtype in ("f16", "bf16")


def is_traced(condition: Expr, around: tuple[object, ...]) -> bool:
    """Whether Python can decide a condition while it traces the kernel."""
    unrolled = {s.name for s in around if isinstance(s, For) and s.unrolled}
    if isinstance(condition, Call):
        known = condition.op in (*_PYTHON_AGREES, "not") and condition.op in (*OPERATORS, "not")
        return known and all(is_traced(arg, around) for arg in condition.args)
    return condition in unrolled or (isinstance(condition, Const) and condition.dtype == "i32")


def leaves_unrolled_loop(use: Use) -> bool:
    """Whether Python takes the exit while it traces. The DSL refuses one at run time."""
    loop, branch = (None, None, *use.around)[-2:]
    return (
        isinstance(loop, For)
        and loop.unrolled
        and isinstance(branch, If)
        and is_traced(branch.condition, use.around)
    )


def second_is(op: str, test: Callable[[Use, Call], object]) -> Accepts:
    """A test that the second operand is a call of `op` that passes `test`.

    It serves a form that spells the second operand's own operands.
    """

    def accepts(use: Use) -> object:
        second = call_of(use).args[1]
        return isinstance(second, Call) and second.op == op and test(use, second)

    return accepts


def is_promoted(use: Use, cast: Call) -> bool:
    """Whether the DSL would widen the operand to this dtype by itself."""
    narrow, wide = Typing(use.program)(cast.args[0]).element, use.first.element
    alike = (narrow.kind, narrow.is_unsigned) == (wide.kind, wide.is_unsigned)
    return alike and narrow.bits < wide.bits and use.operands[1].rank == use.first.rank


def has_scalar(use: Use) -> bool:
    """Whether the first operand is a tile, and the second is not."""
    return bool(use.first.rank) and not use.operands[1].rank


def has_small_divisor(use: Use) -> bool:
    """Whether the divisor is a small constant.

    `ceil_div` may add the divisor to the dividend, so their sum must not overflow.
    """
    return all(isinstance(arg, Const) and arg.value <= 64 for arg in call_of(use).args[1:])


def has_literal(use: Use) -> bool:
    """Whether the second operand can be written as a Python number.

    A Python number is an Int32 or a Float32, which leaves these dtypes as they are.
    """
    second = call_of(use).args[1]
    wide = use.first.dtype in ("f32", "f64", "i32", "i64", "u32", "u64")
    if not (wide and isinstance(second, Const) and abs(second.value) <= 1024):
        return False
    return use.first.dtype != "f64" or float(np.float32(second.value)) == second.value
