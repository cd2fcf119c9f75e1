"""The failures of a campaign that have no answer yet, and what becomes of each."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from fuzzer.corpus.unexamined import Unexamined
from fuzzer.execution.target import Target
from fuzzer.findings import Entry, Finding
from fuzzer.reduce.investigate import finding_of
from fuzzer.reduce.neighbours import SURVEYED
from fuzzer.triage.counts import Counts, Sighting
from fuzzer.triage.evidence import has_message
from fuzzer.triage.experiments import Identified
from fuzzer.triage.failure import Failure, Suspect
from fuzzer.triage.known import KnownBugs
from fuzzer.triage.steering import Steering
from fuzzer.verdicts import Kind

_MAX_WAITING = 200  # in memory, for each backend. The rest wait on disk for the next campaign.
_MAX_DEPTH = 2  # of bugs behind one another in a case
# A group of failures is stale after so many shrinks in a row that gave no new entry. One with a
# message is stale after any shrink, since it is seldom more than one bug.
_STALE = 2


class Triage:
    def __init__(
        self,
        known: KnownBugs,
        unexamined: Unexamined,
        counts: Counts,
        notify: Callable[[str], None],
    ) -> None:
        self.known, self.steering = known, Steering(known)
        self._unexamined, self._counts, self._notify = unexamined, counts, notify
        self._waiting: list[Failure] = []
        self._running: list[Failure] = []
        self._files: dict[Failure, Path | None] = {}  # of every failure that has no answer
        self._staleness = Counter[tuple[str, ...]]()  # by group

    @property
    def unexplained(self) -> Iterator[Failure]:
        """The failures that the experiments have cleared of repeating a suspect."""
        return (failure for failure in self._waiting + self._running if failure.cleared)

    def report(self, failure: Failure) -> None:
        """Takes a failure in. It is on disk from here until it has an answer."""
        if failure.depth > _MAX_DEPTH:
            return
        if not failure.finishes and (suspect := self.known.named_by(failure)):
            self._repeats(suspect.entry_id, failure)
            return
        self._hold(failure)
        self._waiting.append(failure)
        ours = [each for each in self._waiting if each.target.name == failure.target.name]
        if len(ours) > _MAX_WAITING:
            self._waiting.remove(max(ours, key=lambda each: each.size))

    def _hold(self, failure: Failure) -> None:
        if not failure.finishes:
            record = finding_of(failure.target, failure.case, failure.verdict, shrunk=False)
            self._files[failure] = self._unexamined.keep(record)

    def _release(self, failure: Failure) -> None:
        path = self._files.pop(failure, None)
        if path and path not in self._files.values():
            self._unexamined.drop(path)

    def next_to_identify(self, targets: list[Target]) -> tuple[Failure, list[Suspect]] | None:
        """A failure that has suspects left, which a few runs may settle, and those suspects."""
        for failure in self._on(targets):
            if not failure.finishes and (suspect := self.known.named_by(failure)):
                self._waiting.remove(failure)
                self._release(failure)
                self._repeats(suspect.entry_id, failure)
            elif not failure.finishes and (suspects := self.known.suspected_of(failure)):
                return self._start(failure), suspects
        return None

    def next_to_shrink(
        self, targets: list[Target], may_hang: bool, slots: int, only_fresh: bool = False
    ) -> Failure | None:
        """The failure that is likeliest to be new for its cost.

        A fresh one has no suspect left, and its group is not stale. Failures with no message are
        often different bugs, so half of the slots may shrink a group of them at once. A hang waits
        until `may_hang`, since it holds a slot for minutes.
        """
        running = Counter(failure.group for failure in self._running)
        for failure in self._on(targets):
            is_named = has_message(failure.target.backend, failure.verdict)
            has_room = running[failure.group] < (1 if is_named else max(1, slots // 2))
            is_due = has_room and (may_hang or failure.verdict.kind is not Kind.HANG)
            if is_due and (not only_fresh or self._is_fresh(failure)):
                return self._start(failure)
        return None

    def _is_fresh(self, failure: Failure) -> bool:
        if failure.finishes:
            return True
        is_stale = self._staleness[failure.group] >= _STALE
        return not (is_stale or self.known.named_by(failure) or self.known.suspected_of(failure))

    def has_waiting(self, targets: list[Target]) -> bool:
        """Whether a failure waits for these machines, other than a hang."""
        return any(failure.verdict.kind is not Kind.HANG for failure in self._on(targets))

    def _on(self, targets: list[Target]) -> list[Failure]:
        """The waiting failures that these machines can run: by staleness, then smallest first."""
        places = {(target.name, target.toolchain) for target in targets}
        ours = (f for f in self._waiting if (f.target.name, f.target.toolchain) in places)
        return sorted(ours, key=lambda failure: (self._staleness[failure.group], failure.size))

    def _start(self, failure: Failure) -> Failure:
        self._waiting.remove(failure)
        self._running.append(failure)
        return failure

    def identified(
        self, failure: Failure, suspects: list[Suspect], found: Identified, spent_s: float
    ) -> None:
        spent_s += failure.spent_s
        if found.repeats:
            entry_id = next(each.entry_id for each in suspects if each.key == found.repeats)
            self._repeats(entry_id, replace(failure, spent_s=spent_s))
        elif found.instead:
            self.report(replace(found.instead, spent_s=spent_s))
        else:
            cleared = failure.cleared.union(suspect.key for suspect in suspects)
            self.report(
                replace(failure, cleared=cleared, fingerprint=found.fingerprint, spent_s=spent_s)
            )
        for other in found.others if found.repeats else ():
            self.report(other)
        self.settle(failure)

    def settle(self, failure: Failure) -> None:
        """Ends the work on a failure that has its answer."""
        self._running.remove(failure)
        self._release(failure)

    def give_up(self, failure: Failure) -> None:
        """Ends the work on a failure that has none. It stays on disk, for the next campaign."""
        self._running.remove(failure)

    def did_not_repeat(self, failure: Failure) -> None:
        self._counts.backends[failure.target.name].unconfirmed += not failure.finishes
        self._staleness[failure.group] += 1
        self.settle(failure)

    def conclude(
        self, failure: Failure, target: Target, finding: Finding, spent_s: float
    ) -> Entry | None:
        """Files a confirmed failure, and gives its entry if that is a new one."""
        entry = self._file(failure, target, finding, spent_s)
        if has_message(failure.target.backend, failure.verdict):
            self._staleness[failure.group] += _STALE
        else:
            self._staleness[failure.group] = 0 if entry else self._staleness[failure.group] + 1
        return entry

    def _file(
        self, failure: Failure, target: Target, finding: Finding, spent_s: float
    ) -> Entry | None:
        with self.known.exclusively():
            if failure.finishes:
                return self._finish(failure.finishes, target, finding)
            if original := self.known.original_of(target, finding):
                self.known.add_variant(original, finding)
                self._repeats(original.id, replace(failure, spent_s=failure.spent_s + spent_s))
                return None
            if not finding.shrunk and self.known.resembles_one(target, finding):
                self._hold(failure.changed(finding.program, finding.verdict))
                return None
            return self._add(finding, failure.seen_s)

    def _finish(self, entry: Entry, target: Target, finding: Finding) -> Entry | None:
        """Puts a further shrink in the place of an entry's case."""
        original = self.known.original_of(target, finding, other_than=entry.id)
        first = original and (original.finding.duplicate_of or original.id)

        def change(old: Finding) -> Finding:
            duplicate_of = old.duplicate_of or (first if first != entry.id else None)
            return structs.replace(finding.with_history_of(old), duplicate_of=duplicate_of)

        updated = self.known.update(entry, change)
        if finding.shrunk:
            self._notify(f"finished the shrink of {entry.path}: {updated.finding.standing}")
        return updated

    def rescue(self, finding: Finding) -> None:
        """Files what a campaign had confirmed when it was killed."""
        with self.known.exclusively():
            if all(
                entry.finding.program != finding.program for entry in self.known.entries.values()
            ):
                self._add(finding, 0)

    def _add(self, finding: Finding, seen_s: float) -> Entry | None:
        if entry := self.known.add(finding):
            self._count(entry, seen_s, is_new=True)
            self.steering.found(finding.family.platform, entry)
            state = "" if finding.shrunk else " (shrink unfinished)"
            self._notify(f"found {entry.path}{state}: {finding.signature}")
        return entry

    def amend(self, entry: Entry, surveyed: Finding) -> None:
        """Gives a saved entry its table."""
        parts = {name: getattr(surveyed, name) for name in SURVEYED}
        entry = self.known.update(entry, lambda finding: structs.replace(finding, **parts))
        if entry.id in self._counts.sightings:
            self._counts.sightings[entry.id].entry = entry

    def finish(self) -> None:
        for failure, path in self._files.items():
            counts = self._counts.backends[failure.target.name]
            counts.unexamined += 1
            counts.kept += [path] if path else []

    def _repeats(self, entry_id: str, failure: Failure) -> None:
        self._count(self.known.entries[entry_id], failure.seen_s)
        self._counts.backends[failure.target.name].repeats_s += failure.spent_s
        self.steering.repeated(entry_id, failure)

    def _count(self, entry: Entry, seen_s: float, is_new: bool = False) -> None:
        sighting = Sighting(entry, is_new, seen_s)
        sighting = self._counts.sightings.setdefault(entry.id, sighting)
        sighting.first_seen_s = min(sighting.first_seen_s, seen_s)
        sighting.hits += 1
