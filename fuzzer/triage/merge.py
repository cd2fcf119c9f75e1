"""Brings one corpus into another. Nothing is lost, and doing it again changes nothing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from fuzzer.corpus import layout, records
from fuzzer.corpus.casefile import DamagedEntry
from fuzzer.corpus.pending import Pending
from fuzzer.corpus.store import Corpus, readable_variants
from fuzzer.findings import MAX_RULES, Entry, Finding
from fuzzer.triage.duplicates import are_duplicates


@dataclass(frozen=True)
class Incoming:
    """A corpus to bring in, as it has been read."""

    root: Path
    entries: Sequence[Entry]
    pending: Sequence[Entry]  # the path of each is that of its record
    damaged: Sequence[DamagedEntry]

    @classmethod
    def read(cls, root: Path) -> "Incoming":
        corpus = Corpus(root)
        (entries, damaged), (pending, unreadable) = corpus.read(), Pending(corpus).read()
        return cls(root, entries, pending, damaged + unreadable)


def merge(source: Incoming, corpus: Corpus, notify: Callable[[str], None]) -> list[Entry]:
    """Gives the entries that it added."""
    with corpus.locked():
        merger = _Merger(source, corpus, notify)
        # An original goes before its duplicates, which must learn its ID here.
        for entry in sorted(source.entries, key=lambda entry: bool(entry.finding.duplicate_of)):
            merger.take(entry)
        for entry in source.pending:
            merger.take_pending(entry)
        for path in sorted(path for pattern in layout.LOOSE for path in source.root.glob(pattern)):
            corpus.copy_if_lacking(path, corpus.root / path.relative_to(source.root))
    return merger.added


class _Merger:
    def __init__(self, source: Incoming, corpus: Corpus, notify: Callable[[str], None]) -> None:
        self._theirs, self._corpus, self._notify = source.entries, corpus, notify
        self._here = {entry.path: entry for entry in corpus.read()[0]}
        self._ids: dict[str, str] = {}  # here, by the source's
        self.added: list[Entry] = []

    def take(self, entry: Entry) -> None:
        finding = entry.finding
        if original := self._ids.get(finding.duplicate_of or ""):
            finding = replace(finding, duplicate_of=original)
        if home := self._twin(entry):
            self._join(home, entry, finding)
        elif home := self._same_bug(entry):
            self._fold(home, entry)
        else:
            home = self._add(self._corpus.copy(entry, finding))
        self._ids[entry.id] = home.id

    def take_pending(self, entry: Entry) -> None:
        """A finding whose campaign was killed during its shrink becomes an unshrunk entry."""
        if home := self._holder(entry.finding, list(self._here.values())):
            self._notify(f"{entry.path}: already here as {home.id}")
        else:
            self._add(self._corpus.add(entry.finding))

    def _add(self, entry: Entry) -> Entry:
        self._here[entry.path] = entry
        self.added.append(entry)
        self._notify(f"added {entry.path}: {entry.finding.signature}")
        return entry

    def _twin(self, entry: Entry) -> Entry | None:
        """The same entry, under its own ID or else under one that no other entry lays claim to."""
        twins = [own for own in self._here.values() if _are_twins(own, entry)]
        namesakes = [own for own in twins if own.id == entry.id]
        unclaimed = (
            own
            for own in twins
            if not any(other.id == own.id and _are_twins(own, other) for other in self._theirs)
        )
        return next(iter(namesakes), None) or next(unclaimed, None)

    def _same_bug(self, entry: Entry) -> Entry | None:
        """The entry to fold it into. One that anybody has worked on, or named, stays an entry."""
        finding = entry.finding
        is_named = any(other.finding.duplicate_of == entry.id for other in self._theirs)
        if is_named or records.has_history(finding):
            return None
        # What the source holds apart it has told apart, with a compiler at hand.
        strangers = [
            own
            for own in self._here.values()
            if own.finding.backend == finding.backend
            and not any(_are_twins(own, other) for other in self._theirs)
        ]
        originals = (
            own
            for own in strangers
            if own.finding.shrunk
            and finding.shrunk
            and own.finding.is_expected_on(finding.version)
            and are_duplicates(own.finding, finding)
        )
        return self._holder(finding, strangers) or next(originals, None)

    @staticmethod
    def _holder(finding: Finding, entries: Sequence[Entry]) -> Entry | None:
        """The entry that has this very case, as its own or as a variant."""
        for entry in entries:
            forms = entry.finding, *readable_variants(entry)
            if any(records.is_same_case(form, finding) for form in forms):
                return entry
        return None

    def _join(self, home: Entry, entry: Entry, finding: Finding) -> None:
        if self._would_circle(home, finding):
            finding = replace(finding, duplicate_of=None)
        joined = records.joined(home.finding, finding)
        self._corpus.copy_extras(entry, home)
        said = f"{entry.path}: already here as {home.id}"
        for record in (home.finding, finding):
            if left := records.left_out(record, joined):
                self._corpus.keep_variant(home, record, entry.id)
                said += f"; a record with another {' and '.join(left)} is among its variants"
        self._rewrite(home, joined)
        self._notify(said)

    def _would_circle(self, home: Entry, finding: Finding) -> bool:
        """Whether the original that the source names is, here, this entry or its duplicate."""
        kin = (own.id for own in self._here.values() if own.finding.duplicate_of == home.id)
        return finding.duplicate_of in (home.id, *kin)

    def _fold(self, home: Entry, entry: Entry) -> None:
        self._corpus.copy_extras(entry, home)
        self._corpus.keep_variant(home, entry.finding, entry.id)
        rules = tuple(dict.fromkeys(home.finding.rules + entry.finding.rules))[:MAX_RULES]
        self._rewrite(home, replace(home.finding, rules=rules))
        self._notify(f"{entry.path}: already here as {home.id}, which has it as a variant")

    def _rewrite(self, home: Entry, finding: Finding) -> None:
        if finding != home.finding:
            self._here[home.path] = Entry(home.path, finding)
            is_visible = replace(finding, rules=home.finding.rules) != home.finding
            self._corpus.rewrite(self._here[home.path], reports=is_visible)


def _are_twins(first: Entry, second: Entry) -> bool:
    """Whether they are one entry. `shrink` changes its case, but not its ID or its date."""
    ours, theirs = first.finding, second.finding
    origins = (first.id, ours.backend, ours.found), (second.id, theirs.backend, theirs.found)
    return origins[0] == origins[1] or records.is_same_case(ours, theirs)
