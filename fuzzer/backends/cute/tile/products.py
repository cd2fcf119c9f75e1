"""The ways to add a matrix product to a tile."""

import math

from fuzzer.backends.cute.tile import helpers
from fuzzer.backends.cute.tile.launcher import DTYPES
from fuzzer.backends.cute.tile.phases import coordinates
from fuzzer.backends.cute.tile.reductions import fold
from fuzzer.backends.cute.tile.storage import LONGEST_VECTOR, Tile
from fuzzer.backends.cute.tile.threads import WARP_SIZE, TensorCores, plan_tensor_cores, thread_grid
from fuzzer.backends.cute.tile.views import transposed
from fuzzer.backends.cute.tile.writer import Writer
from strategies.tile.ir.nodes import Call

_TF32_MMA = "4.6"  # the first release that has it
# By form: the most rows and columns of the result that a thread computes at once.
BLOCKS = {"broadcast": (1, 1), "broadcast-block": (2, 2), "value": (2, 3)}


def accumulate(out: Writer, target: Tile, call: Call) -> None:
    factor, result = out.typing(call.args[1]), target.type
    plan = plan_tensor_cores(factor, result, out.program.threads)
    usable = not (out.on_host or (factor.dtype == "tf32" and out.predates(_TF32_MMA)))
    if not usable or call.form not in (None, "ldmatrix", "ldmatrix-swizzled"):
        plan = None
    a, b = (out.flat(out.tensor(arg)) for arg in call.args[1:])
    # Views of an unsigned tile are made from its pointer, and so would be signed.
    narrow = factor.element.kind == "operand" or (
        factor.element.is_unsigned and call.form in BLOCKS
    )
    if narrow and not plan:
        a, b = (out.widened(tile, result.dtype) for tile in (a, b))
    last = result.rank - 1
    if "factors-k-major" in out.options:
        a, b = out.along(a, last), out.along(b, last - 1)
    elif "factors-mn-major" in out.options:
        a, b = out.along(a, last - 1), out.along(b, last)
    if result.rank == 2:
        _matrices(out, target, a, b, call.form, plan)
        return
    with out.under(f"for batch in range({result.dims[0]})"):
        tiles = (t.view(f"{t}[batch, None, None]", t.type.along((1, 2))) for t in (target, a, b))
        target, a, b = tiles
        _matrices(out, target, a, b, call.form, plan)


def _matrices(
    out: Writer, target: Tile, a: Tile, b: Tile, form: str | None, plan: TensorCores | None
) -> None:
    dtype = DTYPES[target.type.dtype]
    if plan and form:
        _ldmatrix(out, target, (a, transposed(out, b)), plan, form == "ldmatrix-swizzled")
    elif plan:
        out.need(helpers.TILED_MMA)
        with out.phase(math.prod(plan.warps) * WARP_SIZE):
            out.line(f"mma({target}, {a}, {transposed(out, b)}, {plan.op}, {plan.warps}, tid)")
    elif form == "universal":
        a, b = (out.widened(tile, target.type.dtype) for tile in (a, b))
        grid = *thread_grid(target.type.shape, out.program.threads, (1, 0)), 1
        op = f"cute.nvgpu.MmaUniversalOp({dtype})"
        out.need(helpers.TILED_MMA)
        with out.phase(math.prod(grid)):
            out.line(f"mma({target}, {a}, {transposed(out, b)}, {op}, {grid}, tid)")
    elif form in BLOCKS:
        _in_blocks(out, target, a, b, form)
    else:
        widen = "" if a.type.dtype == target.type.dtype else f".to({dtype})"
        (row, column), depth = coordinates(target.type.dims), a.type.shape[1]
        with out.each(target.type.size):
            if form == "loop":
                total = out.temporary(f"{target}[e]")
                with out.under(f"for k in range({a.type.dims[1]})"):
                    out.line(f"{total} += {a}[{row}, k]{widen} * {b}[k, {column}]{widen}")
            else:
                terms = f"{{0}}.load(){widen} * {{1}}.load(){widen}"
                lines = f"{a}[{row}, None]", f"{b}[None, {column}]"
                total = fold(out, "sum", f"{target}[e]", depth, terms, *lines)
            out.line(f"{target}[e] = {total}")


def _in_blocks(out: Writer, target: Tile, a: Tile, b: Tile, form: str) -> None:
    """Adds the product in blocks, one for each thread at a time.

    Each thread multiplies its rows and columns as one TensorSSA, and reduces the middle mode.
    """
    (rows, depth), columns = a.type.shape, b.type.shape[1]
    m, n = map(math.gcd, (rows, columns), BLOCKS[form])
    most = LONGEST_VECTOR // (m * n)
    chunk = max(size for size in range(1, most + 1) if depth % size == 0)
    row, column = coordinates((rows // m, columns // n))
    out.need(helpers.VALUE_PRODUCT if form == "value" else helpers.BROADCAST_PRODUCT)
    with out.each(target.type.size // (m * n)):
        mine = out.temporary(f"cute.local_tile({target}, {m, n}, ({row}, {column}))")
        total = out.temporary(f"{mine}.load()" + f".reshape({m, n})" * target.nested)
        k = "k" if chunk < depth else "0"
        x = f"cute.local_tile({a}, {m, chunk}, ({row}, {k}))"
        y = f"cute.local_tile({b}, {chunk, n}, ({k}, {column}))"
        function = "value_product" if form == "value" else "product"
        step = f"{total} += {function}({x}, {y}, {DTYPES[target.type.dtype]})"
        if chunk < depth:
            with out.under(f"for k in range({depth // chunk})"):
                out.line(step)
        else:
            out.line(step)
        out.line(f"{mine}.store({total})")


def _ldmatrix(
    out: Writer, target: Tile, factors: tuple[Tile, Tile], plan: TensorCores, swizzled: bool
) -> None:
    """Adds the product on tensor cores, with factors that `ldmatrix` loads.

    Both factors have K as their second axis. `ldmatrix` transposes one that is not K-major.
    """
    tiles, ops = [], [plan.op]
    for tile, rows in zip(factors, (16, 8), strict=True):
        major = 1 if tile.major is None else tile.major
        if swizzled:
            staged = out.allocate_along(tile.type, major, composed=True)
            with out.each(tile.type.size):  # a composed layout has no vector store
                out.line(f"{staged}[e] = {tile}[e]")
        tiles.append(staged if swizzled else out.along(tile, major))
        ops.append(f"cute.nvgpu.warp.LdMatrix8x8x16bOp({major == 0}, {rows * plan.depth // 64})")
    out.need(helpers.LDMATRIX_MMA)
    with out.phase(math.prod(plan.warps) * WARP_SIZE):
        a, b = tiles
        out.line(f"mma_ldmatrix({target}, {a}, {b}, ({', '.join(ops)}), {plan.warps}, tid)")
