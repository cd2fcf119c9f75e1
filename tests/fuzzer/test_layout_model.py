import contextlib
import functools
import random
from typing import get_args

import msgspec
import numpy as np
import pytest

from fuzzer.backends.cute.layout import model, moves
from fuzzer.backends.cute.layout.cases import layout_cases
from fuzzer.backends.cute.layout.features import CATALOGUE, covered, features
from fuzzer.backends.cute.layout.modes import size, table
from fuzzer.backends.cute.layout.nodes import LayoutCase, Op, Plain, RunTime, Step, operands, parts
from strategies.case import InvalidCase
from strategies.driver import draw
from strategies.swarm import Selection

FEATURES = [name for names in CATALOGUE.values() for name in names]


@functools.cache
def drawn():
    return [draw(layout_cases(Selection()), f"0/{i}", lambda _: True)[0] for i in range(150)]


def chain(start, *steps):
    return LayoutCase(start, tuple(Step(op, tuple(args)) for op, *args in steps), ("index",))


def values(case):
    view = model.trace(case)[-1]
    return view(np.arange(size(view.mode))).tolist()


def test_drawn_cases_are_valid_and_survive_a_file():
    for case in drawn():
        model.validate(case)
        assert msgspec.json.decode(msgspec.json.encode(case), type=LayoutCase) == case
        assert covered(case) <= set(FEATURES)


def test_every_feature_can_be_asked_for():
    for name in FEATURES:
        strategy = layout_cases(Selection(wanted=frozenset({name})))
        case, _ = draw(strategy, name, lambda case, name=name: name in covered(case))
        model.validate(case)


ROWS = Plain((2, 3), (3, 1))


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        (chain(ROWS), [0, 3, 1, 4, 2, 5]),
        (chain(Plain((2, 3), order=(1, 0))), [0, 3, 1, 4, 2, 5]),
        (chain(ROWS, ("slice", (1, None))), [0, 1, 2]),
        (chain(ROWS, ("tensor",), ("slice", (1, None))), [3, 4, 5]),
        (chain(ROWS, ("composition", Plain(3, 2))), [0, 1, 2]),
        (chain(ROWS, ("right_inverse",)), [0, 2, 4, 1, 3, 5]),
        (chain(Plain(2, 3), ("complement", 12)), [0, 1, 2, 6, 7, 8]),
        (chain(Plain(5, 2), ("logical_divide", 3)), [0, 2, 4, 6, 8, 10]),
        (chain(Plain(2, 2), ("logical_product", Plain(4))), [0, 2, 1, 3, 4, 6, 5, 7]),
        (chain(Plain(2, 1), ("raked_product", Plain(3))), [0, 2, 4, 1, 3, 5]),
        (chain(Plain((2, 2), (1, 4)), ("recast_layout", 8, 16)), [0, 1, 2, 3, 8, 9, 10, 11]),
        (chain(Plain(8), ("swizzle", 1, 0, 2, 0)), [0, 1, 2, 3, 5, 4, 7, 6]),
        (chain(Plain(4), ("swizzle", 1, 0, -1, 0)), [0, 3, 2, 1]),
        # Each of these has no defined result.
        (chain(Plain((3, 4), (1, 5)), ("composition", Plain(4, 2))), None),
        (chain(Plain((4, 4), (1, 8)), ("composition", Plain((2, 2), (2, 2)))), None),
        (chain(Plain((2, 2), (2, 3)), ("complement", 12)), None),
        (chain(Plain((2, 2), (1, 1)), ("right_inverse",)), None),
        (chain(ROWS, ("slice", (2, None))), None),
        (chain(Plain(8), ("swizzle", 2, 0, 1, 0)), None),
        (chain(Plain(RunTime(6, divisor=4))), None),
        (chain(Plain(4, -1), ("tensor",)), None),
        (chain(Plain((4096, 4096))), None),
        (chain(Plain((RunTime(2), 2)), ("coalesce", None), ("select", (0,))), None),
    ],
)
def test_the_model_on_small_examples(case, expected):
    if expected is None:
        with pytest.raises(InvalidCase):
            model.validate(case)
    else:
        assert values(case) == expected


def test_the_model_obeys_the_laws_of_the_algebra():
    checked = set()
    for case in drawn():
        views = model.trace(case)
        for step, before, after in zip(case.steps, views, views[1:], strict=False):
            old, new = table(before.mode), table(after.mode)
            if step.op in ("coalesce", "flatten", "group_modes"):
                assert np.array_equal(old, new)
            elif step.op.endswith("_divide") and len(old) == len(new):
                assert np.array_equal(np.sort(old), np.sort(new))
            elif step.op == "complement":
                sums = np.add.outer(np.unique(old), new)
                assert np.array_equal(np.sort(sums, axis=None), np.arange(sums.size))
            elif step.op.endswith("_inverse"):
                assert np.array_equal(old[new], np.arange(len(new)))
            else:
                continue
            checked.add(step.op.rpartition("_")[2])
    assert checked >= {"coalesce", "divide", "complement", "inverse"}


def test_any_operand_is_either_valid_or_refused():
    rng = random.Random(0)
    trees = [tree for case in drawn() for tree in parts(operands(case))]
    accepted = 0
    for case in drawn() * 20:
        step = Step(
            rng.choice(get_args(Op)), tuple(rng.choices(trees, k=rng.choice((1, 1, 2, 3, 4))))
        )
        with contextlib.suppress(InvalidCase):
            changed = LayoutCase(case.start, (*case.steps[:1], step), case.probes)
            model.validate(changed)
            accepted += bool(features(changed))
    assert 0 < accepted < 500


@pytest.mark.parametrize(
    "start", ['"import os"', "70000", "[[[[[2]]]]]", "[1,1,1,1,1,1,1,1,1]", "[]", "2.5"]
)
def test_a_file_cannot_hold_text_or_anything_large(start):
    text = '{"family":"layout","start":{"type":"plain","shape":%s},"steps":[],"probes":["size"]}'
    assert msgspec.json.decode(text % "[2]", type=LayoutCase)
    with pytest.raises(msgspec.ValidationError):
        msgspec.json.decode(text % start, type=LayoutCase)


def test_every_case_has_a_simpler_valid_one():
    for case in drawn()[:25]:
        sizes = []
        for candidate in (candidate for move in moves.MOVES for candidate in move(case)):
            with contextlib.suppress(InvalidCase):
                model.validate(candidate)
                sizes.append(moves.size(candidate))
        assert min(sizes) < moves.size(case)
