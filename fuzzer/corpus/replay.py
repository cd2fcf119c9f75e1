"""Runs a corpus entry again and compares the outcome with its record."""

import time
from dataclasses import dataclass, replace
from enum import StrEnum

from fuzzer.backends.platform import Mode
from fuzzer.backends.registry import trial_of
from fuzzer.execution.control import find_problem
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.flakiness import repeats_to_replay
from fuzzer.execution.gpu import find_gpu
from fuzzer.execution.runner import Runner
from fuzzer.execution.target import Target, make_target
from fuzzer.execution.toolchains import Toolchain
from fuzzer.findings import Finding
from fuzzer.verdicts import Kind


class Outcome(StrEnum):
    STILL_FAILS = "still fails"
    FIXED = "fixed"
    REGRESSED = "regressed"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Replay:
    outcome: Outcome
    reason: str
    differs: bool = False  # from the record
    broken: bool = False  # skipped because of a fault, and not because something is absent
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
    def __init__(self, runner: Runner, toolchain: Toolchain) -> None:
        self._runner, self._toolchain = runner, toolchain
        self._problems: dict[Target, str | None] = {}

    def replay(self, finding: Finding) -> Replay:
        started, target = time.monotonic(), target_of(finding, self._toolchain)
        version = target.versions.get(finding.dsl.distribution)
        expected = version is not None and finding.is_expected_on(version)
        result = self._replay(finding, target, expected)
        return replace(result, expected=expected, seconds=time.monotonic() - started)

    def _replay(self, finding: Finding, target: Target, expected: bool) -> Replay:
        if obstacle := target.obstacle():
            return Replay(Outcome.SKIPPED, obstacle)
        if target not in self._problems:
            self._problems[target] = find_problem(self._runner, target, Deadline())
        if problem := self._problems[target]:
            return Replay(Outcome.SKIPPED, problem, broken=True)
        repeats = repeats_to_replay(finding.verdict.rate)
        verdict = self._runner.run(
            target, trial_of(finding.program, target.platform), Deadline(), repeats
        )
        version = target.versions[finding.dsl.distribution]
        on = f"on {finding.dsl.distribution} {version}"
        if target.mode is Mode.RETARGET:
            on += f", as {target.arch} PTX retargeted to this GPU"
        if verdict.kind is Kind.PASS:
            if target.mode is Mode.GPU and target.arch != finding.arch:
                return Replay(Outcome.SKIPPED, f"passes on {target.arch}, found on {finding.arch}")
            return Replay(Outcome.FIXED, f"passes {on}", differs=expected)
        described = f"{verdict.kind} {on}: {verdict.signature}"
        if verdict.rate:
            described += f", in {verdict.rate}"
        if not verdict.kind.is_failure:
            return Replay(Outcome.SKIPPED, described, broken=verdict.kind is Kind.ENVIRONMENT)
        if not expected:
            return Replay(Outcome.REGRESSED, described, differs=True)
        if verdict.matches(finding.verdict):
            return Replay(Outcome.STILL_FAILS, described)
        return Replay(Outcome.STILL_FAILS, f"in another way, {described}", differs=True)
