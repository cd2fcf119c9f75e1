"""The few cheap runs that tell whether a failure repeats a known bug. They run in a slot."""

import contextlib
import itertools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from msgspec import structs

from fuzzer.backends.family import IN_PLACE
from fuzzer.backends.platform import Mode
from fuzzer.backends.registry import family_of
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.fingerprint import fingerprint
from fuzzer.execution.flakiness import repeats_to_shrink
from fuzzer.execution.runner import CAREFUL_REPEATS, Runner
from fuzzer.execution.target import Target, make_target
from fuzzer.findings import Finding
from fuzzer.triage.evidence import Traits, fail_alike, has_message, is_silent, is_specific
from fuzzer.triage.failure import Failure, Suspect
from fuzzer.verdicts import Kind, Verdict
from strategies.case import Case, InvalidCase

# For one suspect. A message is evidence already, so fewer traits are taken out and no setting set.
_ABLATIONS, _ABLATIONS_WITH_MESSAGE, _CURES, _NON_CURES = 4, 2, 2, 2
_CANDIDATES = 3  # for one ablation, of which the reference may refuse some
_OTHER_WAY = Verdict(Kind.PASS, "it does not fail here as its record says")


class Observed(NamedTuple):
    """What a suspect's own case does on one target of this campaign."""

    verdict: Verdict
    fingerprint: tuple[str, ...] = ()


Observations = dict[tuple[str, Target], Observed]  # by the suspect's key


@dataclass
class Identified:
    """What the experiments made of a failure. Without `repeats` or `instead`, it may be new."""

    repeats: str | None = None  # the key of the suspect
    instead: Failure | None = None  # the case without a suspect's trigger, which fails all the same
    others: list[Failure] = field(default_factory=list)  # that an experiment brought to light
    fingerprint: tuple[str, ...] = ()


class Experiments:
    def __init__(self, runner: Runner, deadline: Deadline, observations: Observations) -> None:
        self._runner, self._deadline, self.observations = runner, deadline, observations
        self._verdicts: dict[tuple[Target, Case], Verdict | None] = {}

    def identify(
        self, failure: Failure, suspects: Sequence[Suspect], cures: Counter[str]
    ) -> Identified:
        """Holds the failure against each suspect. `cures` counts the bugs that a setting cures."""
        found = Identified(fingerprint=failure.fingerprint or ())
        if failure.fingerprint is None:
            found.fingerprint = self.fingerprint(failure.target, failure.case, failure.verdict)
        for suspect in suspects if found.fingerprint else ():
            if (
                self.observe(suspect, failure.target, failure.verdict).fingerprint
                == found.fingerprint
            ):
                return replace(found, repeats=suspect.key)
        for suspect in suspects:
            if not suspect.evidence.trigger <= failure.traits:
                continue
            seen = self.observe(suspect, failure.target, failure.verdict)
            if fail_alike(seen.verdict, failure.verdict) and not (
                seen.fingerprint and found.fingerprint
            ):
                if self._agrees(failure, suspect, cures, found):
                    return replace(found, repeats=suspect.key)
                if found.instead:
                    break
        return found

    def _agrees(
        self, failure: Failure, suspect: Suspect, cures: Counter[str], found: Identified
    ) -> bool:
        """Whether the failure needs the suspect's trigger, and answers to settings as it does."""
        if is_specific(failure.target.backend, failure.verdict):
            return True
        if has_message(failure.target.backend, failure.verdict):
            return self._needs(failure, suspect.evidence.trigger, _ABLATIONS_WITH_MESSAGE, found)
        return (
            self._needs(failure, suspect.evidence.trigger, _ABLATIONS, found)
            and self._answers_alike(failure, suspect.evidence.cured_by, cures)
            and (
                not suspect.evidence.is_race or self._needs_no_other_write(failure, suspect, found)
            )
        )

    def _needs(self, failure: Failure, trigger: Traits, most: int, found: Identified) -> bool:
        """Whether the failure goes with each part of the trigger that can be taken out."""
        main, tried = failure.family.core(trigger) or trigger, list[str]()
        for trait in sorted(trigger, key=lambda trait: (trait not in main, -len(trait), trait)):
            if len(tried) < most and (result := self._without(failure, [trait])):
                case, verdict = result
                if fail_alike(verdict, failure.verdict):
                    found.instead = failure.changed(case, verdict)
                    return False
                if verdict.kind.is_failure:
                    found.others = [failure.changed(case, verdict, depth=1)]
                tried.append(trait)
        return not main.isdisjoint(tried)

    def _answers_alike(
        self, failure: Failure, cured_by: Mapping[str, bool], cures: Counter[str]
    ) -> bool:
        """Tries the cures that cure the fewest other bugs, and the non-cures that cure the most."""
        for is_cure, most in ((True, _CURES), (False, _NON_CURES)):
            if failure.verdict.kind is Kind.HANG and not is_cure:
                break  # each would cost a time limit
            names = [name for name, cures_it in cured_by.items() if cures_it is is_cure]
            names.sort(key=lambda name: cures[name] if is_cure else -cures[name])
            cases = (failure.family.with_setting(failure.case, name) for name in names)
            verdicts = (self._run_like(failure, case) for case in cases if case)
            for verdict in itertools.islice(filter(None, verdicts), most):
                if fail_alike(verdict, failure.verdict) is is_cure:
                    return False
        return True

    def _needs_no_other_write(self, failure: Failure, suspect: Suspect, found: Identified) -> bool:
        """Whether a race stays when the other writes go. Any edit may shift the timing of those."""
        others = [t for t in failure.traits - suspect.evidence.trigger if t.endswith(IN_PLACE)]
        result = self._without(failure, sorted(others)) if others else None
        return not result or fail_alike(result[1], failure.verdict)

    def behind(self, failure: Failure, trigger: Traits) -> Failure | None:
        """What else is wrong with a case, once the trigger of the bug that it gave is out of it."""
        present = trigger & failure.traits
        result = self._without(failure, sorted(failure.family.core(present) or present))
        return failure.changed(*result, depth=1) if result and result[1].kind.is_failure else None

    def _without(self, failure: Failure, traits: Iterable[str]) -> tuple[Case, Verdict] | None:
        """The case without those of the traits that can be taken out, and the verdict on it."""
        family, cases = failure.family, [failure.case]
        for trait in traits:
            cases = list(itertools.islice(family.without(cases[0], trait), _CANDIDATES)) or cases
        for case in cases if cases[0] != failure.case else ():
            if verdict := self._run_like(failure, case):
                return case, verdict
        return None

    def _run_like(self, failure: Failure, case: Case) -> Verdict | None:
        if case == failure.case:
            return failure.verdict
        repeats = max(CAREFUL_REPEATS, repeats_to_shrink(failure.verdict.rate))
        return self._run(failure.target, case, repeats)

    def _run(self, target: Target, case: Case, repeats: int = CAREFUL_REPEATS) -> Verdict | None:
        """The verdict on a case, or None if it neither passes nor fails here."""
        if (target, case) not in self._verdicts:
            verdict, family = None, family_of(case, target.platform)
            with contextlib.suppress(InvalidCase):
                family.validate(case)
                trial, limit_s = family.trial(case), target.backend.patience_s
                verdict = self._runner.run(target, trial, self._deadline, repeats, limit_s)
            is_clear = verdict and (verdict.kind.is_failure or verdict.kind is Kind.PASS)
            self._verdicts[target, case] = verdict if is_clear else None
        return self._verdicts[target, case]

    def fingerprint(self, target: Target, case: Case, verdict: Verdict) -> tuple[str, ...]:
        if verdict.kind is Kind.HANG or is_silent(verdict) or has_message(target.backend, verdict):
            return ()
        return fingerprint(target, family_of(case, target.platform).trial(case), self._deadline)

    def observe(self, suspect: Suspect, target: Target, verdict: Verdict) -> Observed:
        """What the suspect does on the target, where a failure with this verdict came up."""
        known = suspect.finding
        is_same_build = known.toolchain == target.versions
        is_unrepeatable = known.verdict.kind is Kind.HANG or suspect.evidence.is_race
        is_comparable = (known.mode is Mode.CPU) == (target.mode is Mode.CPU)
        if is_unrepeatable or target.tool:
            return Observed(known.verdict)
        if (
            is_same_build
            and is_comparable
            and not known.fingerprint
            and verdict.kind is not Kind.CRASH
        ):
            return Observed(known.verdict)
        if is_same_build and known.fingerprint and is_comparable:
            return Observed(known.verdict, known.fingerprint)
        key = suspect.key, target
        if key not in self.observations:
            self.observations[key] = self._observe(known, target)
        return self.observations[key]

    def _observe(self, known: Finding, target: Target) -> Observed:
        """Runs the known case on the target. Other words count only if its own mode has the old."""
        own = make_target(known.backend, target.toolchain, known.mode, known.arch)
        if own.obstacle():
            own = target
        here = self._run(target, known.program)
        if here and fail_alike(here, known.verdict):
            return Observed(here, self.fingerprint(target, known.program, here))
        there = self._run(own, known.program)
        if not (there and fail_alike(there, known.verdict)):
            return Observed(_OTHER_WAY)
        return Observed(here or _OTHER_WAY, self.fingerprint(own, known.program, there))

    def with_fingerprint(self, target: Target, finding: Finding) -> Finding:
        taken = self.fingerprint(target, finding.program, finding.verdict)
        return structs.replace(finding, fingerprint=taken)
