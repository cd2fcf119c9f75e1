"""Native crashes of the real compilers are told apart by where they fault."""

import platform
import re
from dataclasses import replace
from pathlib import Path

import pytest

from fuzzer.backends.platform import Mode
from fuzzer.backends.registry import trial_of
from fuzzer.corpus.replay import target_of
from fuzzer.corpus.store import Corpus
from fuzzer.execution import toolchains
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.fingerprint import fingerprint
from fuzzer.execution.target import make_target

SHIPPED = Path(__file__).parents[2] / "corpus"

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 is unwound")


@pytest.fixture(scope="module")
def toolchain():
    return toolchains.resolve(None)


@pytest.mark.parametrize(
    ("twins", "other", "module"),
    [
        (("crash-734a7142", "crash-36ec40e3"), "internal-error-6594eff1", "tileiras"),
        (("crash-23d016e7", "crash-9ce38097"), "crash-047c6d7f", r"_cutlass_ir[\w.-]+"),
    ],
)
def test_one_bug_has_one_fingerprint(toolchain, twins, other, module):
    def of(id_):
        finding = Corpus(SHIPPED).entry(id_).finding
        target = target_of(finding, toolchain)
        if target.versions != finding.toolchain:
            pytest.skip("the crashes are those of the recorded release")
        return fingerprint(target, trial_of(finding.program, target.platform), Deadline())

    first, second, third = map(of, (*twins, other))
    assert first == second != third
    frames = first + third[:8]
    assert [bool(re.fullmatch(rf"{module}\+0x[0-9a-f]+", f)) for f in frames] == [True] * 16


@pytest.fixture(scope="module")
def of_statement(toolchain):
    target = make_target("cutile", toolchain, Mode.COMPILE, "sm_90")
    trial = target.backend.control(target.platform)

    def run(statement):
        source = f"import ctypes, mmap, os, sys\ndef build():\n    {statement}\n"
        return fingerprint(target, replace(trial, source=source), Deadline())

    return run


def test_one_fatal_error_routine_does_not_join_two_bugs(of_statement):
    first, second = (
        of_statement(f"print('LLVM ERROR: {why}', file=sys.stderr); os.abort()")
        for why in ("no register for %5", "cannot select")
    )
    assert first[:-1] == second[:-1]
    assert (first[-1], second[-1]) == (
        "LLVM ERROR: no register for %N",
        "LLVM ERROR: cannot select",
    )


@pytest.mark.parametrize(
    "statement",
    [
        "pass",
        "raise KeyError",
        "print('double free or corruption (out)', file=sys.stderr); os.abort()",
        # Generated code, which is the one instruction `ud2`.
        "code = mmap.mmap(-1, 2, mmap.MAP_PRIVATE, 7); code.write(bytes((15, 11)));"
        " ctypes.CFUNCTYPE(None)(ctypes.addressof(ctypes.c_char.from_buffer(code)))()",
    ],
)
def test_what_says_nothing_of_a_bug_has_none(of_statement, statement):
    assert of_statement(statement) == ()
