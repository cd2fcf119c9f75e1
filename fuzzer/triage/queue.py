"""Decides which failures are worth a shrink, and which findings are worth an entry."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from fuzzer.backends.family import Drawn
from fuzzer.backends.registry import family_of
from fuzzer.execution.target import Target
from fuzzer.findings import Entry, Finding
from fuzzer.triage.counts import Counts, Sighting
from fuzzer.triage.duplicates import table_may_decide
from fuzzer.triage.known import KnownBugs, Match
from fuzzer.triage.steering import Steering
from fuzzer.triage.traits import Profile, Traits, traits_of
from fuzzer.verdicts import Kind, Verdict
from strategies.case import Case

_MAX_WAITING, _MAX_DOUBTFUL = 200, 20  # for each backend
_BROAD = 0.1  # a rule that this fraction of all cases fit is weak evidence of a repeat
# Doubtful repeats are shrunk while all repeats take less than this of a backend's time. Early on
# that is how a second bug with the same message comes to light. Later runs are to stay quiet.
_FRACTION_WHILE_NEW, _FRACTION = 0.2, 0.03
_USUAL_SHRINK_S = 60.0


@dataclass(frozen=True, eq=False)
class Failure:
    """A failing case that has not been examined yet."""

    target: Target
    case: Case
    drawn: Drawn | None
    verdict: Verdict
    profile: Profile
    offer: Any  # what its source of cases knows it by
    seen_s: float
    spent_s: float  # of slots' time, so far
    counted: Match | None = None  # as a repeat already

    @cached_property
    def size(self) -> tuple[float, ...]:
        return family_of(self.case, self.target.platform).size(self.case)


class Triage:
    def __init__(
        self, known: KnownBugs, steering: Steering, counts: Counts, notify: Callable[[str], None]
    ) -> None:
        self._known, self._steering, self._counts, self._notify = known, steering, counts, notify
        self._waiting: list[Failure] = []
        self._doubtful: list[Failure] = []
        self._running: list[Failure] = []
        self._cut_short: list[Failure] = []

    def report(self, failure: Failure) -> None:
        if not self._count_if_repeat(failure):
            self._waiting.append(failure)
            ours = _smallest_first(_of(self._waiting, failure.target.name))
            if len(ours) > _MAX_WAITING:
                self._waiting.remove(ours[-1])
                self._counts.backends[failure.target.name].unexamined += 1

    def next(self, targets: list[Target], may_hang: bool, slots: int) -> Failure | None:
        """The failure to shrink now: the smallest that no rule explains, or else a doubtful one.

        Anonymous failures with one signature are often different bugs, so half of the slots may
        shrink them at once. A hang waits until `may_hang`, since it holds a slot for minutes.
        """
        for failure in _smallest_first(_on(self._waiting, targets)):
            anonymous = failure.target.backend.is_anonymous(failure.verdict)
            has_room = self._alike(failure) < (max(1, slots // 2) if anonymous else 1)
            if has_room and (may_hang or failure.verdict.kind is not Kind.HANG):
                return self._start(failure, self._waiting)
        for failure in _smallest_first(_on(self._doubtful, targets)):
            if not self._alike(failure) and self._can_afford(failure):
                return self._start(failure, self._doubtful)
        return None

    def _start(self, failure: Failure, queue: list[Failure]) -> Failure:
        queue.remove(failure)
        self._running.append(failure)
        return failure

    def _alike(self, failure: Failure) -> int:
        return sum(
            other.target.name == failure.target.name and other.verdict.matches(failure.verdict)
            for other in self._running
        )

    def _can_afford(self, failure: Failure) -> bool:
        assert failure.counted
        counts = self._counts.backends[failure.target.name]
        is_new = self._counts.sightings[failure.counted.entry.id].is_new
        running = sum(f.target.name == failure.target.name for f in self._running if f.counted)
        expected = counts.repeats_s + (1 + running) * _USUAL_SHRINK_S
        return expected <= (_FRACTION_WHILE_NEW if is_new else _FRACTION) * counts.busy_s

    def needs_table(self, finding: Finding) -> bool:
        """Whether only its table can say if the finding is a bug that is known."""
        return any(table_may_decide(known, finding) for known in self._known.beside(finding))

    def conclude(self, failure: Failure, finding: Finding, spent_s: float) -> Entry | None:
        """Files an examined failure, and gives its entry if that is a new one."""
        if failure.counted:
            self._counts.sightings[failure.counted.entry.id].hits -= 1
        entry = self._file(finding, failure.profile.traits, failure.seen_s)
        self._end(failure, 0 if entry else spent_s + (0 if failure.counted else failure.spent_s))
        return entry

    def rescue(self, finding: Finding) -> None:
        """Files what a campaign had confirmed when it was killed."""
        self._file(finding, traits_of(finding), 0)

    def _file(self, finding: Finding, drawn: Traits, seen_s: float) -> Entry | None:
        with self._known.exclusively():
            if original := self._known.original_of(finding):
                self._known.absorb(original, finding, drawn)
                self._count(original, seen_s)
                return None
            entry = self._known.add(finding, drawn)
        if entry:
            self._count(entry, seen_s, is_new=True)
            state = "" if finding.shrunk else " (shrink unfinished)"
            self._notify(f"found {entry.path}{state}: {finding.signature}")
        return entry

    def _end(self, failure: Failure, wasted_s: float) -> None:
        """The rules may have changed, and now explain some of those that wait."""
        self._running.remove(failure)
        self._counts.backends[failure.target.name].repeats_s += wasted_s
        self._waiting = [f for f in self._waiting if not self._count_if_repeat(f)]

    def amend(self, entry: Entry, surveyed: Finding) -> None:
        self._counts.sightings[entry.id].entry = self._known.add_table(entry, surveyed)

    def abandon(self, failure: Failure, spent_s: float, was_tried: bool) -> None:
        """For a failure that did not repeat, or else one whose confirmation was cut short."""
        self._end(failure, spent_s if failure.counted else 0)
        if was_tried:
            self._counts.backends[failure.target.name].unconfirmed += not failure.counted
        elif not (failure.counted or self._count_if_repeat(failure)):
            self._cut_short.append(failure)

    def unfinished(self) -> list[Failure]:
        """The failures that have no answer yet."""
        failures = self._waiting + self._running + self._cut_short
        return [failure for failure in failures if not failure.counted]

    def finish(self) -> None:
        for failure in self._waiting + self._cut_short:
            self._counts.backends[failure.target.name].unexamined += 1

    def _count_if_repeat(self, failure: Failure) -> bool:
        target = failure.target
        if not (match := self._known.explain(target.platform, failure.verdict, failure.profile)):
            return False
        self._count(match.entry, failure.seen_s)
        self._counts.backends[target.name].repeats_s += failure.spent_s
        if failure.verdict.kind is not Kind.HANG and (
            self._steering.breadth(target.platform, match.rule) >= _BROAD
        ):
            self._doubtful.append(replace(failure, counted=match))
            for largest in _smallest_first(_of(self._doubtful, target.name))[_MAX_DOUBTFUL:]:
                self._doubtful.remove(largest)
        return True

    def _count(self, entry: Entry, seen_s: float, is_new: bool = False) -> None:
        sighting = Sighting(entry, is_new, seen_s)
        sighting = self._counts.sightings.setdefault(entry.id, sighting)
        sighting.first_seen_s = min(sighting.first_seen_s, seen_s)
        sighting.hits += 1


def _of(failures: list[Failure], backend: str) -> list[Failure]:
    return [failure for failure in failures if failure.target.name == backend]


def _on(failures: list[Failure], targets: list[Target]) -> list[Failure]:
    return [failure for failure in failures if replace(failure.target, tool=None) in targets]


def _smallest_first(failures: list[Failure]) -> list[Failure]:
    return sorted(failures, key=lambda failure: failure.size)
