"""Ops that move elements. Triton cannot index or slice a tile, so most are gathers or selects."""

from collections.abc import Sequence

from fuzzer.backends.python_text import as_tuple
from fuzzer.backends.triton.tile.conditions import new_axis
from strategies.tile.ir.nodes import Call, Const, Dim
from strategies.tile.ir.types import Type


def arange(length: Dim) -> str:
    return f"tl.arange(0, {length})"


def spread(vector: str, axis: int, rank: int) -> str:
    """The vector, laid along one axis of a tile."""
    cuts = ", ".join(":" if a == axis else "None" for a in range(rank))
    return f"{vector}[{cuts}]" if rank > 1 else vector


def moved(call: Call, operands: list[str], types: Sequence[Type], result: Type) -> str | None:
    """The code of a call that needs more than a format string, or None for any other.

    A masked sum may come out wider than its tile.
    """
    tile, source, axis, rank = operands[0], types[0], call.axis or 0, types[0].rank
    match call.op, call.form:
        case "reshape", None:
            if (new := new_axis(source.shape, result.shape)) is None:
                return f"tl.reshape({tile}, {as_tuple(result.dims)})"
            return f"{tile}[{', '.join('None' if a == new else ':' for a in range(result.rank))}]"
        case "subtile", "split":
            return _half(call, tile, source, result)
        case "subtile", _:
            starts = (f"{at} * {dim}" for at, dim in zip(operands[1:], result.dims, strict=True))
            return _window(tile, source, result, list(starts), (1,) * rank)
        case "slice", "flip":
            for flipped in (a for a, step in enumerate(call.steps) if step < 0):
                tile = f"tl.flip({tile}, {flipped})"
            return tile
        case "slice", _:
            return _window(tile, source, result, operands[1:], call.steps)
        case "take", _:
            return _gathered(tile, operands[1], axis, result.dims)
        case "pick", "masked-sum":
            chosen = f"{spread(arange(source.dims[axis]), axis, rank)} == {operands[1]}"
            return f"tl.sum(tl.where({chosen}, {tile}, 0), {axis})"
        case "pick", _:
            index = f"tl.full({as_tuple(source.resized(axis, 1, 1).dims)}, {operands[1]}, tl.int32)"
            row = f"tl.gather({tile}, {index}, {axis})"
            squeezed, reshaped = (
                f"tl.squeeze({row}, {axis})",
                f"{row}.reshape({as_tuple(result.dims)})",
            )
            return squeezed if call.form else reshaped
        case "extract", "masked-sum":
            return f"tl.sum(tl.where({_at(source, operands[1:])}, {tile}, 0))"
        case "extract", _:
            flat = operands[1]
            for at, dim in zip(operands[2:], source.dims[1:], strict=True):
                flat = f"({flat} * {dim} + {at})"
            vector = f"tl.ravel({tile})" if rank > 1 else tile
            return f"tl.gather({vector}, tl.full((1,), {flat}, tl.int32), 0).item()"
        case "insert", _:
            return f"tl.where({_at(source, operands[2:])}, {operands[1]}, {tile})"
        case "place", _:
            return _placed(tile, source, operands[1], types[1], operands[2:])
        case "cat", None:
            axes = (*range(axis), rank, *range(axis, rank))
            return (
                f"tl.join({tile}, {operands[1]}).permute({axes}).reshape({as_tuple(result.dims)})"
            )
    return None


def _gathered(tile: str, vector: str, axis: int, dims: Sequence[Dim]) -> str:
    index = spread(vector, axis, len(dims))
    index = f"tl.broadcast_to({index}, {as_tuple(dims)})" if dims[1:] else index
    return f"tl.gather({tile}, {index}, {axis})"


def _window(
    tile: str, source: Type, result: Type, starts: Sequence[str], steps: Sequence[int]
) -> str:
    dims = list(source.dims)
    for axis, (start, step) in enumerate(zip(starts, steps, strict=True)):
        if step != 1 or source.shape[axis] != result.shape[axis]:
            dims[axis] = result.dims[axis]
            vector = f"({start} + {arange(dims[axis])}{f' * {step}' * (step != 1)})"
            tile = _gathered(tile, vector, axis, dims)
    return tile


def _half(call: Call, tile: str, source: Type, result: Type) -> str:
    axis = next(a for a in range(source.rank) if source.shape[a] != result.shape[a])
    which = call.args[1 + axis]
    assert isinstance(which, Const)
    halves = as_tuple([*result.dims[:axis], 2, *result.dims[axis:]])
    axes = (*(a for a in range(source.rank + 1) if a != axis), axis)
    return f"tl.split({tile}.reshape({halves}).permute({axes}))[{which.value}]"


def _at(tile: Type, index: Sequence[str], parts: Sequence[Dim] = ()) -> str:
    """A mask of one element, or of one part with these extents."""
    tests = (
        f"({spread(arange(dim), axis, tile.rank)}{f' // {parts[axis]}' if parts else ''} == {at})"
        for axis, (dim, at) in enumerate(zip(tile.dims, index, strict=True))
    )
    return " & ".join(tests)


def _placed(tile: str, whole: Type, part: str, piece: Type, index: Sequence[str]) -> str:
    dims = list(piece.dims)
    for axis, size in enumerate(piece.shape):
        if size not in (1, whole.shape[axis]):
            dims[axis] = whole.dims[axis]
            part = _gathered(part, f"({arange(dims[axis])} % {piece.dims[axis]})", axis, dims)
    return f"tl.where({_at(whole, index, piece.dims)}, {part}, {tile})"
