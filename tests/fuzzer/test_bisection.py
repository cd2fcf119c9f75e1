"""`.ci/run` also bisects a real bug through real releases."""

from pathlib import Path

import pytest
from msgspec.structs import replace
from packaging.version import Version

from fuzzer.corpus.bisection import Bisection, boundary
from fuzzer.corpus.release_trial import Tried
from fuzzer.corpus.store import Corpus
from fuzzer.findings import Release, Status

RESULTS = {"x": Release.FAILS, ".": Release.PASSES, "?": Release.SKIPPED}


@pytest.mark.parametrize(
    ("history", "last_failing", "first_passing", "skipped", "most_tried"),
    [
        ("", 0, None, [], 0),
        ("xxxxxxxx", 8, None, [], 1),
        ("xx......", 2, 3, [], 4),
        ("........", 0, 1, [], 4),
        ("x??.....", 1, 4, [2, 3], 6),
        ("xx?x..??", 4, 5, [], 7),
        ("xx??", 2, None, [3, 4], 3),
    ],
)
def test_the_boundary_lies_between_releases_that_can_run_the_case(
    history, last_failing, first_passing, skipped, most_tried
):
    tried = []

    def test(release):
        tried.append(release)
        return RESULTS[history[release.major - 1]]

    found = boundary(Version("0"), [Version(str(n + 1)) for n in range(len(history))], test)
    assert found.last_failing.major == last_failing
    assert (found.first_passing and found.first_passing.major) == first_passing
    assert [release.major for release in found.skipped] == skipped
    assert len(tried) == len(set(tried)) <= most_tried


def test_the_assembler_is_bisected_with_the_dsl_held_still():
    entry = Corpus(Path(__file__).with_name("format-2")).entry("3b7da327")
    dsl, assembler = "cuda-tile", "nvidia-cuda-tileiras"
    index = {dsl: ["1.8.1", "1.9.0"], assembler: ["13.3.36", "13.4.59", "13.5.37", "13.5.79"]}
    bisection = Bisection(entry, {name: list(map(Version, each)) for name, each in index.items()})
    while spec := bisection.next_spec(pytest.fail):
        assert f"{dsl}==1.9.0" in spec or f"{assembler}==13.5.37" in spec
        fails = spec.endswith(("13.4.59", "13.5.37"))
        bisection.tried[spec] = Tried(Release.FAILS if fails else Release.PASSES)
    finding = replace(entry.finding, **bisection.changes(entry.finding))
    assert (finding.status, finding.introduced_in, finding.fixed_in) == (Status.FIXED, None, None)
    expected = [finding.is_expected_with({dsl: "1.9.0", assembler: at}) for at in index[assembler]]
    assert expected == [False, True, True, False]
