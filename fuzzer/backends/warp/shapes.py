"""Ops that make tiles, view them or move their elements."""

from fuzzer.backends.python_text import as_tuple
from fuzzer.backends.spelling import (
    Spelling,
    Table,
    all_of,
    call_of,
    filled_with,
    is_numeric,
    of_dtype,
)
from fuzzer.backends.warp.conditions import has_constants
from fuzzer.backends.warp.writer import LANE, Writer, view
from strategies.tile.ir.nodes import Call, Const, Expr
from strategies.tile.ir.types import Type
from strategies.tile.ir.uses import Use


def _has_small_constant(use: Use) -> bool:
    (value,) = call_of(use).args
    return isinstance(value, Const) and abs(value.value) <= 1024 and value.value % 1 == 0


def _has_constant_bounds(use: Use) -> bool:
    """Whether the bounds are constants that the dtype holds, as `tile_arange` documents."""
    match call_of(use).args:
        case Const(start), Const(step) if step:
            element, stop = use.type.element, start + step * use.type.size
            limit = 2 ** (element.precision - 1) if element.is_float else 2**31 - 1
            return max(element.lowest, -limit) <= stop <= min(element.highest, limit)
    return False


def _drops_unit_axes(use: Use) -> bool:
    return use.type.shape == tuple(n for n in use.first.shape if n > 1) != use.first.shape


def _has_static_strides(use: Use) -> bool:
    """Whether each axis of a slice has a step of 1 or a constant start.

    A subscript's bounds are constants, and `tile_view` has no step.
    """
    call = call_of(use)
    starts = zip(call.args[1:], call.steps, strict=False)
    return all(step == 1 or isinstance(start, Const) for start, step in starts)


def _has_constant_index(use: Use) -> bool:
    return has_constants(use, 1)


SPELLINGS: Table = {
    "full": Spelling("wp.tile_full({shape}, {0}, dtype={element})"),
    "full/shared": Spelling('wp.tile_full({shape}, {0}, dtype={element}, storage="shared")'),
    "full/zeros": Spelling("wp.tile_zeros({shape}, dtype={element})", filled_with(0)),
    "full/shared-zeros": Spelling(
        'wp.tile_zeros({shape}, dtype={element}, storage="shared")', filled_with(0)
    ),
    "full/ones": Spelling("wp.tile_ones({shape}, dtype={element})", filled_with(1)),
    "full/scaled-ones": Spelling("(wp.tile_ones({shape}, dtype={element}) * {0})", is_numeric),
    "full/from-thread": Spelling(
        f"wp.tile_from_thread({{shape}}, wp.where({LANE} == THREADS - 1, {{0}}, {{element}}(9)),"
        " THREADS - 1)"
    ),
    # A range of random numbers so narrow that it decides the result.
    "full/random": Spelling(None, all_of(of_dtype("i32", "f32"), _has_small_constant)),
    "iota": Spelling(None, lambda use: use.type.size <= use.type.element.highest),
    "iota/bounds": Spelling(None, _has_constant_bounds),
    "iota/threads": Spelling(None, lambda use: use.type.size <= use.program.threads),
    "transpose": Spelling("wp.tile_transpose({0})"),
    "reshape": Spelling("wp.tile_reshape({0}, shape={shape})"),
    "reshape/inferred": Spelling(),
    "reshape/squeeze": Spelling("wp.tile_squeeze({0})", _drops_unit_axes),
    "broadcast": Spelling("wp.tile_broadcast({0}, shape={shape})"),
    "subtile": Spelling(),
    "subtile/slice": Spelling(None, _has_constant_index),
    "slice": Spelling(None, _has_static_strides),
    "slice/negative": Spelling(None, _has_constant_index),
    "slice/objects": Spelling(None, _has_constant_index),
    "pick": Spelling(),
    "pick/subscript": Spelling(),
    "pick/negative": Spelling(),
    "take": Spelling(),
    "take/negative": Spelling(),
    # The emitter passes one index, and so leaves out only trailing axes.
    "take/function": Spelling(None, lambda use: call_of(use).axis == 0),
    "cat": Spelling(),
    "cat/empty": Spelling(),
    "extract": Spelling(),
    "extract/function": Spelling(),
    "extract/chained": Spelling(None, lambda use: use.first.rank > 1),
    "extract/untile": Spelling(None, lambda use: use.first.rank == 1),
    "insert": Spelling(),
    "place": Spelling(),
}


def spell(writer: Writer, call: Call) -> str:
    source, result, axis = writer.typing(call.args[0]), writer.typing(call), call.axis or 0
    if call.op == "iota":
        return _iota(writer, call, result)
    if call.form == "random" and isinstance(value := call.args[0], Const):
        return _random(int(value.value), result)
    first, rest = writer.as_element(call.args[0]), call.args[1:]
    match call.op, call.form:
        case "reshape", "inferred":
            return f"wp.tile_reshape({first}, shape={as_tuple((-1, *result.dims[1:]))})"
        case "subtile", "slice":
            return f"{first}[{tile_cuts(rest, result)}]"
        case "subtile", _:
            return view(first, writer.starts(rest, result.dims), result)
        case "slice", _:
            return _slice(writer, call, first)
        case "pick", None:
            return _pick(first, source, axis, writer.expr(rest[0]))
        case "pick" | "take", _:
            return _subscript(writer, call, first)
        case "cat", _:
            second = writer.expr(rest[0])
            whole = writer.allocate(result, call.form or "zeros")
            for half, start in ((first, 0), (second, source.dims[axis])):
                offset = as_tuple(start if a == axis else 0 for a in range(source.rank))
                writer.assign(whole, half, source, offset)
            return whole
        case "extract", _:
            code = _extract(call.form, first, list(map(writer.expr, rest)))
            return f"({code} != 0)" if result.dtype == "bool" else code
    return writer.spell(writer.spelling(call), call, [first])


def tile_cuts(index: tuple[Expr, ...], part: Type) -> str:
    """The subscript of the part with this constant index."""
    starts = (int(at.value) for at in index if isinstance(at, Const))
    return ", ".join(f"{at * n}:{at * n + n}" for at, n in zip(starts, part.shape, strict=True))


def _random(value: int, result: Type) -> str:
    arguments = f"{as_tuple(result.dims)}, wp.rand_init(42)"
    if result.dtype == "i32":
        return f"wp.tile_randi({arguments}, {value}, {value + 1})"
    return f"wp.tile_map(wp.floor, wp.tile_randf({arguments}, {float(value)}, {value + 0.5}))"


def _iota(writer: Writer, call: Call, result: Type) -> str:
    (start, step), (length,), element = call.args, result.dims, writer.element(result)
    if call.form == "bounds" and isinstance(start, Const) and isinstance(step, Const):
        number = float if result.element.is_float else int
        bounds = start.value, start.value + step.value * result.size, step.value
        return f"wp.tile_arange({', '.join(str(number(n)) for n in bounds)}, dtype={element})"
    if call.form == "threads" and result.size <= writer.threads:
        count = f"{element}(wp.min({LANE}, {length} - 1))"
        values = f"wp.tile({writer.expr(start)} + {writer.expr(step)} * {count})"
        return writer.copy(view(values, ["0"], result), result)
    code = f"wp.tile_arange({length}, dtype={element})"
    if step != Const(1, result.dtype):
        code = f"({code} * {writer.expr(step)})"
    return code if start == Const(0, result.dtype) else f"({code} + {writer.filled(start, result)})"


def _slice(writer: Writer, call: Call, tile: str) -> str:
    source, result, starts = writer.typing(call.args[0]), writer.typing(call), call.args[1:]
    moving = [axis for axis, start in enumerate(starts) if not isinstance(start, Const)]
    if moving:
        for axis in moving:
            source = source.resized(axis, result.shape[axis], result.dims[axis])
        offset = [writer.expr(start) if a in moving else "0" for a, start in enumerate(starts)]
        tile = view(tile, offset, source)
        if len(moving) == source.rank:
            return tile
    cuts = []
    for start, step, n, extent in zip(starts, call.steps, result.shape, source.shape, strict=True):
        first = int(start.value) if isinstance(start, Const) else 0
        end = first + step * (n - 1) + (1 if step > 0 else -1)
        back = extent * (call.form == "negative")
        if call.form == "objects":
            cuts.append(f"slice({first}, {end if end >= 0 else -extent - 1}, {step})")
        else:
            stop = end - back if 0 <= end < extent else ""
            cuts.append(f"{first - back}:{stop}" + f":{step}" * (step != 1))
    if call.form == "objects":
        return f"wp.tile_view({tile}, offset={as_tuple(cuts)})"
    return f"{tile}[{', '.join(cuts)}]"


def _pick(tile: str, source: Type, axis: int, at: str) -> str:
    if axis == 0:
        return f"wp.tile_view({tile}, offset=({at},))"
    starts = [at if a == axis else "0" for a in range(source.rank)]
    return f"wp.tile_squeeze({view(tile, starts, source.resized(axis, 1, 1))}, axis=({axis},))"


def _subscript(writer: Writer, call: Call, tile: str) -> str:
    source, index, at = *map(writer.typing, call.args), writer.expr(call.args[1])
    if call.form == "function":
        return f"wp.tile_slice_indexed({tile}, ({at},))"
    if call.form == "negative":
        extent = Const(source.shape[call.axis or 0])
        at += f" - {writer.filled(extent, index) if index.rank else extent.value}"
    return f"{tile}[{', '.join(at if a == call.axis else ':' for a in range(source.rank))}]"


def _extract(form: str | None, tile: str, index: list[str]) -> str:
    if form == "function":
        return f"wp.tile_extract({tile}, {', '.join(index)})"
    if form == "untile":
        element = f"wp.tile_view({tile}, offset={as_tuple(index)}, shape=(1,))"
        return f"wp.untile(wp.tile_broadcast({element}, shape=(THREADS,)))"
    return f"{tile}[{('][' if form == 'chained' else ', ').join(index)}]"
