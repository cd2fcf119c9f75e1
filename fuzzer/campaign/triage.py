"""Decides which failures are worth a shrink, and which findings are worth an entry."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from fuzzer.campaign.known import KnownBugs, Match
from fuzzer.campaign.tally import Sighting, Tally
from fuzzer.execution.target import Target
from fuzzer.families.scope import Drawn
from fuzzer.findings.corpus import Entry
from fuzzer.findings.finding import Finding
from fuzzer.findings.kinship import has_table
from fuzzer.findings.traits import Profile
from fuzzer.verdicts import Kind, Verdict

_MAX_WAITING, _MAX_DOUBTFUL = 200, 20  # for each backend
_BROAD = 0.1  # a rule that this share of all cases fit is weak evidence of a repeat
# Doubtful repeats are shrunk while all repeats take less than this of a backend's time. Early on
# that is how a second bug with the same message comes to light. Later runs are to stay quiet.
_SHARE_WHILE_NEW, _SHARE = 0.2, 0.03
_USUAL_SHRINK_S = 60.0


@dataclass(frozen=True, eq=False)
class Failure:
    target: Target
    drawn: Drawn
    verdict: Verdict
    profile: Profile
    seen_s: float
    spent_s: float  # of lanes' time, so far
    counted: Match | None = None  # as a repeat already

    @cached_property
    def size(self) -> tuple[float, ...]:
        return self.target.family(self.drawn.case).size(self.drawn.case)


class Triage:
    def __init__(self, known: KnownBugs, tally: Tally, notify: Callable[[str], None]) -> None:
        self._known, self._tally, self._notify = known, tally, notify
        self._waiting: list[Failure] = []
        self._doubtful: list[Failure] = []
        self._running: list[Failure] = []

    def report(self, failure: Failure) -> None:
        if not self._count_if_repeat(failure):
            self._waiting.append(failure)
            ours = _smallest_first(self._waiting, failure.target.name)
            if len(ours) > _MAX_WAITING:
                self._waiting.remove(ours[-1])
                self._tally.backends[failure.target.name].unexamined += 1

    def next(self, backend: str, may_hang: bool, lanes: int) -> Failure | None:
        """The failure to shrink now: the smallest that no rule explains, or else a doubtful one.

        Anonymous failures with one signature are often different bugs, so half of the lanes may
        shrink them at once. A hang waits until `may_hang`, since it holds a lane for minutes.
        """
        for failure in _smallest_first(self._waiting, backend):
            anonymous = failure.target.backend.is_anonymous(failure.verdict)
            has_room = self._alike(failure) < (max(1, lanes // 2) if anonymous else 1)
            if has_room and (may_hang or failure.verdict.kind is not Kind.HANG):
                return self._start(failure, self._waiting)
        for failure in _smallest_first(self._doubtful, backend):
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
        tally = self._tally.backends[failure.target.name]
        is_new = self._tally.sightings[failure.counted.entry.id].is_new
        running = sum(f.target.name == failure.target.name for f in self._running if f.counted)
        expected = tally.repeats_s + (1 + running) * _USUAL_SHRINK_S
        return expected <= (_SHARE_WHILE_NEW if is_new else _SHARE) * tally.busy_s

    def needs_table(self, failure: Failure, finding: Finding) -> bool:
        """Whether only its table can say if the finding is a bug that is known."""
        kin = self._known.kin(failure.target, finding) if finding.shrunk else None
        return kin is not None and has_table(kin.finding) and kin.finding.traits != finding.traits

    def conclude(self, failure: Failure, finding: Finding | None, spent_s: float) -> Entry | None:
        """The entry, if it is a new one."""
        if finding is None:
            self._tally.backends[failure.target.name].unconfirmed += not failure.counted
            self._end(failure, spent_s if failure.counted else 0)
            return None
        if failure.counted:
            self._tally.sightings[failure.counted.entry.id].hits -= 1
        if kin := self._known.kin(failure.target, finding):
            self._known.absorb(kin, finding, failure.profile.traits)
            self._count(kin, failure)
            self._end(failure, spent_s + (0 if failure.counted else failure.spent_s))
            return None
        entry = self._known.add(finding, failure.profile.traits)
        self._count(entry, failure, is_new=True)
        state = "" if finding.shrunk else " (shrink unfinished)"
        self._notify(f"found {entry.path}{state}: {finding.signature}")
        self._end(failure, 0)
        return entry

    def _end(self, failure: Failure, wasted_s: float) -> None:
        """The rules may have changed, and now explain some of those that wait."""
        self._running.remove(failure)
        self._tally.backends[failure.target.name].repeats_s += wasted_s
        self._waiting = [f for f in self._waiting if not self._count_if_repeat(f)]

    def amend(self, entry: Entry, surveyed: Finding) -> None:
        self._tally.sightings[entry.id].entry = self._known.add_table(entry, surveyed)

    def abandon(self, failure: Failure, spent_s: float) -> None:
        self._end(failure, spent_s if failure.counted else 0)
        if not (failure.counted or self._count_if_repeat(failure)):
            self._tally.backends[failure.target.name].unexamined += 1

    def finish(self) -> None:
        for failure in self._waiting:
            self._tally.backends[failure.target.name].unexamined += 1

    def _count_if_repeat(self, failure: Failure) -> bool:
        target = failure.target
        if not (match := self._known.explain(target, failure.verdict, failure.profile)):
            return False
        self._count(match.entry, failure)
        self._tally.backends[target.name].repeats_s += failure.spent_s
        if failure.verdict.kind is not Kind.HANG and (
            self._known.breadth(target, match.rule) >= _BROAD
        ):
            self._doubtful.append(replace(failure, counted=match))
            for largest in _smallest_first(self._doubtful, target.name)[_MAX_DOUBTFUL:]:
                self._doubtful.remove(largest)
        return True

    def _count(self, entry: Entry, failure: Failure, is_new: bool = False) -> None:
        sighting = Sighting(entry, is_new, failure.seen_s)
        sighting = self._tally.sightings.setdefault(entry.id, sighting)
        sighting.first_seen_s = min(sighting.first_seen_s, failure.seen_s)
        sighting.hits += 1


def _smallest_first(failures: list[Failure], backend: str) -> list[Failure]:
    return sorted((f for f in failures if f.target.name == backend), key=lambda f: f.size)
