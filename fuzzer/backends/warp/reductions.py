"""Reductions, scans and sorting."""

from collections.abc import Iterator
from contextlib import contextmanager

from fuzzer.backends.python_text import as_tuple
from fuzzer.backends.spelling import Spelling, Table, all_of, call_of, of_dtype
from fuzzer.backends.warp.writer import LANE, Writer, coordinates
from strategies.tile.ir.nodes import Call, Const, For
from strategies.tile.ir.types import Type
from strategies.tile.ir.uses import Use

# By op: the builtin that combines two elements, and the same over `a` and `b`.
_COMBINERS = {
    "sum": ("add", "a + b"),
    "prod": ("mul", "a * b"),
    "amin": ("min", "wp.where(a < b, a, b)"),
    "amax": ("max", "wp.where(a > b, a, b)"),
    "fmin-reduce": ("min", "wp.min(b, a)"),
    "fmax-reduce": ("max", "wp.max(b, a)"),
}
_SCANS = {
    "cumsum": "inclusive",
    "exclusive-cumsum": "exclusive",
    "cummin": "min_inclusive",
    "cummax": "max_inclusive",
}
_KEYS = ("f32", "i32", "u32", "i64", "u64")  # those that `tile_sort` documents; none holds an f64
_MAX_LINES = 8  # each is a copy of the code, with shared memory of its own


def _to_scalar(use: Use) -> bool:
    return not use.type.rank


def _in_few_rounds(use: Use) -> bool:
    """Whether the sum is one scalar, and its unrolled loop is short enough to compile quickly."""
    return not use.type.rank and use.first.size <= 8 * use.program.threads


def _is_compiled_once(use: Use) -> bool:
    """Whether no loop around the call has constant bounds, which Warp would unroll.

    Each copy of a stack takes shared memory that the limit on tiles does not count.
    """
    bounds = ((s.start, s.stop, s.step) for s in use.around if isinstance(s, For))
    return not any(all(isinstance(bound, Const) for bound in each) for each in bounds)


def _is_one_line(type_: Type, axis: int | None) -> bool:
    return type_.size == type_.shape[axis or 0]


def _has_few_lines(use: Use) -> bool:
    """Whether the tile has few enough lines along the call's axis.

    Warp scans and sorts a tile as a flat sequence, so a matrix goes line by line.
    """
    tile, axis = use.type, call_of(use).axis or 0
    return _is_one_line(tile, axis) or (tile.rank == 2 and tile.shape[1 - axis] <= _MAX_LINES)


def _table() -> Table:
    table = {"dot": Spelling(), "dot/vector": Spelling()}
    for op in _COMBINERS:
        table[op] = table[f"{op}/func"] = Spelling()
        table[f"{op}/axis"] = Spelling(None, lambda use: call_of(use).axis == 0 == use.type.rank)
    for op in ("amin", "amax"):
        table[f"{op}/located"] = Spelling(None, _to_scalar)
    # The scans document these three dtypes, and have no direction.
    forward = all_of(of_dtype("f32", "i32", "u32"), lambda use: not call_of(use).reverse)
    return (
        table
        | dict.fromkeys(_SCANS, Spelling(None, all_of(forward, _has_few_lines)))
        | {
            "sum/reduce": Spelling(),
            "sum/vector": Spelling(None, _to_scalar),
            "sum/threads": Spelling(None, _in_few_rounds),
            "sum/scatter": Spelling(None, _in_few_rounds),
            "sum/stack": Spelling(None, all_of(_in_few_rounds, _is_compiled_once)),
            "sort": Spelling(None, all_of(lambda use: use.dtype != "f64", _has_few_lines)),
            "sort/payload": Spelling(),
        }
    )


SPELLINGS = _table()


def spell(writer: Writer, call: Call) -> str:
    source, tile = writer.typing(call.args[0]), writer.expr(call.args[0])
    if call.op == "sort":
        result = writer.temporary(writer.copy(tile, source))
        sort(writer, call, result)
        return result
    if call.op in _SCANS:
        return _scan(writer, call, tile)
    if call.op == "dot":
        tiles = [tile, writer.expr(call.args[1])]
        if call.form == "vector":
            tiles = [_vectors(writer, code, source) for code in tiles]
        return f"wp.tile_dot({', '.join(tiles)})[0]"
    if call.form == "located":
        tile = writer.named(tile)
        flat = writer.temporary(f"wp.tile_arg{call.op[1:]}({tile})[0]")
        return f"{tile}[{coordinates(flat, source)}]"
    if call.form == "vector":
        return f"wp.tile_sum({_vectors(writer, tile, source)})[0][1]"
    if call.form in ("threads", "scatter", "stack"):
        return _sum_by_threads(writer, call.form, writer.named(tile), source)
    return _reduce(writer, call, tile)


def _vectors(writer: Writer, tile: str, type_: Type) -> str:
    element, vector = writer.element(type_), f"Pair_{type_.dtype}"
    writer.need(f"{vector} = wp.types.vector(2, {element})")
    return writer.mapped("to_pair", f"{vector}({element}(0), a)", tile, type_)


def _reduce(writer: Writer, call: Call, tile: str) -> str:
    source, result = writer.typing(call.args[0]), writer.typing(call)
    whole = call.axis is None or (source.rank == 1 and call.form != "axis")
    builtin, body = _COMBINERS[call.op]
    arguments = tile if whole else f"{tile}, axis={call.axis}"
    if call.form == "func":
        parameters = [(operand, writer.element(source)) for operand in "ab"]
        name = call.op.removesuffix("-reduce") if call.op.endswith("-reduce") else builtin
        function = writer.function(f"combine_{name}_{source.dtype}", parameters, body)
        code = f"wp.tile_reduce({function}, {arguments})"
    elif call.form != "reduce" and (call.op == "sum" or (whole and call.op != "prod")):
        code = f"wp.tile_{'sum' if call.op == 'sum' else builtin}({arguments})"
    else:
        code = f"wp.tile_reduce(wp.{builtin}, {arguments})"
    if call.shape and result.rank > 1:
        return writer.copy(f"wp.tile_reshape({code}, shape={as_tuple(result.dims)})", result)
    return code if result.rank else f"{code}[0]"


@contextmanager
def each_element(writer: Writer, type_: Type) -> Iterator[tuple[str, str]]:
    """A loop that deals the elements out to the threads, which all take every trip.

    It gives a thread's subscripts, and whether they are its own or repeat the last element.
    """
    first, flat, size = writer.temporary(), writer.temporary(), " * ".join(map(str, type_.dims))
    with writer.under(f"for {first} in range(0, {size}, THREADS)"):
        writer.line(f"{flat} = wp.min({first} + {LANE}, {size} - 1)")
        yield coordinates(flat, type_), f"{first} + {LANE} < {size}"


def _sum_by_threads(writer: Writer, form: str, tile: str, source: Type) -> str:
    element, zero = writer.element(source), f"{writer.element(source)}(0)"
    if form == "scatter":
        total = writer.allocate(Type(source.dtype, (1,), (1,)))
        with each_element(writer, source) as (at, own):
            writer.line(f"wp.tile_scatter_add({total}, 0, {tile}[{at}], {own})")
        return f"{total}[0]"
    part = writer.temporary(zero)
    if form == "threads":
        with each_element(writer, source) as (at, own):
            writer.line(f"{part} += wp.where({own}, {tile}[{at}], {zero})")
    else:
        stack = writer.temporary(f"wp.tile_stack({source.size}, dtype={element})")
        writer.line(f"wp.tile_stack_push({stack}, {element}(1), True)")
        writer.line(f"wp.tile_stack_clear({stack})")
        with each_element(writer, source) as (at, own):
            writer.line(f"wp.tile_stack_push({stack}, {tile}[{at}], {own})")
        value, slot = writer.temporary(), writer.temporary()
        with writer.under(f"while wp.tile_stack_count({stack}) > 0"):
            writer.line(f"{value}, {slot} = wp.tile_stack_pop({stack})")
            writer.line(f"{part} += wp.where({slot} >= 0, {value}, {zero})")
    return f"wp.tile_sum(wp.tile({part}))[0]"


@contextmanager
def _each_line(writer: Writer, call: Call, *tiles: str) -> Iterator[list[str]]:
    """Views of the tiles, one for each line along the call's axis."""
    type_, axis = writer.typing(call), call.axis or 0
    if _is_one_line(type_, axis):
        yield list(tiles)
        return
    rows = [tile if axis else f"wp.tile_transpose({tile})" for tile in tiles]
    line = writer.temporary()
    with writer.under(f"for {line} in range({type_.dims[1 - axis]})"):
        yield [f"wp.tile_view({tile}, offset=({line},))" for tile in rows]


def _scan(writer: Writer, call: Call, tile: str) -> str:
    function, type_ = f"wp.tile_scan_{_SCANS[call.op]}", writer.typing(call)
    if _is_one_line(type_, call.axis):
        return f"{function}({tile})"
    tile, result = writer.named(tile), writer.allocate(type_)
    with _each_line(writer, call, result, tile) as (target, line):
        writer.assign(target, f"{function}({line})", type_.along([call.axis or 0]))
    return result


def sort(writer: Writer, call: Call, tile: str, payload: bool = False) -> None:
    """Sorts in place. A tile that cannot be the keys follows them as the payload."""
    type_ = writer.typing(call)
    keys = type_ if type_.dtype in _KEYS else type_.of("f32" if type_.element.is_float else "i32")
    other = writer.copy(tile, keys)
    if call.reverse:
        other = f"wp.tile_map(wp.{'neg' if keys.element.is_float else 'invert'}, {other})"
    pair = tile, writer.temporary(other)
    if payload or call.form == "payload" or call.reverse or keys != type_:
        pair = pair[::-1]
    with _each_line(writer, call, *pair) as lines:
        writer.line(f"wp.tile_sort({', '.join(lines)})")
