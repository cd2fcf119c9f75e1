"""Draws an expression of a wanted type, reusing the values in scope wherever it can."""

import math
from collections.abc import Callable, Iterator
from functools import partial

from strategies.choices import Chooser
from strategies.draft import Draft
from strategies.ir import typing_rules as rules
from strategies.ir.nodes import Array, Call, Const, Expr, Load, Shape
from strategies.ir.ops import ANY, OPS, Interval, Op
from strategies.ir.types import INDEX, Type

Producer = tuple[int, Callable[[], Expr]]  # with its weight

_ELEMENTWISE = [op for op in OPS.values() if op.infer is rules.elementwise]
_COMPARISONS = [op for op in OPS.values() if op.infer is rules.compare]
_REDUCTIONS = [op for op in OPS.values() if op.infer is rules.reduce]

_MAX_TILE_INDEX = 8


class Expressions:
    def __init__(self, choose: Chooser, draft: Draft) -> None:
        self.choose, self.draft, self.palette = choose, draft, draft.palette

    def operand(self, type_: Type, depth: int) -> Expr:
        """A name in scope or a new value, which may get a name so that others can share it."""
        existing = self.draft.of_type(type_)
        if existing and not self.choose.chance(0.25 if depth > 0 else 0.1):
            return self.choose.recent(existing)
        value = self.fresh(type_, depth - 1)
        if self.choose.chance(0.75 if type_.rank and type_.dtype != "bool" else 0.25):
            return self.draft.let(value, type_)
        return value

    def fresh(self, type_: Type, depth: int) -> Expr:
        if type_.dtype == "bool":
            return self._comparison(type_, depth)
        if type_.dtype == "tf32":
            return Call("cast", (self.operand(type_.of("f32"), depth),), dtype="tf32")
        producers = list(self._leaves(type_))
        if depth > 0:
            producers += self._calls(type_, depth)
        return self.choose.weighted(producers)()

    def constant(self, dtype: str) -> Const:
        value = self.choose.one((1, 2, 3, -1, -2, 0, 2, 5))
        if not Type(dtype).element.is_float:
            return Const(value, dtype)
        return Const(value / self.choose.one((1, 1, 2)), dtype)

    def index(self, count: int) -> Expr:
        """An i32 in `range(count)`."""
        if count == 1 or not self.choose.chance(0.6):
            return Const(self.choose.integer(0, count - 1))
        name = self.choose.recent(self.draft.of_type(INDEX))
        span = self.draft.span(name)
        natural: Expr = name if span and span.low >= 0 else Call("abs", (name,))
        if span and span.peak < count:
            return natural
        return Call("mod", (natural, Const(count)))

    def applied(self, op: Op, type_: Type, first: Expr, depth: int) -> Call:
        """An element-wise op on `first`, with its operands moved into the op's domain."""
        args = [(first, type_)]
        if op.arity == 2:
            if self.choose.chance(0.15 if type_.rank else 0.4):
                args.append((self._scalar(type_.dtype, depth), Type(type_.dtype)))
            else:
                args.append((self.operand(type_, depth), type_))
            if args[1][0] == first and op.name not in ("add", "mul") and self.choose.chance(0.9):
                # x - x, x < x and the like give a constant, which hides whatever went into x.
                args[1] = (self.fresh(type_, 0), type_)
        site = rules.Site(Call(op.name, ()), tuple(t for _, t in args), ())
        domains = op.domain(site) or (ANY,) * len(args)
        clamped = (_clamp(a, type_.dtype, d) for (a, _), d in zip(args, domains, strict=True))
        return Call(op.name, tuple(clamped))

    def elementwise_ops(self, dtype: str) -> list[tuple[int, Op]]:
        usable = (op for op in _ELEMENTWISE if self.palette.has(op.name, dtype))
        return [(3 if op.in_place else 1, op) for op in usable]

    def can_accumulate(self, type_: Type) -> bool:
        return (
            type_.rank == 2
            and type_.dtype == self.palette.mma[1]
            and self.palette.has("mma", type_.dtype)
            and bool(self._factor_types(type_))
        )

    def mma(self, accumulator: Expr, type_: Type, depth: int) -> Call:
        left, right = self.choose.weighted(self._factor_types(type_))
        return Call("mma", (accumulator, self.operand(left, depth), self.operand(right, depth)))

    def array(self, name: str, type_: Type) -> Array:
        """`fit` gives the array its number of tiles."""
        ragged = self.palette.ragged and self.choose.chance(0.6)
        trim = tuple(self.choose.integer(0, n // 2) if ragged else 0 for n in type_.shape or (1,))
        return Array(name, type_.dtype, type_.dims, (1,) * len(trim), trim)

    def _leaves(self, type_: Type) -> Iterator[Producer]:
        if type_.rank:
            yield 6, partial(self._load, type_)
            yield 1, lambda: Call("full", (self._scalar(type_.dtype, 0),), shape=type_.dims)
            return
        yield 2, partial(self.constant, type_.dtype)
        if type_ == INDEX:
            yield 2, lambda: self.choose.recent(self.draft.of_type(INDEX))

    def _calls(self, type_: Type, depth: int) -> Iterator[Producer]:
        """The ways to compute a type. An op with a new typing rule gets its entry here."""
        dtype, has = type_.dtype, self.palette.has
        yield 10, partial(self._elementwise, type_, depth)
        if self.can_accumulate(type_):
            yield 12, lambda: self.mma(self.operand(type_, depth - 1), type_, depth - 1)
        if has("select", dtype):
            yield 2, partial(self._select, type_, depth)
        for weight, name, sources in (
            (3, "cast", self._cast_sources(type_)),
            (3, "transpose", [type_.along((1, 0))] if type_.rank == 2 else []),
            (2, "broadcast", self._broadcast_sources(type_)),
            (2, "subtile", self._subtile_sources(type_)),
            (6, "extract", [] if type_.rank else [t for _, t in self.palette.tiles(dtype)]),
            *((2, op.name, self._reduction_sources(type_)) for op in _REDUCTIONS),
        ):
            usable = [t for t in sources if self.palette.fits(t) and has(name, t.dtype, dtype)]
            if usable:
                yield weight, partial(self._derived, OPS[name], usable, type_, depth)

    def _scalar(self, dtype: str, depth: int) -> Expr:
        return self.operand(Type(dtype), depth) if self.choose.chance(0.5) else self.constant(dtype)

    def _load(self, type_: Type) -> Load:
        inputs = self.draft.inputs
        alike = [a for a in inputs if (a.dtype, a.tile) == (type_.dtype, type_.dims)]
        if not alike or self.choose.chance(0.6):
            alike = [self._input(f"a{len(inputs)}", type_)]
            inputs += alike
        index = tuple(self._tile_index() for _ in type_.shape)
        shared = self.palette.capabilities.shared_loads and self.choose.chance(0.4)
        return Load(self.choose.one(alike).name, index, shared)

    def _input(self, name: str, type_: Type) -> Array:
        element = type_.element
        bits = element.precision or int(math.log2(element.highest))
        # Mostly small, to leave room for products; at times wide, to show lost precision.
        peak = self.choose.weighted(((6, 3), (2, 2), (2, 1), (2, 2 ** (bits // 2 - 1))))
        if self.choose.chance(0.05):
            peak = 2 ** (bits - 3)
        fraction = self.choose.one((0, 0, 1, 2)) if element.is_float else 0
        array = self.array(name, type_)
        pattern = self.choose.integer(0, 255) * 256 + len(self.draft.inputs)
        return Array(
            name, array.dtype, array.tile, array.tiles, array.trim, peak, fraction, pattern
        )

    def _tile_index(self) -> Expr:
        options: list[Expr] = [Const(0), "bid", *self.draft.loop_indices * 2]
        if self.choose.chance(0.15):
            return self.index(self.choose.integer(2, _MAX_TILE_INDEX // 2))
        chosen = self.choose.one(options)
        span = self.draft.span(chosen) if isinstance(chosen, str) else None
        if span and span.low < 0:
            return Call("abs", (chosen,))
        if span and span.high >= _MAX_TILE_INDEX:
            return Call("mod", (chosen, Const(_MAX_TILE_INDEX - 1)))
        return chosen

    def _elementwise(self, type_: Type, depth: int) -> Call:
        op = self.choose.weighted(self.elementwise_ops(type_.dtype))
        return self.applied(op, type_, self.operand(type_, depth), depth)

    def _comparison(self, mask: Type, depth: int) -> Call:
        dtypes = list(self.palette.dtypes) if mask.rank else ["i32"] * 6 + [*self.palette.dtypes]
        type_ = self._source([mask.of(dtype) for dtype in dtypes])
        op = self.choose.one([op for op in _COMPARISONS if op.name in self.palette.ops])
        return self.applied(op, type_, self.operand(type_, depth), depth)

    def _select(self, type_: Type, depth: int) -> Call:
        values = (self.operand(type_, depth), self.fresh(type_, depth - 1))
        return Call("select", (*values, self.operand(type_.of("bool"), depth)))

    def _source(self, types: list[Type]) -> Type:
        present = [type_ for type_ in types if self.draft.of_type(type_)]
        return self.choose.one(types if not present or self.choose.chance(0.2) else present)

    def _derived(self, op: Op, sources: list[Type], type_: Type, depth: int) -> Call:
        source = self._source(sources)
        value = self.operand(source, depth)
        if op.infer is rules.cast:
            return Call(op.name, (value,), dtype=type_.dtype)
        if op.infer is rules.reduce:
            axes = range(source.rank)
            fitting = [a for a in axes if source.dims[:a] + source.dims[a + 1 :] == type_.dims]
            return Call(op.name, (value,), axis=self.choose.one(fitting))
        if op.infer is rules.extract:
            return Call(op.name, (value, *map(self.index, source.shape)))
        if op.infer is rules.subtile:
            counts = (a // b for a, b in zip(source.shape, type_.shape, strict=True))
            return Call(op.name, (value, *map(self.index, counts)), shape=type_.dims)
        return Call(op.name, (value,), shape=type_.dims if op.infer is rules.broadcast else None)

    def _factor_types(self, result: Type) -> list[tuple[int, tuple[Type, Type]]]:
        rows, columns = result.dims
        typed = partial(self.palette.type, self.palette.mma[0])
        pairs = (
            (weight, (typed((rows, inner)), typed((inner, columns))))
            for weight, inner in ((6, "TK"), (1, "TM"), (1, "TN"))
        )
        return [(weight, pair) for weight, pair in pairs if all(map(self.palette.fits, pair))]

    def _cast_sources(self, type_: Type) -> list[Type]:
        dtypes = dict.fromkeys((*self.palette.dtypes, self.palette.mma[0], "i32"))
        return [type_.of(dtype) for dtype in dtypes if dtype != type_.dtype]

    def _broadcast_sources(self, type_: Type) -> list[Type]:
        if type_.rank != 2:
            return []
        rows, columns = type_.dims
        shapes: list[Shape] = [(columns,), (rows, 1), (1, columns)]
        return [self.palette.type(type_.dtype, dims) for dims in shapes]

    def _subtile_sources(self, type_: Type) -> list[Type]:
        return [
            tile
            for _, tile in self.palette.tiles(type_.dtype)
            if tile.rank == type_.rank
            and all(a % b == 0 for a, b in zip(tile.shape, type_.shape, strict=True))
        ]

    def _reduction_sources(self, type_: Type) -> list[Type]:
        if type_.rank > 1:
            return []
        shapes = (
            (*type_.dims[:axis], dim, *type_.dims[axis:])
            for axis in range(type_.rank + 1)
            for dim in ("TM", "TN", "TK")
        )
        return [self.palette.type(type_.dtype, dims) for dims in shapes]


def _clamp(value: Expr, dtype: str, domain: Interval) -> Expr:
    low, high = domain
    number = float if Type(dtype).element.is_float else int
    if isinstance(value, Const):
        return Const(number(min(max(abs(value.value), low), high)), dtype)
    if low >= 0:
        value = Call("abs", (value,))
    if low not in (0, -math.inf):
        value = Call("max", (value, Const(number(low), dtype)))
    return value if high == math.inf else Call("min", (value, Const(number(high), dtype)))
