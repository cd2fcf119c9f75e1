"""A tile program that is cut into several kernels."""

import re

import pytest
from msgspec.structs import replace

from fuzzer.backends.platform import Mode
from fuzzer.backends.registry import trial_of
from fuzzer.execution import toolchains
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.runner import Runner
from fuzzer.execution.target import make_target
from fuzzer.verdicts import Kind
from strategies.case import InvalidCase
from strategies.tile.ir.nodes import Assign, Call, Const, Helper, If, Let, Load, Store

ORIGIN = (Const(0), Const(0))
DOUBLED = Let("t0", Load("a0", ORIGIN)), Helper((Assign("t0", Call("add", ("t0", "t0"))),))
SQUARE = Let("t1", Call("mul", ("t0", "t0")), "own-kernel")
STORE = Store("out0", ORIGIN, Call("sub", ("t1", "t0")))


@pytest.mark.parametrize("backend", ["cutile", "warp", "cute"])
def test_two_kernels_call_one_helper_and_pass_a_tile(backend, tiles, program):
    family, case = tiles(backend), program(*DOUBLED, SQUARE, STORE, threads=128)
    family.validate(case)
    text = family.emit(case).text
    first, second = re.findall(r"def kernel\d\((.*)\):((?:\n .*)*)", text)
    assert len(re.findall(r"def helper", text)) == 1
    for parameters, body in (first, second):
        assert "helper0(" in body and "passed0" in parameters
    assert "out0" not in first[0] and "out0" in second[0]


def test_only_a_statement_at_the_top_has_a_kernel_of_its_own(tiles, program):
    branch = If(Call("lt", ("n0", Const(3))), (SQUARE, STORE))
    with pytest.raises(InvalidCase, match="let/own-kernel"):
        tiles("warp").validate(program(*DOUBLED, branch))


def test_kernels_with_different_blocks_give_the_values_of_one(program):
    target = make_target("cute", toolchains.resolve(None), Mode.CPU, None)
    case = program(*DOUBLED, replace(SQUARE, form="resized-kernel"), STORE, size=8)
    trial = trial_of(case, target.platform)
    assert re.findall(r"^THREADS\w* = (\d+)", trial.source, re.MULTILINE) == ["32", "4"]
    with Runner() as runner:
        assert runner.run(target, trial, Deadline()).kind is Kind.PASS
