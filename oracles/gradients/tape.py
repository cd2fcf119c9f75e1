"""A tape of single elements, and its reverse sweep.

An element's gradient is a sum with one term for each path from it to an output. A kernel may add
those in any order and grouping. So the sweep carries their total magnitude and their *grain*, the
largest power of two that divides them all. The gradient is exact if its dtype holds every multiple
of that grain up to that magnitude, and otherwise it gets a bound.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oracles.tile.bounds import Value
from strategies.case import InvalidCase
from strategies.dtypes import DType
from strategies.tile.ir.nodes import Call

Elements = NDArray[np.intp]  # a tile or scalar, as the numbers of its elements on the tape
Floats = NDArray[np.float64]

PADDING = 0  # the element that a load gives past the edge of an array
# Besides a sum's additions: the product with a partial, and a change of dtype before and after it.
_OTHER_ROUNDINGS = 3


class NoDerivative(InvalidCase):
    """A call met a tie or a pole, where no one gradient is the right one."""

    def __init__(self, call: Call) -> None:
        super().__init__(f"{call.op} has no derivative at one of its operands")
        self.call = call


class Edge(NamedTuple):
    """Partial derivatives of `results` by `operands`. The four arrays broadcast together."""

    results: Elements
    operands: Elements
    partial: Any
    error: Any = 0.0  # of the partial, as a correct kernel computes it


class Step(NamedTuple):
    """One application of an op. `ties` marks the results that may take no gradient."""

    call: Call
    results: Elements
    edges: tuple[Edge, ...]
    ties: Any = False


class Tape:
    """Every element that a launch has read or computed. None is ever changed."""

    def __init__(self) -> None:
        self.size = 1
        self._columns = np.zeros((3, 1024))  # data, error and fraction bits
        self._steps: list[tuple[Step, DType, DType]] = []

    def add(self, value: Value) -> Elements:
        start, self.size = self.size, self.size + value.data.size
        if self.size > self._columns.shape[1]:
            self._columns = np.pad(self._columns, ((0, 0), (0, self.size)))
        new = self._columns[:, start : self.size]
        new[0], new[1] = value.data.ravel(), value.errors.ravel()
        new[2] = np.inf if value.fraction is None else value.fraction
        return np.arange(start, self.size).reshape(value.data.shape)

    def read(self, elements: Elements, dtype: DType) -> Value:
        data, error, fraction = map(np.asarray, self._columns[:, elements])
        if not dtype.is_float:
            return Value(data.astype(bool if dtype.kind == "bool" else np.int64))
        finest = fraction.max()
        return Value(data, None, error) if np.isinf(finest) else Value(data, int(finest))

    def record(self, step: Step, result: DType, narrowest: DType) -> None:
        """Keeps a step, with the dtype of its results and the narrowest that its adjoint uses."""
        self._steps.append((step, result, narrowest))

    def sweep(self, sums: "Sums", threads: int) -> None:
        """Carries the seeds in `sums` back to every element."""
        for step, result, narrowest in reversed(self._steps):
            sums.settle(step.results, result)
            if (step.ties & (sums.reach(step.results) > 0)).any():
                raise NoDerivative(step.call)
            # Each thread has its own part of a scalar's gradient, and passes it on as a term.
            parts = 1 if step.results.ndim else min(threads, sums.terms[step.results])
            for edge in step.edges:
                sums.pass_back(edge, narrowest, parts)


class Sums:
    """The gradient of each element of a tape, so far."""

    def __init__(self, size: int) -> None:
        self.total, self.error, self.magnitude, self.terms = np.zeros((4, size))
        self._grain = np.full(size, np.inf)  # zero once a term is inexact

    def reach(self, elements: Elements) -> Any:
        """The most that any partial sum can be."""
        return self.magnitude[elements] + self.error[elements]

    def seed(self, elements: Elements, values: Floats) -> None:
        self._add(elements, values, 0, abs(values), _grain(values), 1)

    def pass_back(self, edge: Edge, dtype: DType, parts: float) -> None:
        results, operands, partial, doubt = edge
        reach, grain, slope = self.reach(results), self._grain[results], abs(partial)
        _require_in_range(reach, dtype)
        is_live = (reach > 0) & (slope + doubt > 0)
        is_exact = (grain >= dtype.smallest) & (doubt == 0)
        error = slope * self.error[results] + doubt * reach
        # The gradient may be flushed to zero before the partial scales it.
        error = error + np.where(is_live & ~is_exact, (slope + doubt) * dtype.smallest, 0)
        grain = np.where(is_live, np.where(is_exact, grain * _grain(partial), 0), np.inf)
        terms = partial * self.total[results], error, slope * self.magnitude[results]
        self._add(operands, *terms, grain, is_live * parts)

    def settle(self, elements: Elements, dtype: DType) -> None:
        """Adds to the bounds of elements that have all their terms what summing them may lose."""
        reach, grain = self.reach(elements), self._grain[elements]
        is_exact = (grain >= dtype.smallest) & (reach <= grain * 2.0**dtype.precision)
        roundings = self.terms[elements] + _OTHER_ROUNDINGS
        # Doubled, because in f64 this sweep rounds as well.
        lost = 2 * np.expm1(roundings * np.log1p(dtype.ulp)) * reach + roundings * dtype.smallest
        self.error[elements] += np.where(is_exact, 0, lost)
        self._grain[elements] = np.where(is_exact, grain, 0)
        _require_in_range(self.reach(elements), dtype)

    def _add(self, elements: Elements, *columns: Any) -> None:
        at, total, error, magnitude, grain, terms = (
            array.ravel() for array in np.broadcast_arrays(elements, *columns)
        )
        np.add.at(self.total, at, total)
        np.add.at(self.error, at, error.astype(float))
        np.add.at(self.magnitude, at, magnitude)
        np.add.at(self.terms, at, terms.astype(float))
        np.minimum.at(self._grain, at, grain)


def _grain(values: Any) -> Any:
    """The lowest set bit of each value, and infinity for zero."""
    mantissa, exponent = np.frexp(np.asarray(values, float))
    bits = np.ldexp(mantissa, 53).astype(np.int64)
    return np.where(bits == 0, np.inf, np.ldexp((bits & -bits).astype(float), exponent - 53))


def _require_in_range(reach: Any, dtype: DType) -> None:
    if not np.all(reach <= dtype.highest):
        raise InvalidCase(f"a gradient may overflow {dtype.name}")
