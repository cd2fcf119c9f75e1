"""Turns a failure into a finding: confirm it, shrink it, and confirm what is left."""

import contextlib
import math
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

from msgspec import structs

from fuzzer.backends.backend import TIME_LIMIT_S
from fuzzer.backends.platform import Mode
from fuzzer.backends.registry import family_of, trial_of
from fuzzer.execution import flakiness
from fuzzer.execution.control import find_problem
from fuzzer.execution.deadline import Deadline, OutOfTime
from fuzzer.execution.front_end import front_end_only
from fuzzer.execution.gpu import find_gpu
from fuzzer.execution.host import describe_host
from fuzzer.execution.runner import Runner
from fuzzer.execution.target import Target, make_target
from fuzzer.findings import Finding, ReproStyle
from fuzzer.reduce.confirm import confirm
from fuzzer.reduce.shrinker import Shrinker
from fuzzer.verdicts import Kind, Verdict
from strategies.case import Case

_GRACE_S = 5.0  # how long after the deadline a confirmation may end
_LEAST_STEP_LIMIT_S = 6.0


class Confirmed(NamedTuple):
    target: Target
    finding: Finding  # not yet shrunk
    seconds: float  # that its repro takes


def investigate(
    runner: Runner,
    target: Target,
    case: Case,
    verdict: Verdict,
    deadline: Deadline,
    shrink_limit_s: float = math.inf,
    keeps: Callable[[Case], bool] = lambda _: True,
) -> Finding | None:
    """The shrunk finding, or None if the failure is not confirmed."""
    confirmed = establish(runner, target, case, verdict, deadline)
    return confirmed and reduce(runner, confirmed, deadline, shrink_limit_s, keeps)


def establish(
    runner: Runner, target: Target, case: Case, verdict: Verdict, deadline: Deadline
) -> Confirmed | None:
    """Confirms a failure: it must repeat in a fresh process, on a toolchain that still works."""
    last_call = deadline.shifted(_GRACE_S)
    if _fails_to_compile(runner, target, case, verdict, last_call):
        target = replace(target, mode=Mode.COMPILE)  # such a finding needs no GPU
    if verdict.rate:
        measured = flakiness.measure(runner, target, trial_of(case, target.platform), last_call)
        if not measured.matches(verdict):
            return None
        verdict = measured
    started = time.monotonic()
    if not (style := confirm(target, case, verdict, last_call)):
        return None
    seconds = time.monotonic() - started
    # An install that broke during the campaign fails in a fresh process too.
    if find_problem(runner, target, last_call):
        return None
    host = describe_host(runner, target, last_call)
    finding = structs.replace(finding_of(target, case, verdict, False, style), host=host)
    return Confirmed(target, finding, seconds)


def reduce(
    runner: Runner,
    confirmed: Confirmed,
    deadline: Deadline,
    limit_s: float,
    keeps: Callable[[Case], bool] = lambda _: True,
) -> Finding:
    """Shrinks a confirmed failure to the simplest case that fails alike and satisfies `keeps`."""
    target, case, verdict = confirmed.target, confirmed.finding.program, confirmed.finding.verdict
    verdicts, last_call = {case: verdict}, deadline.shifted(_GRACE_S)
    shrinking = deadline.shifted(min(0, _GRACE_S - 1.5 * confirmed.seconds)).within(limit_s)

    family, repeats = family_of(case, target.platform), flakiness.repeats_to_shrink(verdict.rate)
    stops_early, step_limit_s = False, _step_limit_s(confirmed)

    def fails(candidate: Case) -> bool:
        trial = family.trial(candidate)
        if stops_early:
            trial = front_end_only(trial, target.backend.back_ends)
        verdicts[candidate] = runner.run(target, trial, shrinking, repeats, step_limit_s)
        return flakiness.holds(verdict, verdicts[candidate]) and keeps(candidate)

    shrinker, finished = Shrinker(case, family, fails), False
    with contextlib.suppress(OutOfTime):
        stops_early = _is_in_the_front_end(runner, target, case, verdict, shrinking)
        shrinker.shrink(family.sliced(case, verdict.wrong) if verdict.wrong else ())
        finished = True
    # A race or a slow compile may shrink until it barely fails, so step back ever further.
    style = confirmed.finding.repro_style
    finding = finding_of(target, case, verdict, finished and len(shrinker.history) == 1, style)
    steps_back = 1
    with contextlib.suppress(OutOfTime):
        while steps_back < len(shrinker.history):
            simpler = shrinker.history[-steps_back]
            if style := confirm(target, simpler, verdicts[simpler], last_call):
                finding = finding_of(
                    target, simpler, verdicts[simpler], finished and steps_back == 1, style
                )
                break
            steps_back *= 2
        finding = _native(runner, target, finding, last_call) or finding
    return structs.replace(finding, host=confirmed.finding.host)


def _step_limit_s(confirmed: Confirmed) -> float:
    """A smaller case that takes far longer than the first has stalled, and is given up.

    The first ran as a repro, whose time includes what a new worker would need to start.
    """
    if confirmed.finding.verdict.kind is Kind.HANG:
        return TIME_LIMIT_S
    return min(TIME_LIMIT_S, max(_LEAST_STEP_LIMIT_S, 3 * confirmed.seconds))


def _is_in_the_front_end(
    runner: Runner, target: Target, case: Case, verdict: Verdict, deadline: Deadline
) -> bool:
    """Whether the failure comes before the DSL starts a native compiler."""
    back_ends = target.backend.back_ends
    if not back_ends or target.mode.on_gpu or verdict.kind in (Kind.WRONG_RESULT, Kind.HANG):
        return False
    trial = front_end_only(trial_of(case, target.platform), back_ends)
    return runner.run(target, trial, deadline).matches(verdict)


def _native(runner: Runner, target: Target, finding: Finding, deadline: Deadline) -> Finding | None:
    """A retargeted wrong result as a native finding, if this GPU's own code has it too."""
    if target.mode is not Mode.RETARGET or finding.verdict.kind is not Kind.WRONG_RESULT:
        return None
    native, case = make_target(target.name, target.toolchain, Mode.GPU, None), finding.program
    repeats = flakiness.repeats_to_shrink(finding.verdict.rate)
    verdict = runner.run(native, trial_of(case, native.platform), deadline, repeats)
    style = flakiness.holds(finding.verdict, verdict) and confirm(native, case, verdict, deadline)
    return finding_of(native, case, verdict, finding.shrunk, style) if style else None


def _fails_to_compile(
    runner: Runner, target: Target, case: Case, verdict: Verdict, deadline: Deadline
) -> bool:
    """Whether a failure in a mode that uses the GPU comes before anything is launched."""
    if not target.mode.on_gpu or target.tool or verdict.kind is Kind.WRONG_RESULT:
        return False
    compiling = replace(target, mode=Mode.COMPILE)
    return runner.run(
        compiling, trial_of(case, compiling.platform), deadline, limit_s=target.backend.patience_s
    ).matches(verdict)


def finding_of(
    target: Target, case: Case, verdict: Verdict, shrunk: bool, style: ReproStyle | None = None
) -> Finding:
    return Finding(
        backend=target.name,
        mode=target.mode,
        arch=target.arch,
        toolchain=target.versions,
        gpu=str(gpu) if target.mode.on_gpu and (gpu := find_gpu()) else None,
        tool=target.tool,
        verdict=verdict,
        found=datetime.now(UTC).replace(microsecond=0),
        shrunk=shrunk,
        repro_style=style,
        program=case,
    )
