"""Draws running values, into which each trip of a loop folds a reduction or a product."""

from collections.abc import Callable
from functools import partial

from strategies.case import require
from strategies.choices import Chooser
from strategies.tile.generation.builder import ProgramBuilder
from strategies.tile.generation.statements import Statements
from strategies.tile.generation.weights import Accumulation, Length, Memory
from strategies.tile.ir.nodes import Assign, Call, Const, Expr, Update
from strategies.tile.ir.ops import OPS
from strategies.tile.ir.types import INDEX, Type


class Accumulations:
    latest: Callable[[], None]  # adds the fold of the value that was started last

    def __init__(self, choose: Chooser, builder: ProgramBuilder, statements: Statements) -> None:
        self.choose, self.builder, self.config = choose, builder, builder.config
        self.statements, self.expressions = statements, statements.expressions

    def start(self) -> None:
        """Defines a running value, for a loop that is about to open."""
        choose, config = self.choose, self.config
        if config.odds.stresses("mma"):
            type_ = config.type(config.mma[1], ("TM", "TN"))
            value = self._product
        else:
            tile = choose.weighted(config.tiles(choose.one(config.dtypes)))
            is_last = choose.chance(Accumulation.LAST_AXIS)
            axis = tile.rank - 1 if is_last else choose.integer(0, tile.rank - 1)
            type_ = tile.along(a for a in range(tile.rank) if a != axis)
            value = partial(self._reduction, tile, axis)
        name = self.builder.let(self._first(type_), type_)
        self.latest = lambda: self._fold(name, value(name))

    def _first(self, type_: Type) -> Expr:
        if not self.choose.chance(Accumulation.FROM_CONSTANT):
            return self.expressions.operand(type_, Length.SHALLOW_DEPTH)
        is_zero = self.choose.chance(Accumulation.ZERO)
        constant = Const(0, type_.dtype) if is_zero else self.expressions.constant(type_.dtype)
        return Call("full", (constant,), shape=type_.dims) if type_.rank else constant

    def _fold(self, name: str, value: Call) -> None:
        if self.choose.chance(Accumulation.STORED):
            self.statements.store(name)
        in_place = OPS[value.op].in_place and self.choose.chance(Accumulation.IN_PLACE)
        self.builder.add((Update if in_place else Assign)(name, value))

    def _reduction(self, tile: Type, axis: int, name: str) -> Call:
        reduction, op = self.choose.weighted(Accumulation.REDUCTIONS)
        return Call(op, (name, Call(reduction, (self._term(tile, axis),), axis=axis)))

    def _product(self, name: str) -> Call:
        factor = self.config.mma[0]
        a, b = (self.config.type(factor, dims) for dims in (("TM", "TK"), ("TK", "TN")))
        require(self.config.fits(a) and self.config.fits(b), "the factors are too large")
        return Call("mma", (name, self._factor(a, 1), self._factor(b, 0)))

    def _factor(self, tile: Type, axis: int) -> Expr:
        if not self.choose.chance(Accumulation.TRANSPOSED):
            return self._term(tile, axis)
        return Call("transpose", (self._term(tile.along((1, 0)), 1 - axis),))

    def _term(self, tile: Type, axis: int) -> Expr:
        """Mostly the tile that this trip has along the axis."""
        if not self.choose.chance(Accumulation.FROM_LOAD):
            return self.expressions.operand(tile, Length.SHALLOW_DEPTH)
        trip = self.expressions.bounded(self.builder.loop_indices[-1], Memory.MAX_TILES, INDEX)
        given = tuple(trip if a == axis else None for a in range(tile.rank))
        if tile.dtype in self.config.capabilities.dtypes:
            return self.builder.let(self.expressions.accesses.load(tile, given), tile)
        load = self.expressions.accesses.load(tile.of("f32"), given)
        return self.builder.let(Call("cast", (load,), dtype=tile.dtype), tile)
