"""Plants a bug as a predicate, and checks that it is found and reaches its minimum."""

import itertools
from collections import Counter

import pytest

from fuzzer.execution.deadline import OutOfTime
from fuzzer.reduce.shrinker import Shrinker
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
        shrinker.with_hypothesis(drawn.strategy, drawn.entropy)
        shrinker.structurally()
        assert len(list(walk.statements(shrinker.best.body))) <= 10
        return shrinker.best

    return run


def test_a_shape_bug_shrinks_to_its_smallest_shape(failing, shrink):
    for drawn in failing(deep_mma_in_a_loop, 2):
        best = shrink(drawn, deep_mma_in_a_loop)
        assert {extent for _, extent in best.dims} == {1, 128}
        assert (len(mmas(best.body)), best.blocks, len(best.launches)) == (1, 1, 1)


def test_an_aliasing_bug_keeps_only_the_aliasing_that_it_needs(failing, shrink):
    for drawn in failing(shared_accumulator, 1):
        first, second = mmas(shrink(drawn, shared_accumulator).body)
        assert first.args[0] == second.args[0]
        assert not {arg for arg in first.args[1:] if isinstance(arg, str)} & set(second.args)


def test_forms_options_and_layouts_that_a_bug_does_not_need_are_dropped(failing, shrink):
    def decorated(program):
        views = any(array.is_view for array in program.arrays)
        return views and program.options and any("/" in name for name in features(program))

    for drawn in failing(lambda program: mmas(program.body) and decorated(program), 1):
        best = shrink(drawn, lambda program: bool(mmas(program.body)))
        assert not best.options
        assert not any(array.is_view for array in best.arrays)
        assert not any("/" in name for name in features(best))


def test_a_first_value_that_is_never_read_is_dropped(program, family):
    origin = (Const(0), Const(0))
    value = Call("transpose", (Load("a0", origin),))
    body = Let("t0", Load("a0", origin)), Assign("t0", value), Store("out0", origin, "t0")
    (candidate,) = define_later(program(*body, threads=128))
    assert family.settle(candidate).body == (Let("t0", value), body[2])


def test_hypothesis_does_not_drift_to_ops_that_the_failure_lacks(failing, family):
    for drawn in failing(deep_mma_in_a_loop, 1):
        offered = []

        def recording(program, offered=offered):
            offered.append(program)
            return deep_mma_in_a_loop(program)

        Shrinker(drawn.case, family, recording).with_hypothesis(drawn.strategy, drawn.entropy)
        assert offered
        assert all(features(program) <= features(drawn.case) for program in offered)


def test_running_out_of_time_keeps_the_best_so_far(failing, family):
    (drawn,) = failing(deep_mma_in_a_loop, 1)

    def impatient(program):
        if len(shrinker.history) > 1:
            raise OutOfTime
        return deep_mma_in_a_loop(program)

    shrinker = Shrinker(drawn.case, family, impatient)
    with pytest.raises(OutOfTime):
        shrinker.with_hypothesis(drawn.strategy, drawn.entropy)
        shrinker.structurally()
    assert deep_mma_in_a_loop(shrinker.best)
    assert size(shrinker.best) < size(drawn.case)
