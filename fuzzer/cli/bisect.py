"""`bisect`: the releases that introduced and fixed an entry's bug."""

from argparse import Namespace
from typing import Any

from msgspec.structs import replace
from packaging.version import Version

from fuzzer.cli.corpus import open_corpus
from fuzzer.cli.terminal import say, write_json
from fuzzer.corpus.bisection import Boundary, accepted_by, accepts_as_written, boundary, try_release
from fuzzer.corpus.refusals import Refusal, Refusals
from fuzzer.corpus.replay import target_of
from fuzzer.corpus.store import readable_variants
from fuzzer.execution import toolchains
from fuzzer.execution.releases import releases
from fuzzer.findings import Finding, Release, Status
from fuzzer.verdicts import UsageError


def run(arguments: Namespace) -> int:
    refusals = Refusals(open_corpus(arguments))
    entry = refusals.find(arguments.id)
    finding, known = entry.finding, Version(entry.finding.version)
    _require_the_machine(finding)
    tried: dict[Version, Release] = {}

    def test(release: Version) -> Release:
        tried[release], why = try_release(finding, release, readable_variants(entry))
        say(f"{finding.dsl.distribution} {release}: {tried[release]}" + f" ({why})" * bool(why))
        return tried[release]

    available = releases(finding.dsl)
    if known in available and test(known) is not Release.FAILS:
        say(f"{entry.id}: unchanged, since it does not fail here on the release that it records")
        return 1
    later = boundary(known, [release for release in available if release > known], test)
    earlier = boundary(known, [release for release in available if release < known][::-1], test)
    results: dict[str, Any] = {
        "introduced_in": str(earlier.last_failing) if earlier.first_passing else None,
        "fixed_in": str(later.first_passing) if later.first_passing else None,
        "releases": {str(release): tried[release] for release in sorted(tried)},
    }
    # A fix that is recorded but not yet released stays on record.
    fix = {"status": Status.FIXED} if later.first_passing else {"fixed_in": finding.fixed_in}
    changes, passing = results | fix, earlier.first_passing
    if isinstance(entry, Refusal) and passing and accepts_as_written(finding, passing):
        changes["valid_because"] = accepted_by(finding, passing)
    updated = refusals.update(entry, lambda current: replace(current, **changes))
    say(f"{entry.id}: {_start(earlier)}; {_end(later)}")
    if isinstance(updated, Refusal):
        say(f"{entry.id}: still a refusal, since no earlier release passes the same kernel")
    elif isinstance(entry, Refusal):
        say(f"{entry.id}: now the finding {updated.path}")
    why = updated.finding.valid_because
    write_json(arguments.json, {"id": updated.id, **results, "valid_because": why})
    return 0


def _require_the_machine(finding: Finding) -> None:
    """Without the GPU, every release would be installed only to be skipped."""
    packages = (finding.dsl.distribution, finding.version), (toolchains.CUPY, "")
    target = target_of(finding, toolchains.Toolchain("", packages))
    if obstacle := target.obstacle():
        raise UsageError(obstacle)


def _start(boundary: Boundary) -> str:
    if not boundary.first_passing:
        return f"already in {boundary.last_failing}, the oldest release that can run it"
    return f"introduced in {boundary.last_failing}{_or_skipped(boundary)}"


def _end(boundary: Boundary) -> str:
    if not boundary.first_passing:
        return f"still in {boundary.last_failing}, the newest release that can run it"
    return f"fixed in {boundary.first_passing}{_or_skipped(boundary)}"


def _or_skipped(boundary: Boundary) -> str:
    names = ", ".join(map(str, sorted(boundary.skipped)))
    return f" (or in {names}, which cannot run it)" if names else ""
