"""`verify`, on a real CuTe DSL in which a planted bug is mended wholly, or only in part."""

import json
import math
import sys
from pathlib import Path

import pytest
from msgspec.structs import replace

from fuzzer.backends.platform import Mode
from fuzzer.backends.registry import BACKENDS
from fuzzer.corpus import casefile
from fuzzer.corpus.layout import BASELINE
from fuzzer.corpus.store import Corpus, readable_variants
from fuzzer.execution import toolchains
from fuzzer.findings import Finding, Result, Row
from fuzzer.search.blame import Bug
from fuzzer.search.neighbourhood import recorded_cases
from fuzzer.search.verification import Checked, Standing, Verification
from fuzzer.verdicts import Kind, Verdict
from strategies.tile.ir.nodes import Call, Const, Let, Load, Store

ORIGIN = (Const(0), Const(0))
# `*` adds, for the vectors that `condition` holds for.
PLANTED = """
import sys
if "-c" not in sys.orig_argv:
    from cutlass import Float32, cute
    right = cute.TensorSSA.__mul__
    cute.TensorSSA.__mul__ = lambda x, y, **k: x + y if {condition} else right(x, y, **k)
"""


@pytest.fixture
def finding(program):
    body = Let("t0", Load("a0", ORIGIN)), Store("out0", ORIGIN, Call("mul", ("t0", "t0")))
    return Finding(
        backend="cute",
        mode=Mode.CPU,
        arch=None,
        toolchain=toolchains.resolve(None).versions(BACKENDS["cute"]),
        verdict=Verdict(Kind.WRONG_RESULT, "wrong output"),
        shrunk=True,
        program=program(*body),
    )


@pytest.fixture
def verify(cli, tmp_path):
    def run(entry, python, cases):
        report = tmp_path / "report.json"
        flags = "--corpus", tmp_path, "--json", report, "--jobs=1", "--seed=0", "--cases", cases
        status, output = cli("verify", entry.id, "--toolchain", python, *flags)
        return status, output.splitlines()[-1], json.loads(report.read_text())

    return run


def test_a_whole_fix_passes(verify, finding, tmp_path):
    entry = Corpus(tmp_path).add(replace(finding, other_modes={Mode.GPU: Result.FAILS}))
    status, answer, results = verify(entry, sys.executable, 1)
    assert (status, results["fixed"], results["fresh"]["passes"]) == (0, True, 1)
    assert answer.endswith(f"left out {entry.id} in gpu mode")


def test_a_row_that_still_fails_is_named(verify, finding, patched_toolchain, tmp_path):
    rows = Row("dtype f32", "f16", Result.FAILS), Row("TM", "4", Result.FAILS)
    corpus = Corpus(tmp_path)
    entry = corpus.add(replace(finding, neighbours=rows))
    corpus.add(replace(finding, mode=Mode.GPU, arch="sm_90", duplicate_of=entry.id))
    partial = patched_toolchain(PLANTED.format(condition="x.dtype is not Float32"))
    status, answer, results = verify(entry, partial, 1)
    assert (status, answer.startswith(f"not fixed: {entry.id} with dtype f32 f16")) == (1, True)
    outcomes = [row["outcome"] for row in results["recorded"]]
    assert outcomes == ["passes", "still fails", "passes", "not run"]


def test_what_the_neighbourhood_shows_becomes_a_variant(
    verify, finding, patched_toolchain, tmp_path
):
    entry = Corpus(tmp_path).add(finding)
    partial = patched_toolchain(PLANTED.format(condition="x.dtype is not Float32"))
    status, _, results = verify(entry, partial, 40)
    (left,) = readable_variants(entry)
    assert (status, results["recorded"][0]["outcome"]) == (1, "passes")
    assert "mul" in left.features
    assert Path(results["examined"][-1]["repro"]).is_file()


@pytest.mark.parametrize(
    ("own", "row", "fresh", "is_fixed"),
    [
        (Standing.PASSES, Standing.OTHER_BUG, 1, True),
        (Standing.OTHER_BUG, Standing.PASSES, 1, False),
        (Standing.PASSES, Standing.NOT_RUN, 1, False),
        (Standing.PASSES, Standing.PASSES, 0, False),
    ],
)
def test_only_what_ran_counts_as_fixed(own, row, fresh, is_fixed):
    results = Verification([Checked("own", own), Checked("row", row)])
    results.fresh[Standing.PASSES] = fresh
    assert results.is_fixed is is_fixed


def test_the_rows_of_an_old_record_can_be_made_again():
    finding = Corpus(Path(__file__).with_name("format-3")).entry("d5f5d8b9").finding
    cases = list(recorded_cases("entry", finding))
    assert not any(case.is_lost for case in cases)
    assert {case.finding.program.threads for case in cases} == {48, 64, 96, 128, 256}


@pytest.mark.parametrize(
    ("name", "id_", "is_left_over"),
    [("upper-bound", "c4b0b83c", True), ("another-product", "640e521c", False)],
)
def test_a_vague_message_blames_a_fix_only_with_the_trigger(name, id_, is_left_over):
    """Both came up in the neighbourhood of a fix, with the message of the bug that it was for."""
    shrunk = casefile.read(Path(__file__).with_name("left-over") / f"{name}.json")
    bug = Bug([Corpus(BASELINE).entry(id_).finding])
    assert bug.shows_as(shrunk.verdict)
    assert math.isfinite(bug.distance_to(shrunk)) is is_left_over


@pytest.mark.parametrize(("id_", "mode"), [("80f82509", Mode.COMPILE), ("3b7da327", Mode.RETARGET)])
def test_a_row_for_another_architecture_is_retargeted_only_if_its_family_can_be(id_, mode):
    row = Row("architecture", "sm_80", Result.FAILS)
    finding = replace(Corpus(BASELINE).entry(id_).finding, neighbours=(row,))
    assert [case.finding.mode for case in recorded_cases(id_, finding)] == [finding.mode, mode]
