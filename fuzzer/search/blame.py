"""Whether a failure on a mended build is what is left of the bug, or another bug.

These run in a slot. A known bug explains a failure only if it still fails on that build.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from fuzzer.findings import Finding
from fuzzer.pools.slot import Slot
from fuzzer.reduce.investigate import investigate
from fuzzer.triage.duplicates import are_duplicates
from fuzzer.triage.evidence import evidence_of, fail_alike
from fuzzer.triage.experiments import Experiments
from fuzzer.triage.failure import Failure, Suspect
from fuzzer.verdicts import Verdict

_SHRINK_LIMIT_S = 300.0


@dataclass(frozen=True)
class Bug:
    """The records of one bug: an entry's, its duplicates' and their variants'."""

    records: Sequence[Finding]

    def shows_as(self, verdict: Verdict) -> bool:
        return any(fail_alike(record.verdict, verdict) for record in self.records)

    def looks_like(self, other: Suspect) -> bool:
        """Whether the other bug would be suspected of this one's own cases."""
        return any(
            fail_alike(record.verdict, other.finding.verdict)
            and other.evidence.trigger <= evidence_of(record).traits
            for record in self.records
        )

    def distance_to(self, shrunk: Finding) -> float:
        """To the nearest record that could have the same cause, or else infinity."""
        new = evidence_of(shrunk)

        def is_related(record: Finding) -> bool:
            old = evidence_of(record)
            has_trigger = (old.core or old.trigger) <= new.traits
            # A shrink keeps some traits by chance, so a case that needs fewer is the bug too.
            needs_less = (new.core or new.trigger) <= old.traits
            is_akin = has_trigger or (needs_less and fail_alike(record.verdict, shrunk.verdict))
            is_akin &= record.family.name == shrunk.family.name
            return is_akin or are_duplicates(record, shrunk)

        related = filter(is_related, self.records)
        return min((_distance(record, shrunk) for record in related), default=math.inf)


class Blame(NamedTuple):
    shrunk: Finding | None = None  # none if a fresh process does not fail
    known: str | None = None  # the ID of the other bug that it is
    is_left_over: bool = False


def known_cause(
    slot: Slot, failure: Failure, suspects: Sequence[Suspect], cures: Counter[str]
) -> str | None:
    """The ID of the entry that triage's experiments take the failure to repeat."""
    key = Experiments(slot.runner, slot.deadline, {}).identify(failure, suspects, cures).repeats
    return next((suspect.entry_id for suspect in suspects if suspect.key == key), None)


def shrink_and_blame(slot: Slot, failure: Failure, bug: Bug, others: Sequence[Suspect]) -> Blame:
    """Shrinks the failure, and gives it to the nearest bug that could have caused it."""
    target, verdict = failure.target, failure.verdict
    shrunk = investigate(slot.runner, target, failure.case, verdict, slot.deadline, _SHRINK_LIMIT_S)
    if not shrunk:
        return Blame()
    experiments = Experiments(slot.runner, slot.deadline, {})
    shrunk = experiments.with_fingerprint(target, shrunk)
    own = bug.distance_to(shrunk)
    rivals = (
        each
        for each in others
        if are_duplicates(each.finding, shrunk, shrunk.verdict) or each.finding.fingerprint
    )
    for rival in sorted(rivals, key=lambda each: _distance(each.finding, shrunk)):
        seen = experiments.observe(rival, target, verdict)
        here = replace(rival.finding, fingerprint=seen.fingerprint, toolchain=shrunk.toolchain)
        if _distance(here, shrunk) <= own and are_duplicates(here, shrunk, seen.verdict):
            return Blame(shrunk, rival.entry_id)
    return Blame(shrunk, is_left_over=own < math.inf)


def _distance(first: Finding, second: Finding) -> int:
    return len(evidence_of(first).traits ^ evidence_of(second).traits)
