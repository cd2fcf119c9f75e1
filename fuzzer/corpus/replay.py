"""Runs a corpus entry again and compares the outcome with its record."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from packaging.version import Version

from fuzzer.backends.backend import TIME_LIMIT_S
from fuzzer.backends.platform import Mode
from fuzzer.corpus.inquiry import Answer, Inquiry, lasting_problem
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.gpu import find_gpu
from fuzzer.execution.runner import Runner
from fuzzer.execution.target import Target, make_target
from fuzzer.execution.toolchains import Toolchain
from fuzzer.findings import Finding
from fuzzer.verdicts import Kind, Verdict
from strategies.case import InvalidCase

Problems = dict[Target, str | None]  # what the control kernel said of each target


class Outcome(StrEnum):
    STILL_FAILS = "still fails"
    FIXED = "fixed"
    REGRESSED = "regressed"
    UNSEEN = "did not show"
    UNRUNNABLE = "no longer runs"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Replay:
    outcome: Outcome
    reason: str
    differs: bool = False  # from the record
    broken: bool = False  # not run because of a fault, and not because something is absent
    expected: bool = False  # whether the record says that this release has the bug
    seconds: float = 0.0

    def __str__(self) -> str:
        return f"{self.outcome}{' (differs from its record)' * self.differs}; {self.reason}"


def target_of(finding: Finding, toolchain: Toolchain) -> Target:
    """A retargeted finding runs natively on the GPU that it is about."""
    gpu = find_gpu() if finding.mode is Mode.RETARGET else None
    mode = Mode.GPU if gpu and gpu.arch == finding.arch else finding.mode
    return make_target(finding.backend, toolchain, mode, finding.arch, finding.tool)


class Replayer:
    def __init__(
        self,
        runner: Runner,
        toolchain: Toolchain,
        deadline: Deadline | None = None,
        problems: Problems | None = None,
    ) -> None:
        """It adds to `problems` what it learns."""
        self._runner, self._toolchain, self._deadline = runner, toolchain, deadline or Deadline()
        self._problems = {} if problems is None else problems

    def replay(self, finding: Finding, variants: Sequence[Finding] = ()) -> Replay:
        started, target = time.monotonic(), target_of(finding, self._toolchain)
        expected = bool(target.versions) and finding.is_expected_with(target.versions)
        inquiry = Inquiry(self._runner, target, finding, self._deadline, variants)
        try:
            result = self._replay(inquiry, expected)
        except InvalidCase as error:
            result = _unrunnable(f"its case cannot be emitted: {error}")
        return replace(result, expected=expected, seconds=time.monotonic() - started)

    def _replay(self, inquiry: Inquiry, expected: bool) -> Replay:
        finding, target = inquiry.finding, inquiry.target
        if obstacle := target.obstacle():
            finding.family.trial(finding.program)  # a machine that cannot run it can still emit it
            return Replay(Outcome.SKIPPED, obstacle)
        if target not in self._problems:
            self._problems[target] = lasting_problem(self._runner, target, self._deadline)
        if problem := self._problems[target]:
            return Replay(Outcome.SKIPPED, problem, broken=True)
        is_known_hang = expected and finding.verdict.kind is Kind.HANG
        answer = inquiry.gather(
            may_fail=expected,
            may_pass=not expected or _is_elsewhere(finding, target),
            limit_s=finding.dsl.patience_s if is_known_hang else TIME_LIMIT_S,
        )
        return _judge(finding, target, expected, answer)


def _is_elsewhere(finding: Finding, target: Target) -> bool:
    return target.mode is Mode.GPU and target.arch != finding.arch


def _unrunnable(reason: str) -> Replay:
    return Replay(Outcome.UNRUNNABLE, reason, differs=True, broken=True)


def _is_still_refused(finding: Finding, verdict: Verdict, version: str) -> bool:
    """Other words count too, except from an earlier release, which may just lack a feature."""
    is_earlier = Version(version) < Version(finding.version)
    is_refused = finding.is_refusal and verdict.kind is Kind.REJECTED
    return is_refused and (verdict.matches(finding.verdict) or not is_earlier)


def _judge(finding: Finding, target: Target, expected: bool, answer: Answer) -> Replay:
    verdict, version = answer.verdict, target.versions[finding.dsl.distribution]
    on = f"on {finding.dsl.distribution} {version}"
    if (own := finding.dsl.assembler_in(target.versions)) not in (
        None,
        finding.dsl.assembler_in(finding.toolchain),
    ):
        on += f" with its assembler at {own}"
    if target.mode is Mode.RETARGET:
        on += f", as {target.arch} PTX retargeted to this GPU"
    how = f" ({answer.how})" * bool(answer.how)
    if verdict.kind is Kind.PASS:
        if _is_elsewhere(finding, target):
            return Replay(Outcome.SKIPPED, f"passes on {target.arch}, found on {finding.arch}")
        if answer.is_absence:
            return Replay(Outcome.UNSEEN, f"it is flaky, and passed {on}{how}")
        return Replay(Outcome.FIXED, f"passes {on}{how}", differs=expected)
    described = f"{verdict.kind} {on}: {verdict.signature}"
    described += f", in {verdict.rate}{how}" if verdict.rate else how
    if not (verdict.kind.is_failure or _is_still_refused(finding, verdict, version)):
        # Whether code can be retargeted depends on the GPU as well.
        has_run = verdict.kind is Kind.REJECTED or (
            verdict.kind is Kind.NOT_RUN and finding.gpu == str(find_gpu())
        )
        if has_run and version == finding.version:
            return _unrunnable(described)
        return Replay(Outcome.SKIPPED, described, broken=verdict.kind is Kind.ENVIRONMENT)
    if not expected:
        return Replay(Outcome.REGRESSED, described, differs=True)
    if verdict.matches(finding.verdict):
        return Replay(Outcome.STILL_FAILS, described)
    # A compiler that corrupts its memory may crash in one process and spin in the next.
    spins = (finding.verdict.kind, verdict.kind) == (Kind.CRASH, Kind.HANG)
    return Replay(Outcome.STILL_FAILS, f"in another way, {described}", differs=not spins)
