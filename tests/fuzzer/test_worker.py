"""A worker that dies or hangs costs one case."""

import tempfile
from dataclasses import replace

import pytest

from fuzzer.backends.platform import Mode
from fuzzer.backends.registry import trial_of
from fuzzer.corpus.layout import BASELINE
from fuzzer.corpus.store import Corpus
from fuzzer.execution import toolchains, worker
from fuzzer.execution.control import find_problem
from fuzzer.execution.deadline import Deadline, OutOfTime
from fuzzer.execution.front_end import front_end_only
from fuzzer.execution.gpu import find_gpu
from fuzzer.execution.runner import Runner
from fuzzer.execution.target import make_target
from fuzzer.trials import Trial
from fuzzer.verdicts import Kind

BROKEN_CPP = """
import warp as wp
@wp.func_native("no_such_name;")
def broken(): ...
@wp.kernel
def kernel():
    broken()
def build():
    wp.load_module(kernel.module, device="cpu", block_dim={threads})
"""


def request(statement):
    return {"source": f"import os, time\ndef build():\n    {statement}\n", "launches": []}


@pytest.fixture
def running():
    running = worker.Worker(make_target("cute", toolchains.resolve(None), Mode.COMPILE, "sm_90"))
    yield running
    assert running.run(request("pass"), Deadline()) == []
    running.close()


@pytest.mark.parametrize(
    ("statement", "kind", "signature"),
    [
        ("os.abort()", Kind.CRASH, "SIGABRT in build"),
        ("os._exit(1)", Kind.CRASH, "the process exited with no exception"),
        ("os.kill(os.getpid(), 9)", Kind.ENVIRONMENT, "the process ended with status -9"),
        ("raise MemoryError", Kind.ENVIRONMENT, "MemoryError"),
        ("import no_such_dsl", Kind.ENVIRONMENT, "ModuleNotFoundError: No module named"),
    ],
)
def test_an_end_is_named(running, statement, kind, signature):
    verdict = running.run(request(statement), Deadline())
    assert verdict.kind is kind
    assert verdict.signature.startswith(signature)


def test_silence_past_the_time_limit_is_a_hang(running):
    assert running.run(request("time.sleep(100)"), Deadline(), 0.3).kind is Kind.HANG


@pytest.mark.parametrize(("megabytes", "is_kept"), [(1, True), (300, False)])
def test_a_worker_that_has_grown_is_replaced(running, monkeypatch, megabytes, is_kept):
    monkeypatch.setattr(worker, "_MAX_MEMORY", 200 << 20)
    assert running.run(request(f"os.kept = b'x' * ({megabytes} << 20)"), Deadline()) == []
    assert running.is_running is is_kept


def test_warp_precompiles_a_header_once_for_all_of_a_workers_processes(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    target = make_target("warp", toolchains.resolve(None), Mode.CPU, None)

    threads = target.backend.families[0](target.platform).control().threads

    def header_in_use():
        assert find_problem(runner, target, Deadline()) is None
        (header,) = tmp_path.glob("*/wp_pch_*/*.pch")
        return header

    with Runner() as runner:
        written = header_in_use().stat().st_mtime_ns
        verdict = runner.run(target, Trial(BROKEN_CPP.format(threads=threads)), Deadline())
        assert verdict.signature == "use of undeclared identifier 'no_such_name'"
        assert verdict.detail.count("error generated") == 1  # Warp alone would build it twice
        assert "header" not in verdict.detail
        assert header_in_use().stat().st_mtime_ns == written
        assert runner.worker(target).run(request("os.abort()"), Deadline()).kind is Kind.CRASH
        assert header_in_use().stat().st_mtime_ns == written
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "mode", "entry"),
    [("cutile", Mode.COMPILE, "c4b0b83c"), ("warp", Mode.CPU, "b055ad27")],
)
def test_a_trial_of_the_front_end_alone_still_shows_its_failures(name, mode, entry):
    target = make_target(name, toolchains.resolve(None), mode, "sm_90")
    finding, back_ends = Corpus(BASELINE).entry(entry).finding, target.backend.back_ends
    control = target.backend.control(target.platform)
    with Runner() as runner:
        failing = front_end_only(trial_of(finding.program, target.platform), back_ends)
        assert runner.run(target, failing, Deadline()).matches(finding.verdict)
        assert runner.run(target, front_end_only(control, back_ends), Deadline()).kind is Kind.PASS


def test_a_trial_of_the_front_end_alone_computes_nothing_and_leaves_the_worker_whole():
    target = make_target("cute", toolchains.resolve(None), Mode.CPU, None)
    control = target.backend.control(target.platform)
    checked = replace(front_end_only(control, target.backend.back_ends), launches=control.launches)
    with Runner() as runner:
        assert runner.run(target, checked, Deadline()).kind is Kind.WRONG_RESULT
        assert runner.run(target, control, Deadline()).kind is Kind.PASS


@pytest.mark.skipif(not find_gpu(), reason="needs an NVIDIA GPU")
def test_a_poisoned_context_does_not_reach_the_next_case():
    """A `trap` ends its own kernel, and every later call in that context fails."""
    target = make_target("cutile", toolchains.resolve(None), Mode.GPU, None)
    kernel = 'extern "C" __global__ void k() { asm("trap;"); }'
    poison = f"import cupy; cupy.RawKernel({kernel!r}, 'k')((1,), (1,), ())"
    with Runner() as runner:
        outcome = runner.worker(target).run(
            request(f"{poison}; cupy.cuda.Device().synchronize()"), Deadline()
        )
        assert outcome.kind is not Kind.PASS
        assert not runner.worker(target).is_running
        assert find_problem(runner, target, Deadline()) is None


def test_the_end_of_the_budget_is_no_hang(running):
    with pytest.raises(OutOfTime):
        running.run(request("time.sleep(100)"), Deadline().within(0.3))
