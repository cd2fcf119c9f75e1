"""`verify` as a search: a bug's recorded cases first, and then its neighbourhood."""

import contextlib
import itertools
import random
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from fuzzer.backends.registry import family_of, trial_of
from fuzzer.corpus.inquiry import Answer, Inquiry, lasting_problem
from fuzzer.corpus.replay import target_of
from fuzzer.execution import flakiness
from fuzzer.execution.deadline import Deadline, OutOfTime
from fuzzer.execution.target import Target
from fuzzer.execution.toolchains import Toolchain
from fuzzer.findings import Finding
from fuzzer.pools.pool import Machines
from fuzzer.pools.slot import Slot
from fuzzer.search.blame import Blame, Bug, known_cause, shrink_and_blame
from fuzzer.search.loop import Batch, Job, Loop, Reply, Task
from fuzzer.search.neighbourhood import Recorded, draw_like, walk
from fuzzer.triage.failure import Failure, Suspect
from fuzzer.triage.known import KnownBugs
from fuzzer.verdicts import Kind, UsageError, Verdict
from strategies.case import Case, InvalidCase

_DRAW_EVERY = 4  # a drawn case takes several times as long as a walk from a shrunk one
_CUT = "the run was cut short"


class Standing(StrEnum):
    PASSES = "passes"
    FAILS = "still fails"
    FAILS_OTHERWISE = "fails in another way"
    OTHER_BUG = "hits another bug"
    NOT_RUN = "not run"
    LEFT_OUT = "left out"  # a case that has been run, in a mode that this machine lacks


@dataclass(frozen=True)
class Checked:
    name: str
    standing: Standing
    reason: str = ""
    shrunk: Finding | None = None  # if it took a shrink to say, and no entry has that bug

    @property
    def fails(self) -> bool:
        return self.standing in (Standing.FAILS, Standing.FAILS_OTHERWISE)


@dataclass
class Verification:
    recorded: list[Checked] = field(default_factory=list)  # the entry's own case is the first
    examined: list[Checked] = field(default_factory=list)  # the neighbourhood's failures
    fresh: Counter[Standing] = field(default_factory=Counter)  # all of its cases

    @property
    def failing(self) -> list[Checked]:
        return [each for each in (*self.recorded, *self.examined) if each.fails]

    @property
    def unsettled(self) -> list[Checked]:
        """The cases that may still have the bug, for all that was seen of them."""
        hidden = [each for each in self.recorded[:1] if each.standing is Standing.OTHER_BUG]
        return hidden + [c for c in self.recorded + self.examined if c.standing is Standing.NOT_RUN]

    @property
    def is_fixed(self) -> bool:
        return not (self.failing or self.unsettled) and self.fresh[Standing.PASSES] > 0


class Verifier:
    def __init__(
        self,
        cases: Sequence[Recorded],
        ids: Sequence[str],
        known: KnownBugs,
        toolchain: Toolchain,
        notify: Callable[[Checked], None],
    ) -> None:
        """`cases` are those of the entries with these `ids`, which are all one bug."""
        self._cases, self._ids, self._known, self._notify = cases, ids, known, notify
        self._targets = [target_of(case.finding, toolchain) for case in cases]
        self._bug = Bug([case.finding for case in cases if not case.is_row])
        self._problems: dict[Target, str | None] = {}
        self._seen = {(t, c.finding.program) for t, c in zip(self._targets, cases, strict=True)}
        self.results = Verification([Checked(c.name, Standing.NOT_RUN, _CUT) for c in cases])

    def run_recorded(self, machines: Machines, deadline: Deadline) -> None:
        def prove(target: Target) -> Job:
            self._problems[target] = target.obstacle()
            if not self._problems[target]:
                self._problems[target] = yield from self._step(_problem, target)

        def job(at: int) -> Job:
            self.results.recorded[at] = yield from self._check(self._cases[at], self._targets[at])
            self._notify(self.results.recorded[at])

        loop, own = Loop(machines, deadline), self._targets[0]
        loop.run(Batch(_unless_cut(prove(target)) for target in dict.fromkeys(self._targets)))
        if problem := self._problems.get(own):
            raise UsageError(f"{own}: {problem}")
        loop.run(Batch(_unless_cut(job(at)) for at in range(len(self._cases))))

    def _check(self, case: Recorded, target: Target) -> Generator[Task, Reply, Checked]:
        name, finding = case.name, case.finding
        if case.is_echo and (obstacle := target.obstacle()):
            return Checked(name, Standing.LEFT_OUT, obstacle)
        if problem := self._problems.get(target) or case.is_lost * "the case cannot be made again":
            return Checked(name, Standing.NOT_RUN, problem)
        answer: Answer = yield from self._step(_run_recorded, target, case)
        verdict = answer.verdict
        if verdict.kind is Kind.PASS:
            if finding.mode.on_gpu and target.arch != finding.arch and not case.is_echo:
                where = f"it passes on {target.arch}, but was found on {finding.arch}"
                return Checked(name, Standing.NOT_RUN, where)
            if answer.is_absence:
                return Checked(name, Standing.NOT_RUN, f"it is flaky, and passed {answer.how}")
            return Checked(name, Standing.PASSES)
        is_alike = self._bug.shows_as(verdict)
        if not (is_alike or verdict.kind.is_failure):
            return Checked(name, Standing.NOT_RUN, _described(verdict))
        if is_alike and not case.is_row:
            return Checked(name, Standing.FAILS, _described(verdict))
        failure = _failure(target, finding.program, verdict)
        return (yield from self._examine(name, failure, is_near=True, is_row=True))

    def fuzz(
        self, machines: Machines, deadline: Deadline, seed: int, budget_s: float, cases: int | None
    ) -> None:
        """Starts cases until the budget ends or the bug shows. A failure is seen through."""
        pairs = zip(self._cases, self._targets, self.results.recorded, strict=True)
        starts = [(c.finding, t) for c, t, checked in pairs if checked.standing is Standing.PASSES]
        budget = deadline.within(budget_s)

        def jobs() -> Iterator[Job]:
            for index in range(cases) if cases else itertools.count():
                if not starts or budget.remaining <= 0 or self.results.failing:
                    return
                start = random.Random(f"start/{seed}/{index}").choice(starts)
                yield _unless_cut(self._fresh(*start, seed, index))

        Loop(machines, deadline).run(Batch(jobs()))

    def _fresh(self, start: Finding, target: Target, seed: int, index: int) -> Job:
        case, is_near = yield from self._step(_make, target, start, seed, index)
        if not case or (target, case) in self._seen:
            return
        self._seen.add((target, case))
        verdict: Verdict = yield from self._step(_run_fresh, target, case, start)
        standing = Standing.PASSES if verdict.kind is Kind.PASS else Standing.NOT_RUN
        if self._bug.shows_as(verdict) or (is_near and verdict.kind.is_failure):
            name, examined = f"fresh case {seed}/{index}", self.results.examined
            at = len(examined)
            examined.append(Checked(name, Standing.NOT_RUN, f"{_described(verdict)}; {_CUT}"))
            examined[at] = yield from self._examine(name, _failure(target, case, verdict), is_near)
            self._notify(examined[at])
            standing = examined[at].standing
        elif verdict.kind.is_failure:
            standing = Standing.OTHER_BUG
        self.results.fresh[standing] += 1

    def _examine(
        self, name: str, failure: Failure, is_near: bool, is_row: bool = False
    ) -> Generator[Task, Reply, Checked]:
        """Whose failure it is: by triage's experiments where they suffice, or else by a shrink."""
        target, verdict, bug = failure.target, failure.verdict, self._bug
        suspects = [s for s in self._known.suspected_of(failure) if not bug.looks_like(s)]
        cures = self._known.cures(target.platform)
        known = yield from self._step(known_cause, failure, self._others(suspects), cures)
        blame = Blame(known=known, is_left_over=True)
        # A near failure with the bug's symptom is most likely the bug, so only a shrink clears it.
        is_likely = is_near and bug.shows_as(verdict)
        if (is_likely and known) or not (known or (is_likely and is_row)):
            others = self._others(self._known.suspects(target.platform))
            blame = yield from self._step(shrink_and_blame, failure, bug, others)
        said = _described(blame.shrunk.verdict if blame.shrunk else verdict)
        if blame.known:
            return Checked(name, Standing.OTHER_BUG, f"the known {blame.known}")
        if blame.is_left_over:
            standing = Standing.FAILS if bug.shows_as(verdict) else Standing.FAILS_OTHERWISE
            return Checked(name, standing, said, blame.shrunk)
        if not blame.shrunk:
            return Checked(name, Standing.NOT_RUN, f"{said}, but not again in a fresh process")
        return Checked(name, Standing.OTHER_BUG, f"a new one, {said}", blame.shrunk)

    def _step(self, function: Callable[..., Any], *arguments: Any) -> Generator[Task, Reply, Any]:
        result, error, _ = yield Task(self._targets[0].name, function, arguments)
        if error:
            raise error
        return result

    def _others(self, suspects: Sequence[Suspect]) -> list[Suspect]:
        return [suspect for suspect in suspects if suspect.entry_id not in self._ids]


def _unless_cut(job: Job) -> Job:
    with contextlib.suppress(OutOfTime, BrokenExecutor):
        yield from job


def _described(verdict: Verdict) -> str:
    return f"{verdict.kind}: {verdict.signature}"


def _failure(target: Target, case: Case, verdict: Verdict) -> Failure:
    return Failure(target, case, verdict, family_of(case, target.platform).traits(case))


def _problem(slot: Slot, target: Target) -> str | None:
    return lasting_problem(slot.runner, target, slot.deadline)


def _run_recorded(slot: Slot, target: Target, case: Recorded) -> Answer:
    """A record's own case must pass on the evidence that `replay` asks for, and a row just once."""
    inquiry = Inquiry(slot.runner, target, case.finding, slot.deadline)
    try:
        return inquiry.gather(may_fail=True, may_pass=case.is_row)
    except InvalidCase as error:
        return Answer(Verdict(Kind.NOT_RUN, f"it cannot be emitted: {error}"))


def _make(
    slot: Slot, target: Target, start: Finding, seed: int, index: int
) -> tuple[Case | None, bool]:
    """A fresh case, and whether it is a walk's."""
    if (index + 1) % _DRAW_EVERY and (case := walk(start, target.platform, f"{seed}/{index}")):
        return case, True
    return draw_like(start, target.platform, seed, index), False


def _run_fresh(slot: Slot, target: Target, case: Case, start: Finding) -> Verdict:
    repeats, limit_s = flakiness.repeats_to_shrink(start.verdict.rate), target.backend.patience_s
    try:
        return slot.runner.run(
            target, trial_of(case, target.platform), slot.deadline, repeats, limit_s
        )
    except InvalidCase as error:
        return Verdict(Kind.NOT_RUN, str(error))
