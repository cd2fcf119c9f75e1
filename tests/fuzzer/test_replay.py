"""What replay takes for evidence. The workers are real, and Warp on a GPU has a stand-in."""

import dataclasses
import json
import os
from pathlib import Path

import pytest
from msgspec.structs import replace

from fuzzer.backends.platform import Mode
from fuzzer.backends.registry import BACKENDS
from fuzzer.corpus import inquiry, release_trial, replay
from fuzzer.corpus.layout import BASELINE
from fuzzer.corpus.replay import Outcome, Replayer, target_of
from fuzzer.corpus.store import Corpus
from fuzzer.execution import gpu, sanitizer, toolchains
from fuzzer.execution.classify import classify
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.runner import Runner
from fuzzer.execution.sanitizer import Tool
from fuzzer.findings import Finding, Release, Status
from fuzzer.verdicts import Kind, Rate, Verdict
from strategies.case import InvalidCase
from strategies.tile.ir.nodes import Const, Let, Load, Store

RACE_LOG = Path(__file__).with_name("logs") / "racecheck-warp.txt"
ORIGIN = (Const(0), Const(0))
FIXED = {"status": Status.FIXED, "fixed_in": "1.0"}

# Each launch copies its input, unless `FAULT` is true. `process` counts the workers from 1.
STAND_IN = """
import os, sys, time, types
if "worker_main" in " ".join(sys.orig_argv):
    import numpy as np
    with open(os.environ["WORKERS"], "a") as log:
        log.write(".")
        process, launch, lag = log.tell(), 0, ""
    class Array(np.ndarray):
        data = property(lambda self: types.SimpleNamespace(ptr=self))
    def stall():
        time.sleep(999)
    def native(text):
        global lag
        lag = text
        return lambda function: function
    def launch_tiled(kernel, inputs, **_):
        global launch
        launch += 1
        if not eval(os.environ["FAULT"]):
            inputs[1][...] = inputs[0]
    class Warp(types.SimpleNamespace):
        def __getattr__(self, name):
            return lambda *a, **k: None
    sys.modules["cupy"] = types.SimpleNamespace(asarray=lambda array: array.view(Array))
    sys.modules["warp"] = Warp(
        array=lambda ptr, **_: ptr, func_native=native, launch_tiled=launch_tiled
    )
"""


@pytest.fixture(scope="module")
def toolchain(patched_toolchain):
    return toolchains.resolve(patched_toolchain(STAND_IN))


@pytest.fixture
def racy(program, toolchain):
    """A wrong result in 6 launches of 100, on the release that is installed."""
    return Finding(
        backend="warp",
        mode=Mode.GPU,
        arch="sm_90",
        toolchain=toolchain.versions(BACKENDS["warp"]),
        verdict=Verdict(Kind.WRONG_RESULT, "wrong output", rate=Rate(6, 100)),
        shrunk=True,
        program=program(Let("t0", Load("a0", ORIGIN)), Store("out0", ORIGIN, "t0"), threads=64),
    )


@pytest.fixture
def run(toolchain, tmp_path, monkeypatch):
    """`run(finding, fault)`: its replay, and how many workers that took."""
    workers = tmp_path / "workers"
    monkeypatch.setattr(gpu, "_visible", lambda: (gpu.Gpu("stand-in", "sm_90", "13.0"),))
    monkeypatch.setenv("WORKERS", str(workers))

    def replay_it(finding, fault, variants=()):
        monkeypatch.setenv("FAULT", fault)
        workers.write_text("")
        with Runner() as runner:
            replayer = Replayer(runner, toolchain, problems={target_of(finding, toolchain): None})
            return replayer.replay(finding, variants), len(workers.read_text())

    return replay_it


@pytest.mark.parametrize(
    ("fault", "outcome", "words", "workers"),
    [
        ("launch % 17 == 0", Outcome.STILL_FAILS, "19 of 334 launches", 1),
        ("'warp > 0' in lag", Outcome.STILL_FAILS, "with other uneven work", 1),
        ("process == 3 and launch == 1500", Outcome.STILL_FAILS, "1 of 1670 launches", 3),
        ("False", Outcome.UNSEEN, "in 4 fresh processes, 6680 launches", 5),
    ],
)
def test_a_race_that_hides_does_not_differ(run, racy, fault, outcome, words, workers):
    result, used = run(racy, fault)
    assert (result.outcome, result.differs, result.broken, used) == (outcome, False, False, workers)
    assert words in result.reason


def test_a_variant_is_a_witness(run, racy):
    variant = replace(racy, program=replace(racy.program, dims=(("TM", 4),)))
    result, _ = run(racy, "inputs[0].shape == (4, 4)", [variant])
    assert (result.outcome, "its variants" in result.reason) == (Outcome.STILL_FAILS, True)


@pytest.mark.parametrize(
    "record",
    [
        {"toolchain": {"warp-lang": "1.12.0"}},
        {"verdict": Verdict(Kind.WRONG_RESULT, "wrong output", rate=Rate(100, 100))},
    ],
)
def test_a_pass_on_another_release_or_of_a_steady_failure_is_a_fix(run, racy, record):
    result, workers = run(replace(racy, **record), "False")
    assert (result.outcome, result.differs, workers) == (Outcome.FIXED, True, 5)


@pytest.mark.parametrize(
    ("said", "outcome"), [(RACE_LOG, Outcome.STILL_FAILS), (os.devnull, Outcome.FIXED)]
)
def test_a_recorded_report_of_the_sanitizer_decides(
    run, racy, tmp_path, monkeypatch, request, said, outcome
):
    program = tmp_path / sanitizer.PROGRAM
    program.write_text(f'#!/bin/sh\nshift 4\ncat "{said}"\nexec "$@"\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    sanitizer.find_sanitizer.cache_clear()
    request.addfinalizer(sanitizer.find_sanitizer.cache_clear)
    report = sanitizer.judge(RACE_LOG.read_text())
    assert run(replace(racy, sanitizer={Tool.RACECHECK: report}), "False")[0].outcome is outcome


def test_a_race_may_have_failed_in_every_launch():
    corpus = Corpus(Path(__file__).with_name("format-3"))
    steady = corpus.entry("5c1eeedc").finding
    varying = dataclasses.replace(steady.verdict, detail="1 wrong; repeats of one launch disagree")
    assert not inquiry.is_flaky(steady)
    assert inquiry.is_flaky(replace(steady, verdict=varying))


def test_uneven_work_marks_a_race(racy):
    steady = replace(racy, verdict=dataclasses.replace(racy.verdict, rate=Rate(100, 100)))
    skewed = replace(steady, program=replace(racy.program, options=("lineinfo", "skew-random")))
    assert [*map(inquiry.is_flaky, (steady, skewed))] == [False, True]


@pytest.mark.parametrize(
    ("fault", "outcome"),
    [
        ("process == 1 and stall()", Outcome.FIXED),
        ("process == 1 and os.abort()", Outcome.FIXED),
        ("os.abort()", Outcome.REGRESSED),
        ("process in (1, 3)", Outcome.REGRESSED),
    ],
)
def test_a_regression_must_show_again_in_a_fresh_process(run, racy, monkeypatch, fault, outcome):
    monkeypatch.setattr(replay, "TIME_LIMIT_S", 4)
    result, _ = run(replace(racy, **FIXED), fault)
    assert (result.outcome, result.differs) == (outcome, outcome is Outcome.REGRESSED)


def test_only_a_hang_that_is_expected_gets_the_short_limit(run, racy, monkeypatch):
    monkeypatch.setitem(BACKENDS, "warp", dataclasses.replace(BACKENDS["warp"], patience_s=0.2))
    hang, slow = replace(racy, verdict=classify((), "", None)), "launch == 1 and time.sleep(1)"
    assert run(hang, slow)[0].outcome is Outcome.STILL_FAILS
    assert run(replace(hang, **FIXED), slow)[0].outcome is Outcome.FIXED


def test_bisect_does_not_take_a_race_that_hides_for_a_pass(run, racy, toolchain, monkeypatch):
    monkeypatch.setattr(release_trial, "lasting_problem", lambda *_: None)
    monkeypatch.setenv("FAULT", "process == 3")
    with Runner() as runner:
        tried = release_trial.ReleaseTrial(runner, toolchain, Deadline()).run(racy)
    assert tried.result is Release.FAILS


@pytest.mark.parametrize(
    ("record", "outcome"),
    [({}, Outcome.UNRUNNABLE), ({"toolchain": {"warp-lang": "1.12.0"}}, Outcome.SKIPPED)],
)
def test_a_refusal_is_an_error_on_the_recorded_release(run, racy, record, outcome):
    refusal = "exec('class WarpCodegenError(Exception): ...\\nraise WarpCodegenError(1)')"
    result, _ = run(replace(racy, **record), refusal)
    assert (result.outcome, result.broken) == (outcome, outcome is Outcome.UNRUNNABLE)
    assert result.reason.startswith(Kind.REJECTED)


def test_a_case_that_cannot_be_emitted_is_an_error_even_without_a_gpu(run, racy, monkeypatch):
    def refuse(*_):
        raise InvalidCase("no spelling")

    monkeypatch.setattr(gpu, "_visible", tuple)
    monkeypatch.setattr(type(racy.family), "emit", refuse)
    result, _ = run(racy, "False")
    assert (result.outcome, result.broken) == (Outcome.UNRUNNABLE, True)


@pytest.fixture
def skipped(racy, tmp_path):
    """A corpus of two backends, whose entries all need a GPU."""
    corpus = Corpus(tmp_path / "corpus")
    corpus.copy(Corpus(Path(__file__).with_name("format-3")).entry("5c1eeedc"))
    corpus.add(racy)
    corpus.add(racy)
    return corpus


def test_neither_a_closed_pipe_nor_a_lost_slot_costs_a_result(cli, skipped, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys\n"
        "if '--multiprocessing-fork' in sys.orig_argv and not os.path.exists(__file__ + '.once'):\n"
        "    open(__file__ + '.once', 'w').close()\n"
        "    os._exit(1)\n"
    )
    path = os.pathsep.join(map(str, (Path(__file__).parents[2], tmp_path)))
    files = tmp_path / "out.json", tmp_path / "out.xml"
    flags = "--corpus", skipped.root, "--backend", "warp", "--json", files[0], "--junit", files[1]
    with cli.start("replay", *flags, "--jobs", 1, PYTHONPATH=path) as process:
        process.stdout.close()
    rows = json.loads(files[0].read_text())["entries"]
    assert process.returncode == 0
    assert [row["id"] for row in rows] == [entry.id for entry in skipped.read()[0][1:]]
    assert files[1].read_text().count("<skipped") == 2
    assert (tmp_path / "sitecustomize.py.once").exists()


@pytest.mark.parametrize(
    ("id_", "kind", "differs"),
    [
        ("e0192413", Kind.HANG, False),
        ("e0192413", Kind.INTERNAL_ERROR, True),
        ("c4b0b83c", Kind.HANG, True),
    ],
)
def test_a_known_crash_that_spins_instead_does_not_fail_a_replay(id_, kind, differs):
    finding = Corpus(BASELINE).entry(id_).finding
    target = target_of(finding, toolchains.resolve(None))
    result = replay._judge(finding, target, True, inquiry.Answer(Verdict(kind, "other words")))
    assert (result.outcome, result.differs) == (Outcome.STILL_FAILS, differs)
