"""The arrays of one launch, as the reference reads and writes them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from oracles.data import GUARD, wide
from oracles.tile.bounds import Value
from strategies.case import InvalidCase
from strategies.tile.ir.nodes import Array, Load, Program, Store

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

    def load(self, load: Load, index: Index, block: int) -> Value:
        fill = 0 if load.padding == "zero" else float(load.padding)
        return Value(self._read(self._data, index, fill), self._array.fraction)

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


class Output(Input):
    """An array that the kernel writes.

    Blocks run in no order, so an element that one of them writes must be its own.
    """

    def __init__(self, program: Program, array: Array, buffer: NDArray[Any]) -> None:
        super().__init__(program, array, buffer)
        self.bounds = np.zeros(buffer.shape)
        self._errors = view(array, self.bounds)
        self._fraction: int | None = array.fraction
        self._user = np.full(self._data.shape, _NOBODY)
        self._written = np.zeros(self._data.shape, bool)

    def load(self, load: Load, index: Index, block: int) -> Value:
        self._claim(self._overlap(index)[0], block)
        errors = self._read(self._errors, index, 0) if self._fraction is None else None
        return Value(super().load(load, index, block).data, self._fraction, errors)

    def store(self, store: Store, index: Index, value: Value, block: int) -> None:
        there, here = self._overlap(index)
        data = np.atleast_1d(value.data).astype(wide(self._array.dtype))[here]
        if store.atomic:
            _ATOMICS[store.atomic].at(self._data, there, data)
            return
        if any(at.ndim and len(np.unique(at)) < at.size for at in index):
            raise InvalidCase(f"a scatter writes one element of {store.array} twice")
        self._written[there] = True
        self._claim(there, block)
        self._data[there], self._errors[there] = data, np.atleast_1d(value.errors)[here]
        if self._fraction is not None:
            self._fraction = None if value.fraction is None else max(self._fraction, value.fraction)

    def _claim(self, there: tuple[Any, ...], block: int) -> None:
        user = self._user[there]
        shared = (user != _NOBODY) & (user != block)
        if (shared & self._written[there]).any():
            raise InvalidCase(f"two blocks store to one tile of {self._array.name}")
        self._user[there] = np.where(shared, _SEVERAL, block)
