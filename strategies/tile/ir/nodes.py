"""The syntax of a tile program. These classes are also the corpus format: only add to them."""

from __future__ import annotations

import functools
import math
from typing import Annotated, Literal

from msgspec import Meta

from strategies.case import Case, InvalidCase, Node
from strategies.interface import ArraySpec, Data, Interface, Launch, Structure

# Names go into generated source, so each kind has a pattern that no keyword or helper matches.
Name = Annotated[str, Meta(pattern=r"^(bid|[tsin][0-9]{1,4})\Z")]
ArrayName = Annotated[str, Meta(pattern=r"^(a|out)[0-9]{1,4}\Z")]
DimName = Annotated[str, Meta(pattern=r"^T[A-Z]\Z")]
Extent = Annotated[int, Meta(ge=1, le=4096)]
Small = Annotated[int, Meta(ge=0, le=65535)]

Axis = Annotated[int, Meta(ge=0, le=2)]
# One of a backend's equivalent spellings. It changes the emitted text and never the meaning.
Form = Annotated[str, Meta(max_length=40)] | None

# A dimension, or its product with another or a small number: TM, TMxTN, TMx2.
Dim = Annotated[str, Meta(pattern=r"^T[A-Z](x(T[A-Z]|[2-4]))?\Z")] | Extent
Shape = tuple[Dim, ...]

BLOCK_INDEX = "bid"


class Const(Node, frozen=True, tag="const"):
    value: int | float
    dtype: str = "i32"


class Load(Node, frozen=True, tag="load"):
    """One tile of an array. `index` counts tiles, and what lies past the edge is `padding`.

    On one axis the index may instead be a vector, which names the elements to gather.
    """

    array: ArrayName
    index: tuple[Expr, ...]
    shared: bool = False
    padding: Literal["zero", "nan", "inf", "-inf"] = "zero"
    form: Form = None


class Call(Node, frozen=True, tag="call"):
    """An op of the table in `ops`, with the static attributes that its typing rule reads."""

    op: str
    args: tuple[Expr, ...]
    dtype: str | None = None
    shape: Shape | None = None
    axis: int | None = None
    axes: tuple[Axis, ...] = ()
    steps: tuple[Annotated[int, Meta(ge=-8, le=8)], ...] = ()
    reverse: bool = False
    form: Form = None


Expr = Name | Const | Load | Call


class Let(Node, frozen=True, tag="let"):
    """Defines a name. A view op makes it an alias of its source; anything else is a new value."""

    name: Name
    value: Expr
    form: Form = None


class Assign(Node, frozen=True, tag="assign"):
    """Rebinds a name to a new value of the same type."""

    name: Name
    value: Expr
    form: Form = None


class Update(Node, frozen=True, tag="update"):
    """Writes `value`, whose first operand is `name`, into the storage of `name`."""

    name: Name
    value: Call
    form: Form = None


class Store(Node, frozen=True, tag="store"):
    """Writes one tile of an output array, indexed as a `Load`. What lies past the edge is dropped.

    With `atomic` it combines the tile with the memory, which blocks may then share.
    """

    array: ArrayName
    index: tuple[Expr, ...]
    value: Expr
    atomic: Literal["add", "min", "max", "and", "or", "xor"] | None = None
    form: Form = None


class For(Node, frozen=True, tag="for"):
    """A loop over a range. With a `condition` it is a `while`, which the range keeps finite."""

    name: Name
    start: Expr
    stop: Expr
    step: Expr
    body: Block
    unrolled: bool = False
    down: bool = False  # whether the step is negative
    condition: Expr | None = None
    form: Form = None


class If(Node, frozen=True, tag="if"):
    condition: Expr
    body: Block
    otherwise: Block = ()
    form: Form = None


class Exit(Node, frozen=True, tag="exit"):
    """A `break`, `continue` or `return`, which ends a branch.

    `return` leaves the innermost `Helper`, or else the kernel.
    """

    kind: Literal["break", "continue", "return"]
    form: Form = None


class Parallel(Node, frozen=True, tag="parallel"):
    """`a, b = b, a + b`: assignments whose values are all computed before any is bound."""

    body: Block
    form: Form = None


class Helper(Node, frozen=True, tag="helper"):
    """A block spelled as a function, which takes the names that it uses and returns the rebound."""

    body: Block
    form: Form = None


Statement = Let | Assign | Update | Store | For | If | Exit | Parallel | Helper
Block = tuple[Statement, ...]


class Array(Node, frozen=True):
    """An input or output of `tiles` tiles along each axis, the last one shorter by `trim`.

    An input holds nonzero multiples of `2**-fraction`, at most `peak` of them, and `pattern`
    picks which. So does an output that is `preset`, which can be loaded. An array whose `tile` is
    empty is a vector of scalars. A `real` one holds any floats in the same range.

    The kernel may get a view of a larger buffer. Axis k of the buffer is axis `order[k]` of the
    array, whose elements lie `step` apart on the last one, between `skip` and `margin` others.
    """

    name: ArrayName
    dtype: str
    tile: Shape
    tiles: tuple[Extent, ...]
    trim: tuple[Small, ...]
    peak: Annotated[int, Meta(ge=1, le=2**60)] = 1
    fraction: Annotated[int, Meta(ge=0, le=8)] = 0
    pattern: Small = 0
    preset: bool = False
    special: Literal[0, 1, 2] = 0  # 1 mixes infinities into the data, and 2 also NaNs
    structure: Structure | None = None
    order: tuple[Axis, ...] = ()
    skip: Annotated[int, Meta(ge=0, le=64)] = 0
    step: Annotated[int, Meta(ge=1, le=4)] = 1
    margin: Annotated[int, Meta(ge=0, le=64)] = 0
    real: bool = False

    @property
    def is_view(self) -> bool:
        return bool(self.order or self.skip or self.margin) or self.step > 1

    @property
    def buffer_axes(self) -> tuple[int, ...]:
        """The axis of the buffer that each axis of the array lies along."""
        axes = range(len(self.tiles))
        return tuple(map((self.order or axes).index, axes))


class Program(Node, Case, frozen=True, tag_field="family", tag="tile"):
    """A kernel with its arrays and launches.

    In a `real` one any float may round, and the reference checks what the validator would have
    had to prove of it.
    """

    dims: tuple[tuple[DimName, Extent], ...]
    blocks: Extent
    threads: Annotated[int, Meta(ge=1, le=1024)]
    inputs: tuple[Array, ...]
    outputs: tuple[Array, ...]
    params: tuple[Name, ...]
    launches: Annotated[tuple[Launch, ...], Meta(min_length=1, max_length=16)]
    body: Block
    options: tuple[Annotated[str, Meta(max_length=40)], ...] = ()  # of the backend's compiler
    real: bool = False

    @property
    def arrays(self) -> tuple[Array, ...]:
        return self.inputs + self.outputs

    @property
    def interface(self) -> Interface:
        """The buffers that the launch code is given, of which the arrays are views."""

        def spec(a: Array, is_filled: bool) -> ArraySpec:
            data = Data(a.peak, a.fraction, a.pattern, a.special, a.structure, a.real)
            return ArraySpec(a.name, a.dtype, self.buffer_shape(a), data if is_filled else None)

        inputs = tuple(spec(array, True) for array in self.inputs)
        outputs = tuple(spec(array, array.preset) for array in self.outputs)
        return Interface(inputs, outputs, self.params, self.launches)

    def sizes(self, shape: Shape) -> tuple[int, ...]:
        return _sizes(self.dims, shape)

    def extents(self, array: Array) -> tuple[int, ...]:
        """The array's shape in elements. No tile lies wholly outside it."""
        tile = self.sizes(array.tile) or (1,)
        return tuple(
            count * size - min(trim, size - 1)
            for count, size, trim in zip(array.tiles, tile, array.trim, strict=True)
        )

    def buffer_shape(self, array: Array) -> tuple[int, ...]:
        extents = self.extents(array)
        *outer, last = (extents[axis] for axis in array.order or range(len(extents)))
        return *outer, array.skip + last * array.step + array.margin

    def strides(self, array: Array) -> tuple[int, ...]:
        """The array's strides in elements. Its first element is `skip` into its buffer."""
        shape = self.buffer_shape(array)
        strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape) - 1)] + [array.step]
        return tuple(strides[axis] for axis in array.buffer_axes)

    def is_ragged(self, array: Array) -> bool:
        """Whether a tile sticks out over the array's edge."""
        tile = self.sizes(array.tile) or (1,)
        return any(extent % size for extent, size in zip(self.extents(array), tile, strict=True))


@functools.lru_cache(maxsize=1024)  # drawing one program asks some 2,000 times
def _sizes(dims: tuple[tuple[str, int], ...], shape: Shape) -> tuple[int, ...]:
    named = dict(dims)
    try:
        return tuple(
            named.get(str(dim))
            or math.prod(int(f) if f.isdigit() else named[f] for f in str(dim).split("x"))
            for dim in shape
        )
    except KeyError as error:
        raise InvalidCase(f"dimension {error} is not declared") from None
