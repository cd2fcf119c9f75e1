"""Views, which give a tile's memory another layout, and the ops that move elements."""

from collections.abc import Sequence

from fuzzer.backends.cute.tile import helpers, storage
from fuzzer.backends.cute.tile.launcher import DTYPES
from fuzzer.backends.cute.tile.phases import coordinates
from fuzzer.backends.cute.tile.storage import Tile
from fuzzer.backends.cute.tile.writer import Writer
from fuzzer.backends.python_text import as_tuple
from strategies.tile.ir.nodes import Call, Form, Shape
from strategies.tile.ir.types import Type


def block_of(tensor: object, shape: Shape, index: Sequence[object], form: Form = None) -> str:
    """The block of this shape at an index that counts blocks."""
    tiler, whole = as_tuple(shape), [None] * len(shape)
    if form == "zipped-divide":
        return f"cute.zipped_divide({tensor}, {tiler})[{as_tuple(whole)}, {as_tuple(index)}]"
    if form == "flat-divide":
        return f"cute.flat_divide({tensor}, {tiler})[{as_tuple([*whole, *index])}]"
    return f"cute.local_tile({tensor}, {tiler}, {as_tuple(index)})"


def transposed(out: Writer, tile: Tile) -> Tile:
    out.need(helpers.TRANSPOSE)
    major = None if tile.major is None else 1 - tile.major
    code = out.with_sign(f"transpose({tile})", tile.type.dtype)
    return tile.view(code, tile.type.along((1, 0)), major)


def view(out: Writer, call: Call) -> Tile:
    # A view with a name may be sliced later, so its source needs a layout that allows it.
    source = out.tensor(call.args[0], {call.op, "slice"})
    result, index = out.typing(call), list(map(out.expr, call.args[1:]))
    shape = as_tuple(result.dims)
    match call.op:
        case "transpose":
            return transposed(out, source)
        case "permute":
            out.need(helpers.PERMUTE)
            code = f"permute({source}, {call.axes})"
        case "broadcast":
            out.need(helpers.BROADCAST)
            code = f"broadcast({source}, {shape})"
        case "subtile":
            code = block_of(source, result.dims, index, call.form)
        case "slice":
            out.need(helpers.SLICE)
            code = f"sliced({source}, {as_tuple(index)}, {shape}, {call.steps})"
        case "pick":
            at = as_tuple(index[0] if a == call.axis else None for a in range(source.type.rank))
            code = f"cute.slice_({source}, {at})" if call.form == "slice" else f"{source}[{at}]"
        case _:
            layout = storage.layout_of("row-major", result)
            code = f"cute.make_tensor({source}.iterator, {layout})"
            if call.form == "composition":
                out.need(helpers.PERMUTE)
                backwards = tuple(reversed(range(source.type.rank)))
                code = f"cute.composition(permute({source}, {backwards}), {layout})"
    if call.op not in ("subtile", "pick"):
        code = out.with_sign(code, result.dtype)
    return source.view(code, result)


def part(tile: Tile, type_: Type, index: Sequence[object]) -> Tile:
    return tile.view(block_of(tile, type_.dims, index), type_)


def cat(out: Writer, target: Tile, call: Call) -> None:
    for at, half in enumerate(call.args):
        index = [at if axis == call.axis else 0 for axis in range(target.type.rank)]
        out.compute(part(target, out.typing(half), index), half)


def take(out: Writer, target: Tile, call: Call) -> None:
    source, indices = map(out.tensor, call.args)
    at, axis = coordinates(target.type.dims), call.axis or 0
    at[axis] = f"{indices}[{at[axis]}]"
    with out.each(target.type.size):
        out.line(f"{target}[e] = {source}[{as_tuple(at)}]")


def iota(out: Writer, target: Tile, call: Call) -> None:
    start, step = map(out.typed, call.args)
    count = f"cute.make_identity_tensor({target.type.dims[0]})[e]" if call.form else "e"
    with out.each(target.type.size):
        out.line(f"{target}[e] = {start} + {step} * {DTYPES[target.type.dtype]}({count})")


def reinterpret(out: Writer, target: Tile, call: Call) -> None:
    source = out.tensor(call.args[0])
    if source.layout != "row-major" or source.major is None:
        source = out.copy(out.allocate(source.type, "row-major", aligned=True), source)
    words = f"cute.make_tensor({source}.iterator, {source.type.size})"
    start = f"cute.recast_tensor({words}, {DTYPES[target.type.dtype]}).iterator"
    layout = storage.layout_of("row-major", target.type)
    code = out.with_sign(f"cute.make_tensor({start}, {layout})", target.type.dtype)
    out.copy(target, Tile(code, target.type))
