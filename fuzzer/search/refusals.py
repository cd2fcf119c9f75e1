"""Keeps a campaign's first refusal of each kind, and shrinks it in time to spare."""

import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from fuzzer.corpus.casefile import DamagedEntry
from fuzzer.corpus.refusals import Refusals, entry_for, is_unfinished
from fuzzer.findings import Entry, Finding
from fuzzer.pools.slot import Slot
from fuzzer.reduce.investigate import establish, finding_of, reduce
from fuzzer.search.allocation import Allocation
from fuzzer.search.examination import Step
from fuzzer.search.loop import Job
from fuzzer.search.tally import Tally
from fuzzer.search.tasks import BY_THE_REFERENCE, Tested
from fuzzer.triage.counts import Sighting
from fuzzer.verdicts import Kind

# For each backend in one run. An old release has dozens of kinds, and a message may hold a name.
MOST_KEPT, MOST_SHRUNK = 20, 5
_SHRINK_LIMIT_S = 120.0
_SHRINK_FRACTION = 0.2  # of the time left, at most, for one shrink
_SPARE_FRACTION = 0.1  # a shrink starts only while earlier ones took less of the search's time


@dataclass
class _Effort:
    """What one backend's refusals have cost so far."""

    shrinks: int = 0
    seconds: float = 0.0
    is_shrinking: bool = False

    def allows(self, allocation: Allocation) -> bool:
        is_spare = self.seconds <= _SPARE_FRACTION * allocation.searching_s
        is_free = not self.is_shrinking and self.shrinks < MOST_SHRUNK
        return is_free and (is_spare or allocation.source.is_done)


class RefusalKeeper:
    def __init__(self, refusals: Refusals, tally: Tally, notify: Callable[[str], None]) -> None:
        self._refusals, self._tally, self._notify = refusals, tally, notify
        self._waiting: list[Tested] = []
        self._efforts: dict[str, _Effort] = {}
        self._tried = Counter[str]()  # new kinds, by backend
        self._passed_over: set[str] = set()  # the IDs of kinds that are not kept

    def report(self, tested: Tested, entries: Iterable[Entry]) -> None:
        """Counts a refusal, and saves it at once if it is of a new kind. It ignores the rest."""
        verdict, tally = tested.verdict, self._tally
        if not verdict or verdict.kind is not Kind.REJECTED:
            return
        if verdict.signature.startswith(BY_THE_REFERENCE):
            return
        refused = finding_of(tested.target, tested.case, verdict, shrunk=False)
        if entry := entry_for(refused, entries):
            known = Sighting(entry, False, tally.elapsed)
            tally.triage.sightings.setdefault(entry.id, known).hits += 1
            return
        if refused.new_id not in (*tally.refusals, *self._passed_over):
            self._take_in(refused, tested)
        if sighting := tally.refusals.get(refused.new_id):
            sighting.hits += 1

    def _take_in(self, refused: Finding, tested: Tested) -> None:
        self._passed_over.add(refused.new_id)
        try:
            kept = self._refusals.of_kind(refused)
            self._tried[refused.backend] += not kept
            if not kept and self._tried[refused.backend] > MOST_KEPT:
                return
            refusal = kept or self._refusals.keep(refused)
        except (OSError, DamagedEntry) as error:
            self._notify(f"cannot keep the refusal {refused.new_id}: {error}")
            return
        self._passed_over.remove(refused.new_id)
        self._tally.refusals[refused.new_id] = Sighting(refusal, not kept, self._tally.elapsed)
        if is_unfinished(refusal):
            self._waiting.append(tested)

    def next_job(self, allocation: Allocation, step: Step) -> Job | None:
        """The shrink of a refusal that these machines can run, if there is time to spare."""
        effort = self._efforts.setdefault(allocation.backend, _Effort())
        tested = next((each for each in self._waiting if each.target in allocation.targets), None)
        if not (tested and effort.allows(allocation)):
            return None
        self._waiting.remove(tested)
        effort.shrinks, effort.is_shrinking = effort.shrinks + 1, True
        return self._shrink(tested, effort, step)

    def _shrink(self, tested: Tested, effort: _Effort, step: Step) -> Job:
        started = time.monotonic()
        refused = yield from step(shrink_refusal, tested)
        effort.seconds, effort.is_shrinking = effort.seconds + time.monotonic() - started, False
        if refused:
            try:
                self._tally.refusals[refused.new_id].entry = self._refusals.keep(refused)
            except (OSError, DamagedEntry) as error:
                self._notify(f"cannot keep the refusal {refused.new_id}: {error}")


def shrink_refusal(slot: Slot, tested: Tested) -> Finding | None:
    """The simplest case found with the same refusal, or None if a fresh process gives another."""
    assert tested.verdict
    confirmed = establish(slot.runner, tested.target, tested.case, tested.verdict, slot.deadline)
    limit_s = min(_SHRINK_LIMIT_S, _SHRINK_FRACTION * slot.deadline.remaining)
    return confirmed and reduce(slot.runner, confirmed, slot.deadline, limit_s)
