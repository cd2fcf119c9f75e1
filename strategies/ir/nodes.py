"""The syntax of a tile program. These classes are also the corpus format: only add to them."""

from __future__ import annotations

from typing import Annotated

from msgspec import Meta, Struct

# Names go into generated source, so each kind has a pattern that no keyword or helper matches.
Name = Annotated[str, Meta(pattern=r"^(bid|[tsin][0-9]{1,4})\Z")]
ArrayName = Annotated[str, Meta(pattern=r"^(a|out)[0-9]{1,4}\Z")]
DimName = Annotated[str, Meta(pattern=r"^T[A-Z]\Z")]
Extent = Annotated[int, Meta(ge=1, le=4096)]
Small = Annotated[int, Meta(ge=0, le=65535)]

Dim = DimName | Extent
Shape = tuple[Dim, ...]

BLOCK_INDEX = "bid"


class InvalidProgram(ValueError):
    """The program is ill-typed, has no single defined result, or is past a limit."""


class Node(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    pass


class Const(Node, frozen=True, tag="const"):
    value: int | float
    dtype: str = "i32"


class Load(Node, frozen=True, tag="load"):
    """One tile of an input array. `index` counts tiles, and what lies past the edge is zero."""

    array: ArrayName
    index: tuple[Expr, ...]
    shared: bool = False


class Call(Node, frozen=True, tag="call"):
    """An op of the table in `ops`, with the static attributes that its typing rule reads."""

    op: str
    args: tuple[Expr, ...]
    dtype: str | None = None
    shape: Shape | None = None
    axis: int | None = None


Expr = Name | Const | Load | Call


class Let(Node, frozen=True, tag="let"):
    """Defines a name. A view op makes it an alias of its source; anything else is a new value."""

    name: Name
    value: Expr


class Assign(Node, frozen=True, tag="assign"):
    """Rebinds a name to a new value of the same type."""

    name: Name
    value: Expr


class Update(Node, frozen=True, tag="update"):
    """Writes `value`, whose first operand is `name`, into the storage of `name`."""

    name: Name
    value: Call


class Store(Node, frozen=True, tag="store"):
    """Writes one tile of an output array, dropping what lies past the edge."""

    array: ArrayName
    index: tuple[Expr, ...]
    value: Expr


class For(Node, frozen=True, tag="for"):
    name: Name
    start: Expr
    stop: Expr
    step: Expr
    body: Block
    unrolled: bool = False


class If(Node, frozen=True, tag="if"):
    condition: Expr
    body: Block
    otherwise: Block = ()


Statement = Let | Assign | Update | Store | For | If
Block = tuple[Statement, ...]


class Array(Node, frozen=True):
    """`tiles` tiles along each axis, the last one shorter by `trim`.

    An input holds nonzero multiples of `2**-fraction`, at most `peak` of them, and `pattern`
    picks which. An output whose `tile` is empty is a vector of scalars.
    """

    name: ArrayName
    dtype: str
    tile: Shape
    tiles: tuple[Extent, ...]
    trim: tuple[Small, ...]
    peak: Annotated[int, Meta(ge=1, le=2**60)] = 1
    fraction: Annotated[int, Meta(ge=0, le=8)] = 0
    pattern: Small = 0


class Launch(Node, frozen=True):
    """One run of the compiled kernel: a data set and a value for each of the `params`."""

    pattern: Small
    scalars: tuple[Annotated[int, Meta(ge=-65535, le=65535)], ...]


class Program(Node, frozen=True, tag_field="family", tag="tile"):
    dims: tuple[tuple[DimName, Extent], ...]
    blocks: Extent
    threads: Annotated[int, Meta(ge=1, le=1024)]
    inputs: tuple[Array, ...]
    outputs: tuple[Array, ...]
    params: tuple[Name, ...]
    launches: Annotated[tuple[Launch, ...], Meta(min_length=1, max_length=16)]
    body: Block

    @property
    def arrays(self) -> tuple[Array, ...]:
        return self.inputs + self.outputs

    def sizes(self, shape: Shape) -> tuple[int, ...]:
        named = dict(self.dims)
        try:
            return tuple(named[dim] if isinstance(dim, str) else dim for dim in shape)
        except KeyError as error:
            raise InvalidProgram(f"dimension {error} is not declared") from None

    def extents(self, array: Array) -> tuple[int, ...]:
        """The array's shape in elements. No tile lies wholly outside it."""
        tile = self.sizes(array.tile) or (1,)
        return tuple(
            count * size - min(trim, size - 1)
            for count, size, trim in zip(array.tiles, tile, array.trim, strict=True)
        )

    def is_ragged(self, array: Array) -> bool:
        """Whether a tile sticks out over the array's edge."""
        tile = self.sizes(array.tile) or (1,)
        return any(extent % size for extent, size in zip(self.extents(array), tile, strict=True))
