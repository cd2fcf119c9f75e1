"""Tries a failure from `cpu` mode as people ship the DSL, which is what maintainers care for."""

import contextlib

from msgspec.structs import replace

from fuzzer.backends.family import LOCKSTEP
from fuzzer.backends.platform import Mode
from fuzzer.backends.registry import family_of
from fuzzer.execution import flakiness
from fuzzer.execution.control import find_problem
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.gpu import find_gpu
from fuzzer.execution.host import describe_host
from fuzzer.execution.runner import Runner
from fuzzer.execution.target import Target, make_target
from fuzzer.findings import Control, Finding, OnGpu, Result
from fuzzer.reduce.confirm import confirm
from fuzzer.verdicts import Kind, Verdict
from strategies.case import Case, InvalidCase

_ARCH = "sm_90"  # to compile for. The table then tries the others.


def without_a_gpu(runner: Runner, target: Target, finding: Finding, deadline: Deadline) -> Finding:
    """The finding with one thread a block, or compiled for a GPU, if it fails there too.

    One that has moved has lost its table.
    """
    if not finding.stand_in or finding.verdict.kind is Kind.HANG:
        return finding
    alone = finding.family.with_setting(finding.program, LOCKSTEP)
    if alone and not finding.dsl.stand_in(finding.family.emit(alone)):
        verdict = _run(runner, target, alone, deadline)
        is_alike = verdict and verdict.matches(finding.verdict)
        if verdict and is_alike and confirm(target, alone, verdict, deadline):
            return replace(finding, program=alone, verdict=verdict, neighbours=(), control=None)
    device = make_target(target.name, target.toolchain, Mode.COMPILE, _ARCH)
    if finding.verdict.kind is Kind.WRONG_RESULT or find_problem(runner, device, deadline):
        return finding
    case = finding.program
    verdict = _run(runner, device, case, deadline)
    if not (
        verdict and _is_same_fault(verdict, finding) and confirm(device, case, verdict, deadline)
    ):
        return _tried(finding, Mode.COMPILE, verdict)
    is_alike = verdict.matches(finding.verdict)
    return replace(
        finding,
        mode=Mode.COMPILE,
        arch=_ARCH,
        verdict=verdict,
        fingerprint=finding.fingerprint if is_alike else (),
        other_modes={Mode.CPU: Result.FAILS if is_alike else Result.FAILS_OTHERWISE},
        neighbours=(),
        control=None,
    )


def on_a_gpu(runner: Runner, target: Target, finding: Finding, deadline: Deadline) -> Finding:
    """The finding with what this machine's GPU makes of it.

    It stays in `cpu` mode, so that any machine can replay and bisect it.
    """
    device = make_target(target.name, target.toolchain, Mode.GPU, None)
    if not finding.stand_in or finding.verdict.kind is Kind.HANG:
        return finding
    if find_problem(runner, device, deadline):
        return finding
    family, first = family_of(finding.program, device.platform), None
    for case in family.forms_for_a_gpu(finding.program):
        verdict = _run(runner, device, case, deadline)
        first = first or verdict
        if (
            verdict
            and _is_same_fault(verdict, finding)
            and confirm(device, case, verdict, deadline)
        ):
            shown = OnGpu(
                arch=str(device.arch),
                gpu=str(find_gpu()),
                toolchain=device.versions,
                host=describe_host(runner, device, deadline),
                verdict=verdict,
                program=case,
                control=_control(runner, device, finding, case, deadline),
            )
            return replace(finding, on_gpu=shown)
    return _tried(finding, Mode.GPU, first)


def _control(
    runner: Runner, device: Target, finding: Finding, case: Case, deadline: Deadline
) -> Control | None:
    """The finding's control, if it passes on the GPU and still differs in just one thing."""
    if (control := finding.control) and case == finding.program:
        verdict = _run(runner, device, control.program, deadline)
        return control if verdict and verdict.kind is Kind.PASS else None
    return None


def _run(runner: Runner, target: Target, case: Case, deadline: Deadline) -> Verdict | None:
    """The verdict on a case, or None if it cannot be written for the target."""
    family = family_of(case, target.platform)
    with contextlib.suppress(InvalidCase):
        family.validate(case)
        return flakiness.measure(runner, target, family.trial(case), deadline)
    return None


def _is_same_fault(verdict: Verdict, finding: Finding) -> bool:
    """Each back end has its own words for an error, so only a refusal must keep them."""
    if finding.is_refusal or verdict.kind is Kind.WRONG_RESULT:
        return verdict.matches(finding.verdict)
    return verdict.kind is finding.verdict.kind


def _tried(finding: Finding, mode: Mode, verdict: Verdict | None) -> Finding:
    if not verdict or verdict.kind is Kind.ENVIRONMENT:
        return finding
    results = {Kind.PASS: Result.PASSES, Kind.REJECTED: Result.REFUSED}
    result = results.get(verdict.kind, Result.FAILS_OTHERWISE)
    return replace(finding, other_modes=finding.other_modes | {mode: result})
