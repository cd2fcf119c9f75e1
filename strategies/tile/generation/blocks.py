"""Draws blocks, and the loops, branches and helper functions that hold them."""

from collections.abc import Callable
from functools import partial
from typing import Literal

from hypothesis.lowlevel import many
from msgspec.structs import replace

from strategies.choices import Chooser
from strategies.tile.generation.builder import Frame, ProgramBuilder
from strategies.tile.generation.statements import DEPTH, Statements
from strategies.tile.ir import walk
from strategies.tile.ir.nodes import BLOCK_INDEX, Call, Const, Exit, Expr, For, Helper, If
from strategies.tile.ir.typecheck import require
from strategies.tile.ir.types import CONDITION, Type

# (least, average, most) steps in a block, by its nesting. A step is one statement and the
# definitions that it needs.
_STEPS = ((1, 5, 10), (1, 2.4, 5), (1, 1.6, 3), (1, 1.3, 2))
# No block takes another step past this many statements: long programs compile slowly, and one
# shallow bug in them hides all the others.
_ENOUGH_STATEMENTS, _ENOUGH_WITH_LARGE_TILES = 18, 9
_COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")


class Blocks:
    def __init__(self, choose: Chooser, builder: ProgramBuilder) -> None:
        self.choose, self.builder, self.config = choose, builder, builder.config
        self.statements = Statements(choose, builder)
        self.expressions = self.statements.expressions
        large = self.config.odds.stresses("tensor-cores")
        self._enough = _ENOUGH_WITH_LARGE_TILES if large else _ENOUGH_STATEMENTS

    def fill_kernel(self) -> None:
        paired = self.config.odds.stresses("tensor-cores") and self.choose.chance(0.5)
        self._insist(self.statements.define_siblings if paired else self.statements.define_tile)
        self._fill()
        for array in self.expressions.accesses.unwritten():
            self._insist(partial(self.statements.write_back, array))
        if not self.builder.outputs:
            self._insist(partial(self.statements.store, BLOCK_INDEX))

    def _insist(self, step: Callable[[], None]) -> bool:
        return self.builder.attempt(step) or self.builder.attempt(step)

    def _fill(self) -> None:
        nesting = len(self.builder.frames) - 1
        least, average, most = _STEPS[nesting]
        steps = self._steps(nesting)
        with many(min_size=least, average_size=average, max_size=most) as drawn:
            for _ in drawn:
                self.choose.weighted(steps)()
                if self.builder.size >= self._enough:
                    break
        self.statements.consume_unread()

    def _steps(self, nesting: int) -> list[tuple[int, Callable[[], object]]]:
        simple, weight, looping = self.statements, self.config.weight, self.builder.loop_indices
        plain: tuple[tuple[int, Callable[[], None]], ...] = (
            (4, simple.define_tile),
            (3, simple.derive),
            (self._siblings_weight(), simple.define_siblings),
            (1, simple.define_scalar),
            (
                self.config.swarm.weight("second-name", 2, self.config.odds("second-name")),
                simple.name_again,
            ),
            (weight("assign", 5 if nesting else 1), simple.assign),
            (weight("parallel", 4 if nesting else 1), simple.assign_in_parallel),
            (5 if nesting else 3, simple.update),
            (1, simple.store),
        )
        steps: list[tuple[int, Callable[[], object]]] = [
            (often, partial(self._insist, step)) for often, step in plain
        ]
        if nesting < len(_STEPS) - 1:
            for kind in ("for", "while", "for-down"):
                steps.append((weight(kind, 2 if nesting else 4), partial(self._loop, kind)))
            steps.append((weight("if", 6 if looping else 1), self._branch))
            steps.append((weight("helper", 3), self._helper))
        exits: tuple[Literal["break", "continue", "return"], ...] = ("break", "continue", "return")
        for way in exits if looping else exits[2:]:
            often = weight(way, 1 if way == "return" else 4)
            steps.append((often, partial(self._insist, partial(self._exit, way))))
        return steps

    def _siblings_weight(self) -> int:
        odds = self.config.odds
        usual = 8 if odds.stresses("siblings") else 1
        return self.config.swarm.weight("siblings", usual, odds("siblings"))

    def _helper(self) -> None:
        if self.builder.attempt(lambda: self.builder.frames.append(Frame(lambda b: (Helper(b),)))):
            with self.builder.closing():
                self._fill()

    def _loop(self, kind: str) -> None:
        """Often there is first a tile and a counter for the loop to carry."""
        if self.choose.chance(0.4):
            self.builder.attempt(partial(self.statements.define_tile, 0))
        if self.choose.chance(0.5):
            self.builder.attempt(self.statements.define_counter)
        if self._insist(partial(self._open_loop, kind)):
            with self.builder.closing():
                self._fill()

    def _open_loop(self, kind: str) -> None:
        choose, swarm = self.choose, self.config.swarm
        unrolled = kind != "while" and swarm.sometimes("unrolled", 0.2, 1)
        type_ = Type("i32" if unrolled else choose.one(self.config.integers))
        low: Expr = Const(choose.one((0, 0, 0, 1)), type_.dtype)
        high: Expr = Const(choose.one((2, 1, 0, 3, 4)), type_.dtype)
        step: Expr = Const(choose.one((1, 1, 1, 1, 2, 3)), type_.dtype)
        if not unrolled:
            if swarm.sometimes("run-time-stop", 0.9, 1):
                high = self._bound(choose.weighted(((4, "n0"), (1, "n1"), (3, None))), type_)
            if swarm.sometimes("run-time-step", 0.4, 0.3):
                step = Call("add", (self.expressions.index(3, type_), Const(1, type_.dtype)))
                step = self.builder.let(step, type_) if choose.chance(0.5) else step
            if swarm.sometimes("run-time-start", 0.4, 0.5):
                low = self._bound(None, type_)
                if choose.chance(0.4):
                    # However large the start, the length keeps the loop short.
                    low = self.expressions.operand(type_, 1)
                    high = Call("sub" if kind == "for-down" else "add", (low, high))
        loop = For(self.builder.fresh("i", type_), low, high, step, (), unrolled)
        if kind == "for-down":
            back = (
                replace(step, value=-step.value)
                if isinstance(step, Const)
                else Call("neg", (step,))
            )
            relative = isinstance(high, Call) and high.args[0] == low
            start, stop = (low, high) if relative else (high, low)
            loop = replace(loop, start=start, stop=stop, step=back, down=True)
        if kind == "while":
            loop = replace(loop, condition=self._scalar_test())
        headers = walk.own_expressions(loop)
        self.builder.frames.append(
            Frame(lambda body: (replace(loop, body=body),), loop.name, headers)
        )

    def _bound(self, name: str | None, type_: Type) -> Expr:
        """Any integer scalar in scope, as it is if that keeps the loop short."""
        name = name or self.choose.recent(self.builder.integers)
        span = self.builder.span(name)
        if span and span.peak <= 4:
            return self.expressions.converted(name, type_)
        return self.expressions.bounded(name, 5, type_)

    def _scalar_test(self) -> Expr:
        """Compares two scalars, favouring the loop indices and variables that decide real code."""
        builder, choose = self.builder, self.choose
        numbers = [n for n in builder.names if not builder.types[n].rank]
        numbers = [n for n in numbers if builder.types[n].element.is_numeric]
        first = choose.recent(
            builder.loop_indices if builder.loop_indices and choose.chance(0.5) else numbers
        )
        type_ = builder.types[first]
        others = [name for name in builder.of_type(type_) if name != first]
        second: Expr = self.expressions.constant(type_.dtype)
        if others and choose.chance(0.75):
            variables = [name for name in others if name in builder.variables]
            second = choose.recent(variables if variables and choose.chance(0.7) else others)
        op = choose.weighted([(self.config.weight(op), op) for op in _COMPARISONS])
        test = Call(op, (first, second)[:: choose.one((1, -1))])
        joins = [(self.config.weight(join), join) for join in ("and", "or", "not")]
        if join := choose.weighted([(3, ""), *joins]):
            return Call(join, (test,) if join == "not" else (test, self._scalar_test()))
        return test

    def _condition(self) -> Expr:
        if self.choose.chance(0.6):
            return self._scalar_test()
        tested = (
            Type(self.choose.one(self.config.integers)) if self.choose.chance(0.1) else CONDITION
        )
        return self.expressions.operand(tested, DEPTH)

    def _exit(self, kind: Literal["break", "continue", "return"]) -> None:
        require(self.builder.size, "nothing would run")
        self.builder.add(If(self._condition(), (Exit(kind),)))

    def _branch(self) -> None:
        if not self._insist(self._open_branch):
            return
        with self.builder.closing():
            if self.builder.loop_indices and self.choose.chance(0.5):
                self._insist(self.statements.assign_control_variable)
            self._fill()
            self._maybe_leave()
        if self.config.swarm.sometimes("else", 0.4, 1):
            branch = self.builder.frames[-1].statements.pop()
            assert isinstance(branch, If)
            frame = Frame(
                lambda body: (replace(branch, otherwise=body),), None, (branch.condition,)
            )
            self.builder.frames.append(frame)
            with self.builder.closing():
                self._fill()

    def _maybe_leave(self) -> None:
        exits = [Exit("break"), Exit("continue"), Exit("return")]
        if way := self.choose.weighted(
            [(4, None), *((self.config.weight(e.kind), e) for e in exits)]
        ):
            self.builder.attempt(partial(self.builder.add, way))

    def _open_branch(self) -> None:
        condition = self._condition()
        self.builder.frames.append(Frame(lambda body: (If(condition, body),), None, (condition,)))
