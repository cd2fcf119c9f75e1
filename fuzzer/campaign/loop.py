"""Hands cases and shrinks to the lanes until the budget or the cases run out."""

import math
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from typing import Any

from fuzzer.campaign.coverage import Coverage
from fuzzer.campaign.known import KnownBugs
from fuzzer.campaign.lanes import Lane, Lanes, Result
from fuzzer.campaign.schedule import Schedule
from fuzzer.campaign.startup import Request, prove
from fuzzer.campaign.tally import BackendTally, Tally
from fuzzer.campaign.triage import Failure, Triage
from fuzzer.execution.deadline import Deadline, OutOfTime
from fuzzer.execution.target import Target
from fuzzer.families.scope import catalogue
from fuzzer.findings.corpus import Corpus, Entry
from fuzzer.findings.finding import Finding
from fuzzer.findings.repro import HANG_LIMIT_S
from fuzzer.verdicts import Kind, UsageError, Verdict

_SPARE_SHARE = 0.2  # a hang is examined only while shrinks have had less of a backend's time
_MOST_EXAMINING = 0.6  # of a backend's lanes, so that a common bug does not stop the search
_SEARCH_BEFORE_HANG_S = 2 * HANG_LIMIT_S
_MAX_FAULTS_IN_A_ROW = 20


@dataclass
class _Share:
    """One backend's part of the campaign."""

    lanes: Lanes
    schedule: Schedule
    quota: float
    started: int = 0
    searching_s: float = 0
    shrinking_s: float = 0
    faults_in_a_row: int = 0


@dataclass(frozen=True)
class _Task:
    target: Target
    started: float
    earlier_s: float = 0.0  # that its failure's shrink took
    failure: Failure | None = None  # to shrink
    entry: Entry | None = None  # to survey
    finding: Finding | None = None  # the shrunk `failure`, to survey before it is filed

    @property
    def examines(self) -> bool:
        """A task that does not is a search."""
        return bool(self.failure or self.entry)


class Campaign:
    def __init__(
        self,
        request: Request,
        corpus: Corpus,
        tally: Tally,
        deadline: Deadline,
        notify: Callable[[str], None],
    ) -> None:
        self._request = request
        self._tally, self._deadline, self._notify = tally, deadline, notify
        self._known = KnownBugs(corpus, notify)
        self._triage = Triage(self._known, tally, notify)
        self._shares: dict[str, _Share] = {}
        self._tasks: dict[Future[Any], _Task] = {}

    def run(self, cases: int | None, jobs: int, tick: Callable[[], None]) -> None:
        names = list(self._request.options)
        with ExitStack() as stack:
            each = math.ceil(jobs / len(names))
            lanes = {n: stack.enter_context(closing(Lanes(each, self._deadline))) for n in names}
            stack.callback(self._deadline.expire_in, 0)
            try:
                proven = prove(self._request, lanes, self._notify)
            except OutOfTime:
                self._notify("the campaign ended during start-up")
                return
            for at, (name, targets) in enumerate(proven.items()):
                quota = math.inf if cases is None else len(range(at, cases, len(proven)))
                self._shares[name] = _Share(lanes[name], Schedule(targets), quota)
                self._tally.backends[name] = BackendTally(
                    targets, Coverage(catalogue(t.platform for t in targets))
                )
            while self._dispatch(jobs):
                for future in wait(self._tasks, 0.25, FIRST_COMPLETED).done:
                    self._collect(future)
                self._tally.shrinking = sum(task.examines for task in self._tasks.values())
                tick()
            self._triage.finish()

    def _dispatch(self, jobs: int) -> bool:
        """Fills the free lanes, giving each backend the same time. False once all work is done."""
        while len(self._tasks) < jobs and self._deadline.remaining > 0:
            if not any(map(self._start_task, sorted(self._shares, key=self._load))):
                break
        return bool(self._tasks)

    def _load(self, name: str) -> tuple[int, float]:
        running = sum(task.target.name == name for task in self._tasks.values())
        return running, self._shares[name].searching_s

    def _start_task(self, name: str) -> bool:
        share = self._shares[name]
        if self._load(name)[0] >= share.lanes.count:
            return False
        spare = share.shrinking_s < _SPARE_SHARE * (share.searching_s + share.shrinking_s)
        may_hang = share.started >= share.quota or (
            spare and share.searching_s > _SEARCH_BEFORE_HANG_S
        )
        future: Future[Any]
        examining = sum(t.target.name == name and t.examines for t in self._tasks.values())
        has_room = examining < max(2, _MOST_EXAMINING * share.lanes.count)
        failure = None
        if has_room or share.started >= share.quota:
            failure = self._triage.next(name, may_hang, share.lanes.count)
        if failure:
            target = failure.target
            future = share.lanes.submit(Lane.investigate, target, failure.drawn, failure.verdict)
        elif share.started < share.quota:
            target = share.schedule.target(share.started)
            scope, seed = self._request.scope, self._tally.seed
            # A number of cases names just which ones, whatever the corpus holds.
            avoid = self._known.to_avoid(target) if math.isinf(share.quota) else ()
            future = share.lanes.submit(Lane.search, target, scope, seed, share.started, avoid)
            share.started += 1
        else:
            return False
        self._tasks[future] = _Task(target, time.monotonic(), failure=failure)
        return True

    def _collect(self, future: Future[Any]) -> None:
        task = self._tasks.pop(future)
        share, error = self._shares[task.target.name], future.exception()
        if isinstance(error, UsageError):
            raise error
        spent = time.monotonic() - task.started
        self._tally.backends[task.target.name].busy_s += spent
        fault = None if isinstance(error, OutOfTime | None) else f"fuzzer error: {error!r}"
        if task.examines:
            share.shrinking_s += spent
            if fault:
                lost = "table" if task.entry or task.finding else "shrink"
                self._notify(f"a {lost} was lost to a {fault}")
            self._file(share, task, None if error else future, task.earlier_s + spent)
            return
        share.searching_s += spent
        if fault:
            self._count(share, Result(task.target, Verdict(Kind.ENVIRONMENT, fault)), spent)
        elif not error:
            self._count(share, future.result(), spent)

    def _file(self, share: _Share, task: _Task, done: Future[Any] | None, spent: float) -> None:
        """What is plainly new is saved at once, and the freed lane goes on to survey it."""
        finding, failure = done.result() if done else task.finding, task.failure
        may_survey = self._deadline.remaining > 0 and not task.finding
        if not failure:
            if task.entry and finding:
                self._triage.amend(task.entry, finding)
        elif not (done or finding):
            self._triage.abandon(failure, spent)
        elif finding and may_survey and self._triage.needs_table(failure, finding):
            self._survey(share, replace(task, earlier_s=spent, finding=finding), finding)
        elif (entry := self._triage.conclude(failure, finding, spent)) and may_survey:
            self._survey(share, replace(task, failure=None, entry=entry), entry.finding)

    def _survey(self, share: _Share, task: _Task, finding: Finding) -> None:
        future = share.lanes.submit(Lane.survey, task.target, finding)
        self._tasks[future] = replace(task, started=time.monotonic())

    def _count(self, share: _Share, result: Result, spent: float) -> None:
        target, verdict, said = result.target, result.verdict, result.sanitized
        tally = self._tally.backends[target.name]
        if not verdict:
            tally.avoided += 1
            tally.repeats_s += spent
            return
        tally.count(target.mode, verdict, result.covered, said)
        if target.tool and said and share.schedule.gives_up(target.tool, said):
            self._notify(f"leaving out {target}: {said.signature}")
        if result.profile:
            self._known.observe(target, verdict, result.profile)
        if result.failing and result.profile:
            seen = self._tally.elapsed
            self._triage.report(
                Failure(target, result.failing, said or verdict, result.profile, seen, spent)
            )
        share.faults_in_a_row = share.faults_in_a_row + 1 if verdict.kind is Kind.ENVIRONMENT else 0
        if share.faults_in_a_row >= _MAX_FAULTS_IN_A_ROW:
            raise UsageError(f"{target} has stopped working: {verdict.signature}")
