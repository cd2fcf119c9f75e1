"""Code for the contents of a script's arrays. It gives the very data of `oracles.data`."""

import math
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fuzzer.backends.source import statements
from oracles.data import poison
from strategies.dtypes import DTYPES
from strategies.interface import ArraySpec

_MAX_LITERAL = 200  # characters, which fill two or three lines

# A script keeps those that it calls.
HELPERS = statements("""
def nonzero(shape, peak, seed):
    rng = np.random.RandomState(seed)
    return rng.randint(1, peak + 1, shape) * rng.choice([-1, 1], shape)

def with_specials(shape, peak, specials, seed):
    rng = np.random.RandomState(seed)
    values = rng.randint(1, peak + 1, shape) * rng.choice([-1, 1], shape)
    specials = rng.choice(specials, shape)
    return np.where(rng.rand(*shape) < 1 / (1 + max(shape)), specials, values)

def reals(shape, peak, bits, least, seed):
    values = np.random.RandomState(seed).uniform(-1, 1, shape) * peak
    significand, exponent = np.frexp(np.where(abs(values) < least, least, values))
    return np.ldexp(np.trunc(significand * 2**bits), exponent - bits)

def triangular(size, seed):
    rng, signs = np.random.RandomState(seed), np.eye(size)
    for row in range(1, size):
        signs[row, rng.randint(row)] = rng.choice([-1, 1])
    return signs * rng.choice([1, 2], size)

def to_bfloat16(values):
    return (values.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)

def from_bfloat16(bits):
    return (bits.astype(np.uint32) << 16).view(np.float32)

def from_float8(bits, mantissa):
    exponent, fraction = (bits & 127).astype(int) >> mantissa, bits % 2**mantissa / 2**mantissa
    value = (fraction + (exponent > 0)) * 2.0 ** (np.maximum(exponent, 1) + 1 - 2 ** (6 - mantissa))
    return np.where(bits & 127 == 127, np.nan, np.where(bits > 127, -value, value))

def to_float8(values, mantissa):
    codes = {x: n for n, x in enumerate(from_float8(np.arange(256), mantissa))}
    return np.vectorize(lambda x: codes.get(x, 127))(values).astype(np.uint8)
""")


def fill(array: ArraySpec) -> str:
    """The value that the array holds where it has no data."""
    return _spelled(poison(array.dtype))


def literal(array: ArraySpec, values: NDArray[Any]) -> str | None:
    """The values as a nested list, if that is short."""
    if values.size > _MAX_LITERAL:
        return None
    if (dtype := DTYPES[array.dtype]).kind == "int":
        values = values.astype(dtype.numpy)
    code = _spelled(values.tolist())
    return code if len(code) <= _MAX_LITERAL else None


def uniform(array: ArraySpec, values: NDArray[Any]) -> str | None:
    """The one value that all the elements have."""
    return literal(array, np.asarray(values.flat[0])) if len(np.unique(values)) == 1 else None


def _spelled(values: object) -> str:
    return re.sub("nan|inf", r"np.\g<0>", repr(values))


def generated(array: ArraySpec, pattern: int | str) -> str:
    """The array before a launch with this pattern, in float64 or int64."""
    dtype, shape = DTYPES[array.dtype], array.shape
    if not (data := array.data):
        return f"np.full({shape}, {fill(array)})"
    seed = f"seed=[{data.pattern}, {pattern}]"
    if data.structure:
        factor = f"triangular({shape[0]}, {seed})"
        return factor + f" @ {factor}.T" * (data.structure == "definite")
    if data.real:
        peak, least = data.peak / 2**data.fraction, f"2**{math.log2(dtype.smallest):.0f}"
        return f"reals({shape}, {peak}, {dtype.precision}, {least}, {seed})"
    values = f"nonzero({shape}, {data.peak}, {seed})"
    if dtype.kind == "bool":
        return f"({values} > 0) * 1"
    if not dtype.is_float:
        return f"abs({values})" if dtype.is_unsigned else values
    if data.special:
        specials = _spelled([math.inf, -math.inf, math.nan][: data.special + 1])
        values = f"with_specials({shape}, {data.peak}, {specials}, {seed})"
    return f"{values} / {2**data.fraction}" if data.fraction else f"{values}.astype(float)"
