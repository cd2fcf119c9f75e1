"""Ops on numbers and truth values. Some also work on each number of a vector or matrix."""

import math
import operator
from collections.abc import Callable, Iterator

from strategies.case import require
from strategies.dtypes import DTYPES
from strategies.scalar.numbers import Number, smooth, truth
from strategies.scalar.ops.op import Op, Signature, Signatures, Value, alike, elementwise
from strategies.scalar.types import BOOL, NUMERIC, Type

Lazy = Callable[[], Value]

COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")
SHORT_CIRCUITS = ("both", "either", "between", "number-and", "number-or")
BITWISE = ("and", "or", "xor", "invert")
_WIDEST_ARGUMENT = 16  # of a math function, whose error is small only near zero


def _is_number(type_: Type) -> bool:
    return type_.is_scalar and type_ != BOOL


def _is_linear(type_: Type) -> bool:
    return _is_number(type_) or type_.kind in ("vec", "mat", "quat")


def _is_additive(type_: Type) -> bool:
    return _is_linear(type_) or type_.kind == "transform"


def _has_bits(type_: Type) -> bool:
    return type_ == BOOL or (type_.kind in ("scalar", "vec", "mat") and type_.is_integer)


def _is_ordered(type_: Type) -> bool:
    return _is_number(type_) or type_.kind == "vec"


def _is_integer(type_: Type) -> bool:
    return type_.is_scalar and type_.is_integer


def _is_float(type_: Type) -> bool:
    return type_.is_scalar and type_.is_float


def is_precise(type_: Type) -> bool:
    """Whether its dtype is one for which math functions have a documented accuracy."""
    return type_.dtype in ("f32", "f64")


def _tests(count: int) -> Signatures:
    return lambda result: [(Type(dtype),) * count for dtype in NUMERIC if result == BOOL]


def _casts(result: Type) -> Iterator[Signature]:
    if result.is_scalar:
        yield from ((Type(dtype),) for dtype in (*NUMERIC, "bool") if dtype != result.dtype)


def minimum(a: Number, b: Number, sign: int = 1) -> Number:
    order = a.compared(b)
    is_smooth = order or a is b or (a.slopes is None and b.slopes is None)
    require(is_smooth, "a tie has no gradient")
    return a if order * sign <= 0 else b


def maximum(a: Number, b: Number) -> Number:
    return minimum(a, b, -1)


def _clamp(x: Number, low: Number, high: Number) -> Number:
    require(low.compared(high) < 0, "a clamp has an empty range")
    return minimum(maximum(x, low), high)


def _of_naturals(function: Callable[[int, int], int], least: int = 0) -> Callable[..., Number]:
    """An op on integers that are not negative, where Python and C agree."""

    def meaning(a: Number, b: Number) -> Number:
        require(a.value >= 0 and b.value >= least, "the DSLs differ on a negative operand")
        return a.like(function(int(a.value), int(b.value)))

    return meaning


def _shift(function: Callable[[int, int], int]) -> Callable[..., Number]:
    def meaning(a: Number, b: Number) -> Number:
        require(b.value < a.dtype.bits, "a shift is by the width or more")
        return _of_naturals(function)(a, b)

    return meaning


def _bitwise(function: Callable[..., int]) -> Callable[..., Value]:
    return elementwise(lambda *numbers: numbers[0].like(function(*(x.value for x in numbers))))


def _comparison(name: str) -> Op:
    return Op(_tests(2), lambda a, b: truth(getattr(operator, name)(a.compared(b), 0)))


def _between(low: Lazy, middle: Lazy, high: Lazy) -> Number:
    first, second = low(), middle()
    return truth(first.compared(second) < 0 and second.compared(high()) <= 0)


def _deciding(when: bool) -> Callable[[Lazy, Lazy], Number]:
    def meaning(first: Lazy, second: Lazy) -> Number:
        number: Number = first()
        return number if bool(number.compared(number.like(0))) == when else second()

    return meaning


def bounded(x: Number, least: float = -_WIDEST_ARGUMENT) -> Number:
    inside = least <= x.value - 4 * x.error and x.value <= _WIDEST_ARGUMENT
    require(inside, "an argument is outside the domain of a math function")
    return x


def sqrt(x: Number) -> Number:
    require(x.value - 4 * x.error >= 2**-4, "a root of nearly zero is too steep")
    return smooth(x, math.sqrt, lambda at: at**-0.5, lambda at: at.like(0.5) / sqrt(at))


def exp(x: Number) -> Number:
    return smooth(bounded(x), math.exp, math.exp, exp)


def _log(x: Number) -> Number:
    return smooth(bounded(x, 2**-4), math.log, lambda at: 1 / at, lambda at: at.like(1) / at)


def _sin(x: Number) -> Number:
    return smooth(bounded(x), math.sin, lambda _: 1, _cos)


def _cos(x: Number) -> Number:
    return smooth(bounded(x), math.cos, lambda _: 1, lambda at: -_sin(at))


def _tanh(x: Number) -> Number:
    return smooth(bounded(x), math.tanh, lambda _: 1, lambda at: at.like(1) - _tanh(at) * _tanh(at))


def _square(x: Number) -> Number:
    """`x ** 2`, which a DSL may take for a product or for a math function."""
    return smooth(bounded(x, 2**-4), lambda at: at * at, lambda at: 2 * at, lambda at: at + at)


_FUNCTIONS = {
    "sqrt": sqrt,
    "square": _square,
    "exp": exp,
    "log": _log,
    "sin": _sin,
    "cos": _cos,
    "tanh": _tanh,
}

OPS = {
    "add": Op(alike(2, _is_additive), elementwise(operator.add)),
    "sub": Op(alike(2, _is_additive), elementwise(operator.sub)),
    "neg": Op(alike(1, lambda t: _is_linear(t) and t.is_signed), elementwise(operator.neg)),
    "mul": Op(alike(2, _is_number), operator.mul),
    "div": Op(alike(2, _is_float), operator.truediv),
    "floordiv": Op(alike(2, _is_integer), _of_naturals(operator.floordiv, 1)),
    "mod": Op(alike(2, _is_integer), _of_naturals(operator.mod, 1)),
    "and": Op(alike(2, _has_bits), _bitwise(operator.and_)),
    "or": Op(alike(2, _has_bits), _bitwise(operator.or_)),
    "xor": Op(alike(2, _has_bits), _bitwise(operator.xor)),
    "invert": Op(alike(1, lambda t: _has_bits(t) and t.is_signed), _bitwise(operator.invert)),
    "shl": Op(alike(2, _is_integer), _shift(operator.lshift)),
    "shr": Op(alike(2, _is_integer), _shift(operator.rshift)),
    "min": Op(alike(2, _is_ordered), elementwise(minimum)),
    "max": Op(alike(2, _is_ordered), elementwise(maximum)),
    "abs": Op(
        alike(1, lambda t: _is_ordered(t) and t.is_signed), elementwise(lambda x: maximum(x, -x))
    ),
    "clamp": Op(alike(3, _is_number), _clamp),
    "lerp": Op(alike(3, _is_float), lambda a, b, t: a * (t.like(1) - t) + b * t),
    "floor": Op(alike(1, _is_float), lambda x: x.like(math.floor(x.exactly))),
    "ceil": Op(alike(1, _is_float), lambda x: x.like(math.ceil(x.exactly))),
    **{
        name: Op(alike(1, lambda t: t.is_scalar and is_precise(t)), function)
        for name, function in _FUNCTIONS.items()
    },
    **{name: _comparison(name) for name in COMPARISONS},
    "between": Op(_tests(3), _between, is_lazy=True),  # a < b <= c
    "both": Op(alike(2, BOOL.__eq__), lambda a, b: truth(a().value and b().value), is_lazy=True),
    "either": Op(alike(2, BOOL.__eq__), lambda a, b: truth(a().value or b().value), is_lazy=True),
    # On numbers, Python's `and` and `or` give one of their operands.
    "number-and": Op(alike(2, _is_number), _deciding(False), is_lazy=True),
    "number-or": Op(alike(2, _is_number), _deciding(True), is_lazy=True),
    "not": Op(alike(1, BOOL.__eq__), lambda a: truth(not a.value)),
    # `choose` is `a if test else b`, which evaluates one arm. `select` evaluates both.
    "choose": Op(
        lambda t: [(BOOL, t, t)], lambda test, a, b: a() if test().value else b(), is_lazy=True
    ),
    "select": Op(lambda t: [(BOOL, t, t)], lambda test, a, b: a if test.value else b),
    "cast": Op(_casts, lambda type_, x: x.cast(DTYPES[type_.dtype]), takes_type=True),
}
