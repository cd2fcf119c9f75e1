"""Real programs: what the validator leaves to the reference, and the bounds that come of it."""

import numpy as np
import pytest
from msgspec.structs import replace

from oracles.checks import first_mismatch
from oracles.data import GUARD
from oracles.tile.reference import expect
from oracles.tile.sharpness import is_sharp
from oracles.tolerance import tolerance
from strategies.case import InvalidCase
from strategies.dtypes import DTYPES
from strategies.tile.ir.nodes import Assign, Call, Const, For, If, Let, Load, Store

ZERO, ONE = Const(0), Const(1)
ORIGIN, SQUARE = (ZERO, ZERO), ("TM", "TM")
MINUS_INFINITY = Call("infinity", (Const(-1.0, "f32"),))


def call(op, *args, **attributes):
    return Call(
        op, tuple(Const(a, "f32") if isinstance(a, float) else a for a in args), **attributes
    )


def by_row(op, tile):
    return call("broadcast", call(op, tile, axis=1, shape=("TM", 1)), shape=SQUARE)


@pytest.fixture
def real(program, tiles):
    """`real(value, *before)`: the expectation of a program that stores `value`, with real t0."""

    def run(value, *before, peak=3, dtype="f32", atomic=None, blocks=1, backend="cutile"):
        body = Let("t0", Load("a0", ORIGIN)), *before, Store("out0", ORIGIN, value, atomic)
        case = program(*body, size=16, peak=peak, dtype=dtype, threads=128, blocks=blocks)
        inputs = (replace(case.inputs[0], real=True),)
        outputs = (replace(case.outputs[0], preset=bool(atomic)),)
        case = replace(case, inputs=inputs, outputs=outputs, real=True)
        tiles(backend).validate(case)
        return expect(case)[0]

    return run


def admits(expectation, compute, dtype="f32"):
    """Whether the check passes a kernel that computes so, from an input of its own dtype."""
    memory = {name: values.copy() for name, values in expectation.after.items()}
    narrow = expectation.before["a0"][GUARD:-GUARD].astype(DTYPES[dtype].numpy)
    memory["out0"][GUARD:-GUARD] = compute(narrow)
    return first_mismatch(expectation.checks, memory) is None


def softmax(x):
    weights = np.exp(x - x.max(1, keepdims=True))
    return weights / weights[:, ::-1].sum(1, keepdims=True)


SHIFTED = Let("t2", call("exp", call("sub", "t1", by_row("amax", "t1"))))
SOFTMAX = call("div", "t2", by_row("sum", "t2"))


@pytest.mark.parametrize("peak", [3, 200])
def test_a_softmax_may_round_and_flush_but_not_pass_through_f16(real, peak):
    expectation = real(SOFTMAX, Let("t1", call("mul", "t0", 0.7)), SHIFTED, peak=peak)
    scale = np.float32(0.7)
    assert admits(expectation, lambda x: softmax(x * scale))
    assert admits(expectation, lambda x: np.where((y := softmax(x * scale)) < 2**-126, 0, y))
    assert not admits(expectation, lambda x: softmax(x * scale).astype(np.float16))
    assert is_sharp([expectation])


def test_a_masked_weight_is_zero(real):
    masked = call(
        "select", "t0", call("full", MINUS_INFINITY, shape=SQUARE), call("gt", "t0", -1.0)
    )
    expectation = real(SOFTMAX, Let("t1", masked), SHIFTED)
    assert admits(expectation, lambda x: softmax(np.where(x > -1, x, -np.inf)))
    assert not admits(expectation, lambda x: softmax(np.where(x > -1, x, -30)))


def test_a_layer_norm_needs_its_epsilon(real):
    centred = Let("t1", call("sub", "t0", call("div", by_row("sum", "t0"), 16.0)))
    variance = call("div", by_row("sum", call("mul", "t1", "t1")), 16.0)
    expectation = real(call("mul", "t1", call("rsqrt", call("add", variance, 1e-3))), centred)

    def norm(epsilon):
        return lambda x: (x - x.mean(1)[:, None]) / np.sqrt(x.var(1)[:, None] + epsilon)

    assert admits(expectation, norm(1e-3))
    assert not admits(expectation, norm(0))


def test_a_long_loop_that_misses_a_trip_is_caught(real):
    step = Assign("t1", call("add", call("mul", "t1", 0.9), "t0"))
    expectation = real("t1", Let("t1", call("neg", "t0")), For("i0", ZERO, Const(40), ONE, (step,)))

    def loop(trips, x):
        total = -x
        for _ in range(trips):
            total = total * np.float32(0.9) + x
        return total

    assert admits(expectation, lambda x: loop(40, x))
    assert not admits(expectation, lambda x: loop(39, x))


@pytest.mark.parametrize("dtype", ["f16", "f32", "f64"])
@pytest.mark.parametrize("op", ["sin", "cos", "cosh", "exp", "sinh", "exp2"])
def test_a_function_is_bounded_where_it_is_not_monotone(real, op, dtype):
    expectation = real(call(op, call("mul", "t0", "t0")), dtype=dtype)
    assert admits(expectation, lambda x: getattr(np, op)(x * x), dtype)
    assert not admits(expectation, lambda x: getattr(np, op)(x * x) * 1.1, dtype)


def test_log1p_may_round_its_sum(real):
    expectation = real(call("log1p", call("mul", "t0", 2.0**-10)), backend="cute")
    assert admits(expectation, lambda x: np.log(1 + x / 1024))
    assert not admits(expectation, lambda x: x / 1024)


def test_only_an_integer_that_rounding_may_tip_has_a_bound(real):
    steps = call("div", call("mul", call("abs", "t0"), 100.0), by_row("amax", call("abs", "t0")))
    expectation = real(call("floor", steps))
    doubtful = expectation.bounds["out0"][GUARD:-GUARD] > 0
    peaks = abs(expectation.before["a0"][GUARD:-GUARD]).argmax(1)
    assert doubtful[np.arange(16), peaks].all()
    assert doubtful.sum() < 20


def test_blocks_may_add_in_any_order(real):
    term = call("mul", "t0", call("cast", call("add", "bid", ONE), dtype="f32"))
    expectation = real(term, atomic="add", blocks=3)
    start = expectation.before["out0"][GUARD:-GUARD].astype(np.float32)
    assert admits(expectation, lambda x: x * 3 + x + start + x * 2)
    assert not admits(expectation, lambda x: x * 3 + start + x * 2)


THIRD = call("mul", call("div", "t0", 3.0), 3.0)
CLOSE = call("lt", *(call("extract", tile, ZERO, ZERO) for tile in (THIRD, "t0")))


@pytest.mark.parametrize(
    ("value", "before", "problem"),
    [
        (call("sqrt", "t0"), (), "within its domain"),
        (call("div", "t0", call("sub", THIRD, "t0")), (), "within its domain"),
        (call("exp", call("mul", "t0", 50.0)), (), "within its dtype"),
        (call("mul", call("sub", THIRD, "t0"), MINUS_INFINITY), (), "is a number"),
        (call("sin", call("add", "t0", MINUS_INFINITY)), (), "finite operands"),
        (call("atan2", call("sub", THIRD, "t0"), -1.0), (), "far from a jump"),
        ("t0", (If(CLOSE, (Assign("t0", THIRD),)),), "may change a branch"),
        ("t0", (Let("s0", call("argmax", call("sub", THIRD, "t0"))),), "rounding keeps"),
    ],
)
def test_the_reference_refuses_what_has_no_one_result(real, value, before, problem):
    with pytest.raises(InvalidCase, match=problem):
        real(value, *before)


def test_bounds_as_large_as_the_values_are_not_worth_a_compile(real):
    assert not is_sharp([real(call("mma", "t0", "t0", call("sin", "t0")), dtype="f16", peak=40)])


def test_the_tolerance_of_a_repro_covers_each_bound_and_follows_small_values(real):
    expectation = real(SOFTMAX, Let("t1", "t0"), SHIFTED, peak=20)
    absolute, relative = tolerance([expectation], "out0")
    values, bounds = (x["out0"][GUARD:-GUARD] for x in (expectation.after, expectation.bounds))
    assert (bounds <= absolute + relative * values).all()
    assert (absolute + relative * values < 1e-4 * values).all()
