"""A failing case on its way through triage, and the known cases that it is held against."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from fuzzer.backends.family import Family
from fuzzer.backends.registry import family_of
from fuzzer.execution.target import Target
from fuzzer.findings import Entry, Finding
from fuzzer.triage.evidence import Evidence, Traits, has_message
from fuzzer.verdicts import Verdict
from strategies.case import Case


@dataclass(frozen=True)
class Suspect:
    """A saved case that a failure may repeat: that of an entry, or of one of its variants."""

    key: str
    entry_id: str
    finding: Finding
    evidence: Evidence


@dataclass(frozen=True, eq=False)
class Failure:
    target: Target
    case: Case
    verdict: Verdict
    traits: Traits
    stalled: bool = False  # it compiles at once, and then its launch on the GPU times out
    seen_s: float = 0.0
    spent_s: float = 0.0  # of slots' time, so far
    cleared: frozenset[str] = frozenset()  # the keys of the suspects that it does not repeat
    fingerprint: tuple[str, ...] | None = None  # None until it is taken
    depth: int = 0  # how many failures it was found behind
    finishes: Entry | None = None  # the entry whose unfinished shrink it is

    @property
    def family(self) -> Family[Any]:
        return family_of(self.case, self.target.platform)

    @cached_property
    def size(self) -> int:
        """The length of its source, which foretells the cost of a shrink in any family."""
        return len(self.family.emit(self.case).text)

    @cached_property
    def group(self) -> tuple[str, ...]:
        """The same for failures that look alike: with one message, or with none in one family."""
        family = "" if has_message(self.target.backend, self.verdict) else self.family.name
        return self.target.name, self.verdict.kind, self.verdict.gist, family

    def changed(self, case: Case, verdict: Verdict, depth: int = 0) -> "Failure":
        """The failure of a case that was made from this one."""
        new = Failure(self.target, case, verdict, self.family.traits(case), seen_s=self.seen_s)
        return replace(new, stalled=self.stalled, depth=self.depth + depth)
