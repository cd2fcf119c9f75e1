from collections import Counter

import msgspec
import pytest

from fuzzer.backends.registry import BACKENDS
from fuzzer.search.scope import Scope
from strategies.tile.ir import walk
from strategies.tile.ir.nodes import For, Program
from strategies.tile.ir.ops import OPS
from strategies.tile.ir.prune import prune

COUNT = 90


def test_a_case_depends_only_on_seed_and_index(tiles):
    first, other_index, other_seed, again = (
        Scope().draw(tiles("warp").platform, *key).case for key in ((1, 5), (1, 6), (2, 5), (1, 5))
    )
    assert first == again
    assert len({first, other_index, other_seed}) == 3


@pytest.mark.parametrize("backend", BACKENDS)
def test_programs_are_valid_live_and_serialisable(drawn, tiles, backend):
    for program in drawn(backend, COUNT):
        tiles(backend).validate(program)
        assert program.outputs
        assert prune(program) == program
        assert msgspec.json.decode(msgspec.json.encode(program), type=Program) == program


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_few_cases_reach_most_of_the_language(drawn, tiles, backend):
    family = tiles(backend)
    seen = Counter(name for program in drawn(backend, COUNT) for name in family.covered(program))
    groups = family.catalogue()
    assert set(seen) <= {name for names in groups.values() for name in names}
    floors = {"dtype": 0.8, "shape": 1, "control": 0.8, "op": 0.5, "aliasing": 0.5, "memory": 0.6}
    for group, fraction in floors.items():
        assert sum(name in seen for name in groups[group]) >= fraction * len(groups[group])


@pytest.mark.parametrize("backend", BACKENDS)
def test_large_shapes_often_meet_aliasing(drawn, tiles, backend):
    covered = [tiles(backend).covered(program) for program in drawn(backend, COUNT)]
    aliasing = {"repeated-operand", "shared-accumulator", "write-through-view", "mma-in-place"}
    assert sum(bool(c & {"large", "deep"} and c & aliasing) for c in covered) >= COUNT // 10


def test_every_op_is_offered_by_some_backend(tiles):
    every = (c for backend in BACKENDS for c in tiles(backend).capabilities_by_mode.values())
    assert set(OPS) - {name for capabilities in every for name in capabilities.offers} == set()


def test_a_run_time_loop_takes_zero_one_and_several_trips(drawn):
    looping = [
        p
        for p in drawn("cutile", 40)
        if any(isinstance(s, For) and s.stop == "n0" for s in walk.statements(p.body))
    ]
    assert any({0, 1, 4} <= {launch.scalars[0] for launch in p.launches} for p in looping)
