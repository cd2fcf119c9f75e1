"""Plants a bug as a predicate, and checks that it is found and reaches its minimum."""

import contextlib
import itertools
from collections import Counter
from unittest.mock import Mock

import numpy as np
import pytest
from packaging.version import Version

from fuzzer.backends.platform import Mode, Platform
from fuzzer.execution import toolchains
from fuzzer.execution.deadline import Deadline, OutOfTime
from fuzzer.execution.runner import wrong_map
from fuzzer.execution.target import make_target
from fuzzer.reduce.investigate import Confirmed, finding_of, reduce
from fuzzer.reduce.odds import Odds
from fuzzer.reduce.shrinker import Shrinker
from fuzzer.search.scope import Scope
from fuzzer.verdicts import Kind, Verdict
from oracles.checks import Mismatch
from oracles.data import GUARD
from strategies.case import InvalidCase
from strategies.tile.ir import walk
from strategies.tile.ir.features import features
from strategies.tile.ir.nodes import Assign, Call, Const, For, Let, Load, Store
from strategies.tile.ir.typecheck import Typing
from strategies.tile.shrinking.size import size
from strategies.tile.shrinking.syntax_moves import define_later


@pytest.fixture
def family(tiles):
    return tiles("cutile")


def mmas(block):
    return [e for e in walk.expressions(block) if isinstance(e, Call) and e.op == "mma"]


def deep_mma_in_a_loop(program):
    loops = (s for s in walk.statements(program.body) if isinstance(s, For))
    return any(Typing(program)(c.args[1]).shape[-1] >= 128 for s in loops for c in mmas(s.body))


def shared_accumulator(program):
    names = Counter(c.args[0] for c in mmas(program.body) if isinstance(c.args[0], str))
    return max(names.values(), default=0) > 1


@pytest.fixture
def failing(draw):
    def first(bug, count):
        cases = (draw("cutile", index) for index in range(500))
        found = list(itertools.islice((drawn for drawn in cases if bug(drawn.case)), count))
        assert len(found) == count
        return found

    return first


@pytest.fixture
def shrink(family):
    def run(drawn, bug):
        def fails(program):
            family.validate(program)
            return bug(program)

        shrinker = Shrinker(drawn.case, family, fails)
        shrinker.shrink()
        assert len(list(walk.statements(shrinker.best.body))) <= 10
        return shrinker.best

    return run


def test_a_shape_bug_shrinks_to_its_smallest_shape(failing, shrink):
    for drawn in failing(deep_mma_in_a_loop, 1):
        best = shrink(drawn, deep_mma_in_a_loop)
        assert {extent for _, extent in best.dims} == {1, 128}
        assert (len(mmas(best.body)), best.blocks, len(best.launches)) == (1, 1, 1)


def test_an_aliasing_bug_keeps_only_the_aliasing_that_it_needs(failing, shrink):
    for drawn in failing(shared_accumulator, 1):
        first, second = mmas(shrink(drawn, shared_accumulator).body)
        assert first.args[0] == second.args[0]
        assert not {arg for arg in first.args[1:] if isinstance(arg, str)} & set(second.args)


def test_forms_options_and_layouts_that_a_bug_does_not_need_are_dropped(failing, family):
    def decorated(program):
        views = any(array.is_view for array in program.arrays)
        return views and program.options and any("/" in name for name in features(program))

    for drawn in failing(lambda program: mmas(program.body) and decorated(program), 1):
        best = shrunk(family, drawn.case, lambda program: bool(mmas(program.body)))
        assert not best.options
        assert not any(array.is_view for array in best.arrays)
        assert not any("/" in name for name in features(best))


def test_a_first_value_that_is_never_read_is_dropped(program, family):
    origin = (Const(0), Const(0))
    value = Call("transpose", (Load("a0", origin),))
    body = Let("t0", Load("a0", origin)), Assign("t0", value), Store("out0", origin, "t0")
    (candidate,) = define_later(program(*body, threads=128))
    assert family.settle(candidate).body == (Let("t0", value), body[2])


def shrunk(family, case, bug):
    shrinker = Shrinker(family.settle(case), family, bug)
    shrinker.shrink()
    return shrinker.best


def has(op):
    return lambda case: any(getattr(e, "op", "") == op for e in walk.expressions(case.body))


def test_a_bug_that_needs_no_tiles_keeps_none(program, family):
    origin = (Const(0), Const(0))
    body = Let("t0", Load("a0", origin)), Let("t1", "t0"), Store("out0", origin, "t1")
    best = shrunk(family, program(*body, threads=128), lambda c: "second-name" in family.traits(c))
    assert not best.inputs
    assert [array.tile for array in best.outputs] == [()]


def test_a_bug_that_needs_a_tile_keeps_one_axis_and_one_input(failing, family):
    def multiplies_loads(case):
        products = (e for e in walk.expressions(case.body) if getattr(e, "op", "") == "mul")
        return any(all(Typing(case)(arg).rank for arg in call.args) for call in products)

    (drawn,) = failing(multiplies_loads, 1)
    best = shrunk(family, drawn.case, multiplies_loads)
    assert len(best.inputs) <= 1
    assert all(len(array.tile) == 1 for array in best.arrays)


def test_a_bug_in_widening_a_factor_keeps_no_product(failing, family):
    def widens_halves(case):
        typing = Typing(case)
        calls = (e for e in walk.expressions(case.body) if isinstance(e, Call))
        wide = (call for call in calls if typing(call).dtype == "f32")
        return any(typing(arg).dtype == "f16" for call in wide for arg in call.args)

    def only_by_a_product(case):
        return widens_halves(case) and not has("cast")(case) and mmas(case.body)

    (drawn,) = failing(only_by_a_product, 1)
    assert not mmas(shrunk(family, drawn.case, widens_halves).body)


def test_a_shrink_compiles_fewer_cases_than_it_takes_steps_and_no_move_improves_it(failing, family):
    (drawn,) = failing(lambda case: has("sum")(case) and size(case)[0] > 200, 1)
    asked = []

    def fails(case):
        asked.append(case)
        return has("sum")(case)

    shrinker = Shrinker(drawn.case, family, fails)
    shrinker.shrink()
    assert len(set(asked)) == len(asked) <= 30
    least = min(shrinker.history, key=size)
    for candidate in (candidate for move in family.moves() for candidate in move(least)):
        with contextlib.suppress(InvalidCase):
            other = family.settle(candidate)
            assert size(other) >= size(least) or not has("sum")(other)


def test_a_feature_whose_loss_cured_the_failure_is_thought_to_be_needed():
    odds, features = Odds(), {f"op{number}" for number in range(20)}

    def chance(*lost):
        return odds.of_keeping(0, features, features - set(lost))

    assert chance() > chance("op0") == chance("op1") > chance("op0", "op1") > 0.5
    for _ in range(2):
        odds.lost(0, features, features - {"op0"})
    assert chance("op0") < 0.2 < 0.5 < chance("op1")


@pytest.mark.parametrize("name", ["tile", "scalar"])
def test_a_slice_keeps_the_wrong_element_and_little_else(name):
    platform = Platform("cute", Mode.CPU, None, Version("4.9.0"))
    before = after = 0
    for index in range(30 if name == "scalar" else 10):
        drawn = Scope(((name,),), frozenset({"real"})).draw(platform, 3, index)
        case, family = drawn.case, drawn.family
        output = family.interface(case).outputs[-1]
        wrong = np.zeros(output.shape, bool)
        wrong[(0, 2)[: 1 + (name == "scalar")]] = True
        where = wrong_map(Mismatch(output.name, "output", 1, (0,), 0, 1, wrong))
        (sliced,) = family.sliced(case, where)
        values = (family.expect(x)[0].after[output.name][GUARD:-GUARD] for x in (case, sliced))
        assert np.array_equal(*(each[wrong] for each in values), equal_nan=True)
        before, after = before + family.size(case)[0], after + family.size(family.settle(sliced))[0]
    assert after < 0.7 * before


def test_running_out_of_time_keeps_the_best_so_far(failing, family):
    (drawn,) = failing(deep_mma_in_a_loop, 1)

    def impatient(program):
        if len(shrinker.history) > 1:
            raise OutOfTime
        return deep_mma_in_a_loop(program)

    shrinker = Shrinker(drawn.case, family, impatient)
    with pytest.raises(OutOfTime):
        shrinker.shrink()
    assert deep_mma_in_a_loop(shrinker.best)
    assert size(shrinker.best) < size(drawn.case)


@pytest.mark.parametrize(
    ("kind", "seconds", "limit_s"),
    [(Kind.CRASH, 1, 6), (Kind.CRASH, 10, 30), (Kind.CRASH, 50, 60), (Kind.HANG, 2, 60)],
)
def test_a_step_that_stalls_is_soon_given_up(drawn, kind, seconds, limit_s):
    target = make_target("cutile", toolchains.resolve(None), Mode.COMPILE, "sm_90")
    finding = finding_of(target, drawn("cutile", 1)[0], Verdict(kind, "a signature"), False)
    runner = Mock(**{"run.side_effect": [Verdict(Kind.PASS), Verdict(Kind.PASS), OutOfTime]})
    reduce(runner, Confirmed(target, finding, seconds), Deadline(), 600)
    assert runner.run.call_args.args[-1] == limit_s
