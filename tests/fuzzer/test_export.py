"""An exported test fails while the bug is there, and passes once it is gone."""

import ast
import os
import subprocess
import sys

import pytest

from fuzzer.backends.platform import Mode
from fuzzer.backends.registry import BACKENDS
from fuzzer.execution.sanitizer import Tool
from fuzzer.findings import Finding
from fuzzer.reports.export import regression_test
from fuzzer.verdicts import Kind, Verdict
from strategies.tile.ir.nodes import Call, Const, Load, Store

ORIGIN = (Const(0), Const(0))
WRONG = Verdict(Kind.WRONG_RESULT, "wrong output")


@pytest.fixture
def exported(program):
    """`exported(backend)`: the test for a finding whose kernel squares a tile."""
    tile = Load("a0", ORIGIN)

    def export(backend, verdict=WRONG, mode=Mode.CPU, threads=1, tool=None):
        finding = Finding(
            backend=backend,
            mode=mode,
            arch=None if mode is Mode.CPU else "sm_90",
            toolchain={BACKENDS[backend].distribution: "99"},
            tool=tool,
            verdict=verdict,
            shrunk=True,
            program=program(Store("out0", ORIGIN, Call("mul", (tile, tile))), threads=threads),
        )
        return regression_test(finding)

    return export


def test_a_pytest_function_fails_only_where_the_bug_is(exported, buggy, tmp_path):
    (tmp_path / "squares.py").write_text(exported("cute"))
    command = "-W", "error::DeprecationWarning", "-c", "import squares; squares.test_mul()"
    before, after = (
        subprocess.run([python, *command], cwd=tmp_path, capture_output=True, text=True)
        for python in (buggy, sys.executable)
    )
    assert "Arrays are not equal" in before.stderr
    assert after.returncode == 0, after.stderr


def test_warp_s_own_suite_accepts_its_test_and_no_build_is_kept(exported, tmp_path):
    path, cache = tmp_path / "test_squares.py", tmp_path / "cache"
    path.write_text(exported("warp", threads=4))
    assert "enable_cpu_blocks=True" in path.read_text()
    environment = {**os.environ, "WARP_CACHE_PATH": str(cache)}
    ran = subprocess.run([sys.executable, path], env=environment, capture_output=True, text=True)
    assert (ran.returncode, "Ran 1 test" in ran.stderr) == (0, True), ran.stderr
    assert not list(cache.rglob("wp_*"))


def test_a_kernel_that_does_not_build_yet_has_its_values_checked(exported):
    assert "assert_array_equal" in exported("warp", Verdict(Kind.INTERNAL_ERROR, "no overload"))


def test_a_sanitizer_s_finding_runs_under_it(exported):
    race = Verdict(Kind.RACE, "racecheck: a read races with a write")
    text = exported("warp", race, Mode.GPU, threads=64, tool=Tool.RACECHECK)
    assert "--tool=racecheck" in ast.unparse(ast.parse(text))


def test_a_title_stays_in_the_docstring(exported, monkeypatch):
    words = 'x \\"""; import evil; """'
    monkeypatch.setattr("fuzzer.reports.export.title", lambda _: words)
    assert ast.get_docstring(ast.parse(exported("warp"))) == f"Regression test: {words}."
