"""Runs the real compilers in every mode. Those that need a GPU skip without one."""

import dataclasses
from collections import Counter
from pathlib import Path

import pytest
from msgspec.structs import replace

from fuzzer.backends.platform import Mode
from fuzzer.backends.registry import BACKENDS, family_of, trial_of
from fuzzer.corpus import casefile
from fuzzer.execution import toolchains
from fuzzer.execution.control import find_problem
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.gpu import find_gpu
from fuzzer.execution.runner import Runner
from fuzzer.execution.target import Target, make_target
from fuzzer.reduce.confirm import run_repro
from fuzzer.reduce.investigate import establish
from fuzzer.reports.repro import Repro
from fuzzer.search.scope import Scope
from fuzzer.verdicts import Kind, Verdict
from strategies.tile.ir.nodes import Call, Const, Let, Load, Store

PAIRS = [(name, mode) for name, backend in BACKENDS.items() for mode in backend.modes]
RUNNING = [pair for pair in PAIRS if pair[1] is not Mode.COMPILE]
ORIGIN = (Const(0), Const(0))


def on(pairs):
    return pytest.mark.parametrize("target", pairs, indirect=True, ids="-".join)


@pytest.fixture(scope="module")
def runner():
    with Runner() as runner:
        yield runner


@pytest.fixture
def target(request):
    name, mode = request.param
    if mode.on_gpu and not find_gpu():
        pytest.skip("needs an NVIDIA GPU")
    return make_target(name, toolchains.resolve(None), mode, "sm_90")


@on(PAIRS)
def test_drawn_programs_are_accepted_and_mostly_pass(runner, target):
    """A failure is allowed: the compilers have real bugs."""
    assert find_problem(runner, target, Deadline()) is None
    limit_s = target.backend.patience_s
    programs = (Scope().draw(target.platform, 0, index).case for index in range(6))
    verdicts = Counter(
        runner.run(target, trial_of(p, target.platform), Deadline(), limit_s=limit_s).kind
        for p in programs
    )
    assert verdicts[Kind.REJECTED] == verdicts[Kind.ENVIRONMENT] == 0
    assert verdicts[Kind.PASS] >= 4


@on(RUNNING)
def test_a_mutated_kernel_is_caught(runner, target):
    original = target.backend.families[0](target.platform).control()
    load, store = original.body
    mutant = replace(original, body=(load, replace(store, value=Call("mul", ("t0", "t0")))))
    source = trial_of(mutant, target.platform).source
    trial = dataclasses.replace(trial_of(original, target.platform), source=source)
    verdict = runner.run(target, trial, Deadline())
    assert (verdict.kind, verdict.signature) == (Kind.WRONG_RESULT, "wrong output")


@on([("cutile", Mode.GPU)])
@pytest.mark.parametrize("grid", ["grid-y", "grid-reversed", "grid-2d", "grid-3d"])
def test_an_array_chosen_at_run_time_is_the_same_in_every_grid(runner, program, target, grid):
    load = Load("a0", ORIGIN, form="chosen-array")
    case = program(Store("out0", ("bid", Const(0)), load, form="chosen-array"), blocks=8)
    case = family_of(case, target.platform).settle(replace(case, options=(grid,), threads=128))
    assert runner.run(target, trial_of(case, target.platform), Deadline()).kind is Kind.PASS


@on(PAIRS)
def test_the_repro_of_a_right_kernel_exits_0(program, target):
    capabilities = target.backend.families[0](target.platform).capabilities
    dtype = "bf16" if "bf16" in capabilities.dtypes else "f16"
    case = program(
        Let("t0", Load("a0", ORIGIN)),
        Store("out0", ORIGIN, Call("exp", (Call("transpose", ("t0",)),))),
        dtype=dtype,
        size=4,
        trim=(1, 0),
        threads=capabilities.threads[0],
    )
    script = Repro(family_of(case, target.platform), case, Verdict(Kind.WRONG_RESULT)).text()
    status, log = run_repro(target, script, Deadline())
    assert status == 0, log
    assert f"{target.backend.distribution} {target.versions[target.backend.distribution]}" in log


@on([("cutile", Mode.COMPILE)])
def test_a_refusal_is_no_finding(runner, program, target):
    odd = program(Store("out0", ORIGIN, Load("a0", ORIGIN)), size=3)
    assert runner.run(target, trial_of(odd, target.platform), Deadline()).kind is Kind.REJECTED


def test_a_failure_to_compile_that_came_up_on_a_gpu_needs_none(runner):
    known = casefile.read(Path(__file__).with_name("shrunk") / "range-of-f16.json")
    target = Target("warp", toolchains.resolve(None), Mode.GPU, "sm_90")
    compiling = make_target("warp", target.toolchain, Mode.COMPILE, "sm_90")
    verdict = runner.run(compiling, trial_of(known.program, compiling.platform), Deadline())
    finding = establish(runner, target, known.program, verdict, Deadline()).finding
    assert (finding.mode, finding.arch, finding.gpu) == (Mode.COMPILE, "sm_90", None)


def test_a_compile_verdict_does_not_depend_on_the_local_gpu(monkeypatch):
    """CuTe DSL takes this variable for the local GPU, and builds host code only to match it."""
    monkeypatch.setenv("CUTE_DSL_ARCH", "sm_90a")
    case = casefile.read(Path(__file__).with_name("shrunk") / "fails-in-host-code.json").program
    targets = (
        Target("cute", toolchains.resolve(None), Mode.COMPILE, arch) for arch in ("sm_90", "sm_100")
    )
    with Runner() as runner:
        kinds = [
            runner.run(target, trial_of(case, target.platform), Deadline()).kind
            for target in targets
        ]
    assert kinds == [Kind.PASS, Kind.INTERNAL_ERROR]
