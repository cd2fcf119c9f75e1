"""Ops on tiles. A tile's value is the tuple of its elements, in row-major order."""

import functools
import math
from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar

from strategies.dtypes import DTYPES
from strategies.scalar.numbers import constant, total
from strategies.scalar.ops.op import Op, Signature, Signatures, Value, elementwise, filled
from strategies.scalar.ops.scalars import maximum
from strategies.scalar.types import BOOL, EXTENTS, Type, is_storable, leaves, nested

Shape = tuple[int, ...]

_OBLONG = ((2, 3), (2, 4), (3, 4), (3, 64))
SHAPES: tuple[Shape, ...] = (
    *((length,) for length in (1, 2, 3, 4, 5, 6, 8, 12, 40, 64)),
    *((2, 2), *_OBLONG, *(shape[::-1] for shape in _OBLONG)),
)
VIEWS = ("tile-transpose", "tile-reshape", "tile-row", "tile-broadcast")
# Warp adds atomically only these, and leaves a struct's other fields out of a sum.
ATOMIC_DTYPES = frozenset({"f16", "f32", "f64", "i32", "u32", "i64", "u64"})

_position: ContextVar[int] = ContextVar("the element that a map is computing")


def can_be_element(type_: Type) -> bool:
    return type_ != BOOL and all(inner.kind not in ("tile", "tuple") for inner in nested(type_))


def _is_summable(element: Type) -> bool:
    if element.kind == "struct":
        return can_be_element(element) and ATOMIC_DTYPES.issuperset(leaves(element))
    return element.kind in ("scalar", "vec", "mat", "quat") and element != BOOL


def _giving(operands: Callable[[Type, Shape], Iterable[Signature]]) -> Signatures:
    """The signatures for a tile, from its element and its shape."""
    return lambda t: operands(t.fields[0], t.extents) if t.kind == "tile" else []


def _from_shapes(
    fits: Callable[[Shape, Shape], object], accepts: Callable[[Type], object] = bool
) -> Signatures:
    """One tile of the same element, whose shape `fits` the result's."""
    return _giving(lambda e, to: [(e.tile(of),) for of in SHAPES if accepts(e) and fits(of, to)])


def _reducing(accepts: Callable[[Type], object]) -> Signatures:
    return lambda t: [(t.tile(shape),) for shape in SHAPES if can_be_element(t) and accepts(t)]


def _contractions(result: Type) -> list[Signature]:
    if not result.is_scalar or result == BOOL:
        return []
    elements = [result, *map(result.vec, EXTENTS), *(result.mat(n, n) for n in EXTENTS)]
    return [(element.tile(shape),) * 2 for element in elements for shape in SHAPES]


def _map(type_: Type, element: Callable[[], Value]) -> Value:
    """Evaluates its operand for each position, which every `each` inside it reads."""
    values = []
    for position in range(math.prod(type_.extents)):
        outer = _position.set(position)
        values.append(element())
        _position.reset(outer)
    return tuple(values)


def _sum(values: Value) -> Value:
    return elementwise(lambda *terms: total(terms))(*values)


def _dot(a: Value, b: Value) -> Value:
    while isinstance(a[0], tuple):
        a, b = sum(a, ()), sum(b, ())
    return total([x * y for x, y in zip(a, b, strict=True)])


def _columns(values: Value, count: int) -> Value:
    return tuple(values[at::count] for at in range(count))


def _rows(values: Value, count: int) -> Value:
    return tuple(zip(*_columns(values, len(values) // count), strict=True))


def _past_edge(type_: Type, values: Value) -> Value:
    zero = filled(type_.fields[0], lambda dtype: constant(0, DTYPES[dtype]))
    row = math.prod(type_.extents[1:])
    return (*values[row:], *[zero] * row)


def _shaped(signatures: Signatures, meaning: Callable[[Value, Shape], Value]) -> Op:
    """An op whose meaning needs the shape of its result."""
    return Op(signatures, lambda type_, x: meaning(x, type_.extents), takes_type=True)


OPS = {
    "map": Op(_giving(lambda element, _: [(element,)]), _map, takes_type=True, is_lazy=True),
    "each": Op(_reducing(bool), lambda tile: tile[_position.get()]),
    "tile-full": _shaped(_giving(lambda e, _: [(e,)]), lambda x, to: (x,) * math.prod(to)),
    "tile-sum": Op(_reducing(_is_summable), _sum),
    "tile-max": Op(
        _reducing(lambda t: t.kind in ("scalar", "vec")),
        lambda tile: functools.reduce(elementwise(maximum), tile),
        is_differentiable=False,
    ),
    "tile-dot": Op(_contractions, _dot),
    "row-sums": _shaped(
        _from_shapes(lambda of, to: of[1:] and of[:1] == to, _is_summable),
        lambda x, to: tuple(map(_sum, _rows(x, to[0]))),
    ),
    "column-sums": _shaped(
        _from_shapes(lambda of, to: of[1:] == to, _is_summable),
        lambda x, to: tuple(map(_sum, _columns(x, to[0]))),
    ),
    "tile-transpose": _shaped(
        _from_shapes(lambda of, to: of[1:] and of[::-1] == to),
        lambda x, to: sum(_columns(x, to[0]), ()),
    ),
    "tile-reshape": Op(
        _from_shapes(lambda of, to: of != to and math.prod(of) == math.prod(to)), lambda x: x
    ),
    "tile-row": _shaped(_from_shapes(lambda of, to: of[1:] == to), lambda x, to: x[-to[0] :]),
    "tile-broadcast": _shaped(_from_shapes(lambda of, to: of == to[1:]), lambda x, to: x * to[0]),
    # A load that starts one row late, in an array that ends with the tile.
    "load-past-edge": Op(
        _giving(lambda e, to: [(e.tile(to),)] * is_storable(e)), _past_edge, takes_type=True
    ),
    # These two go between a tile of vectors and one with a row for each of their components.
    "to-components": Op(
        _giving(
            lambda e, to: [(e.vec(to[0]).tile(to[1:]),)] if e.is_scalar and _has_rows(to) else []
        ),
        lambda vectors: sum(zip(*vectors, strict=True), ()),
    ),
    "from-components": _shaped(
        _giving(
            lambda e, to: [
                (e.scalar.tile(of),) for of in SHAPES if e.kind == "vec" and of == e.shape + to
            ]
        ),
        lambda x, to: _columns(x, to[0]),
    )._replace(is_differentiable=False),
}


def _has_rows(shape: Shape) -> bool:
    return len(shape) == 2 and shape[0] in EXTENTS


def with_tiles(ops: Mapping[str, Op]) -> dict[str, Op]:
    """The ops with those on tiles. Tiles have operators too, and are not made from their parts."""

    def widened(name: str, on_tiles: Callable[[Type], object], count: int) -> Op:
        def signatures(type_: Type) -> Iterable[Signature]:
            if type_.kind != "tile":
                return ops[name].signatures(type_)
            return [(type_,) * count] if on_tiles(type_.fields[0]) else []

        return ops[name]._replace(signatures=signatures)

    return {
        **ops,
        **OPS,
        "add": widened("add", _is_summable, 2),
        "sub": widened("sub", _is_summable, 2),
        "neg": widened("neg", ops["neg"].signatures, 1),
        "make": widened("make", lambda _: False, 0),
    }
