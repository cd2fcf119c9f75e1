"""Applies the moves to a failing kernel file until none helps, with a candidate in each slot."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from fuzzer.execution.deadline import OutOfTime
from fuzzer.kernels.check import Check
from fuzzer.kernels.evidence import Evidence
from fuzzer.kernels.reduction import moves, program
from fuzzer.kernels.reduction.goal import Goal, attempt
from fuzzer.kernels.reduction.issue import write_issue
from fuzzer.kernels.reduction.repro import Finished, finish
from fuzzer.kernels.space import Point
from fuzzer.pools.slot import Slot
from fuzzer.verdicts import UsageError

_RESERVE_SHARE, _MOST_RESERVE_S = 0.25, 60.0  # of the budget, to guard and confirm the result


@dataclass(frozen=True)
class Reduced:
    text: str
    repro: str
    issue: str
    is_finished: bool
    is_confirmed: bool


def _doubts(slot: Slot, *arguments: Any) -> frozenset[str] | None:
    """Those about a program that still fails. The rest of what it did need not leave the slot."""
    kept = attempt(slot, *arguments)
    return kept.doubts if kept else None


class Reducer:
    def __init__(self, check: Check, point: Point, evidence: Evidence) -> None:
        self._check, self._point, self._goal = check, point, Goal.of(evidence)
        text = program.with_one_tuning(check.subject.file, check.space.tuning(point))
        self._history = [program.pinned(text, check.space, point)]
        self._refused: set[str] = set()
        self._reserve_s = min(_RESERVE_SHARE * check.deadline.remaining, _MOST_RESERVE_S)

    def run(self, progress: Callable[[int], None]) -> Reduced:
        """Goes quickly without the guards, steps back to where they hold, and goes on with them."""
        check, subject = self._check, self._check.subject
        try:
            excused = check.call(_doubts, subject, self._goal, self._history[0], True)
        except OutOfTime:
            raise UsageError("the budget ended before the first step") from None
        if excused is None:
            raise UsageError("without its reference, the failure cannot be told from rounding")
        self._goal = replace(self._goal, excused=excused)
        self._apply(moves.STRUCTURAL, False, progress)
        guarded = self._first(list(enumerate(self._history))[:0:-1], True, until_s=0)
        self._history = [guarded[1] if guarded else self._history[0]]
        is_finished = self._apply(moves.ALL, True, progress)
        text, finished = self._history[-1], None
        with contextlib.suppress(OutOfTime):
            finished = check.call(finish, subject, self._goal, text)
        finished = finished or Finished.untried(subject, self._goal, text)
        issue = write_issue(check, self._point, self._goal, finished)
        return Reduced(text, finished.repro, issue, is_finished, finished.is_confirmed)

    def _apply(
        self, every: Sequence[moves.Move], is_strict: bool, progress: Callable[[int], None]
    ) -> bool:
        """Whether it got to where no move helps."""
        steps = 0
        while steps < len(self._history):
            steps, before = len(self._history), program.kernel_statements(self._history[-1])
            for move in every:
                left = None
                while found := self._first(
                    moves.candidates(self._history[-1], move, left), is_strict, self._reserve_s
                ):
                    left, text = found
                    self._history.append(text)
            if (count := program.kernel_statements(self._history[-1])) < before:
                progress(count)
        return self._check.deadline.remaining > self._reserve_s

    def _first(
        self, candidates: Iterable[tuple[int, str]], is_strict: bool, until_s: float
    ) -> tuple[int, str] | None:
        """The highest-numbered candidate that keeps the failure, until `until_s` are left."""
        check, kept = self._check, list[tuple[int, str]]()

        def is_new(candidate: tuple[int, str]) -> bool:
            is_new = candidate[1] not in self._refused
            self._refused.add(candidate[1])
            return is_new

        def hear(candidate: tuple[int, str], doubts: frozenset[str] | None) -> None:
            if doubts is not None and doubts <= self._goal.excused:
                kept.append(candidate)

        wanted = itertools.takewhile(
            lambda _: not kept and check.deadline.remaining > until_s, candidates
        )
        task = _doubts, check.subject, self._goal
        check.each(((x, *task, x[1], is_strict) for x in filter(is_new, wanted)), hear)
        self._refused -= {text for _, text in kept}
        return max(kept, default=None)
