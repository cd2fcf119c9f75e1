"""The processes that draw, judge and shrink cases. Each drives a toolchain's worker of its own."""

import atexit
import multiprocessing
import os
import signal
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from typing import Any, TypeVar

from hypothesis.configuration import set_hypothesis_home_dir

from fuzzer.execution.control import find_problem
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.process import die_with_parent
from fuzzer.execution.runner import Runner
from fuzzer.execution.target import Target
from fuzzer.execution.toolchains import cache_folder
from fuzzer.execution.worker import TIME_LIMIT_S
from fuzzer.families.scope import Drawn, Scope
from fuzzer.findings.finding import Finding
from fuzzer.findings.investigate import investigate
from fuzzer.verdicts import Kind, Verdict
from strategies.ir.nodes import InvalidProgram

T = TypeVar("T")

_SHRINK_LIMIT_S = 600.0
_HANG_SHARE = 0.1  # of the time left: each step of shrinking a hang costs the whole time limit


@dataclass(frozen=True)
class Result:
    target: Target
    verdict: Verdict
    covered: frozenset[str] = frozenset()
    failing: Drawn | None = None


class Lane:
    """The state of one process. Its methods are the tasks that a campaign hands out."""

    current: "Lane"

    def __init__(self, deadline: Deadline) -> None:
        self._deadline, self._runner = deadline, Runner()
        atexit.register(self._runner.close)

    def control(self, target: Target) -> str | None:
        return find_problem(self._runner, target, self._deadline)

    def search(self, target: Target, scope: Scope, seed: int, index: int) -> Result:
        drawn = scope.draw(target.platform, seed, index)
        limit_s = target.backend.patience_s or TIME_LIMIT_S
        try:
            verdict = self._runner.check(target, drawn.case, self._deadline, limit_s=limit_s)
        except InvalidProgram as error:
            verdict = Verdict(Kind.REJECTED, f"by the reference: {error}")
        family = target.family(drawn.case)
        compiled = verdict.kind is Kind.PASS or verdict.kind.is_failure
        covered = family.covered(drawn.case) | {family.name} if compiled else frozenset()
        return Result(target, verdict, covered, drawn if verdict.kind.is_failure else None)

    def investigate(self, target: Target, drawn: Drawn, verdict: Verdict) -> Finding | None:
        limit = _SHRINK_LIMIT_S
        if verdict.kind is Kind.HANG:
            limit = min(limit, _HANG_SHARE * self._deadline.remaining)
        return investigate(self._runner, target, drawn.case, verdict, self._deadline, drawn, limit)


def _enter_lane(deadline: Deadline) -> None:
    os.setsid()  # the parent alone hears Ctrl-C, and answers it by moving the deadline
    die_with_parent(signal.SIGKILL)
    set_hypothesis_home_dir(cache_folder() / "hypothesis")  # by default, the working directory
    Lane.current = Lane(deadline)


def _in_lane(task: Callable[..., T], *arguments: Any) -> T:
    return task(Lane.current, *arguments)


class Lanes:
    """The lanes of one backend."""

    def __init__(self, count: int, deadline: Deadline) -> None:
        self.count, self._deadline = count, deadline
        self._pool = self._start()

    def _start(self) -> ProcessPoolExecutor:
        context = multiprocessing.get_context("spawn")
        return ProcessPoolExecutor(self.count, context, _enter_lane, (self._deadline,))

    def submit(self, task: Callable[..., T], *arguments: Any) -> Future[T]:
        try:
            return self._pool.submit(_in_lane, task, *arguments)
        except BrokenProcessPool:
            self._pool = self._start()
            return self._pool.submit(_in_lane, task, *arguments)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
