"""The arithmetic of scalar programs: what is exact, how wide a bound is, and the gradients."""

import math
import random

import numpy as np
import pytest

from strategies.case import InvalidCase
from strategies.dtypes import DTYPES
from strategies.scalar.numbers import Number, constant, gradients, total
from strategies.scalar.ops.table import OPS

F16, F32, F64, I8 = (DTYPES[name] for name in ("f16", "f32", "f64", "i8"))


def meaning(op, *operands):
    return OPS[op].meaning(*operands)


def inputs(*values, dtype=F64):
    return tuple(Number(value, dtype, 0.0, ()) for value in values)


def test_small_dyadic_arithmetic_is_exact():
    a, b = constant(1.5, F32), constant(-2.5, F32)
    result = (a * b + a) / constant(4.0, F32)
    assert (result.value, result.error) == (-0.5625, 0)


def test_a_sum_is_exact_only_if_its_dtype_holds_every_partial_sum():
    large, small = constant(600.0, F16), constant(0.25, F16)
    assert total([large, small, small]).error > 0 == total([large, large.like(1)]).error


def test_bounds_hold_for_float32_and_stay_narrow():
    rng = random.Random(0)
    for _ in range(200):
        values = [rng.choice((0.1, -0.7, 1.5, 2.5, -3.0)) for _ in range(3)]
        a, b, c = (constant(value, F32) for value in values)
        x, y, z = map(np.float32, values)
        result = meaning("sin", a * b + c) * meaning("exp", a / b / constant(4.0, F32))
        actual = np.sin(x * y + z) * np.exp(x / y / np.float32(4))
        assert abs(float(actual) - result.value) <= result.error < 1e-4 * math.exp(x / y / 4)


@pytest.mark.parametrize(
    ("op", "operands"),
    [
        ("add", (constant(100, I8), constant(100, I8))),
        ("mod", (constant(-7, I8), constant(2, I8))),
        ("shl", (constant(0, I8), constant(8, I8))),
        ("div", (constant(1.0, F32), constant(0.0, F32))),
        ("lt", (constant(0.1, F32), constant(0.1, F32))),
        ("floor", (constant(0.1, F32),)),
        ("log", (constant(0.0, F32),)),
        ("max", inputs(2.0, 2.0)),
        ("abs", inputs(0.0)),
        ("rotate", (inputs(1.0, 1.0, 0.0, 0.0), inputs(1.0, 2.0, 3.0))),
    ],
)
def test_what_compilers_may_differ_on_is_refused(op, operands):
    with pytest.raises(InvalidCase):
        meaning(op, *operands)


def test_the_gradient_of_a_determinant_is_its_cofactors():
    values = np.array([[2.0, -1.0, 0.5], [1.5, 3.0, 1.0], [-2.0, 0.5, 4.0]])
    matrix = tuple(inputs(*row) for row in values.tolist())
    adjoints = gradients([(meaning("determinant", matrix), constant(2.0, F64))])
    found = [[adjoints[x] for x in row] for row in matrix]
    cofactors = np.linalg.det(values) * np.linalg.inv(values).T
    assert np.allclose([[x.value for x in row] for row in found], 2 * cofactors, rtol=1e-12)
    assert not any(x.error for row in found for x in row)


@pytest.mark.parametrize("op", ["sqrt", "exp", "log", "sin", "cos", "tanh"])
def test_slopes_agree_with_differences(op):
    (x,), function = inputs(1.5), getattr(math, op)
    slope = gradients([(meaning(op, x), constant(1.0, F64))])[x]
    assert slope.value == pytest.approx((function(1.5001) - function(1.4999)) / 0.0002, rel=1e-6)
