"""Compares the memory that a kernel left with the reference."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from oracles.data import GUARD
from oracles.reference import Expectation

Zone = Literal["output", "input", "guard zone"]


@dataclass(frozen=True, eq=False)
class Mismatch:
    array: str
    zone: Zone
    count: int
    index: tuple[int, ...]  # of the first wrong element; a guard zone's lie outside the array
    expected: float
    actual: float
    wrong: NDArray[np.bool_]  # with the guard zones only if they are wrong

    def __str__(self) -> str:
        return (
            f"{self.count} wrong in {self.array} ({self.zone}); at {list(self.index)}"
            f" expected {self.expected}, got {self.actual}"
        )


def compare(expectation: Expectation, memory: dict[str, NDArray[Any]]) -> Mismatch | None:
    for name, expected in expectation.after.items():
        with np.errstate(invalid="ignore"):  # a kernel may leave any bits, signalling NaNs too
            actual = memory[name].astype(expected.dtype)
            right = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
            bound = expectation.bounds.get(name)
            if bound is not None and bound.any():
                right |= abs(actual - expected) <= bound
        if right.all():
            continue
        wrong = np.argwhere(~right)
        first = tuple(map(int, wrong[0]))
        zone: Zone = "input" if bound is None else "output"
        if right[:GUARD].all() and right[-GUARD:].all():
            right = right[GUARD:-GUARD]
        else:
            zone = "guard zone"
        index = (first[0] - GUARD, *first[1:])
        values = expected[first].item(), actual[first].item()
        return Mismatch(name, zone, len(wrong), index, values[0], values[1], ~right)
    return None
