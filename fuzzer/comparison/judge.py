"""What an upgrade does to one case. These run in a lane."""

from dataclasses import dataclass
from enum import StrEnum

from fuzzer.campaign.lane import Lane
from fuzzer.execution.target import Target
from fuzzer.families.scope import Scope
from fuzzer.findings.confirm import confirm
from fuzzer.findings.edge import survey
from fuzzer.findings.finding import Finding
from fuzzer.findings.flakiness import repeats_to_replay
from fuzzer.findings.investigate import investigate
from fuzzer.verdicts import Kind, Verdict
from strategies.cases import Case
from strategies.ir.nodes import InvalidProgram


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


def compare_fresh(lane: Lane, pair: Pair, scope: Scope, seed: int, index: int) -> Compared:
    """The case has only what the earlier release has, whichever of the two that is."""
    platform = min(pair.old.platform, pair.new.platform, key=lambda each: each.release)
    case = scope.draw(platform, seed, index).case
    return _compare(lane, pair, case, None, pair.new.backend.patience_s)


def compare_entry(lane: Lane, pair: Pair, finding: Finding) -> Compared:
    repeats = repeats_to_replay(finding.verdict.rate)
    return _compare(lane, pair, finding.program, repeats, pair.new.backend.patience_s)


def _compare(lane: Lane, pair: Pair, case: Case, repeats: int | None, limit_s: float) -> Compared:
    def check(target: Target) -> Verdict:
        if repeats is None:
            return lane.runner.check(target, case, lane.deadline, limit_s=limit_s)
        return lane.runner.check(target, case, lane.deadline, repeats)

    try:
        old, new = check(pair.old), check(pair.new)
    except InvalidProgram as error:
        return Compared(Change.UNKNOWN, str(error))
    if old.kind.is_failure and new.kind.is_failure:
        return Compared(Change.FAILS, f"{new.kind}: {new.signature}")
    if old.kind is new.kind is Kind.PASS:
        return Compared(Change.PASSES)
    if Kind.PASS not in (old.kind, new.kind) or not (old.kind.is_failure or new.kind.is_failure):
        refused = old.kind is Kind.PASS and new.kind is Kind.REJECTED
        other = old if new.kind is Kind.PASS or new.kind.is_failure else new
        return Compared(
            Change.REFUSED if refused else Change.UNKNOWN, f"{other.kind}: {other.signature}"
        )
    if repeats is None:
        # A race or a slow compile can differ by chance, so a difference gets a longer look.
        return _compare(lane, pair, case, repeats_to_replay(old.rate or new.rate), limit_s)
    if new.kind is Kind.PASS:
        return Compared(Change.FIXED, f"{old.kind}: {old.signature}")
    if not confirm(pair.new, case, new, lane.deadline):
        return Compared(Change.UNKNOWN, "its failure did not repeat in a fresh process")
    return Compared(Change.BROKEN, f"{new.kind}: {new.signature}", case, new)


def shrink_regression(lane: Lane, pair: Pair, case: Case, verdict: Verdict) -> Finding | None:
    """Each step must still pass on the old toolchain, or it could drift to a bug of both."""

    def passed_before(candidate: Case) -> bool:
        return lane.runner.check(pair.old, candidate, lane.deadline).kind is Kind.PASS

    finding = investigate(lane.runner, pair.new, case, verdict, lane.deadline, keeps=passed_before)
    return finding and survey(lane.runner, pair.new, finding, lane.deadline)
