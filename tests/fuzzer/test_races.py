"""Uneven work, failures that come and go, and compute-sanitizer."""

import dataclasses
from pathlib import Path

import pytest
from msgspec.structs import replace

from fuzzer.backends.platform import Mode
from fuzzer.backends.registry import trial_of
from fuzzer.execution import flakiness, sanitizer, toolchains
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.gpu import find_gpu
from fuzzer.execution.runner import Runner
from fuzzer.execution.sanitizer import Tool
from fuzzer.execution.target import Target, make_target
from fuzzer.reduce.confirm import confirm
from fuzzer.reduce.investigate import investigate
from fuzzer.search import schedule
from fuzzer.verdicts import Kind, Rate, Verdict
from strategies.tile.ir import walk
from strategies.tile.ir.nodes import Call, Const, Let, Load, Store, Update

LOGS = Path(__file__).with_name("logs")
ORIGIN = (Const(0), Const(0))
on_gpu = pytest.mark.skipif(not find_gpu(), reason="needs an NVIDIA GPU")

# A kernel that multiplies is not launched at all one time in twenty.
FLAKY = """
import inspect, random, cuda.tile as ct
launch = ct.launch
def flaky(stream, grid, kernel, arguments):
    if " * t" not in inspect.getsource(kernel._annotated_function.pyfunc) or random.random() > 0.05:
        launch(stream, grid, kernel, arguments)
ct.launch = flaky
"""


def test_the_sanitizer_reports_a_read_that_races_with_a_write():
    log = (LOGS / "racecheck-warp.txt").read_text()
    verdict = sanitizer.judge(f"Warp initialized\n{log}")
    assert verdict.kind is Kind.RACE
    assert verdict.detail.startswith("Error: Race reported between Read access")
    assert sanitizer.judge(log.replace("Read access", "Write access")).kind is Kind.PASS
    assert sanitizer.judge(log.replace("Error:", "Warning:")).kind is Kind.PASS


def test_memcheck_is_not_believed_about_a_tensor_map():
    log = (LOGS / "memcheck-tensor-map.txt").read_text()
    assert sanitizer.judge(log).kind is Kind.PASS
    verdict = sanitizer.judge(log.replace("atomic", "write"))
    assert (verdict.kind, verdict.signature) == (Kind.CRASH, "memcheck: Invalid __global__ write")


def test_a_campaign_shares_its_cases_among_modes_and_tools():
    native = Target("cutile", None, Mode.GPU, "sm_90")
    foreign = [Target("cutile", None, Mode.RETARGET, arch) for arch in ("sm_80", "sm_120")]
    turns = schedule.Schedule([native, *foreign], has_sanitizer=True)
    targets = [*map(turns.target, range(80))]
    assert [targets.count(target) for target in (native, *foreign)] == [38, 20, 20]
    assert [target.tool for target in targets if target.tool] == list(Tool)
    fault = Verdict(Kind.ENVIRONMENT)
    assert [turns.gives_up(Tool.RACECHECK, fault) for _ in range(4)] == [False, False, True, False]
    assert {target.tool for target in map(turns.target, range(80))} == {None, Tool.MEMCHECK}


def test_a_rarer_failure_gets_more_launches_and_a_fluke_is_not_kept():
    rates = Rate(9, 9), Rate(5, 100), Rate(1, 1000)
    assert [*map(flakiness.repeats_to_shrink, rates)] == [10, 200, 2000]
    assert [*map(flakiness.repeats_to_replay, rates)] == [200, 400, 10_000]
    wrong = [Verdict(Kind.WRONG_RESULT, "wrong output", rate=Rate(n, 200)) for n in (10, 3, 2)]
    assert [flakiness.holds(wrong[0], other) for other in wrong] == [True, True, False]


@on_gpu
def test_a_shrink_holds_on_to_a_failure_of_one_launch_in_twenty(patched_toolchain, program):
    target = make_target("cutile", toolchains.resolve(patched_toolchain(FLAKY)), Mode.GPU, None)
    case = program(
        Let("t0", Load("a0", ORIGIN)),
        Let("t1", Call("neg", (Call("mul", ("t0", "t0")),))),
        Let("t2", Call("transpose", ("t1",))),
        Store("out0", ORIGIN, Call("add", ("t2", "t0"))),
        size=8,
        threads=128,
    )
    seen = Verdict(Kind.WRONG_RESULT, "wrong output", rate=Rate(1, 3))
    with Runner() as runner:
        finding = investigate(runner, target, case, seen, Deadline())
    exprs = walk.expressions(finding.program.body)
    assert finding.shrunk
    assert [expr.op for expr in exprs if isinstance(expr, Call)] == ["mul"]
    assert finding.verdict.rate.failures < 0.2 * finding.verdict.rate.launches


@pytest.fixture
def overwrite(program):
    """Every warp reads a shared tile, and then writes to it."""
    return program(
        Let("t0", Load("a0", ORIGIN, shared=True)),
        Store("out0", ORIGIN, "t0"),
        Update("t0", Call("insert", ("t0", Const(9.0, "f32"), *ORIGIN))),
        size=8,
        threads=64,
    )


def test_skew_pauses_before_each_use_of_a_tile(tiles, overwrite):
    skewed = tiles("warp").emit(replace(overwrite, options=("skew-first-warp",))).text
    assert skewed.count("    lag()\n") == 2
    assert "lag" not in tiles("warp").emit(overwrite).text


@on_gpu
def test_skew_changes_no_correct_kernel(overwrite):
    target = make_target("warp", toolchains.resolve(None), Mode.GPU, None)
    case = replace(overwrite, body=overwrite.body[:2], options=("skew-random",))
    with Runner() as runner:
        assert runner.run(target, trial_of(case, target.platform), Deadline(), 50).kind is Kind.PASS


@on_gpu
@pytest.mark.skipif(not sanitizer.find_sanitizer(), reason="needs compute-sanitizer")
def test_racecheck_sees_a_race_and_the_repro_shows_it(overwrite):
    """The race is warp#2306, so a release that mends it will fail this test."""
    plain = make_target("warp", toolchains.resolve(None), Mode.GPU, None)
    target = dataclasses.replace(plain, tool=Tool.RACECHECK)
    reading = replace(overwrite, body=overwrite.body[:2])
    with Runner() as runner:
        verdict = runner.run(target, trial_of(overwrite, target.platform), Deadline())
        sound = runner.run(target, trial_of(reading, target.platform), Deadline())
    assert (verdict.kind, sound.kind) == (Kind.RACE, Kind.PASS)
    assert confirm(target, overwrite, verdict, Deadline())
