"""Which failures count as one bug, on cases that the fuzzer shrank from real ones."""

import dataclasses
from contextlib import closing
from pathlib import Path

import pytest
from msgspec.structs import replace

from fuzzer.backends.platform import Mode
from fuzzer.backends.registry import BACKENDS
from fuzzer.corpus import casefile
from fuzzer.corpus.store import Corpus
from fuzzer.execution import toolchains
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.sanitizer import Tool
from fuzzer.execution.target import Target
from fuzzer.findings import Rule
from fuzzer.pools.slot import Slot
from fuzzer.search import tasks
from fuzzer.search.draws import Draw
from fuzzer.search.scope import Scope
from fuzzer.search.tally import Tally
from fuzzer.triage.duplicates import are_duplicates, rules_of
from fuzzer.triage.known import KnownBugs
from fuzzer.triage.queue import Failure, Triage
from fuzzer.triage.steering import Steering
from fuzzer.triage.traits import Profile, profile, profile_of, traits_of
from fuzzer.verdicts import Kind, Verdict
from strategies.tile.ir.nodes import Call, Const, Let, Load, Store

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


def test_an_entry_explains_no_failure_where_it_passes(tmp_path):
    finding = Corpus(tmp_path).add(shrunk("shared-accumulator")).finding
    known, failure = KnownBugs(Corpus(tmp_path), print), (finding.verdict, profile_of(finding))
    assert known.explain(target_for(finding, "sm_120").platform, *failure)
    assert not known.explain(target_for(finding, "sm_80").platform, *failure)


@pytest.mark.parametrize(
    ("name", "may_race"), [("overwrite-by-element", True), ("shared-accumulator", False)]
)
def test_a_reported_race_counts_under_a_wrong_result_that_may_be_one(tmp_path, name, may_race):
    finding = Corpus(tmp_path).add(shrunk(name)).finding
    race = Verdict(Kind.RACE, "racecheck: a read races with a write")
    known = KnownBugs(Corpus(tmp_path), print)
    assert bool(known.explain(target_for(finding).platform, race, profile_of(finding))) is may_race


class Bench:
    """A triage with no slots: a shrink gives the finding that the failure was made from."""

    def __init__(self, root, like):
        self.target, self.corpus, self.tally = target_for(like), Corpus(root), Tally(0)
        self.tally.add([self.target])
        self.backend, self.platform = self.tally.triage.backends[like.backend], self.target.platform
        self.known = KnownBugs(self.corpus, print)
        self.steering = Steering(self.known)
        self.triage = Triage(self.known, self.steering, self.tally.triage, print)

    def fail(self, finding, *more_traits):
        """True if the failure was shrunk."""
        seen = Profile(profile_of(finding).family, profile_of(finding).traits.union(more_traits))
        self.steering.observe(self.platform, finding.verdict, seen)
        self.triage.report(
            Failure(self.target, finding.program, None, finding.verdict, seen, None, 0, 1)
        )
        if failure := self.triage.next([self.target], True, 1):
            self.triage.conclude(failure, finding, 60)
        return bool(failure)

    @property
    def entries(self):
        return self.corpus.read()[0]

    def avoided(self):
        """The traits that the next campaign would steer round."""
        steering = Steering(KnownBugs(self.corpus, print))
        return [rule.traits for rule in steering.to_avoid(self.platform)]


def test_a_variant_joins_its_entry_and_is_never_shrunk_again(tmp_path):
    first, second = shrunk("sliced-load-and-exchange"), shrunk("sliced-load-and-argmin")
    bench = Bench(tmp_path, first)
    assert [*map(bench.fail, (first, first, second, second))] == [True, False, True, False]
    (entry,) = bench.entries
    assert bench.tally.triage.sightings[entry.id].hits == 4
    assert [rule.traits for rule in entry.finding.rules] == [("abs", "load/sliced")]
    assert [*map(casefile.read, entry.path.glob("variants/*.json"))] == [second]
    assert not Bench(tmp_path, first).fail(second, "mma")


def test_a_table_is_made_first_where_it_may_join_two_failures(tmp_path):
    first, second = shrunk("gather-beside-an-exchange"), shrunk("gather-then-an-exchange")
    bare = replace(second, neighbours=())
    assert (are_duplicates(first, bare), are_duplicates(first, second)) == (False, True)
    Corpus(tmp_path).add(first)
    needs_table = Bench(tmp_path, first).triage.needs_table
    assert needs_table(bare)
    assert not any(map(needs_table, (first, shrunk("sliced-load-and-argmin"))))


def test_a_broad_rule_hides_no_other_bug_once_there_is_time_to_look(tmp_path):
    first, second = shrunk("overwrite-by-element"), shrunk("overwrite-by-product")
    Corpus(tmp_path).add(first)
    bench = Bench(tmp_path, second)
    assert not bench.fail(second, *traits_of(first))
    bench.backend.busy_s = 3600
    assert bench.fail(second, *traits_of(first))
    assert {traits_of(entry.finding) for entry in bench.entries} == {
        traits_of(first),
        traits_of(second),
    }


@pytest.mark.parametrize(("passes", "avoided"), [(5, True), (100, False)])
def test_only_a_rule_that_is_often_right_is_steered_by(tmp_path, passes, avoided):
    finding = shrunk("overwrite-by-element")
    entry = Corpus(tmp_path).add(finding)
    bench = Bench(tmp_path, finding)
    (entry.path / "issue.md").write_text("my own words")
    Corpus(tmp_path).update(entry, lambda f: replace(f, note="written meanwhile"), reports=False)
    for verdict in [PASS] * passes + [finding.verdict] * 3:
        bench.steering.observe(bench.platform, verdict, profile_of(finding))
    assert bool(bench.avoided()) is avoided
    assert bench.entries[0].finding.note == "written meanwhile"
    assert (entry.path / "issue.md").read_text() == "my own words"


def test_a_pass_is_no_hit_for_an_entry_that_the_sanitizer_passed(tmp_path):
    finding = replace(shrunk("overwrite-by-element"), sanitizer=dict.fromkeys(Tool, PASS))
    Corpus(tmp_path).add(finding)
    bench = Bench(tmp_path, finding)
    for _ in range(10):
        bench.steering.observe(bench.platform, PASS, profile_of(finding))
    assert not bench.avoided()


def test_a_rule_stops_steering_once_its_cases_keep_passing(tmp_path):
    finding = shrunk("overwrite-by-element")
    steering = replace(rules_of(finding)[0], avoid=(finding.mode,))
    Corpus(tmp_path).add(replace(finding, rules=(steering,)))
    bench = Bench(tmp_path, finding)
    for verdict, avoided in ((None, [steering.traits]), (PASS, [])):
        for _ in range(40):
            bench.steering.observe(bench.platform, verdict, profile_of(finding))
        assert bench.avoided() == avoided
        assert bench.steering.breadth(bench.platform, steering) == 1


def test_no_whole_dtype_or_control_form_is_steered_round(tmp_path):
    finding = shrunk("overwrite-by-element")
    rule = replace(rules_of(finding)[0], traits=("f16", "loop"))
    Corpus(tmp_path).add(replace(finding, rules=(rule,)))
    bench = Bench(tmp_path, finding)
    for _ in range(10):
        bench.steering.observe(bench.platform, finding.verdict, Profile("tile", {"f16", "loop"}))
    assert not bench.avoided()


def test_time_outs_teach_a_hang_the_heavy_op_that_they_share(tmp_path):
    finding = replace(shrunk("gathered-row"), verdict=HANG, shrunk=False, neighbours=())
    bench = Bench(tmp_path, finding)

    def run(verdict, *heavy):
        seen = Profile("tile", frozenset(), frozenset(heavy))
        bench.steering.observe(bench.platform, verdict, seen)

    for verdict, *heavy in [(PASS, "common")] * 9 + [(HANG, "common", "slow")] * 3:
        run(verdict, *heavy)
    bench.known.add(finding, traits_of(finding))
    assert not bench.avoided()
    for verdict, *heavy in [(PASS,), *[(HANG, "common", "slow")] * 3, (HANG, "common")]:
        run(verdict, *heavy)
        assert bench.avoided() == [("slow",)]


def test_a_slow_compile_of_a_large_tile_hides_no_other_time_out(tmp_path, program):
    case = program(Let("t0", Call("amax", (TILE,), axis=0)), Store("out0", INDEX, TILE), size=8)
    like = replace(shrunk("shared-accumulator"), neighbours=(), control=None)
    slow = replace(like, verdict=HANG, mode=Mode.COMPILE, program=case)
    stall = replace(slow, mode=Mode.GPU)
    Corpus(tmp_path).add(slow)
    known, platform = KnownBugs(Corpus(tmp_path), print), target_for(stall).platform
    large = Profile("tile", frozenset(), frozenset({"sum of a large tile"}))
    others = large._replace(stalled=True), large._replace(heavy=frozenset())
    assert known.explain(platform, HANG, large)
    assert not any(known.explain(platform, HANG, other) for other in others)
    assert (bool(known.original_of(slow)), bool(known.original_of(stall))) == (True, False)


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
    assert (result.verdict.kind, result.profile.stalled) == (Kind.HANG, stalled)


@pytest.mark.parametrize(("size", "heavy"), [(4, set()), (8, {"extreme of a large tile"})])
def test_an_op_is_heavy_by_its_operand_for_each_thread(program, tiles, size, heavy):
    case = program(Let("t0", Call("amax", (TILE,), axis=0)), Store("out0", INDEX, TILE), size=size)
    assert profile(tiles("warp"), case).heavy == heavy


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
