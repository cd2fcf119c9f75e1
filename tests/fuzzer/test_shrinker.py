"""Plants a bug as a predicate, and checks that it is found and reaches its minimum."""

import itertools
from collections import Counter

import pytest

from fuzzer.backends.backend import Mode
from fuzzer.backends.registry import BACKENDS
from fuzzer.execution.deadline import OutOfTime
from fuzzer.shrinking.shrinker import Shrinker
from fuzzer.shrinking.size import size
from strategies.driver import draw_case
from strategies.ir import walk
from strategies.ir.features import features
from strategies.ir.nodes import Call, For
from strategies.ir.typecheck import Typing
from strategies.ir.validate import validate

CAPABILITIES = BACKENDS["cutile"].capabilities[Mode.GPU]


def mmas(block):
    return [e for e in walk.expressions(block) if isinstance(e, Call) and e.op == "mma"]


def deep_mma_in_a_loop(program):
    validate(program, CAPABILITIES)
    loops = (s for s in walk.statements(program.body) if isinstance(s, For))
    return any(Typing(program)(c.args[1]).shape[1] >= 128 for s in loops for c in mmas(s.body))


def shared_accumulator(program):
    names = Counter(c.args[0] for c in mmas(program.body) if isinstance(c.args[0], str))
    return max(names.values(), default=0) > 1


def failing(bug, count):
    cases = (draw_case(CAPABILITIES, 0, index) for index in range(500))
    found = list(itertools.islice((case for case in cases if bug(case.program)), count))
    assert len(found) == count
    return found


def shrink(case, bug):
    shrinker = Shrinker(case.program, CAPABILITIES, bug)
    shrinker.with_hypothesis(case.entropy)
    assert size(shrinker.best) < size(case.program)
    shrinker.structurally()
    assert len(list(walk.statements(shrinker.best.body))) <= 10
    return shrinker.best


def test_a_shape_bug_shrinks_to_its_smallest_shape():
    for case in failing(deep_mma_in_a_loop, 3):
        best = shrink(case, deep_mma_in_a_loop)
        assert {extent for _, extent in best.dims} == {1, 128}
        assert (len(mmas(best.body)), best.blocks, len(best.launches)) == (1, 1, 1)


def test_an_aliasing_bug_keeps_only_the_aliasing_that_it_needs():
    for case in failing(shared_accumulator, 2):
        first, second = mmas(shrink(case, shared_accumulator).body)
        assert first.args[0] == second.args[0]
        assert not {arg for arg in first.args[1:] if isinstance(arg, str)} & set(second.args)


def test_hypothesis_does_not_drift_to_ops_that_the_failure_lacks():
    for case in failing(deep_mma_in_a_loop, 3):
        offered = []

        def recording(program, offered=offered):
            offered.append(program)
            return deep_mma_in_a_loop(program)

        Shrinker(case.program, CAPABILITIES, recording).with_hypothesis(case.entropy)
        assert offered
        assert all(features(program) <= features(case.program) for program in offered)


def test_running_out_of_time_keeps_the_best_so_far():
    (case,) = failing(deep_mma_in_a_loop, 1)

    def impatient(program):
        if len(shrinker.history) > 1:
            raise OutOfTime
        return deep_mma_in_a_loop(program)

    shrinker = Shrinker(case.program, CAPABILITIES, impatient)
    with pytest.raises(OutOfTime):
        shrinker.with_hypothesis(case.entropy)
    assert deep_mma_in_a_loop(shrinker.best)
    assert size(shrinker.best) < size(case.program)
