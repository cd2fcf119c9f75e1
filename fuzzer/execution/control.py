"""A kernel that any working toolchain gets right, so a broken install is never taken for a bug."""

import shutil
import tempfile

from fuzzer.execution.deadline import Deadline
from fuzzer.execution.runner import Runner
from fuzzer.execution.target import Target
from fuzzer.verdicts import Kind
from strategies.ir.nodes import Array, Call, Const, Launch, Let, Load, Program, Store

_LEAST_ROOM = 64 << 20  # with less, a compiler may fail on a large kernel and not on this one


def control_program(threads: int) -> Program:
    index = ("bid", Const(0))
    return Program(
        dims=(("TM", 4), ("TN", 8)),
        blocks=2,
        threads=threads,
        inputs=(Array("a0", "f32", ("TM", "TN"), (2, 1), (0, 0), peak=9),),
        outputs=(Array("out0", "f32", ("TM", "TN"), (2, 1), (0, 0)),),
        params=(),
        launches=(Launch(0, ()),),
        body=(Let("t0", Load("a0", index)), Store("out0", index, Call("add", ("t0", "t0")))),
    )


def find_problem(runner: Runner, target: Target, deadline: Deadline) -> str | None:
    """Why the target is unusable, or None if it passes the control kernel."""
    if obstacle := target.obstacle():
        return obstacle
    if shutil.disk_usage(tempfile.gettempdir()).free < _LEAST_ROOM:
        return (
            f"the temporary folder has under {_LEAST_ROOM >> 20} MB free: make room, or set TMPDIR"
        )
    verdict = runner.check(target, control_program(target.capabilities.threads[0]), deadline)
    if verdict.kind is Kind.PASS:
        return None
    hardware = f"supports {target.arch}" if target.arch else f"has {target.mode} mode"
    return (
        f"the control kernel failed ({verdict.signature}): check that this release {hardware},"
        f" or reinstall '{target.backend.requirement}'"
    )
