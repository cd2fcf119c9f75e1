"""The bugs that a campaign knows, and which of them a failure repeats."""

import contextlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from fuzzer.backends.platform import Platform
from fuzzer.corpus.casefile import DamagedEntry
from fuzzer.corpus.store import Corpus
from fuzzer.findings import MAX_RULES, Entry, Finding, Rule
from fuzzer.triage import duplicates as duplicates
from fuzzer.triage.traits import Profile, Traits, fits, profile_of, traits_of
from fuzzer.verdicts import Verdict


class Match(NamedTuple):
    entry: Entry
    rule: Rule


class KnownBugs:
    def __init__(self, corpus: Corpus, notify: Callable[[str], None]) -> None:
        self._corpus, self._notify = corpus, notify
        self._entries: dict[str, Entry] = {}
        self._rules: dict[str, tuple[Rule, ...]] = {}
        self.unsaved = 0  # findings that could not be written
        for error in self._read():
            notify(f"ignoring the damaged entry {error}")

    def _read(self) -> list[DamagedEntry]:
        entries, damaged = self._corpus.read(skipping={e.path for e in self._entries.values()})
        for entry in entries:
            self._keep(entry)
        return damaged

    @contextlib.contextmanager
    def exclusively(self) -> Iterator[None]:
        """Takes in what other campaigns have saved, and keeps them from saving more."""
        with self._corpus.locked():
            self._read()
            yield

    def _keep(self, entry: Entry) -> Entry:
        self._entries[entry.id], self._rules[entry.id] = entry, duplicates.rules_of(entry.finding)
        return entry

    def _expected_on(self, platform: Platform) -> Iterator[Entry]:
        version = str(platform.release)
        for entry in self._entries.values():
            if entry.finding.backend == platform.backend and entry.finding.is_expected_on(version):
                yield entry

    def matches(self, platform: Platform) -> Iterator[Match]:
        return (Match(e, rule) for e in self._expected_on(platform) for rule in self._rules[e.id])

    def explain(self, platform: Platform, verdict: Verdict, profile: Profile) -> Match | None:
        """The most demanding of the rules that the failure fits."""
        fitting = (
            Match(entry, rule)
            for entry, rule in self.matches(platform)
            if fits(rule, profile)
            and duplicates.may_explain(entry.finding, rule, verdict, platform.arch)
            and not duplicates.hangs_otherwise(entry.finding, profile)
        )

        def closeness(match: Match) -> tuple[int, int]:
            shared = profile_of(match.entry.finding).heavy & profile.heavy
            return len(match.rule.traits or ()), len(shared)

        return max(fitting, key=closeness, default=None)

    def original_of(self, finding: Finding) -> Entry | None:
        """The entry for the same bug as a shrunk failure."""
        platform = finding.family.platform
        match = self.explain(platform, finding.verdict, profile_of(finding))
        if match and (not finding.shrunk or traits_of(finding) == set(match.rule.traits or ())):
            return match.entry
        if not finding.shrunk:
            return None
        originals = (
            entry
            for entry in self._expected_on(platform)
            if len(self._rules[entry.id]) < MAX_RULES - 1
            and duplicates.are_duplicates(entry.finding, finding)
        )
        return min(
            originals,
            key=lambda entry: len(traits_of(entry.finding) ^ traits_of(finding)),
            default=None,
        )

    def beside(self, finding: Finding) -> list[Finding]:
        """The bugs of the same release."""
        return [entry.finding for entry in self._expected_on(finding.family.platform)]

    def twin(self, finding: Finding) -> Entry | None:
        """An entry for the very same case, whatever became of it."""
        same = (e for e in self._entries.values() if e.finding.program == finding.program)
        return next((e for e in same if e.finding.new_id == finding.new_id), None)

    def add(self, finding: Finding, drawn: Traits) -> Entry | None:
        finding = replace(finding, rules=duplicates.first_rules(finding, drawn))
        try:
            return self._keep(self._corpus.add(finding))
        except OSError as error:
            self._cannot_save(finding, error)
            return None

    def copy(self, entry: Entry) -> Entry:
        return self._keep(self._corpus.copy(entry))

    def _cannot_save(self, finding: Finding, error: OSError) -> None:
        self.unsaved += 1
        record = msgspec.json.encode(finding).decode()
        self._notify(f"cannot save {finding.new_id} ({error.strerror}); its case.json: {record}")

    def add_table(self, entry: Entry, surveyed: Finding) -> Entry:
        names = "verdict", "neighbours", "control", "sanitizer"
        parts = {name: getattr(surveyed, name) for name in names}
        return self._update(entry, lambda finding: replace(finding, **parts), reports=True)

    def absorb(self, entry: Entry, variant: Finding, drawn: Traits) -> None:
        """The variant's repro is kept, in case it is another bug after all."""
        if not variant.shrunk:
            return
        if variant.new_id != entry.finding.new_id:
            try:
                self._corpus.add_variant(entry, variant)
            except OSError as error:
                self._cannot_save(variant, error)
        if duplicates.widened(entry.finding, variant, drawn) != self._rules[entry.id]:
            self._update(entry, lambda f: replace(f, rules=duplicates.widened(f, variant, drawn)))

    def put(self, entry: Entry, rule: Rule) -> None:
        """In the place of the rule that differs only in `avoid`, or else as one more."""

        def change(finding: Finding) -> Finding:
            rules = {replace(r, avoid=()): r for r in (*duplicates.rules_of(finding), rule)}
            return replace(finding, rules=tuple(rules.values())[:MAX_RULES])

        self._update(entry, change)

    def _update(
        self, entry: Entry, change: Callable[[Finding], Finding], reports: bool = False
    ) -> Entry:
        try:
            return self._keep(self._corpus.update(entry, change, reports))
        except (DamagedEntry, OSError) as error:
            self._notify(f"cannot update {entry.id}: {error}")
            return self._keep(Entry(entry.path, change(entry.finding)))
