"""Folders that are no corpus, that cannot be written, or that a killed run left."""

import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from fuzzer.cli.errors import describe
from fuzzer.corpus.store import Corpus
from fuzzer.files import Scratch, clear_abandoned
from fuzzer.search.journal import Journal
from fuzzer.verdicts import UsageError

ROOT = Path(__file__).parents[2]
SAVED = Path(__file__).with_name("format-1")


@pytest.fixture
def corpus(tmp_path):
    return Path(shutil.copytree(SAVED, tmp_path / "art" / "corpus"))


@pytest.mark.parametrize("wrong", ["..", "../..", "warp", "warp/wrong-result-d5f5d8b9"])
@pytest.mark.parametrize("use", [Corpus.read, Corpus.prepare])
def test_a_folder_above_or_inside_a_corpus_names_the_right_one(corpus, wrong, use):
    with pytest.raises(UsageError, match=f"use {corpus}$"):
        use(Corpus((corpus / wrong).resolve()))


def test_merge_refuses_the_folder_of_an_artifact(cli, corpus, tmp_path):
    status, output = cli("merge", corpus.parent, "--corpus", tmp_path / "all")
    assert (status, f"use {corpus}" in output) == (2, True)
    assert Corpus(corpus.parent, beside=[corpus]).read() == ([], [])


def test_an_empty_corpus_is_fine(tmp_path):
    (tmp_path / "warp").mkdir()
    (tmp_path / "notes" / "old").mkdir(parents=True)
    assert Corpus(tmp_path).read() == ([], [])


@pytest.mark.parametrize(
    ("backend", "cause"), [("pallas", "is not one of"), ("warp", "belongs in")]
)
def test_an_entry_outside_the_installed_backends_is_not_ignored(corpus, backend, cause):
    (record,) = (corpus / "warp").rename(corpus / "pallas").glob("*/case.json")
    record.write_text(record.read_text().replace('"warp"', f'"{backend}"'))
    entries, (damaged,) = Corpus(corpus).read()
    assert (entries, cause in str(damaged)) == ([], True)


def test_a_full_disk_is_named(cli, corpus):
    status, output = cli("report", "--corpus", corpus, "--output", "/dev/full")
    assert (status, output) == (2, "error: cannot write /dev/full: No space left on device\n")
    assert f"in the corpus {corpus}" in describe(OSError(errno.EDQUOT, "quota"), corpus)


def test_a_cache_that_cannot_be_written_gets_one_warning(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", os.devnull)
    warnings = []
    journal = Journal(Corpus(tmp_path), warnings.append)
    for _ in range(2):
        journal.record({}, {"cases": 1})
    assert ["cannot keep this run's place in /dev/null/" in text for text in warnings] == [True]


def abandon(prefix, parent):
    """A scratch folder whose process has died."""
    code = (
        "import os, pathlib, sys; from fuzzer.files import Scratch\n"
        "kept = Scratch(sys.argv[1], pathlib.Path(sys.argv[2]))\n"
        "print(kept.name, flush=True); os._exit(0)"
    )
    output = subprocess.check_output([sys.executable, "-c", code, prefix, parent], cwd=ROOT)
    return Path(output.decode().strip())


def test_a_run_clears_only_what_a_dead_run_of_ours_left(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "fuzzer-mine").mkdir()
    linked = abandon("fuzzer-", tmp_path / "elsewhere")
    (tmp_path / "fuzzer-link").symlink_to(linked)
    with Scratch("fuzzer-", tmp_path) as live:
        first = abandon("fuzzer-slot-", tmp_path)
        second = abandon("fuzzer-", tmp_path)
        assert (first.exists(), second.exists(), Path(live).exists()) == (False, True, True)
    assert (linked.exists(), (tmp_path / "fuzzer-mine").exists()) == (True, True)


def test_another_users_folder_stays(tmp_path, monkeypatch):
    folder = abandon("fuzzer-", tmp_path)
    monkeypatch.setattr(os, "getuid", lambda: folder.stat().st_uid + 1)
    clear_abandoned(tmp_path, "fuzzer-")
    assert folder.exists()


def test_a_run_clears_staging_folders(corpus):
    left = [abandon(".staging-", parent) for parent in (corpus, corpus / "warp")]
    (corpus / ".git").mkdir()
    Corpus(corpus).prepare()
    assert [folder.exists() for folder in (*left, corpus / ".git")] == [False, False, True]
