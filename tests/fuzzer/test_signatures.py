import pytest
from msgspec.structs import replace

from fuzzer.backends.platform import Mode
from fuzzer.backends.registry import family_of
from fuzzer.execution import toolchains
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.runner import Runner
from fuzzer.execution.target import make_target
from fuzzer.verdicts import Kind
from strategies.case import InvalidCase
from strategies.tile.ir.nodes import Call, Const, Let, Load, Store

ORIGIN = (Const(0), Const(0))
NARROW = Let("t0", Load("a0", ORIGIN)), Let("t1", Call("cast", ("t0",), "i8"))


def verdict_on(backend, mode, case):
    target = make_target(backend, toolchains.resolve(None), mode, "sm_90")
    family = family_of(case, target.platform)
    family.validate(case)
    with Runner() as runner:
        return runner.run(target, family.trial(case), Deadline())


def test_a_cast_is_left_out_only_where_cutile_would_promote(program, tiles):
    family, implicit = tiles("cutile"), Call("cast", ("t1",), "f32", form="implicit")
    for value in (Call("add", ("t0", implicit)), implicit):
        case = program(*NARROW, Store("out0", ORIGIN, value), threads=128)
        family.validate(case)
        assert family.emit(case).text.count("astype") == 1
    for value in (Call("neg", (implicit,)), Call("add", (implicit, implicit))):
        with pytest.raises(InvalidCase):
            family.validate(program(*NARROW, Store("out0", ORIGIN, value), threads=128))


def test_cutile_builds_the_forms_that_are_seldom_drawn(program):
    implicit, cube = Call("cast", ("t1",), "f32", form="implicit"), ("TM", "TM", 1)
    row = Call("sum", ("t0",), axis=0)
    case = program(
        *NARROW,
        Let("t2", Call("reshape", (Call("add", ("t0", implicit)),), shape=cube)),
        Let("t3", Call("permute", ("t2",), axes=(2, 0, 1), form="method")),
        Let("s0", Call("amax", ("t3",), form="three-axes"), form="f-string"),
        Let("s1", Call("dot", (row, row), form="matmul"), form="print"),
        Store("out0", ORIGIN, Call("add", (Call("mul", ("t0", "s0")), "s1"))),
        Store("out0", ORIGIN, implicit),
        threads=128,
    )
    assert verdict_on("cutile", Mode.COMPILE, case).kind is Kind.PASS


def test_cute_promotes_dereferences_and_prints_without_changing_a_value(program):
    value = Call("add", ("t0", Call("cast", ("t1",), "f32", form="promoted")))
    load = replace(NARROW[0], value=Load("a0", ORIGIN, form="dereference"))
    case = program(load, NARROW[1], Store("out0", ORIGIN, value, form="f-string"))
    assert verdict_on("cute", Mode.CPU, case).kind is Kind.PASS
