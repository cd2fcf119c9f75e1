"""`merge` loses nothing, keeps IDs, and changes nothing the second time."""

import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest
from msgspec.structs import replace

from fuzzer.corpus import casefile
from fuzzer.corpus.store import Corpus, variants_of
from fuzzer.findings import Entry, Release, Rule, Status
from fuzzer.triage.merge import Incoming, merge

SHRUNK = Path(__file__).with_name("shrunk")
FOUND = datetime(2026, 1, 2, tzinfo=UTC)


def shrunk(name, **changes):
    return replace(casefile.read(SHRUNK / f"{name}.json"), **{"found": FOUND} | changes)


def files(corpus):
    paths = (path for path in corpus.root.rglob("*") if path.is_file())
    return {path.relative_to(corpus.root): path.read_bytes() for path in paths}


@pytest.fixture
def ours(tmp_path):
    (tmp_path / "ours").mkdir()
    return Corpus(tmp_path / "ours")


@pytest.fixture
def theirs(tmp_path):
    return Corpus(tmp_path / "theirs")


@pytest.fixture
def merged(ours, theirs):
    """`merged()`: our entries after the merge, which a second one must leave as they are."""

    def run():
        source = files(theirs)
        merge(Incoming.read(theirs.root), ours, print)
        once = files(ours)
        assert merge(Incoming.read(theirs.root), ours, print) == []
        assert (files(ours), files(theirs)) == (once, source)
        entries, damaged = ours.read()
        assert not damaged
        return entries

    return run


def test_a_twin_brings_all_that_it_has(ours, theirs, merged):
    finding = shrunk("integer-maximum")
    rules = [Rule(finding.verdict.kind, name, "tile", None) for name in "ab"]
    own = ours.add(replace(finding, note="ours", rules=(rules[0],), releases={"2": Release.FAILS}))
    facts = {"introduced_in": "1.5", "duplicate_of": "crash-0", "status": Status.REPORTED}
    twin = theirs.add(
        replace(finding, note="theirs", rules=(rules[1],), releases={"1": Release.PASSES}, **facts)
    )
    theirs.add_variant(twin, shrunk("integer-minimum"))
    ours.add_variant(own, shrunk("integer-minimum", note="of the same name"))
    (twin.path / "gdb.log").write_text("frames")
    (entry,) = merged()
    releases = {"1": Release.PASSES, "2": Release.FAILS}
    whole = replace(finding, note="ours\n\ntheirs", rules=tuple(rules), releases=releases, **facts)
    assert entry == Entry(own.path, whole)
    assert {variant.note for variant in variants_of(entry)} == {None, "of the same name"}
    assert len(list(entry.path.glob("variants/*.py"))) == 2
    assert (entry.path / "gdb.log").read_text() == "frames"
    assert "ours theirs" in (entry.path / "issue.md").read_text()


def test_a_record_that_conflicts_is_kept_as_a_variant(ours, theirs, merged):
    ours.add(shrunk("gathered-row", upstream="https://example.com/1"))
    other = theirs.add(shrunk("gathered-row", upstream="https://example.com/2"))
    (entry,) = merged()
    assert entry.finding.upstream == "https://example.com/1"
    assert variants_of(entry) == [other.finding]


@pytest.mark.parametrize("is_ours", [True, False])
def test_the_shrunk_twin_wins_under_the_same_id(ours, theirs, merged, is_ours):
    early, late = shrunk("integer-maximum", shrunk=False, note="mine"), shrunk("integer-minimum")
    ids = {corpus.add(early).id for corpus in (ours, theirs)}
    finished = ours if is_ours else theirs
    finished.rewrite(Entry(finished.read()[0][0].path, late))
    (entry,) = merged()
    assert ({entry.id}, entry.finding) == (ids, replace(late, note="mine"))
    assert variants_of(entry) == [early]


def test_a_duplicate_becomes_a_variant_under_its_id(ours, theirs, merged):
    own, other = ours.add(shrunk("integer-maximum")), theirs.add(shrunk("integer-minimum"))
    assert [entry.id for entry in merged()] == [own.id]
    assert casefile.read(own.path / "variants" / f"{other.id}.json") == other.finding


def test_what_someone_wrote_about_keeps_its_entry(ours, theirs, merged):
    own = ours.add(shrunk("integer-maximum"))
    other = theirs.add(shrunk("integer-minimum", note="mine"))
    assert {entry.id for entry in merged()} == {own.id, other.id}


def test_what_a_source_holds_apart_stays_apart(ours, theirs, merged):
    for name in ("integer-maximum", "integer-maximum", "integer-minimum"):
        theirs.add(shrunk(name))
    merged()
    assert files(ours) == files(theirs)


def test_a_duplicate_follows_its_original_to_another_id(ours, theirs, merged):
    own, original = (corpus.add(shrunk("gathered-row")) for corpus in (ours, theirs))
    own.path.rename(own.path.with_name("renamed"))
    duplicate = theirs.add(shrunk("get-of-a-swizzle", duplicate_of=original.id))
    assert len(merged()) == 2
    assert ours.entry(duplicate.id).finding.duplicate_of == "renamed"


def test_pending_findings_and_loose_files_come_too(ours, theirs, merged):
    waiting = shrunk("gathered-row", shrunk=False)
    loose = {"unexamined/a.json": "1", "refusals/b.json": "2", "refusals/b.py": "3"}
    for name, text in (loose | {".pending/c.json": casefile.encode(waiting)}).items():
        (theirs.root / name).parent.mkdir(parents=True, exist_ok=True)
        (theirs.root / name).write_text(text)
    shutil.copytree(theirs.root / "unexamined", ours.root / "unexamined")
    (ours.root / "unexamined/a.json").write_text("ours")
    assert [entry.finding for entry in merged()] == [waiting]
    assert [(ours.root / name).read_text() for name in loose] == ["ours", "2", "3"]
