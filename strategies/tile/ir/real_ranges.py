"""Runs a real program on intervals, and leaves to the reference what they cannot show of floats.

Intervals cannot see that `x - max(x) <= 0`. So a float may round, and whether it overflows or
leaves a function's domain is checked as the reference runs. The spans hold for a program that the
reference accepts. Integers, and so indices and loops, are proved as in any other program.
"""

import math

import numpy as np

from strategies.case import require
from strategies.dtypes import DTYPES, DType
from strategies.tile.ir import spans
from strategies.tile.ir.aliasing import Aliases
from strategies.tile.ir.nodes import Call, Const, Expr, Store
from strategies.tile.ir.ops import OPS
from strategies.tile.ir.ranges import Ranges, State
from strategies.tile.ir.spans import UNBOUNDED, Span
from strategies.tile.ir.table.domains import ROUNDINGS, WHOLE_DOMAINS, WholeDomain
from strategies.tile.ir.table.op import Domain
from strategies.tile.ir.typecheck import Typing
from strategies.tile.ir.types import Type


def constant_error(constant: Const) -> float:
    """How far a DSL's value of a float constant may be from the number that is written.

    A DSL may read a Python float as an f32 first, and so round it twice.
    """
    size, single, dtype = abs(constant.value), DTYPES["f32"], DTYPES[constant.dtype]
    is_flushed = 0 < size < max(dtype.smallest, single.smallest)
    rounding = (d.ulp for d in (single, dtype) if float(d.numpy.type(size)) != size)
    return size if is_flushed else size * sum(rounding)


class RealRanges(Ranges):
    max_trips = 64

    def __init__(self, typing: Typing, aliases: Aliases) -> None:
        self.unproved: set[int] = set()  # the identities of the calls that may leave their domain
        with np.errstate(all="ignore"):
            super().__init__(typing, aliases)

    def _span(self, expr: Expr, state: State) -> Span:
        span = super()._span(expr, state)
        return UNBOUNDED if span.special else span

    def _constant(self, constant: Const, result: Type) -> Span:
        value = constant.value
        if not result.element.is_float or spans.point(value).is_held_by(result.element):
            return super()._constant(constant, result)
        require(abs(value) <= result.element.highest, "a constant may overflow")
        error = constant_error(constant)
        return Span(value - error, value + error, None)

    def _atomic(self, store: Store, before: Span, span: Span) -> Span:
        if store.atomic == "add" and self._typing(store.value).element.is_float:
            return UNBOUNDED  # nothing else reads the array
        return super()._atomic(store, before, span)

    def _call(self, call: Call, result: Type, operands: list[Span]) -> Span:
        op, site, dtype = OPS[call.op], self._typing.site(call), result.element
        has_floats = dtype.is_float or site.operands[0].element.is_float
        if not has_floats or (op.exact_only and op.name not in ROUNDINGS):
            return super()._call(call, result, operands)
        is_finite = all(math.isfinite(span.peak) for span in operands)
        if whole := WHOLE_DOMAINS.get(op.name):
            span = self._function(call, whole, operands)._replace(fraction=None)
        else:
            for span, domain in zip(operands, op.domain(site), strict=False):
                site.require(domain.holds(span), "operands within its domain")
            site.require(is_finite or op.name != "cast" or dtype.kind != "int", "finite operands")
            span = op.span(site, *operands)
        if not dtype.is_float:
            return self._check_held(span, result, call.op)
        if op.magnitude and not is_finite:
            return UNBOUNDED
        is_exact = span.is_held_by(dtype) and all(operand.exact for operand in operands)
        return span if is_exact else _rounded(span, dtype, op.roundings(site))

    def _function(self, call: Call, whole: WholeDomain, operands: list[Span]) -> Span:
        site, pairs = self._typing.site(call), list(zip(operands, whole.domain, strict=True))
        if not all(domain.holds(span) for span, domain in pairs):
            self.unproved.add(id(call))
        inside = [_within(span, domain) for span, domain in pairs]
        if inside[0].peak > whole.scaled_from:
            inside[0] = _rounded(inside[0], site.operands[0].element, 1)
        span = whole.span(*inside) if whole.span else OPS[call.op].span(site, *inside)
        if not whole.ulps_of_one:
            return span
        dtype = site.operands[0].element
        lost = whole.ulps_of_one * dtype.ulp
        return spans.add(_rounded(span, dtype, whole.ulps_of_one), Span(-lost, lost))


def _within(span: Span, domain: Domain) -> Span:
    if domain.either_sign:
        return span
    low, high = (min(max(end, domain.low), domain.high) for end in (span.low, span.high))
    return Span(low, high, None)


def _rounded(span: Span, dtype: DType, roundings: int) -> Span:
    """The span after so many roundings, of which each may flush a subnormal to zero."""
    if not span.low <= span.high:
        return UNBOUNDED  # an end is NaN
    slack = (1 + dtype.ulp) ** min(roundings, 2**16)
    ends = (float(end) * factor for end in (span.low, span.high) for factor in (1 / slack, slack))
    low, *_, high = sorted(ends)
    least = dtype.smallest
    return Span(0 if 0 < low < least else low, 0 if -least < high < 0 else high, None)


def ranges_of(typing: Typing, aliases: Aliases) -> Ranges:
    return (RealRanges if typing.program.real else Ranges)(typing, aliases)
