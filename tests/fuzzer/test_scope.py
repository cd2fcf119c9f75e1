"""`--only`, `--without`, what an older release lacks, and the coverage that a run reports."""

import itertools
import json
from dataclasses import replace
from pathlib import Path

import pytest
from packaging.version import Version

from fuzzer import options
from fuzzer.backends.platform import Mode
from fuzzer.backends.registry import BACKENDS, families, family_of
from fuzzer.corpus.store import Corpus
from fuzzer.search.scope import Scope, catalogue, names_of, vocabulary
from fuzzer.verdicts import UsageError


def covered(scope, platform, count=15):
    cases = (scope.draw(platform, 0, index).case for index in range(count))
    return [family_of(case, platform).covered(case) for case in cases]


@pytest.fixture
def platform(tiles):
    return tiles("cutile").platform


def test_features_of_one_group_are_alternatives_and_groups_combine(platform):
    scope = Scope.parse(["u8", "bf16", "while", "cumsum"], [], catalogue([platform]))
    cases = covered(scope, platform, 4)
    assert all({"while", "cumsum"} <= case and {"u8", "bf16"} & case for case in cases)
    assert {"u8", "bf16"} <= set().union(*cases)


def test_without_keeps_a_feature_out(platform):
    common = ["for", "mma", "f32", "ragged", "mul"]
    assert set(common) <= set().union(*covered(Scope(), platform))
    scope = Scope.parse([], common, catalogue([platform]))
    assert set().union(*covered(scope, platform)).isdisjoint(common)


@pytest.mark.parametrize(
    ("only", "without", "message"),
    [(["gahter"], [], "did you mean gather"), (["mma"], ["mma"], "in both")],
)
def test_a_bad_selection_is_named(platform, only, without, message):
    with pytest.raises(UsageError, match=message):
        Scope.parse(only, without, catalogue([platform]))


def test_an_older_release_or_gpu_is_not_given_what_it_lacks(platform):
    old = replace(platform, release=Version("1.5.0"), arch="sm_80")
    absent = families(old)[0].absent
    assert {"break", "wrap-add", "e4m3"} <= absent
    assert absent.isdisjoint(name for names in catalogue([old]).values() for name in names)
    assert set().union(*covered(Scope(), old, 40)).isdisjoint(absent)


@pytest.mark.parametrize("name", BACKENDS)
def test_release_and_architecture_limits_name_real_features(tiles, name):
    backend = BACKENDS[name]
    newest = itertools.product(backend.modes, ("sm_100", "sm_120"))
    platforms = [replace(tiles(name, mode).platform, arch=arch) for mode, arch in newest]
    known = {feature for names in catalogue(platforms).values() for feature in names}
    assert {*tiles(name).since, *tiles(name).least_arch} - known == set()


def test_a_feature_has_one_group(tiles):
    platforms = [
        replace(tiles(name, Mode.COMPILE).platform, arch=arch)
        for name in BACKENDS
        for arch in ("sm_90", "sm_100")
    ]
    names = [name for group in vocabulary(platforms).values() for name in group]
    assert {name for name in names if names.count(name) > 1} == set()


def assert_its_words_select(family, case, known):
    """Each word of the case's signature is accepted as it stands, and the case has that name."""
    names = names_of(family, case) | {family.name}
    for word in family.features(case) or ["copy"]:
        if f"{family.name}/{word}" in family.words:
            assert Scope.parse([word], [], known).only == ((word,),)
            word = f"{family.name}/{word}"
        for text in (word, word.replace(" ", "-")):
            (name,) = Scope.parse([], options.features(text), known).without
            assert name in names


def test_every_word_of_the_corpus_is_a_feature():
    for entry in Corpus(Path(__file__).parents[2] / "corpus").read()[0]:
        family = entry.finding.family
        assert_its_words_select(family, entry.finding.program, vocabulary([family.platform]))


@pytest.mark.parametrize("name", BACKENDS)
def test_every_word_of_drawn_cases_is_a_feature(tiles, drawn, name):
    platform = tiles(name).platform
    known = vocabulary([platform])
    for family in families(platform):
        scope = Scope(((family.name,),))
        others = (scope.draw(platform, 0, index).case for index in range(10))
        for case in drawn(name, 8) if family.name == "tile" else others:
            assert_its_words_select(family, case, known)


@pytest.mark.parametrize(
    ("family_name", "word"),
    [
        *(("tile", word) for word in ("loop", "branch", "rebinding", "ragged edge")),
        *(("tile", word) for word in ("mul in place", "ptxas-O1")),
        *(("layout", word) for word in ("run-time", "static", "divide", "product", "inverse")),
        *(("layout", f"layout/{word}") for word in ("slice", "filter", "append")),
        *(("gemm", word) for word in ("narrow-factors", "gemm/cast")),
    ],
)
def test_a_word_means_what_it_does_in_a_signature(tiles, family_name, word):
    platform, names = tiles("cute").platform, options.features(word)
    known = vocabulary([platform])
    for only, without in ((names, []), ([], names)):
        drawn = Scope.parse([family_name, *only], without, known).draw(platform, 0, 0)
        assert (word.rpartition("/")[2] in drawn.family.features(drawn.case)) == bool(only)


def test_the_words_of_a_signature_must_all_be_met(tiles):
    platform = tiles("cute").platform
    known, words = vocabulary([platform]), options.features("divide, inverse, static")
    drawn = Scope.parse(words, [], known).draw(platform, 0, 0)
    assert set(words) <= drawn.family.features(drawn.case)
    assert Scope.parse(["loop"], ["for"], known).families(platform) == []
    assert Scope.parse(["tile", "for"], ["loop"], known).families(platform) == []


def test_a_run_reports_what_it_covered_and_what_it_never_reached(cli, tmp_path):
    report = tmp_path / "report.json"
    flags = "--backend", "cutile", "--arch", "SM_90a", "--cases", 2, "--seed", 0, "--jobs", 1
    _, output = cli(
        *flags,
        "--only",
        "While,i8",
        "--without",
        "mma,real,large,extract",
        "--json",
        report,
        "--coverage",
    )
    coverage = json.loads(report.read_text())["backends"]["cutile"]["coverage"]
    assert (coverage["control"]["while"], coverage["op"]["mma"]) == (2, 0)
    assert {"op", "dtype", "shape", "control", "aliasing"} <= set(coverage)
    assert "covered dtype: " in output
    assert "; never " in output


def test_a_backend_that_lacks_the_feature_is_refused(cli):
    status, output = cli("--backend", "cutile", "--only", "cholesky")
    assert (status, "no case here meets --only" in output) == (2, True)
    listed = cli("features", "--backend", "warp")[1]
    assert "cholesky" in listed
    assert "signature: loop, branch, rebinding, ragged-edge, copy" in listed
