"""The processes that draw, judge and shrink cases. Each drives a toolchain's worker of its own."""

import atexit
import multiprocessing
import os
import signal
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from hypothesis.configuration import set_hypothesis_home_dir

from fuzzer.execution.control import find_problem
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.process import die_with_parent
from fuzzer.execution.runner import Runner
from fuzzer.execution.target import Target
from fuzzer.execution.toolchains import cache_folder
from fuzzer.families.scope import Drawn, Scope
from fuzzer.findings.edge import survey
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
    sanitized: Verdict | None = None  # of a passing case, run again under the target's tool


class Lane:
    """The state of one process. Its methods are the tasks that a campaign hands out."""

    current: "Lane"

    def __init__(self, deadline: Deadline) -> None:
        self._deadline, self._runner = deadline, Runner()
        atexit.register(self._runner.close)

    def control(self, target: Target) -> str | None:
        return find_problem(self._runner, target, self._deadline)

    def search(self, target: Target, scope: Scope, seed: int, index: int) -> Result:
        """A target with a tool runs the case without it first."""
        drawn, plain = scope.draw(target.platform, seed, index), replace(target, tool=None)
        limit_s = target.backend.patience_s
        try:
            verdict = self._runner.check(plain, drawn.case, self._deadline, limit_s=limit_s)
        except InvalidProgram as error:
            verdict = Verdict(Kind.REJECTED, f"by the reference: {error}")
        family = target.family(drawn.case)
        compiled = verdict.kind in (Kind.PASS, Kind.NOT_RUN) or verdict.kind.is_failure
        covered = family.covered(drawn.case) | {family.name} if compiled else frozenset()
        if not (target.tool and verdict.kind is Kind.PASS):
            return Result(plain, verdict, covered, drawn if verdict.kind.is_failure else None)
        said = self._runner.check(target, drawn.case, self._deadline, limit_s=limit_s)
        return Result(target, verdict, covered, drawn if said.kind.is_failure else None, said)

    def investigate(self, target: Target, drawn: Drawn, verdict: Verdict) -> Finding | None:
        limit = self._limit(verdict)
        return investigate(self._runner, target, drawn.case, verdict, self._deadline, drawn, limit)

    def survey(self, target: Target, finding: Finding) -> Finding:
        deadline = self._deadline.within(self._limit(finding.verdict))
        return survey(self._runner, target, finding, deadline)

    def _limit(self, verdict: Verdict) -> float:
        if verdict.kind is Kind.HANG:
            return min(_SHRINK_LIMIT_S, _HANG_SHARE * self._deadline.remaining)
        return _SHRINK_LIMIT_S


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
