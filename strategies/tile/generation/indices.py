"""Draws index arithmetic, and the masks and gathers that it serves.

A compiler that infers contiguity, constancy and divisibility vectorises and folds by what it finds.
Data from memory tells it nothing, so these values are made of runs and aligned scalars alone.
"""

from msgspec.structs import replace

from strategies.choices import Chooser
from strategies.tile.generation.builder import ProgramBuilder
from strategies.tile.generation.expressions import Expressions
from strategies.tile.generation.weights import Indices, Length
from strategies.tile.ir.nodes import Call, Const, Expr
from strategies.tile.ir.ops import OPS
from strategies.tile.ir.types import Type

_COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")
_DIVISIONS = ("truncdiv", "rem", "floordiv", "mod")


class IndexArithmetic:
    def __init__(self, choose: Chooser, builder: ProgramBuilder, expressions: Expressions) -> None:
        self.choose, self.builder, self.config = choose, builder, builder.config
        self.expressions = expressions

    def define(self) -> None:
        tile = self.choose.weighted(self.config.tiles(self.choose.one(self.config.dtypes)))
        mask = self.config.weight("select", Indices.MASK_WEIGHT)
        gather = self.config.weight("gather", Indices.GATHER_WEIGHT)
        take = self.config.weight("take", Indices.TAKE_WEIGHT)
        uses = (mask, self._masked), (gather, self._gathered), (take, self._taken)
        self.choose.weighted([(Indices.VALUE_WEIGHT, self._value), *uses])(tile)

    def _value(self, tile: Type) -> None:
        type_ = self._integers(tile)
        self.builder.let(self._index(type_), type_)

    def _masked(self, tile: Type) -> None:
        load, other = self.expressions.accesses.load(tile), self.expressions.constant(tile.dtype)
        arms = load, Call("full", (other,), shape=tile.dims)
        self.builder.let(Call("select", (*arms, self._mask(self._integers(tile)))), tile)

    def _gathered(self, tile: Type) -> None:
        axis = self.choose.integer(0, tile.rank - 1)
        vector = tile.along([axis]).of("i32")
        name = self.builder.let(self._index(vector), vector)
        given = tuple(name if a == axis else None for a in range(tile.rank))
        self.builder.let(self.expressions.accesses.load(tile, given), tile)

    def _taken(self, tile: Type) -> None:
        signatures = self.expressions.signatures(OPS["take"], tile)
        call, (source, vector) = self.choose.weighted([(1, each) for each in signatures])
        extent = Const(source.shape[call.axis or 0])
        index = Call("mod", (Call("abs", (self._index(vector),)), extent))
        operands = self.expressions.operand(source, Length.SHALLOW_DEPTH), index
        self.builder.let(replace(call, args=operands), tile)

    def _integers(self, tile: Type) -> Type:
        is_other = self.choose.chance(Indices.OTHER_DTYPE)
        return tile.of(self.choose.one(("i64", *self.config.integers)) if is_other else "i32")

    def _index(self, type_: Type, depth: int | None = None) -> Expr:
        depth = self.choose.one(Indices.DEPTHS) if depth is None else depth
        if not depth:
            return self._run(type_)
        first = self._index(type_, depth - 1)
        op, takes_index = self.choose.weighted(
            [
                (self.config.weight(op, weight), (op, table is Indices.WITH_INDEX))
                for table in (Indices.WITH_SCALAR, Indices.WITH_INDEX)
                for op, weight in table.items()
            ]
        )
        if not takes_index:
            return Call(op, (first, self._second(op, type_.dtype)))
        second = self._index(type_, self.choose.integer(0, depth - 1))
        mask = [self._mask(type_, depth - 1)] if op == "select" else []
        return Call(op, (first, second, *mask))

    def _mask(self, type_: Type, depth: int | None = None) -> Expr:
        op = self.choose.weighted([(self.config.weight(op), op) for op in _COMPARISONS])
        return Call(op, (self._index(type_, depth), self._scalar(type_.dtype)))

    def _run(self, type_: Type) -> Expr:
        """A run of integers along one axis, which is the same along the others."""
        axis = self.choose.one([*range(type_.rank), type_.rank - 1])
        step = Const(self.choose.one(Indices.STEPS))
        run: Expr = Call("iota", (self._scalar("i32"), step), shape=(type_.dims[axis],))
        if type_.dtype != "i32":
            run = Call("cast", (run,), dtype=type_.dtype)
        if type_.rank == 1:
            return run
        upright = tuple(dim if a == axis else 1 for a, dim in enumerate(type_.dims))
        return Call("broadcast", (Call("reshape", (run,), shape=upright),), shape=type_.dims)

    def _second(self, op: str, dtype: str) -> Expr:
        """The scalar that an op takes. A divisor and a shift are constants in its domain."""
        if op in ("shl", "shr"):
            return Const(self.choose.integer(1, 4), dtype)
        if op in (*_DIVISIONS, "and", "mul"):
            odd = self.choose.chance(Indices.UNALIGNED)
            return Const(self.choose.one(Indices.POWERS) * (3 if odd else 1) - (op == "and"), dtype)
        return self._scalar(dtype)

    def _scalar(self, dtype: str) -> Expr:
        choose, power = self.choose, self.choose.one(Indices.POWERS)
        rest = choose.one((1, -1, 3)) if choose.chance(Indices.UNALIGNED) else 0
        if not choose.chance(Indices.RUN_TIME):
            return Const(choose.one(Indices.FACTORS) * power + rest, dtype)
        value = self.expressions.converted(choose.recent(self.builder.integers), Type(dtype))
        value = Call("mul", (value, Const(power, dtype))) if power > 1 else value
        return Call("add", (value, Const(rest, dtype))) if rest else value
