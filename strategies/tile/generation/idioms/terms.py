"""Typed expressions, and the arithmetic on them that idioms are written in."""

import math
from typing import Any, NamedTuple

from msgspec.structs import replace

from strategies.case import InvalidCase, require
from strategies.choices import Chooser
from strategies.tile.generation.builder import ProgramBuilder
from strategies.tile.generation.expressions import real_constant
from strategies.tile.generation.real_weights import Idioms
from strategies.tile.generation.statements import Statements
from strategies.tile.generation.weights import Length
from strategies.tile.ir.aliasing import is_view
from strategies.tile.ir.nodes import Assign, Call, Const, Expr, Shape, Update
from strategies.tile.ir.ops import OPS
from strategies.tile.ir.types import INDEX, Type


class Term(NamedTuple):
    expr: Expr
    type: Type


class Terms:
    """Builds terms. Any method raises `InvalidCase` for a use that the backend lacks."""

    def __init__(self, choose: Chooser, builder: ProgramBuilder, statements: Statements) -> None:
        self.choose, self.builder, self.config = choose, builder, builder.config
        self.statements, self.expressions = statements, statements.expressions

    def offers(self, op: str) -> bool:
        return (
            op in self.config.capabilities.offers and op not in self.config.swarm.selection.banned
        )

    def optional(self) -> bool:
        return self.choose.chance(Idioms.OPTIONAL)

    def call(self, op: str, *operands: Term, **attributes: Any) -> Term:
        """The op's result, which may get a name. A view gets none, so its source can be rebound."""
        call = Call(op, (), **attributes)
        type_ = self.config.result(call, tuple(operand.type for operand in operands))
        if type_ is None:
            raise InvalidCase(f"the backend lacks this use of {op}")
        term = Term(replace(call, args=tuple(operand.expr for operand in operands)), type_)
        is_named = type_.rank and not is_view(term.expr) and self.choose.chance(Idioms.NAMED)
        return self.named(term) if is_named else term

    def named(self, term: Term) -> Term:
        return term if isinstance(term.expr, str) else self.variable(term)

    def variable(self, term: Term) -> Term:
        return Term(self.builder.let(*term), term.type)

    def write(self, variable: Term, op: str, *others: Term) -> None:
        """Makes the variable the op's first operand and its result."""
        name = str(variable.expr)
        value = Call(op, (name, *(other.expr for other in others)))
        in_place = OPS[op].in_place and self.choose.chance(Idioms.IN_PLACE)
        self.builder.add(Update(name, value) if in_place else Assign(name, value))

    def number(self, value: float, dtype: str = INDEX.dtype) -> Term:
        type_ = Type(dtype)
        if math.isinf(value):
            return Term(Call("infinity", (Const(math.copysign(1, value), dtype),)), type_)
        return Term(real_constant(value, dtype) if type_.element.is_float else Const(value), type_)

    def filled(self, value: float, type_: Type) -> Term:
        return Term(Call("full", (self.number(value, type_.dtype).expr,), shape=type_.dims), type_)

    def apply(self, op: str, first: Term, second: Term | float) -> Term:
        """A binary op whose second operand may be a number, or a tile to broadcast."""
        if not isinstance(second, Term):
            second = self.number(second, first.type.dtype)
        return self.call(op, first, self.spread(second, first.type))

    def spread(self, term: Term, over: Type) -> Term:
        is_fitting = not term.type.rank or term.type.dims == over.dims
        return term if is_fitting else self.call("broadcast", term, shape=over.dims)

    def reduced(self, op: str, term: Term, axis: int) -> Term:
        """The reduction in a shape that broadcasts back: with a unit axis, or as a scalar."""
        if term.type.rank == 1:
            return self.call(op, term, axis=0)
        dims = term.type.resized(axis, 1, 1).dims
        if self.choose.chance(Idioms.KEEPS_AXIS):
            return self.call(op, term, axis=axis, shape=dims)
        return self.call("reshape", self.call(op, term, axis=axis), shape=dims)

    def cast(self, term: Term, dtype: str) -> Term:
        return term if term.type.dtype == dtype else self.call("cast", term, dtype=dtype)

    def widened(self, term: Term) -> Term:
        is_half = term.type.element.bits < 32
        return self.cast(term, "f32") if is_half and self.choose.chance(Idioms.WIDENED) else term

    def counting(self, like: Type, axis: int, start: Term) -> Term:
        """Each element's position along the axis, from `start`, in a shape that broadcasts."""
        line = self.call("iota", start, self.number(1, start.type.dtype), shape=(like.dims[axis],))
        dims: Shape = (like.dims[axis], *(1,) * (like.rank - 1 - axis))
        return self.call("reshape", line, shape=dims) if dims[1:] else line

    def loaded(self, type_: Type, *tiles: Expr | None) -> Term:
        """A load, of the tile with this number on each axis that is given one."""
        if type_.dtype not in self.config.capabilities.dtypes:
            return self.cast(self.loaded(type_.of("f32"), *tiles), type_.dtype)
        return Term(self.expressions.accesses.load(type_, tiles), type_)

    def operand(self, type_: Type) -> Term:
        if self.builder.of_type(type_) and self.choose.chance(Idioms.FROM_SCOPE):
            return Term(self.expressions.operand(type_, Length.SHALLOW_DEPTH), type_)
        return self.loaded(type_)

    def floats(self) -> Type:
        """The type of a tile of floats, often that of one in scope."""
        present = (self.builder.types[name] for name in self.builder.variables)
        tiles = [type_ for type_ in present if type_.rank and type_.element.kind == "float"]
        if tiles and self.choose.chance(Idioms.FROM_SCOPE):
            return self.choose.recent(tiles)
        dtypes = [d for d in self.config.dtypes if Type(d).element.kind == "float"]
        require(dtypes, "the case has no floats")
        return self.choose.weighted(self.config.tiles(self.choose.one(dtypes)))

    def axis(self, term: Term) -> int:
        """An axis to work along. Over one element a softmax or a norm is a constant."""
        axes = [axis for axis, extent in enumerate(term.type.shape) if extent > 1]
        require(axes, "the tile has one element")
        return axes[-1] if self.choose.chance(Idioms.LAST_AXIS) else self.choose.one(axes)

    def perturbed(self, term: Term) -> Term:
        """The term under a name, at times after one more op of any kind."""
        term = self.named(term)
        if not self.choose.chance(Idioms.PERTURBED):
            return term
        return self.variable(Term(self.statements.next_value(str(term.expr)), term.type))
