"""The arrays of one launch, as the reference reads and writes them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from oracles.data import GUARD, wide
from oracles.tile.bounds import Value, growth
from strategies.case import InvalidCase
from strategies.dtypes import DTYPES
from strategies.tile.ir.nodes import Array, Load, Program, Store
from strategies.tile.ir.spans import Span

Index = list[NDArray[Any]]  # for each axis a tile's number, or a vector of elements
_NOBODY, _SEVERAL = -1, -2
_ATOMICS: dict[str, np.ufunc] = {
    "add": np.add,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}


def view(array: Array, memory: NDArray[Any]) -> NDArray[Any]:
    """The part of a guarded buffer that is the array."""
    elements = memory[GUARD:-GUARD][..., array.skip : -array.margin or None : array.step]
    return elements.transpose(array.buffer_axes)


class Input:
    def __init__(self, program: Program, array: Array, buffer: NDArray[Any]) -> None:
        self._array, self._tile = array, program.sizes(array.tile)
        self._data = view(array, buffer)
        self._fraction = None if array.real else array.fraction

    def load(self, load: Load, index: Index, block: int) -> Value:
        fill = 0 if load.padding == "zero" else float(load.padding)
        return Value(self._read(self._data, index, fill), self._fraction)

    def _read(self, memory: NDArray[Any], index: Index, fill: float) -> NDArray[Any]:
        there, here = self._overlap(index)
        tile: NDArray[Any] = np.full(self._tile or 1, fill, memory.dtype)
        tile[here] = memory[there]
        return tile.reshape(self._tile)

    def _overlap(self, index: Index) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        """Where the tile and the array overlap, as an index into the array and into the tile."""
        there: list[Any] = []
        here: list[Any] = []
        for at, size, extent in zip(index, self._tile or (1,), self._data.shape, strict=True):
            if at.ndim:
                there.append(at[at < extent])
                here.append(at < extent)
            else:
                start = int(at) * size
                there.append(slice(start, start + size))
                here.append(slice(min(size, extent - start)))
        return tuple(there), tuple(here)


class _AtomicSum:
    """The bounds of an array of floats to which blocks add, in no order."""

    def __init__(self, array: Array, start: NDArray[Any]) -> None:
        self._name, self._dtype = array.name, DTYPES[array.dtype]
        self._largest = abs(start).astype(float)
        self._inherited, self._terms = np.zeros((2, *start.shape))

    def add(self, there: Any, data: Any, errors: Any, fraction: int | None) -> Any:
        """Counts these terms in, and gives the bound of each element so far."""
        np.add.at(self._largest, there, abs(data) + errors)
        np.add.at(self._inherited, there, errors)
        np.add.at(self._terms, there, 1)
        dtype, largest = self._dtype, self._largest
        if Span(0, largest.max(), fraction).is_held_by(dtype):
            return 0
        rounding = 2 * growth(self._terms, dtype) * largest + self._terms * dtype.smallest
        if not (largest + rounding <= dtype.highest).all():
            raise InvalidCase(f"a sum in {self._name} may overflow")
        return self._inherited + rounding


class Output(Input):
    """An array that the kernel writes.

    Blocks run in no order, so an element that one of them writes must be its own.
    """

    def __init__(self, program: Program, array: Array, buffer: NDArray[Any]) -> None:
        super().__init__(program, array, buffer)
        self.bounds = np.zeros(buffer.shape)
        self._errors = view(array, self.bounds)
        self._sum = _AtomicSum(array, self._data) if program.real else None
        self._user = np.full(self._data.shape, _NOBODY)
        self._written = np.zeros(self._data.shape, bool)

    def load(self, load: Load, index: Index, block: int) -> Value:
        self._claim(self._overlap(index)[0], block)
        errors = self._read(self._errors, index, 0) if self._fraction is None else None
        return Value(super().load(load, index, block).data, self._fraction, errors)

    def store(self, store: Store, index: Index, value: Value, block: int) -> None:
        there, here = self._overlap(index)
        data = np.atleast_1d(value.data).astype(wide(self._array.dtype))[here]
        if self._fraction is not None:
            self._fraction = None if value.fraction is None else max(self._fraction, value.fraction)
        errors = np.atleast_1d(value.errors)[here]
        if store.atomic:
            _ATOMICS[store.atomic].at(self._data, there, data)
            if self._sum and store.atomic == "add" and DTYPES[self._array.dtype].is_float:
                self._errors[...] = self._sum.add(there, data, errors, self._fraction)
            elif self._sum and errors.any():
                raise InvalidCase(f"rounding may change what is combined with {store.array}")
            return
        if any(at.ndim and len(np.unique(at)) < at.size for at in index):
            raise InvalidCase(f"a scatter writes one element of {store.array} twice")
        self._written[there] = True
        self._claim(there, block)
        self._data[there], self._errors[there] = data, errors

    def _claim(self, there: tuple[Any, ...], block: int) -> None:
        user = self._user[there]
        shared = (user != _NOBODY) & (user != block)
        if (shared & self._written[there]).any():
            raise InvalidCase(f"two blocks store to one tile of {self._array.name}")
        self._user[there] = np.where(shared, _SEVERAL, block)
