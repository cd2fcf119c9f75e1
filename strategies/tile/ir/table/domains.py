"""The domain of each math function in a real program, where it need not be monotone.

The op table's own domains are those on which intervals alone can vouch for a function.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from strategies.tile.ir import spans
from strategies.tile.ir.spans import UNBOUNDED, Span
from strategies.tile.ir.table.op import ANY, NONNEGATIVE, Domain

_TINY = 2.0**-100  # a normal number, whose reciprocal the approximate division still takes
_POSITIVE = Domain(_TINY, math.inf)
_NONZERO = Domain(_TINY, math.inf, either_sign=True)
_ANGLE = Domain(-(2**15), 2**15)


@dataclass(frozen=True)
class WholeDomain:
    """Where a function is defined, element by element, and what bounds its error there."""

    domain: tuple[Domain, ...]
    # Where the generator moves an operand that it knows nothing of, so that no dtype overflows.
    usual: tuple[Domain, ...]
    span: Callable[..., Span] | None = None  # of the operands' spans, where corners cannot tell
    # Of a (least, greatest) pair of arrays for each operand: whether no pole or cut lies between.
    is_smooth: Callable[..., Any] | None = None
    slope: float | None = None  # the steepest, for a function with extremes inside its domain
    # Past this size the argument loses an ulp of its own, as `x * log2(e)` does on its way to exp2.
    scaled_from: float = math.inf
    # Ulps of 1, however small the result. CuTe DSL documents just `log(1 + x)` and `exp(x) - 1`,
    # and its host code computes them so.
    ulps_of_one: int = 0


def _quotient(a: Span, b: Span) -> Span:
    is_bounded = _NONZERO.holds(b) and math.isfinite(a.peak)
    return spans.corners(np.divide, a, b) if is_bounded else UNBOUNDED


def _is_one_branch(angle: Any) -> Any:
    least, greatest = angle
    return (greatest - least < 1) & (np.tan(least) <= np.tan(greatest))


def _avoids_cut(y: Any, x: Any) -> Any:
    return (x[0] >= _TINY) | (y[0] >= _TINY) | (y[1] <= -_TINY)


_EXPONENT = (Domain(-math.inf, 10),)
_HYPERBOLIC = (Domain(-10, 10),)
_DIVISOR = Domain(2**-4, math.inf, either_sign=True)
_LOGARITHMIC = WholeDomain((_POSITIVE,), (Domain(2**-10, math.inf),))
_PERIODIC = WholeDomain((_ANGLE,), (ANY,), lambda _: Span(-1, 1), slope=1)
_SINE = (Domain(-1, 1),)

WHOLE_DOMAINS = {
    "div": WholeDomain((ANY, _NONZERO), (ANY, _DIVISOR), _quotient),
    "sqrt": WholeDomain((NONNEGATIVE,), (NONNEGATIVE,)),
    **dict.fromkeys(("rsqrt", "log", "log2", "log10"), _LOGARITHMIC),
    "log1p": WholeDomain(
        (Domain(2**-20 - 1, math.inf),), (Domain(-0.875, math.inf),), ulps_of_one=2
    ),
    "exp": WholeDomain((ANY,), _EXPONENT, scaled_from=4),
    "exp2": WholeDomain((ANY,), _EXPONENT),
    "expm1": WholeDomain((ANY,), _EXPONENT, scaled_from=4, ulps_of_one=7),
    "sinh": WholeDomain((ANY,), _HYPERBOLIC),
    # It is convex, so an error moves it furthest at the end that is further from zero.
    "cosh": WholeDomain((ANY,), _HYPERBOLIC, lambda a: spans.corners(np.cosh, spans.absolute(a))),
    "sin": _PERIODIC,
    "cos": _PERIODIC,
    "tan": WholeDomain((_ANGLE,), (ANY,), lambda _: UNBOUNDED, _is_one_branch),
    "asin": WholeDomain(_SINE, _SINE),
    "acos": WholeDomain(_SINE, _SINE),
    "atan2": WholeDomain(
        (ANY, ANY), (_DIVISOR, ANY), lambda *_: Span(-math.pi, math.pi), _avoids_cut
    ),
    "pow": WholeDomain((_POSITIVE, ANY), (Domain(2**-4, 16), Domain(-3, 3))),
}
# They are monotone, so in a real program they take rounded values too.
ROUNDINGS = ("floor", "ceil", "trunc", "rint")
