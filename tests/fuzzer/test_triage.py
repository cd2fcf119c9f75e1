"""Which failures count as one bug, on cases that the fuzzer shrank from real ones."""

import dataclasses
from contextlib import closing
from pathlib import Path

import pytest
from msgspec.structs import replace

from fuzzer.backends.family import LOCKSTEP
from fuzzer.backends.platform import Mode
from fuzzer.backends.registry import BACKENDS
from fuzzer.corpus import casefile
from fuzzer.corpus.store import Corpus, variants_of
from fuzzer.corpus.unexamined import Unexamined
from fuzzer.execution import toolchains
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.target import Target
from fuzzer.findings import SETTING, Result, Row, Rule
from fuzzer.pools.slot import Slot
from fuzzer.search import tasks
from fuzzer.search.draws import Draw
from fuzzer.search.scope import Scope
from fuzzer.triage.counts import Counts
from fuzzer.triage.duplicates import are_duplicates
from fuzzer.triage.evidence import evidence_of
from fuzzer.triage.experiments import Identified
from fuzzer.triage.failure import Failure
from fuzzer.triage.known import KnownBugs
from fuzzer.triage.queue import Triage
from fuzzer.verdicts import Kind, Verdict
from strategies.tile.ir.nodes import Call, Const, Let, Load
from strategies.tile.shrinking.parameter_moves import retype

SHIPPED = Corpus(Path(__file__).parents[2] / "corpus")
SHRUNK = Path(__file__).with_name("shrunk")
PASS = Verdict(Kind.PASS)
HANG = Verdict(Kind.HANG, "no answer within the time limit")
INDEX = Const(0), Const(0)
TILE = Load("a0", INDEX)


def shrunk(name):
    return casefile.read(SHRUNK / f"{name}.json")


def target_for(finding, arch=None):
    toolchain = toolchains.Toolchain("", tuple(finding.toolchain.items()))
    return Target(finding.backend, toolchain, finding.mode, arch or finding.arch)


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("slice-segfaults-in-a-load", "slice-segfaults-in-a-query", True),
        ("integer-maximum", "integer-minimum", True),
        ("get-of-a-swizzle", "dice-of-a-swizzle", True),
        ("sliced-load-and-exchange", "sliced-load-and-argmin", True),
        ("view-in-a-branch", "view-after-continue", True),
        ("gather-beside-an-exchange", "gather-then-an-exchange", True),
        ("range-of-f16", "range-of-bf16", True),
        ("slice-segfaults-in-a-load", "static-slice-aborts", False),
        # Each of these pairs has one message.
        ("sliced-load-and-exchange", "gathered-row", False),
        ("static-slice-is-wrong", "parameter-leaks", False),
        ("overwrite-by-element", "overwrite-by-product", False),
        ("shared-accumulator", "product-by-a-constant", False),
        ("shared-accumulator", "inserted-product", False),
        ("product-in-a-loop", "scan-into-a-product", False),  # the same three options cure both
    ],
)
def test_one_bug_or_two(first, second, same):
    assert (
        are_duplicates(shrunk(first), shrunk(second))
        is are_duplicates(shrunk(second), shrunk(first))
        is same
    )


def test_a_named_error_of_unrelated_constructs_is_two_bugs():
    first = shrunk("integer-maximum")
    assert not are_duplicates(first, replace(shrunk("parameter-leaks"), verdict=first.verdict))


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("734a7142", "36ec40e3", True),  # one fingerprint
        ("23d016e7", "9ce38097", True),  # one fingerprint, in two families
        ("d9125c86", "9d16c4ad", True),  # in the words of clang, and of NVRTC
        ("17ced47c", "9e113105", True),  # a wrong output, and a wrong guard zone
        ("047c6d7f", "d196b641", False),
        ("be04ece2", "5c1eeedc", False),
        ("9e198d4b", "c8d8c32e", False),
        ("732de492", "c4b0b83c", False),
        ("5425cf55", "9ba281d8", False),
        ("2c6a8e0f", "aca74579", False),
        ("3b7da327", "6e2ce93b", False),  # the same cures, and one op in common
    ],
)
def test_entries_of_the_ledger(first, second, same):
    first, second = (SHIPPED.entry(name).finding for name in (first, second))
    assert are_duplicates(first, second) is are_duplicates(second, first) is same


def test_a_fault_in_the_op_of_a_known_race_is_new_if_one_thread_has_it_too():
    race = SHIPPED.entry("d5f5d8b9").finding
    moved = replace(race, program=replace(race.program, threads=64))
    assert are_duplicates(race, moved)
    assert not are_duplicates(
        race, replace(moved, neighbours=(Row(SETTING, LOCKSTEP, Result.FAILS),))
    )


def test_a_failure_with_less_than_the_known_trigger_is_new():
    known = SHIPPED.entry("28f0cd80").finding
    vector = replace(known, program=replace(known.program, dims=(("TM", 2), ("TN", 1))))
    assert evidence_of(known).trigger == {"sort", "sort down columns"}
    assert not are_duplicates(known, vector)


class Bench:
    """A triage with no slots. The test says what the experiments and the shrink gave."""

    def __init__(self, root, like):
        self.target, self.corpus, self.counts = target_for(like), Corpus(root), Counts()
        self.known = KnownBugs(self.corpus, print)
        self.triage = Triage(self.known, Unexamined(self.corpus), self.counts, print)

    def failure(self, finding, *more_traits):
        traits = evidence_of(finding).traits.union(more_traits)
        case = replace(finding.program, blocks=finding.program.blocks + 1)
        return Failure(self.target, case, finding.verdict, traits, spent_s=3)

    def run(self, finding, *more_traits, fails=True, repeats=False):
        """One case. It gives the entries that a failure was suspected of repeating."""
        failure = self.failure(finding, *more_traits)
        self.triage.steering.ran(self.target.platform, failure.family, failure.traits, 1)
        if fails:
            self.triage.report(failure)
        if not (suspected := self.triage.next_to_identify([self.target])):
            return []
        found = Identified(suspected[1][0].key if repeats else None)
        self.triage.identified(*suspected, found, 0)
        return [suspect.entry_id for suspect in suspected[1]]

    def shrink_to(self, finding):
        failure = self.triage.next_to_shrink([self.target], True, 1)
        entry = self.triage.conclude(failure, self.target, finding, 60)
        self.triage.settle(failure)
        return entry

    def avoided(self):
        rules = self.triage.steering.to_avoid(self.target.platform, self.triage.unexplained)
        return [rule.traits for rule in rules]


@pytest.fixture
def race(tmp_path):
    entry = Corpus(tmp_path).add(SHIPPED.entry("d5f5d8b9").finding)
    Corpus(tmp_path).update(entry, lambda finding: replace(finding, rules=()))
    return entry, Bench(tmp_path, entry.finding)


def test_having_an_entrys_traits_makes_a_suspect_and_no_repeat(race):
    entry, bench = race
    other = shrunk("overwrite-by-product")
    assert bench.run(other, "insert in place") == [entry.id]
    assert not bench.counts.sightings
    assert bench.shrink_to(replace(other, toolchain=entry.finding.toolchain)).id != entry.id


def test_an_entry_is_no_suspect_where_it_passes(tmp_path):
    finding = Corpus(tmp_path).add(shrunk("shared-accumulator")).finding
    bench = Bench(tmp_path, finding)
    failures = (
        dataclasses.replace(bench.failure(finding), target=target_for(finding, arch))
        for arch in ("sm_120", "sm_80")
    )
    assert [len(bench.known.suspected_of(failure)) for failure in failures] == [1, 0]


def test_a_variant_joins_its_entry_and_is_a_suspect_from_then_on(tmp_path):
    first, second = shrunk("sliced-load-and-exchange"), shrunk("sliced-load-and-argmin")
    entry = Corpus(tmp_path).add(first)
    bench = Bench(tmp_path, first)
    assert (bench.run(second), bench.shrink_to(second)) == ([], None)
    assert variants_of(entry) == [second]
    assert Bench(tmp_path, first).run(second, "mma") == [entry.id]


def test_a_specific_message_needs_no_experiment(tmp_path):
    finding = SHIPPED.entry("6baa8946").finding
    entry = Corpus(tmp_path).add(finding)
    bench = Bench(tmp_path, finding)
    bench.triage.report(dataclasses.replace(bench.failure(finding), traits=frozenset()))
    assert bench.counts.sightings[entry.id].hits == 1


def test_a_message_that_has_had_a_shrink_waits_behind_one_that_has_not(tmp_path):
    first = shrunk("integer-maximum")
    other = replace(shrunk("parameter-leaks"), verdict=Verdict(Kind.INTERNAL_ERROR, "other words"))
    bench = Bench(tmp_path, first)
    bench.run(first)
    bench.shrink_to(first)
    for finding in (replace(other, verdict=first.verdict), other):
        bench.run(finding)
    limits = [bench.target], True, 1
    assert bench.triage.next_to_shrink(*limits, only_fresh=True).verdict == other.verdict
    assert bench.triage.next_to_shrink(*limits, only_fresh=True) is None
    assert bench.triage.next_to_shrink(*limits).verdict == first.verdict


def test_silent_failures_go_stale_after_two_shrinks_that_give_nothing_new(race):
    entry, bench = race
    for _ in range(2):
        bench.run(entry.finding)
        failure = bench.triage.next_to_shrink([bench.target], True, 1, only_fresh=True)
        assert bench.triage.conclude(failure, bench.target, entry.finding, 60) is None
        bench.triage.settle(failure)
    bench.run(entry.finding)
    assert bench.triage.next_to_shrink([bench.target], True, 1, only_fresh=True) is None
    assert bench.triage.has_waiting([bench.target])


def test_a_failure_is_on_disk_until_it_has_an_answer(race, tmp_path):
    entry, bench = race
    bench.run(entry.finding, repeats=True)
    assert not (tmp_path / "unexamined").exists()
    bench.run(entry.finding)
    bench.triage.finish()
    (path,) = bench.counts.backends["warp"].kept
    assert casefile.read(path).program == bench.failure(entry.finding).case


def test_an_unfinished_shrink_that_may_be_a_known_bug_waits_for_the_next_campaign(race, tmp_path):
    entry, bench = race
    bench.run(entry.finding)
    partly = replace(entry.finding, shrunk=False, program=replace(entry.finding.program, blocks=9))
    assert bench.shrink_to(partly) is None
    (kept,) = Unexamined(Corpus(tmp_path)).read()[0].values()
    assert kept.program == partly.program


@pytest.mark.parametrize(("passes", "avoided"), [(5, [("insert in place",)]), (100, [])])
def test_only_a_trigger_whose_repeats_are_costly_is_steered_round(race, tmp_path, passes, avoided):
    entry, bench = race
    (entry.path / "issue.md").write_text("my own words")
    for fails in [False] * passes + [True] * 3:
        bench.run(entry.finding, fails=fails, repeats=True)
    assert bench.avoided() == Bench(tmp_path, entry.finding).avoided() == avoided
    assert (entry.path / "issue.md").read_text() == "my own words"


@pytest.fixture
def steered(race):
    entry, bench = race
    for _ in range(3):
        bench.run(entry.finding, repeats=True)
    assert bench.avoided()
    return race


def test_steering_stops_once_its_cases_keep_passing(steered):
    entry, bench = steered
    for _ in range(150):
        bench.run(entry.finding, fails=False)
    assert not bench.avoided()


@pytest.mark.parametrize(("lockstep", "resumes"), [(Result.PASSES, True), (Result.FAILS, False)])
def test_steering_pauses_for_an_unexplained_failure_and_stops_if_it_is_new(
    steered, lockstep, resumes
):
    entry, bench = steered
    bench.run(entry.finding)
    assert not bench.avoided()
    case, rows = replace(entry.finding.program, threads=64), (Row(SETTING, LOCKSTEP, lockstep),)
    bench.shrink_to(replace(entry.finding, program=case, neighbours=rows, rules=()))
    assert bool(bench.avoided()) is resumes


def test_a_slow_compile_is_suspected_only_of_a_slow_compile_with_its_large_op(tmp_path):
    slow = Corpus(tmp_path).add(SHIPPED.entry("ae2ce1ee").finding).finding
    bench = Bench(tmp_path, slow)
    same = bench.failure(slow)
    others = [{"stalled": True}, {"traits": frozenset({"extract", "sum"})}]
    assert bench.known.suspected_of(same)
    assert not any(bench.known.suspected_of(dataclasses.replace(same, **x)) for x in others)


@pytest.mark.parametrize("stalled", [True, False])
def test_a_slot_tells_a_stalled_launch_from_a_slow_compile(patched_toolchain, monkeypatch, stalled):
    """The compiler is real, and the GPU is a CuPy that never answers."""
    code = (
        "import sys, time, types\n"
        "wait = lambda *a, **k: time.sleep(999)\n"
        "sys.modules['cupy'] = types.SimpleNamespace(asarray=wait)\n"
    )
    if not stalled:
        code += "from cuda.tile import compilation\ncompilation.export_kernel = wait\n"
    monkeypatch.setitem(BACKENDS, "cutile", dataclasses.replace(BACKENDS["cutile"], patience_s=1))
    monkeypatch.setattr(tasks, "_PROMPT_COMPILE_S", 60 if stalled else 1)
    monkeypatch.setattr(tasks, "control", lambda *_: None)
    target = Target("cutile", toolchains.resolve(patched_toolchain(code)), Mode.GPU, "sm_90")
    slot = Slot(Deadline())
    with closing(slot.runner):
        result = tasks.run_offer(slot, Draw(target, Scope(), 0, 0))
    assert (result.verdict.kind, result.stalled) == (Kind.HANG, stalled)


def test_a_slot_skips_most_cases_that_a_rule_says_to_avoid():
    target = Target("cute", toolchains.resolve(None), Mode.CPU, None)
    rule = Rule(Kind.CRASH, "", "layout", ("complement",), (Mode.CPU,))
    slot, scope = Slot(Deadline()), Scope((("complement",),))
    with closing(slot.runner):
        ran = [
            tasks.run_offer(slot, Draw(target, scope, 0, index), [rule]).verdict
            for index in range(30)
        ]
        assert 0 < sum(map(bool, ran)) < 8
        other = Draw(target, Scope((("tile",),)), 0, ran.index(None))
        assert tasks.run_offer(slot, other, [rule]).verdict


def test_one_message_at_a_dtype_that_the_entry_passes_is_another_bug():
    known = SHIPPED.entry("d9125c86").finding
    assert not are_duplicates(known, replace(known, program=retype(known.program, "i8", "f32")))
    assert are_duplicates(known, replace(known, program=retype(known.program, "i8", "u16")))


def test_bool_is_never_a_dtype_that_a_bug_is_taken_to_need():
    known = SHIPPED.entry("d9125c86").finding
    body = (*known.program.body, Let("t99", Call("cast", (Const(1),), dtype="bool")))
    evidence = evidence_of(replace(known, program=replace(known.program, body=body)))
    assert "bool" in evidence.trigger
    assert evidence.dtypes == evidence_of(known).dtypes


@pytest.mark.parametrize(
    ("id_", "context"),
    [
        ("9750ddd5", {"mod of scalars", "repeated-operand"}),
        ("17ced47c", {"second-name"}),
        ("8dc6a559", {"fixed coordinate"}),
    ],
)
def test_a_trigger_has_the_context_that_the_shrink_could_not_remove(id_, context):
    assert context < evidence_of(SHIPPED.entry(id_).finding).trigger
