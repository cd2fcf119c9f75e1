"""Ops that compute each element from the same element of their operands."""

import math
import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from strategies.dtypes import DTYPES, DType
from strategies.tile.ir import spans
from strategies.tile.ir import typing_rules as rules
from strategies.tile.ir.spans import INFINITIES, NANS, Span
from strategies.tile.ir.table.op import ANY, EVERY_KIND, NONNEGATIVE, NONZERO, POSITIVE, Domain, Op
from strategies.tile.ir.typing_rules import Site


def _ufunc(name: str, function: np.ufunc, span: Callable[..., Span], **rest: Any) -> Op:
    text = f"np.{function.__name__}({', '.join(f'{{{at}}}' for at in range(function.nin))})"
    return Op(
        name, function.nin, rules.elementwise, span, lambda _, *xs: function(*xs), text, **rest
    )


def _monotone(function: Callable[..., float]) -> Callable[..., Span]:
    return lambda _, *operands: spans.corners(function, *operands)


def _arithmetic(name: str, function: np.ufunc, span: Callable[..., Span], bound: np.ufunc) -> Op:
    op = _ufunc(name, function, span, special=NANS, in_place=True)
    return replace(op, magnitude=lambda _, a, b: bound(a, b), roundings=lambda _: 1)


def _integer(name: str, function: np.ufunc, span: Callable[..., Span], *domain: Domain) -> Op:
    return _ufunc(name, function, span, kinds=("int",), domain=lambda _: domain, in_place=True)


def _quotient(name: str, function: Callable[[Any, Any], Any], text: str, *domain: Domain) -> Op:
    span = _monotone(lambda a, b: int(function(int(a), int(b))))
    op = _integer(name, np.floor_divide, span, *domain)
    return replace(op, meaning=lambda _, a, b: function(a, b), numpy=text, in_place=False)


def _truncated(a: Any, b: Any) -> Any:
    return abs(a) // abs(b) * np.sign(a) * np.sign(b)


def _remainder(_: Site, a: Span, b: Span) -> Span:
    return Span(1 - b.peak, b.peak - 1) if min(a.low, b.low) < 0 else Span(0, b.high - 1)


def _bitwise(name: str, function: np.ufunc) -> Op:
    def span(_: Site, a: Span, b: Span) -> Span:
        masks = [s.high for s in (a, b) if s.low >= 0 and name == "and"]
        return Span(0, min(masks)) if masks else spans.bitwise(a, b)

    return _ufunc(name, function, span, kinds=("int", "bool"), in_place=True)


def _all_ones(site: Site) -> int:
    element = site.operands[0].element
    return 2**element.bits - 1 if element.is_unsigned else -1


def _shift(name: str, function: np.ufunc, exact: Callable[[int, int], int], value: Domain) -> Op:
    op = _integer(name, function, _monotone(lambda a, b: exact(int(a), int(b))))
    return replace(op, domain=lambda site: (value, Domain(0, site.operands[0].element.bits - 1)))


def _wrapped_span(site: Site, dtype: DType, plain: Span) -> Span:
    site.require(dtype.kind == "int" and dtype.bits <= 32, "an integer of at most 32 bits")
    whole = Span(dtype.lowest, dtype.highest)
    return plain if spans.hull(plain, whole) == whole else whole


def _wrapped(dtype: DType, value: Any) -> Any:
    return np.asarray(value).astype(dtype.numpy).astype(np.int64)


def _wrapping(op: Op) -> Op:
    return Op(
        f"wrap-{op.name}",
        2,
        rules.elementwise,
        lambda site, a, b: _wrapped_span(site, site.operands[0].element, op.span(site, a, b)),
        lambda site, a, b: _wrapped(site.operands[0].element, op.meaning(site, a, b)),
        f"np.int64({op.numpy}.astype({{narrow}}))",
        kinds=("int",),
    )


def _rounding(name: str, function: np.ufunc) -> Op:
    def span(_: Site, a: Span) -> Span:
        return Span(float(function(a.low)), float(function(a.high)))

    return _ufunc(name, function, span, kinds=("float",), exact_only=True, special=NANS)


def _inexact(name: str, function: Any, ulps: int, *domain: Domain) -> Op:
    """An op with a rounded result. `function` must be monotone in each operand over its domain."""

    def span(_: Site, *operands: Span) -> Span:
        return spans.corners(function, *operands)._replace(fraction=None)

    op = _ufunc(name, function, span, kinds=("float",), domain=lambda _: domain)
    return replace(op, roundings=lambda _: ulps)


def _reciprocal(op: Op, name: str, ulps: int) -> Op:
    def span(site: Site, a: Span) -> Span:
        low, high, *_ = op.span(site, a)
        return Span(1 / high, 1 / low, None)

    return replace(
        op,
        name=name,
        span=span,
        meaning=lambda site, a: 1 / op.meaning(site, a),
        numpy=f"(1 / {op.numpy})",
        roundings=lambda _: ulps,
        domain=lambda _: (Domain(0.25, math.inf),),
    )


def _composed(
    name: str, function: Callable[[Any], Any], text: str, ulps: int, domain: Domain
) -> Op:
    """An increasing function that NumPy has no ufunc for."""

    def span(_: Site, a: Span) -> Span:
        return Span(float(function(a.low)), float(function(a.high)), None)

    op = _inexact(name, np.positive, ulps, domain)
    return replace(op, span=span, meaning=lambda _, a: function(a), numpy=text)


def _high_half(_: Site, a: Any, b: Any) -> Any:
    return (np.uint64(a) * np.uint64(b) >> np.uint64(32)).astype(np.int64)


def _high_half_span(site: Site, a: Span, b: Span) -> Span:
    site.require(site.operands[0].element.bits == 32, "integers of 32 bits")
    return spans.corners(lambda x, y: int(x) * int(y) >> 32, a, b)


def _test(name: str, function: np.ufunc, **rest: Any) -> Op:
    op = _ufunc(name, function, lambda *_: Span(0, 1), special=NANS, **rest)
    return replace(op, infer=rules.compare)


def _selection(name: str, infer: Callable[[Site], Any]) -> Op:
    return Op(
        name,
        3,
        infer,
        lambda _, chosen, other, mask: spans.hull(chosen, other),
        lambda _, chosen, other, mask: np.where(mask, chosen, other),
        "np.where({2}, {0}, {1})[()]",
        kinds=EVERY_KIND,
        special=NANS,
    )


def _target(site: Site) -> DType:
    return DTYPES[str(site.call.dtype)]


def _cast_span(site: Site, source: Span) -> Span:
    target = _target(site)
    site.require(target.kind == "float" or not source.special, "finite values")
    if target.kind == "bool":
        return Span(0, 1)
    if not target.is_float:
        return Span(int(source.low), int(source.high))
    return source if source.is_held_by(target) else source._replace(fraction=None)


def _cast_roundings(site: Site) -> int:
    """Two, since a cast may pass through f32, unless the target holds all the source's floats."""
    source, target = site.operands[0].element, _target(site)
    widens = target.precision >= source.precision > 0 and target.smallest <= source.smallest
    return 0 if widens else 2


def _cast(site: Site, value: Any) -> Any:
    target = _target(site)
    if target.kind == "bool":
        return value != 0
    return value.astype(np.float64 if target.is_float else np.int64)


def _reinterpret(site: Site, tile: Any) -> Any:
    narrow = tile.astype(site.operands[0].element.numpy).ravel()
    return narrow.view(_target(site).numpy).astype(np.int64).reshape(site.shape)


_ARITHMETIC = (
    _arithmetic("add", np.add, lambda _, a, b: spans.add(a, b), np.add),
    _arithmetic("sub", np.subtract, _monotone(operator.sub), np.add),
    _arithmetic("mul", np.multiply, lambda _, a, b: spans.multiply(a, b), np.multiply),
)
_SQRT = _inexact("sqrt", np.sqrt, 3, NONNEGATIVE)
_LOGARITHMIC = Domain(0.25, math.inf)

ELEMENTWISE = (
    *_ARITHMETIC,
    *map(_wrapping, _ARITHMETIC),
    _ufunc("neg", np.negative, _monotone(operator.neg), special=NANS),
    _ufunc("abs", np.absolute, lambda _, a: spans.absolute(a), special=NANS),
    _ufunc("min", np.minimum, _monotone(min), special=INFINITIES),
    _ufunc("max", np.maximum, _monotone(max), special=INFINITIES),
    # The DSLs differ on NaN. These pass it over, and the next two pass it on.
    _ufunc("fmin", np.fmin, _monotone(min), kinds=("float",), special=NANS),
    _ufunc("fmax", np.fmax, _monotone(max), kinds=("float",), special=NANS),
    _ufunc("nan-min", np.minimum, _monotone(min), kinds=("float",), special=NANS),
    _ufunc("nan-max", np.maximum, _monotone(max), kinds=("float",), special=NANS),
    # The DSLs agree on these two, and each has some of the ways to round a negative quotient.
    _integer("floordiv", np.floor_divide, _monotone(operator.floordiv), NONNEGATIVE, POSITIVE),
    _integer(
        "mod", np.remainder, lambda _, a, b: Span(0, min(a.high, b.high - 1)), NONNEGATIVE, POSITIVE
    ),
    _quotient("signed-floordiv", operator.floordiv, "({0} // {1})", ANY, NONZERO),
    _quotient("truncdiv", _truncated, "(({0} - np.fmod({0}, {1})) // {1})", ANY, NONZERO),
    _quotient("ceildiv", lambda a, b: -(-a // b), "(-(-{0} // {1}))", NONNEGATIVE, POSITIVE),
    _integer("signed-mod", np.remainder, _remainder, ANY, NONZERO),
    _integer("rem", np.fmod, _remainder, ANY, NONZERO),
    _bitwise("and", np.bitwise_and),
    _bitwise("or", np.bitwise_or),
    _bitwise("xor", np.bitwise_xor),
    _ufunc("not", np.logical_not, lambda *_: Span(0, 1), kinds=("bool",)),
    Op(
        "invert",
        1,
        rules.elementwise,
        lambda site, a: Span(_all_ones(site) - a.high, _all_ones(site) - a.low),
        lambda site, a: _all_ones(site) - a,
        "np.int64(~np.asarray({0}).astype({narrow}))",
        kinds=("int",),
    ),
    _shift("shl", np.left_shift, operator.lshift, NONNEGATIVE),
    _shift("shr", np.right_shift, operator.rshift, ANY),
    Op(
        "mulhi",
        2,
        rules.elementwise,
        _high_half_span,
        _high_half,
        "np.int64(np.uint64({0}) * np.uint64({1}) >> np.uint64(32))",
        kinds=("int",),
        domain=lambda _: (NONNEGATIVE, NONNEGATIVE),
    ),
    _rounding("floor", np.floor),
    _rounding("ceil", np.ceil),
    _rounding("trunc", np.trunc),
    _rounding("rint", np.rint),
    # PTX gives its approximate division and square root two ulps; the reference adds one.
    replace(_inexact("div", np.divide, 3, ANY, POSITIVE), in_place=True),
    _SQRT,
    _reciprocal(_SQRT, "rsqrt", 4),
    # As exp2(x * log2(e)): the two roundings in the argument cost |x| ulps, exp2 two more, and
    # the reference one.
    _inexact("exp", np.exp, 7, Domain(-4, 4)),
    # The ulps that the CUDA Programming Guide gives the single-precision function, one for
    # rounding that to a narrower dtype, and one for the reference.
    _inexact("exp2", np.exp2, 4, Domain(-6, 6)),
    _inexact("log", np.log, 3, _LOGARITHMIC),
    _inexact("log2", np.log2, 3, _LOGARITHMIC),
    _inexact("sin", np.sin, 4, Domain(-1.5, 1.5)),
    _inexact("cos", np.cos, 4, Domain(0, 3)),
    _inexact("tan", np.tan, 6, Domain(-1.25, 1.25)),
    _inexact("sinh", np.sinh, 5, Domain(-4, 4)),
    _inexact("cosh", np.cosh, 4, Domain(0, 4)),
    _inexact("tanh", np.tanh, 4),
    _inexact("asin", np.arcsin, 4, Domain(-1, 1)),
    _inexact("acos", np.arccos, 4, Domain(-1, 1)),
    _inexact("atan", np.arctan, 4),
    _inexact("asinh", np.arcsinh, 5),
    _inexact("log10", np.log10, 4, _LOGARITHMIC),
    _inexact("log1p", np.log1p, 3, NONNEGATIVE),
    _inexact("expm1", np.expm1, 3, Domain(-4, 4)),
    _inexact("cbrt", np.cbrt, 3),
    _composed("erf", np.vectorize(math.erf), "np.vectorize(math.erf)({0})", 4, ANY),
    # The ulps of `exp`, one for the sum and three for the quotient.
    _composed(
        "sigmoid", lambda x: 1 / (1 + np.exp(-x)), "(1 / (1 + np.exp(-{0})))", 11, Domain(-4, 4)
    ),
    _inexact("atan2", np.arctan2, 5, ANY, POSITIVE),
    _inexact("pow", np.float_power, 6, Domain(1, 4), Domain(-2, 2)),
    Op(
        "infinity",
        1,
        rules.infinity,
        lambda *_: Span(0, 0, 0, INFINITIES),
        lambda _, sign: sign * np.inf,
        "({0} * np.inf)",
        kinds=("float",),
    ),
    _test("lt", np.less),
    _test("le", np.less_equal),
    _test("gt", np.greater),
    _test("ge", np.greater_equal),
    _test("eq", np.equal),
    _test("ne", np.not_equal),
    _test("isnan", np.isnan, kinds=("float",)),
    _selection("select", rules.select),
    _selection("choose", rules.choose),
    Op(
        "cast",
        1,
        rules.cast,
        _cast_span,
        _cast,
        "np.asarray({0}).astype({dtype})[()]",
        kinds=EVERY_KIND,
        roundings=_cast_roundings,
        domain=lambda site: (NONNEGATIVE,) * _target(site).is_unsigned,
        special=NANS,
    ),
    Op(
        "wrap",
        1,
        rules.cast,
        lambda site, source: _wrapped_span(site, _target(site), source),
        lambda site, value: _wrapped(_target(site), value),
        "np.int64(np.asarray({0}).astype({narrow}))",
        kinds=("int",),
    ),
    Op(
        "reinterpret",
        1,
        rules.reinterpret,
        lambda site, _: Span(_target(site).lowest, _target(site).highest),
        _reinterpret,
        "np.int64({0}.astype({source}).ravel().view({narrow})).reshape({shape})",
        kinds=("int",),
    ),
)
