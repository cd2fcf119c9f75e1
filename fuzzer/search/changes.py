"""What an upgrade does to one case. These run in a slot."""

from dataclasses import dataclass, replace
from enum import StrEnum

from msgspec import structs

from fuzzer.backends.registry import trial_of
from fuzzer.corpus.bisection import accepted_by
from fuzzer.execution.flakiness import repeats_to_replay
from fuzzer.execution.target import Target
from fuzzer.findings import Finding, Release
from fuzzer.pools.slot import Slot
from fuzzer.reduce.confirm import confirm
from fuzzer.reduce.investigate import investigate
from fuzzer.reduce.neighbours import survey
from fuzzer.search.sources import Offer
from fuzzer.verdicts import Kind, Verdict
from strategies.case import Case, InvalidCase


class Change(StrEnum):
    BROKEN = "newly broken"
    FIXED = "fixed"
    PASSES = "passes on both"
    FAILS = "fails on both"
    REFUSED = "newly refused"
    UNKNOWN = "not comparable"


@dataclass(frozen=True)
class Pair:
    old: Target
    new: Target


@dataclass(frozen=True)
class Compared:
    change: Change
    reason: str = ""
    case: Case | None = None
    verdict: Verdict | None = None  # on the new toolchain


def compare_fresh(slot: Slot, pair: Pair, offer: Offer) -> Compared:
    """Compares an offered case, made with only what the earlier of the two releases has."""
    platform = min(pair.old.platform, pair.new.platform, key=lambda each: each.release)
    case = offer.make(platform)
    return replace(_compare(slot, pair, case, None, pair.new.backend.patience_s), case=case)


def compare_entry(slot: Slot, pair: Pair, finding: Finding) -> Compared:
    repeats = repeats_to_replay(finding.verdict.rate)
    limit_s = pair.new.backend.patience_s
    return _compare(slot, pair, finding.program, repeats, limit_s, finding.verdict)


def _compare(
    slot: Slot,
    pair: Pair,
    case: Case,
    repeats: int | None,
    limit_s: float,
    recorded: Verdict | None = None,
) -> Compared:
    def check(target: Target) -> Verdict:
        if repeats is None:
            return slot.runner.run(
                target, trial_of(case, target.platform), slot.deadline, limit_s=limit_s
            )
        return slot.runner.run(target, trial_of(case, target.platform), slot.deadline, repeats)

    try:
        old, new = check(pair.old), check(pair.new)
    except InvalidCase as error:
        return Compared(Change.UNKNOWN, str(error))
    change, reason = change_between(old, new, recorded)
    if change in (Change.FIXED, Change.BROKEN) and repeats is None:
        # A race or a slow compile can differ by chance, so a difference gets a longer look.
        return _compare(slot, pair, case, repeats_to_replay(old.rate or new.rate), limit_s)
    if change is Change.BROKEN and not confirm(pair.new, case, new, slot.deadline):
        change, reason = Change.UNKNOWN, "its failure did not repeat in a fresh process"
    return Compared(change, reason, case, new)


def change_between(
    old: Verdict, new: Verdict, recorded: Verdict | None = None
) -> tuple[Change, str]:
    """What two verdicts on one case say of the upgrade, and the verdict that says it.

    A refusal is a failure only if it is the one `recorded` in an entry.
    """
    failed, fails = (v.kind.is_failure or (recorded and v.matches(recorded)) for v in (old, new))
    if old.kind is new.kind is Kind.PASS:
        return Change.PASSES, ""
    if old.kind is Kind.PASS and new.kind.is_failure:
        change, telling = Change.BROKEN, new
    elif failed and new.kind is Kind.PASS:
        change, telling = Change.FIXED, old
    elif failed and fails:
        change, telling = Change.FAILS, new
    elif old.kind is Kind.PASS and new.kind is Kind.REJECTED:
        change, telling = Change.REFUSED, new
    else:
        change, telling = (
            Change.UNKNOWN,
            old if new.kind is Kind.PASS or new.kind.is_failure else new,
        )
    return change, f"{telling.kind}: {telling.signature}"


def shrink_regression(slot: Slot, pair: Pair, case: Case, verdict: Verdict) -> Finding | None:
    """Shrinks a newly broken case. Each step must pass on the old toolchain, so it cannot drift."""

    def passed_before(candidate: Case) -> bool:
        return (
            slot.runner.run(pair.old, trial_of(candidate, pair.old.platform), slot.deadline).kind
            is Kind.PASS
        )

    finding = investigate(slot.runner, pair.new, case, verdict, slot.deadline, keeps=passed_before)
    return finding and survey(slot.runner, pair.new, finding, slot.deadline)


def shrink_newly_refused(slot: Slot, pair: Pair, case: Case, verdict: Verdict) -> Finding | None:
    """Shrinks a newly refused case to a finding, if the old toolchain passes the same source."""

    def passed_before(candidate: Case) -> bool:
        trial = trial_of(candidate, pair.new.platform)
        return slot.runner.run(pair.old, trial, slot.deadline).kind is Kind.PASS

    if not passed_before(case):
        return None
    runner, earlier = slot.runner, pair.old.platform.release
    finding = investigate(runner, pair.new, case, verdict, slot.deadline, keeps=passed_before)
    return finding and structs.replace(
        finding,
        valid_because=accepted_by(finding, earlier),
        releases={str(earlier): Release.PASSES, finding.version: Release.FAILS},
    )
