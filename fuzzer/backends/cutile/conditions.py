"""Which uses cuTile's spellings suit."""

from fuzzer.backends.spelling import call_of, is_int, loops_around
from strategies.tile.ir.nodes import Call, Const, For, Load
from strategies.tile.ir.uses import Use

COMBINERS = {"sum": "a + b", "prod": "a * b", "min": "min(a, b)", "max": "max(a, b)"}
WIDE_INTS = ("i32", "i64", "u32", "u64")


def has_axis(use: Use) -> bool:
    return call_of(use).axis is not None


def second_is_broadcast(use: Use) -> bool:
    second = call_of(use).args[1]
    return isinstance(second, Call) and second.op == "broadcast"


def has_literal(use: Use) -> bool:
    """Whether the second operand can be a Python number, which takes the dtype of a tile."""
    first, second = call_of(use).args
    return isinstance(second, Const) and bool(use.first.rank) and not isinstance(first, Const)


def by_power_of_two(use: Use) -> bool:
    factor = call_of(use).args[1]
    return isinstance(factor, Const) and factor.value in (2, 4, 8, 16, 32, 64) and is_int(use)


def adds_unit_axis(use: Use) -> bool:
    shape = use.type.shape
    return any(
        shape[a] == 1 and shape[:a] + shape[a + 1 :] == use.first.shape for a in range(len(shape))
    )


def one_dtype(use: Use) -> bool:
    """Whether the factors have the result's dtype, which is the one that `matmul` gives."""
    return use.operands[1].dtype == use.dtype


def is_float8(use: Use) -> bool:
    return use.operands[1].dtype in ("e4m3", "e5m2")


def is_whole(use: Use) -> bool:
    return not use.is_ragged


def pads_with_zero(use: Use) -> bool:
    return isinstance(use.node, Load) and use.node.padding == "zero"


def leaves_loop(use: Use) -> bool:
    """Whether the loop is rolled. Each exit from a `static_iter` loop "is not supported"."""
    return not loops_around(use)[0].unrolled


def may_return(use: Use) -> bool:
    return not any(loop.unrolled for loop in loops_around(use))


def in_loop_header(use: Use) -> bool:
    """Whether the call is in a loop's header, where the emitter can put no statement."""
    return isinstance(use.around[-1], For)


def has_arithmetic(use: Use) -> bool:
    return use.type.element.kind != "operand"
