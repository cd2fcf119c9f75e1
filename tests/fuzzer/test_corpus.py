import json
import shutil
from pathlib import Path

import pytest
from msgspec.structs import replace

from fuzzer.corpus import casefile
from fuzzer.corpus.store import Corpus
from fuzzer.findings import Status
from fuzzer.reports.issue import write_issue
from fuzzer.reports.repro import repro_of
from fuzzer.verdicts import Kind, UsageError, Verdict

SAVED = Path(__file__).with_name("format-1")  # never edited: later releases must open it whole
SHIPPED = Path(__file__).parents[2] / "corpus"


@pytest.fixture
def finding():
    return Corpus(SAVED).entry("wrong-result-d5f5d8b9").finding


def loads(text):
    """A field at its default may be there or not."""
    defaults = [("dtype", "i32"), ("padding", "zero"), ("rate", None), ("wrong", None)]
    return json.loads(text, object_pairs_hook=lambda ps: dict(p for p in ps if p not in defaults))


@pytest.mark.parametrize("root", [SAVED, *map(SAVED.with_name, ("format-2", "format-3")), SHIPPED])
def test_saved_corpora_open_whole(root):
    entries, damaged = Corpus(root).read()
    assert not damaged
    assert len(entries) == len(list(root.glob("*/*/case.json"))) > 0
    for entry in entries:
        saved = loads((entry.path / "case.json").read_text())
        read = loads(casefile.encode(entry.finding))
        assert read == read | saved | {
            "format": 4,
            "program": {"family": "tile", **saved["program"]},
        }


def test_an_entry_reads_back_and_is_never_overwritten(tmp_path, finding):
    store = Corpus(tmp_path)
    first, second = store.add(finding), store.add(replace(finding, shrunk=False))
    assert sorted(p.name for p in first.path.iterdir()) == ["case.json", "issue.md", "repro.py"]
    assert store.read() == ([first, second], [])


def test_a_failed_write_leaves_nothing(tmp_path, finding, monkeypatch):
    def full_disk(_):
        raise OSError("No space left on device")

    monkeypatch.setattr(casefile, "encode", full_disk)
    with pytest.raises(OSError, match="No space"):
        Corpus(tmp_path).add(finding)
    assert list((tmp_path / "warp").iterdir()) == []


def test_an_id_may_be_a_path_a_hash_or_in_capitals():
    store = Corpus(SAVED)
    entry = store.entry("wrong-result-d5f5d8b9")
    assert store.entry("D5F5") == store.entry(f"{entry.path}/") == entry
    with pytest.raises(UsageError, match="no entry"):
        store.entry("ffffffffff")


@pytest.fixture
def case_file(tmp_path):
    return Path(shutil.copy(SAVED / "warp/wrong-result-d5f5d8b9/case.json", tmp_path))


def test_a_bom_and_crlf_change_nothing(case_file, finding):
    case_file.write_bytes(b"\xef\xbb\xbf" + case_file.read_bytes().replace(b"\n", b"\r\n"))
    assert casefile.read(case_file) == finding


def nested(text):
    deep = '{"type":"call","op":"neg","args":[' * 5000 + '"t0"' + "]}" * 5000
    return text.replace('"value": "t0"', f'"value": {deep}')


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:200], "truncated"),
        (lambda text: text.replace('"format": 1', '"format": 5'), "format 5"),
        (lambda text: text.replace('"warp"', '"pallas"'), "'pallas' is not one of"),
        (lambda text: text.replace('"t0"', '"t0; import os"'), "matching regex"),
        (lambda text: text.replace('"t0"', '"t0\\n"'), "matching regex"),
        (lambda text: text.replace('"i32"', '"i32)"'), "not a (numeric )?dtype"),
        (lambda text: text.replace('"arch": null', '"arch": "sm_90\\""'), "matching regex"),
        (lambda text: text.replace('"1.20.1"', '"newest"'), "Invalid version"),
        (lambda text: text.replace('"blocks": 1', '"blocks": 10000000'), "blocks"),
        (lambda text: text + " " * casefile.MAX_BYTES, "larger than"),
        (nested, "nested too deeply"),
    ],
)
def test_damage_is_named(case_file, damage, cause):
    case_file.write_text(damage(case_file.read_text()))
    with pytest.raises(casefile.DamagedEntry, match=cause):
        casefile.read(case_file)


def test_compiler_text_cannot_leave_its_fence(finding):
    hostile = replace(finding, verdict=Verdict(Kind.CRASH, "x", "```\n<script>\n```"))
    assert "````text\n```\n<script>\n```\n````" in write_issue(hostile, "pass")


def test_the_record_says_which_releases_have_the_bug(finding):
    fixed = replace(finding, status=Status.FIXED)
    releases = ("1.20.1", "1.21.0", "1.100.0")
    assert [*map(finding.is_expected_on, releases)] == [True, True, True]
    assert [*map(fixed.is_expected_on, releases)] == [True, False, False]
    assert [*map(replace(fixed, fixed_in="1.22").is_expected_on, releases)] == [True, True, False]


@pytest.fixture
def retargeted():
    return Corpus(SAVED.with_name("format-3")).entry("5c1eeedc").finding


def test_a_retargeted_finding_says_so_and_its_repro_launches_natively(retargeted):
    repro = repro_of(retargeted)
    issue = write_issue(retargeted, repro)
    assert "retargeted PTX, not from an sm_121 GPU" in issue
    assert "ptxas makes for sm_121 was not tested" in issue
    assert "| `TK` | 256, 512 | 64, 128 |" in issue
    assert "ct.launch(" in repro
    assert "export_kernel" not in repro


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"axis": "TK"', '"axis": "`|<b>"', "matching regex"),
        (
            '"value": "16",\n  "program"',
            '"value": "16\\nimport os",\n  "program"',
            "matching regex",
        ),
        ('"failures": 100', '"failures": 0', "at least one failure"),
        ('"tool": null', '"tool": "racecheck"', "needs gpu mode"),
        ('"arch": "sm_121"', '"arch": null', "retarget mode needs an `arch`"),
    ],
)
def test_damage_to_what_format_3_added_is_named(tmp_path, retargeted, old, new, cause):
    text = casefile.encode(retargeted)
    assert old in text
    (tmp_path / "case.json").write_text(text.replace(old, new))
    with pytest.raises(casefile.DamagedEntry, match=cause):
        casefile.read(tmp_path / "case.json")


@pytest.mark.parametrize("number", [1, 2, 3])
def test_an_old_record_is_saved_in_the_new_format_and_means_the_same(tmp_path, number):
    store = Corpus(tmp_path)
    for old in Corpus(SAVED.with_name(f"format-{number}")).read()[0]:
        store.update(store.copy(old), lambda finding: finding, reports=False)
        new = store.entry(old.id)
        assert json.loads((new.path / "case.json").read_text())["format"] == 4
        assert new.finding == old.finding
        assert (new.finding.host, new.finding.other_modes) == (None, {})
