"""A worker that dies or hangs costs one case."""

import tempfile

import pytest

from fuzzer.backends.platform import Mode
from fuzzer.execution import toolchains, worker
from fuzzer.execution.control import find_problem
from fuzzer.execution.deadline import Deadline, OutOfTime
from fuzzer.execution.gpu import find_gpu
from fuzzer.execution.runner import Runner
from fuzzer.execution.target import make_target
from fuzzer.verdicts import Kind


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

    def header_in_use():
        assert find_problem(runner, target, Deadline()) is None
        (header,) = tmp_path.glob("*/wp_pch_*/*.pch")
        return header

    with Runner() as runner:
        written = header_in_use().stat().st_mtime_ns
        header_in_use().unlink()  # as Warp does when a kernel fails to compile
        assert header_in_use().stat().st_mtime_ns == written
        assert runner.worker(target).run(request("os.abort()"), Deadline()).kind is Kind.CRASH
        assert header_in_use().stat().st_mtime_ns == written
    assert not list(tmp_path.iterdir())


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
