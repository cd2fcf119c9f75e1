"""Takes every use of one kind out of a program, and keeps as much of the rest as it can."""

import itertools
from collections.abc import Callable, Iterator, Set
from typing import Literal, get_args

from msgspec.structs import replace

from strategies.tile.ir import walk
from strategies.tile.ir.nodes import (
    BLOCK_INDEX,
    Array,
    Assign,
    Block,
    Call,
    Const,
    Exit,
    Expr,
    For,
    Helper,
    If,
    Let,
    Load,
    Parallel,
    Program,
    Statement,
    Store,
    Update,
)
from strategies.tile.ir.typecheck import Typing
from strategies.tile.ir.uses import Use, uses
from strategies.tile.shrinking.syntax_moves import array_for, substitute

# What takes the place of a value. An index or a divisor may be valid with only one of them.
StandIn = Literal["load", "constant", "operand"]

_FIRST_NAME = 5000  # above any array of a renumbered program


def without_uses(
    program: Program, is_target: Callable[[Use], bool], keeps_statements: bool = False
) -> Iterator[Program]:
    """Candidates without those uses, of which some may be invalid.

    The first ones store whatever the uses consumed, since another bug may lie in computing that.
    With `keeps_statements`, a binding stays and only loses its value.
    """
    typing = Typing(program)
    targets = {id(use.node) for use in uses(typing) if is_target(use)}
    for keeps_operands, stand_in in itertools.product((True, False), get_args(StandIn)):
        yield _Ablation(typing, targets, stand_in, keeps_operands, keeps_statements).program()


def without_forms(program: Program, is_target: Callable[[Use], bool]) -> Program:
    """The program with those uses in their usual spelling."""
    nodes = {use.node for use in uses(Typing(program)) if is_target(use)}

    def in_expression(expr: Expr) -> Expr:
        plain = replace(expr, form=None) if not isinstance(expr, str) and expr in nodes else expr
        return walk.with_operands(plain, tuple(map(in_expression, walk.operands(expr))))

    def in_statement(old: Statement) -> Statement:
        new = replace(old, form=None) if old in nodes else old
        new = walk.with_expressions(new, tuple(map(in_expression, walk.own_expressions(old))))
        inner = (tuple(map(in_statement, block)) for block in walk.inner_blocks(old))
        return walk.with_blocks(new, tuple(inner))

    return replace(program, body=tuple(map(in_statement, program.body)))


class _Ablation:
    """One candidate. `targets` are the identities of the nodes to take out."""

    def __init__(
        self,
        typing: Typing,
        targets: Set[int],
        stand_in: StandIn,
        keeps_operands: bool,
        keeps_statements: bool,
    ) -> None:
        self._typing, self._targets = typing, targets
        self._stand_in, self._keeps_operands = stand_in, keeps_operands
        self._keeps_statements = keeps_statements
        self._inputs: list[Array] = []
        self._outputs: list[Array] = []

    def program(self) -> Program:
        old = self._typing.program
        body = self._block(old.body)
        inputs, outputs = (*old.inputs, *self._inputs), (*old.outputs, *self._outputs)
        return replace(old, inputs=inputs, outputs=outputs, body=body)

    def _block(self, block: Block) -> Block:
        return tuple(new for old in block for new in self._statement(old))

    def _statement(self, old: Statement) -> Block:
        stores: list[Statement] = []
        exprs = tuple(self._expression(expr, stores) for expr in walk.own_expressions(old))
        inner = tuple(map(self._block, walk.inner_blocks(old)))
        if isinstance(old, Update) and id(old.value) in self._targets:
            return (
                (*stores,) if id(old) in self._targets else (*stores, *self._rebound(old, *exprs))
            )
        new = walk.with_blocks(walk.with_expressions(old, exprs), inner)
        return *stores, *(self._removed(old, new) if id(old) in self._targets else (new,))

    def _rebound(self, old: Update, value: Expr) -> Block:
        """A write in place as a rebinding, or where views forbid that, as a store of its value."""
        if self._stand_in == "load":
            return (Assign(old.name, value),)
        return self._stored(old.value, value) if self._keeps_operands else ()

    def _removed(self, old: Statement, new: Statement) -> Block:
        match old, new:
            case Update(), Update(_, value):
                return self._rebound(old, value)
            case Store(), Store(_, _, value):
                return self._stored(old.value, value)
            case _, For(name, start, body=body):
                return _without_exits(substitute(body, name, start))
            case _, If() | Helper() | Parallel():
                return _without_exits(sum(walk.inner_blocks(new), ()))
            case (Let() | Assign()) as binding, _ if self._keeps_statements:
                return (replace(binding, value=self._substitute(binding.value, None)),)
            case _, Let() | Assign() if new.form:
                return (replace(new, form=None),)
            case Assign(), Assign(_, value):
                return self._stored(old.value, value)
        return ()

    def _expression(self, old: Expr, stores: list[Statement]) -> Expr:
        operands = tuple(self._expression(operand, stores) for operand in walk.operands(old))
        if id(old) not in self._targets:
            return walk.with_operands(old, operands)
        if self._keeps_operands:
            for before, after in zip(walk.operands(old), operands, strict=True):
                stores += self._stored(before, after)
        pairs = zip(walk.operands(old), operands, strict=True)
        alike = (after for before, after in pairs if self._typing(before) == self._typing(old))
        return self._substitute(old, next(alike, None))

    def _substitute(self, old: Expr, operand: Expr | None) -> Expr:
        """A value of the expression's type that owes nothing to it."""
        type_ = self._typing(old)
        if self._stand_in == "operand" and operand is not None:
            return operand
        stored = type_ if type_.element.is_storable else type_.of("f32")
        value: Expr = Const(1, stored.dtype)
        if type_.rank and self._stand_in == "constant":
            value = Call("full", (value,), shape=type_.dims)
        elif type_.rank:
            number = _FIRST_NAME + len(self._inputs)
            self._inputs.append(replace(array_for(f"a{number}", stored), peak=2, pattern=number))
            value = Load(f"a{number}", (Const(0),) * type_.rank)
        return value if stored == type_ else Call("cast", (value,), dtype=type_.dtype)

    def _stored(self, old: Expr, new: Expr) -> Block:
        """A store of the value to an output of its own, if it is worth keeping and can be."""
        type_ = self._typing(old)
        if isinstance(old, Const) or not type_.element.is_numeric:
            return ()
        self._outputs.append(array_for(f"out{_FIRST_NAME + len(self._outputs)}", type_))
        index = (BLOCK_INDEX, Const(0), Const(0))[: max(type_.rank, 1)]
        return (Store(self._outputs[-1].name, index, new),)


def _without_exits(block: Block) -> Block:
    """The block without the exits that left the statement around it."""

    def kept(statement: Statement) -> Block:
        if isinstance(statement, If):
            inner = tuple(map(_without_exits, walk.inner_blocks(statement)))
            return (walk.with_blocks(statement, inner),)
        return () if isinstance(statement, Exit) else (statement,)

    return tuple(new for old in block for new in kept(old))
