"""The swarm configuration of a case: the features, shapes, dtypes, grid and launches it uses."""

from dataclasses import dataclass, field

from strategies.case import InvalidCase
from strategies.choices import Chooser
from strategies.dtypes import DTYPES
from strategies.interface import Launch
from strategies.swarm import Swarm
from strategies.tile.generation.focus import Odds, draw_odds
from strategies.tile.ir.capabilities import Capabilities
from strategies.tile.ir.nodes import Call, Program, Shape
from strategies.tile.ir.ops import OPS
from strategies.tile.ir.types import Type
from strategies.tile.ir.typing_rules import Site
from strategies.tile.ir.uses import Use

# A few shapes over three dimensions make it likely that an operand of the right type exists.
_MATRICES: tuple[tuple[int, Shape], ...] = (
    (8, ("TM", "TN")),
    (2, ("TM", "TK")),
    (1, ("TK", "TN")),
    (2, ("TM", "TM")),
    (1, ("TN", "TM")),
    (1, ("TM", 1)),
    (1, (1, "TN")),
    (1, (1, "TK")),
)
_VECTORS: tuple[tuple[int, Shape], ...] = ((2, ("TN",)), (1, ("TM",)), (1, ("TK",)))
_BATCHES: tuple[tuple[int, Shape], ...] = (
    (10, ("TB", "TM", "TN")),
    (3, ("TM", "TB", "TN")),
    (2, ("TN", "TM", "TB")),
    (2, ("TBxTM", "TN")),
)
_PRODUCTS: tuple[tuple[int, Shape], ...] = (
    (3, ("TMx2", "TN")),
    (3, ("TM", "TNx2")),
    (2, ("TNx2",)),
    (2, ("TMxTN",)),
)
_TENSOR_CORE_STAPLES = ("f16", "bf16", "tf32")

# n0 and n1 suit loop bounds, and n0 takes zero, one and several trips in every case.
PARAMS = ("n0", "n1", "n2")
_TRIPS = (2, 0, 1, 3, 4, 3)


@dataclass(frozen=True)
class Configuration:
    capabilities: Capabilities
    swarm: Swarm
    odds: Odds
    empty: Program  # the dimensions, grid, launches and options, with no statement yet
    shapes: tuple[tuple[int, Shape], ...]
    dtypes: tuple[str, ...]
    integers: tuple[str, ...]  # for scalars that count and decide
    mma: tuple[str, str]
    _tiles: dict[str, list[tuple[int, Type]]] = field(default_factory=dict)

    def type(self, dtype: str, dims: Shape) -> Type:
        return Type(dtype, self.empty.sizes(dims), dims)

    def fits(self, type_: Type) -> bool:
        itemsize = type_.element.numpy.itemsize
        return type_.size <= self.capabilities.max_elements(itemsize, self.empty.threads)

    def tiles(self, dtype: str) -> list[tuple[int, Type]]:
        if dtype not in self._tiles:
            weighted = ((weight, self.type(dtype, dims)) for weight, dims in self.shapes)
            self._tiles[dtype] = [(weight, type_) for weight, type_ in weighted if self.fits(type_)]
        return self._tiles[dtype]

    def weight(self, construct: str, usual: int = 1) -> int:
        """Zero if the backend or this case goes without the construct."""
        if construct not in self.capabilities.offers:
            return 0
        usual *= 2 if self.odds.stresses(construct) else 1
        return self.swarm.weight(construct, usual, self.odds(construct))

    def sometimes(self, feature: str, rate: float) -> bool:
        """For a feature that is no construct, such as a strided array."""
        return self.swarm.sometimes(feature, rate, self.odds(feature))

    def site(self, call: Call, operands: tuple[Type, ...]) -> Site:
        return Site(call, operands, self.empty.sizes(call.shape or ()))

    def result(self, call: Call, operands: tuple[Type, ...]) -> Type | None:
        """The type of a call whose operands are yet to be drawn, if the backend takes it."""
        op = OPS[call.op]
        if operands[0].element.kind not in op.kinds or not all(map(self.fits, operands)):
            return None
        try:
            result = op.infer(self.site(call, operands))
        except InvalidCase:
            return None
        return (
            result if self.capabilities.accepts(Use(call, operands, result, self.empty)) else None
        )


def draw_configuration(choose: Chooser, capabilities: Capabilities, swarm: Swarm) -> Configuration:
    odds = draw_odds(choose, capabilities.product_odds)
    banned = swarm.selection.banned
    pairs = [pair for pair in capabilities.mma if banned.isdisjoint(pair)] or capabilities.mma
    tensor_cores = odds.stresses("tensor-cores")
    if tensor_cores:
        pairs = [*pairs, *(pair for pair in pairs if pair[0] in _TENSOR_CORE_STAPLES)]
    factor, accumulator = choose.one(swarm.narrowed((pair[0], pair) for pair in pairs) or pairs)
    numeric = [dtype for dtype in capabilities.dtypes if DTYPES[dtype].is_numeric]
    # Arithmetic is richest on the first few: the floats and i32.
    extra = choose.one(swarm.narrowed((d, d) for d in numeric + numeric[:5]) or numeric)
    dtypes = (accumulator, extra) if choose.chance(0.65) else (extra,)
    if odds.stresses("mma") and swarm.selection.wanted.isdisjoint(capabilities.dtypes):
        dtypes = (accumulator,)
    counters = [dtype for dtype in numeric if not DTYPES[dtype].is_float and dtype not in banned]
    integers = ("i32", choose.one(counters)) if counters and choose.chance(0.3) else ("i32",)
    threads = choose.one(capabilities.threads)

    def room(*among: str) -> int:
        widest = max(DTYPES[dtype].numpy.itemsize for dtype in among)
        return capabilities.max_elements(widest, threads)

    # Tensor cores need all three extents to be multiples of 16, which chance alone seldom gives.
    multiple = 16 if tensor_cores or choose.chance(0.35) else 1

    def extent(options: tuple[int, ...], most: int) -> int:
        fitting = [n for n in options if n <= most]
        return choose.one([n for n in fitting if n % multiple == 0] or fitting)

    sides = capabilities.extents
    if tensor_cores:
        # How a product is split over the warps changes fastest among the small tiles.
        sides = tuple(n for n in sorted(set(sides)) for _ in range(max(1, min(3, 96 // n))))
    tk = extent(capabilities.extents + capabilities.depths * 2, room(factor) // multiple)
    tm = extent(sides, min(room(factor) // tk, room(*dtypes) // multiple))
    tn = extent(sides, min(room(factor) // tk, room(*dtypes) // tm))
    tb = choose.one([n for n in capabilities.extents if n <= 4])
    launches = tuple(
        Launch(pattern, (trips, choose.integer(0, 3), choose.integer(0, 11) - 4))
        for pattern, trips in enumerate(_TRIPS)
    )
    options: list[str] = []
    for option in capabilities.options:
        values = swarm.narrowed((value, value) for value in option.values)
        if values and (values[0] in swarm.selection.wanted or choose.chance(option.odds)):
            options.append(choose.one(values))
    empty = Program(
        dims=(("TM", tm), ("TK", tk), ("TN", tn), ("TB", tb)),
        blocks=choose.one(capabilities.blocks),
        threads=threads,
        inputs=(),
        outputs=(),
        params=PARAMS,
        launches=launches,
        body=(),
        options=tuple(options),
    )
    emphasis = choose.one((1, 1, 1, 6))
    shapes = _MATRICES + tuple((weight * emphasis, dims) for weight, dims in _VECTORS)
    shapes += _MATRICES[:1] * (3 * tensor_cores)
    shapes += _BATCHES * swarm.enables("rank-3", odds("rank-3"))
    shapes += _PRODUCTS * choose.chance(odds("reshape"))
    pair = factor, accumulator
    return Configuration(capabilities, swarm, odds, empty, shapes, dtypes, integers, pair)
