"""What one release does with a finding's case."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from packaging.version import Version

from fuzzer.backends.backend import TIME_LIMIT_S
from fuzzer.backends.registry import family_of, trial_of
from fuzzer.corpus.inquiry import Inquiry, lasting_problem
from fuzzer.corpus.replay import Problems, target_of
from fuzzer.execution import toolchains
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.flakiness import repeats_to_replay
from fuzzer.execution.runner import Runner
from fuzzer.execution.target import Target
from fuzzer.findings import Finding, Release
from fuzzer.trials import Trial
from fuzzer.verdicts import Kind, UsageError, Verdict
from strategies.case import InvalidCase


class Tried(NamedTuple):
    result: Release
    why: str = ""  # if it is skipped, or fails in other words
    as_written: bool = False  # it passes the recorded release's source, and not only its own


def pins_of(finding: Finding) -> dict[str, str]:
    """The releases of the DSL and of its assembler that the finding records."""
    dsl = finding.dsl
    pins = {dsl.distribution: Version(finding.version).public}
    if dsl.assembler and (release := dsl.assembler_in(finding.toolchain)):
        pins[dsl.assembler.distribution] = Version(release).public
    return pins


def spec_of(pins: dict[str, str]) -> str:
    return " ".join(map("==".join, pins.items()))


def lacking(finding: Finding, release: Version) -> list[str]:
    """The case's features that came after this release of the DSL. It needs no install."""
    own = finding.family
    other = family_of(finding.program, replace(own.platform, release=release))
    ours, theirs = (set[str]().union(*family.catalogue().values()) for family in (own, other))
    return sorted(own.covered(finding.program) & ours - theirs) if theirs else [own.name]


@dataclass(frozen=True)
class ReleaseTrial:
    """Tries findings on one toolchain."""

    runner: Runner
    toolchain: toolchains.Toolchain
    deadline: Deadline
    _problems: Problems = field(default_factory=dict)

    def run(self, finding: Finding, variants: Sequence[Finding] = ()) -> Tried:
        target = target_of(finding, self.toolchain)
        if target not in self._problems:
            self._problems[target] = lasting_problem(self.runner, target, self.deadline)
        if problem := self._problems[target]:
            return Tried(Release.SKIPPED, problem)
        try:
            return self._try(target, finding, variants)
        except (UsageError, InvalidCase) as error:
            return Tried(Release.SKIPPED, str(error))

    def _try(self, target: Target, finding: Finding, variants: Sequence[Finding]) -> Tried:
        recorded, trial = finding.verdict, trial_of(finding.program, target.platform)
        verdict = self._verdict(target, trial, finding)
        # Most old releases just refuse the case, and that is not worth a fresh process.
        if not (verdict.matches(recorded) or verdict.kind is Kind.REJECTED):
            inquiry = Inquiry(self.runner, target, finding, self.deadline, variants)
            answer = inquiry.gather(may_fail=True, may_pass=False, limit_s=_limit_s(finding))
            if answer.is_absence:
                return Tried(Release.SKIPPED, f"it is flaky, and did not show {answer.how}")
            verdict = answer.verdict
        if verdict.kind is Kind.PASS:
            return self._passed(target, trial, finding)
        why = "" if verdict.matches(recorded) else f"{verdict.kind}: {verdict.signature}"
        # Messages change between releases, so the kind decides. But an earlier release refuses
        # whatever it lacks, and one that fails the control too has some other trouble.
        is_earlier = target.platform.release < Version(finding.version)
        if verdict.kind is not recorded.kind or (why and finding.is_refusal and is_earlier):
            return Tried(Release.SKIPPED, why)
        if finding.control and (why or verdict.kind is Kind.HANG):
            control = trial_of(finding.control.program, target.platform)
            if self._verdict(target, control, finding).kind is not Kind.PASS:
                return Tried(Release.SKIPPED, f"{verdict.kind}, but the control fails too")
        return Tried(Release.FAILS, why)

    def _passed(self, target: Target, trial: Trial, finding: Finding) -> Tried:
        """A release may get the case in another spelling, which must still have the bug."""
        written = finding.family.trial(finding.program)
        if written.source == trial.source:
            return Tried(Release.PASSES, as_written=True)
        own = target_of(finding, toolchains.resolve(spec_of(pins_of(finding))))
        if self._verdict(own, trial, finding).kind is Kind.PASS:
            return Tried(Release.SKIPPED, f"as spelled for it, {finding.version} passes too")
        verdict = self._verdict(target, written, finding) if finding.is_refusal else None
        return Tried(Release.PASSES, as_written=bool(verdict and verdict.kind is Kind.PASS))

    def _verdict(self, target: Target, trial: Trial, finding: Finding) -> Verdict:
        repeats = repeats_to_replay(finding.verdict.rate)
        return self.runner.run(target, trial, self.deadline, repeats, _limit_s(finding))


def _limit_s(finding: Finding) -> float:
    return finding.dsl.patience_s if finding.verdict.kind is Kind.HANG else TIME_LIMIT_S
