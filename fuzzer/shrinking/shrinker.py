"""Keeps the simplest program seen to fail, and runs the two stages that look for a simpler one."""

import contextlib
from collections.abc import Callable, Iterator
from functools import partial

from fuzzer.shrinking import parameter_moves as parameters
from fuzzer.shrinking import syntax_moves as syntax
from fuzzer.shrinking.size import size
from strategies.driver import StopShrinking, shrink_case
from strategies.ir import walk
from strategies.ir.capabilities import Capabilities
from strategies.ir.features import features
from strategies.ir.nodes import InvalidProgram, Program
from strategies.ir.prune import prune
from strategies.ir.rename import renumber
from strategies.ir.validate import fit

Move = Callable[[Program], Iterator[Program]]

# Hypothesis makes its big cuts early. After that the structural pass gains more for each compile.
_HYPOTHESIS_RUNS = 30
_HYPOTHESIS_DRAWS = 400
_READABLE_STATEMENTS = 9


class Shrinker:
    """The search asks `fails` once for each program, and only about those simpler than `best`.

    Whatever `fails` raises ends the shrink and leaves `best` as it stands.
    """

    def __init__(
        self, program: Program, capabilities: Capabilities, fails: Callable[[Program], bool]
    ) -> None:
        self.history = [program]  # each fails, and is simpler than the one before
        self.runs = 0
        self._capabilities = capabilities
        self._fails = fails
        self._answers = {program: True}

    @property
    def best(self) -> Program:
        return self.history[-1]

    def _consider(self, program: Program) -> bool:
        if program not in self._answers:
            simpler = size(program) < size(self.best)
            self.runs += simpler
            self._answers[program] = simpler and self._fails(program)
            if self._answers[program]:
                self.history.append(program)
        return self._answers[program]

    def with_hypothesis(self, entropy: bytes) -> None:
        draws = 0
        errors: list[Exception] = []

        def fails(program: Program) -> bool:
            nonlocal draws
            draws += 1
            if draws > _HYPOTHESIS_DRAWS or self.runs >= _HYPOTHESIS_RUNS:
                raise StopShrinking
            # Other choices can mean an unrelated program, which may fail for another bug.
            if not features(program) <= features(self.history[0]):
                return False
            try:
                return self._consider(program)
            except InvalidProgram:
                return False
            except Exception as error:
                errors.append(error)
                raise StopShrinking from None

        shrink_case(self._capabilities, entropy, fails)
        if errors:
            raise errors[0]

    def structurally(self) -> None:
        """Repeats the moves until none helps. Those that make later compiles cheaper go first."""
        moves: tuple[Move, ...] = (
            syntax.keep_one_store,
            parameters.keep_one_launch,
            syntax.delete_statements,
            syntax.flatten_blocks,
            partial(parameters.lower_grid, capabilities=self._capabilities),
            partial(parameters.lower_dims, capabilities=self._capabilities),
            syntax.store_earlier,
            syntax.simplify_expressions,
            syntax.forward_names,
            parameters.simplify_arrays,
            parameters.simplify_dtypes,
            parameters.lower_scalars,
        )
        before = None
        while before != self.best:
            before = self.best
            for move in moves:
                self._exhaust(move)
        self._make_readable()

    def _make_readable(self) -> None:
        with contextlib.suppress(InvalidProgram):
            named = renumber(fit(syntax.name_loads(self.best), self._capabilities).program)
            short = len(list(walk.statements(named.body))) <= _READABLE_STATEMENTS
            if short and (self._answers.get(named) or self._fails(named)):
                self.history.append(named)

    def _exhaust(self, move: Move) -> None:
        """After a success it goes on from the same position, since earlier ones just failed."""
        candidates, position = list(move(self.best)), 0
        while position < len(candidates):
            if self._improves(candidates[position]):
                candidates = list(move(self.best))
            else:
                position += 1

    def _improves(self, candidate: Program) -> bool:
        before = self.best
        try:
            fitted = fit(prune(candidate), self._capabilities).program
            if fitted.outputs:
                self._consider(renumber(fitted))
        except InvalidProgram:
            return False
        return self.best is not before
