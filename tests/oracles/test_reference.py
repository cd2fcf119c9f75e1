import numpy as np
import pytest

from oracles.compare import compare
from oracles.data import GUARD
from oracles.reference import expect
from strategies.ir.nodes import Assign, Call, Const, For, InvalidProgram, Let, Load, Store, Update

ZERO, ONE = Const(0), Const(1)
ORIGIN = (ZERO, ZERO)
LOAD = Let("t0", Load("a0", ORIGIN))
STORE = Store("out0", ORIGIN, "t0")


def arrays(program):
    (expectation,) = expect(program)
    return (expectation.after[name][GUARD:-GUARD] for name in ("a0", "out0"))


def test_a_loop_carries_an_accumulator(program):
    step = Assign("t0", Call("mma", ("t0", "t1", "t1")))
    loop = For("i0", ZERO, "n0", ONE, (step,))
    a, out = arrays(program(LOAD, Let("t1", Load("a0", ORIGIN)), loop, STORE, size=4))
    np.testing.assert_array_equal(out, a + 2 * a @ a)


def test_a_write_through_a_view_reaches_its_source(program):
    view = Let("t1", Call("transpose", ("t0",)))
    write = Update("t1", Call("insert", ("t1", Const(9.0, "f32"), ZERO, ONE)))
    a, out = arrays(program(LOAD, view, write, STORE))
    assert out.tolist() == [[a[0, 0], a[0, 1]], [9, a[1, 1]]]


def test_a_load_past_the_edge_gives_zeros(program):
    a, out = arrays(program(LOAD, STORE, size=4, trim=(1, 2)))
    assert a.shape == (3, 2)
    assert a.all()
    np.testing.assert_array_equal(out, np.pad(a, ((0, 1), (0, 2))))


def test_integers_beyond_2_to_the_53_stay_exact(program):
    increment = Update("t0", Call("add", ("t0", Const(1, "i64"))))
    case = program(LOAD, increment, STORE, dtype="i64", peak=2**60)
    a, out = arrays(case)
    assert abs(a).max() > 2**53
    assert [int(x) + 1 for x in a.flat] == out.ravel().tolist()
    (expectation,) = expect(case)
    memory = {name: values.copy() for name, values in expectation.after.items()}
    memory["out0"][GUARD:-GUARD] = a
    assert compare(expectation, memory).count == 4


def test_two_blocks_may_not_store_to_one_tile(program):
    with pytest.raises(InvalidProgram, match="two blocks"):
        expect(program(LOAD, STORE, blocks=2))


def test_most_outputs_are_exact_and_not_constant(drawn):
    exact, varied = [], []
    for case in drawn("cutile", 60):
        expectation = expect(case)[4]
        for array in case.outputs:
            values = expectation.after[array.name][GUARD:-GUARD]
            exact.append(not expectation.bounds[array.name].any())
            if values.size >= 16 and not np.isnan(values).all():
                varied.append(len(np.unique(values[~np.isnan(values)])) > 1)
    assert np.mean(exact) > 0.8
    assert np.mean(varied) > 0.8
