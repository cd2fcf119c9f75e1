"""Faults planted in the real compilers are findings, and their refusals are not."""

from dataclasses import replace

import pytest

from fuzzer.backends.platform import Mode
from fuzzer.execution import toolchains
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.runner import Runner
from fuzzer.execution.target import make_target
from fuzzer.verdicts import Kind

# A step of each compiler that the control kernel goes through.
STEPS = {
    "cutile": "import cuda.tile._compile as owner; name = 'dead_code_elimination_pass'",
    "warp": "from warp._src.codegen import Adjoint as owner; name = 'add_builtin_call'",
    "cute": "from cutlass.cute import TensorSSA as owner; name = '__add__'",
}
FAULTS = """
import os

def attribute(*_, **__):
    return None.shape

def operand(*_, **__):
    return None + 1

def division(*_, **__):
    return 1 // 0

def on_purpose(*_, **__):
    raise TypeError("a 'float' object is not a valid index")

def signature():
    pass

def lacking(*_, **__):
    return os.newer_function()

def fatal(*_, **__):
    os.write(2, b"LLVM ERROR: Cannot select: t12: i64 = rotl\\n")
    os._exit(1)

def exhausted(*_, **__):
    os.write(2, b"LLVM ERROR: out of memory\\nAllocation failed\\n")
    os._exit(1)
"""


@pytest.fixture(scope="module")
def run(patched_toolchain):
    """`run(backend, first)`: the verdict on the control kernel, after these statements."""
    toolchain = toolchains.resolve(patched_toolchain(FAULTS))

    def run(backend, first):
        target = make_target(backend, toolchain, Mode.COMPILE, "sm_90")
        trial = target.backend.control(target.platform)
        source = f"import sitecustomize as faults; {first}\n{trial.source}"
        verdict = runner.run(target, replace(trial, source=source), Deadline())
        if " del " in first:
            runner.worker(target).close()
        return verdict

    with Runner() as runner:
        yield run


def plant(backend, fault):
    return f"{STEPS[backend]}; setattr(owner, name, faults.{fault})"


@pytest.mark.parametrize("backend", STEPS)
def test_a_slip_in_a_compiler_is_a_finding(run, backend):
    for fault, words in {
        "attribute": "AttributeError: 'NoneType' object has no attribute 'shape'",
        "operand": "TypeError: unsupported operand type(s) for +: 'NoneType' and 'int'",
        "division": "ZeroDivisionError: integer division or modulo by zero",
    }.items():
        verdict = run(backend, plant(backend, fault))
        assert verdict.kind is Kind.INTERNAL_ERROR, verdict.detail
        assert verdict.signature == f"{words} in sitecustomize.py:{fault}"


@pytest.mark.parametrize(
    ("backend", "first"),
    [
        *((backend, plant(backend, "on_purpose")) for backend in STEPS),
        ("cutile", plant("cutile", "signature")),
        ("cutile", plant("cutile", "lacking")),
        ("cutile", "None.shape"),
        ("cutile", "import numpy; numpy.ndindex(None)"),
        ("cutile", "import cuda.tile; del cuda.tile.load"),
    ],
)
def test_a_refusal_and_a_slip_of_ours_are_not(run, backend, first):
    verdict = run(backend, first)
    assert verdict.kind is Kind.REJECTED, verdict.detail


def test_a_fatal_error_of_llvm_is_a_finding_unless_memory_ran_out(run):
    verdict = run("cutile", plant("cutile", "fatal"))
    assert verdict.kind is Kind.INTERNAL_ERROR
    assert verdict.signature == "LLVM ERROR: Cannot select: _: _ = rotl"
    assert run("cutile", plant("cutile", "exhausted")).kind is Kind.ENVIRONMENT


@pytest.mark.parametrize(
    ("script", "kind", "signature"),
    [
        ("echo LLVM ERROR: Cannot select >&2; exit 1", Kind.INTERNAL_ERROR, "LLVM ERROR: Cannot"),
        ("echo LLVM ERROR: out of memory >&2; exit 1", Kind.ENVIRONMENT, "out of memory"),
        ("kill -XCPU $$", Kind.ENVIRONMENT, "the limit on CPU time"),
        ("kill -XFSZ $$", Kind.ENVIRONMENT, "the limit on file size"),
    ],
)
def test_the_end_of_an_assembler_is_named(run, script, kind, signature):
    verdict = run(
        "cutile",
        "import cuda.tile._compile as c; shell = c._CompilerBinary('/bin/sh', '', '', False);"
        f" c.dead_code_elimination_pass = lambda _: shell.run(['-c', {script!r}], [])",
    )
    assert (verdict.kind, verdict.signature[: len(signature)]) == (kind, signature)
