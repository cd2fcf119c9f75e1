"""The types of a scalar program: numbers, and aggregates of them."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from typing import Annotated, Literal

from msgspec import Meta

from strategies.case import Node, require
from strategies.dtypes import DTYPES

Kind = Literal["scalar", "vec", "mat", "quat", "transform", "tuple", "struct", "tile"]

NUMERIC = ("f32", "i32", "f64", "f16", "i64", "u32", "i8", "u8", "i16", "u16", "u64")
ALGEBRAIC: tuple[Kind, ...] = ("vec", "mat", "quat", "transform")  # all their parts have one dtype
RECORDS: tuple[Kind, ...] = ("tuple", "struct")
EXTENTS = (2, 3, 4)
SPATIAL = 6  # the length of a spatial vector, which holds floats

_LENGTHS = {"quat": 4, "transform": 7}  # a transform is a translation and then a quaternion
_RANKS = {"vec": 1, "mat": 2}
_MAX_NESTING = 3


class Type(Node, frozen=True, cache_hash=True):
    """A record has `fields`, and any other type a `dtype`. Structs with the same fields are one.

    A tile has `extents`, and its element as its one field.
    """

    dtype: Annotated[str, Meta(max_length=8)] = ""
    kind: Kind = "scalar"
    shape: tuple[Annotated[int, Meta(ge=2, le=6)], ...] = ()
    fields: Annotated[tuple[Type, ...], Meta(max_length=4)] = ()
    extents: Annotated[tuple[Annotated[int, Meta(ge=1, le=64)], ...], Meta(max_length=2)] = ()

    @property
    def is_scalar(self) -> bool:
        return self.kind == "scalar"

    @property
    def is_float(self) -> bool:
        return bool(self.dtype) and DTYPES[self.dtype].is_float

    @property
    def is_integer(self) -> bool:
        return bool(self.dtype) and DTYPES[self.dtype].kind == "int"

    @property
    def is_signed(self) -> bool:
        return bool(self.dtype) and DTYPES[self.dtype].lowest < 0

    @property
    def scalar(self) -> Type:
        return Type(self.dtype)

    def vec(self, length: int) -> Type:
        return Type(self.dtype, "vec", (length,))

    def mat(self, rows: int, columns: int) -> Type:
        return Type(self.dtype, "mat", (rows, columns))

    def tile(self, extents: tuple[int, ...]) -> Type:
        return Type(kind="tile", fields=(self,), extents=extents)


BOOL, I32 = Type("bool"), Type("i32")


def widens(narrow: Type, wide: Type) -> bool:
    """Whether every DSL with promotion gives the wide type to an op on numbers of both."""
    a, b = DTYPES[narrow.dtype], DTYPES[wide.dtype]
    if narrow.is_integer and wide.is_float:
        return narrow.is_signed and a.bits <= b.bits
    return (a.kind, a.is_unsigned) == (b.kind, b.is_unsigned) and a.bits < b.bits


@functools.cache
def parts(type_: Type) -> tuple[Type, ...]:
    """The types of what an index picks: a record's fields, a matrix's rows, or else numbers."""
    if type_.kind in (*RECORDS, "tile") or type_.is_scalar:
        return type_.fields * math.prod(type_.extents)
    if type_.kind == "mat":
        return (type_.vec(type_.shape[1]),) * type_.shape[0]
    return (type_.scalar,) * (_LENGTHS.get(type_.kind) or type_.shape[0])


def nested(type_: Type) -> Iterator[Type]:
    """The types inside a type, and then itself."""
    for part in dict.fromkeys(parts(type_)):
        yield from nested(part)
    yield type_


@functools.cache
def leaves(type_: Type) -> tuple[str, ...]:
    """The dtype of each of its numbers, in the order of memory."""
    return sum(map(leaves, parts(type_)), ()) or (type_.dtype,)


@functools.cache
def is_storable(type_: Type) -> bool:
    """Whether an array of it is a dense array of numbers of one dtype."""
    has_tuple = any(inner.kind == "tuple" for inner in nested(type_))
    return len(set(leaves(type_))) == 1 and leaves(type_)[0] != "bool" and not has_tuple


@functools.cache
def type_features(type_: Type, depth: int = 0) -> frozenset[str]:
    """The type's kinds and dtypes. Raises `InvalidCase` if it is malformed."""
    require(len(type_.shape) == _RANKS.get(type_.kind, 0), f"a {type_.kind} has another rank")
    require(bool(type_.extents) == (type_.kind == "tile"), "only a tile has extents")
    if type_.extents:
        require(len(type_.fields) == 1 and not (depth or type_.dtype), "a tile is malformed")
        own = {f"tile-of-{type_.fields[0].kind}", *["rank-2"] * (len(type_.extents) - 1)}
        return type_features(type_.fields[0], 1) | own
    if type_.kind not in RECORDS:
        known = type_.dtype in NUMERIC or type_ == BOOL
        require(known and not type_.fields, f"there is no {type_.kind} of {type_.dtype!r}")
        require(type_.is_float or type_.kind not in _LENGTHS, f"a {type_.kind} holds floats")
        is_spatial = type_.is_float and type_.shape == (SPATIAL,)
        require(is_spatial or {*type_.shape} <= {*EXTENTS}, f"a {type_.kind} is too long")
        return frozenset({type_.dtype, type_.kind, *["spatial-vec"] * is_spatial} - {"scalar"})
    require(type_.fields and not type_.dtype, f"a {type_.kind} has fields and no dtype")
    require(depth < _MAX_NESTING, "records are nested too deeply")
    inner = (f"{f.kind}-in-{type_.kind}" for f in type_.fields if f.kind in RECORDS)
    return frozenset({type_.kind, *inner}).union(
        *(type_features(f, depth + 1) for f in type_.fields)
    )
