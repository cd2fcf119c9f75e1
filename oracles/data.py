"""The memory that a kernel starts from: inputs, poisoned outputs and guard zones."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from strategies.dtypes import DTYPES, DType
from strategies.interface import ArraySpec, Data, Interface, Launch

# Slices of the first axis on each side. Sixteen keep any array 16-byte aligned.
GUARD = 16


def poison(dtype: str) -> float:
    """The value that marks memory which a kernel must not read, or has yet to write.

    NaN spreads through whatever reads it. Integers get an odd value that all widths hold.
    """
    element = DTYPES[dtype]
    return np.nan if element.is_float else -91 if element.lowest else min(165, element.highest)


def wide(dtype: str) -> type:
    """The type that the reference computes in."""
    return np.float64 if DTYPES[dtype].is_float else np.int64


def _input_values(
    array: ArraySpec, data: Data, launch: Launch, random: np.random.RandomState
) -> NDArray[Any]:
    """The array's contents. No number is zero, since zeros hide bugs.

    NumPy never changes the stream of `RandomState`, so a saved case keeps its data.
    """
    shape, element = array.shape, DTYPES[array.dtype]
    random.seed([data.pattern, launch.pattern])
    if data.structure:
        factor = _factor(shape[0], random)
        return np.asarray(factor if data.structure == "triangular" else factor @ factor.T)
    if data.real:
        return _real(random.uniform(-1, 1, shape) * (data.peak / 2**data.fraction), element)
    values: NDArray[Any] = random.randint(1, data.peak + 1, shape)
    values *= 2 * random.randint(0, 2, shape) - 1
    if element.kind == "bool":
        return (values > 0).astype(np.int64)
    if not element.is_float:
        return abs(values) if element.is_unsigned else values
    values = values / 2**data.fraction
    if data.special:
        specials = random.choice([np.inf, -np.inf, np.nan][: data.special + 1], shape)
        values = np.where(random.rand(*shape) < 1 / (1 + max(shape)), specials, values)
    return values


def _real(values: NDArray[Any], dtype: DType) -> NDArray[Any]:
    """The values cut to the dtype's precision, with none of them subnormal."""
    significand, exponent = np.frexp(np.where(abs(values) < dtype.smallest, dtype.smallest, values))
    cut = np.trunc(significand * 2**dtype.precision)
    return np.asarray(np.ldexp(cut, exponent - dtype.precision))


def _factor(size: int, random: np.random.RandomState) -> NDArray[Any]:
    """A lower triangular matrix whose inverse holds only 0, ±1/2 and ±1."""
    signs = np.eye(size)
    for row in range(1, size):
        signs[row, random.randint(row)] = random.choice([-1, 1])
    signs *= random.choice([1, 2], size)
    return signs


def guarded(values: NDArray[Any], fill: float) -> NDArray[Any]:
    zone = np.full((GUARD, *values.shape[1:]), fill, values.dtype)
    return np.concatenate([zone, values, zone])


def initial_memory(interface: Interface, launch: Launch) -> dict[str, NDArray[Any]]:
    """Every array between its guard zones, in the reference's types."""
    memory = {}
    random = np.random.RandomState()  # making one costs far more than seeding it
    for array in interface.arrays:
        fill = poison(array.dtype)
        if array.data:
            values = _input_values(array, array.data, launch, random)
        else:
            values = np.full(array.shape, fill, wide(array.dtype))
        memory[array.name] = guarded(values, fill)
    return memory
