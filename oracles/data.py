"""The memory that a kernel starts from: exact inputs, poisoned outputs and guard zones."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from strategies.ir.dtypes import DTYPES
from strategies.ir.nodes import Array, Launch, Program

# Slices of the first axis on each side. Sixteen keep any array 16-byte aligned.
GUARD = 16


def poison(dtype: str) -> float:
    """NaN spreads through whatever reads it. Integers get an odd value that all widths hold."""
    element = DTYPES[dtype]
    return np.nan if element.is_float else -91 if element.lowest else min(165, element.highest)


def wide(dtype: str) -> type:
    """The type that the reference computes in."""
    return np.float64 if DTYPES[dtype].is_float else np.int64


def _input_values(
    program: Program, array: Array, launch: Launch, random: np.random.RandomState
) -> NDArray[Any]:
    """The array's whole buffer. No number is zero, since zeros hide bugs.

    NumPy never changes the stream of `RandomState`, so a saved case keeps its data.
    """
    shape, element = program.buffer_shape(array), DTYPES[array.dtype]
    random.seed([array.pattern, launch.pattern])
    if array.structure:
        factor = _factor(shape[0], random)
        return np.asarray(factor if array.structure == "triangular" else factor @ factor.T)
    values: NDArray[Any] = random.randint(1, array.peak + 1, shape)
    values *= 2 * random.randint(0, 2, shape) - 1
    if element.kind == "bool":
        return (values > 0).astype(np.int64)
    if not element.is_float:
        return abs(values) if element.is_unsigned else values
    values = values / 2**array.fraction
    if array.special:
        specials = random.choice([np.inf, -np.inf, np.nan][: array.special + 1], shape)
        values = np.where(random.rand(*shape) < 1 / (1 + max(shape)), specials, values)
    return values


def _factor(size: int, random: np.random.RandomState) -> NDArray[Any]:
    """What `strategies.ir.table.matrices` calls a factor."""
    signs = np.eye(size)
    for row in range(1, size):
        signs[row, random.randint(row)] = random.choice([-1, 1])
    signs *= random.choice([1, 2], size)
    return signs


def guarded(values: NDArray[Any], fill: float) -> NDArray[Any]:
    zone = np.full((GUARD, *values.shape[1:]), fill, values.dtype)
    return np.concatenate([zone, values, zone])


def view(array: Array, memory: NDArray[Any]) -> NDArray[Any]:
    """The part of a guarded buffer that is the array."""
    elements = memory[GUARD:-GUARD][..., array.skip : -array.margin or None : array.step]
    return elements.transpose(array.buffer_axes)


def initial_memory(program: Program, launch: Launch) -> dict[str, NDArray[Any]]:
    """Every buffer between its guard zones, in the reference's types."""
    memory = {}
    random = np.random.RandomState()  # making one costs far more than seeding it
    for array in program.arrays:
        fill = poison(array.dtype)
        if array.preset or array in program.inputs:
            values = _input_values(program, array, launch, random)
        else:
            values = np.full(program.buffer_shape(array), fill, wide(array.dtype))
        memory[array.name] = guarded(values, fill)
    return memory
