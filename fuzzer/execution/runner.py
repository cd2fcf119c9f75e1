"""Emits a program, runs it in a worker and judges the outcome."""

import math
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fuzzer.backends.backend import TIME_LIMIT_S, Mode
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.target import Target
from fuzzer.execution.worker import Worker
from fuzzer.execution.worker_main import Memories
from fuzzer.retarget.main import ARCH_VARIABLE
from fuzzer.verdicts import Kind, Rate, Verdict, WrongMap
from oracles.compare import Mismatch, compare
from oracles.data import GUARD
from oracles.reference import Expectation
from strategies.cases import Case
from strategies.ir.dtypes import DTYPES
from strategies.ir.nodes import Array, Program

# A launch costs next to nothing beside a compile, and on a GPU a race shows only now and then.
SEARCH_REPEATS = 3
CAREFUL_REPEATS = 50


class Job(NamedTuple):
    interface: Program
    expectations: list[Expectation]
    request: dict[str, Any]  # for `worker_main`


def prepare(target: Target, case: Case, repeats: int, against: Case | None = None) -> Job:
    family = target.family(case)
    program = family.interface(case)
    expectations = [] if target.mode is Mode.COMPILE else family.expect(against or case)
    request = {
        "source": family.emit(case).text,
        "on_gpu": target.mode.on_gpu,
        "environment": {ARCH_VARIABLE: target.arch or ""},
        "repeats": repeats if target.mode.on_gpu and not target.tool else 1,
        "guard": GUARD,
        "launches": [
            ([_pack(a, expectation.before[a.name]) for a in program.arrays], launch.scalars)
            for launch, expectation in zip(program.launches, expectations, strict=False)
        ],
    }
    return Job(program, expectations, request)


class Runner:
    """Owns one worker for each toolchain, backend and mode that it has been asked to run."""

    def __init__(self) -> None:
        self._workers: dict[Target, Worker] = {}

    def check(
        self,
        target: Target,
        case: Case,
        deadline: Deadline,
        repeats: int = SEARCH_REPEATS,
        against: Case | None = None,
        limit_s: float = TIME_LIMIT_S,
    ) -> Verdict:
        """With `against`, the outputs are held to that case's reference instead of their own."""
        program, expectations, request = prepare(target, case, repeats, against)
        outcome = self.worker(target).run(request, deadline, limit_s)
        if isinstance(outcome, Verdict):
            return outcome
        verdicts = (_judge(program, *pair) for pair in zip(expectations, outcome, strict=True))
        verdict = next(filter(None, verdicts), Verdict(Kind.PASS))
        return verdict if target.mode.on_gpu else replace(verdict, rate=None)

    def worker(self, target: Target) -> Worker:
        """One under a sanitizer is seldom needed, so it gives its memory back between turns."""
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


def _pack(array: Array, values: NDArray[Any]) -> tuple[bytes, str, tuple[int, ...]]:
    dtype = DTYPES[array.dtype]
    return values.astype(dtype.numpy).tobytes(), dtype.carrier, values.shape


def _judge(program: Program, expectation: Expectation, memories: Memories) -> Verdict | None:
    """None if every repeat of the launch was right."""
    mismatches, failures = [], 0
    for buffers, count in memories.items():
        memory = {
            a.name: np.frombuffer(data, DTYPES[a.dtype].numpy).reshape(
                expectation.after[a.name].shape
            )
            for a, data in zip(program.arrays, buffers, strict=True)
        }
        if mismatch := compare(expectation, memory):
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
