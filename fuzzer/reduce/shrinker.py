"""Keeps the simplest case seen to fail, and runs the two stages that look for a simpler one."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

from hypothesis.strategies import SearchStrategy

from fuzzer.backends.family import Family
from strategies.case import InvalidCase
from strategies.driver import StopShrinking, shrink

C = TypeVar("C")

# Hypothesis makes its big cuts early, and a draw costs about 80 ms. After that the structural pass
# gains more for each compile.
_HYPOTHESIS_RUNS = 15
_HYPOTHESIS_DRAWS = 50


class Shrinker(Generic[C]):
    """Looks for the simplest case that `fails`, asking once for each that is simpler than `best`.

    Whatever `fails` raises ends the shrink and leaves `best` as it stands.
    """

    def __init__(self, case: C, family: Family[C], fails: Callable[[C], bool]) -> None:
        self.history = [case]  # each fails, and is simpler than the one before
        self.runs = 0
        self._family = family
        self._fails = fails
        self._answers = {case: True}
        self._best_size = family.size(case)

    @property
    def best(self) -> C:
        return self.history[-1]

    def _consider(self, case: C) -> bool:
        if case not in self._answers:
            size = self._family.size(case)
            simpler = size < self._best_size
            self.runs += simpler
            self._answers[case] = simpler and self._fails(case)
            if self._answers[case]:
                self.history.append(case)
                self._best_size = size
        return self._answers[case]

    def with_hypothesis(self, strategy: SearchStrategy[C], entropy: bytes) -> None:
        draws = 0
        errors: list[Exception] = []
        original = self._family.features(self.history[0])

        def fails(case: C) -> bool:
            nonlocal draws
            draws += 1
            if draws > _HYPOTHESIS_DRAWS or self.runs >= _HYPOTHESIS_RUNS:
                raise StopShrinking
            # Other choices can mean an unrelated case, which may fail for another bug.
            if not self._family.features(case) <= original:
                return False
            try:
                return self._consider(case)
            except InvalidCase:
                return False
            except Exception as error:
                errors.append(error)
                raise StopShrinking from None

        shrink(strategy, entropy, fails)
        if errors:
            raise errors[0]

    def structurally(self) -> None:
        """Repeats the family's moves until none helps."""
        before = None
        while before != self.best:
            before = self.best
            for move in self._family.moves():
                self._exhaust(move)
        with contextlib.suppress(InvalidCase):
            readable = self._family.readable(self.best)
            if readable != self.best and (self._answers.get(readable) or self._fails(readable)):
                self.history.append(readable)

    def _exhaust(self, move: Callable[[C], Iterator[C]]) -> None:
        """Tries a move's candidates. A success keeps the position, as earlier ones just failed."""
        candidates, position = list(move(self.best)), 0
        while position < len(candidates):
            if self._improves(candidates[position]):
                candidates = list(move(self.best))
            else:
                position += 1

    def _improves(self, candidate: C) -> bool:
        before = self.best
        with contextlib.suppress(InvalidCase):
            self._consider(self._family.settle(candidate))
        return self.best is not before
