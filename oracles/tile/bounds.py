"""Applies an op to reference values and bounds how far a correct kernel may be from the result.

A bound is measured from the unrounded result, so it holds whether or not a compiler fuses
operations, keeps extra precision or flushes subnormals.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from strategies.dtypes import DType
from strategies.tile.ir.ops import OPS
from strategies.tile.ir.spans import Span
from strategies.tile.ir.table.op import ANY, Domain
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

    @property
    def is_doubtful(self) -> bool:
        return self.error is not None and bool(self.error.any())


def apply(site: Site, result: Type, operands: list[Value]) -> Value:
    op = OPS[site.call.op]
    data = np.asarray(op.meaning(site, *(value.data for value in operands)))
    if not result.element.is_float:
        return Value(data)  # the validator lets only exact values decide an integer or a bool
    if (fraction := exact_fraction(site, result, operands)) is not None:
        return Value(data, fraction)
    if op.magnitude:
        return Value(data, None, sum_error(site, result, operands)[0])
    inherited = inherited_error(site, operands, data, op.domain(site))
    return Value(data, None, rounded(site, result, data, inherited))


def exact_fraction(site: Site, result: Type, operands: list[Value]) -> int | None:
    """The fraction bits of the result if no order of evaluation rounds, and otherwise None."""
    if any(value.fraction is None for value in operands):
        return None
    span = OPS[site.call.op].span(site, *map(_seen, operands))
    return span.fraction if span.is_held_by(result.element) else None


def growth(roundings: Any, dtype: DType) -> Any:
    """The relative error of so many roundings in a row."""
    return np.expm1(roundings * np.log1p(dtype.ulp))


def sum_error(site: Site, result: Type, operands: list[Value]) -> tuple[Any, Any]:
    """The bound of a sum of products in any order, and the largest that a partial sum can be."""
    op, dtype = OPS[site.call.op], result.element
    assert op.magnitude
    nominal = largest = op.magnitude(site, *(abs(value.data) for value in operands))
    if any(value.error is not None for value in operands):
        largest = op.magnitude(site, *(abs(value.data) + value.errors for value in operands))
    roundings = op.roundings(site)
    # Doubled, because in f64 the reference and this very subtraction round as well.
    error = largest - nominal + 2 * growth(roundings, dtype) * largest
    return np.asarray(error + roundings * dtype.smallest), largest


def rounded(site: Site, result: Type, data: NDArray[Any], inherited: Any) -> NDArray[np.float64]:
    """The bound of a result that has `inherited` from its operands, and then rounds."""
    roundings, dtype = OPS[site.call.op].roundings(site), result.element
    error = inherited + growth(roundings, dtype) * (abs(data) + inherited)
    return np.asarray(error + roundings * dtype.smallest)


def _seen(value: Value) -> Span:
    """The finite values. The validator keeps the others to ops that are exact on them."""
    low, high = float(value.data.min()), float(value.data.max())
    if math.isfinite(high - low):
        return Span(low, high, value.fraction)
    finite = value.data[np.isfinite(value.data)]
    return Span(float(finite.min(initial=0)), float(finite.max(initial=0)), value.fraction)


def inherited_error(
    site: Site, operands: list[Value], data: NDArray[Any], domains: Sequence[Domain]
) -> Any:
    """How far the operands' errors can move the result of an op that is monotone in each."""
    if all(value.error is None for value in operands):
        return np.zeros(data.shape)
    meaning, padded = OPS[site.call.op].meaning, itertools.chain(domains, itertools.repeat(ANY))
    ends = [extremes(value, domain) for value, domain in zip(operands, padded, strict=False)]
    results = (meaning(site, *corner) for corner in itertools.product(*ends))
    return np.max([np.where(moved == data, 0, abs(moved - data)) for moved in results], axis=0)


def extremes(value: Value, domain: Domain) -> list[Any]:
    if value.error is None:
        return [value.data]
    # The subtraction rounds too, so the ends of an inexact element step outwards.
    error = value.error + np.where(value.error > 0, np.spacing(abs(value.data)), 0)
    return [np.clip(value.data + sign * error, domain.low, domain.high) for sign in (-1, 1)]
