import dataclasses
import importlib.metadata

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace
from packaging.version import Version

from fuzzer.backends.platform import Mode, Platform
from fuzzer.backends.warp.gradients.family import TileGradient, TileGradients
from fuzzer.backends.warp.gradients.nudging import nudged
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.runner import Runner
from fuzzer.execution.target import make_target
from fuzzer.execution.toolchains import resolve
from fuzzer.search.scope import Scope
from fuzzer.verdicts import Kind
from oracles.checks import first_mismatch
from oracles.data import GUARD
from oracles.gradients.derivatives import SMOOTH
from oracles.gradients.tape import NoDerivative
from strategies.case import InvalidCase
from strategies.tile.ir.nodes import Assign, Call, Const, For, Helper, If, Let, Load, Store, Update

INSTALLED = Version(importlib.metadata.version("warp-lang"))
FAMILY = TileGradients(Platform("warp", Mode.CPU, None, INSTALLED))
ONLY = Scope((("tile-gradient",),))
ORIGIN = (Const(0), Const(0))


def call(op, *args, **attributes):
    operands = (Const(arg, "f32") if isinstance(arg, float) else arg for arg in args)
    return Call(op, tuple(operands), **attributes)


def loop(stop, *body):
    return For("i0", Const(0), stop, Const(1), body)


LOADS = Let("t0", Load("a0", ORIGIN)), Let("t1", Load("a0", ORIGIN))
STORE = Store("out0", ORIGIN, "t0")
SQUARE, ADD = Assign("t0", call("mul", "t0", "t0")), Update("t0", call("add", "t0", "t1"))
SCALE, GROW = Assign("t0", call("mul", "t0", "t1")), Update("t1", call("add", "t1", "t1"))
COUNTER, COUNT = Let("s0", Const(0)), Assign("s0", call("add", "s0", Const(1)))


@pytest.fixture
def case(program):
    """`case(*body)`: the statements between two loads of a0, t0 and t1, and a store of t0."""
    return lambda *body, **rest: TileGradient(program(*LOADS, *body, STORE, threads=1, **rest))


def inner(memory, name):
    return memory[name][GUARD:-GUARD]


def mismatch_of_the_repro(case):
    names = {"np": np}
    exec(next(x for x in FAMILY.emit(case).body.splitlines() if "BLOCKS" in x), names)
    exec(FAMILY.reference(case), names)
    launch, expected = case.program.launches[0], FAMILY.expect(case)[0]
    memory = {name: values.copy() for name, values in expected.before.items()}
    arrays = (inner(memory, array.name) for array in FAMILY.interface(case).arrays)
    names["reference"](*arrays, *launch.scalars)
    return first_mismatch(expected.checks, memory)


def test_a_gradient_is_added_to_what_the_buffer_held_and_the_seeds_are_cleared(case):
    (expected,) = FAMILY.expect(case(SQUARE))
    a, held, seeds = (inner(expected.before, name) for name in ("a0", "a0_grad", "out0_grad"))
    assert (inner(expected.after, "a0_grad") == held + 2 * a * seeds).all()
    assert not inner(expected.after, "out0_grad").any()
    assert not expected.bounds["a0_grad"].any()


@pytest.mark.parametrize(("dtype", "is_exact"), [("f32", True), ("bf16", False)])
def test_a_gradient_is_bounded_once_its_dtype_may_round_it(case, dtype, is_exact):
    (expected,) = FAMILY.expect(case(SQUARE, dtype=dtype, peak=250))
    assert expected.bounds["a0_grad"].any() != is_exact


@pytest.mark.parametrize("op", SMOOTH)
def test_each_derivative_agrees_with_a_complex_step_and_has_a_tight_bound(case, op):
    x = call("add", call("mul", "t0", 0.0625), 1.5 if op in ("pow", "div", "atan2") else 0.5)
    checked = case(Assign("t0", call(op, *[x, call("add", x, 0.25)][: 1 + (x.args[1].value > 1)])))
    assert mismatch_of_the_repro(checked) is None
    assert 0 < FAMILY.expect(checked)[0].bounds["a0_grad"].max() < 1e-4


def test_a_tie_is_refused_until_it_is_nudged(case):
    tied = case(Assign("t0", call("max", "t0", 1.0)), size=8)
    with pytest.raises(NoDerivative) as refusal:
        FAMILY.expect(tied)
    assert mismatch_of_the_repro(TileGradient(nudged(tied.program, refusal.value.call))) is None


@pytest.mark.parametrize(
    ("body", "refusal"),
    [
        ((loop("n0", ADD),), None),
        ((loop(Const(2), SCALE),), None),
        ((loop("n0", SCALE),), "what a dynamic loop wrote"),
        ((loop("n0", ADD), SQUARE), "what a dynamic loop wrote"),
        ((Helper((loop("n0", ADD),)), SQUARE), None),
        ((Helper((loop("n0", ADD), SQUARE)),), "what a dynamic loop wrote"),
        ((COUNTER, loop("n0", COUNT), If("s0", (ADD,))), "what a dynamic loop wrote"),
        ((GROW, SCALE), None),
        ((SCALE, GROW), "loses what an adjoint needs"),
        ((SCALE, loop("n0", Assign("t1", call("neg", "t1")))), "overwrites what an adjoint needs"),
        (
            (Helper((Let("t2", call("neg", "t1")), Assign("t0", call("mul", "t0", "t2")))), GROW),
            "loses what an adjoint needs",
        ),
        ((Assign("t0", call("floor", "t0")),), "lacks this use"),
    ],
)
def test_programs_keep_to_the_limits_that_warp_documents(case, body, refusal):
    if refusal is None:
        FAMILY.validate(case(*body))
        return
    with pytest.raises(InvalidCase, match=refusal):
        FAMILY.validate(case(*body))


@pytest.mark.parametrize("index", range(5))
def test_a_drawn_case_is_valid_and_its_two_references_agree(index):
    drawn = ONLY.draw(FAMILY.platform, 0, index).case
    FAMILY.validate(drawn)
    assert msgspec.json.decode(msgspec.json.encode(drawn), type=TileGradient) == drawn
    assert mismatch_of_the_repro(drawn) is None


def test_a_gpu_gets_the_family_by_default():
    gpu = Platform("warp", Mode.GPU, "sm_90", INSTALLED)
    assert TileGradients(gpu) in [family for family, _ in Scope().families(gpu)]
    assert 'device="cuda"' in TileGradients(gpu).emit(ONLY.draw(gpu, 0, 0).case).text


def test_warp_passes_and_a_fault_in_an_adjoint_alone_is_caught(case):
    product = Update("t0", call("mma", "t0", "t1", "t1"))
    checked = case(Assign("t0", call("mul", "t0", "t1", form="func")), loop("n0", product), size=3)
    options = ("optimization_level=0",)  # which compiles fastest
    trial = FAMILY.trial(TileGradient(replace(checked.program, options=options)))
    fault = (
        "@wp.func_grad(mul_f32)\n"
        "def adjoint(a: wp.float32, b: wp.float32, seed: wp.float32):\n"
        "    wp.adjoint[a] += b * seed\n\n@wp.kernel"
    )
    faulty = dataclasses.replace(trial, source=trial.source.replace("@wp.kernel", fault))
    target = make_target("warp", resolve(None), Mode.CPU, None)
    with Runner() as runner:
        assert runner.run(target, trial, Deadline()).kind is Kind.PASS
        assert runner.run(target, faulty, Deadline()).signature == "wrong gradient"
