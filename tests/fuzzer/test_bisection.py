"""`.ci/run` also bisects a real bug through real releases."""

import pytest
from packaging.version import Version

from fuzzer.corpus.bisection import boundary
from fuzzer.findings import Release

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
