"""Looks for the simplest case that fails, with as few compiles as it can.

A family's moves make small steps, and most of them keep the failure. So the shrinker plans a chain
of steps that has about an even chance, and compiles only its end. If the failure is gone, it
bisects the chain for the step that lost it.
"""

import contextlib
import itertools
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Generic, NamedTuple, TypeVar

from fuzzer.backends.family import Family
from fuzzer.reduce.odds import Odds
from strategies.case import InvalidCase

C = TypeVar("C")

_EVEN = 0.45  # the least chance for a chain of several steps
# The least chance for one step, in each phase. The last tries all, so no move improves the result.
_PHASES = (0.4, 0.15, 0)


class _Step(NamedTuple, Generic[C]):
    move: int
    position: int  # among the move's candidates
    case: C
    chance: float  # that it keeps the failure, if the step before it did


class _Settled(NamedTuple, Generic[C]):
    case: C
    size: tuple[float, ...]
    features: frozenset[str]


class Shrinker(Generic[C]):
    """Asks `fails` at most once about each case, and only if that is simpler than `best`.

    Whatever `fails` raises ends the shrink and leaves `best` as it stands.
    """

    def __init__(self, case: C, family: Family[C], fails: Callable[[C], bool]) -> None:
        self.history = [case]  # each fails, and is simpler than the one before
        self._family, self._moves, self._fails = family, family.moves(), fails
        self._answers = {case: True}
        self._candidates: dict[C, C | None] = {}  # as they settle
        self._facts: dict[C, _Settled[C]] = {}
        self._odds = Odds()

    @property
    def best(self) -> C:
        return self.history[-1]

    def shrink(self, guesses: Iterable[C] = ()) -> None:
        """Takes the first guess that fails, and repeats the moves until none helps."""
        for guess in filter(None, map(self._settled, guesses)):
            if self._is_worth_trying(guess, self.best) and self._keeps(guess.case):
                break
        phase = 0
        while phase < len(_PHASES):
            before = self.best
            self._sweep(_PHASES[phase])
            phase = phase + 1 if self.best == before else 0
        with contextlib.suppress(InvalidCase):
            readable = self._family.readable(self.best)
            if readable != self.best and (self._answers.get(readable) or self._fails(readable)):
                self.history.append(readable)

    def _sweep(self, least: float) -> None:
        """Goes through the moves once, and passes over the steps whose chance is less."""
        start = 0, 0
        while chain := self._plan(start, least):
            kept = self._bisect(chain)
            last = chain[min(kept, len(chain) - 1)]
            # A step that is kept leaves the position as it is, since its candidate is gone.
            start = last.move, last.position + (kept < len(chain))

    def _plan(self, start: tuple[int, int], least: float) -> list[_Step[C]]:
        chain, case, chance = list[_Step[C]](), self.best, 1.0
        while step := next(self._steps(case, start, least), None):
            chance *= step.chance
            if chain and chance < _EVEN:
                break
            chain.append(step)
            case, start = step.case, (step.move, step.position)
        return chain

    def _steps(self, case: C, start: tuple[int, int], least: float) -> Iterator[_Step[C]]:
        own = self._facts_of(case)
        for move in range(start[0], len(self._moves)):
            skipped = start[1] if move == start[0] else 0
            candidates = enumerate(self._moves[move](case))
            for position, candidate in itertools.islice(candidates, skipped, None):
                other = self._settled(candidate)
                if other and self._is_worth_trying(other, case):
                    chance = self._odds.of_keeping(move, own.features, other.features)
                    if chance >= least:
                        yield _Step(move, position, other.case, chance)

    def _is_worth_trying(self, other: _Settled[C], case: C) -> bool:
        return other.size < self._facts_of(case).size and other.case not in self._answers

    def _bisect(self, chain: list[_Step[C]]) -> int:
        """Takes the chain as far as it keeps the failure, and gives the number of those steps."""
        chances = list(itertools.accumulate((s.chance for s in chain), operator.mul, initial=1.0))
        kept, lost, tried = 0, len(chain) + 1, len(chain)
        while lost - kept > 1:
            if self._keeps(chain[tried - 1].case):
                kept = tried
            else:
                lost = tried
            if lost - kept > 1:
                middle = (chances[kept] + chances[lost]) / 2
                tried = min((abs(chances[at] - middle), at) for at in range(kept + 1, lost))[1]
        for step in chain[:kept]:
            self._odds.kept(step.move)
        for step in chain[kept : kept + 1]:
            before, after = (self._facts_of(case).features for case in (self.best, step.case))
            self._odds.lost(step.move, before, after)
        return kept

    def _keeps(self, case: C) -> bool:
        self._answers[case] = False
        with contextlib.suppress(InvalidCase):
            self._answers[case] = self._fails(case)
        if self._answers[case]:
            self.history.append(case)
        return self._answers[case]

    def _settled(self, candidate: C) -> _Settled[C] | None:
        if candidate not in self._candidates:
            self._candidates[candidate] = None
            with contextlib.suppress(InvalidCase):
                self._candidates[candidate] = self._family.settle(candidate)
        case = self._candidates[candidate]
        return None if case is None else self._facts_of(case)

    def _facts_of(self, case: C) -> _Settled[C]:
        if case not in self._facts:
            features = self._family.covered(case) | self._family.features(case)
            self._facts[case] = _Settled(case, self._family.size(case), features)
        return self._facts[case]
