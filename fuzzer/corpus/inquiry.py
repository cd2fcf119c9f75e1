"""Runs a finding's case as often as it takes to believe the verdict.

A verdict that the record expects is believed at once. Any other may come from a stalled or spoilt
worker, or from a race that kept out of sight, so it has to hold in fresh processes.
"""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from fuzzer.backends.backend import TIME_LIMIT_S
from fuzzer.backends.registry import family_of, trial_of
from fuzzer.execution import flakiness
from fuzzer.execution.control import find_problem
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.runner import Runner
from fuzzer.execution.target import Target
from fuzzer.findings import Finding, Release
from fuzzer.verdicts import Kind, Verdict
from strategies.case import Case, InvalidCase

_DISAGREEMENT = "repeats of one launch disagree"  # in a verdict's detail
_SANITIZER_TRIES = 2  # another process prints its report, and on a busy machine may be late


@dataclass(frozen=True)
class Answer:
    verdict: Verdict
    how: str = ""  # what it took, if more than one run
    is_absence: bool = False  # a flaky failure did not show on a toolchain that is known to have it


def is_flaky(finding: Finding) -> bool:
    """Whether the record shows that timing decides the failure, even if every launch had it."""
    verdict, rate = finding.verdict, finding.verdict.rate
    if not finding.mode.on_gpu or finding.tool or finding.is_refusal:
        return False
    return (
        bool(rate and rate.failures < rate.launches)
        or _DISAGREEMENT in verdict.detail
        or any(said.kind is Kind.RACE for said in finding.sanitizer.values())
        or finding.program in finding.family.uneven_forms(finding.program)
    )


def lasting_problem(runner: Runner, target: Target, deadline: Deadline) -> str | None:
    """Why the target is unusable, if a fresh process fails the control kernel too."""
    if not find_problem(runner, target, deadline):
        return None
    runner.worker(target).close()
    return find_problem(runner, target, deadline)


@dataclass(frozen=True)
class Inquiry:
    """One finding on one target."""

    runner: Runner
    target: Target
    finding: Finding
    deadline: Deadline
    variants: Sequence[Finding] = ()

    def gather(self, *, may_fail: bool, may_pass: bool, limit_s: float = TIME_LIMIT_S) -> Answer:
        """The flags say which to believe at once: the recorded failure, a pass, or both."""
        repeats = flakiness.repeats_to_replay(self.finding.verdict.rate)
        first = self._run(self.finding.program, repeats, limit_s)
        if first.kind is Kind.PASS and may_pass:
            return Answer(first)
        if may_fail and first.matches(self.finding.verdict):
            return Answer(first)
        if may_pass or not is_flaky(self.finding):
            return self._afresh(first, repeats, may_fail, limit_s)
        reports = self._sanitize() if first.kind is Kind.PASS else []
        if first.kind is Kind.PASS and (witness := self._witness(reports, repeats, limit_s)):
            return witness
        answer = self._afresh(first, repeats, may_fail, limit_s)
        is_cleared = any(report.kind is Kind.PASS for report in reports)
        if answer.verdict.kind is Kind.PASS and self._is_known_to_fail() and not is_cleared:
            return replace(answer, is_absence=True)
        return answer

    def _run(self, case: Case, repeats: int, limit_s: float) -> Verdict:
        trial = trial_of(case, self.target.platform)
        return self.runner.run(self.target, trial, self.deadline, repeats, limit_s)

    def _afresh(self, first: Verdict, repeats: int, may_fail: bool, limit_s: float) -> Answer:
        """Goes on until enough fresh processes pass, or two runs fail alike."""
        on_gpu, recorded = self.target.mode.on_gpu, self.finding.verdict
        needed = flakiness.PROCESSES_TO_CLEAR if on_gpu else 1
        kinds, passes, launches = {first.kind}, 0, 0
        other_deaths = flakiness.RUNS_OF_A_CRASH if may_fail and recorded.kind is Kind.CRASH else 0
        while passes < needed:
            # More launches need more time, which a kernel gets once it has been seen to end.
            may_need_more = on_gpu and Kind.PASS in kinds and recorded.kind is not Kind.HANG
            factor = flakiness.LAUNCH_FACTOR_TO_CLEAR if may_need_more else 1
            self.runner.worker(self.target).close()
            verdict = self._run(self.finding.program, factor * repeats, factor * limit_s)
            if verdict.kind is Kind.PASS:
                passes, launches = passes + 1, launches + factor * repeats
            elif may_fail and verdict.matches(recorded):
                return Answer(verdict, "in a fresh process")
            elif other_deaths and verdict.kind is not Kind.HANG:
                other_deaths -= 1
            elif verdict.kind in kinds:
                return Answer(verdict, "in a fresh process")
            kinds.add(verdict.kind)
        how = f"in {passes} fresh processes" if passes > 1 else "in a fresh process"
        return Answer(verdict, how + f", {launches} launches" * (on_gpu and not self.target.tool))

    def _sanitize(self) -> list[Verdict]:
        """What each sanitizer that is here, and has a report on record, says now."""
        trial, reports = trial_of(self.finding.program, self.target.platform), []
        for tool, said in self.finding.sanitizer.items():
            target = replace(self.target, tool=tool)
            if said.kind.is_failure and not target.obstacle():
                for _ in range(_SANITIZER_TRIES):
                    if (report := self.runner.run(target, trial, self.deadline)).matches(said):
                        break
                reports.append(report)
        return reports

    def _witness(self, reports: list[Verdict], repeats: int, limit_s: float) -> Answer | None:
        """Another sign of the same bug, which depends less on luck."""
        recorded = self.finding.verdict
        for report in reports:
            if any(map(report.matches, self.finding.sanitizer.values())):
                how = f"by its recorded report, {report.signature}"
                return Answer(replace(recorded, rate=None), how)
        for how, case in self._other_forms():
            with contextlib.suppress(InvalidCase):
                if (verdict := self._run(case, repeats, limit_s)).matches(recorded):
                    return Answer(verdict, how)
        return None

    def _other_forms(self) -> Iterator[tuple[str, Case]]:
        own = self.finding.program
        for case in family_of(own, self.target.platform).uneven_forms(own):
            if case != own:
                yield "with other uneven work", case
        for variant in self.variants:
            if variant.program != own and variant.verdict.matches(self.finding.verdict):
                yield "in one of its variants", variant.program

    def _is_known_to_fail(self) -> bool:
        finding, versions = self.finding, self.target.versions
        release = versions[finding.dsl.distribution]
        if release != finding.version:
            return finding.releases.get(release) is Release.FAILS
        return all(versions.get(name) == version for name, version in finding.toolchain.items())
