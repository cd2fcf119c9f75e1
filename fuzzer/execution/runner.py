"""One trial in, one verdict out: runs it in a worker and applies its checks."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from fuzzer.backends.backend import TIME_LIMIT_S
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.target import Target
from fuzzer.execution.worker import Worker
from fuzzer.execution.worker_main import Memories
from fuzzer.retarget.main import ARCH_VARIABLE
from fuzzer.trials import Buffer, CheckedLaunch, Trial
from fuzzer.verdicts import Kind, Rate, Verdict, WrongMap
from oracles.checks import Mismatch, first_mismatch
from oracles.data import GUARD
from strategies.dtypes import DTYPES

# A launch costs next to nothing beside a compile, and on a GPU a race shows only now and then.
SEARCH_REPEATS = 3
CAREFUL_REPEATS = 50


class Runner:
    """Owns one worker for each toolchain, backend and mode that it has been asked to run."""

    def __init__(self) -> None:
        self._workers: dict[Target, Worker] = {}

    def run(
        self,
        target: Target,
        trial: Trial,
        deadline: Deadline,
        repeats: int = SEARCH_REPEATS,
        limit_s: float = TIME_LIMIT_S,
    ) -> Verdict:
        """The verdict on a trial. On a GPU, each of its launches is made `repeats` times."""
        return self.observe(target, trial, deadline, repeats, limit_s)[0]

    def observe(
        self, target: Target, trial: Trial, deadline: Deadline, repeats: int, limit_s: float
    ) -> tuple[Verdict, list[Memories]]:
        """The verdict, and what each launch left if they all ran."""
        worker = self.worker(target)
        run = worker.run_alone if trial.is_isolated else worker.run
        outcome = run(request_for(target, trial, repeats), deadline, limit_s)
        if isinstance(outcome, Verdict):
            return outcome, []
        results = zip(trial.launches, outcome, strict=True)
        verdicts = (_judge(trial.buffers, launch, memories) for launch, memories in results)
        verdict = next(filter(None, verdicts), Verdict(Kind.PASS))
        return verdict if target.mode.on_gpu else replace(verdict, rate=None), outcome

    def ask(self, target: Target, source: str, deadline: Deadline, limit_s: float) -> Any:
        """The `answer` that the source defines, or the verdict if it fails."""
        return self.worker(target).run(request_for(target, Trial(source), 1), deadline, limit_s)

    def worker(self, target: Target) -> Worker:
        """The target's worker. One under a sanitizer is seldom needed, so it ends between turns."""
        key = replace(target, arch=None)
        for other, worker in self._workers.items():
            if other.tool and other != key:
                worker.close()
        return self._workers.setdefault(key, Worker(target))

    def close(self) -> None:
        for worker in self._workers.values():
            worker.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def request_for(target: Target, trial: Trial, repeats: int) -> dict[str, Any]:
    """The trial without its checks, in the built-in types that `worker_main` takes."""
    layouts = [(DTYPES[buffer.dtype].carrier, buffer.shape) for buffer in trial.buffers]
    return {
        "source": trial.source,
        "on_gpu": target.mode.on_gpu,
        "environment": {ARCH_VARIABLE: target.arch or ""},
        "repeats": repeats if target.mode.on_gpu and not target.tool else 1,
        "guard": GUARD,
        "launches": [
            ([(data, *layout) for data, layout in zip(x.contents, layouts, strict=True)], x.scalars)
            for x in trial.launches
        ],
    }


def _judge(buffers: Sequence[Buffer], launch: CheckedLaunch, memories: Memories) -> Verdict | None:
    """The verdict on a launch, or None if every repeat of it passed its checks."""
    mismatches, failures = [], 0
    for contents, count in memories.items():
        memory = {b.name: b.decode(data) for b, data in zip(buffers, contents, strict=True)}
        if mismatch := first_mismatch(launch.checks, memory):
            mismatches.append(mismatch)
            failures += count
    if not mismatches:
        return None
    detail = str(mismatches[0]) + "; repeats of one launch disagree" * (len(memories) > 1)
    rate = Rate(failures, memories.total())
    first = mismatches[0]
    return Verdict(Kind.WRONG_RESULT, f"wrong {first.zone}", detail, rate, wrong_map(first))


def wrong_map(mismatch: Mismatch) -> WrongMap:
    cells = mismatch.wrong.reshape(-1, mismatch.wrong.shape[-1])
    for axis, extent in enumerate(cells.shape):
        starts = range(0, extent, math.ceil(extent / WrongMap.SIDE))
        cells = np.logical_or.reduceat(cells, starts, axis)
    rows = tuple("".join(row) for row in np.where(cells, "x", "."))
    return WrongMap(mismatch.array, mismatch.wrong.shape, rows)
