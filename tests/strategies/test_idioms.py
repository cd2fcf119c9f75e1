"""Drawn real programs: their idioms, their repros, and how they shrink."""

import functools

import msgspec
import numpy as np
import pytest

from fuzzer.backends.grids import GRIDS, block_number, grid_of
from fuzzer.backends.platform import Mode
from fuzzer.backends.registry import BACKENDS, families
from fuzzer.backends.source import defined_name
from fuzzer.reduce.shrinker import Shrinker
from fuzzer.reports.scripts.checks import Launches
from fuzzer.search.scope import Scope
from oracles.checks import first_mismatch
from strategies.tile.ir import walk
from strategies.tile.ir.idioms import IDIOMS
from strategies.tile.ir.nodes import Program


@pytest.fixture(scope="module")
def having(tiles):
    """`having(backend, feature)`: the family, and a case with the feature for a GPU."""

    @functools.cache
    def draw(backend, feature):
        scope = Scope((("tile",), (feature,)), frozenset({"long-kernel"}))
        return tiles(backend), scope.draw(tiles(backend).platform, 0, 0).case

    return draw


@pytest.mark.parametrize(("at", "idiom"), [*enumerate((*IDIOMS, "long-loop", "infinity"))])
def test_each_idiom_is_drawn_and_its_repro_has_the_same_data_and_values(
    having, at, idiom, monkeypatch
):
    family, case = having(list(BACKENDS)[at % len(BACKENDS)], idiom)
    family.validate(case)
    assert idiom in family.covered(case)
    assert msgspec.json.decode(msgspec.json.encode(case), type=Program) == case

    expectations, seen = iter(family.expect(case)), []
    script = Launches(family, case).guarded()

    def record(_, values, rtol=0, atol=0):
        name = case.arrays[len(seen) % len(case.arrays)].name
        seen.append((name, values, atol + rtol * np.nan_to_num(abs(values), posinf=0)))

    monkeypatch.setattr(np.testing, "assert_allclose", record)
    monkeypatch.setattr(np.testing, "assert_array_equal", record)
    scope = {"np": np, "cp": np, "launch": lambda *_: None}
    own = {
        s
        for s in script.harness.source.statements
        if defined_name(s) or "wp." in s or "triton" in s
    }
    exec("\n".join(text for text in script.definitions if text not in own), scope)
    with np.errstate(all="ignore"):
        exec("\n".join(script.steps).replace(".get()", ""), scope)
    for start, expectation in zip(range(0, len(seen), len(case.arrays)), expectations, strict=True):
        launch = seen[start : start + len(case.arrays)]
        assert first_mismatch(expectation.checks, {name: x for name, x, _ in launch}) is None
        assert all(np.all(bound >= expectation.bounds.get(name, 0)) for name, _, bound in launch)


def test_gradients_are_not_taken_of_real_programs(tiles):
    every = families(tiles("warp", Mode.CPU).platform)
    offering = [f.name for f in every if any("real" in names for names in f.catalogue().values())]
    assert offering == ["tile"]


def test_flash_attention_shrinks_to_the_op_that_fails(having, tiles):
    _, case = having("warp", "flash-attention")
    family = tiles("warp", Mode.COMPILE)
    shrinker = Shrinker(case, family, lambda candidate: "amax" in family.covered(candidate))
    shrinker.shrink()
    assert len(list(walk.statements(shrinker.best.body))) <= 3
    assert not shrinker.best.real


@pytest.mark.parametrize("option", GRIDS)
@pytest.mark.parametrize("blocks", [1, 5, 8, 48])
def test_a_grid_of_several_axes_numbers_each_block_once(program, option, blocks):
    grid = grid_of(msgspec.structs.replace(program(blocks=blocks), options=(option,)))
    numbers = (eval(block_number(list(map(str, index)), grid)) for index in np.ndindex(grid))
    assert len(grid) == GRIDS[option]
    assert sorted(numbers) == list(range(blocks))
