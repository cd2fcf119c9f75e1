"""Finds the releases between which a finding starts and stops failing.

A DSL and its assembler are searched in turn, each with the other held at the recorded release.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from packaging.version import Version

from fuzzer.backends.platform import Mode
from fuzzer.corpus.release_trial import Tried, lacking, pins_of, spec_of
from fuzzer.findings import Entry, Finding, Release, Status


@dataclass(frozen=True)
class Boundary:
    last_failing: Version
    first_passing: Version | None  # None if every release that can run the case fails
    skipped: tuple[Version, ...]  # between the two, or beyond the last


def boundary(
    failing: Version, outward: Sequence[Version], test: Callable[[Version], Release]
) -> Boundary:
    """`outward` leads away from a failing release. The result is assumed to change only once.

    The far end is tried first, since most often the bug is there too.
    """
    left, passing = list(outward), None
    while left:
        at = len(left) // 2 if passing else len(left) - 1
        match test(left[at]):
            case Release.FAILS:
                failing, left = left[at], left[at + 1 :]
            case Release.PASSES:
                passing, left = left[at], left[:at]
            case Release.SKIPPED:
                del left[at]
    start = outward.index(failing) + 1 if failing in outward else 0
    stop = outward.index(passing) if passing else len(outward)
    return Boundary(failing, passing, tuple(outward[start:stop]))


class Span(NamedTuple):
    """The releases of one distribution that have the bug."""

    earlier: Boundary
    later: Boundary
    releases: dict[str, Release]  # that were tried


class _Untried(Exception):
    """The search needs the result on the toolchain that this names."""


class Bisection:
    """One entry's search. It starts over at each call, as far as `tried` takes it."""

    def __init__(self, entry: Entry, available: Mapping[str, Sequence[Version]]) -> None:
        self.entry, self._available, self._pins = entry, available, pins_of(entry.finding)
        self.tried: dict[str, Tried] = {}  # by spec
        self.spans: dict[str, Span] = {}  # by distribution; none if its own release does not fail

    def next_spec(self, on_skip: Callable[[str, Tried], None]) -> str | None:
        """The toolchain to try next, or None once `spans` has the answer."""
        try:
            for name, release in self._pins.items():
                if (span := self._span(name, Version(release), on_skip)) is None:
                    break
                self.spans[name] = span
        except _Untried as untried:
            return str(untried)
        return None

    def _spec(self, name: str, release: Version) -> str:
        return spec_of(self._pins | {name: str(release)})

    def _span(
        self, name: str, known: Version, on_skip: Callable[[str, Tried], None]
    ) -> Span | None:
        finding, available, results = self.entry.finding, self._available[name], {}

        def test(release: Version) -> Release:
            if (spec := self._spec(name, release)) not in self.tried:
                if name != finding.dsl.distribution or not (absent := lacking(finding, release)):
                    raise _Untried(spec)
                self.tried[spec] = Tried(Release.SKIPPED, f"it lacks {', '.join(absent)}")
                on_skip(spec, self.tried[spec])
            results[release] = self.tried[spec].result
            return results[release]

        if known in available and test(known) is not Release.FAILS:
            return None
        later = boundary(known, [release for release in available if release > known], test)
        earlier = boundary(known, [release for release in available if release < known][::-1], test)
        return Span(earlier, later, {str(release): results[release] for release in sorted(results)})

    def results(self) -> dict[str, Any]:
        """The fields of the record that the search has measured."""
        (earlier, later, releases), *others = self.spans.values()
        return {
            "introduced_in": str(earlier.last_failing) if earlier.first_passing else None,
            "fixed_in": str(later.first_passing) if later.first_passing else None,
            "releases": releases,
            "assembler_releases": others[0].releases if others else {},
        }

    def changes(self, finding: Finding) -> dict[str, Any]:
        """Those fields, and what follows from them for the record as it stands."""
        name, changes = finding.dsl.distribution, self.results()
        # A fix that is recorded but not yet released stays on record.
        changes["fixed_in"] = changes["fixed_in"] or finding.fixed_in
        if any(span.later.first_passing for span in self.spans.values()):
            changes["status"] = Status.FIXED
        passing = self.spans[name].earlier.first_passing
        is_open = finding.is_refusal and not finding.valid_because
        if is_open and passing and self.tried[self._spec(name, passing)].as_written:
            changes["valid_because"] = accepted_by(finding, passing)
        return changes


def accepted_by(finding: Finding, release: Version) -> str:
    """Why a refused program is valid, if this earlier release passes it."""
    values = "" if finding.mode is Mode.COMPILE else " and gives the expected values"
    return f"{finding.dsl.distribution} {release} compiles the same kernel{values}."
