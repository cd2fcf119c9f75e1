"""The typing rules that ops share. Each maps a `Site` to the result type or refuses it."""

from dataclasses import dataclass

from strategies.ir.nodes import Call, InvalidProgram
from strategies.ir.types import INDEX, Type


@dataclass(frozen=True)
class Site:
    """One use of an op: the call, its operands' types and its `shape` attribute in elements."""

    call: Call
    operands: tuple[Type, ...]
    shape: tuple[int, ...]

    def require(self, condition: object, rule: str) -> None:
        if not condition:
            raise InvalidProgram(f"{self.call.op} needs {rule}")

    def reshaped(self) -> Type:
        self.require(self.shape, "a shape")
        return Type(self.operands[0].dtype, self.shape, self.call.shape or ())


def elementwise(site: Site) -> Type:
    """Operands of one type, except that any after the first may be a scalar."""
    first, *rest = site.operands
    site.require(all(t in (first, Type(first.dtype)) for t in rest), "operands of one type")
    return first


def compare(site: Site) -> Type:
    return elementwise(site).of("bool")


def select(site: Site) -> Type:
    chosen, other, mask = site.operands
    site.require(chosen == other and mask == chosen.of("bool"), "two values and a matching mask")
    return chosen


def cast(site: Site) -> Type:
    (source,) = site.operands
    dtype = site.call.dtype or "bool"
    site.require(dtype not in ("bool", source.dtype), "another numeric dtype")
    site.require(dtype != "tf32" or (source.dtype == "f32" and source.rank), "an f32 tile")
    return source.of(dtype)


def full(site: Site) -> Type:
    site.require(site.operands[0].rank == 0, "a scalar")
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


def extract(site: Site) -> Type:
    source, *index = site.operands
    site.require(source.rank and index == [INDEX] * source.rank, "a tile and an index an axis")
    return Type(source.dtype)


def insert(site: Site) -> Type:
    tile, *rest = site.operands
    expected = [Type(tile.dtype)] + [INDEX] * tile.rank
    site.require(tile.rank and rest == expected, "a tile, a scalar and an index an axis")
    return tile


def reduce(site: Site) -> Type:
    (source,) = site.operands
    site.require(site.call.axis in range(source.rank), "an axis of its operand")
    return source.along(a for a in range(source.rank) if a != site.call.axis)


def mma(site: Site) -> Type:
    acc, a, b = site.operands
    site.require(acc.rank == a.rank == b.rank == 2 and a.dtype == b.dtype, "three matrices")
    site.require(a.shape[1] == b.shape[0] and acc.shape == (a.shape[0], b.shape[1]), "(m, k, n)")
    site.require(a.element.is_float == acc.element.is_float and a.dtype != "bool", "one kind")
    return acc
