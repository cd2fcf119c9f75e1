"""Runs a backend's control kernel, so that a broken install is never taken for a bug."""

from fuzzer.execution.deadline import Deadline
from fuzzer.execution.gpu import find_gpu
from fuzzer.execution.limits import tight_limit
from fuzzer.execution.runner import Runner
from fuzzer.execution.target import Target
from fuzzer.verdicts import Kind


def find_problem(runner: Runner, target: Target, deadline: Deadline) -> str | None:
    """Why the target is unusable, or None if it passes the control kernel."""
    if obstacle := target.obstacle() or tight_limit():
        return obstacle
    trial = target.backend.control(target.platform)
    verdict = runner.run(target, trial, deadline)
    if verdict.kind is Kind.PASS:
        return None
    return f"{trial.origin} failed ({verdict.signature}): {_remedy(target)}"


def _remedy(target: Target) -> str:
    if target.mode.on_gpu and (gpu := find_gpu()) and gpu.old_driver:
        return gpu.old_driver
    hardware = f"supports {target.arch}" if target.arch else f"has {target.mode} mode"
    reinstall = target.toolchain.remedy(f"reinstall '{target.backend.requirement}'")
    return f"check that this release {hardware}, or {reinstall}"
