"""Runs a kernel file over its configurations, and finds out whose fault each failure is."""

import contextlib
import itertools
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import replace
from typing import Any

from fuzzer.backends.family import LOCKSTEP
from fuzzer.backends.platform import Mode
from fuzzer.execution.deadline import Deadline, OutOfTime
from fuzzer.execution.sanitizer import Tool
from fuzzer.execution.target import Target
from fuzzer.findings import Entry
from fuzzer.kernels import tasks
from fuzzer.kernels.blame import Blame, Culprit, blame
from fuzzer.kernels.builds import describe
from fuzzer.kernels.evidence import Evidence, Subject
from fuzzer.kernels.space import Point, Space, simplicity
from fuzzer.kernels.tasks import Outcome
from fuzzer.pools.local import LocalPool
from fuzzer.search.loop import Batch, Job, Loop, Task
from fuzzer.search.tasks import control
from fuzzer.verdicts import Kind, UsageError
from strategies import driver

# Of the budget. Once there is a failure, the search leaves the rest for shrinking and blame.
_SEARCH_SHARE, _SHRINK_SHARE = 0.6, 0.5
_SAMPLED = 4  # configurations for a slow audit, which goes on to all if it fails one
_NO_TIME = Blame(Culprit.UNKNOWN, ("the budget ended before it was examined",))


class Check:
    """One kernel file on one toolchain."""

    space: Space
    targets: list[Target]

    def __init__(self, subject: Subject, pool: LocalPool, deadline: Deadline) -> None:
        self.subject, self.pool, self.deadline = subject, pool, deadline
        self.evidence: dict[Point, Evidence] = {}
        self.is_audit_cut = False
        self._known: dict[Point, Outcome | None] = {}
        self._has_failed = False
        self._entropy: dict[Point, bytes] = {}

    @property
    def outcomes(self) -> dict[Point, Outcome]:
        return {point: x for point, x in sorted(self._known.items()) if x}

    @property
    def failures(self) -> dict[Point, Outcome]:
        """The simplest comes first."""
        failing = (pair for pair in self.outcomes.items() if pair[1].verdict.kind.is_failure)
        return dict(sorted(failing, key=lambda pair: simplicity(pair[0])))

    @property
    def is_complete(self) -> bool:
        return len(self.outcomes if self.space.valid else self._known) == self.space.size

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return self.pool.wait_for(self.pool.submit(self.subject.file.backend, function, *arguments))

    def each(self, calls: Iterable[tuple[Any, ...]], hear: Callable[[Any, Any], None]) -> None:
        """Runs each `(key, function, *arguments)` in a slot, until the deadline."""

        def job(key: Any, function: Callable[..., Any], *arguments: Any) -> Job:
            for _ in range(2):
                result, error, _ = yield Task(self.subject.file.backend, function, arguments)
                if not isinstance(error, BrokenExecutor):
                    break
            if isinstance(error, BrokenExecutor):
                raise UsageError("a process was killed twice, perhaps for want of memory")
            if error and not isinstance(error, OutOfTime):
                raise error
            if not error:
                hear(key, result)

        Loop(self.pool, self.deadline).run(Batch(itertools.starmap(job, calls)))

    def start(self, choices: Iterable[list[Target]], notify: Callable[[str], None]) -> None:
        """Reads the file's parameters, and takes the first targets that can run its kernel."""
        file, choices = self.subject.file, list(choices)
        for self.targets in choices:
            is_last, self._known, self._has_failed = self.targets is choices[-1], {}, False
            self.space = self.call(describe, file, self.targets[0])
            if self.space.valid == []:
                raise UsageError(f"{file.place('valid')}: `valid` leaves no configuration")
            if not is_last and self._needs_a_gpu():
                continue
            if not (problem := self._problem()):
                break
            if is_last:
                raise UsageError(problem)
            notify(f"leaving out {problem}")
        self.subject = replace(self.subject, imported=tuple(self.space.imported))

    def _needs_a_gpu(self) -> bool:
        """Whether the mode is `cpu`, and its hooks turn the first configuration away."""
        if self.targets[0].mode is not Mode.CPU:
            return False
        point = self.space.valid[0] if self.space.valid else (0,) * len(self.space.extents)
        self.run([point])
        return bool((first := self._known.get(point)) and first.verdict.kind is Kind.NOT_RUN)

    def _problem(self) -> str | None:
        """Why a target is unusable. A configuration that has passed shows that it is not."""
        if any(outcome.verdict.kind is Kind.PASS for outcome in self.outcomes.values()):
            return None
        problems = ((target, self.call(control, target)) for target in self.targets)
        return next((f"{target}: {problem}" for target, problem in problems if problem), None)

    def run(self, points: Iterable[Point]) -> None:
        common = self.subject.file, self.space, self.targets
        calls = ((x, tasks.run_point, *common, x) for x in points if x not in self._known)
        self.each(calls, self._hear)

    def _hear(self, point: Point, outcome: Outcome | None) -> None:
        self._known[point] = outcome
        self._has_failed |= bool(outcome and outcome.verdict.kind.is_failure)

    def sample(self, seed: int, seconds: float) -> None:
        """Starts configurations for so long, or until none is left."""
        end = time.monotonic() + seconds
        self.run(itertools.takewhile(lambda _: time.monotonic() < end, self._points(seed)))

    def first_failure(self, points: Iterable[Point]) -> Point | None:
        """Runs the points until one fails. If none does, an audit may yet fail one."""
        self._known.clear()
        self._has_failed = False
        self.run(itertools.takewhile(lambda _: not self._has_failed, points))
        if not self._has_failed:
            self.audit()
        return next(iter(self.failures), None)

    def search(self, seed: int) -> None:
        """Runs every configuration that the budget allows, and then shrinks if that was not all."""
        self.sample(seed, _SEARCH_SHARE * self.deadline.remaining)
        self.run(itertools.takewhile(lambda _: not self._has_failed, self._points(seed)))
        drawn = (pair for pair in self.failures.items() if pair[0] in self._entropy)
        if not self.is_complete and (first := next(drawn, None)):
            point, outcome = first
            task = tasks.shrink, self.subject.file, self.space, self.targets, self._known
            seconds = _SHRINK_SHARE * self.deadline.remaining
            call = None, *task, self._entropy[point], outcome.verdict, seconds
            self.each([call], lambda _, known: self._known.update(known))

    def _points(self, seed: int) -> Iterator[Point]:
        """Hypothesis draws them, so any start of the series is spread over the whole space."""
        valid = self.space.valid
        left = set(valid or ()) - self._known.keys()

        def is_new(point: Point) -> bool:
            return (
                point not in self._known and point not in self._entropy
                if valid is None
                else point in left
            )

        for index in itertools.count():
            if valid and len(left) <= self.pool.size:
                break
            try:
                point, entropy = driver.draw(self.space.strategy(), f"{seed}/{index}", is_new)
            except driver.Unreachable:
                break
            self._entropy[point] = entropy
            left.discard(point)
            yield point
        yield from sorted(left)

    def audit(self) -> None:
        """Goes over what passed, for races and undefined behaviour that did no harm this time."""
        dsl = self.subject.file.dsl
        if dsl.checked:
            self._audit(self._passing(Mode.GPU, Mode.RETARGET, Mode.CPU), tasks.audit, None)
        for tool in Tool if self.pool.has_sanitizer else ():
            self._audit_some(self._passing(Mode.GPU, Mode.RETARGET), tasks.audit, tool)
        for setting in dsl.settings:
            if setting.name == LOCKSTEP and Mode.CPU in setting.modes:
                self._audit_some(self._passing(Mode.GPU), tasks.audit_threads, setting.hook)

    def _audit_some(self, points: list[Point], task: Callable[..., Outcome], how: object) -> None:
        places = {at * (len(points) - 1) // (_SAMPLED - 1) for at in range(_SAMPLED)}
        spread = [point for at, point in enumerate(points) if at in places]
        if self._audit(spread, task, how):
            self._audit([point for point in points if point not in spread], task, how)

    def _passing(self, *modes: Mode) -> list[Point]:
        passed = ((x, o) for x, o in self.outcomes.items() if o.verdict.kind is Kind.PASS)
        return [point for point, outcome in passed if outcome.build.target.mode in modes]

    def _audit(self, points: list[Point], task: Callable[..., Outcome], how: object) -> bool:
        """Whether it found anything."""
        file, before, outcomes = self.subject.file, len(self.failures), self.outcomes
        calls = ((x, task, file, x, outcomes[x], how) for x in points)
        self.each(calls, self._known.__setitem__)
        self.is_audit_cut |= bool(points) and self.deadline.remaining <= 0
        return len(self.failures) > before

    def blame(self, ledger: Sequence[Entry], points: Iterable[Point]) -> None:
        """Examines each of these failures that has no blame yet."""
        outcomes = self.outcomes
        fresh = {point: outcomes[point] for point in points if not outcomes[point].blame}
        calls = ((x, tasks.examine, self.subject, x, failed) for x, failed in fresh.items())
        self.each(calls, self.evidence.__setitem__)
        for point, outcome in fresh.items():
            evidence = self.evidence.get(point)
            verdict = blame(self.subject, evidence, ledger) if evidence else _NO_TIME
            self._known[point] = replace(outcome, blame=verdict)

    def complete(self, seed: int, ledger: Sequence[Entry]) -> None:
        self.search(seed)
        self.blame(ledger, self.failures)
        self.audit()
        self.blame(ledger, self.failures)


@contextlib.contextmanager
def started(
    subject: Subject,
    choices: Iterable[list[Target]],
    jobs: int | None,
    deadline: Deadline,
    notify: Callable[[str], None],
) -> Iterator[Check]:
    with contextlib.closing(LocalPool(jobs, deadline)) as pool:
        check = Check(subject, pool, deadline)
        try:
            check.start(choices, notify)
        except OutOfTime:
            raise UsageError("the budget ended before a configuration ran") from None
        yield check
