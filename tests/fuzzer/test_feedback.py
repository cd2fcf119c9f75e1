"""What a guide learns from the outcomes that a test gives it, and how that is kept."""

import random
from collections import Counter
from types import SimpleNamespace

import pytest
from packaging.version import Version

from fuzzer.backends.platform import Mode, Platform
from fuzzer.backends.registry import BACKENDS, families
from fuzzer.corpus.feedback import MAX_BYTES, FamilyRecord, Feedback, FeedbackFolder
from fuzzer.corpus.store import Corpus
from fuzzer.search.guide import Guide
from fuzzer.search.guided import Guides
from fuzzer.search.scope import Aim, Scope
from fuzzer.search.sources import Outcome
from fuzzer.triage.merge import Incoming, merge
from fuzzer.verdicts import Kind, Verdict

NAMES = [f"op{number}" for number in range(200)]
WARP = Platform("warp", Mode.CPU, None, Version("99"))


def family(name):
    return SimpleNamespace(name=name, weight=1, catalogue=lambda: {"op": NAMES}, covered=frozenset)


A, B = family("a"), family("b")


def ran(guide, *features, family=A, kind=Kind.PASS, seconds=1.0, aimed=()):
    guide.ran(family, set(aimed), Outcome(None, Verdict(kind), seconds, frozenset(features)))


def aims(guide, *among, banned=()):
    return [guide.aim(among or [A], set(banned), random.Random(seed)) for seed in range(600)]


def favoured(guide):
    return Counter(name for aim in aims(guide) for name in aim.features)


def bug(*features, family=A):
    return SimpleNamespace(family=family, program=features, shrunk=True, new_id=str(features))


@pytest.fixture
def guide():
    """One that has seen each feature once."""
    guide = Guide(Feedback())
    for name in NAMES:
        ran(guide, name)
    return guide


def test_the_feature_that_has_run_least_is_favoured(guide):
    for _ in range(10):
        ran(guide, *NAMES[1:])
    (first, most), (_, next_most) = favoured(guide).most_common(2)
    assert first == "op0"
    assert most > 4 * next_most


def test_a_feature_that_never_comes_is_given_up(guide):
    for _ in range(20):
        ran(guide, aimed=["op0"])
    counts = favoured(guide)
    assert counts["op0"] < counts["op1"] / 5


@pytest.mark.parametrize("kind", [Kind.WRONG_RESULT, Kind.REJECTED])
def test_a_case_that_does_not_pass_costs_its_features_more(guide, kind):
    ran(guide, *NAMES[:100], kind=kind)
    ran(guide, *NAMES[100:])
    counts = favoured(guide)
    assert sum(counts[name] for name in NAMES[:100]) < counts.total() / 3


def test_a_bugs_features_are_favoured(guide):
    for other in "xyz":
        guide.know(bug("op7", other), is_new=False)
    assert favoured(guide).most_common(1)[0][0] == "op7"


def test_a_feature_brings_what_has_always_come_with_it():
    guide = Guide(Feedback())
    for _ in range(50):
        ran(guide, *NAMES[4:])
    ran(guide, "op0", "op1", "op2", "op4")
    ran(guide, "op0", "op1", "op3", "op4")
    alone = [aim for aim in aims(guide, banned=NAMES[1:]) if aim.features]
    assert {aim.companions for aim in alone} == {frozenset()}
    chosen = [aim for aim in aims(guide, banned=NAMES[2:]) if aim.features == {"op0", "op1"}]
    assert {aim.companions for aim in chosen} == {frozenset({"op0", "op1"})}
    assert guide.feedback.families["a"].features["op0"].companions == ["op1", "op4"]


def test_families_share_time_until_one_gives_more_bugs():
    def time_of_a_over_b():
        cases = Counter(aim.family for aim in aims(guide, A, B))
        return cases["a"] * 4 / cases["b"]

    guide = Guide(Feedback())
    for _ in range(100):
        ran(guide, seconds=4)
        for _ in range(4):
            ran(guide, family=B)
    assert time_of_a_over_b() == pytest.approx(1, abs=0.3)
    for number in range(100):
        guide.know(bug(str(number)), is_new=True)
    assert 4 < time_of_a_over_b() < 9


def test_a_family_pays_for_the_triage_of_its_failures():
    guide = Guide(Feedback())
    for count in range(200):
        ran(guide, seconds=0.1, kind=Kind.PASS if count % 10 else Kind.CRASH)
        ran(guide, seconds=0.1, family=B)
    cases = Counter(aim.family for aim in aims(guide, A, B))
    assert cases["b"] > 4 * cases["a"]


def test_old_figures_fade(guide):
    guide.feedback.families["a"].cases = 19_999
    ran(guide, "op0")
    record = guide.feedback.families["a"]
    assert (record.cases, record.features["op0"].seconds) == (10_000, 1)
    assert guide.feedback.cases == 201


def test_an_aim_makes_its_features_likely_and_keeps_to_without():
    (scalars,) = (each for each in families(WARP) if each.name == "scalar")
    scope, aim = Scope(without=frozenset({"while"})), Aim("scalar", frozenset({"while", "break"}))

    def count(aim):
        cases = (scope.draw_at(aim, WARP, 0, index).case for index in range(12))
        return Counter(name for case in cases for name in scalars.covered(case))

    aimed = count(aim)
    assert aimed["while"] == 0
    assert aimed["break"] > count(Aim("scalar"))["break"]


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_most_that_can_be_learnt_fits_its_file(backend, tmp_path):
    guide = Guide(Feedback())
    for mode in BACKENDS[backend].modes:
        for each in families(Platform(backend, mode, "sm_100", Version("99"))):
            names = [name for group in each.catalogue().values() for name in group]
            ran(guide, *names, family=each, seconds=12345.678)
    FeedbackFolder(tmp_path).write(backend, guide.feedback)
    assert (tmp_path / f"feedback/{backend}.json").stat().st_size < MAX_BYTES / 2
    assert FeedbackFolder(tmp_path).read(backend) == guide.feedback


@pytest.mark.parametrize(
    ("contents", "cases"),
    [
        (b'\xef\xbb\xbf{\r\n"cases": 3, "later": 1}\r\n', 3),
        (b'{"cases": 3', 0),
        (b'{"cases": 3, "families": {"a": {"seconds": -1}}}', 0),
        ('{"cases": 3}'.encode("utf-16"), 0),
        (b'{"cases": 3, "deep": ' + b"[" * 100_000, 0),
        (b'{"cases": 3}' + b" " * MAX_BYTES, 0),
    ],
    ids=["bom", "cut", "negative", "utf-16", "deep", "large"],
)
def test_a_damaged_file_costs_only_what_was_learnt(tmp_path, contents, cases):
    (tmp_path / "feedback").mkdir()
    (tmp_path / "feedback/warp.json").write_bytes(contents)
    warnings = []
    assert Guides(FeedbackFolder(tmp_path), warnings.append)["warp"].feedback.cases == cases
    assert ["warp.json" in warning for warning in warnings] == ([] if cases else [True])


def test_a_folder_that_cannot_be_written_gives_one_warning(tmp_path):
    warnings = []
    guides = Guides(FeedbackFolder(tmp_path), warnings.append)
    ran(guides["warp"], "op0")
    (tmp_path / "feedback").touch()
    guides.save()
    guides.save()
    assert ["cannot keep the feedback" in warning for warning in warnings] == [True]


def test_merge_takes_the_feedback_that_rests_on_more_cases(tmp_path):
    ours, theirs = FeedbackFolder(tmp_path / "ours"), FeedbackFolder(tmp_path / "theirs")
    for folder, counts in ((ours, {"warp": 5, "cute": 9}), (theirs, {"warp": 7, "cute": 8})):
        folder.path.parent.mkdir()
        for name, count in counts.items():
            folder.write(name, Feedback(count, {"tile": FamilyRecord(cases=count)}))
    merge(Incoming.read(tmp_path / "theirs"), Corpus(tmp_path / "ours"), print)
    assert [ours.read(name).families["tile"].cases for name in ("warp", "cute")] == [7, 9]
