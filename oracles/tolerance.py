"""One absolute and one relative tolerance that cover an array's bounds, for a repro to state."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oracles.checks import Expectation

# The shares of the elements that a candidate's relative part covers by itself.
_SHARES = (0.25, 0.5, 0.9, 0.99, 1)


class Tolerance(NamedTuple):
    absolute: float = 0
    relative: float = 0


def tolerance(expectations: Sequence[Expectation], array: str) -> Tolerance:
    """The tightest that is nowhere below a bound, so that a repro is never stricter than we are."""
    if not any(np.any(e.bounds.get(array, 0)) for e in expectations):
        return Tolerance()
    bounds = np.concatenate([e.bounds[array].ravel() for e in expectations])
    sizes = np.concatenate([abs(e.after[array]).ravel() for e in expectations])
    sizes, bounds = sizes[bounds > 0], bounds[bounds > 0]
    ratios = bounds[sizes > 0] / sizes[sizes > 0]
    relatives = [0, *map(_round_up, np.quantile(ratios, _SHARES) if ratios.size else ())]
    candidates = [Tolerance(_round_up((bounds - r * sizes).max()), r) for r in relatives]
    return min(candidates, key=lambda t: np.log(t.absolute + t.relative * sizes).mean())


def _round_up(value: float) -> float:
    """The next number of two digits. It leaves room for the repro's own rounding."""
    if value <= 0:
        return 0
    exponent = math.floor(math.log10(value)) - 1
    return float(f"{math.floor(value / 10.0**exponent * 1.001) + 1}e{exponent}")
