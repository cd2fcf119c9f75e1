"""What a campaign has done so far."""

import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from fuzzer.backends.platform import Mode
from fuzzer.execution.target import Target
from fuzzer.search.coverage import Coverage
from fuzzer.search.scope import catalogue
from fuzzer.triage.counts import BackendCounts, Counts, Sighting
from fuzzer.verdicts import Kind, Verdict


@dataclass
class ModeTally:
    """One mode of one backend."""

    mode: Mode
    archs: list[str]
    verdicts: Counter[Kind] = field(default_factory=Counter)

    @property
    def values_checked(self) -> int:
        checked = self.verdicts[Kind.PASS] + self.verdicts[Kind.WRONG_RESULT]
        return 0 if self.mode is Mode.COMPILE else checked

    @property
    def compiled_not_run(self) -> int:
        return self.verdicts[Kind.PASS if self.mode is Mode.COMPILE else Kind.NOT_RUN]

    @property
    def failed(self) -> int:
        return sum(count for kind, count in self.verdicts.items() if kind.is_failure)


def _counts(modes: Iterable[ModeTally]) -> dict[str, Any]:
    modes = list(modes)
    return {
        "cases": sum(mode.verdicts.total() for mode in modes),
        "values_checked": sum(mode.values_checked for mode in modes),
        "compiled_not_run": sum(mode.compiled_not_run for mode in modes),
        "verdicts": {kind: sum(mode.verdicts[kind] for mode in modes) for kind in Kind},
    }


class BackendTally:
    def __init__(self, triage: BackendCounts) -> None:
        self.triage = triage
        self.targets: list[Target] = []
        self.coverage = Coverage({})
        self.modes: dict[Mode, ModeTally] = {}
        self.reasons: Counter[tuple[Kind, str]] = Counter()  # of what did not run
        self.sanitized: Counter[Kind] = Counter()  # the sanitizer's verdicts on passing cases

    def add(self, targets: list[Target]) -> None:
        self.targets = sorted([*self.targets, *targets], key=lambda t: list(Mode).index(t.mode))
        self.coverage.catalogue = catalogue(target.platform for target in self.targets)
        self.modes = {t.mode: self.modes.get(t.mode, ModeTally(t.mode, [])) for t in self.targets}
        for mode in self.modes.values():
            archs = (t.arch for t in self.targets if t.mode is mode.mode and t.arch)
            mode.archs = list(dict.fromkeys(archs))

    @property
    def cases(self) -> int:
        return sum(mode.verdicts.total() for mode in self.modes.values())

    @property
    def failed(self) -> int:
        return sum(mode.failed for mode in self.modes.values())

    def count(
        self, mode: Mode, verdict: Verdict, covered: frozenset[str], sanitized: Verdict | None
    ) -> None:
        self.coverage.cases.update(covered)
        self.modes[mode].verdicts[verdict.kind] += 1
        if verdict.kind in (Kind.REJECTED, Kind.ENVIRONMENT, Kind.NOT_RUN):
            self.reasons[verdict.kind, verdict.signature] += 1
        if sanitized:
            self.sanitized[sanitized.kind] += 1

    def as_json(self) -> dict[str, Any]:
        strongest = next(iter(self.modes.values()))
        return {
            "mode": strongest.mode,
            "archs": strongest.archs,
            "toolchain": self.targets[0].versions,
            **_counts(self.modes.values()),
            "modes": {m.mode: {"archs": m.archs, **_counts([m])} for m in self.modes.values()},
            "sanitized": self.sanitized,
            "unconfirmed": self.triage.unconfirmed,
            "unexamined": self.triage.unexamined,
            "kept": list(map(str, self.triage.kept)),
            "avoided": self.triage.avoided,
            "busy_s": round(self.triage.busy_s, 1),
            "repeats_s": round(self.triage.repeats_s, 1),
            "coverage": self.coverage.as_json(),
        }


@dataclass
class Tally:
    seed: int
    started: float = field(default_factory=time.monotonic)
    backends: dict[str, BackendTally] = field(default_factory=dict)
    triage: Counts = field(default_factory=Counts)
    refusals: dict[str, Sighting] = field(default_factory=dict)  # that are kept, by ID
    shrinking: int = 0
    start_up_s: float = 0.0  # until the first case was handed out
    unsaved: int = 0  # findings for which the corpus had no room

    def add(self, targets: list[Target]) -> None:
        self.start_up_s = self.start_up_s or self.elapsed
        name = targets[0].name
        self.backends.setdefault(name, BackendTally(self.triage.backends[name])).add(targets)

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.started

    @property
    def cases(self) -> int:
        return sum(backend.cases for backend in self.backends.values())

    @property
    def new(self) -> list[Sighting]:
        return [sighting for sighting in self.triage.sightings.values() if sighting.is_new]

    def as_json(self) -> dict[str, Any]:
        counts = _counts(mode for b in self.backends.values() for mode in b.modes.values())
        verdicts = counts.pop("verdicts")
        return {
            "seed": self.seed,
            **counts,
            "passed": verdicts[Kind.PASS],
            "rejected": verdicts[Kind.REJECTED],
            "elapsed_s": round(self.elapsed, 1),
            "start_up_s": round(self.start_up_s, 1),
            "backends": {name: backend.as_json() for name, backend in self.backends.items()},
            "findings": [sighting.as_json() for sighting in self.new],
            "known": [s.as_json() for s in self.triage.sightings.values() if not s.is_new],
            "refusals": [s.as_json() | {"new": s.is_new} for s in self.refusals.values()],
        }
