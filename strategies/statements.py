"""Draws blocks of statements in which every value reaches an output."""

from collections.abc import Callable
from functools import partial

from hypothesis.lowlevel import many

from strategies.choices import Chooser
from strategies.draft import Draft, Frame
from strategies.expressions import Expressions
from strategies.ir import walk
from strategies.ir.nodes import (
    BLOCK_INDEX,
    Assign,
    Call,
    Const,
    Expr,
    For,
    If,
    Let,
    Store,
    Update,
)
from strategies.ir.typecheck import MAX_NESTING, require
from strategies.ir.types import CONDITION, INDEX, Type

# (least, average, most) steps in a block, by its nesting. A step is one statement and the
# definitions that it needs.
_STEPS = ((1, 5, 10), (1, 2.4, 5), (1, 1.6, 3), (1, 1.3, 2))
# No block takes another step past this many statements: long programs compile slowly, and one
# shallow bug in them hides all the others.
_ENOUGH_STATEMENTS = 20
_DEPTH = 2


class Statements:
    def __init__(self, choose: Chooser, draft: Draft) -> None:
        self.choose, self.draft, self.palette = choose, draft, draft.palette
        self.expressions = Expressions(choose, draft)

    def fill_block(self) -> None:
        nesting = len(self.draft.frames) - 1
        least, average, most = _STEPS[nesting]
        simple: tuple[tuple[int, Callable[[], None]], ...] = (
            (5, self._define_tile),
            (1, self._define_scalar),
            (5 if nesting else 1, self._assign),
            (5 if nesting else 3, self._update),
            (1, self._store_any),
        )
        steps: list[tuple[int, Callable[[], object]]] = [
            (weight, partial(self.draft.attempt, step)) for weight, step in simple
        ]
        if nesting < MAX_NESTING:
            steps.append((2 if nesting else 4, self._loop))
            steps.append((4 if self.draft.frames[-1].index else 1, self._branch))
        if not nesting:
            self.draft.attempt(self._define_tile)
        with many(min_size=least, average_size=average, max_size=most) as drawn:
            for _ in drawn:
                self.choose.weighted(steps)()
                if self.draft.size >= _ENOUGH_STATEMENTS:
                    break
        self._consume_unread()
        if not nesting and not self.draft.outputs:
            self.draft.attempt(partial(self._store, BLOCK_INDEX))

    def _tile_type(self) -> Type:
        present = [self.draft.types[name] for name in self.draft.variables]
        tiles = [type_ for type_ in present if type_.rank and type_.element.is_numeric]
        if tiles and self.choose.chance(0.65):
            return self.choose.recent(tiles)
        dtypes = self.palette.dtypes
        return self.choose.weighted(self.palette.tiles(self.choose.one(dtypes[:1] + dtypes)))

    def _define_tile(self, depth: int = _DEPTH) -> None:
        type_ = self._tile_type()
        self.draft.let(self.expressions.fresh(type_, depth), type_)

    def _define_scalar(self, depth: int = _DEPTH) -> None:
        type_ = Type(self.choose.one(("i32", "i32", *self.palette.dtypes)))
        self.draft.let(self.expressions.fresh(type_, depth), type_)

    def _numeric_variable(self) -> tuple[str, Type]:
        types = self.draft.types
        names = [name for name in self.draft.variables if types[name].element.is_numeric]
        require(names, "no variable is in scope")
        # A write to a name of an outer block is what a loop carries and a branch merges.
        outer = [name for name in names if name in self.draft.outer_variables]
        name = self.choose.recent(names if not outer or self.choose.chance(0.2) else outer)
        return name, types[name]

    def _assign(self) -> None:
        name, type_ = self._numeric_variable()
        # In straight-line code, a new value that ignored the old one would leave it dead.
        if len(self.draft.frames) > 1 and self.choose.chance(0.3):
            self.draft.add(Assign(name, self.expressions.fresh(type_, _DEPTH)))
        elif self.expressions.can_accumulate(type_) and self.choose.chance(0.5):
            self.draft.add(Assign(name, self.expressions.mma(name, type_, 1)))
        else:
            op = self.choose.weighted(self.expressions.elementwise_ops(type_.dtype))
            self.draft.add(Assign(name, self.expressions.applied(op, type_, name, _DEPTH)))

    def _update(self) -> None:
        name, type_ = self._numeric_variable()
        expressions = self.expressions
        if type_.rank and self.palette.has("insert", type_.dtype) and self.choose.chance(0.4):
            scalar = expressions.operand(Type(type_.dtype), _DEPTH)
            value = Call("insert", (name, scalar, *map(expressions.index, type_.shape)))
        elif expressions.can_accumulate(type_) and self.choose.chance(0.6):
            value = expressions.mma(name, type_, 1)
        else:
            ops = [op for _, op in expressions.elementwise_ops(type_.dtype) if op.in_place]
            value = expressions.applied(self.choose.one(ops), type_, name, _DEPTH)
        self.draft.add(Update(name, value))

    def _store_any(self) -> None:
        self._store(self._numeric_variable()[0])

    def _store(self, name: str) -> None:
        """Each block, and each trip of the loops around the store, gets a tile of its own."""
        type_ = self.draft.types[name]
        trip: Expr | None = None
        for loop_index in self.draft.loop_indices:
            span = self.draft.analysis.ranges.spans[loop_index]
            offset = Call("sub", (loop_index, Const(int(span.low)))) if span.low < 0 else loop_index
            trips = int(span.high - min(span.low, 0)) + 1
            trip = offset if trip is None else _flatten(trip, trips, offset)
        index: tuple[Expr, ...]
        if type_.rank == 2:
            index = (BLOCK_INDEX, trip or Const(0))[:: self.choose.one((1, -1))]
        else:
            blocks = self.palette.empty.blocks
            index = (_flatten(trip, blocks, BLOCK_INDEX) if trip else BLOCK_INDEX,)
        array = self.expressions.array(f"out{len(self.draft.outputs)}", type_)
        self.draft.outputs.append(array)
        self.draft.add(Store(array.name, index, name))

    def _loop(self) -> None:
        for define in (self._define_tile, self._define_scalar):
            if self.choose.chance(0.4):
                self.draft.attempt(partial(define, 0))
        if self.draft.attempt(self._open_loop):
            with self.draft.closing():
                self.fill_block()

    def _open_loop(self) -> None:
        unrolled = self.choose.chance(0.2)
        start: Expr = Const(self.choose.one((0, 0, 0, 1)))
        stop: Expr = Const(self.choose.one((2, 1, 0, 3, 4)))
        step = Const(self.choose.one((1, 1, 1, 1, 2)))
        if not unrolled:
            stop = self.choose.weighted(((5, "n0"), (2, "n1"), (1, stop), (2, self._small())))
            start = self._small() if self.choose.chance(0.15) else start
        index = self.draft.fresh("i", INDEX)
        self.draft.frames.append(
            Frame(lambda body: (For(index, start, stop, step, body, unrolled),), index)
        )

    def _small(self) -> str:
        names = self.draft.of_type(INDEX)
        return self.choose.recent([n for n in names if (s := self.draft.span(n)) and s.peak <= 4])

    def _branch(self) -> None:
        if not self.draft.attempt(self._open_branch):
            return
        with self.draft.closing():
            self.fill_block()
        if self.choose.chance(0.4):
            branch = self.draft.frames[-1].statements.pop()
            assert isinstance(branch, If)
            self.draft.frames.append(Frame(lambda body: (If(branch.condition, branch.body, body),)))
            with self.draft.closing():
                self.fill_block()

    def _open_branch(self) -> None:
        condition = self.expressions.operand(CONDITION, _DEPTH)
        self.draft.frames.append(Frame(lambda body: (If(condition, body),)))

    def _consume_unread(self) -> None:
        """Adds each value that is about to leave its scope unread to another, or stores it."""
        for statement in list(self.draft.frames[-1].statements):
            if not isinstance(statement, Let) or not self._is_unread(statement.name):
                continue
            name, type_ = statement.name, self.draft.types[statement.name]
            # An outer variable, or one that this loop has yet to visit, is sure to be read later.
            later = self.draft.variables[self.draft.variables.index(name) + 1 :]
            totals = [
                n for n in self.draft.of_type(type_) if n in self.draft.outer_variables + later
            ]
            if totals and self.choose.chance(0.7):
                total = self.choose.recent(totals)
                value = Call("add", (total, name))
                fold = Update(total, value) if self.choose.chance(0.5) else Assign(total, value)
                if self.draft.attempt(partial(self.draft.add, fold)):
                    continue
            self.draft.attempt(partial(self._store, name))

    def _is_unread(self, name: str) -> bool:
        """Whether no statement of this block reads `name` after the last write to it."""
        root = self.draft.analysis.aliases.root
        for statement in reversed(self.draft.frames[-1].statements):
            if isinstance(statement, Let) and statement.name == name:
                break
            nested = walk.statements((statement,))
            if any(
                isinstance(s, Assign | Update) and name in (s.name, root(s.name)) for s in nested
            ):
                break
            if name in walk.names_read((statement,)):
                return False
        return self.draft.types[name].element.is_numeric


def _flatten(outer: Expr, count: int, inner: Expr) -> Expr:
    return Call("add", (Call("mul", (outer, Const(count))), inner))
