import numpy as np
import pytest
from msgspec.structs import replace

from oracles.checks import first_mismatch
from oracles.data import GUARD, poison
from oracles.tile.memory import view
from oracles.tile.reference import expect
from strategies.case import InvalidCase
from strategies.tile.ir.nodes import (
    Assign,
    Call,
    Const,
    Exit,
    For,
    Helper,
    If,
    Let,
    Load,
    Parallel,
    Store,
    Update,
)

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
    assert first_mismatch(expectation.checks, memory).count == 4


def test_two_blocks_may_not_store_to_one_tile(program):
    with pytest.raises(InvalidCase, match="two blocks"):
        expect(program(LOAD, STORE, blocks=2))


def test_most_outputs_are_exact_and_not_constant(drawn):
    exact, varied = [], []
    for case in drawn("cutile", 60):
        expectation = expect(case)[4]
        for array in case.outputs:
            values = view(array, expectation.after[array.name])
            values = values[~np.isnan(values) & (values != poison(array.dtype))]
            exact.append(not expectation.bounds[array.name].any())
            if values.size >= 16 and array.tile and not array.preset:
                varied.append(len(np.unique(values)) > 1)
    assert np.mean(exact) > 0.8
    assert np.mean(varied) > 0.8


def scalars(program):
    return expect(program)[0].after["out0"][GUARD:-GUARD].ravel().tolist()


def shown(name):
    return Store("out0", ORIGIN, Call("full", (name,), shape=("TM", "TM")))


def test_exits_leave_the_innermost_loop_or_helper(program):
    def when(value, kind):
        return If(Call("eq", ("i0", Const(value))), (Exit(kind),))

    add = Update("s0", Call("add", ("s0", "i0")))
    loop = For(
        "i0", Const(7), ZERO, Const(-1), (when(6, "continue"), when(3, "break"), add), down=True
    )
    helper = Helper((loop, If("n0", (Exit("return"),)), Assign("s0", ZERO)))
    assert scalars(program(Let("s0", ZERO), helper, shown("s0"), dtype="i32", size=1)) == [
        7 + 5 + 4
    ]


def test_a_while_loop_with_a_parallel_assignment(program):
    step = Parallel((Assign("s0", "s1"), Assign("s1", Call("add", ("s0", "s1")))))
    loop = For("i0", ZERO, Const(8), ONE, (step,), condition=Call("lt", ("s1", Const(6))))
    body = Let("s0", ONE), Let("s1", ONE), loop, shown("s1")
    assert scalars(program(*body, dtype="i32", size=1)) == [8]


def test_each_block_starts_from_the_launch_s_parameters(program):
    case = program(Update("n0", Call("add", ("n0", ONE))), dtype="i32", size=1, blocks=2)
    out = replace(case.outputs[0], tiles=(2, 1))
    store = replace(shown("n0"), index=("bid", ZERO))
    assert scalars(replace(case, outputs=(out,), body=(*case.body, store))) == [3, 3]


@pytest.mark.parametrize(
    ("op", "a", "b", "result"),
    [
        ("signed-floordiv", -7, 2, -4),
        ("truncdiv", -7, 2, -3),
        ("signed-mod", 7, -2, -1),
        ("rem", -7, 2, -1),
        ("ceildiv", 7, 2, 4),
        ("shr", -7, 1, -4),
        ("wrap-mul", 100, 3, 44),
    ],
)
def test_integer_ops_round_and_wrap_as_named(program, op, a, b, result):
    value = Call(op, (Const(a, "i8"), Const(b, "i8")))
    assert scalars(program(shown(value), dtype="i8", size=1)) == [result]


def test_atomics_from_every_block_add_up_on_a_strided_array(program):
    case = program(LOAD, replace(STORE, atomic="add"), blocks=3)
    out = replace(case.outputs[0], preset=True, order=(1, 0), skip=1, step=2)
    (expectation,) = expect(replace(case, outputs=(out,)))
    change = (expectation.after["out0"] - expectation.before["out0"])[GUARD:-GUARD]
    np.testing.assert_array_equal(change[:, 1::2].T, 3 * expectation.before["a0"][GUARD:-GUARD])
    assert not change[:, ::2].any()


def test_a_gather_picks_rows_and_a_scatter_may_not_repeat_one(program):
    def rows(start, step):
        return Call("iota", (Const(start), Const(step)), shape=("TM",)), ZERO

    a, out = arrays(program(Store("out0", ORIGIN, Load("a0", rows(3, -1))), size=4))
    np.testing.assert_array_equal(out, a[::-1])
    with pytest.raises(InvalidCase, match="twice"):
        expect(program(LOAD, Store("out0", rows(1, 0), "t0")))


def test_a_block_may_not_load_what_another_stores(program):
    store = If(Call("eq", ("bid", ONE)), (STORE,))
    case = program(Let("t0", Load("out0", ORIGIN)), store, blocks=2)
    with pytest.raises(InvalidCase, match="two blocks"):
        expect(replace(case, outputs=(replace(case.outputs[0], preset=True),)))


def test_a_solve_is_exact_and_needs_a_factor(program):
    case = program(LOAD, Store("out0", ORIGIN, Call("lower-solve", ("t0", "t0"))), size=8, peak=8)
    with pytest.raises(InvalidCase, match="needs a factor"):
        expect(case)
    _, out = arrays(replace(case, inputs=(replace(case.inputs[0], structure="triangular"),)))
    np.testing.assert_array_equal(out, np.eye(8))
