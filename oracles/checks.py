"""Checks: what the memory that a launch leaves must satisfy. A trial carries them as its oracle."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from oracles.data import GUARD

Memory = Mapping[str, NDArray[Any]]  # arrays by name, guard zones included


@dataclass(frozen=True, eq=False)
class Mismatch:
    """The elements of one array that a check found wrong."""

    array: str
    zone: str  # what is wrong, for the signature: "output", "input" or "guard zone"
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


class Check(Protocol):
    """An oracle for one launch. It is plain data, since a trial may go to another process."""

    def mismatch(self, memory: Memory) -> Mismatch | None: ...


@dataclass(frozen=True, eq=False)
class HasValues:
    """The check that an array and its guard zones hold `expected`, each within its `bound`."""

    array: str
    expected: NDArray[Any]
    bound: NDArray[np.float64] | None = None  # None or zero means equality
    zone: str = "output"

    def mismatch(self, memory: Memory) -> Mismatch | None:
        expected, zone = self.expected, self.zone
        with np.errstate(invalid="ignore"):  # a kernel may leave any bits, signalling NaNs too
            actual = memory[self.array].astype(expected.dtype)
            right = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
            if self.bound is not None and self.bound.any():
                right |= abs(actual - expected) <= self.bound
        if right.all():
            return None
        wrong = np.argwhere(~right)
        first = tuple(map(int, wrong[0]))
        if right[:GUARD].all() and right[-GUARD:].all():
            right = right[GUARD:-GUARD]
        else:
            zone = "guard zone"
        index = (first[0] - GUARD, *first[1:])
        values = expected[first].item(), actual[first].item()
        return Mismatch(self.array, zone, len(wrong), index, values[0], values[1], ~right)


@dataclass(frozen=True)
class Expectation:
    """A reference's account of one launch. `bounds` covers the outputs; zero means equality."""

    before: dict[str, NDArray[Any]]
    after: dict[str, NDArray[Any]]
    bounds: dict[str, NDArray[np.float64]]

    @property
    def checks(self) -> tuple[Check, ...]:
        """The outputs must have their values, and the inputs must come back unchanged."""
        return tuple(
            HasValues(name, values, self.bounds[name])
            if name in self.bounds
            else HasValues(name, values, zone="input")
            for name, values in self.after.items()
        )


def first_mismatch(checks: Iterable[Check], memory: Memory) -> Mismatch | None:
    return next(filter(None, (check.mismatch(memory) for check in checks)), None)
