"""Loads, stores and atomics."""

from fuzzer.backends.python_text import as_tuple
from fuzzer.backends.spelling import Spelling, Table, all_of, in_helper, is_dense, is_tile, of_dtype
from fuzzer.backends.warp.conditions import ATOMIC_DTYPES
from fuzzer.backends.warp.writer import LANE, Writer
from strategies.tile.ir import walk
from strategies.tile.ir.aliasing import is_view
from strategies.tile.ir.nodes import Assign, Call, Let, Load, Store
from strategies.tile.ir.types import Type
from strategies.tile.ir.uses import Use

_WIDE_INTS = ("i32", "u32", "i64", "u64")
_OPERATORS = {"add": "+", "and": "&", "or": "|", "xor": "^"}
_PROMISES = {"unchecked": ", bounds_check=False", "aligned": ", aligned=True"}


def _is_whole(use: Use) -> bool:
    return use.type.rank > 0 and not use.is_ragged


def _is_dense(store: Store, use: Use) -> bool:
    """Whether the stored tile is sure to have no gaps.

    `aligned=True` promises that. A view may have gaps, and Warp gives its strides to a copy of it
    or a choice of it too (corpus entry wrong-result-87600562).
    """
    bindings = (s for s in walk.statements(use.program.body) if isinstance(s, Let | Assign))
    values = [store.value, *(s.value for s in bindings if s.name == store.value)]
    keeping = (isinstance(v, Call) and (is_view(v) or v.op == "choose") for v in values)
    return not any(keeping) and not any(isinstance(value, str) for value in values[1:])


def _is_aligned(use: Use) -> bool:
    """Whether what `aligned=True` promises is true. A buffer starts on a multiple of 16 bytes."""
    assert use.array
    if use.type.rank < 2 or use.is_ragged or use.array.is_view:
        return False
    if isinstance(use.node, Store) and not _is_dense(use.node, use):
        return False
    return use.type.shape[-1] * use.type.element.bits % 128 == 0


def _has_short_rows(use: Use) -> bool:
    """Whether the array can be passed again, as vectors that are each a row of the tile.

    The launcher passes it only to the kernel, and only where it is compact.
    """
    assert use.array
    if not use.type.rank or use.array.is_view or use.dtype == "bool" or in_helper(use):
        return False
    length = use.type.shape[-1]
    return 2 <= length <= 16 and use.program.extents(use.array)[-1] % length == 0


def _is_element(use: Use) -> bool:
    return not use.type.rank


def _table() -> Table:
    table = dict.fromkeys(("load", "store", "gather", "scatter"), Spelling())
    table["atomic-add"] = Spelling(None, of_dtype(*ATOMIC_DTYPES))
    for name in ("load", "store", "atomic-add"):
        table[f"{name}/unchecked"] = Spelling(None, all_of(_is_whole, is_dense))
        table[f"{name}/indexed"] = Spelling(None, all_of(is_tile, is_dense))
        table[f"{name}/subarray"] = Spelling(None, all_of(is_tile, is_dense))
        table[f"{name}/bare"] = Spelling(None, all_of(is_dense, lambda use: use.type.rank == 1))
    for name in ("load", "store"):
        table[f"{name}/aligned"] = Spelling(None, _is_aligned)
    table["load/vectors"] = Spelling(None, _has_short_rows)
    table["gather/offset"] = table["scatter/offset"] = Spelling()
    table["store/tile"] = Spelling(None, _is_element)
    # Warp has these atomics for single elements only, and its refusals list these dtypes.
    table["store/exchange"] = Spelling(
        None, all_of(_is_element, of_dtype(*_WIDE_INTS, "f32", "f64"))
    )
    for op in ("min", "max", "and", "or", "xor"):
        floats = ("bf16", "f32", "f64") * (op in ("min", "max"))
        table[f"atomic-{op}"] = Spelling(None, all_of(_is_element, of_dtype(*_WIDE_INTS, *floats)))
    for op in _OPERATORS:
        table[f"atomic-{op}/operator"] = Spelling(None, _is_element)
    return table


SPELLINGS = _table()


def load(writer: Writer, node: Load) -> str:
    tile = writer.typing(node)
    if not tile.rank:
        return f"{node.array}[{writer.expr(node.index[0])}]"
    if node.form == "vectors":
        return _load_vectors(writer, node, tile)
    suffix, source, place = _locate(writer, node, tile)
    shape = tile.dims[0] if node.form == "bare" else as_tuple(tile.dims)
    storage = ', storage="shared"' * (node.shared or node.form == "aligned")
    code = f"wp.tile_load{suffix}({source}, shape={shape}, {place}{storage})"
    if tile.dtype != "bool":
        return code
    return f"wp.tile_map({writer.function('to_mask', [('a', 'wp.bool')], 'int(a)')}, {code})"


def _load_vectors(writer: Writer, node: Load, tile: Type) -> str:
    *outer, length = tile.dims
    vector = f"Row{tile.shape[-1]}_{tile.dtype}"
    writer.need(f"{vector} = wp.types.vector({tile.shape[-1]}, {writer.element(tile)})")
    writer.rows[node.array] = vector
    offset = as_tuple([*writer.starts(node.index[:-1], tuple(outer)), writer.expr(node.index[-1])])
    rows = f"wp.tile_load({node.array}_rows, shape={as_tuple((*outer, 1))}, offset={offset})"
    spread = (
        f"wp.tile_broadcast({code}, shape={as_tuple(tile.dims)})"
        for code in (rows, f"wp.tile_arange({length}, dtype=int)")
    )
    pick = writer.function(f"pick_{vector.lower()}", [("row", vector), ("at", "int")], "row[at]")
    return f"wp.tile_map({pick}, {', '.join(spread)})"


def store(writer: Writer, node: Store) -> None:
    tile, value = writer.typing(node.value), writer.expr(node.value)
    if not tile.rank:
        _store_element(writer, node, value)
        return
    if tile.dtype == "bool":
        mask, value = (
            value,
            writer.temporary(f"wp.tile_zeros({as_tuple(tile.dims)}, dtype=wp.bool)"),
        )
        writer.assign(value, mask, tile)
    suffix, target, place = _locate(writer, node, tile)
    function = "atomic_add" if node.atomic else "store"
    writer.line(f"wp.tile_{function}{suffix}({target}, {value}, {place})")


def _locate(writer: Writer, node: Load | Store, tile: Type) -> tuple[str, str, str]:
    """The function's suffix, its arguments before the tile or shape, and those after."""
    array, form, axis = node.array, node.form, writer.typing.sparse_axis(node)
    starts = [
        "0" if a == axis else writer.starts((at,), (dim,))[0]
        for a, (at, dim) in enumerate(zip(node.index, tile.dims, strict=True))
    ]
    if axis is not None or form == "indexed":
        indices = f"wp.tile_arange({tile.dims[-1]}, dtype=int)"
        if axis is None:
            axis = tile.rank - 1
        else:
            indices = writer.expr(node.index[axis])
        if form == "offset":
            starts[axis] = "-1"
            indices += f" + wp.tile_ones(({tile.dims[axis]},), dtype=int)"
        return "_indexed", f"{array}, {indices}", f"offset={as_tuple(starts)}, axis={axis}"
    if form == "subarray":
        array += f"[{', '.join(f'{start}:' for start in starts)}]"
        starts = ["0"] * tile.rank
    offset = starts[0] if form == "bare" else as_tuple(starts)
    return "", array, f"offset={offset}{_PROMISES.get(form or '', '')}"


def _store_element(writer: Writer, node: Store, value: str) -> None:
    """Stores one scalar. Every thread runs scalar code, so one is chosen to write."""
    array, at = node.array, writer.named(writer.expr(node.index[0]))
    if node.form == "tile":
        dtype = writer.dtypes[writer.typing(node.value).dtype]
        writer.line(f"wp.tile_store({array}, wp.tile_full(1, {value}, dtype={dtype}), offset={at})")
        return
    value = writer.named(value)
    with writer.under(f"if {LANE} == 0"):
        if node.form == "operator":
            writer.line(f"{array}[{at}] {_OPERATORS[str(node.atomic)]}= {value}")
        elif node.atomic or node.form == "exchange":
            writer.line(f"wp.atomic_{node.atomic or 'exch'}({array}, {at}, {value})")
        else:
            writer.line(f"{array}[{at}] = {value}")
