"""Runs a backend's control kernel, so that a broken install is never taken for a bug."""

import shutil
import tempfile

from fuzzer.execution.deadline import Deadline
from fuzzer.execution.runner import Runner
from fuzzer.execution.target import Target
from fuzzer.verdicts import Kind

_LEAST_ROOM = 64 << 20  # with less, a compiler may fail on a large kernel and not on this one


def find_problem(runner: Runner, target: Target, deadline: Deadline) -> str | None:
    """Why the target is unusable, or None if it passes the control kernel."""
    if obstacle := target.obstacle():
        return obstacle
    if shutil.disk_usage(tempfile.gettempdir()).free < _LEAST_ROOM:
        return (
            f"the temporary folder has under {_LEAST_ROOM >> 20} MB free: make room, or set TMPDIR"
        )
    trial = target.backend.control(target.platform)
    verdict = runner.run(target, trial, deadline)
    if verdict.kind is Kind.PASS:
        return None
    hardware = f"supports {target.arch}" if target.arch else f"has {target.mode} mode"
    return (
        f"{trial.origin} failed ({verdict.signature}): check that this release {hardware},"
        f" or reinstall '{target.backend.requirement}'"
    )
