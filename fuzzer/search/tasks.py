"""The tasks that a campaign hands to its slots."""

import contextlib
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from fuzzer.backends.platform import Mode
from fuzzer.backends.registry import family_of, trial_of
from fuzzer.execution.control import find_problem
from fuzzer.execution.deadline import OutOfTime
from fuzzer.execution.target import Target
from fuzzer.findings import Finding, Rule
from fuzzer.pools.slot import Slot
from fuzzer.reduce import neighbours
from fuzzer.reduce.investigate import Confirmed, establish, reduce
from fuzzer.search.sources import Offer
from fuzzer.triage.evidence import Traits, has_message
from fuzzer.triage.experiments import Experiments, Identified, Observations
from fuzzer.triage.failure import Failure, Suspect
from fuzzer.triage.steering import fits
from fuzzer.verdicts import Kind, Verdict
from strategies.case import Case, InvalidCase

BY_THE_REFERENCE = "by the reference"  # starts the signature of a case that no DSL was given

_PROBING = 0.1  # of the cases that a rule says to avoid run anyway, since other bugs hide there
_PROMPT_COMPILE_S = 8.0  # with a worker's start
_SHRINK_LIMIT_S = 600.0
_HANG_FRACTION = 0.1  # of the time left: each step of shrinking a hang costs the whole time limit


@dataclass(frozen=True)
class Tested:
    """What came of one offer."""

    target: Target
    case: Case
    traits: Traits
    verdict: Verdict | None  # None if the case was avoided
    covered: frozenset[str] = frozenset()
    sanitized: Verdict | None = None  # of a passing case, run again under the target's tool
    stalled: bool = False  # it compiles at once, and then its launch on the GPU times out

    @property
    def failure(self) -> Failure | None:
        for verdict in (self.verdict, self.sanitized):
            if verdict and verdict.kind.is_failure:
                return Failure(self.target, self.case, verdict, self.traits, self.stalled)
        return None


class Unconfirmed:
    """The failure did not repeat in a fresh process."""


def control(slot: Slot, target: Target) -> str | None:
    return find_problem(slot.runner, target, slot.deadline)


def run_offer(slot: Slot, offer: Offer, avoid: Sequence[Rule] = ()) -> Tested:
    """Makes a case and runs it. A target with a tool runs it without the tool first."""
    target, plain = offer.target, replace(offer.target, tool=None)
    case = offer.make(target.platform)
    family, limit_s = family_of(case, target.platform), target.backend.patience_s
    traits = family.traits(case)
    is_probe = random.Random(f"probe/{offer.origin}").random() < _PROBING
    if not is_probe and any(fits(rule, family, traits) for rule in avoid):
        return Tested(plain, case, traits, None)
    try:
        trial = family.trial(case, offer.origin)
    except InvalidCase as error:
        return Tested(plain, case, traits, Verdict(Kind.REJECTED, f"{BY_THE_REFERENCE}: {error}"))
    verdict = slot.runner.run(plain, trial, slot.deadline, limit_s=limit_s)
    if verdict.kind.is_failure:
        _recover(slot, plain)
    may_stall = verdict.kind is Kind.HANG and target.mode.on_gpu
    stalled = may_stall and _compiles_promptly(slot, plain, case)
    compiled = verdict.kind in (Kind.PASS, Kind.NOT_RUN) or verdict.kind.is_failure
    covered = family.covered(case) | {family.name} if compiled else frozenset()
    if not (target.tool and verdict.kind is Kind.PASS):
        return Tested(plain, case, traits, verdict, covered, stalled=stalled)
    said = slot.runner.run(target, trial, slot.deadline, limit_s=limit_s)
    return Tested(target, case, traits, verdict, covered, said)


def _recover(slot: Slot, target: Target) -> None:
    """Replaces a lost worker now, so that the time counts against the failure."""
    if not slot.runner.worker(target).is_running:
        with contextlib.suppress(OutOfTime):
            control(slot, target)


def _compiles_promptly(slot: Slot, target: Target, case: Case) -> bool:
    compiling = replace(target, mode=Mode.COMPILE)
    trial = trial_of(case, compiling.platform)
    verdict = slot.runner.run(compiling, trial, slot.deadline, limit_s=_PROMPT_COMPILE_S)
    return verdict.kind is Kind.PASS


def identify(
    slot: Slot, failure: Failure, suspects: list[Suspect], cures: Counter[str], seen: Observations
) -> tuple[Identified, Observations]:
    return Experiments(slot.runner, slot.deadline, seen).identify(failure, suspects, cures), seen


def look_behind(slot: Slot, failure: Failure, trigger: Traits) -> Failure | None:
    return Experiments(slot.runner, slot.deadline, {}).behind(failure, trigger)


def gather_evidence(
    slot: Slot, target: Target, finding: Finding, related: list[Suspect], seen: Observations
) -> tuple[Finding, Observations]:
    """Runs all that the comparison of a shrunk failure with the related cases rests on."""
    deadline = slot.deadline.within(_limit_s(slot, finding.verdict))
    experiments = Experiments(slot.runner, deadline, seen)
    for suspect in related:
        experiments.observe(suspect, target, finding.verdict)
    finding = experiments.with_fingerprint(target, finding)
    if has_message(target.backend, finding.verdict):  # then no comparison asks what cures it
        return finding, seen
    return neighbours.try_settings(slot.runner, target, finding, deadline), seen


def confirm(slot: Slot, target: Target, case: Case, verdict: Verdict) -> Confirmed | Unconfirmed:
    return establish(slot.runner, target, case, verdict, slot.deadline) or Unconfirmed()


def shrink(slot: Slot, confirmed: Confirmed) -> Finding:
    limit_s = _limit_s(slot, confirmed.finding.verdict)
    return reduce(slot.runner, confirmed, slot.deadline, limit_s)


def survey(slot: Slot, target: Target, finding: Finding) -> Finding:
    deadline = slot.deadline.within(_limit_s(slot, finding.verdict))
    return neighbours.survey(slot.runner, target, finding, deadline, bool(finding.neighbours))


def _limit_s(slot: Slot, verdict: Verdict) -> float:
    if verdict.kind is Kind.HANG:
        return min(_SHRINK_LIMIT_S, _HANG_FRACTION * slot.deadline.remaining)
    return _SHRINK_LIMIT_S
