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


def input_values(program: Program, array: Array, launch: Launch) -> NDArray[Any]:
    """No number is zero, since zeros hide bugs.

    NumPy never changes the stream of `RandomState`, so a saved case keeps its data.
    """
    shape = program.extents(array)
    random = np.random.RandomState([array.pattern, launch.pattern])
    values: NDArray[Any] = random.randint(1, array.peak + 1, shape) * random.choice([-1, 1], shape)
    element = DTYPES[array.dtype]
    if element.kind == "bool":
        return (values > 0).astype(np.int64)
    if element.is_unsigned:
        return abs(values)
    return values / 2**array.fraction if element.is_float else values


def guarded(values: NDArray[Any], fill: float) -> NDArray[Any]:
    zone = np.full((GUARD, *values.shape[1:]), fill, values.dtype)
    return np.concatenate([zone, values, zone])


def initial_memory(program: Program, launch: Launch) -> dict[str, NDArray[Any]]:
    """Every array between its guard zones, in the reference's types."""
    memory = {a.name: input_values(program, a, launch) for a in program.inputs}
    for array in program.outputs:
        memory[array.name] = np.full(program.extents(array), poison(array.dtype), wide(array.dtype))
    return {a.name: guarded(memory[a.name], poison(a.dtype)) for a in program.arrays}
