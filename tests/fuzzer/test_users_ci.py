"""JUnit XML, pytest, `compare` and the API, on a real CuTe DSL with bugs planted in it."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from msgspec.structs import replace

from fuzzer import api
from fuzzer.backends.platform import Mode
from fuzzer.corpus.store import Corpus
from fuzzer.findings import Status

ROOT = Path(__file__).parents[2]
CASES = "--backend=cute", "--only=tile,mul", "--without=real", "--cases=1", "--seed=19", "--jobs=1"


@pytest.fixture(scope="module")
def upgrade(cli, buggy, tmp_path_factory):
    """From a sound toolchain to the buggy one, with an empty corpus."""
    corpus = tmp_path_factory.mktemp("corpus")
    report = corpus / "report.json"
    status, output = cli(
        "compare", sys.executable, buggy, *CASES, "--corpus", corpus, "--json", report
    )
    return status, output, json.loads(report.read_text()), Corpus(corpus)


def test_an_unsafe_upgrade_gives_status_1_and_a_shrunk_entry(upgrade):
    status, output, results, corpus = upgrade
    assert (status, "not safe" in output, results["totals"]["fixed"]) == (1, True, 0)
    assert results["totals"]["newly broken"] > 0
    (saved,) = results["findings"]
    assert corpus.entry(saved["id"]).finding.features == {"mul"}


def test_the_way_back_fixes_the_entry_and_the_same_fresh_cases(cli, buggy, upgrade, tmp_path):
    _, _, there, corpus = upgrade
    report = tmp_path / "report.json"
    # `--only` leaves out these other entries.
    both = shutil.copytree(corpus.root, tmp_path / "both")
    shutil.copytree(ROOT / "tests/fuzzer/format-2/cute", both / "cute", dirs_exist_ok=True)
    flags = *CASES, "--corpus", both, "--json", report
    status, output = cli("compare", buggy, sys.executable, *flags)
    back = json.loads(report.read_text())
    assert (status, "too few cases to tell" in output, back["conclusive"]) == (0, True, False)
    assert [entry["change"] for entry in back["entries"]] == ["fixed"]
    assert back["fresh"]["cute"]["fixed"] == there["fresh"]["cute"]["newly broken"]


@pytest.fixture
def mixed(upgrade, tmp_path):
    """A live bug, one whose record says it was fixed, one that needs a GPU and a damaged one."""
    (entry,), corpus = upgrade[3].read()[0], Corpus(tmp_path / "corpus")
    for changes in ({}, {"status": Status.FIXED, "fixed_in": "1.0"}, {"mode": Mode.GPU}):
        corpus.add(replace(entry.finding, **changes))
    (corpus.root / "cute" / "crash-0").mkdir()
    (corpus.root / "cute" / "crash-0" / "case.json").write_text("{")
    return corpus.root


def test_junit_has_one_case_for_each_entry(cli, buggy, mixed, tmp_path):
    report = tmp_path / "junit.xml"
    assert cli("replay", "--corpus", mixed, "--toolchain", buggy, "--junit", report)[0] == 2
    suite = ElementTree.parse(report).find("testsuite")
    assert [suite.get(name) for name in ("tests", "failures", "skipped", "errors")] == [*"4111"]
    assert suite.find("*/failure").get("message").startswith("regressed")


def run_pytest(folder, *arguments):
    environment = os.environ | {"PYTHONPATH": str(ROOT), "CUDA_VISIBLE_DEVICES": ""}
    command = [sys.executable, "-m", "pytest", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def test_pytest_takes_a_known_bug_as_a_strict_expected_failure(buggy, mixed):
    plugin = "-p", "fuzzer.pytest_plugin", mixed
    with_bug = run_pytest(mixed.parent, *plugin, f"--toolchain={buggy}").stdout
    assert "2 failed, 1 skipped, 1 xfailed" in with_bug
    without = run_pytest(mixed.parent, *plugin).stdout
    assert "2 failed, 1 passed, 1 skipped" in without
    assert "XPASS(strict)" in without


def test_the_documented_test_finds_and_shrinks_the_bug(buggy, tmp_path):
    example = re.search("```python\n(.*?)```", (ROOT / "docs/api.md").read_text(), re.DOTALL)[1]
    planted = example.replace('mode="cpu"', f'mode="cpu", toolchain="{buggy}"')
    (tmp_path / "test_mine.py").write_text(planted)
    result = run_pytest(tmp_path, "--hypothesis-seed=0")
    assert "1 failed" in result.stdout
    # Hypothesis draws other cases where `CI` is set, so the tile may have any rank.
    arrays = re.findall(r"cute.make_tensor\(\w+, cute.make_layout\(\((.*?)\)", result.stdout)
    assert {extent for shape in arrays for extent in re.findall(r"\d+", shape)} == {"1"}
    # The multiplication of vectors may be the op itself, or the inner step of a product.
    assert re.search(r"\.store\(.* \* |\.load\(\) \* ", result.stdout)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"backend": "pallas"}, "is not one of"),
        ({"backend": "cute", "mode": "fast"}, "is not one of"),
        ({"backend": "cute", "arch": "hopper"}, "such as sm_90"),
        ({"backend": "cutile", "mode": "cpu"}, "has no cpu mode"),
    ],
)
def test_the_api_names_what_is_wrong(arguments, cause):
    with pytest.raises(api.UsageError, match=cause):
        api.Compiler(**arguments)
