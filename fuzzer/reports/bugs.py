"""A corpus as its bugs: each entry, with its duplicates folded in."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from fuzzer.findings import Entry
from fuzzer.reports.title import title
from fuzzer.verdicts import Kind

_SEVERITY = (
    *(Kind.WRONG_RESULT, Kind.RACE, Kind.CRASH, Kind.HANG),
    *(Kind.INTERNAL_ERROR, Kind.REJECTED),
)


@dataclass
class Bug:
    entry: Entry
    duplicates: list[Entry] = field(default_factory=list)

    @property
    def entries(self) -> list[Entry]:
        return [self.entry, *self.duplicates]

    @cached_property
    def titles(self) -> dict[str, str]:
        return {entry.id: title(entry.finding) for entry in self.entries}

    @property
    def title(self) -> str:
        return self.titles[self.entry.id]

    @property
    def kinds(self) -> set[Kind]:
        """One cause may show in several ways."""
        return {entry.finding.verdict.kind for entry in self.entries}

    @property
    def text(self) -> str:
        """All that a search looks in, in lower case and without the marks of code."""
        parts = [*self.titles, *self.titles.values()]
        for finding in (entry.finding for entry in self.entries):
            parts += filter(None, (finding.signature, finding.note, finding.upstream))
        return " ".join(parts).replace("`", "").lower()


def bugs_of(entries: Sequence[Entry]) -> list[Bug]:
    """The bugs by DSL, the worst kind first."""
    by_id = {entry.id: entry for entry in entries}
    originals = [(entry, _original(entry, by_id)) for entry in entries]
    bugs = {entry.path: Bug(entry) for entry, original in originals if original is entry}
    for entry, original in originals:
        if original is not entry:
            bugs[original.path].duplicates.append(entry)
    return sorted(bugs.values(), key=_place)


def _original(entry: Entry, by_id: dict[str, Entry]) -> Entry:
    """The end of its chain of duplicates. In a chain that has no end, each stands for itself."""
    seen, last = {entry.id}, entry
    while other := by_id.get(last.finding.duplicate_of or ""):
        if other.id in seen:
            return entry
        seen.add(other.id)
        last = other
    return last


def _place(bug: Bug) -> tuple[int, str, int]:
    finding = bug.entry.finding
    return finding.dsl.order, finding.backend, _SEVERITY.index(finding.verdict.kind)
