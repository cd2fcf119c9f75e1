"""Scalar programs for Triton: what their text means, and that its compiler takes them."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
from packaging.version import Version

from fuzzer.backends.platform import Mode, Platform
from fuzzer.backends.triton.scalar.family import TritonScalars
from fuzzer.execution import toolchains
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.runner import Runner
from fuzzer.execution.target import make_target
from fuzzer.search.scope import Scope
from fuzzer.verdicts import Kind
from strategies.case import InvalidCase
from strategies.scalar.nodes import Array, Assign, Call, Const, Element, If, Kernel, Program
from strategies.scalar.types import BOOL, I32

# The interpreter has no closures, libdevice, methods of aggregates or annotated arguments, and
# few ops on halves or exchanges. Its constants lack what they have in the compiler.
UNINTERPRETED = frozenset(
    {
        *("const/closure", "const/factory", "helper/wrapped", "tanh", "aggregates", "helper/bound"),
        *("part/method", "struct-add", "struct-scale", "let/parameter", "f16"),
        *("if/by-none", "const/field", "store/exchange"),
    }
)
FAMILY = TritonScalars(Platform("triton", Mode.GPU, "sm_90", Version("99")))
A, OUT = Element("a0", Const(0)), Element("out0", Const(0))


def program(*body):
    return Program(2, (Array("a0", I32, 2), Array("out0", I32, 2)), (), (Kernel(body),), (2, 0))


@pytest.fixture(scope="module")
def cases():
    scope = Scope((("scalar",),), UNINTERPRETED)
    return [scope.draw(FAMILY.platform, 0, index).case for index in range(10)]


def test_the_interpreter_gives_the_expected_values(cases):
    script = Path(__file__).with_name("triton_interpreter.py")
    trials = pickle.dumps(list(map(FAMILY.trial, cases)))
    environment = os.environ | {"TRITON_INTERPRET": "1"}
    printed = subprocess.check_output([sys.executable, script], input=trials, env=environment)
    assert printed.decode().splitlines() == ["None"] * len(cases)


def test_the_compiler_takes_them(cases):
    target, runner = (
        make_target("triton", toolchains.resolve(None), Mode.COMPILE, "sm_90"),
        Runner(),
    )
    trials = map(TritonScalars(target.platform).trial, cases[:3])
    kinds = [runner.run(target, trial, Deadline()).kind for trial in trials]
    runner.close()
    assert kinds == [Kind.PASS] * 3


def test_barriers_part_a_store_from_every_load_of_its_array():
    def calls(*body):
        lines = FAMILY.emit(program(*body)).function("kernel").body[1:]
        return [line.value.func.attr if hasattr(line.value, "func") else "=" for line in lines]

    assert calls(Assign(OUT, A)) == ["store"]
    assert calls(Assign(OUT, A, "add")) == ["=", "debug_barrier", "store", "debug_barrier"]


def test_an_operand_that_python_skips_must_be_defined():
    def guarded(divisor):
        quotient = Call("floordiv", (Const(6), divisor), I32)
        tests = Call("gt", ("n0", Const(0)), BOOL), Call("gt", (quotient, A), BOOL)
        return program(If(Call("both", tests, BOOL), (Assign(OUT, A),)))

    FAMILY.validate(guarded(Const(2)))
    with pytest.raises(InvalidCase, match=r"Python may skip|short-circuited"):
        FAMILY.validate(guarded("n0"))
