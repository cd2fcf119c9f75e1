"""Draws blocks, and the loops, branches and helper functions that hold them."""

from collections.abc import Callable
from functools import partial
from typing import Literal

from hypothesis.lowlevel import many
from msgspec.structs import replace

from strategies.case import require
from strategies.choices import Chooser
from strategies.tile.generation.accumulation import Accumulations
from strategies.tile.generation.builder import Frame, ProgramBuilder
from strategies.tile.generation.idioms.kernels import Kernels
from strategies.tile.generation.indices import IndexArithmetic
from strategies.tile.generation.real_weights import Idioms, Real
from strategies.tile.generation.statements import Statements
from strategies.tile.generation.weights import Accumulation, Conditions, Length, Loops, Steps
from strategies.tile.ir import walk
from strategies.tile.ir.idioms import IDIOMS
from strategies.tile.ir.nodes import BLOCK_INDEX, Call, Const, Exit, Expr, For, Helper, If
from strategies.tile.ir.types import CONDITION, INDEX, Type

_COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")


class Blocks:
    def __init__(self, choose: Chooser, builder: ProgramBuilder) -> None:
        self.choose, self.builder, self.config = choose, builder, builder.config
        self.statements = Statements(choose, builder)
        self.expressions = self.statements.expressions
        large = self.config.odds.stresses("tensor-cores")
        self._enough = Length.ENOUGH_WITH_TENSOR_CORES if large else Length.ENOUGH_STATEMENTS
        if self.config.empty.real:
            is_long = self.config.is_long
            self._enough = Real.LONG_KERNEL_STATEMENTS if is_long else Real.ENOUGH_STATEMENTS
        self._kernels = Kernels(choose, builder, self.statements, self._any_step)
        self._indices = IndexArithmetic(choose, builder, self.expressions)
        self._accumulations = Accumulations(choose, builder, self.statements)

    def fill_kernel(self) -> None:
        tensor_cores = self.config.odds.stresses("tensor-cores")
        paired = tensor_cores and self.choose.chance(Steps.SIBLINGS_FIRST)
        first = self.statements.define_siblings if paired else self.statements.define_tile
        if self.config.odds.stresses("accumulation"):
            self._accumulate()
        elif not self._open_with_idiom():
            self._insist(self._indices.define if self.config.odds.stresses("indices") else first)
        for _ in range(Real.LONG_KERNEL_STEPS * self.config.is_long):
            if self.builder.size < self._enough:
                self._any_step()
        self._fill()
        for array in self.expressions.accesses.unwritten():
            self._insist(partial(self.statements.write_back, array))
        if not self.builder.outputs:
            self._insist(partial(self.statements.store, BLOCK_INDEX))

    def _open_with_idiom(self) -> bool:
        is_wanted = not self.config.swarm.selection.wanted.isdisjoint(IDIOMS)
        if not (self.config.empty.real and (is_wanted or self.choose.chance(Idioms.FIRST))):
            return False
        return any(self.builder.attempt(self._kernels.add_idiom) for _ in range(Idioms.ATTEMPTS))

    def _any_step(self) -> None:
        self.choose.weighted(self._steps(len(self.builder.frames) - 1))()

    def _insist(self, step: Callable[[], None]) -> bool:
        return any(self.builder.attempt(step) for _ in range(Length.ATTEMPTS))

    def _fill(self) -> None:
        nesting = len(self.builder.frames) - 1
        least, average, most = Length.STEPS[nesting]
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
            (Steps.DEFINE_TILE, simple.define_tile),
            (Steps.DERIVE, simple.derive),
            (self._siblings_weight(), simple.define_siblings),
            (Steps.DEFINE_SCALAR, simple.define_scalar),
            (self._swarm_weight("second-name", Steps.SECOND_NAME), simple.name_again),
            (weight("assign", Steps.ASSIGN.at(nesting)), simple.assign),
            (weight("parallel", Steps.PARALLEL.at(nesting)), simple.assign_in_parallel),
            (Steps.UPDATE.at(nesting), simple.update),
            (Steps.STORE, simple.store),
            (Steps.INDICES * self.config.odds.stresses("indices"), self._indices.define),
        )
        steps: list[tuple[int, Callable[[], object]]] = [
            (often, partial(self._insist, step)) for often, step in plain
        ]
        if self.config.empty.real:
            idiom = partial(self.builder.attempt, self._kernels.add_idiom)
            steps.append((Idioms.STEP_WEIGHT, idiom))
        if nesting < len(Length.STEPS) - 1:
            for kind in ("for", "while", "for-down"):
                steps.append((weight(kind, Steps.LOOP.at(nesting)), partial(self._loop, kind)))
            steps.append((weight("if", Steps.IF_IN_LOOP if looping else Steps.IF), self._branch))
            steps.append((weight("helper", Steps.HELPER), self._helper))
            accumulates = self.config.odds.stresses("accumulation")
            steps.append((Steps.ACCUMULATION.at(nesting) * accumulates, self._accumulate))
        exits: tuple[Literal["break", "continue", "return"], ...] = ("break", "continue", "return")
        for way in exits if looping else exits[2:]:
            often = weight(way, Steps.EXITS[way])
            steps.append((often, partial(self._insist, partial(self._exit, way))))
        return steps

    def _siblings_weight(self) -> int:
        usual = Steps.STRESSED_SIBLINGS if self.config.odds.stresses("siblings") else Steps.SIBLINGS
        return self._swarm_weight("siblings", usual)

    def _swarm_weight(self, feature: str, usual: int) -> int:
        return self.config.swarm.weight(feature, usual, self.config.odds(feature))

    def _helper(self) -> None:
        if self.builder.attempt(lambda: self.builder.frames.append(Frame(lambda b: (Helper(b),)))):
            with self.builder.closing():
                self._fill()

    def _loop(self, kind: str) -> None:
        """Adds a loop, often after a tile and a counter for it to carry."""
        if self.choose.chance(Loops.TILE_BEFORE):
            self.builder.attempt(partial(self.statements.define_tile, 0))
        if self.choose.chance(Loops.COUNTER_BEFORE):
            self.builder.attempt(self.statements.define_counter)
        if self._insist(partial(self._open_loop, kind)):
            with self.builder.closing():
                self._fill()

    def _accumulate(self) -> None:
        """Adds a running value and the loop that folds into it, at times inside a further loop."""
        has_room = len(self.builder.frames) < len(Length.STEPS) - 1
        open_loop = partial(self._insist, partial(self._open_loop, "for"))
        if has_room and self.choose.chance(Accumulation.NESTED) and open_loop():
            with self.builder.closing():
                self._accumulate()
                self.statements.consume_unread()
        elif self._insist(self._accumulations.start) and open_loop():
            with self.builder.closing():
                fold = self._accumulations.latest  # another step may start one of its own
                self._maybe_step()
                self._insist(fold)
                self._maybe_step()
                self.statements.consume_unread()

    def _maybe_step(self) -> None:
        if self.choose.chance(Accumulation.OTHER_STEPS):
            self._any_step()

    def _open_loop(self, kind: str) -> None:
        choose, swarm = self.choose, self.config.swarm
        unrolled = kind != "while" and swarm.sometimes("unrolled", *Loops.UNROLLED)
        type_ = Type("i32" if unrolled else choose.one(self.config.integers))
        low: Expr = Const(choose.one(Loops.STARTS), type_.dtype)
        high: Expr = Const(choose.one(Loops.STOPS), type_.dtype)
        step: Expr = Const(choose.one(Loops.STRIDES), type_.dtype)
        if not unrolled:
            if swarm.sometimes("run-time-stop", *Loops.RUN_TIME_STOP):
                high = self._bound(choose.weighted(Loops.STOP_SOURCES), type_)
            if swarm.sometimes("run-time-step", *Loops.RUN_TIME_STEP):
                extra = self.expressions.index(Loops.MAX_RUN_TIME_STEP, type_)
                step = Call("add", (extra, Const(1, type_.dtype)))
                step = self.builder.let(step, type_) if choose.chance(Loops.NAMED_STEP) else step
            if swarm.sometimes("run-time-start", *Loops.RUN_TIME_START):
                low = self._bound(None, type_)
                if choose.chance(Loops.UNBOUNDED_START):
                    # However large the start, the length keeps the loop short.
                    low = self.expressions.operand(type_, Length.SHALLOW_DEPTH)
                    high = Call("sub" if kind == "for-down" else "add", (low, high))
        if type_ == INDEX and not unrolled and (stop := self.expressions.long_stop()):
            low, high = Const(0), stop
        loop = For(self.builder.fresh("i", type_), low, high, step, (), unrolled)
        if kind == "for-down":
            back = (
                replace(step, value=-step.value)
                if isinstance(step, Const)
                else Call("neg", (step,))
            )
            relative = isinstance(high, Call) and high.args[0] == low
            start, end = (low, high) if relative else (high, low)
            loop = replace(loop, start=start, stop=end, step=back, down=True)
        if kind == "while":
            loop = replace(loop, condition=self._scalar_test())
        headers = walk.own_expressions(loop)
        self.builder.frames.append(
            Frame(lambda body: (replace(loop, body=body),), loop.name, headers)
        )

    def _bound(self, name: str | None, type_: Type) -> Expr:
        """A loop bound from any integer scalar in scope, taken as it is if the loop stays short."""
        name = name or self.choose.recent(self.builder.integers)
        span = self.builder.span(name)
        if span and span.peak <= Loops.MAX_BOUND:
            return self.expressions.converted(name, type_)
        return self.expressions.bounded(name, Loops.MAX_BOUND + 1, type_)

    def _scalar_test(self) -> Expr:
        """Compares two scalars, favouring the loop indices and variables that decide real code."""
        builder, choose = self.builder, self.choose
        numbers = [n for n in builder.names if not builder.types[n].rank]
        numbers = [n for n in numbers if builder.types[n].element.is_numeric]
        by_index = builder.loop_indices and choose.chance(Conditions.LOOP_INDEX_FIRST)
        first = choose.recent(builder.loop_indices if by_index else numbers)
        type_ = builder.types[first]
        others = [name for name in builder.of_type(type_) if name != first]
        second: Expr = self.expressions.constant(type_.dtype)
        if others and choose.chance(Conditions.NAME_SECOND):
            variables = [name for name in others if name in builder.variables]
            by_variable = variables and choose.chance(Conditions.VARIABLE_SECOND)
            second = choose.recent(variables if by_variable else others)
        op = choose.weighted([(self.config.weight(op), op) for op in _COMPARISONS])
        test = Call(op, (first, second)[:: choose.one((1, -1))])
        joins = [(self.config.weight(join), join) for join in ("and", "or", "not")]
        if join := choose.weighted([(Conditions.UNJOINED_WEIGHT, ""), *joins]):
            return Call(join, (test,) if join == "not" else (test, self._scalar_test()))
        return test

    def _condition(self) -> Expr:
        if self.choose.chance(Conditions.COMPARISON):
            return self._scalar_test()
        integer = self.choose.chance(Conditions.INTEGER_AS_TRUTH)
        tested = Type(self.choose.one(self.config.integers)) if integer else CONDITION
        return self.expressions.operand(tested, Length.DEPTH)

    def _exit(self, kind: Literal["break", "continue", "return"]) -> None:
        require(self.builder.size, "nothing would run")
        self.builder.add(If(self._condition(), (Exit(kind),)))

    def _branch(self) -> None:
        if not self._insist(self._open_branch):
            return
        with self.builder.closing():
            if self.builder.loop_indices and self.choose.chance(Conditions.ASSIGN_CONTROL_VARIABLE):
                self._insist(self.statements.assign_control_variable)
            self._fill()
            self._maybe_leave()
        if self.config.swarm.sometimes("else", *Conditions.ELSE):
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
            [(Conditions.NO_EXIT_WEIGHT, None), *((self.config.weight(e.kind), e) for e in exits)]
        ):
            self.builder.attempt(partial(self.builder.add, way))

    def _open_branch(self) -> None:
        condition = self._condition()
        self.builder.frames.append(Frame(lambda body: (If(condition, body),), None, (condition,)))
