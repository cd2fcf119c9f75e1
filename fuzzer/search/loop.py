"""The one loop of every search: it keeps the slots busy with jobs until time or work runs out."""

import time
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, NamedTuple, Protocol

from fuzzer.execution.deadline import Deadline, OutOfTime
from fuzzer.pools.pool import Machines, Pool

_POLL_S = 0.25
_LAST_CALL_S = 7.0  # after the deadline, a task that has not answered is given up


class Task(NamedTuple):
    """The call `function(slot, *arguments)`, for a slot that has this backend loaded."""

    backend: str
    function: Callable[..., Any]
    arguments: tuple[Any, ...]


class Reply(NamedTuple):
    """How a task ended. After the deadline, every new task ends at once with `OutOfTime`."""

    result: Any = None
    error: BaseException | None = None
    seconds: float = 0.0


# A job holds one slot. It runs in the parent, yields each task in turn, and is sent the reply.
Job = Generator[Task, Reply, None]


class Search(Protocol):
    """What the loop gets its jobs from."""

    def admit(self, pools: Sequence[Pool]) -> None:
        """Hears of pools that have joined, before it is asked for their jobs."""

    def next_job(self, pool: Pool) -> Job | None:
        """A job for a free slot of the pool, or None if there is none just now."""

    @property
    def is_done(self) -> bool:
        """Whether no more jobs will come, once those that run have ended."""


class Batch:
    """A search that is a plain series of jobs, for any pool."""

    def __init__(self, jobs: Iterable[Job]) -> None:
        self._jobs = iter(jobs)
        self.is_done = False

    def admit(self, pools: Sequence[Pool]) -> None:
        """Any pool will do."""

    def next_job(self, pool: Pool) -> Job | None:
        job = next(self._jobs, None)
        self.is_done = job is None
        return job


class _Running(NamedTuple):
    pool: Pool
    job: Job
    started: float


class Loop:
    def __init__(self, machines: Machines, deadline: Deadline) -> None:
        self._machines, self._deadline = machines, deadline
        self._running: dict[Future[Any], _Running] = {}

    def run(self, search: Search, tick: Callable[[], object] = lambda: None) -> None:
        """Runs the search's jobs, each to its end, and calls `tick` several times a second."""
        pools: list[Pool] = []
        try:
            while self._deadline.remaining > -_LAST_CALL_S and self._dispatch(search, pools):
                if not self._running:
                    time.sleep(_POLL_S)
                for future in wait(self._running, _POLL_S, FIRST_COMPLETED).done:
                    self._collect(future)
                tick()
        except BaseException:
            self._deadline.expire_in(0)
            raise
        finally:
            for future in list(self._running):
                self._collect(future)

    def _dispatch(self, search: Search, pools: list[Pool]) -> bool:
        """Fills the free slots. False once all work is done."""
        new = self._machines.pools()[len(pools) :]
        if self._deadline.remaining <= 0:
            return bool(self._running)
        if new:
            pools += new
            try:
                search.admit(new)
            except OutOfTime:
                return bool(self._running)
        for pool in pools:
            while self._has_room(pool) and (job := search.next_job(pool)):
                self._advance(pool, job, None)
        return bool(self._running) or not search.is_done

    def _has_room(self, pool: Pool) -> bool:
        busy = sum(running.pool is pool for running in self._running.values())
        return busy < pool.size and self._deadline.remaining > 0

    def _collect(self, future: Future[Any]) -> None:
        pool, job, started = self._running.pop(future)
        error = future.exception() if future.done() else OutOfTime()
        result = None if error else future.result()
        self._advance(pool, job, Reply(result, error, time.monotonic() - started))

    def _advance(self, pool: Pool, job: Job, reply: Reply | None) -> None:
        try:
            task = job.send(reply) if reply else next(job)
            while self._deadline.remaining <= 0:
                task = job.send(Reply(error=OutOfTime()))
        except StopIteration:
            return
        future = pool.submit(task.backend, task.function, *task.arguments)
        self._running[future] = _Running(pool, job, time.monotonic())
