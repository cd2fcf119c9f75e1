"""Emits a program, runs it in a worker and judges the outcome."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fuzzer.backends.backend import Mode
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.target import Target
from fuzzer.execution.worker import TIME_LIMIT_S, Worker
from fuzzer.verdicts import Kind, Verdict
from oracles.compare import compare
from oracles.data import GUARD
from oracles.reference import Expectation
from strategies.cases import Case
from strategies.ir.dtypes import DTYPES
from strategies.ir.nodes import Array, Program

# A launch costs next to nothing beside a compile, and on a GPU a race shows only now and then.
SEARCH_REPEATS = 3
CAREFUL_REPEATS = 50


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
        family = target.family(case)
        program = family.interface(case)
        expectations = [] if target.mode is Mode.COMPILE else family.expect(against or case)
        request = {
            "source": family.emit(case).text,
            "on_gpu": target.mode is Mode.GPU,
            "repeats": repeats if target.mode is Mode.GPU else 1,
            "guard": GUARD,
            "launches": [
                ([_pack(a, expectation.before[a.name]) for a in program.arrays], launch.scalars)
                for launch, expectation in zip(program.launches, expectations, strict=False)
            ],
        }
        worker = self._workers.setdefault(replace(target, arch=None), Worker(target))
        outcome = worker.run(request, deadline, limit_s)
        return outcome if isinstance(outcome, Verdict) else _judge(program, expectations, outcome)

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


def _judge(
    program: Program, expectations: list[Expectation], outcome: list[list[list[bytes]]]
) -> Verdict:
    for expectation, memories in zip(expectations, outcome, strict=True):
        for buffers in memories:
            memory = {
                a.name: np.frombuffer(data, DTYPES[a.dtype].numpy).reshape(
                    expectation.after[a.name].shape
                )
                for a, data in zip(program.arrays, buffers, strict=True)
            }
            if mismatch := compare(expectation, memory):
                racy = "; repeats of one launch disagree" if len(memories) > 1 else ""
                return Verdict(Kind.WRONG_RESULT, f"wrong {mismatch.zone}", f"{mismatch}{racy}")
    return Verdict(Kind.PASS)
