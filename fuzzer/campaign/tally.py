"""What a campaign has done so far."""

import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from fuzzer.backends.backend import Mode
from fuzzer.campaign.coverage import Coverage
from fuzzer.execution.target import Target
from fuzzer.findings.corpus import Entry
from fuzzer.verdicts import Kind, Verdict


@dataclass
class BackendTally:
    targets: list[Target]
    coverage: Coverage
    verdicts: Counter[Kind] = field(default_factory=Counter)
    reasons: Counter[tuple[Kind, str]] = field(default_factory=Counter)  # of what did not run
    unconfirmed: int = 0  # failures whose repro did not fail in a fresh process
    unexamined: int = 0  # failures that the budget left no time for

    @property
    def mode(self) -> Mode:
        return self.targets[0].mode

    @property
    def cases(self) -> int:
        return self.verdicts.total()

    @property
    def failed(self) -> int:
        return sum(count for kind, count in self.verdicts.items() if kind.is_failure)

    @property
    def values_checked(self) -> int:
        checked = self.verdicts[Kind.PASS] + self.verdicts[Kind.WRONG_RESULT]
        return 0 if self.mode is Mode.COMPILE else checked

    @property
    def compiled_not_run(self) -> int:
        return self.verdicts[Kind.PASS] if self.mode is Mode.COMPILE else 0

    def count(self, verdict: Verdict, covered: frozenset[str]) -> None:
        self.coverage.cases.update(covered)
        self.verdicts[verdict.kind] += 1
        if verdict.kind in (Kind.REJECTED, Kind.ENVIRONMENT):
            self.reasons[verdict.kind, verdict.signature] += 1

    def as_json(self) -> dict[str, Any]:
        return {
            "mode": self.mode,
            "archs": [target.arch for target in self.targets if target.arch],
            "toolchain": self.targets[0].versions,
            "cases": self.cases,
            "values_checked": self.values_checked,
            "compiled_not_run": self.compiled_not_run,
            "verdicts": {kind: self.verdicts[kind] for kind in Kind},
            "unconfirmed": self.unconfirmed,
            "unexamined": self.unexamined,
            "coverage": self.coverage.as_json(),
        }


@dataclass
class Sighting:
    entry: Entry
    is_new: bool
    first_seen_s: float
    hits: int = 0

    def as_json(self) -> dict[str, Any]:
        finding = self.entry.finding
        return {
            "id": self.entry.id,
            "backend": finding.backend,
            "mode": finding.mode,
            "kind": finding.verdict.kind,
            "signature": finding.signature,
            "path": str(self.entry.path),
            "first_seen_s": round(self.first_seen_s, 1),
            "shrunk": finding.shrunk,
            "hits": self.hits,
        }


@dataclass
class Tally:
    seed: int
    started: float = field(default_factory=time.monotonic)
    backends: dict[str, BackendTally] = field(default_factory=dict)
    sightings: dict[str, Sighting] = field(default_factory=dict)  # by ID
    shrinking: int = 0

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.started

    @property
    def cases(self) -> int:
        return sum(backend.cases for backend in self.backends.values())

    @property
    def new(self) -> list[Sighting]:
        return [sighting for sighting in self.sightings.values() if sighting.is_new]

    def total(self, kind: Kind) -> int:
        return sum(backend.verdicts[kind] for backend in self.backends.values())

    def as_json(self) -> dict[str, Any]:
        backends = self.backends.values()
        return {
            "seed": self.seed,
            "cases": self.cases,
            "passed": self.total(Kind.PASS),
            "rejected": self.total(Kind.REJECTED),
            "values_checked": sum(backend.values_checked for backend in backends),
            "compiled_not_run": sum(backend.compiled_not_run for backend in backends),
            "elapsed_s": round(self.elapsed, 1),
            "backends": {name: backend.as_json() for name, backend in self.backends.items()},
            "findings": [sighting.as_json() for sighting in self.new],
            "known": [s.as_json() for s in self.sightings.values() if not s.is_new],
        }
