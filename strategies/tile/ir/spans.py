"""Interval arithmetic that also knows when a value is exact."""

import itertools
import math
from collections.abc import Callable
from typing import Final, NamedTuple

from strategies.dtypes import DType

# Keeps every exact value above the subnormals of f16, which hardware may flush.
MAX_FRACTION = 12

INFINITIES: Final = 1
NANS: Final = 2


class Span(NamedTuple):
    """Values in [low, high] that are multiples of `2**-fraction`; None means rounded."""

    low: float
    high: float
    fraction: int | None = 0
    special: int = 0  # INFINITIES if there may be those besides, NANS if either

    @property
    def peak(self) -> float:
        return max(-self.low, self.high)

    @property
    def exact(self) -> bool:
        return self.fraction is not None

    def is_held_by(self, dtype: DType) -> bool:
        """Whether every value of the span is a number of this float dtype."""
        return (
            self.fraction is not None
            and self.fraction <= MAX_FRACTION
            and 2.0**-self.fraction >= dtype.smallest
            and self.peak * 2**self.fraction <= 2**dtype.precision
        )


ZERO = Span(0, 0)
UNBOUNDED = Span(-math.inf, math.inf, None)


def point(value: float) -> Span:
    return Span(value, value, float(value).as_integer_ratio()[1].bit_length() - 1)


def _finest(*spans: Span) -> int | None:
    fractions = [span.fraction for span in spans if span.fraction is not None]
    return max(fractions) if len(fractions) == len(spans) else None


def hull(*spans: Span) -> Span:
    lows, highs, _, specials = zip(*spans, strict=True)
    return Span(min(lows), max(highs), _finest(*spans), max(specials))


def corners(function: Callable[..., float], *spans: Span) -> Span:
    """The span of a function that is monotone in each operand and adds no fraction bits."""
    values = [function(*ends) for ends in itertools.product(*((s.low, s.high) for s in spans))]
    return Span(min(values), max(values), _finest(*spans))


def add(a: Span, b: Span) -> Span:
    return Span(a.low + b.low, a.high + b.high, _finest(a, b))


def multiply(a: Span, b: Span) -> Span:
    products = (a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high)
    fraction = None if a.fraction is None or b.fraction is None else a.fraction + b.fraction
    return Span(min(products), max(products), fraction)


def absolute(a: Span) -> Span:
    return Span(max(a.low, -a.high, 0), a.peak, a.fraction)


def partial_sums(term: Span, count: int) -> Span:
    """The span of a sum of any one to `count` terms, so the order of summation cannot matter."""
    return hull(term, multiply(term, point(count)))


def partial_products(factor: Span, count: int) -> Span:
    """The span of a product of any one to `count` factors, so that their order cannot matter."""
    if factor.peak > 1 and count * math.log2(factor.peak) > 100:
        return Span(-math.inf, math.inf)
    peak = max(factor.peak, factor.peak**count)
    fraction = None if factor.fraction is None else factor.fraction * count
    return Span(0 if factor.low >= 0 else -peak, peak, fraction)


def bitwise(a: Span, b: Span) -> Span:
    """The span of any mixture of the bits of two integers."""
    bound = 2 ** int(max(a.high, b.high, -1 - a.low, -1 - b.low)).bit_length()
    return Span(0 if min(a.low, b.low) >= 0 else -bound, bound - 1)
