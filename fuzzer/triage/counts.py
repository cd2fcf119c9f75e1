"""What triage has made of a campaign's failures so far."""

from collections import defaultdict
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from fuzzer.findings import Entry


@dataclass
class Sighting:
    """An entry that the campaign saved or hit again."""

    entry: Entry
    is_new: bool
    first_seen_s: float
    hits: int = 0

    def as_json(self) -> dict[str, Any]:
        finding, rate = self.entry.finding, self.entry.finding.verdict.rate
        return {
            "id": self.entry.id,
            "backend": finding.backend,
            "mode": finding.mode,
            "arch": finding.arch,
            "kind": finding.verdict.kind,
            "signature": finding.signature,
            "path": str(self.entry.path),
            "first_seen_s": round(self.first_seen_s, 1),
            "shrunk": finding.shrunk,
            "hits": self.hits,
            "rate": asdict(rate) if rate else None,
        }


@dataclass
class BackendCounts:
    unconfirmed: int = 0  # failures whose repro did not fail in a fresh process
    unexamined: int = 0  # failures that the budget left no time for
    kept: list[Path] = field(default_factory=list)  # the files in which those wait
    avoided: int = 0  # cases that were drawn, and skipped for a known bug
    busy_s: float = 0.0  # over all slots
    repeats_s: float = 0.0  # the part of that which went to bugs that already had an entry


@dataclass
class Counts:
    sightings: dict[str, Sighting] = field(default_factory=dict)  # by ID
    backends: dict[str, BackendCounts] = field(default_factory=lambda: defaultdict(BackendCounts))
