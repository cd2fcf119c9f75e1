"""What a repro holds, and that it is no less right for being short."""

import dataclasses
import os
import statistics
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

from fuzzer.backends.harness import Harness
from fuzzer.backends.platform import Mode
from fuzzer.backends.registry import BACKENDS, family_of
from fuzzer.backends.source import defined_name
from fuzzer.corpus.store import Corpus
from fuzzer.execution import toolchains
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.sanitizer import PROGRAM, Tool
from fuzzer.execution.target import make_target
from fuzzer.findings import Control, ReproStyle
from fuzzer.reduce.confirm import confirm
from fuzzer.reports.repro import CONTROL_PASSES, Repro, repro_of, sanitized
from fuzzer.reports.scripts.checks import Launches
from fuzzer.reports.scripts.expected import closed_form
from fuzzer.search.scope import Scope
from fuzzer.verdicts import Kind, Rate, Verdict
from oracles.data import GUARD
from strategies.dtypes import DTYPES
from strategies.tile.ir import walk
from strategies.tile.ir.nodes import Call, Const, Load, Store
from strategies.tile.ir.typecheck import Typing
from strategies.tile.shrinking.roles import name_dims

ORIGIN = (Const(0), Const(0))
WRONG = Verdict(Kind.WRONG_RESULT, "wrong output", rate=Rate(100, 100))
LOGS = Path(__file__).with_name("logs")


@pytest.fixture
def applying(program):
    """`applying(op)`: a program that stores the op of a tile and itself."""
    tile = Load("a0", ORIGIN)
    return lambda op, **rest: program(Store("out0", ORIGIN, Call(op, (tile, tile))), **rest)


def test_the_median_repro_of_the_corpus_is_short():
    entries, _ = Corpus(Path(__file__).parents[2] / "corpus").read()
    texts = [repro_of(entry.finding) for entry in entries]
    assert statistics.median(sum(map(bool, text.splitlines())) for text in texts) <= 35


def test_cute_names_are_taken_from_their_present_homes(drawn, tiles):
    text = "".join(tiles("cute").emit(case).text for case in drawn("cute", 4))
    assert "cutlass.memory.SmemAllocator" in text
    assert "cutlass.utils.Smem" not in text
    assert "cute.AddressSpace" not in text


class OnTheDevice(np.ndarray):
    def get(self):
        return np.asarray(self)


class Arrays:
    """CuPy's part in a script."""

    def __getattr__(self, name):
        return lambda *arguments: getattr(np, name)(*arguments).view(OnTheDevice)


def run_against_the_oracle(family, case, literals):
    """Runs a plain script whose launch checks its data and leaves the oracle's values."""
    interface, (expectation,) = family.interface(case), family.expect(case)

    def launch(variables):
        for array in interface.arrays:
            memory = np.asarray(variables[array.name]).view(DTYPES[array.dtype].numpy)
            before = expectation.before[array.name][GUARD:-GUARD]
            assert np.array_equal(memory.astype(before.dtype), before, equal_nan=True)
            memory[...] = expectation.after[array.name][GUARD:-GUARD]

    script = Launches(family, case).plain([array.name for array in interface.outputs], literals)
    own = list(filter(defined_name, script.harness.definitions()))
    kept = [d for d in script.definitions if d not in own and "cutlass." not in d]
    text = "\n".join([*kept, *script.steps])
    assert text.count("np.testing.assert_") == len(interface.outputs)
    exec(text, {"np": np, "cp": Arrays(), "launch": launch})


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("literals", [True, False])
def test_a_plain_script_has_the_data_and_values_of_the_oracle(drawn, tiles, monkeypatch, literals):
    monkeypatch.setattr(Harness, "launch", lambda self: ["launch(locals())"])
    for case in drawn("cutile", 15):
        run_against_the_oracle(tiles("cutile"), replace(case, launches=case.launches[:1]), literals)


@pytest.mark.parametrize("name", ["gemm", "layout", "staging"])
def test_so_has_that_of_a_family_with_names_of_its_own(tiles, monkeypatch, name):
    platform = tiles("cute").platform
    cases = (Scope(((name,),)).draw(platform, 5, index).case for index in range(20))
    case = next(c for c in cases if len(family_of(c, platform).interface(c).launches) == 1)
    family = family_of(case, platform)
    text = Repro(family, case, WRONG).text()
    assert all(
        array.name in text.partition("args = ")[2] for array in family.interface(case).inputs
    )
    monkeypatch.setattr(BACKENDS["cute"].harness, "launch", lambda self: ["launch(locals())"])
    run_against_the_oracle(family, case, literals=False)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("t = a.copy(); t = t + t; out[...] = t * 2", "(A + A) * 2"),
        ("t = a.copy(); out[...] = t; t += 1", "A"),
        ("t = a.copy(); t += 1; out[...] = t", None),
        ("t = out.T; out[...] = a; t += 1", None),
        ("out[...] = a; out[0] = 1", None),
    ],
)
def test_a_reference_becomes_an_expression_only_where_that_means_the_same(body, expected):
    reference = f"def reference(a, out):\n    {body}"
    assert closed_form(reference, ["A", "OUT"], 1) == expected


@pytest.mark.parametrize(
    ("verdict", "has", "lacks"),
    [
        (
            WRONG,
            ["wp.array([[", "assert_array_equal(out0.numpy(), [["],
            ["guarded", "range(", "cp."],
        ),
        (dataclasses.replace(WRONG, rate=Rate(1, 100)), ["in range(2000)"], ["guarded"]),
        (dataclasses.replace(WRONG, signature="wrong guard zone"), ["guarded("], []),
        (Verdict(Kind.INTERNAL_ERROR), ["wp.load_module("], ["numpy", "launch"]),
    ],
)
def test_the_verdict_decides_what_a_repro_holds(tiles, applying, verdict, has, lacks):
    text = Repro(tiles("warp"), applying("add", threads=32), verdict).text()
    assert [part for part in (*has, *lacks) if part in text] == has


def test_a_control_is_a_second_kernel_a_size_or_a_hint(tiles, applying):
    def calls(case, axis, other):
        pair = Repro(tiles("cutile"), case, WRONG, control=Control(axis, "x", other)).pair
        return pair and [call.partition(", expected")[0].rstrip(")") for call in pair.calls]

    case, large = applying("add"), applying("add", size=32)
    hinted = replace(case, options=("opt_level=0",))
    assert calls(case, "without", applying("mul")) == ["check(control", "check(kernel"]
    assert calls(large, "TM", applying("add", size=16)) == ["check(TM=16", "check(TM=32"]
    assert calls(hinted, "option", case)[0] == "check(kernel.replace_hints(opt_level=3"
    assert calls(case, "dtype f32", applying("add", dtype="f16")) is None


def test_warp_builds_the_control_before_it_sees_a_kernel_that_does_not_build(tiles, applying):
    control, failure = Control("without", "mul", applying("add")), Verdict(Kind.INTERNAL_ERROR)
    text = Repro(tiles("warp", Mode.CPU), applying("mul"), failure, control=control).text()
    assert text.index(CONTROL_PASSES) < text.index("def kernel(")


def test_a_failure_that_a_plain_launch_hides_gets_a_fuller_repro(applying, patched_toolchain):
    """The planted fault is in the pointers that a worker passes, which a plain repro has not."""
    python = patched_toolchain(
        "from cutlass.cute import runtime\n"
        "real = runtime.make_ptr\n"
        "runtime.make_ptr = lambda t, at, *a, **k: real(t, at and at + 16, *a, **k)\n"
    )
    target = make_target("cute", toolchains.resolve(python), Mode.CPU, None)
    assert confirm(target, applying("add", threads=1), WRONG, Deadline()) is ReproStyle.GUARDED


@pytest.mark.parametrize(
    ("backend", "setting", "before"),
    [("warp", "kernel_cache_dir = ", "@wp.kernel"), ("cutile", '"off"', "import cuda.tile")],
)
def test_a_repro_keeps_clear_of_the_kernel_cache(tiles, applying, backend, setting, before):
    text = Repro(tiles(backend), applying("add", threads=32), WRONG).text()
    assert text.index(setting) < text.index(before)


@pytest.mark.parametrize(
    ("tool", "log", "change", "fails"),
    [
        (Tool.RACECHECK, "racecheck-warp", ("", ""), True),
        (Tool.RACECHECK, "racecheck-warp", ("Read", "Write"), False),
        (Tool.RACECHECK, "racecheck-warp", ("Error", "Warning"), False),
        (Tool.MEMCHECK, "memcheck-tensor-map", ("", ""), False),
        (Tool.MEMCHECK, "memcheck-tensor-map", ("atomic", "write"), True),
    ],
)
def test_a_sanitizer_run_fails_only_on_a_report_that_counts(tmp_path, tool, log, change, fails):
    (tmp_path / "log").write_text((LOGS / f"{log}.txt").read_text().replace(*change))
    (tmp_path / PROGRAM).write_text(f"#!/bin/sh\ncat '{tmp_path}/log'\nexit 1\n")
    (tmp_path / PROGRAM).chmod(0o755)
    script = "import os, re, subprocess, sys\n" + sanitized(tool, '"repro.py"')
    environment = {"PATH": f"{tmp_path}{os.pathsep}{os.defpath}"}
    run = subprocess.run([sys.executable, "-S", "-c", script], env=environment, capture_output=True)
    assert (run.returncode, b"AssertionError" in run.stderr) == (fails, fails)


def test_the_extents_of_a_shrunk_case_are_named_for_their_roles(drawn, tiles):
    products = 0
    for case in drawn("cutile", 25):
        named = name_dims(case)
        tiles("cutile").validate(named)
        assert named.interface == case.interface
        calls = (e for e in walk.expressions(named.body) if isinstance(e, Call) and e.op == "mma")
        if call := next(calls, None):
            (rows, depth), columns = (
                Typing(named)(call.args[1]).dims[-2:],
                Typing(named)(call).dims[-1],
            )
            if len({rows, depth, columns} & dict(named.dims).keys()) == 3:
                products += 1
                assert (rows, depth, columns) == ("TM", "TK", "TN")
    assert products
