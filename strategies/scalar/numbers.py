"""Arithmetic on one number, with a bound on its error and a record of its slopes.

A result is exact if its dtype holds it, and every partial sum of it in any order. Otherwise each
rounding adds an ulp, which is twice what rounding to nearest can lose, and so also covers our own
float64. Raises `InvalidCase` wherever compilers could rightly differ.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Sequence

from strategies.case import require
from strategies.dtypes import DTYPES, DType

_LARGEST = 2.0**24  # of a float, far from overflow; f16 ends sooner
_LOOSEST = 2.0**-5  # relative to the value, or to 1. A wider bound would catch little.
_FUNCTION_ULPS = 4  # CUDA's and glibc's math functions that are drawn here stay within 2
# An adjoint may be written with other formulas than ours, and so round this many times as often.
ADJOINT_ROUNDINGS = 4
_serials = itertools.count()

Slopes = tuple[tuple["Number", "Number"], ...]  # operands, each with the slope along it


class Number:
    """`slopes` is None if no gradient flows through it, and empty for an input."""

    __slots__ = ("dtype", "error", "serial", "slopes", "value")

    def __init__(
        self, value: float, dtype: DType, error: float = 0.0, slopes: Slopes | None = None
    ) -> None:
        if dtype.is_float:
            require(abs(value) + error <= min(dtype.highest, _LARGEST), "a float grows too large")
            require(error <= _LOOSEST * max(1, abs(value)), "an error bound grows too wide")
        else:
            require(dtype.lowest <= value <= dtype.highest, "an integer overflows")
        self.value, self.dtype, self.error, self.slopes = value, dtype, error, slopes
        self.serial = next(_serials)  # an operand's is lower than its result's

    def like(self, value: float) -> Number:
        return constant(value, self.dtype)

    @property
    def detached(self) -> Number:
        return self if self.slopes is None else Number(self.value, self.dtype, self.error)

    @property
    def independent(self) -> Number:
        """A copy that a gradient can be taken along."""
        return Number(self.value, self.dtype, self.error, ())

    @property
    def exactly(self) -> float:
        require(not self.error, "an inexact value decides something")
        return self.value

    def __add__(self, other: Number) -> Number:
        return total((self, other))

    def __sub__(self, other: Number) -> Number:
        return total((self, -other)) if self.dtype.is_float else self.like(self.value - other.value)

    def __neg__(self) -> Number:
        slopes = _slopes((self, lambda: self.like(-1)))
        return Number(-self.value, self.dtype, self.error, slopes)

    def __mul__(self, other: Number) -> Number:
        value = self.value * other.value
        if not self.dtype.is_float:
            return Number(value, self.dtype)
        error = (abs(self.value) + self.error) * other.error + abs(other.value) * self.error
        error += _rounding(self.dtype, abs(value), _grid(self) * _grid(other), error)
        slopes = _slopes((self, lambda: other.detached), (other, lambda: self.detached))
        return Number(value, self.dtype, error, slopes)

    def __truediv__(self, other: Number) -> Number:
        """A product with the reciprocal, which is exact only for a power of two."""
        require(abs(other.value) >= 2 * other.error + 2**-4, "a divisor is nearly zero")
        value = 1 / other.value
        error = 2 * other.error * value**2
        if error or abs(math.frexp(value)[0]) != 0.5:
            error += 2 * self.dtype.ulp * abs(value)
        plain = Number(value, self.dtype, error)
        return self * Number(value, self.dtype, error, _slopes((other, lambda: -(plain * plain))))

    def compared(self, other: Number) -> int:
        """-1, 0 or 1, as it is below, at or above the other."""
        gap, error = self.value - other.value, self.error + other.error
        require(not error or abs(gap) > error, "inexact values are too close to compare")
        return (gap > 0) - (gap < 0)

    def cast(self, dtype: DType) -> Number:
        if dtype.kind == "bool":
            return Number(int(self.exactly != 0), dtype)
        if not dtype.is_float:
            require(self.value >= 0 or not dtype.is_unsigned, "a negative value loses its sign")
            return Number(math.trunc(self.exactly), dtype)
        error = self.error + _rounding(dtype, abs(self.value), _grid(self), self.error)
        return Number(float(self.value), dtype, error, _slopes((self, lambda: self.like(1))))


def constant(value: float, dtype: DType) -> Number:
    """A number of the source. One that its dtype lacks may be rounded early or late."""
    if not dtype.is_float:
        return Number(int(value), dtype)
    is_held = abs(value) <= dtype.highest and float(dtype.numpy.type(value)) == value
    return Number(float(value), dtype, 0.0 if is_held else dtype.ulp * abs(value) + dtype.smallest)


def truth(value: object) -> Number:
    return Number(int(bool(value)), DTYPES["bool"])


def total(terms: Sequence[Number]) -> Number:
    """The sum, in any order."""
    dtype, mass = terms[0].dtype, sum(abs(term.value) for term in terms)
    if not dtype.is_float:
        require(mass <= dtype.highest, "a sum of integers may overflow")
        return Number(sum(term.value for term in terms), dtype)
    error = sum(term.error for term in terms)
    error += (len(terms) - 1) * _rounding(dtype, mass, max(map(_grid, terms)), error)
    slopes = tuple((term, term.like(1)) for term in terms if term.slopes is not None)
    return Number(math.fsum(term.value for term in terms), dtype, error, slopes or None)


def smooth(
    x: Number,
    function: Callable[[float], float],
    steepness: Callable[[float], float],
    slope: Callable[[Number], Number],
) -> Number:
    """A math function. `steepness` bounds the size of its slope near a point."""
    value = function(x.value)
    error = 2 * x.error * steepness(x.value) + _FUNCTION_ULPS * x.dtype.ulp * abs(value)
    return Number(value, x.dtype, error + x.dtype.smallest, _slopes((x, lambda: slope(x.detached))))


def gradients(seeds: Iterable[tuple[Number, Number]]) -> dict[Number, Number]:
    """The adjoint of every number that the seeded ones depend on."""
    terms: dict[Number, list[Number]] = {}
    for number, seed in seeds:
        if number.slopes is not None:
            terms.setdefault(number, []).append(seed)
    waiting = list(terms)
    while waiting:
        for operand, _ in waiting.pop().slopes or ():
            if operand not in terms:
                terms[operand] = []
                waiting.append(operand)
    adjoints = {}
    for number in sorted(terms, key=lambda number: -number.serial):
        adjoint = adjoints[number] = total(terms[number])
        for operand, slope in number.slopes or ():
            same = adjoint.dtype is operand.dtype
            terms[operand].append((adjoint if same else adjoint.cast(operand.dtype)) * slope)
    return adjoints


def derivative(result: Number, operand: Number) -> Number:
    """The slope of one along the other, as a number through which no gradient flows."""
    slope = gradients([(result, result.like(1))]).get(operand) or result.like(0)
    return Number(slope.value, slope.dtype, ADJOINT_ROUNDINGS * slope.error)


def _grid(number: Number) -> int:
    """The power of two that makes it whole."""
    return number.value.as_integer_ratio()[1]


def _rounding(dtype: DType, size: float, grid: int, error: float) -> float:
    """What one rounding can add to a result of this size, in steps of 1/grid."""
    is_held = grid <= 1 / dtype.smallest and size * grid < 2 ** (dtype.precision - 1)
    return 0.0 if is_held and not error else dtype.ulp * (size + error) + dtype.smallest


def _slopes(*pairs: tuple[Number, Callable[[], Number]]) -> Slopes | None:
    return tuple((x, slope()) for x, slope in pairs if x.slopes is not None) or None
