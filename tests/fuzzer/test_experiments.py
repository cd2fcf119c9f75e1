"""The experiments that tell bugs apart, on real compilers with real and planted bugs."""

from collections import Counter
from pathlib import Path

import pytest
from msgspec.structs import replace

from fuzzer.backends.platform import Mode
from fuzzer.backends.registry import BACKENDS, family_of
from fuzzer.corpus.store import Corpus
from fuzzer.corpus.unexamined import Unexamined
from fuzzer.execution import toolchains
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.runner import Runner
from fuzzer.execution.target import make_target
from fuzzer.reduce.investigate import finding_of
from fuzzer.triage.experiments import Experiments
from fuzzer.triage.failure import Failure
from fuzzer.triage.known import KnownBugs
from fuzzer.verdicts import Kind, Verdict
from strategies.tile.ir.nodes import Call, Const, Let, Load, Store, Update

SHIPPED = Path(__file__).parents[2] / "corpus"
ORIGIN = Const(0), Const(0)
TILE = Load("a0", ORIGIN)
OVERWRITE = Update("t0", Call("insert", ("t0", Const(9.0, "f32"), *ORIGIN)))


@pytest.fixture(scope="module")
def runner():
    with Runner() as runner:
        yield runner


@pytest.fixture(scope="module")
def identify(runner):
    """`identify(case, *ids)`: what comes of a case's failure, given the entries with these IDs."""
    known = KnownBugs(Corpus(SHIPPED), print)

    def run(backend, mode, case, *ids):
        target = make_target(backend, toolchains.resolve(None), mode, "sm_90")
        family = family_of(case, target.platform)
        verdict = runner.run(target, family.trial(case), Deadline())
        assert verdict.kind.is_failure
        failure = Failure(target, case, verdict, family.traits(case))
        suspects = [each for each in known.suspected_of(failure) if each.entry_id.endswith(ids)]
        assert suspects
        found = Experiments(runner, Deadline(), {}).identify(failure, suspects, Counter())
        return found.repeats and found.repeats.partition("/")[0][-8:], found.instead

    return run


def with_outputs(case, count):
    names = (f"out{at}" for at in range(count))
    return replace(case, outputs=tuple(replace(case.outputs[0], name=name) for name in names))


def test_a_known_race_is_a_repeat_among_other_ops(identify, program):
    body = Let("t0", TILE), Store("out0", ORIGIN, Call("neg", ("t0",))), OVERWRITE
    case = with_outputs(program(*body, Store("out1", ORIGIN, "t0")), 2)
    assert identify("warp", Mode.CPU, case, "d5f5d8b9") == ("d5f5d8b9", None)


def test_a_case_with_a_known_trigger_gives_up_the_other_bug_that_it_holds(identify, program):
    """Sorting down columns is a real bug too, and here it is not among the known ones."""
    sort = Store("out1", ORIGIN, Call("sort", (TILE,), axis=0))
    case = program(Let("t0", TILE), Store("out0", ORIGIN, "t0"), OVERWRITE, sort, size=4)
    repeats, instead = identify("warp", Mode.CPU, with_outputs(case, 2), "d5f5d8b9")
    assert (repeats, instead.family.core(instead.traits)) == (None, {"sort", "sort down columns"})


def test_nvrtcs_words_for_a_fault_repeat_clangs(identify):
    case = Corpus(SHIPPED).entry("9d16c4ad").finding.program
    assert identify("warp", Mode.COMPILE, case, "d9125c86")[0] == "d9125c86"


def test_a_crash_repeats_by_its_fingerprint_whatever_its_case_has(identify):
    case = Corpus(SHIPPED).entry("cebf988c").finding.program
    assert identify("cutile", Mode.COMPILE, case, "734a7142")[0] == "734a7142"


@pytest.mark.parametrize("backend", BACKENDS)
def test_most_traits_can_be_taken_out_of_a_drawn_program_alone(tiles, drawn, backend):
    family, kept = tiles(backend), []
    for case in drawn(backend, 4):
        for trait in sorted(traits := family.core(family.traits(case))):
            other = next(family.without(case, trait), None)
            left = family.core(family.traits(other)) if other else frozenset()
            assert trait not in left
            kept.append(len(left & traits) / len(traits))
    assert sum(kept) > 0.7 * len(kept)


def test_the_next_campaign_takes_up_an_unexamined_case_and_saves_both_of_its_bugs(
    cli, patched_toolchain, program, tmp_path
):
    buggy = patched_toolchain(
        "from cutlass.cute import TensorSSA as T\nT.__mul__ = T.__sub__ = T.__add__\n"
    )
    twice = [Call(op, (TILE, TILE)) for op in ("mul", "sub")]
    stores = (Store(f"out{at}", ORIGIN, value) for at, value in enumerate(twice))
    case = with_outputs(program(*stores), 2)
    target = make_target("cute", toolchains.resolve(None), Mode.CPU, None)
    record = finding_of(target, case, Verdict(Kind.WRONG_RESULT, "wrong output"), shrunk=False)
    Unexamined(Corpus(tmp_path)).keep(record)
    flags = "--backend", "cute", "--only", "complement", "--without", "swizzle", "--cases", 1
    status, _ = cli(*flags, "--seed", 0, "--jobs", 1, "--corpus", tmp_path, "--toolchain", buggy)
    features = sorted(sorted(entry.finding.features) for entry in Corpus(tmp_path).read()[0])
    assert (status, features) == (1, [["mul"], ["sub"]])
    assert not (tmp_path / "unexamined").exists()
