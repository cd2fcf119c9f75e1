"""The whole job, on a real CuTe DSL in which vector multiplication has been made to add."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from msgspec.structs import replace

from fuzzer.backends.platform import Mode
from fuzzer.backends.registry import trial_of
from fuzzer.corpus.store import Corpus
from fuzzer.execution import toolchains
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.runner import Runner
from fuzzer.execution.target import make_target
from fuzzer.findings import Entry, Result, Status
from fuzzer.reduce.investigate import investigate
from fuzzer.search.scope import Scope
from fuzzer.verdicts import Kind, Verdict
from strategies.tile.ir import walk


@pytest.fixture(scope="module")
def campaign(cli, buggy, tmp_path_factory):
    def run(corpus):
        report = corpus / "report.json"
        flags = "--backend=cute", "--only=tile,mul", "--without=real", "--cases=2", "--seed=12"
        flags += ("--jobs=1",)
        status, _ = cli(*flags, "--json", report, "--toolchain", buggy, "--corpus", corpus)
        return status, json.loads(report.read_text())

    corpus = tmp_path_factory.mktemp("corpus")
    return run, corpus, *run(corpus)


@pytest.fixture
def entry(campaign, tmp_path):
    """The first wrong result, alone in a corpus of its own."""
    path = Path(next(f["path"] for f in campaign[3]["findings"] if f["kind"] == "wrong-result"))
    shutil.copytree(path, tmp_path / "cute" / path.name)
    return Corpus(tmp_path).entry(path.name)


def test_the_bug_is_found_and_shrunk_and_the_run_goes_on(campaign, entry):
    _, _, status, results = campaign
    assert (status, results["cases"]) == (1, 2)
    assert {"id", "backend", "mode", "kind", "signature", "path", "first_seen_s"} <= set(
        results["findings"][0]
    )
    program = entry.finding.program
    assert entry.finding.shrunk
    assert len(list(walk.statements(program.body))) <= 4
    assert {extent for _, extent in program.dims} == {1}


def test_the_entry_says_what_fails_and_what_passes(cli, entry, tmp_path):
    table = entry.finding.table
    assert table["without"][Result.PASSES] == ["mul"]
    assert "f16" in table["dtype f32"][Result.FAILS]
    assert "| without |  | `*` |" in (entry.path / "issue.md").read_text()
    assert "passes: mul" in cli("show", entry.id, "--corpus", tmp_path)[1]


def test_a_second_campaign_finds_nothing_new(campaign):
    run, corpus, _, first = campaign
    status, second = run(corpus)
    assert (status, second["findings"]) == (0, [])
    assert {f["id"] for f in second["known"]} <= {f["id"] for f in first["findings"]}
    assert second["known"]


def test_the_repro_fails_only_where_the_bug_is(entry, buggy):
    def run(python):
        return subprocess.run([python, entry.path / "repro.py"], capture_output=True, text=True)

    failed = run(buggy)
    assert failed.returncode == 1
    assert failed.stdout.startswith("nvidia-cutlass-dsl ")
    assert all(word in failed.stderr for word in ("ACTUAL", "DESIRED"))
    assert run(sys.executable).returncode == 0


@pytest.mark.parametrize(
    ("record", "planted", "status", "words"),
    [
        ({}, True, 0, "still fails;"),
        ({}, False, 1, "fixed (differs"),
        ({"status": Status.FIXED, "fixed_in": "1.0"}, False, 0, "fixed;"),
        ({"status": Status.FIXED, "fixed_in": "1.0"}, True, 1, "regressed"),
        ({"mode": Mode.GPU}, False, 0, "skipped; no GPU found"),
    ],
)
def test_replay(cli, entry, buggy, tmp_path, record, planted, status, words):
    Corpus(tmp_path).rewrite(Entry(entry.path, replace(entry.finding, **record)))
    result = cli("replay", "--corpus", tmp_path, *["--toolchain", buggy] * planted)
    assert result[0] == status
    assert words in result[1]


def test_a_damaged_entry_does_not_stop_the_others(cli, entry, buggy, tmp_path):
    (tmp_path / "cute" / "crash-00000000").mkdir()
    status, output = cli("replay", "--corpus", tmp_path, "--toolchain", buggy)
    assert status == 2
    assert "crash-00000000/case.json: No such file" in output
    assert f"{entry.id}: still fails" in output


def test_list_and_show(cli, entry, tmp_path):
    assert entry.id in cli("list", "--corpus", tmp_path)[1]
    assert "def kernel(" in cli("show", entry.id, "--corpus", tmp_path)[1]


def test_an_unfinished_shrink_is_saved_as_such_and_resumed(cli, buggy, tmp_path):
    target = make_target("cute", toolchains.resolve(buggy), Mode.CPU, None)
    scope = Scope((("tile",), ("mul",)), frozenset({"real"}))
    with Runner() as runner:
        for index in range(20):
            program = scope.draw(target.platform, 19, index).case
            if (
                verdict := runner.run(target, trial_of(program, target.platform), Deadline())
            ).kind is Kind.WRONG_RESULT:
                break
        finding = investigate(runner, target, program, verdict, Deadline(), shrink_limit_s=0)
    assert (finding.shrunk, finding.program) == (False, program)
    entry = Corpus(tmp_path).add(replace(finding, upstream="https://example.com/1"))
    assert cli("shrink", entry.id, "--corpus", tmp_path, "--toolchain", buggy)[0] == 0
    resumed = Corpus(tmp_path).entry(entry.id).finding
    assert (resumed.shrunk, resumed.upstream) == (True, "https://example.com/1")
    assert len(list(walk.statements(resumed.program.body))) <= 4


def test_a_failure_that_a_fresh_process_does_not_repeat_is_dropped(entry):
    target = make_target("cute", toolchains.resolve(None), Mode.CPU, None)
    claimed = Verdict(Kind.WRONG_RESULT, "wrong output")
    with Runner() as runner:
        assert investigate(runner, target, entry.finding.program, claimed, Deadline()) is None
