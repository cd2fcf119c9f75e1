"""The math functions, roundings and divisions beyond the basic ones in `scalars`."""

import math
import operator
from collections.abc import Callable, Iterator

import numpy as np

from strategies.case import require
from strategies.dtypes import DTYPES
from strategies.scalar.numbers import Number, constant, smooth
from strategies.scalar.ops.op import Op, Signature, alike, elementwise
from strategies.scalar.ops.scalars import bounded, exp, is_precise, maximum, sqrt
from strategies.scalar.types import BOOL, NUMERIC, Type

_LEAST = 2**-4  # of an argument that must be positive
_LARGEST_DIVIDEND = 2**10  # with a few fractional bits, so no quotient rounds to a whole number


def _exp2(x: Number) -> Number:
    return smooth(bounded(x), math.exp2, math.exp2, lambda at: _exp2(at) * at.like(math.log(2)))


def _log2(x: Number) -> Number:
    def slope(at: Number) -> Number:
        return at.like(1) / (at * at.like(math.log(2)))

    return smooth(bounded(x, _LEAST), math.log2, lambda at: 2 / at, slope)


def _cbrt(x: Number) -> Number:
    def slope(at: Number) -> Number:
        return _cbrt(at) / (at * at.like(3))

    return smooth(bounded(x, _LEAST), math.cbrt, lambda at: math.cbrt(at) / at, slope)


def _sinh(x: Number) -> Number:
    return smooth(bounded(x), math.sinh, math.cosh, _cosh)


def _cosh(x: Number) -> Number:
    return smooth(bounded(x), math.cosh, math.cosh, _sinh)


def _atan(x: Number) -> Number:
    return smooth(x, math.atan, lambda _: 1, lambda at: at.like(1) / (at.like(1) + at * at))


def _atan2(y: Number, x: Number) -> Number:
    require(x.value > 0, "an angle is outside the right half-plane")
    return _atan(y / x)


def _erf(x: Number) -> Number:
    def slope(at: Number) -> Number:
        return exp(-(at * at)) * at.like(2 / math.sqrt(math.pi))

    return smooth(bounded(x), math.erf, lambda _: 2, slope)


def _rsqrt(x: Number) -> Number:
    return x.like(1) / sqrt(x)


def _exact(function: Callable[..., float]) -> Callable[..., Number]:
    """A function that jumps, and so takes only exact operands and passes no gradient."""
    return lambda *numbers: numbers[0].like(function(*(number.exactly for number in numbers)))


def _round_away(x: float) -> float:
    return math.copysign(math.floor(abs(x) + 0.5), x)


def _copysign(size: Number, sign: Number) -> Number:
    require(order := sign.compared(sign.like(0)), "zero has two signs")
    return maximum(size, -size) * size.like(order)


def _division(function: Callable[[float, float], float]) -> Op:
    """One whose result for negative operands a DSL documents."""

    def meaning(a: Number, b: Number) -> Number:
        is_coarse = all(
            abs(x.exactly) <= _LARGEST_DIVIDEND and x.value * 16 % 1 == 0 for x in (a, b)
        )
        require(b.value and is_coarse, "a quotient may round")
        require(a.value > a.dtype.lowest, "a quotient may overflow")
        return a.like(function(a.value, b.value))

    return Op(alike(2, _is_divisible), meaning, is_differentiable=False)


def _is_divisible(type_: Type) -> bool:
    return type_.is_scalar and type_.is_signed and (type_.is_integer or is_precise(type_))


def _ceildiv(a: Number, b: Number) -> Number:
    require(a.value >= 0 and b.value > 0, "the DSLs differ on a negative operand")
    return a.like(((a + b).value - 1) // b.value)


def _same_width(result: Type) -> list[Signature]:
    if not (result.is_scalar and result.is_integer):
        return []
    others = (dtype for dtype in NUMERIC if dtype != result.dtype)
    return [(Type(dtype),) for dtype in others if DTYPES[dtype].bits == DTYPES[result.dtype].bits]


def _reinterpret(type_: Type, x: Number) -> Number:
    require(x.exactly or not x.dtype.is_float, "zero has two signs")
    dtype = DTYPES[type_.dtype]
    return constant(np.array(x.value, x.dtype.numpy).view(dtype.numpy).item(), dtype)


def _not_held(result: Type) -> Iterator[Signature]:
    """The integer types with values that the result's lacks."""
    if _is_integer(result):
        target = DTYPES[result.dtype]
        for source in (DTYPES[name] for name in NUMERIC if not DTYPES[name].is_float):
            if source.lowest < target.lowest or source.highest > target.highest:
                yield (Type(source.name),)


def _wrap(type_: Type, x: Number) -> Number:
    """C's conversion between integers, which keeps the low bits."""
    dtype = DTYPES[type_.dtype]
    return constant(np.array(x.value, x.dtype.numpy).astype(dtype.numpy).item(), dtype)


def _is_real(type_: Type) -> bool:
    return type_.is_scalar and is_precise(type_)


def _is_integer(type_: Type) -> bool:
    return type_.is_scalar and type_.is_integer


def _has_sign(type_: Type) -> bool:
    return type_.kind in ("scalar", "vec") and type_.is_signed


POSITIVE = ("log2", "cbrt", "rsqrt")  # these take only a positive operand
DIVISIONS = {
    "floored-div": _division(operator.floordiv),
    "floored-mod": _division(operator.mod),
    "truncated-mod": _division(math.fmod),
}
DIVIDING = ("div", "floordiv", "mod", "ceildiv", *DIVISIONS)  # by their last operand
_SMOOTH = {
    "exp2": _exp2,
    "log2": _log2,
    "cbrt": _cbrt,
    "rsqrt": _rsqrt,
    "sinh": _sinh,
    "cosh": _cosh,
    "atan": _atan,
    "erf": _erf,
    "reciprocal": lambda x: x.like(1) / x,
}

OPS = {
    **{name: Op(alike(1, _is_real), function) for name, function in _SMOOTH.items()},
    **DIVISIONS,
    "atan2": Op(alike(2, _is_real), _atan2),
    "fma": Op(alike(3, _is_real), lambda a, b, c: a * b + c),
    "copysign": Op(alike(2, _is_real), _copysign),
    "round-away": Op(alike(1, _is_real), _exact(_round_away)),
    "round-even": Op(alike(1, _is_real), _exact(round)),
    "trunc": Op(alike(1, _is_real), _exact(math.trunc)),
    "frac": Op(alike(1, _is_real), _exact(lambda x: math.fmod(x, 1)), is_differentiable=False),
    "sign": Op(alike(1, _has_sign), elementwise(_exact(lambda x: -1 if x < 0 else 1))),
    "pos": Op(alike(1, lambda t: t != BOOL and t.kind in ("scalar", "vec", "mat")), lambda x: x),
    "ceildiv": Op(alike(2, _is_integer), _ceildiv),
    "wrap": Op(_not_held, _wrap, takes_type=True),
    "reinterpret": Op(_same_width, _reinterpret, takes_type=True),
}
