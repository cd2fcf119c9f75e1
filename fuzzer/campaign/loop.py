"""Hands cases and examinations to the lanes until the budget or the cases run out."""

import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from dataclasses import dataclass, replace
from typing import Any

from msgspec import structs

from fuzzer.campaign.cursor import Cursor
from fuzzer.campaign.examination import Examination, examine
from fuzzer.campaign.known import KnownBugs
from fuzzer.campaign.lane import Lane, Result
from fuzzer.campaign.plan import Plan
from fuzzer.campaign.pool import LaneLost, Machines, Pool
from fuzzer.campaign.schedule import Schedule
from fuzzer.campaign.share import Share, share_name
from fuzzer.campaign.startup import prove
from fuzzer.campaign.steering import Steering
from fuzzer.campaign.tally import Tally
from fuzzer.campaign.triage import Failure, Triage
from fuzzer.execution.deadline import Deadline, OutOfTime
from fuzzer.execution.target import Target
from fuzzer.findings.corpus import Corpus
from fuzzer.findings.pending import Pending
from fuzzer.verdicts import Kind, UsageError, Verdict

_POLL_S = 0.25
_MAX_FAULTS_IN_A_ROW = 20
_LAST_CALL_S = 7.0  # after the deadline, a task that has not answered is given up


@dataclass(frozen=True)
class _Search:
    share: Share
    started: float
    target: Target
    index: int


@dataclass(frozen=True)
class _Step:
    share: Share
    started: float
    examination: Examination
    call: tuple[Any, ...]
    is_retry: bool = False


class Campaign:
    def __init__(
        self,
        plan: Plan,
        corpus: Corpus,
        tally: Tally,
        deadline: Deadline,
        notify: Callable[[str], None],
    ) -> None:
        self._plan, self._tally, self._deadline, self._notify = plan, tally, deadline, notify
        self._known, self._pending = KnownBugs(corpus, notify), Pending(corpus)
        self._steering = Steering(self._known)
        self._triage = Triage(self._known, self._steering, tally, notify)
        self._pools: list[Pool] = []
        self._shares: list[Share] = []
        self._cursors = dict(plan.cursors)
        self._tasks: dict[Future[Any], _Search | _Step] = {}

    def run(self, machines: Machines, tick: Callable[[], None]) -> None:
        for finding in self._pending.orphans():
            self._triage.rescue(finding)
        try:
            while self._deadline.remaining > -_LAST_CALL_S and self._dispatch(machines):
                if not self._tasks:
                    time.sleep(_POLL_S)
                for future in wait(self._tasks, _POLL_S, FIRST_COMPLETED).done:
                    self._collect(future)
                self._tally.shrinking = sum(share.examining for share in self._shares)
                tick()
        finally:
            self._deadline.expire_in(0)
            for future in list(self._tasks):
                self._collect(future)
            self._triage.finish()
            self._tally.unsaved = self._known.unsaved
        if not self._shares:
            self._notify("the campaign ended during start-up")

    def cursors(self) -> dict[str, Cursor]:
        """Where to go on from, were the campaign to end now."""
        searches = [task for task in self._tasks.values() if isinstance(task, _Search)]
        again = {name: set(cursor.again) for name, cursor in self._cursors.items()}
        for share in self._shares:
            own = again[share_name(share.targets)]
            own.update(task.index for task in searches if task.share is share)
            own.update(self._triage.unfinished(share.targets))
        return {n: structs.replace(c, again=sorted(again[n])) for n, c in self._cursors.items()}

    def _admit(self, pools: list[Pool]) -> None:
        """A number of cases is shared out once, so then a later kind of node gets none."""
        self._pools += pools
        if self._shares and self._plan.cases:
            return
        parts: list[tuple[Pool, list[Target]]] = []
        for pool in pools:
            try:
                proven = prove(self._plan.request, pool, self._notify)
                parts += ((pool, targets) for targets in proven.values())
            except (UsageError, BrokenExecutor) as error:
                if pool is pools[-1] and not (self._shares or parts):
                    raise UsageError(str(error)) from None
                self._notify(f"leaving out a kind of node: {error}")
        # Nodes that differ in nothing that decides a case go through one series of them.
        names, cases = list(dict.fromkeys(share_name(part[1]) for part in parts)), self._plan.cases
        for at, name in enumerate(names):
            stop = len(range(at, cases, len(names))) if cases else None
            self._cursors.setdefault(name, Cursor(stop, self._plan.shard))
        for pool, targets in parts:
            schedule = Schedule(targets, pool.has_sanitizer)
            self._shares.append(Share(pool, targets, schedule, self._cursors[share_name(targets)]))
            self._tally.add(targets)

    def _dispatch(self, machines: Machines) -> bool:
        """Fills the free lanes. False once all work is done."""
        if self._known.unsaved:
            self._deadline.expire_in(0)
        pools = machines.pools()
        if self._deadline.remaining <= 0:
            return bool(self._tasks)
        if new := list(pools[len(self._pools) :]):
            try:
                self._admit(new)
            except OutOfTime:
                return bool(self._tasks)
        for pool in self._pools:
            own = [share for share in self._shares if share.pool is pool]
            while sum(share.busy for share in own) < pool.size:
                if not any(map(self._start, sorted(own, key=lambda share: share.load))):
                    break
        return bool(self._tasks) or not (
            self._shares and all(share.cursor.is_done for share in self._shares)
        )

    def _start(self, share: Share) -> bool:
        if share.may_examine and (
            failure := self._triage.next(share.targets, share.may_hang, share.busy + 1)
        ):

            def on_find() -> None:
                share.last_find_s = share.searching_s

            share.examining += 1
            examination = examine(failure, self._triage, self._pending, on_find)
            self._submit(_Step(share, 0, examination, next(examination)))
        elif (index := share.cursor.take()) is not None:
            target = share.schedule.target(index)
            # A number of cases names just which ones, whatever the corpus holds.
            avoid = () if self._plan.cases else self._steering.to_avoid(target.platform)
            call = target, self._plan.request.scope, self._tally.seed, index, avoid
            future = share.pool.submit(share.backend, Lane.search, *call)
            self._tasks[future] = _Search(share, time.monotonic(), target, index)
            share.searching += 1
        else:
            return False
        return True

    def _submit(self, step: _Step) -> None:
        future = step.share.pool.submit(step.share.backend, *step.call)
        self._tasks[future] = replace(step, started=time.monotonic())

    def _collect(self, future: Future[Any]) -> None:
        task = self._tasks.pop(future)
        error = future.exception() if future.done() else OutOfTime()
        spent = time.monotonic() - task.started
        self._tally.backends[task.share.backend].busy_s += spent
        if isinstance(task, _Step):
            task.share.examining_s += spent
            self._go_on(task, None if error else future.result(), error)
            return
        task.share.searching -= 1
        task.share.searched(spent)
        if isinstance(error, OutOfTime) or (error and self._deadline.remaining <= 0):
            task.share.cursor.again.append(task.index)
        elif isinstance(error, UsageError):
            raise error
        elif error:
            lost = isinstance(error, BrokenExecutor)
            cause = "a lane was lost" if lost else f"fuzzer error: {error!r}"
            task.share.faults_in_a_row -= isinstance(error, LaneLost)  # a node has many at once
            self._count(task, Result(task.target, Verdict(Kind.ENVIRONMENT, cause)), spent)
        else:
            self._count(task, future.result(), spent)

    def _go_on(self, step: _Step, result: Any, error: BaseException | None) -> None:
        has_time = self._deadline.remaining > 0
        if isinstance(error, BrokenExecutor) and has_time and not step.is_retry:
            self._submit(replace(step, is_retry=True))
            return
        if error and not isinstance(error, OutOfTime):
            self._notify(f"a {step.call[0].__name__} task was lost: {error!r}")
        try:
            call = step.examination.send(result)
            while not has_time:
                call = step.examination.send(None)
        except StopIteration:
            step.share.examining -= 1
        else:
            self._submit(replace(step, call=call, is_retry=False))

    def _count(self, search: _Search, result: Result, spent: float) -> None:
        share, target, verdict, said = search.share, result.target, result.verdict, result.sanitized
        tally = self._tally.backends[target.name]
        if result.profile:
            self._steering.observe(target.platform, verdict, result.profile)
        if not verdict:
            tally.avoided += 1
            tally.repeats_s += spent
            return
        tally.count(target.mode, verdict, result.covered, said)
        if target.tool and said and share.schedule.gives_up(target.tool, said):
            self._notify(f"leaving out {target}: {said.signature}")
        if result.failing and result.profile:
            when = search.index, self._tally.elapsed, spent
            self._triage.report(
                Failure(target, result.failing, said or verdict, result.profile, *when)
            )
        share.faults_in_a_row = share.faults_in_a_row + 1 if verdict.kind is Kind.ENVIRONMENT else 0
        if share.faults_in_a_row >= _MAX_FAULTS_IN_A_ROW and self._deadline.remaining > 0:
            raise UsageError(f"{target} has stopped working: {verdict.signature}")
