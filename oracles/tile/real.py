"""Applies an op of a real program, and checks on the values what its validator could not prove.

Every value that a correct kernel may hold, within its bound, must be in the op's domain and must
not overflow. An infinity is always certain, and there is no NaN. A comparison or a cast that
rounding may tip gives a *doubtful* integer: one with a bound, which may select but not index.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from oracles.data import wide
from oracles.tile import bounds
from oracles.tile.bounds import Value
from strategies.case import InvalidCase
from strategies.dtypes import DTYPES
from strategies.tile.ir import spans
from strategies.tile.ir import typing_rules as rules
from strategies.tile.ir.nodes import Const
from strategies.tile.ir.ops import OPS
from strategies.tile.ir.real_ranges import constant_error
from strategies.tile.ir.table.domains import ROUNDINGS, WHOLE_DOMAINS, WholeDomain
from strategies.tile.ir.table.op import ANY, Domain, Op
from strategies.tile.ir.types import Type
from strategies.tile.ir.typing_rules import Site

_TRUTH = Domain(0, 1)


def constant(const: Const) -> Value:
    data: NDArray[Any] = np.asarray(const.value, wide(const.dtype))
    span = spans.point(const.value)
    if not DTYPES[const.dtype].is_float or span.is_held_by(DTYPES[const.dtype]):
        return Value(data, span.fraction)
    return _with_error(data, np.asarray(constant_error(const)))


def certain(value: Value) -> NDArray[Any]:
    """The data of a value that decides a branch, a loop or an index."""
    if value.is_doubtful:
        raise InvalidCase("rounding may change a branch, a loop or an index")
    return value.data


def apply(site: Site, result: Type, operands: list[Value], is_proved: bool) -> Value:
    """The op's value. With `is_proved`, intervals have shown its operands to be in its domain."""
    op = OPS[site.call.op]
    for at, (type_, value) in enumerate(zip(site.operands, operands, strict=True)):
        if value.is_doubtful and not _takes_doubt(op, at, type_):
            raise InvalidCase(f"rounding may change an operand of {op.name}")
    if not (result.element.is_float or site.operands[0].element.is_float):
        has_doubt = any(value.is_doubtful for value in operands)
        if not has_doubt:
            return bounds.apply(site, result, operands)
    is_finite = all(np.isfinite(value.data).all() for value in operands)
    site.require(is_finite or _takes_infinities(op, result, operands), "finite operands")
    data = np.asarray(op.meaning(site, *(value.data for value in operands)))
    if not result.element.is_float:
        return _with_error(data, _doubt(op, site, result, operands, data), 0)
    if whole := WHOLE_DOMAINS.get(op.name):
        error = _function_error(site, whole, operands, data, is_proved)
    elif (fraction := bounds.exact_fraction(site, result, operands)) is not None:
        site.require(not np.isnan(data).any(), "a result that is a number")
        return Value(data, fraction)
    elif op.magnitude:
        error = _sum_error(op, site, result, operands, data, is_finite)
    else:
        inherited = bounds.inherited_error(site, operands, data, _domains(site))
        error = bounds.rounded(site, result, _finite(data), inherited)
    # An overflow gives an infinity from finite operands, and an error that is NaN or infinite.
    size = abs(data if is_finite else np.where(np.isinf(data), 0, data))
    site.require((size + error <= result.element.highest).all(), "a result within its dtype")
    return _with_error(data, error if is_finite else np.where(np.isinf(data), 0, error))


def _with_error(data: NDArray[Any], error: Any, if_none: int | None = None) -> Value:
    return Value(data, None, np.asarray(error, float)) if np.any(error) else Value(data, if_none)


def _finite(data: NDArray[Any]) -> NDArray[Any]:
    return np.where(np.isinf(data), 0, data)


def _takes_doubt(op: Op, at: int, operand: Type) -> bool:
    if operand.element.is_float:
        return not op.exact_only or op.name in ROUNDINGS
    return op.name in ("cast", "select") or (op.view and at == 0)


def _takes_infinities(op: Op, result: Type, operands: list[Value]) -> bool:
    if any(np.isnan(value.data).any() for value in operands):
        return False
    if op.name in ("exp", "exp2"):
        return bool((operands[0].data < np.inf).all())
    if op.name == "cast":
        return result.element.kind == "float"
    return bool(op.special) and op.name not in ("mma", "dot")


def _domains(site: Site) -> list[Domain]:
    return [_TRUTH if type_.dtype == "bool" else ANY for type_ in site.operands]


def _ends(value: Value) -> tuple[Any, Any]:
    ends = bounds.extremes(value, ANY)
    return ends[0], ends[-1]


def _sum_error(
    op: Op, site: Site, result: Type, operands: list[Value], data: NDArray[Any], is_finite: bool
) -> Any:
    if not is_finite:
        # A factor whose sign is in doubt leaves that of an infinite product in doubt.
        inherited = bounds.inherited_error(site, operands, data, _domains(site))
        site.require(np.isfinite(inherited).all(), "a result that is a number")
        operands = [value._replace(data=_finite(value.data)) for value in operands]
    error, largest = bounds.sum_error(site, result, operands)
    site.require((largest + error <= result.element.highest).all(), "partial sums within its dtype")
    return error


def _function_error(
    site: Site, whole: WholeDomain, operands: list[Value], data: NDArray[Any], is_proved: bool
) -> Any:
    ends, first, result = list(map(_ends, operands)), operands[0], site.operands[0]
    for (least, greatest), (low, high, either_sign) in zip(ends, whole.domain, strict=True):
        if either_sign or not is_proved:
            negated = either_sign & (low <= -greatest) & (-least <= high)
            inside = negated | ((low <= least) & (greatest <= high))
            site.require(inside.all(), "operands within its domain")
    site.require(not whole.is_smooth or whole.is_smooth(*ends).all(), "operands far from a jump")
    if whole.slope:
        return bounds.rounded(site, result, data, whole.slope * first.errors)
    if (excess := np.maximum(abs(_finite(first.data)) + first.errors - whole.scaled_from, 0)).any():
        operands = [Value(first.data, None, first.errors + excess * result.element.ulp)]
    domains = [ANY if domain.either_sign else domain for domain in whole.domain]
    error = bounds.inherited_error(site, operands, data, domains)
    error += bounds.growth(whole.ulps_of_one, result.element) * (1 + abs(data) + error)
    return bounds.rounded(site, result, data, error)


def _doubt(op: Op, site: Site, result: Type, operands: list[Value], data: NDArray[Any]) -> Any:
    """The bound of an integer or a bool that is computed from floats or doubtful integers."""
    if op.name == "isnan" or not any(value.is_doubtful for value in operands):
        return 0
    if op.infer is rules.locate:
        least, greatest = _ends(operands[0])
        if op.name == "argmin":
            least, greatest = -greatest, -least
        rivals = greatest >= least.max(site.call.axis, keepdims=True)
        site.require((rivals.sum(site.call.axis) == 1).all(), "an extreme that rounding keeps")
        return 0
    if op.infer is rules.compare or (op.name == "cast" and result.dtype == "bool"):
        a, b, *_ = *operands, Value(np.asarray(0))
        (a_least, a_greatest), (b_least, b_greatest) = _ends(a), _ends(b)
        return (a_least <= b_greatest) & (b_least <= a_greatest) & (a.errors + b.errors > 0)
    return bounds.inherited_error(site, operands, data.astype(float), _domains(site))
