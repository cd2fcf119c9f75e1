from contextlib import nullcontext

import pytest
from msgspec.structs import replace

from fuzzer.backends.platform import Mode
from fuzzer.backends.registry import BACKENDS
from fuzzer.backends.tiles import Tiles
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
from strategies.tile.ir.prune import prune
from strategies.tile.ir.validate import fit, validate

ZERO, ONE = Const(0), Const(1)
ORIGIN = (ZERO, ZERO)
LOAD = Let("t0", Load("a0", ORIGIN))
STORE = Store("out0", ORIGIN, "t0")
VIEW = Let("t1", Call("transpose", ("t0",)))
ROOT = Call("sqrt", (Call("abs", ("t0",)),))
SQUARE = Assign("t0", Call("mul", ("t0", "t0")))


def capabilities(backend, mode):
    (family,) = (f for f in BACKENDS[backend].families if issubclass(f, Tiles))
    return family.capabilities_by_mode[mode]


def double(name):
    return Update(name, Call("add", (name, name)))


@pytest.mark.parametrize(
    ("statements", "problem"),
    [
        ([Let("t1", "t9")], "not in scope"),
        ([Let("t1", Call("frobnicate", ("t0",)))], "is not an op"),
        ([Let("t1", Call("add", ("t0", ONE)))], "operands of one type"),
        ([Assign("bid", ONE)], "cannot be written"),
        ([If("n0", (Exit("break"),))], "needs a loop"),
        ([For("i0", ZERO, "n0", ONE, (Helper((If("n0", (Exit("break"),)),)),))], "needs a loop"),
        ([For("i0", "n0", ZERO, ONE, (), down=True)], "must be negative"),
        ([For("i0", *(Const(n, "i8") for n in (120, 127, 3)), ())], "index may overflow"),
        ([Parallel((SQUARE, SQUARE))], "distinct names"),
        ([Let("s0", Call("shl", (ONE, Const(32))))], "within its domain"),
        ([Let("s0", Call("rem", (ONE, Call("sub", ("n0", "n0")))))], "within its domain"),
        ([Let("t1", Call("cast", ("t0",), dtype="u8"))], "within its domain"),
        ([Let("t1", Call("neg", ("t0",), form="os.system"))], "lacks this use"),
        ([Let("t1", Load("out0", ORIGIN))], "cannot be accessed"),
        ([VIEW, Let("t2", Call("reshape", ("t1",), shape=("TMxTM",)))], "strided view"),
        ([If(Call("lt", ("n0", ONE)), (Let("s0", ONE),)), Let("s1", "s0")], "not in scope"),
        ([For("i0", ZERO, "n0", ZERO, ())], "step must be positive"),
        ([For("i0", ZERO, Const(10**6), ONE, ())], "more than 8 trips"),
        ([Let("t1", Load("a0", ("n0", ZERO)))], "may lie outside a0"),
        ([Let("t1", Load("a0", (Const(-1), ZERO)))], "may be negative"),
        ([Let("s0", Call("extract", ("t0", "n0", ZERO)))], "within its domain"),
        ([Let("t1", Call("div", ("t0", "t0")))], "within its domain"),
        ([Let("t1", Call("lt", (ROOT, "t0")))], "exact operands"),
        ([Let("t1", Call("cast", (ROOT,), dtype="i32"))], "exact operands"),
        ([For("i0", ZERO, Const(4), ONE, (SQUARE,))], "may not be exact in f32"),
        ([Let("t1", Call("cast", ("t0",), dtype="i8")), *[double("t1")] * 6], "may overflow"),
        ([VIEW, SQUARE], "is rebound"),
        ([VIEW, Update("t0", Call("mma", ("t0", "t1", "t1")))], "overlaps a factor"),
        ([Let("t1", "t0"), double("t0")], "copied tile is written"),
        ([Let("t1", Call("broadcast", ("t0",), shape=("TM", "TM"))), double("t1")], "broadcast"),
        ([STORE], "two statements store"),
    ],
)
def test_undefined_programs_are_refused(program, statements, problem):
    with pytest.raises(InvalidCase, match=problem):
        validate(program(LOAD, *statements, STORE), capabilities("warp", Mode.CPU))


def test_a_write_through_a_view_needs_a_backend_whose_views_alias(program):
    body = LOAD, VIEW, double("t1"), STORE
    fit(program(*body, threads=32), capabilities("warp", Mode.GPU))
    with pytest.raises(InvalidCase, match="would show in a view"):
        fit(program(*body, threads=128), capabilities("cutile", Mode.GPU))


def test_fit_sizes_an_array_to_what_a_loop_reads(program):
    loop = For("i0", ZERO, Const(3), ONE, (Assign("t0", Load("a0", (ZERO, "i0"))),))
    fitted = fit(program(LOAD, loop, STORE), capabilities("warp", Mode.CPU)).program
    assert fitted.inputs[0].tiles == (1, 3)


def test_prune_keeps_a_write_through_a_view_and_drops_the_dead(program):
    live = LOAD, VIEW, double("t1"), STORE
    dead = Let("t2", ROOT), For("i0", ZERO, "n0", ONE, (double("t2"),))
    pruned = prune(program(*live[:3], *dead, STORE))
    assert pruned.body == live
    assert pruned.params == ()


@pytest.mark.parametrize(
    ("op", "padding", "accepted"),
    [("amax", "-inf", True), ("amax", "nan", False), ("sum", "nan", True), ("prod", "inf", False)],
)
def test_special_values_reach_only_ops_that_define_them(program, op, padding, accepted):
    tile = Load("a0", ORIGIN, padding=padding)
    spread = Call("broadcast", (Call(op, (tile,), axis=0),), shape=("TM", "TM"))
    case = program(Store("out0", ORIGIN, spread), peak=2, trim=(1, 1))
    with nullcontext() if accepted else pytest.raises(InvalidCase, match="finite operands"):
        validate(case, capabilities("cutile", Mode.GPU))


def test_a_value_that_leaves_by_a_break_is_still_tracked(program):
    leaving = If("n0", (Assign("s0", Const(9)), Exit("break")))
    loop = For("i0", ZERO, ONE, ONE, (leaving, Assign("s0", ZERO)))
    after = Store("out0", ORIGIN, Load("a0", ("s0", ZERO)))
    with pytest.raises(InvalidCase, match="outside a0"):
        validate(program(Let("s0", ZERO), loop, after), capabilities("cutile", Mode.GPU))


def test_an_option_from_a_file_must_be_one_of_the_backend(program):
    case = replace(program(LOAD, STORE), options=("opt_level=__import__('os')",))
    with pytest.raises(InvalidCase, match="lacks these options"):
        validate(case, capabilities("cutile", Mode.GPU))
