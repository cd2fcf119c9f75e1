"""The bugs that a campaign knows: its corpus's entries, and their variants."""

import contextlib
import dataclasses
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

import msgspec
from msgspec.structs import replace

from fuzzer.backends.platform import Platform
from fuzzer.corpus.casefile import DamagedEntry
from fuzzer.corpus.store import Corpus, variants_of
from fuzzer.execution.target import Target
from fuzzer.findings import MAX_RULES, Entry, Finding, Rule
from fuzzer.triage.duplicates import are_duplicates, is_stall
from fuzzer.triage.evidence import (
    evidence_of,
    fail_alike,
    has_message,
    is_silent,
    is_specific,
)
from fuzzer.triage.experiments import Observations
from fuzzer.triage.failure import Failure, Suspect
from fuzzer.verdicts import Kind, Verdict

# Each variant is one more suspect for every failure, and one more file for people to review.
_MAX_VARIANTS = 12


class KnownBugs:
    def __init__(self, corpus: Corpus, notify: Callable[[str], None]) -> None:
        self._corpus, self._notify = corpus, notify
        self.entries: dict[str, Entry] = {}
        self.observations: Observations = {}
        self.unsaved = 0  # findings that could not be written
        self._variants: dict[str, list[Finding]] = {}
        self._suspects: dict[tuple[str, str], list[Suspect]] = {}  # by backend and release
        for error in self._read():
            notify(f"ignoring the damaged entry {error}")

    def _read(self) -> list[DamagedEntry]:
        entries, damaged = self._corpus.read(skipping={e.path for e in self.entries.values()})
        for entry in entries:
            self._keep(entry)
            try:
                self._variants[entry.id] = variants_of(entry)
            except DamagedEntry as error:
                damaged.append(error)
        return damaged

    @contextlib.contextmanager
    def exclusively(self) -> Iterator[None]:
        """Takes in what other campaigns have saved, and keeps them from saving more."""
        with self._corpus.locked():
            self._read()
            yield

    def _keep(self, entry: Entry) -> Entry:
        self.entries[entry.id] = entry
        self._variants.setdefault(entry.id, [])
        self._suspects.clear()
        return entry

    def expected_on(self, platform: Platform) -> Iterator[Entry]:
        version = str(platform.release)
        for entry in self.entries.values():
            if entry.finding.backend == platform.backend and entry.finding.is_expected_on(version):
                yield entry

    def suspects(self, platform: Platform) -> list[Suspect]:
        """Every saved case of the bugs that this release has."""
        key = platform.backend, str(platform.release)
        if key not in self._suspects:
            bugs: dict[str, list[Suspect]] = defaultdict(list)
            for entry in self.expected_on(platform):
                for at, finding in enumerate((entry.finding, *self._variants[entry.id])):
                    name = f"{entry.id}/{at}/{finding.new_id}"
                    suspect = Suspect(name, entry.id, finding, evidence_of(finding))
                    bugs[entry.finding.duplicate_of or entry.id].append(suspect)
            self._suspects[key] = [each for bug in bugs.values() for each in _generalised(bug)]
        return self._suspects[key]

    def cures(self, platform: Platform) -> Counter[str]:
        """How many of the saved cases each setting cures."""
        tables = (suspect.evidence.cured_by for suspect in self.suspects(platform))
        return Counter(name for table in tables for name, cures in table.items() if cures)

    def _of_its_kind(self, target: Target, verdict: Verdict) -> Iterator[Suspect]:
        for suspect in self.suspects(target.platform):
            known = suspect.finding
            if known.verdict.kind is verdict.kind or fail_alike(known.verdict, verdict):
                yield suspect

    def named_by(self, failure: Failure) -> Suspect | None:
        """The suspect that a failure repeats for certain, without any experiment."""
        for suspect in self._of_its_kind(failure.target, failure.verdict):
            if suspect.finding.verdict.matches(failure.verdict) and (
                suspect.finding.program == failure.case
                or is_specific(failure.target.backend, failure.verdict)
            ):
                return suspect
        return None

    def suspected_of(self, failure: Failure) -> list[Suspect]:
        """The suspects that a failure has yet to be held against, the likeliest first."""

        def is_possible(suspect: Suspect) -> bool:
            known = suspect.finding
            if suspect.key in failure.cleared or not known.shrunk:
                return False
            if known.verdict.kind is Kind.CRASH or known.fingerprint:
                return True  # its fingerprint may match, whatever its case has
            return (
                known.family.name == failure.family.name
                and suspect.evidence.trigger <= failure.traits
                and is_stall(known) == failure.stalled
                and not known.passes_on(failure.target.arch)
            )

        def unlikeliness(suspect: Suspect) -> tuple[bool, bool, int]:
            trigger = suspect.evidence.trigger
            is_worded_alike = suspect.finding.verdict.matches(failure.verdict)
            return not is_worded_alike, not suspect.evidence.core, -len(trigger)

        possible = filter(is_possible, self._of_its_kind(failure.target, failure.verdict))
        return sorted(possible, key=unlikeliness)

    def related_to(self, target: Target, finding: Finding) -> list[Suspect]:
        """The suspects that a shrunk failure could be a duplicate of, the closest first."""
        traits = evidence_of(finding).traits

        def is_related(suspect: Suspect) -> bool:
            trigger = suspect.evidence.trigger
            return finding.verdict.kind is Kind.CRASH or bool(trigger & traits) or not trigger

        related = filter(is_related, self._of_its_kind(target, finding.verdict))
        return sorted(related, key=lambda suspect: len(suspect.evidence.traits ^ traits))

    def original_of(self, target: Target, finding: Finding, other_than: str = "") -> Entry | None:
        """The entry for the same bug as a shrunk failure."""
        related = self.related_to(target, finding)
        for suspect in (*related, *self._of_its_kind(target, finding.verdict)):
            known, verdict = suspect.finding, None
            if seen := self.observations.get((suspect.key, target)):
                known = replace(known, fingerprint=seen.fingerprint, toolchain=finding.toolchain)
                verdict = seen.verdict
            if suspect.entry_id != other_than and are_duplicates(known, finding, verdict):
                return self.entries[suspect.entry_id]
        return None

    def resembles_one(self, target: Target, finding: Finding) -> bool:
        """Whether a failure that is not yet shrunk might shrink to a known bug."""
        traits = evidence_of(finding).traits
        return any(
            suspect.evidence.core & traits or suspect.evidence.trigger <= traits
            for suspect in self._of_its_kind(target, finding.verdict)
            if is_silent(finding.verdict) or suspect.finding.verdict.matches(finding.verdict)
        )

    def add(self, finding: Finding) -> Entry | None:
        try:
            return self._keep(self._corpus.add(finding))
        except OSError as error:
            self._cannot_save(finding, error)
            return None

    def add_variant(self, entry: Entry, variant: Finding) -> None:
        """Keeps another form of the entry's bug: it may be another bug after all."""
        variants = self._variants[entry.id]
        is_known = variant.new_id in (each.new_id for each in (entry.finding, *variants))
        if variant.shrunk and not is_known and len(variants) < _MAX_VARIANTS:
            try:
                self._corpus.add_variant(entry, variant)
            except OSError as error:
                self._cannot_save(variant, error)
            variants.append(variant)
            self._suspects.clear()

    def _cannot_save(self, finding: Finding, error: OSError) -> None:
        self.unsaved += 1
        record = msgspec.json.encode(finding).decode()
        self._notify(f"cannot save {finding.new_id} ({error.strerror}); its case.json: {record}")

    def put(self, entry: Entry, rule: Rule) -> None:
        """Saves a rule, in the place of the one with the same traits or else as one more."""

        def change(finding: Finding) -> Finding:
            rules = {(each.family, each.traits): each for each in (*finding.rules, rule)}
            return replace(finding, rules=tuple(rules.values())[-MAX_RULES:])

        self.update(entry, change, reports=False)

    def update(
        self, entry: Entry, change: Callable[[Finding], Finding], reports: bool = True
    ) -> Entry:
        try:
            return self._keep(self._corpus.update(entry, change, reports))
        except (DamagedEntry, OSError) as error:
            self._notify(f"cannot update {entry.id}: {error}")
            return self._keep(Entry(entry.path, change(entry.finding)))


def _generalised(bug: list[Suspect]) -> Iterator[Suspect]:
    """The cases of one bug. Where two have one message, only what they share is its trigger."""
    for suspect in bug:
        known, trigger = suspect.finding, suspect.evidence.trigger
        for other in bug if has_message(known.dsl, known.verdict) else ():
            common = trigger & other.evidence.traits
            if other.finding.verdict.matches(known.verdict) and known.family.core(common):
                trigger = common
        core = known.family.core(trigger)
        evidence = dataclasses.replace(suspect.evidence, trigger=trigger, core=core)
        yield dataclasses.replace(suspect, key=f"{suspect.key}/{len(trigger)}", evidence=evidence)
