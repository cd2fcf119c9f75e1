"""The typing rules that ops share. Each maps a `Site` to the result type or refuses it."""

from dataclasses import dataclass

from strategies.case import InvalidCase
from strategies.dtypes import DTYPES
from strategies.tile.ir.nodes import Call, Const
from strategies.tile.ir.types import CONDITION, INDEX, Type


@dataclass(frozen=True)
class Site:
    """One use of an op: the call, its operands' types and its `shape` attribute in elements."""

    call: Call
    operands: tuple[Type, ...]
    shape: tuple[int, ...]

    def require(self, condition: object, need: str) -> None:
        if not condition:
            raise InvalidCase(f"{self.call.op} needs {need}")

    @property
    def axis(self) -> int:
        axis = self.call.axis
        self.require(axis in range(self.operands[0].rank), "an axis of its operand")
        return axis or 0

    def reshaped(self) -> Type:
        self.require(self.shape, "a shape")
        return Type(self.operands[0].dtype, self.shape, self.call.shape or ())


def elementwise(site: Site) -> Type:
    """The type that all operands have, except that any after the first may be a scalar."""
    first, *rest = site.operands
    site.require(all(t in (first, Type(first.dtype)) for t in rest), "operands of one type")
    return first


def compare(site: Site) -> Type:
    return elementwise(site).of("bool")


def select(site: Site) -> Type:
    chosen, other, mask = site.operands
    site.require(chosen == other and mask == chosen.of("bool"), "two values and a matching mask")
    return chosen


def choose(site: Site) -> Type:
    chosen, other, condition = site.operands
    site.require(chosen == other and condition == CONDITION, "two values and a bool scalar")
    return chosen


def cast(site: Site) -> Type:
    (source,) = site.operands
    dtype = site.call.dtype or source.dtype
    site.require(dtype != source.dtype, "another dtype")
    kinds = {source.element.kind, DTYPES[dtype].kind}
    if "operand" in kinds:
        site.require(kinds == {"operand", "float"} and source.rank, "a tile of floats")
    if "tf32" in (dtype, source.dtype):
        site.require("f32" in (dtype, source.dtype), "an f32 tile")
    return source.of(dtype)


def reinterpret(site: Site) -> Type:
    (source,) = site.operands
    result = site.reshaped().of(site.call.dtype or source.dtype)
    site.require(result.element.kind == "int" and result.element.bits <= 32, "a narrow integer")
    same = source.size * source.element.bits == result.size * result.element.bits
    site.require(same and source.rank, "a tile of as many bytes")
    return result


def infinity(site: Site) -> Type:
    """The type of the constant that gives the sign. JSON has no way to write an infinite one."""
    (sign,) = site.call.args or (Const(1),)
    site.require(isinstance(sign, Const) and sign.value in (1, -1), "a sign")
    return site.operands[0]


def full(site: Site) -> Type:
    site.require(site.operands[0].rank == 0, "a scalar")
    return site.reshaped()


def iota(site: Site) -> Type:
    start, step = site.operands
    site.require(start == step and not start.rank and len(site.shape) == 1, "scalars and a length")
    return site.reshaped()


def permute(site: Site) -> Type:
    (source,) = site.operands
    site.require(source.rank > 2 and sorted(site.call.axes) == [*range(source.rank)], "every axis")
    return source.along(site.call.axes)


def reshape(site: Site) -> Type:
    (source,) = site.operands
    site.require(source.rank and source.size == site.reshaped().size, "a tile of the same size")
    return site.reshaped()


def transpose(site: Site) -> Type:
    site.require(site.operands[0].rank == 2, "a matrix")
    return site.operands[0].along((1, 0))


def broadcast(site: Site) -> Type:
    (source,) = site.operands
    pairs = zip(reversed(source.shape), reversed(site.shape), strict=False)
    site.require(0 < source.rank <= len(site.shape), "a tile of no higher rank")
    site.require(all(have in (1, want) for have, want in pairs), "matching or unit extents")
    return site.reshaped()


def subtile(site: Site) -> Type:
    source, *index = site.operands
    site.require(index == [INDEX] * source.rank == [INDEX] * len(site.shape), "an index an axis")
    site.require(all(a % b == 0 for a, b in zip(source.shape, site.shape, strict=True)), "divisors")
    return site.reshaped()


def window(site: Site) -> Type:
    source, *starts = site.operands
    ranks = {source.rank, len(site.shape), len(site.call.steps)}
    site.require(ranks == {len(starts)} and all(site.call.steps), "a length and a step an axis")
    site.require(starts == [INDEX] * source.rank, "a start an axis")
    return site.reshaped()


def pick(site: Site) -> Type:
    source, index = site.operands
    site.require(source.rank > 1 and index == INDEX, "a tile of rank 2 or more, and an index")
    return source.along(a for a in range(source.rank) if a != site.axis)


def take(site: Site) -> Type:
    source, index = site.operands
    site.require(index.rank == 1 and index.dtype == "i32", "a vector of indices")
    return source.resized(site.axis, index.size, index.dims[0])


def cat(site: Site) -> Type:
    first, second = site.operands
    doubled = first.resized(site.axis, 2 * first.shape[site.axis], 1)
    site.require(first == second and site.reshaped() == doubled, "two halves of its shape")
    return site.reshaped()


def extract(site: Site) -> Type:
    source, *index = site.operands
    site.require(source.rank and index == [INDEX] * source.rank, "a tile and an index an axis")
    return Type(source.dtype)


def insert(site: Site) -> Type:
    tile, *rest = site.operands
    expected = [Type(tile.dtype)] + [INDEX] * tile.rank
    site.require(tile.rank and rest == expected, "a tile, a scalar and an index an axis")
    return tile


def place(site: Site) -> Type:
    tile, part, *index = site.operands
    site.require(tile.rank and index == [INDEX] * tile.rank, "a tile and an index an axis")
    site.require(part.dtype == tile.dtype and part.rank == tile.rank, "a part of that tile")
    site.require(all(a % b == 0 for a, b in zip(tile.shape, part.shape, strict=True)), "divisors")
    return tile


def reduce(site: Site) -> Type:
    """The operand's type without the reduced axis.

    A call without an axis reduces all of them. One with a shape keeps the axis, as 1.
    """
    (source,) = site.operands
    site.require(source.rank, "a tile")
    if site.shape:
        site.require(site.reshaped() == source.resized(site.axis, 1, 1), "a unit axis")
        return site.reshaped()
    if site.call.axis is None:
        return Type(source.dtype)
    gone = site.axis
    return source.along(a for a in range(source.rank) if a != gone)


def locate(site: Site) -> Type:
    return reduce(site).of("i32")


def scan(site: Site) -> Type:
    site.require(site.axis >= 0, "an axis")
    return site.operands[0]


def histogram(site: Site) -> Type:
    (source,) = site.operands
    site.require(source.rank == len(site.shape) == 1 and source.dtype == "i32", "a vector of i32")
    return site.reshaped()


def dot(site: Site) -> Type:
    a, b = site.operands
    site.require(a == b and a.rank, "two tiles of one type")
    return Type(a.dtype)


def mma(site: Site) -> Type:
    """The accumulator's type, if the factors match it. Tiles of rank 3 are batches of matrices."""
    acc, a, b = site.operands
    site.require(1 < acc.rank == a.rank == b.rank and a.dtype == b.dtype, "three matrices")
    *batch, m, n = acc.shape
    site.require(
        (a.shape, b.shape) == ((*batch, m, a.shape[-1]), (*batch, a.shape[-1], n)), "m, k, n"
    )
    site.require(a.element.is_float == acc.element.is_float and a.dtype != "bool", "one kind")
    return acc


def factorise(site: Site) -> Type:
    (matrix,) = site.operands
    site.require(matrix.rank == 2 and len(set(matrix.shape)) == 1, "a square matrix")
    return matrix


def solve(site: Site) -> Type:
    sides, matrix = site.operands
    site.require(sides.rank in (1, 2) and matrix == sides.along((0, 0)), "a matching square matrix")
    return sides


def diagonal(site: Site) -> Type:
    matrix, vector = site.operands
    site.require(vector.rank == 1 and matrix == vector.along((0, 0)), "a matrix and its diagonal")
    return matrix
