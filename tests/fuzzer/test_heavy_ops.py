"""Which uses of an op count as slow to compile, and the corpus's rules that steer round them."""

from pathlib import Path

import pytest

from fuzzer.backends.platform import Mode
from fuzzer.corpus.store import Corpus
from fuzzer.triage.evidence import evidence_of
from strategies.tile.ir.nodes import Call, Const, Let, Load, Store, Update

CORPUS = Corpus(Path(__file__).parents[2] / "corpus")
INDEX = Const(0), Const(0)
ELEMENT = Const(1.0, "f32")


def part(*shape):
    return Call("full", (ELEMENT,), shape=shape)


@pytest.mark.parametrize(
    ("call", "is_slow"),
    [
        (Call("extract", ("t0", *INDEX)), True),
        (Call("subtile", ("t0", *INDEX), shape=(1, 1)), True),
        (Call("subtile", ("t0", *INDEX), shape=(1, "TM")), False),
        (Call("pick", ("t0", Const(0)), axis=0), False),
        (Call("insert", ("t0", ELEMENT, *INDEX), form="function"), True),
        (Call("insert", ("t0", ELEMENT, *INDEX)), False),
        (Call("place", ("t0", part(1, 1), *INDEX)), True),
        (Call("place", ("t0", part(1, "TM"), *INDEX)), False),
        (Call("amax", ("t0",), axis=0), False),
    ],
)
def test_cutile_is_slow_to_move_one_element_of_a_large_tile(program, tiles, call, is_slow):
    use = Update("t0", call) if call.op in ("insert", "place") else Let("t1", call)
    body = Let("t0", Load("a0", INDEX)), use, Store("out0", INDEX, "t0")
    small, large = (program(*body, size=size, threads=128) for size in (32, 64))
    added = tiles("cutile").traits(large) - tiles("cutile").traits(small)
    assert added == ({"one element of a large tile"} if is_slow else set())


@pytest.mark.parametrize("id_", ["hang-ae2ce1ee", "hang-6a38551c"])
def test_a_slow_compile_steers_round_its_own_heavy_op(id_):
    finding = CORPUS.entry(id_).finding
    (trait,) = evidence_of(finding).trigger
    (rule,) = (rule for rule in finding.rules if rule.traits == (trait,))
    assert set(rule.avoid) == {Mode.GPU, Mode.RETARGET, Mode.COMPILE}
