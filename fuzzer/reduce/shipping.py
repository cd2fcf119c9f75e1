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
from fuzzer.findings import Finding, OnGpu, ReproStyle, Result
from fuzzer.reduce.confirm import confirm, confirm_control
from fuzzer.reports.repro import Repro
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
        if verdict and is_alike and (style := confirm(target, alone, verdict, deadline)):
            return replace(_moved(finding, verdict, style), program=alone)
    device = make_target(target.name, target.toolchain, Mode.COMPILE, _ARCH)
    if finding.verdict.kind is Kind.WRONG_RESULT or find_problem(runner, device, deadline):
        return finding
    case = finding.program
    verdict = _run(runner, device, case, deadline)
    style = _confirm(device, finding, case, verdict, deadline)
    if not (verdict and style):
        return _tried(finding, Mode.COMPILE, verdict)
    on_the_cpu = Result.FAILS if verdict.matches(finding.verdict) else Result.FAILS_OTHERWISE
    moved = _moved(finding, verdict, style)
    return replace(moved, mode=Mode.COMPILE, arch=_ARCH, other_modes={Mode.CPU: on_the_cpu})


def _moved(finding: Finding, verdict: Verdict, style: ReproStyle) -> Finding:
    fingerprint = finding.fingerprint if verdict.matches(finding.verdict) else ()
    finding = replace(finding, verdict=verdict, fingerprint=fingerprint, repro_style=style)
    return replace(finding, neighbours=(), control=None)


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
        if verdict and (style := _confirm(device, finding, case, verdict, deadline)):
            shown = OnGpu(
                arch=str(device.arch),
                gpu=str(find_gpu()),
                toolchain=device.versions,
                host=describe_host(runner, device, deadline),
                verdict=verdict,
                program=case,
                repro_style=style,
                control=None,
            )
            return replace(finding, on_gpu=_with_control(device, finding, shown, deadline))
    return _tried(finding, Mode.GPU, first)


def _with_control(device: Target, finding: Finding, shown: OnGpu, deadline: Deadline) -> OnGpu:
    """Keeps the finding's control, if it still differs in one thing and passes on the GPU too."""
    if finding.control and shown.program == finding.program:
        with contextlib.suppress(InvalidCase):
            controlled = replace(shown, control=finding.control)
            filed = replace(finding, on_gpu=controlled).as_filed
            filed.family.validate(finding.control.program)
            if confirm_control(device, Repro.of(filed), deadline):
                return controlled
    return shown


def _run(runner: Runner, target: Target, case: Case, deadline: Deadline) -> Verdict | None:
    """The verdict on a case, or None if it cannot be written for the target."""
    family = family_of(case, target.platform)
    with contextlib.suppress(InvalidCase):
        family.validate(case)
        return flakiness.measure(runner, target, family.trial(case), deadline)
    return None


def _confirm(
    target: Target, finding: Finding, case: Case, verdict: Verdict | None, deadline: Deadline
) -> ReproStyle | None:
    """As `confirm`, for the finding's own fault. Each back end has its own words for an error."""
    if not verdict or verdict.kind is not finding.verdict.kind:
        return None
    has_fixed_words = finding.is_refusal or verdict.kind is Kind.WRONG_RESULT
    if has_fixed_words and not verdict.matches(finding.verdict):
        return None
    return confirm(target, case, verdict, deadline)


def _tried(finding: Finding, mode: Mode, verdict: Verdict | None) -> Finding:
    """Records a try. One that fails alike in a worker, and not in a repro, settles nothing."""
    if not verdict or verdict.kind is Kind.ENVIRONMENT or verdict.matches(finding.verdict):
        return finding
    results = {Kind.PASS: Result.PASSES, Kind.REJECTED: Result.REFUSED}
    result = results.get(verdict.kind, Result.FAILS_OTHERWISE)
    return replace(finding, other_modes=finding.other_modes | {mode: result})
