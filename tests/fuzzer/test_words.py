"""A finding in words: its title, its first paragraph, and the list of bugs that they make."""

import re
from collections import Counter
from pathlib import Path

import pytest
from msgspec.structs import replace
from packaging.version import Version

from fuzzer.backends.description import Vocabulary, Wording
from fuzzer.backends.family import Family
from fuzzer.backends.platform import Mode, Platform
from fuzzer.backends.registry import BACKENDS, families
from fuzzer.corpus.store import Corpus
from fuzzer.findings import Entry, Release, Result
from fuzzer.reports.bugs import bugs_of
from fuzzer.reports.issue import write_issue
from fuzzer.reports.opening import opening
from fuzzer.reports.pattern import wrong_elements
from fuzzer.reports.releases import affected
from fuzzer.reports.title import title
from fuzzer.verdicts import Kind, Rate, Verdict, WrongMap
from strategies.driver import draw
from strategies.swarm import Selection

SHIPPED = Path(__file__).parents[2] / "corpus"


def saved(number, id_):
    return Corpus(Path(__file__).with_name(f"format-{number}")).entry(id_).finding


@pytest.fixture(scope="module")
def entries():
    return Corpus(SHIPPED).read()[0]


def test_no_two_shipped_titles_are_alike_and_none_has_the_fuzzers_own_names(entries):
    titles = Counter(title(entry.finding) for entry in entries)
    assert [text for text, count in titles.items() if count > 1] == []
    jargon = re.compile(r"\w/\w|in-place|rebinding|\biota\b|\bNone\b|\b[fiu](8|16|32|64)\b")
    assert [text for text in titles if jargon.search(re.sub("`.*?`", "", text))] == []


def test_a_report_says_what_is_wrong_when_and_what_avoids_it():
    finding = saved(3, "5c1eeedc")
    assert title(finding) == (
        "Wrong result from `ct.mma` of (32, 256) by (256, 16) float16 tiles, with an accumulator"
        " that two products share, on sm_120 and sm_121"
    )
    words = "fails for sm_120 and sm_121", "`TK` = 64 or 128", "`num_ctas=2`", "retargeted PTX"
    assert [word for word in words if word not in opening(finding)] == []


def test_a_record_without_a_table_claims_nothing_of_one():
    text = opening(replace(saved(3, "5c1eeedc"), neighbours=(), releases={}))
    assert not re.search("passes|avoid|every", text)
    assert text.endswith("It fails on cuda-tile 1.9.0, the only release that was tried.")


def test_an_old_record_says_what_it_lacks():
    issue = write_issue(saved(3, "5c1eeedc"), "pass")
    assert "OS: not recorded\nPython: not recorded" in issue
    assert "### CUDA Toolkit Version\n\nnot recorded" in issue


@pytest.mark.parametrize(
    ("others", "words"),
    [
        ({}, "only with experimental CPU blocks: it was not run on a GPU"),
        ({Mode.GPU: Result.PASSES}, "it passed on a GPU"),
        ({Mode.COMPILE: Result.PASSES}, "it compiles for a GPU, and was not run on one"),
    ],
)
def test_a_report_says_where_a_failure_has_not_been_seen(others, words):
    assert words in opening(replace(saved(1, "d5f5d8b9"), other_modes=others))


@pytest.mark.parametrize(
    ("count", "shape", "rows", "words"),
    [
        (4, (2, 4), ("....", "xxxx"), "4 are wrong, namely row 1."),
        (2, (2, 4), ("x...", ".x.."), "2 are wrong, all within columns 0 to 1."),
        (2, (2, 4), ("x...", "...x"), "2 are wrong. The first"),
        (3, (128,), ("." * 32 + "xx" + "." * 30,), "3 are wrong, all within elements 64 to 67."),
        (8, (2, 4), ("xxxx", "xxxx"), "All 8 elements of `out0` are wrong"),
        (2, (2, 4), ("....", "...."), "2 are wrong. The first"),
    ],
)
def test_the_wrong_elements_are_placed_no_closer_than_the_map_shows(count, shape, rows, words):
    detail = f"{count} wrong in out0 (output); at [1, 0] expected 1.0, got 2.0"
    verdict = Verdict(Kind.WRONG_RESULT, "", detail, Rate(3, 100), WrongMap("out0", shape, rows))
    assert words in wrong_elements(verdict)
    assert "in 3 of 100 launches" in wrong_elements(verdict)


def test_releases_are_named_for_the_dsl_and_its_assembler():
    passes, fails = Release.PASSES, Release.FAILS
    finding = replace(
        saved(3, "5c1eeedc"),
        releases={"1.3.0": Release.SKIPPED, "1.5.0": fails, "1.9.0": fails},
        assembler_releases={"13.3.36": passes, "13.5.37": fails},
    )
    assert affected(finding) == (
        "It fails on cuda-tile 1.5.0 and 1.9.0, and no release is known to pass."
        " It fails on nvidia-cuda-tileiras 13.5.37, and passes on 13.3.36."
    )


def test_a_function_is_named_only_if_the_kernel_calls_it():
    vocabulary = Vocabulary({"amin": "dsl.min"}, calls=("dsl.{}",))
    assert Wording(vocabulary, "dsl.min(x) + dsl.erf(x)")("amin/new") == "`dsl.min` (new form)"
    assert Wording(vocabulary, "dsl.min(x) + dsl.erf(x)")("erf") == "`dsl.erf`"
    assert Wording(vocabulary, "dsl.minimum(x)")("amin") == "a minimum"


@pytest.mark.parametrize(
    ("form", "source", "words"),
    [
        ("sin/sincos", "dsl.sincos(t0)[0]", "`dsl.sincos`"),
        ("cast/method", "t0.astype(x)", "a cast through `.astype`"),
        ("add/exact", "dsl.f(t0, rounding=1)", "`+` with `rounding`"),
        ("add/literal", "t0 + 1", "`+` with a Python literal"),
    ],
)
def test_a_form_is_named_by_what_it_brings_into_the_source(form, source, words):
    assert Wording(Vocabulary(), source, plainer=lambda _: "dsl.f(t0)")(form) == words


def test_a_refusal_is_called_valid_only_with_a_reason():
    refused = replace(saved(1, "d5f5d8b9"), verdict=Verdict(Kind.REJECTED, "no"))
    assert title(refused).startswith("Refused: ")
    assert title(replace(refused, valid_because="The guide.")).startswith("Valid code is refused")


@pytest.mark.parametrize("backend", BACKENDS)
def test_any_case_has_a_description(backend):
    """A shrink may end at any point, so a case of any size may need one."""
    for family in families(Platform(backend, Mode.COMPILE, "sm_100", Version("99"))):
        for index in range(3):
            case, _ = draw(family.strategy(Selection()), f"words {index}", lambda _: True)
            word = Wording(BACKENDS[backend].vocabulary, family.emit(case).body, "out0")
            assert family.describe(case, word).subject
            assert Family.describe(family, case, word).subject.startswith("a ")


def test_duplicates_fold_into_their_bug_through_chains_but_not_circles():
    links = {"a": None, "b": "a", "c": "b", "d": "gone", "e": "f", "f": "e"}
    finding = saved(3, "5c1eeedc")
    bugs = bugs_of([Entry(Path(id_), replace(finding, duplicate_of=links[id_])) for id_ in links])
    assert ["".join(entry.id for entry in bug.entries) for bug in bugs] == ["abc", "d", "e", "f"]


def test_list_has_a_line_for_each_bug_and_takes_filters(cli):
    flags = ["--backend", "warp", "--kind", "wrong-result", "--status", "new", "--search"]
    status, output = cli("list", "--corpus", SHIPPED, *flags, "TILE_ASSIGN 53b44425")
    _, line, count = output.splitlines()
    assert (status, line.split()[0], count[:5]) == (0, "wrong-result-2c6a8e0f", "1 of ")
    assert re.search(r"`wp.tile_assign`.*\(also .*wrong-result-53b44425", line)
