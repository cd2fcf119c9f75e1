"""What a finding's record says about its cause: the trigger that it needs, and what cures it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from fuzzer.backends.backend import Backend
from fuzzer.backends.family import IN_PLACE, LOCKSTEP, OF_A_LARGE_TILE
from fuzzer.findings import SETTING, Finding, Result
from fuzzer.verdicts import Kind, Verdict
from strategies.dtypes import DTYPES

Traits = frozenset[str]

# The function of a compiler's Python that raised. A verifier's message is not enough, since it
# names the op that it refused and not the pass that made it.
_NAMES_A_PLACE = re.compile(r" in \w+\.py:\w+$")


@dataclass(frozen=True)
class Evidence:
    traits: Traits  # all that its case has
    trigger: Traits  # those that it is taken to need
    cured_by: Mapping[str, bool]  # for each setting that was tried
    is_race: bool
    dtypes: Traits  # the part of its trigger that is kinds of dtype
    core: Traits  # and the part that is no mere circumstance in its family


def evidence_of(finding: Finding) -> Evidence:
    traits, trigger = (f(finding.program) for f in (finding.family.traits, finding.family.trigger))
    cured_by = {
        row.value: row.result is Result.PASSES
        for row in finding.neighbours
        if row.axis == SETTING and row.result in (Result.PASSES, Result.FAILS)
    }
    heavy = frozenset(trait for trait in trigger if trait.endswith(OF_A_LARGE_TILE))
    trigger = heavy if heavy and finding.verdict.kind is Kind.HANG else trigger - heavy
    kinds = {said.kind for said in (finding.verdict, *finding.sanitizer.values())}
    is_race = is_silent(finding.verdict) and cured_by.get(LOCKSTEP, Kind.RACE in kinds)
    # Any comparison brings `bool` with it, so a case that keeps it may not need it.
    dtypes = {finding.family.trait_names.get(name, name) for name in DTYPES} - {"bool"}
    if is_race:
        # The rest of the case is there to read the tile, and other settings only shift the timing.
        trigger = frozenset(trait for trait in trigger if trait.endswith(IN_PLACE)) or trigger
        cured_by = {LOCKSTEP: True}
    return Evidence(
        traits, trigger, cured_by, is_race, trigger & dtypes, finding.family.core(trigger)
    )


def is_silent(verdict: Verdict) -> bool:
    return verdict.kind in (Kind.WRONG_RESULT, Kind.RACE)


def fail_alike(first: Verdict, second: Verdict) -> bool:
    """Whether one bug could give both. Where a wrong value lands says nothing about its cause."""
    return first.matches(second) or (is_silent(first) and is_silent(second))


def has_message(backend: Backend, verdict: Verdict) -> bool:
    """Whether the compiler said something about the cause."""
    return verdict.kind is not Kind.HANG and not backend.is_anonymous(verdict)


def is_specific(backend: Backend, verdict: Verdict) -> bool:
    """Whether the message names a place in the compiler, and so is proof enough of a repeat."""
    return has_message(backend, verdict) and bool(_NAMES_A_PLACE.search(verdict.signature))
