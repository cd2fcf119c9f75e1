"""A worker that dies or hangs costs one case."""

import pytest

from fuzzer.backends.backend import Mode
from fuzzer.execution import toolchains, worker
from fuzzer.execution.deadline import Deadline, OutOfTime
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


def test_the_end_of_the_budget_is_no_hang(running):
    with pytest.raises(OutOfTime):
        running.run(request("time.sleep(100)"), Deadline().within(0.3))
