"""Decides which failures are worth a shrink, and which findings are worth an entry."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from fuzzer.campaign.tally import Sighting, Tally
from fuzzer.execution.target import Target
from fuzzer.families.scope import Drawn
from fuzzer.findings.corpus import Corpus, Entry
from fuzzer.findings.finding import Finding
from fuzzer.verdicts import Kind, Verdict
from strategies.cases import Case

_MAX_WAITING = 200  # for each backend; the smallest are kept


@dataclass(frozen=True, eq=False)
class Failure:
    target: Target
    drawn: Drawn
    verdict: Verdict
    seen_s: float

    @cached_property
    def size(self) -> tuple[float, ...]:
        return self.target.family(self.drawn.case).size(self.drawn.case)


class Triage:
    def __init__(self, corpus: Corpus, tally: Tally, notify: Callable[[str], None]) -> None:
        self._corpus, self._tally, self._notify = corpus, tally, notify
        self._entries, damaged = corpus.read()
        for error in damaged:
            notify(f"ignoring the damaged entry {error}")
        self._waiting: list[Failure] = []
        self._running: list[Failure] = []

    def report(self, failure: Failure) -> None:
        self._waiting.append(failure)
        ours = self._waiting_for(failure.target.name)
        if len(ours) > _MAX_WAITING:
            self._settle(ours[-1])

    def next(
        self, backend: str, has_spare_time: bool, may_hang: bool, lanes: int
    ) -> Failure | None:
        """The smallest failure to shrink now.

        Anonymous failures with one signature may be different bugs. So half of the lanes may
        shrink them at once, and one that resembles a finding of this campaign is shrunk when
        there is time to spare. Older entries are trusted, which keeps a repeated run quiet.
        A hang waits until `may_hang`, since it holds a lane for minutes.
        """
        for failure in self._waiting_for(backend):
            anonymous = failure.target.backend.is_anonymous(failure.verdict)
            alike = sum(
                other.target.name == backend and other.verdict.matches(failure.verdict)
                for other in self._running
            )
            if alike >= (max(1, lanes // 2) if anonymous else 1):
                continue
            known = self._explanation(failure, failure.drawn.case)
            if failure.verdict.kind is Kind.HANG and not (known or may_hang):
                continue
            doubtful = anonymous and any(known is found.entry for found in self._tally.new)
            if known and not (doubtful and has_spare_time and not alike):
                self._settle(failure)
                continue
            self._waiting.remove(failure)
            self._running.append(failure)
            return failure
        return None

    def conclude(self, failure: Failure, finding: Finding | None) -> Entry | None:
        """The entry, if it is a new one."""
        self._running.remove(failure)
        if finding is None:
            self._tally.backends[failure.target.name].unconfirmed += 1
        elif entry := self._explanation(failure, finding.program):
            self._count(entry, failure)
        else:
            entry = self._corpus.add(finding)
            self._entries.append(entry)
            self._count(entry, failure, is_new=True)
            state = "" if finding.shrunk else " (shrink unfinished)"
            self._notify(f"found {entry.path}{state}: {finding.signature}")
            return entry
        return None

    def amend(self, entry: Entry, finding: Finding) -> None:
        amended = Entry(entry.path, finding)
        self._corpus.rewrite(amended)
        self._entries[self._entries.index(entry)] = amended
        self._tally.sightings[entry.id].entry = amended

    def abandon(self, failure: Failure) -> None:
        self._running.remove(failure)
        self._count_unshrunk(failure)

    def finish(self) -> None:
        for failure in list(self._waiting):
            self._settle(failure)

    def _waiting_for(self, backend: str) -> list[Failure]:
        ours = (failure for failure in self._waiting if failure.target.name == backend)
        return sorted(ours, key=lambda failure: failure.size)

    def _settle(self, failure: Failure) -> None:
        self._waiting.remove(failure)
        self._count_unshrunk(failure)

    def _count_unshrunk(self, failure: Failure) -> None:
        if entry := self._explanation(failure, failure.drawn.case):
            self._count(entry, failure)
        else:
            self._tally.backends[failure.target.name].unexamined += 1

    def _explanation(self, failure: Failure, case: Case) -> Entry | None:
        """Of the entries that look like the failure, the one that has most in common with it."""
        target = failure.target
        version = target.versions[target.backend.distribution]
        alike = (
            entry
            for entry in self._entries
            if entry.finding.backend == target.name
            and entry.finding.is_expected_on(version)
            and entry.finding.explains(failure.verdict, case, target.arch)
        )
        return max(alike, key=lambda entry: len(entry.finding.features), default=None)

    def _count(self, entry: Entry, failure: Failure, is_new: bool = False) -> None:
        sighting = Sighting(entry, is_new, failure.seen_s)
        sighting = self._tally.sightings.setdefault(entry.id, sighting)
        sighting.first_seen_s = min(sighting.first_seen_s, failure.seen_s)
        sighting.hits += 1
