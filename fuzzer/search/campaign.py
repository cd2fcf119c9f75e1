"""A campaign: the search that runs each backend's cases, and examines those that fail."""

import functools
import math
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import replace
from typing import Any

from fuzzer.backends.registry import family_of
from fuzzer.corpus.pending import Pending
from fuzzer.corpus.refusals import Refusals
from fuzzer.corpus.store import Corpus
from fuzzer.corpus.unexamined import Unexamined
from fuzzer.execution.deadline import Deadline, OutOfTime
from fuzzer.execution.target import Target
from fuzzer.findings import Entry, Rule
from fuzzer.pools.pool import Machines, Pool, SlotLost
from fuzzer.search import tasks
from fuzzer.search.allocation import Allocation, source_name
from fuzzer.search.backlog import Backlog
from fuzzer.search.examination import Examiner
from fuzzer.search.loop import Job, Loop, Reply, Task
from fuzzer.search.plan import Plan, divide
from fuzzer.search.refusals import RefusalKeeper
from fuzzer.search.schedule import Schedule
from fuzzer.search.sources import CaseSource, Offer
from fuzzer.search.startup import prove
from fuzzer.search.tally import Tally
from fuzzer.triage.known import KnownBugs
from fuzzer.triage.queue import Triage
from fuzzer.verdicts import Kind, UsageError, Verdict

_MAX_FAULTS_IN_A_ROW = 20
_CLOSING_FRACTION = 0.2  # in this last part of a budget, all that waits goes before the search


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
        self._corpus, self._unexamined = corpus, Unexamined(corpus)
        self._triage = Triage(self._known, self._unexamined, tally.triage, notify)
        self._backlog = Backlog(self._unexamined)
        self._refusals = RefusalKeeper(Refusals(corpus), tally, notify)
        has_budget = math.isfinite(deadline.remaining)
        self._closing_s = _CLOSING_FRACTION * deadline.remaining if has_budget else 0
        self._allocations: list[Allocation] = []
        self._sources: dict[str, CaseSource[Any]] = {}
        self._in_flight: list[tuple[CaseSource[Any], Offer]] = []

    def run(self, machines: Machines, tick: Callable[[], object]) -> None:
        def watch() -> None:
            if self._known.unsaved:
                self._deadline.expire_in(0)
            self._tally.shrinking = sum(each.examining for each in self._allocations)
            tick()

        for finding in self._pending.orphans():
            self._triage.rescue(finding)
        own = [e for e in self._known.entries.values() if not self._corpus.is_shipped(e)]
        for error in self._backlog.read(own):
            self._notify(f"ignoring the damaged record {error}")
        try:
            Loop(machines, self._deadline).run(self, watch)
        finally:
            self._deadline.expire_in(0)
            self._triage.finish()
            self._backlog.count(self._tally.triage, self._tally.backends)
            self._tally.unsaved = self._known.unsaved
        if not self._allocations:
            self._notify("the campaign ended during start-up")

    def checkpoints(self) -> dict[str, bytes]:
        """Where each source would go on from, were the campaign to end now."""
        return dict(self._plan.checkpoints) | {
            name: source.checkpoint(offer for own, offer in self._in_flight if own is source)
            for name, source in self._sources.items()
        }

    def admit(self, pools: Sequence[Pool]) -> None:
        """Proves the pools' targets. A number of cases is divided once, so late pools get none."""
        if self._allocations and self._plan.cases:
            return
        parts: list[tuple[Pool, list[Target]]] = []
        for pool in pools:
            try:
                proven = prove(self._plan.request, pool, self._notify)
                parts += ((pool, targets) for targets in proven.values())
            except (UsageError, BrokenExecutor) as error:
                if pool is pools[-1] and not (self._allocations or parts):
                    raise UsageError(str(error)) from None
                self._notify(f"leaving out a kind of node: {error}")
        # Nodes that differ in nothing that decides a case go through one series of them.
        names = list(dict.fromkeys(source_name(targets) for _, targets in parts))
        for name, cases in zip(names, divide(self._plan.cases, len(names)), strict=True):
            if name not in self._sources:
                saved = self._plan.checkpoints.get(name)
                self._sources[name] = self._plan.open_source(cases, saved)
        for pool, targets in parts:
            schedule = Schedule(targets, pool.has_sanitizer)
            source = self._sources[source_name(targets)]
            self._allocations.append(Allocation(pool, targets, schedule, source))
            self._tally.add(targets)

    def next_job(self, pool: Pool) -> Job | None:
        own = (each for each in self._allocations if each.pool is pool)
        for each in sorted(own, key=lambda each: each.load):
            if job := self._next_examination(each):
                return self._counted(each, job)
            if offer := each.source.offer(each.schedule.target):
                return self._search(each, offer)
        return None

    def _next_examination(self, allocation: Allocation) -> Job | None:
        """The most promising work other than search, of the kinds that have time to spend."""
        is_closing = allocation.source.is_done or self._deadline.remaining < self._closing_s
        if not (is_closing or allocation.has_room):
            return None
        examiner = Examiner(self._triage, self._pending, functools.partial(self._step, allocation))
        # An empty queue says little until the search has had its share.
        is_calm = is_closing or (
            allocation.may_examine and not self._triage.has_waiting(allocation.targets)
        )
        return (
            (is_calm and allocation.may_make_a_table and self._next_table(allocation, examiner))
            or self._next_failure(allocation, examiner, is_closing)
            or (is_closing and self._next_table(allocation, examiner))
            or self._refusals.next_job(allocation, examiner.step)
        )

    def _next_failure(
        self, allocation: Allocation, examiner: Examiner, is_closing: bool
    ) -> Job | None:
        def on_find(entry: Entry) -> None:
            allocation.last_find_s = allocation.searching_s
            self._backlog.await_table(entry, allocation.pool)

        if not (is_closing or allocation.may_examine):
            return None
        triage, targets = self._triage, allocation.targets
        if left_over := self._backlog.take(targets, allocation.pool.has_sanitizer):
            return examiner.take_up(left_over, self._backlog)
        limits = targets, allocation.may_hang, allocation.busy + 1
        if failure := triage.next_to_shrink(*limits, only_fresh=True):
            return examiner.examine(failure, on_find)
        if suspected := triage.next_to_identify(targets):
            return examiner.identify(*suspected)
        may_shrink = is_closing or allocation.may_shrink_stale
        if may_shrink and (failure := triage.next_to_shrink(*limits)):
            return examiner.examine(failure, on_find)
        return None

    def _next_table(self, allocation: Allocation, examiner: Examiner) -> Job | None:
        due = self._backlog.take_table(allocation.targets, allocation.pool)
        return due and examiner.make_table(*due)

    def _counted(self, allocation: Allocation, job: Job) -> Job:
        allocation.examining += 1
        yield from job
        allocation.examining -= 1

    @property
    def is_done(self) -> bool:
        return bool(self._sources) and all(source.is_done for source in self._sources.values())

    def _search(self, allocation: Allocation, offer: Offer) -> Job:
        source, target = allocation.source, offer.target
        avoid: Sequence[Rule] = ()
        # Each of these says just which cases are wanted, whatever the corpus holds.
        if not (self._plan.cases or self._plan.request.scope.only):
            avoid = self._triage.steering.to_avoid(target.platform, self._triage.unexplained)
        allocation.searching += 1
        self._in_flight.append((source, offer))
        tested, error, seconds = yield Task(target.name, tasks.run_offer, (offer, avoid))
        self._in_flight.remove((source, offer))
        allocation.searching -= 1
        allocation.searched(seconds)
        self._tally.triage.backends[target.name].busy_s += seconds
        if isinstance(error, OutOfTime) or (error and self._deadline.remaining <= 0):
            source.put_back(offer)
        elif isinstance(error, UsageError):
            raise error
        elif error:
            lost = isinstance(error, BrokenExecutor)
            fault = Verdict(
                Kind.ENVIRONMENT, "a slot was lost" if lost else f"fuzzer error: {error!r}"
            )
            allocation.faults_in_a_row -= isinstance(error, SlotLost)  # a node has many at once
            self._tally.backends[target.name].count(target.mode, fault, frozenset(), None)
            self._watch_faults(allocation, target, fault)
        else:
            self._count(allocation, offer, tested, seconds)

    def _count(
        self, allocation: Allocation, offer: Offer, tested: tasks.Tested, seconds: float
    ) -> None:
        target, verdict, said = tested.target, tested.verdict, tested.sanitized
        tally = self._tally.backends[target.name]
        if not verdict:
            tally.triage.avoided += 1
            tally.triage.repeats_s += seconds
            return
        failure, family = tested.failure, family_of(tested.case, target.platform)
        allocation.source.hear(offer, tested.case, failure.verdict if failure else verdict)
        self._triage.steering.ran(target.platform, family, tested.traits, seconds)
        tally.count(target.mode, verdict, tested.covered, said)
        if target.tool and said and allocation.schedule.gives_up(target.tool, said):
            self._notify(f"leaving out {target}: {said.signature}")
        if failure:
            self._triage.report(replace(failure, seen_s=self._tally.elapsed, spent_s=seconds))
        self._refusals.report(tested, self._known.entries.values())
        self._watch_faults(allocation, target, verdict)

    def _watch_faults(self, allocation: Allocation, target: Target, verdict: Verdict) -> None:
        is_fault = verdict.kind is Kind.ENVIRONMENT
        allocation.faults_in_a_row = allocation.faults_in_a_row + 1 if is_fault else 0
        if allocation.faults_in_a_row >= _MAX_FAULTS_IN_A_ROW and self._deadline.remaining > 0:
            raise UsageError(f"{target} has stopped working: {verdict.signature}")

    def _step(
        self, allocation: Allocation, function: Callable[..., Any], *arguments: Any
    ) -> Generator[Task, Reply, Any]:
        """Runs one task of an examination, and once more if its slot is lost."""
        for _ in range(2):
            result, error, seconds = yield Task(allocation.backend, function, arguments)
            if function is tasks.survey:
                allocation.tabling_s += seconds
            else:
                allocation.examining_s += seconds
            self._tally.triage.backends[allocation.backend].busy_s += seconds
            if not isinstance(error, BrokenExecutor):
                break
        if error and not isinstance(error, OutOfTime):
            self._notify(f"a {function.__name__} task was lost: {error!r}")
        return result
