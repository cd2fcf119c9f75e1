"""What is written for people to read: `issue.md`, the HTML page and an entry's status."""

import json
import os
import shutil
import subprocess
from datetime import UTC, datetime
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace

from fuzzer.corpus.store import Corpus
from fuzzer.execution.classify import classify
from fuzzer.execution.runner import wrong_map
from fuzzer.findings import Entry
from fuzzer.reports.html.page import write_page
from fuzzer.reports.issue import write_issue
from fuzzer.verdicts import Kind, Verdict, WrongMap
from oracles.checks import Mismatch

SAVED = Path(__file__).with_name("format-3")
SHIPPED = Path(__file__).parents[2] / "corpus"
HOSTILE = "</pre><script>a</script> ![b](c) `<i>` ``` <img src=x>\n# d"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def all(self, tag):
        return [attributes for name, attributes in self.tags if name == tag]


@pytest.fixture
def entry(tmp_path):
    shutil.copytree(SAVED, tmp_path, dirs_exist_ok=True)
    return Corpus(tmp_path).entry("5c1eeedc")


@pytest.fixture
def hostile(entry):
    verdict = Verdict(Kind.INTERNAL_ERROR, HOSTILE, HOSTILE)
    toolchain = entry.finding.toolchain | {HOSTILE: HOSTILE}
    texts = {"note": HOSTILE, "gpu": HOSTILE, "upstream": "javascript:alert(1)"}
    return replace(entry.finding, verdict=verdict, toolchain=toolchain, **texts)


@pytest.mark.parametrize(
    ("id_", "words"),
    [
        ("5c1eeedc", ["# [BUG]: Wrong", "### Minimum reproducible example", "### CUDA Toolkit"]),
        ("d5f5d8b9", ["### Bug Description", "### System Information", "| Fails | Passes |"]),
        ("23d016e7", ["### Which component has the problem?", "**Expected behavior**", "not run"]),
    ],
)
def test_an_issue_follows_its_upstreams_form(id_, words):
    issue = write_issue(Corpus(SHIPPED).entry(id_).finding, "the_repro()")
    assert [word for word in (*words, "the_repro()") if word not in issue] == []


def test_a_log_keeps_no_folder_or_user_name(monkeypatch):
    monkeypatch.setenv("HOME", "/home/some one")
    log = 'File "/home/some one/env/lib/x.py", line 1, in f\nerror in /tmp/fuzzer-ab/k.cu'
    assert classify((), log, 1).detail == 'File "x.py", line 1, in f\nerror in k.cu'


def test_text_stays_text_in_an_issue(hostile, entry):
    def tags(finding):
        return Page(MarkdownIt().render(write_issue(finding, "pass"))).tags

    assert {tag for tag, _ in tags(hostile)} <= {tag for tag, _ in tags(entry.finding)}
    assert [tag for tag, _ in tags(hostile)].count("h1") == 1


def test_text_stays_text_in_the_page_which_loads_nothing(hostile, entry):
    page = Page(write_page([Entry(entry.path, hostile)], [HOSTILE], None))
    assert not any(map(page.all, ("img", "i", "link", "iframe")))
    assert len(page.all("script")) == 1
    assert all(link["href"].startswith("#") for link in page.all("a"))
    assert HOSTILE in page.text


def test_no_control_character_reaches_a_report(entry):
    text = "a\x00\x1b[2J\x07\r\x7f\x9b\u202eb"
    verdict = Verdict(Kind.INTERNAL_ERROR, text, text)
    texts = dict.fromkeys(("note", "gpu", "upstream"), text)
    toolchain = entry.finding.toolchain | {text: text}
    finding = replace(entry.finding, verdict=verdict, toolchain=toolchain, **texts)
    page = write_page([Entry(entry.path, finding)], [text], None)
    for report in (write_issue(finding, "pass"), page):
        assert report.replace("\n", "").isprintable()
        assert "a??[2J?????b" in report


def test_the_page_takes_the_first_and_the_last_date(entry):
    dates = "0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59-14:00"
    findings = [replace(entry.finding, found=datetime.fromisoformat(date)) for date in dates]
    page = Page(write_page([Entry(Path(str(f.found.year)), f) for f in findings], [], None))
    assert [circle["cx"] for circle in page.all("circle")] == ["0.0", "800.0"]


def test_the_page_draws_the_wrong_elements_the_sizes_and_the_dates(entry):
    verdict = Verdict(Kind.WRONG_RESULT, wrong=WrongMap("out0", (2, 4), ("x.xx", "....")))
    finding = replace(entry.finding, verdict=verdict, found=datetime(2026, 1, 2, tzinfo=UTC))
    page = Page(write_page([Entry(entry.path, finding)], [], None))
    assert {"d": "M0 0H1v1H0zM2 0H4v1H2z"} in page.all("path")
    assert {"TK 256: fails", "TK 128: passes"} <= {cell.get("title") for cell in page.all("td")}
    assert len(page.all("circle")) == 1
    assert "2026-01-02" in page.text
    assert "ct.mma(" in page.text


def test_a_map_of_a_large_array_loses_no_wrong_element():
    wrong = np.zeros((2, 100, 3), bool)
    wrong[1, 99, 2] = True
    rows = wrong_map(Mismatch("out0", "output", 1, (1, 99, 2), 0, 1, wrong)).rows
    assert rows == ("...",) * 49 + ("..x",)


def test_the_report_has_the_coverage_of_the_latest_campaign(cli, tmp_path):
    page, results = tmp_path / "page.html", tmp_path / "results.json"
    flags = "--backend", "cute", "--only", "layout", "--cases", 1, "--seed", 0, "--json", results
    cli(*flags, "--corpus", tmp_path)
    assert cli("report", "--corpus", tmp_path, "--output", page)[0] == 0
    coverage = json.loads(results.read_text())["backends"]["cute"]["coverage"]
    assert len(Page(page.read_text()).all("meter")) == len(coverage)
    results.write_text("[]")
    status, output = cli("report", "--corpus", tmp_path, "--output", page, "--campaign", results)
    assert (status, "is not a campaign's JSON" in output) == (2, True)


@pytest.mark.parametrize(
    ("flags", "record"),
    [
        (["--status", "Won't fix"], {"status": "wont-fix"}),
        (["--fixed-in", "1.10"], {"status": "fixed", "fixed_in": "1.10"}),
        (["--status", "new", "--upstream", ""], {"status": "new", "upstream": None}),
        (["--note", "Two products."], {"status": "reported", "note": "Two products."}),
    ],
)
def test_mark_records_what_became_of_an_entry(cli, entry, tmp_path, flags, record):
    assert cli("mark", entry.id, "--corpus", tmp_path, *flags)[0] == 0
    assert Corpus(tmp_path).entry(entry.id).finding == replace(entry.finding, **record)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("", "give --status"),
        ("--upstream javascript:1", "not an http"),
        ("--fixed-in 1.2", "a fix must come later"),
        ("--fixed-in 2.0 --status new", "does not go with"),
    ],
)
def test_mark_refuses_what_cannot_be(cli, entry, tmp_path, flags, cause):
    status, output = cli("mark", entry.id, "--corpus", tmp_path, *flags.split())
    assert (status, cause in output) == (2, True)
    assert Corpus(tmp_path).entry(entry.id) == entry


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_browser_runs_the_pages_script_and_a_link_opens_a_duplicate(entry, tmp_path):
    duplicate = Entry(Path("twin"), replace(entry.finding, duplicate_of=entry.id))
    (path := tmp_path / "page.html").write_text(write_page([entry, duplicate], [], None))
    flags = ["--headless", "--disable-gpu", "--disable-background-networking", "--no-first-run"]
    flags += ["--disable-quic", "--disable-component-update", "--disable-sync"]
    flags += [f"--user-data-dir={tmp_path / 'browser'}", *["--no-sandbox"] * (os.geteuid() == 0)]
    command = ["chromium", *flags, "--dump-dom", f"{path.as_uri()}#cutile-twin"]
    page = Page(subprocess.run(command, capture_output=True, text=True, check=True).stdout)
    assert "1 of 1 shown" in page.text
    assert ["open" in details for details in page.all("details")] == [True, True]
