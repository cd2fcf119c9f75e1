"""Matrix products, factorisations, solves and the Fourier transform."""

from fuzzer.backends.python_text import as_tuple
from fuzzer.backends.spelling import Spelling, Table, all_of, call_of, of_dtype
from fuzzer.backends.warp.conditions import with_mathdx
from fuzzer.backends.warp.writer import Writer
from strategies.tile.ir import walk
from strategies.tile.ir.nodes import Call
from strategies.tile.ir.types import Type
from strategies.tile.ir.uses import Use

SOLVES = ("lower-solve", "upper-solve", "cholesky-solve")
_LIBRARY_OPS = ("mma", "cholesky", "dft", *SOLVES)
_MAX_MATHDX_CALLS = 1  # each shape takes about 17 s, and a case has 60 s
_MAX_ORDER = 32  # of a matrix to factorise or solve with


def _affords_mathdx(use: Use) -> bool:
    """Whether the program can afford this call, if it uses MathDx.

    The backward pass would add two products for each call. Blocks are whole warps, since only a
    GPU can show whether MathDx is right in others.
    """
    if not with_mathdx(use):
        return True
    program = use.program
    calls = (e for e in walk.expressions(program.body) if isinstance(e, Call))
    few = sum(call.op in _LIBRARY_OPS for call in calls) <= _MAX_MATHDX_CALLS
    return few and program.threads % 32 == 0 and "enable_backward" not in program.options


def _multiplies(use: Use) -> bool:
    """Whether `tile_matmul` takes the product.

    It has no batches, and it refuses bf16 factors "when the backward pass is enabled", since
    their gradients would be accumulated in bf16.
    """
    differentiated = "enable_backward" in use.program.options
    return use.type.rank == 2 and not (differentiated and use.operands[1].dtype == "bf16")


def _one_dtype(use: Use) -> bool:
    """Whether the factors have the result's dtype, in which a product without `out` is summed."""
    return use.operands[1].dtype == use.dtype


def _along_a_line(use: Use) -> bool:
    """Whether the axis is the last, which `tile_fft` transforms, or a transpose makes it so."""
    return use.type.rank < 3 or call_of(use).axis == 2


def _fits_threads(use: Use) -> bool:
    """Whether cuFFTDx, or the fallback, can deal this length out to the threads."""
    length, threads = use.type.shape[call_of(use).axis or 0], use.program.threads
    least = threads * (1 + with_mathdx(use))
    return not length & (length - 1) and length % threads == 0 and length >= least


_REAL = all_of(of_dtype("f32", "f64"), _affords_mathdx)
_SOLVER = Spelling(None, all_of(_REAL, lambda use: use.type.shape[0] <= _MAX_ORDER))
# A factorisation before the solve would be a second call of MathDx.
_WITHOUT_MATHDX = Spelling(None, lambda use: not with_mathdx(use))

SPELLINGS: Table = {
    "mma": Spelling(None, all_of(_multiplies, _affords_mathdx)),
    "mma/alpha": Spelling(None, _one_dtype),
    **dict.fromkeys(("mma/accumulate", "mma/alpha-beta", "mma/overwrite"), Spelling()),
    "add-diagonal": Spelling("wp.tile_diag_add({0}, {1})"),
    **dict.fromkeys(("cholesky", *SOLVES), _SOLVER),
    "cholesky/upper": Spelling(),
    "cholesky-solve/upper": Spelling(),
    **{f"{op}/lu": _WITHOUT_MATHDX for op in SOLVES},
    "dft": Spelling(None, all_of(_REAL, _along_a_line, _fits_threads)),
    "dft/inverse": Spelling(),
}


def spell(writer: Writer, call: Call) -> str:
    result, operands = writer.typing(call), list(map(writer.expr, call.args))
    match call.op, call.form:
        case "mma", _:
            return _product(writer, call, *operands)
        case "cholesky", "upper":
            upper = f'wp.tile_cholesky({operands[0]}, fill_mode="upper")'
            return writer.copy(f"wp.tile_transpose({upper})", result)
        case "cholesky", _:
            return f"wp.tile_cholesky({operands[0]})"
        case "dft", _:
            return _transform(writer, call, operands[0])
        case "add-diagonal", _:
            return writer.spell(writer.spelling(call), call, operands)
    return solve(writer, call, call.form, "", *operands)


def solve(writer: Writer, call: Call, form: str | None, suffix: str, sides: str, lower: str) -> str:
    matrix = f"wp.tile_transpose({lower})" if call.op == "upper-solve" or form else lower
    if form == "lu":
        # An upper triangle is its own U, with no pivot to choose.
        factors, pivots, info = (writer.temporary() for _ in range(3))
        writer.line(f"{factors}, {pivots}, {info} = wp.tile_lu({matrix})")
        matrix = factors if call.op == "upper-solve" else f"wp.tile_transpose({factors})"
    fill = ', fill_mode="upper"' * (form == "upper")
    return f"wp.tile_{call.op.replace('-', '_')}{suffix}({matrix}, {sides}{fill})"


def accumulate(form: str | None, total: str, a: str, b: str) -> str:
    if form == "alpha":
        return f"wp.tile_matmul(-{a}, {b}, {total}, alpha=-1.0)"
    if form == "transposed":
        return "wp.tile_matmul({}, {}, {})".format(
            *(f"wp.tile_transpose({tile})" for tile in (b, a, total))
        )
    return f"wp.tile_matmul({a}, {b}, {total})"


def _product(writer: Writer, call: Call, total: str, a: str, b: str) -> str:
    result = writer.typing(call)
    match call.form:
        case "alpha":
            return f"({total} - wp.tile_matmul({a}, {b}, alpha=-1.0))"
        case "accumulate":
            total = writer.temporary(writer.copy(total, result))
            writer.line(accumulate(None, total, a, b))
            return total
        case "alpha-beta":
            total = writer.temporary(f"-{total}")
            writer.line(f"wp.tile_matmul({a}, -{b}, {total}, alpha=-1.0, beta=-1.0)")
            return total
        case "overwrite":
            product = writer.allocate(result, "empty")
            writer.line(f"wp.tile_matmul({a}, {b}, {product}, beta=0.0)")
            return f"({total} + {product})"
    if writer.typing(call.args[1]).dtype == result.dtype:
        return f"({total} + wp.tile_matmul({a}, {b}))"
    # Only the accumulating form has a result of another dtype than its factors.
    product = writer.allocate(result)
    writer.line(accumulate(None, product, a, b))
    return f"({total} + {product})"


def _transform(writer: Writer, call: Call, tile: str) -> str:
    """Spells a Fourier transform.

    Warp transforms the rows of a batch. For real input, the inverse has the same real part.
    """
    result = writer.typing(call)
    if result.rank == 1:
        row = Type(result.dtype, (1, *result.shape), (1, *result.dims))
        code = _transform_rows(
            writer, call, f"wp.tile_broadcast({tile}, {as_tuple(row.dims)})", row
        )
        return writer.copy(f"wp.tile_view({code}, offset=(0,))", result)
    if call.axis == 0:
        code = _transform_rows(writer, call, f"wp.tile_transpose({tile})", result.along((1, 0)))
        return writer.copy(f"wp.tile_transpose({code})", result)
    return _transform_rows(writer, call, tile, result)


def _transform_rows(writer: Writer, call: Call, tile: str, result: Type) -> str:
    vector = "wp.vec2f" if result.dtype == "f32" else "wp.vec2d"
    pairs = writer.mapped("to_complex", f"{vector}(a, {writer.element(result)}(0))", tile, result)
    # The transforms refuse the vector type that `tile_map` infers.
    data = writer.temporary(f"wp.tile_zeros({as_tuple(result.dims)}, dtype={vector})")
    writer.line(f"{data} += {pairs}")
    writer.line(f"wp.tile_{'i' * (call.form == 'inverse')}fft({data})")
    real = writer.function(f"real_{result.dtype}", [("a", vector)], "a[0]")
    return f"wp.tile_map({real}, {data})"
