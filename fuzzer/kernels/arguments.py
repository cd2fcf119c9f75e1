"""The arrays of one configuration, their place in memory, and what must become of them."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fuzzer.loader.data import poison
from fuzzer.loader.launching import Layout
from fuzzer.trials import Buffer
from oracles.checks import Memory, Mismatch
from oracles.data import GUARD, wide
from strategies.dtypes import DTYPES

TURNS = (0, 1)  # each launch is made under two poisons, so that reading one changes the result
STORABLE = {each.numpy_name: name for name, each in DTYPES.items() if each.is_storable}

# A guard zone takes a tile that overhangs by this many rows, within these limits in elements. It is
# a multiple of the least, so an array is as aligned as its buffer.
_GUARD_ROWS, _LEAST_GUARD, _MOST_GUARD = 128, 1 << 12, 1 << 18


@dataclass(frozen=True, eq=False)
class Argument:
    """One array, as `fuzzer.loader.questions.prepare` gives it."""

    name: str
    dtype: str  # NumPy's name
    shape: tuple[int, ...]
    order: tuple[int, ...]
    values: bytes | None  # None for an output, which starts as poison
    expected: list[bytes] | None = None  # for each turn, if the reference writes it
    sensitivity: float = 0.0  # how far the reference moves when the inputs are nudged

    @property
    def is_written(self) -> bool:
        return self.values is None or self.expected is not None

    @cached_property
    def layout(self) -> Layout:
        row = self.shape[self.order[-1]] if self.shape[1:] else 1
        guard = min(math.ceil(_GUARD_ROWS * row / _LEAST_GUARD) * _LEAST_GUARD, _MOST_GUARD)
        return Layout(self.dtype, self.shape, self.order, guard)

    @property
    def buffer(self) -> Buffer:
        size = math.prod(self.shape) + 2 * self.layout.start
        return Buffer(self.name, STORABLE[self.dtype], (size,))

    @property
    def passed_layout(self) -> tuple[Any, ...]:
        """The layout within what a worker passes on, which lacks the ends of the buffer."""
        return tuple(self.layout._replace(start=self.layout.start - GUARD))

    @property
    def element(self) -> np.dtype[Any]:
        return DTYPES[STORABLE[self.dtype]].numpy

    def before(self, turn: int) -> NDArray[Any]:
        """The buffer as the launch finds it."""
        flat = np.full(self.buffer.shape, poison(self.element, turn), self.element)
        if self.values is not None:
            self.layout.view(flat)[...] = np.frombuffer(self.values, self.element).reshape(
                self.shape
            )
        return flat

    def widened(self, array: NDArray[Any]) -> NDArray[Any]:
        with np.errstate(invalid="ignore"):  # a kernel may leave any bits, signalling NaNs too
            return array.astype(wide(STORABLE[self.dtype]))

    def after(self, turn: int) -> NDArray[Any]:
        """What the array must hold: the reference's result, rounded once to the array's dtype."""
        if self.expected is None:
            return self.widened(self.layout.view(self.before(turn)))
        exact: NDArray[Any] = np.frombuffer(self.expected[turn], wide(STORABLE[self.dtype]))
        with np.errstate(all="ignore"):
            return self.widened(exact.reshape(self.shape).astype(self.element))

    def strays(self, flat: NDArray[Any], turn: int) -> NDArray[np.intp]:
        """Where the guard zones have changed, counted from the array's first element."""
        bits, guard = f"u{self.element.itemsize}", self.layout.start
        changed = flat.view(bits) != np.array(poison(self.element, turn), self.element).view(bits)
        changed[guard:-guard] = False
        return np.flatnonzero(changed) - guard


@dataclass(frozen=True)
class Arguments:
    arrays: tuple[Argument, ...]
    rtol: float = 0.0
    atol: float = 0.0
    warnings: tuple[str, ...] = ()  # of NumPy, in the reference

    @property
    def has_reference(self) -> bool:
        return any(array.expected for array in self.arrays)

    def differ(self, expected: NDArray[Any], actual: NDArray[Any]) -> NDArray[np.bool_]:
        """Which elements are further apart than the file allows."""
        same = actual == expected
        if expected.dtype.kind == "f" or self.rtol or self.atol:
            same |= np.isclose(actual, expected, self.rtol, self.atol, equal_nan=True)
        return np.asarray(~same)


@dataclass(frozen=True, eq=False)
class Intact:
    """The check that nothing was written outside an array."""

    array: Argument
    turn: int

    def mismatch(self, memory: Memory) -> Mismatch | None:
        array, flat = self.array, memory[self.array.name]
        if not (strays := array.strays(flat, self.turn)).size:
            return None
        first = int(strays[0])
        found = array.widened(flat[first + array.layout.start]).item()
        fill, wrong = poison(array.element, self.turn), np.ones(1, bool)
        return Mismatch(array.name, "guard zone", strays.size, (first,), fill, found, wrong)


@dataclass(frozen=True, eq=False)
class AsExpected:
    """The check that an output has the reference's values, or that an input is unchanged."""

    array: Argument
    turn: int
    arguments: Arguments

    def mismatch(self, memory: Memory) -> Mismatch | None:
        array = self.array
        expected, actual = array.after(self.turn), array.layout.view(memory[array.name])
        actual = array.widened(actual)
        wrong = (self.arguments if array.is_written else Arguments(())).differ(expected, actual)
        if not wrong.any():
            return None
        first = tuple(map(int, np.unravel_index(wrong.argmax(), wrong.shape)))
        zone, values = "output" if array.is_written else "input", (expected[first], actual[first])
        count = int(wrong.sum())
        return Mismatch(array.name, zone, count, first, values[0].item(), values[1].item(), wrong)
