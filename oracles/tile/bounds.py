"""Applies an op to reference values and bounds how far a correct kernel may be from the result.

A bound is measured from the unrounded result, so it holds whether or not a compiler fuses
operations, keeps extra precision or flushes subnormals.
"""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from strategies.tile.ir.ops import OPS
from strategies.tile.ir.spans import Span
from strategies.tile.ir.table.op import ANY, Domain, Op
from strategies.tile.ir.types import Type
from strategies.tile.ir.typing_rules import Site


class Value(NamedTuple):
    """A reference value and how exactly it is known.

    It holds exact multiples of `2**-fraction`, or (`fraction` is None) is within `error` of `data`.
    """

    data: NDArray[Any]
    fraction: int | None = 0
    error: NDArray[np.float64] | None = None

    @property
    def errors(self) -> NDArray[np.float64]:
        return np.zeros(self.data.shape) if self.error is None else self.error


def apply(site: Site, result: Type, operands: list[Value]) -> Value:
    op = OPS[site.call.op]
    data = np.asarray(op.meaning(site, *(value.data for value in operands)))
    dtype = result.element
    if not dtype.is_float:
        return Value(data)  # the validator lets only exact values decide an integer or a bool
    if all(value.fraction is not None for value in operands):
        span = op.span(site, *map(_seen, operands))
        if span.is_held_by(dtype):
            return Value(data, span.fraction)
    roundings = op.roundings(site)
    growth = np.expm1(roundings * np.log1p(dtype.ulp))
    if op.magnitude:
        nominal = op.magnitude(site, *(abs(value.data) for value in operands))
        largest = op.magnitude(site, *(abs(value.data) + value.errors for value in operands))
        # Doubled, because in f64 the reference and this very subtraction round as well.
        error = largest - nominal + 2 * growth * largest
    else:
        inherited = _inherited_error(op, site, operands, data)
        error = inherited + growth * (abs(data) + inherited)
    return Value(data, None, np.asarray(error + roundings * dtype.smallest))


def _seen(value: Value) -> Span:
    """The finite values. The validator keeps the others to ops that are exact on them."""
    low, high = float(value.data.min()), float(value.data.max())
    if math.isfinite(high - low):
        return Span(low, high, value.fraction)
    finite = value.data[np.isfinite(value.data)]
    return Span(float(finite.min(initial=0)), float(finite.max(initial=0)), value.fraction)


def _inherited_error(op: Op, site: Site, operands: list[Value], data: NDArray[Any]) -> Any:
    domains = itertools.chain(op.domain(site), itertools.repeat(ANY))
    extremes = [_extremes(v, domain) for v, domain in zip(operands, domains, strict=False)]
    return np.max(
        [abs(op.meaning(site, *corner) - data) for corner in itertools.product(*extremes)], axis=0
    )


def _extremes(value: Value, domain: Domain) -> list[Any]:
    if value.error is None:
        return [value.data]
    # The subtraction rounds too, so the ends of an inexact element step outwards.
    error = value.error + np.where(value.error > 0, np.spacing(abs(value.data)), 0)
    return [np.clip(value.data + sign * error, domain.low, domain.high) for sign in (-1, 1)]
