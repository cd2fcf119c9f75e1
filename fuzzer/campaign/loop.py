"""Hands cases and shrinks to the lanes until the budget or the cases run out."""

import math
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import Any

from fuzzer.campaign.coverage import Coverage
from fuzzer.campaign.lanes import Lane, Lanes, Result
from fuzzer.campaign.schedule import Schedule
from fuzzer.campaign.startup import Request, prove
from fuzzer.campaign.tally import BackendTally, Tally
from fuzzer.campaign.triage import Failure, Triage
from fuzzer.execution.deadline import Deadline, OutOfTime
from fuzzer.execution.target import Target
from fuzzer.families.scope import catalogue
from fuzzer.findings.corpus import Corpus, Entry
from fuzzer.findings.repro import HANG_LIMIT_S
from fuzzer.verdicts import Kind, UsageError, Verdict

_SPARE_SHARE = 0.2  # of a backend's time may go to shrinking what resembles a finding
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
    failure: Failure | None = None  # to shrink
    entry: Entry | None = None  # to survey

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
        self._triage = Triage(corpus, tally, notify)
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
            failure = self._triage.next(name, spare, may_hang, share.lanes.count)
        if failure:
            target = failure.target
            future = share.lanes.submit(Lane.investigate, target, failure.drawn, failure.verdict)
        elif share.started < share.quota:
            target = share.schedule.target(share.started)
            scope, seed = self._request.scope, self._tally.seed
            future = share.lanes.submit(Lane.search, target, scope, seed, share.started)
            share.started += 1
        else:
            return False
        self._tasks[future] = _Task(target, time.monotonic(), failure)
        return True

    def _collect(self, future: Future[Any]) -> None:
        task = self._tasks.pop(future)
        share, error = self._shares[task.target.name], future.exception()
        if isinstance(error, UsageError):
            raise error
        spent = time.monotonic() - task.started
        fault = None if isinstance(error, OutOfTime | None) else f"fuzzer error: {error!r}"
        if task.examines:
            share.shrinking_s += spent
            if fault:
                self._notify(f"a {'table' if task.entry else 'shrink'} was lost to a {fault}")
            self._file(share, task, None if error else future)
            return
        share.searching_s += spent
        if fault:
            self._count(share, Result(task.target, Verdict(Kind.ENVIRONMENT, fault)))
        elif not error:
            self._count(share, future.result())

    def _file(self, share: _Share, task: _Task, done: Future[Any] | None) -> None:
        """A new entry is saved at once, and the lane that this frees goes on to survey it."""
        if task.entry and done:
            self._triage.amend(task.entry, done.result())
        elif task.failure and not done:
            self._triage.abandon(task.failure)
        elif task.failure and done:
            entry = self._triage.conclude(task.failure, done.result())
            if entry and self._deadline.remaining > 0:
                future = share.lanes.submit(Lane.survey, task.target, entry.finding)
                self._tasks[future] = _Task(task.target, time.monotonic(), entry=entry)

    def _count(self, share: _Share, result: Result) -> None:
        target, verdict = result.target, result.verdict
        said = result.sanitized
        self._tally.backends[target.name].count(target.mode, verdict, result.covered, said)
        if target.tool and said and share.schedule.gives_up(target.tool, said):
            self._notify(f"leaving out {target}: {said.signature}")
        if result.failing:
            seen = self._tally.elapsed
            self._triage.report(Failure(target, result.failing, said or verdict, seen))
        share.faults_in_a_row = share.faults_in_a_row + 1 if verdict.kind is Kind.ENVIRONMENT else 0
        if share.faults_in_a_row >= _MAX_FAULTS_IN_A_ROW:
            raise UsageError(f"{target} has stopped working: {verdict.signature}")
