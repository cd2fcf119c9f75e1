"""The baseline is read beside a corpus, and never written."""

import shutil
from pathlib import Path

import pytest
from msgspec.structs import replace

from fuzzer.corpus.store import Corpus, readable_variants
from fuzzer.triage.merge import Incoming, merge

SAVED = Path(__file__).with_name("format-3")
ID = "wrong-result-d5f5d8b9"


def contents(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


@pytest.fixture
def corpus(tmp_path):
    baseline = shutil.copytree(SAVED, tmp_path / "baseline")
    before = contents(baseline)
    yield Corpus(tmp_path / "corpus", baseline=baseline, may_be_absent=True)
    assert contents(baseline) == before


def test_reading_makes_no_folder(corpus):
    assert len(corpus.read()[0]) == 3
    assert not corpus.root.exists()


def test_a_changed_entry_is_copied_and_keeps_every_change(corpus):
    shipped = corpus.entry(ID)
    corpus.update(shipped, lambda finding: replace(finding, note="mine"))
    corpus.add_variant(shipped, shipped.finding)
    corpus.update(shipped, lambda finding: replace(finding, fixed_in="99"))
    own = corpus.entry(ID)
    assert own.path == corpus.root / "warp" / ID
    assert own.finding == replace(shipped.finding, note="mine", fixed_in="99")
    assert readable_variants(own) == [shipped.finding]
    assert len(corpus.read()[0]) == 3


def test_a_new_entry_hides_none_of_the_baseline(tmp_path):
    finding = Corpus(SAVED).entry(ID).finding
    Corpus(tmp_path / "baseline").add(finding)
    corpus = Corpus(tmp_path / "corpus", baseline=tmp_path / "baseline")
    corpus.add(finding)
    assert len(corpus.read()[0]) == 2


def test_a_merge_knows_the_baseline(corpus, tmp_path):
    theirs = Corpus(shutil.copytree(SAVED, tmp_path / "theirs"))
    theirs.update(theirs.entry(ID), lambda finding: replace(finding, fixed_in="99"))
    corpus.prepare()
    assert merge(Incoming.read(theirs.root), corpus, print) == []
    assert corpus.entry(ID).finding.fixed_in == "99"


def test_a_checkout_is_its_own_baseline():
    corpus = Corpus(SAVED, baseline=SAVED)
    assert [corpus.is_shipped(entry) for entry in corpus.read()[0]] == [False] * 3


def test_a_named_corpus_is_read_alone_unless_the_baseline_is_asked_for(cli, tmp_path):
    assert cli("show", "6baa8946")[0] == 0
    assert cli("show", "6baa8946", "--corpus", tmp_path)[0] == 2
    assert cli("show", "6baa8946", "--corpus", tmp_path, "--baseline")[0] == 0
