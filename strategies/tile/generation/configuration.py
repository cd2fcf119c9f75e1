"""The swarm configuration of a case: the features, shapes, dtypes, grid and launches it uses."""

from dataclasses import dataclass, field

from strategies.case import InvalidCase
from strategies.choices import Chooser
from strategies.dtypes import DTYPES
from strategies.interface import Launch
from strategies.swarm import Selection, Swarm
from strategies.tile.generation.focus import Odds, draw_odds
from strategies.tile.generation.real_weights import Real
from strategies.tile.generation.weights import Dtypes, Features, Launches, Shapes
from strategies.tile.ir.capabilities import Capabilities
from strategies.tile.ir.nodes import Call, Program, Shape
from strategies.tile.ir.ops import OPS
from strategies.tile.ir.real_features import REAL_FEATURES
from strategies.tile.ir.types import Type
from strategies.tile.ir.typing_rules import Site
from strategies.tile.ir.uses import Use

# n0 and n1 suit loop bounds.
PARAMS = ("n0", "n1", "n2")
LONG_STOP = "n3"  # a further one, in a program with long loops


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
    is_long: bool = False  # whether the kernel grows to some hundred statements
    _tiles: dict[str, list[tuple[int, Type]]] = field(default_factory=dict)

    def type(self, dtype: str, dims: Shape) -> Type:
        return Type(dtype, self.empty.sizes(dims), dims)

    def fits(self, type_: Type) -> bool:
        itemsize = type_.element.itemsize
        return type_.size <= self.capabilities.max_elements(itemsize, self.empty.threads)

    def tiles(self, dtype: str) -> list[tuple[int, Type]]:
        if dtype not in self._tiles:
            weighted = ((weight, self.type(dtype, dims)) for weight, dims in self.shapes)
            self._tiles[dtype] = [(weight, type_) for weight, type_ in weighted if self.fits(type_)]
        return self._tiles[dtype]

    def weight(self, construct: str, usual: int = 1) -> int:
        """The construct's weight in a choice: zero if the backend or this case goes without it."""
        if construct not in self.capabilities.offers:
            return 0
        usual *= Features.STRESS_FACTOR if self.odds.stresses(construct) else 1
        return self.swarm.weight(construct, usual, self.odds(construct))

    def sometimes(self, feature: str, rate: float) -> bool:
        """Whether to use, here, a feature that is no construct, such as a strided array."""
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


def draws_real(choose: Chooser, selection: Selection) -> bool:
    """Whether a case is a real program."""
    if "real" in selection.banned:
        return False
    return not selection.wanted.isdisjoint(REAL_FEATURES) or choose.chance(Real.ODDS)


def draw_configuration(
    choose: Chooser, capabilities: Capabilities, swarm: Swarm, real: bool = False
) -> Configuration:
    odds = draw_odds(choose, capabilities)
    is_long = real and swarm.enables("long-kernel", Real.LONG_KERNEL)
    banned = swarm.selection.banned
    pairs = [pair for pair in capabilities.mma if banned.isdisjoint(pair)] or capabilities.mma
    if real:
        # Only exact sums of fp8 products have a known bound.
        wanted = swarm.selection.wanted
        pairs = [p for p in pairs if DTYPES[p[0]].precision >= 8 or p[0] in wanted] or pairs
    tensor_cores = odds.stresses("tensor-cores")
    if tensor_cores:
        pairs = [*pairs, *(pair for pair in pairs if pair[0] in Dtypes.TENSOR_CORE_STAPLES)]
    factor, accumulator = choose.one(swarm.narrowed((pair[0], pair) for pair in pairs) or pairs)
    numeric = [dtype for dtype in capabilities.dtypes if DTYPES[dtype].is_numeric]
    favoured = numeric[: Dtypes.FAVOURED]
    favoured += [dtype for dtype in numeric if DTYPES[dtype].is_float] * (Real.FLOAT_WEIGHT * real)
    extra = choose.one(swarm.narrowed((d, d) for d in numeric + favoured) or numeric)
    dtypes = (accumulator, extra) if real or choose.chance(Dtypes.WITH_ACCUMULATOR) else (extra,)
    if odds.stresses("mma") and swarm.selection.wanted.isdisjoint(capabilities.dtypes):
        dtypes = (accumulator,)
    counters = [dtype for dtype in numeric if not DTYPES[dtype].is_float and dtype not in banned]
    second = counters and choose.chance(Dtypes.SECOND_INTEGER)
    integers = ("i32", choose.one(counters)) if second else ("i32",)
    threads = choose.one(capabilities.threads)

    def room(*among: str) -> int:
        widest = max(DTYPES[dtype].itemsize for dtype in among)
        most = capabilities.max_elements(widest, threads)
        if not real:
            return most
        widest = max(widest, DTYPES[accumulator].itemsize, DTYPES["f32"].itemsize)
        together = min(capabilities.total_bytes // widest, capabilities.code_size * threads)
        return min(most, together // (Real.LONG_KERNEL_TILES if is_long else Real.TILES))

    multiple = 16 if tensor_cores or choose.chance(Shapes.MULTIPLES_OF_16) else 1

    # A real program leaves each side room for a few elements, since it works along them.
    spare = max(multiple * (room(*dtypes) >= multiple**2), 2) if real else multiple

    def extent(options: tuple[int, ...], most: int) -> int:
        fitting = [n for n in options if n <= max(most, 1)] or [1]
        fitting = [n for n in fitting if n > real] or fitting
        return choose.one([n for n in fitting if n % multiple == 0] or fitting)

    sides = capabilities.extents
    if tensor_cores:
        sides = tuple(n for n in sorted(set(sides)) for _ in range(_side_weight(n)))
        sides = capabilities.product_sides or sides
    depths = capabilities.depths * Shapes.DEPTH_WEIGHT
    tk = extent(capabilities.extents + depths, room(factor) // spare)
    tm = extent(sides, min(room(factor) // tk, room(*dtypes) // spare))
    tn = extent(sides, min(room(factor) // tk, room(*dtypes) // tm))
    tb = choose.one([n for n in capabilities.extents if n <= Shapes.MAX_BATCH])
    launches = tuple(_draw_launch(choose, pattern, n0) for pattern, n0 in enumerate(Launches.N0))
    params: tuple[str, ...] = PARAMS
    if real and swarm.enables("long-loop", Real.LONG_LOOP.odds):
        params, stops = (*PARAMS, LONG_STOP), zip(launches, Real.N3, strict=True)
        launches = tuple(Launch(launch.pattern, (*launch.scalars, n)) for launch, n in stops)
    options = tuple(filter(None, map(swarm.value_of, capabilities.options)))
    empty = Program(
        dims=(("TM", tm), ("TK", tk), ("TN", tn), ("TB", tb)),
        blocks=choose.one(Real.BLOCKS if real else capabilities.blocks),
        threads=threads,
        inputs=(),
        outputs=(),
        params=params,
        launches=launches,
        body=(),
        options=options,
        real=real,
    )
    emphasis = choose.one(Shapes.VECTOR_FACTORS)
    shapes = Shapes.MATRICES + tuple((weight * emphasis, dims) for weight, dims in Shapes.VECTORS)
    shapes += Shapes.MATRICES[:1] * (Shapes.ACCUMULATOR_COPIES * tensor_cores)
    shapes += Shapes.BATCHES * swarm.enables("rank-3", odds("rank-3"))
    shapes += Shapes.DOUBLED_OR_FLAT * choose.chance(odds("reshape"))
    pair = factor, accumulator
    return Configuration(capabilities, swarm, odds, empty, shapes, dtypes, integers, pair, is_long)


def _side_weight(extent: int) -> int:
    return max(1, min(Shapes.MAX_SIDE_WEIGHT, Shapes.SIDE_SCALE // extent))


def _draw_launch(choose: Chooser, pattern: int, n0: int) -> Launch:
    n1 = choose.integer(0, Launches.MAX_N1)
    n2 = Launches.N2_LOW + choose.integer(0, Launches.N2_HIGH - Launches.N2_LOW)
    return Launch(pattern, (n0, n1, n2))
