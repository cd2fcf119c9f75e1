"""Which uses Triton's spellings suit."""

from collections import Counter

from fuzzer.backends.spelling import call_of, is_rolled, loops_around
from strategies.dtypes import DTYPES
from strategies.tile.ir import walk
from strategies.tile.ir.nodes import (
    BLOCK_INDEX,
    Assign,
    Call,
    Const,
    For,
    Helper,
    Let,
    Load,
    Program,
    Store,
    Update,
)
from strategies.tile.ir.typecheck import Typing
from strategies.tile.ir.uses import Accepts, Use

WIDE_INTS = ("i32", "i64", "u32", "u64")
CLUSTERS = ("num_ctas=2", "num_ctas=4")
_ALIGNMENT = 16  # in bytes, of a tensor descriptor's base, strides and rows
_WARP_GROUP = 128  # threads
_FACTOR_BYTES = 96 * 1024
_MOST_PRODUCTS = 2**14  # in a tile of all the terms of a matrix product


def operand_is(at: int, op: str) -> Accepts:
    def accepts(use: Use) -> bool:
        operand = call_of(use).args[at]
        return isinstance(operand, Call) and operand.op == op

    return accepts


def has_axis(use: Use) -> bool:
    return call_of(use).axis is not None


def along_last_axis(use: Use) -> bool:
    return call_of(use).axis == use.first.rank - 1


def has_exact_literal(use: Use) -> bool:
    """Whether the second operand can be a Python number, which Triton may first make an f32."""
    second = call_of(use).args[1]
    return isinstance(second, Const) and bool(use.first.rank) and not use.program.real


def promotes(use: Use) -> bool:
    """Whether the second operand is a cast that Triton's rules of promotion would make anyway."""
    second = call_of(use).args[1]
    if not (isinstance(second, Call) and second.op == "cast"):
        return False
    source, target = Typing(use.program)(second.args[0]).element, use.first.element
    if source.kind != target.kind:
        return source.kind == "int" and target.kind == "float"
    return source.bits < target.bits


def by_power_of_two(use: Use) -> bool:
    factor = call_of(use).args[1]
    return isinstance(factor, Const) and factor.value in (2, 4, 8, 16, 32, 64)


def clamps(use: Use) -> bool:
    """Whether it is `min(max(x, low), high)` with limits that do not cross."""
    match call_of(use).args:
        case (Call("max", (_, Const(low))), Const(high)):
            return low <= high
    return False


def new_axis(source: tuple[int, ...], result: tuple[int, ...]) -> int | None:
    """The axis of one element that a reshape adds, if that is all that it does."""
    return next((a for a in range(len(result)) if result[:a] + result[a + 1 :] == source), None)


def adds_unit_axis(use: Use) -> bool:
    return new_axis(use.first.shape, use.type.shape) is not None


def takes_a_half(use: Use) -> bool:
    """Whether a subtile is the first or the second half along one axis."""
    is_fixed = all(isinstance(at, Const) for at in call_of(use).args[1:])
    return is_fixed and use.first.size == 2 * use.type.size


def only_flips(use: Use) -> bool:
    steps = call_of(use).steps
    return use.first == use.type and -1 in steps and set(steps) <= {1, -1}


def is_deep_enough(use: Use) -> bool:
    """`tl.dot` refuses a shorter K. From 3.7 on it takes some for the widest floats."""
    factor = use.operands[1]
    return factor.shape[-1] >= (32 if factor.element.bits == 8 else 16)


def fits_shared_memory(use: Use) -> bool:
    """Both factors pass through it, and in a loop a pipeline keeps several copies of them."""
    size = sum(factor.size * factor.element.itemsize for factor in use.operands[1:])
    is_pipelined = any(isinstance(statement, For) for statement in use.around)
    return size <= _FACTOR_BYTES // (2 if is_pipelined else 1)


def factors_are(*dtypes: str) -> Accepts:
    return lambda use: use.operands[1].dtype in dtypes


def has_few_terms(use: Use) -> bool:
    return use.type.size * use.operands[1].shape[-1] <= _MOST_PRODUCTS


def is_finite_and_exact(use: Use) -> bool:
    """Whether a factor that is split into parts adds up again. An infinity's rest is a NaN."""
    program = use.program
    loads = (e for e in walk.expressions(program.body) if isinstance(e, Load))
    is_padded = any(load.padding != "zero" for load in loads)
    return not (program.real or is_padded or any(array.special for array in program.arrays))


def selects_a_whole_load(use: Use) -> bool:
    """Whether the first arm is a load that needs no mask of its own."""
    load = call_of(use).args[0]
    if not (isinstance(load, Load) and use.type.rank):
        return False
    return any(a.name == load.array and not use.program.is_ragged(a) for a in use.program.inputs)


def is_whole(use: Use) -> bool:
    return not use.is_ragged


def shared_arrays(program: Program) -> set[str]:
    """The outputs that more than one load or store reaches, and so need barriers."""
    nodes = (*walk.statements(program.body), *walk.expressions(program.body))
    counts = Counter(node.array for node in nodes if isinstance(node, Load | Store))
    return {array.name for array in program.outputs if counts[array.name] > 1}


def is_ordered(use: Use) -> bool:
    """Whether a barrier can order a store. It holds the threads of one CTA, and no others."""
    if set(CLUSTERS).isdisjoint(use.program.options):
        return True
    return use.array is not None and use.array.name not in shared_arrays(use.program)


def needs_barriers(program: Program, store: Store, loops: list[For]) -> bool:
    """Whether another access, or this one on another trip, may reach an element that it writes.

    Triton does not say which thread has an element, so only a barrier orders the two.
    """
    if store.atomic:
        return False
    parts = [part for at in store.index for part in walk.subexpressions(at)]
    wraps = any(isinstance(part, Call) and part.op == "mod" for part in parts)
    repeats = any(wraps or loop.name not in parts for loop in loops)
    return repeats or store.array in shared_arrays(program)


def has_no_barrier(use: Use) -> bool:
    """Whether a kernel can be split between warps, which one barrier for all would deadlock."""
    return not shared_arrays(use.program) and not any(
        isinstance(store, Store) and needs_barriers(use.program, store, [loop])
        for loop in walk.statements(use.program.body)
        if isinstance(loop, For)
        for store in walk.statements(loop.body)
    )


def can_be_specialized(use: Use) -> bool:
    """Warp specialization is documented for loops of products, and refuses under four warps."""
    assert isinstance(use.node, For)
    calls = (e for e in walk.expressions(use.node.body) if isinstance(e, Call))
    return use.program.threads >= _WARP_GROUP and any(call.op == "mma" for call in calls)


def suits_a_descriptor(use: Use) -> bool:
    """What `tl.make_tensor_descriptor` documents. No barrier orders its stores, so it has none."""
    array, program = use.array, use.program
    assert array and isinstance(use.node, Load | Store)
    size, axes = DTYPES[array.dtype].itemsize, array.order or range(use.type.rank)
    if use.type.rank < 2 or array.dtype == "bool" or array.step > 1:
        return False
    rows = program.buffer_shape(array)[-1], use.type.shape[axes[-1]], array.skip
    if any(n * size % _ALIGNMENT for n in rows):
        return False
    if isinstance(use.node, Load):
        return array in program.inputs and use.node.padding in ("zero", "nan")
    loops = [statement for statement in use.around if isinstance(statement, For)]
    return not needs_barriers(program, use.node, loops)


def moves_whole_rows(use: Use) -> bool:
    """What a descriptor's `gather` and `scatter` take.

    That is 8 rows or more, of 32 bytes or more, in elements of at most 4.
    """
    if use.type.rank != 2 or use.sparse_axis != 0 or (use.array and use.array.order):
        return False
    (rows, columns), size = use.type.shape, use.type.element.itemsize
    return rows >= 8 and size <= 4 and columns * size >= 32


def pads_with(*paddings: str) -> Accepts:
    return lambda use: isinstance(use.node, Load) and use.node.padding in paddings


def stepping_loop(use: Use) -> For | None:
    """The loop whose index alone moves an access, by a fixed step, so that pointers can follow."""
    assert isinstance(use.node, Load | Store)
    loop = next(iter(loops_around(use)), None)
    is_in_header = isinstance(use.node, Load) and loop is use.around[-1]
    if not loop or loop.unrolled or is_in_header:
        return None
    others = (at for at in use.node.index if at != loop.name)
    is_fixed = all(isinstance(at, Const) or at == BLOCK_INDEX for at in others)
    return (
        loop if is_fixed and loop.name in use.node.index and isinstance(loop.step, Const) else None
    )


def has_range(use: Use) -> bool:
    """Whether a loop can be a `tl.range`, whose step is negative only if it is a constant.

    A constant is an i32, which would widen a narrower index.
    """
    loop = use.node
    assert isinstance(loop, For)
    counts_down = isinstance(loop.step, Const) and use.dtype in ("i32", "i64")
    return is_rolled(use) and (counts_down or not loop.down)


def unrolls_an_i32(use: Use) -> bool:
    return is_rolled(use) or use.dtype == "i32"


def may_return(use: Use) -> bool:
    """ "Cannot have `return` statements inside `while` or `for` statements"."""
    return not loops_around(use)


def takes_only_scalars(use: Use) -> bool:
    """Whether a helper can be `noinline`, which takes and gives no tiles."""
    assert isinstance(use.node, Helper)
    inside, typing = list(walk.statements(use.node.body)), Typing(use.program)
    names = walk.names_read(use.node.body).union(
        s.name for s in inside if isinstance(s, Assign | Update)
    )
    local = {s.name for s in inside if isinstance(s, Let | For)}
    return not any(typing(name).rank for name in names - local)
