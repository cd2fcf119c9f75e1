import numpy as np
import pytest

from oracles.data import GUARD
from oracles.tile.reference import expect
from strategies.dtypes import DTYPES
from strategies.tile.ir.nodes import Call, Const, Let, Load, Store

ORIGIN = (Const(0), Const(0))


@pytest.mark.parametrize("dtype", ["f16", "bf16", "f32", "f64"])
def test_the_bound_admits_real_rounding_and_little_more(program, dtype):
    """Rounds after every operation, and sums backwards, as a correct kernel may."""
    divisor = Call("max", (Call("abs", (Call("transpose", ("t0",)),)), Const(1.0, dtype)))
    case = program(
        Let("t0", Load("a0", ORIGIN)),
        Let("t1", Call("div", (Call("exp", ("t0",)), divisor))),
        Let("t2", Call("sqrt", (Call("abs", ("t0",)),))),
        Store("out0", ORIGIN, Call("mma", ("t1", "t2", "t1"))),
        dtype=dtype,
        size=8,
    )
    (expectation,) = expect(case)
    a = expectation.before["a0"][GUARD:-GUARD].astype(DTYPES[dtype].numpy)
    t1, t2 = np.exp(a) / abs(a.T), np.sqrt(abs(a))
    actual = t1
    for k in reversed(range(8)):
        actual = actual + t2[:, k, None] * t1[None, k]
    assert actual.dtype == a.dtype
    expected, bound = (x["out0"][GUARD:-GUARD] for x in (expectation.after, expectation.bounds))
    error = abs(actual.astype(np.float64) - expected)
    assert error.any()
    assert (error <= bound).all()
    assert (bound < 48 * DTYPES[dtype].ulp * expected).all()


@pytest.mark.parametrize(("peak", "exact"), [(256, True), (4096, False)])
def test_a_cast_has_a_bound_only_if_it_rounds(program, peak, exact):
    narrowed = Call("cast", (Load("a0", ORIGIN),), dtype="bf16")
    store = Store("out0", ORIGIN, Call("cast", (narrowed,), dtype="f32"))
    (expectation,) = expect(program(store, peak=peak, size=8))
    assert (not expectation.bounds["out0"].any()) == exact
