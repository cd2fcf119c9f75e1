"""Tiles of Warp's aggregates: their meaning, their limits, their shrinking, and Warp itself."""

import ast

import msgspec
import numpy as np
import pytest
from packaging.version import Version

from fuzzer.backends.platform import Mode, Platform
from fuzzer.backends.registry import family_of
from fuzzer.backends.warp.aggregates.family import TileAggregate, TileAggregates
from fuzzer.execution import toolchains
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.runner import Runner
from fuzzer.execution.target import make_target
from fuzzer.reduce.shrinker import Shrinker
from fuzzer.search.scope import Scope
from fuzzer.verdicts import Kind
from oracles.data import GUARD
from strategies.case import InvalidCase
from strategies.scalar.nodes import Array, Assign, Call, Const, Element, Kernel, Let, Part
from strategies.scalar.types import Type

F32 = Type("f32")
VEC = F32.vec(2)
GRID = VEC.tile((2, 3))
LOAD, OUT = Element("a0", Const(0)), Element("out0", Const(0))
EACH = Call("each", (LOAD,), VEC)
FAMILY = TileAggregates(Platform("warp", Mode.CPU, None, Version("99")))


def program(*body, result=GRID, gradient=False, options=()):
    arrays = Array("a0", GRID, 1, peak=9), Array("out0", result, 1, pattern=1)
    return TileAggregate(1, arrays, (), (Kernel(body),), (0,), gradient, options)


def storing(value, **keywords):
    return program(Assign(OUT, value), result=value.type, **keywords)


def memory(case):
    (expectation,) = FAMILY.expect(case)
    return (
        {name: values[GUARD:-GUARD].ravel() for name, values in arrays.items()}
        for arrays in (expectation.before, expectation.after)
    )


def row_sums(op, type_):
    view = Call(op, (LOAD,), type_)
    return Call("row-sums", (view,), VEC.tile(type_.extents[:1]))


SQUARES = Call("map", (Call("dot", (EACH, EACH), F32),), F32.tile((2, 3)))
MEANINGS = [
    (SQUARES, lambda x: (x * x).sum(2)),
    (Call("tile-sum", (LOAD,), VEC), lambda x: x.sum((0, 1))),
    (Call("tile-max", (LOAD,), VEC), lambda x: x.max((0, 1))),
    (Call("tile-dot", (LOAD, LOAD), F32), lambda x: (x * x).sum()),
    (Call("column-sums", (LOAD,), VEC.tile((3,))), lambda x: x.sum(0)),
    (row_sums("tile-transpose", VEC.tile((3, 2))), lambda x: x.sum(0)),
    (row_sums("tile-reshape", VEC.tile((3, 2))), lambda x: x.reshape(3, 2, 2).sum(1)),
    (Call("load-past-edge", (LOAD,), GRID), lambda x: np.stack([x[1], 0 * x[1]])),
]


@pytest.mark.parametrize(("value", "formula"), MEANINGS)
def test_an_op_means_what_numpy_computes(value, formula):
    FAMILY.validate(case := storing(value))
    before, after = memory(case)
    assert after["out0"].tolist() == formula(before["a0"].reshape(2, 3, 2)).ravel().tolist()


def test_the_gradient_of_a_map_is_that_of_its_formula():
    before, after = memory(storing(SQUARES, gradient=True))
    assert after["grad_a0"].tolist() == (2 * before["a0"] * before["grad_out0"].repeat(2)).tolist()


FIRST = Part("s0", Const(0))
ZERO = Call("zero", (), VEC)


@pytest.mark.parametrize(
    ("problem", "body"),
    [
        ("two names", (Let("s0", LOAD), Let("s1", "s0"), Assign(FIRST, ZERO), Assign(OUT, "s1"))),
        ("only an element", (Let("s0", LOAD), Assign(FIRST, ZERO, "add"), Assign(OUT, "s0"))),
        ("two statements store", (Assign(OUT, LOAD), Assign(OUT, LOAD))),
        ("read before its last write", (Assign(OUT, OUT),)),
        ("outside a map", (Assign(OUT, Call("tile-full", (EACH,), GRID)),)),
        ("reads no tile", (Assign(OUT, Call("map", (ZERO,), GRID)),)),
        ("mixes shapes", (Let("s0", Call("map", (EACH,), VEC.tile((6,)))), Assign(OUT, LOAD))),
        ("unknown shape", (Let("s0", Call("zero", (), VEC.tile((64, 64)))), Assign(OUT, LOAD))),
        ("malformed", (Let("s0", Call("zero", (), GRID.tile((2,)))), Assign(OUT, LOAD))),
    ],
)
def test_a_program_without_one_result_is_refused(problem, body):
    with pytest.raises(InvalidCase, match=problem):
        FAMILY.validate(program(*body))


def test_a_drawn_case_is_saved_whole_and_shrinks_to_what_fails():
    scope = Scope((("tile-aggregate", "tile-sum"),))
    case = scope.draw(FAMILY.platform, 0, 0).case
    assert msgspec.json.decode(msgspec.json.encode(case), type=TileAggregate) == case
    assert family_of(case, FAMILY.platform) == FAMILY
    ast.parse(FAMILY.emit(case).text)

    case = program(Let("s0", Call("tile-sum", (LOAD,), VEC)), Assign(OUT, "s0"), result=VEC)
    shrinker = Shrinker(case, FAMILY, lambda other: "tile-sum" in FAMILY.covered(other))
    shrinker.shrink()
    assert shrinker.best.arrays[0].element == F32.tile((1,))


def test_warp_agrees_on_values_and_gradients():
    target = make_target("warp", toolchains.resolve(None), Mode.CPU, None)
    case = storing(SQUARES, gradient=True, options=("optimization_level=0",))
    with Runner() as runner:
        verdict = runner.run(target, TileAggregates(target.platform).trial(case), Deadline())
    assert verdict.kind is Kind.PASS, verdict
