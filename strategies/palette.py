"""What a case settles before its first statement: shapes, dtypes, grid, launches and ops."""

from dataclasses import dataclass

from strategies.choices import Chooser
from strategies.ir.capabilities import Capabilities
from strategies.ir.dtypes import DTYPES
from strategies.ir.nodes import Launch, Program, Shape
from strategies.ir.ops import OPS
from strategies.ir.types import Type

# A few shapes over three dimensions make it likely that an operand of the right type exists.
SHAPES: tuple[tuple[int, Shape], ...] = (
    (8, ("TM", "TN")),
    (2, ("TM", "TK")),
    (1, ("TK", "TN")),
    (2, ("TM", "TM")),
    (1, ("TN", "TM")),
    (2, ("TN",)),
    (1, ("TM",)),
    (1, ("TK",)),
    (1, ("TM", 1)),
)

# n0 and n1 suit loop bounds, and n0 takes zero, one and several trips in every case.
PARAMS = ("n0", "n1", "n2")
_TRIPS = (2, 0, 1, 3, 4, 3)

# Operands fall back on these, so no case goes without.
_ESSENTIAL = frozenset({"add", "lt", "full", "cast"})
_ODDS = {"mma": 0.85}  # tile compilers are built around it


@dataclass(frozen=True)
class Palette:
    capabilities: Capabilities
    empty: Program  # the dimensions, grid and launches, with no statement yet
    dtypes: tuple[str, ...]
    mma: tuple[str, str]
    ops: frozenset[str]
    ragged: bool  # whether an array may end inside a tile

    def type(self, dtype: str, dims: Shape) -> Type:
        return Type(dtype, self.empty.sizes(dims), dims)

    def fits(self, type_: Type) -> bool:
        itemsize = type_.element.numpy.itemsize
        return type_.size <= self.capabilities.max_elements(itemsize, self.empty.threads)

    def tiles(self, dtype: str) -> list[tuple[int, Type]]:
        weighted = ((weight, self.type(dtype, dims)) for weight, dims in SHAPES)
        return [(weight, type_) for weight, type_ in weighted if self.fits(type_)]

    def has(self, op: str, dtype: str, result: str | None = None) -> bool:
        lacking = (op, dtype, result or dtype) in self.capabilities.lacks
        return op in self.ops and DTYPES[dtype].kind in OPS[op].kinds and not lacking


def draw_palette(choose: Chooser, capabilities: Capabilities) -> Palette:
    factor, accumulator = choose.one(capabilities.mma)
    extra = choose.one(capabilities.dtypes)
    dtypes = (accumulator, extra) if choose.chance(0.7) else (extra,)
    threads = choose.one(capabilities.threads)

    def room(*among: str) -> int:
        widest = max(DTYPES[dtype].numpy.itemsize for dtype in among)
        return capabilities.max_elements(widest, threads)

    # Tensor cores need all three extents to be multiples of 16, which chance alone seldom gives.
    multiple = 16 if choose.chance(0.35) else 1

    def extent(options: tuple[int, ...], most: int) -> int:
        fitting = [n for n in options if n <= most]
        return choose.one([n for n in fitting if n % multiple == 0] or fitting)

    tk = extent(capabilities.extents + capabilities.depths * 2, room(factor) // multiple)
    tm = extent(capabilities.extents, min(room(factor) // tk, room(*dtypes) // multiple))
    tn = extent(capabilities.extents, min(room(factor) // tk, room(*dtypes) // tm))
    launches = tuple(
        Launch(pattern, (trips, choose.integer(0, 3), choose.integer(0, 11) - 4))
        for pattern, trips in enumerate(_TRIPS)
    )
    empty = Program(
        dims=(("TM", tm), ("TK", tk), ("TN", tn)),
        blocks=choose.one(capabilities.blocks),
        threads=threads,
        inputs=(),
        outputs=(),
        params=PARAMS,
        launches=launches,
        body=(),
    )
    # Leaving ops out at random makes each of the others meet itself and the rest more often.
    ops = frozenset(op for op in OPS if op in _ESSENTIAL or choose.chance(_ODDS.get(op, 0.6)))
    return Palette(capabilities, empty, dtypes, (factor, accumulator), ops, choose.chance(0.55))
