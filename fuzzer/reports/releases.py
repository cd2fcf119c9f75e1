"""The releases that have a bug, in words."""

from collections.abc import Mapping

from packaging.version import Version

from fuzzer.findings import Finding, Release, Status


def tried(finding: Finding) -> dict[str, dict[str, Release]]:
    """What `bisect` saw, by distribution. Each was varied under the other's recorded release."""
    seen = {finding.dsl.distribution: finding.releases}
    if (assembler := finding.dsl.assembler) and assembler.distribution in finding.toolchain:
        seen[assembler.distribution] = finding.assembler_releases
    return {name: releases for name, releases in seen.items() if releases}


def affected(finding: Finding) -> str:
    seen = {finding.dsl.distribution: finding.releases} | tried(finding)
    spans = [_span(name, finding.toolchain[name], releases) for name, releases in seen.items()]
    if finding.fixed_in:
        is_told = finding.releases.get(finding.fixed_in) is Release.PASSES
        spans += [f"It is fixed in {finding.fixed_in}."] * (not is_told)
    elif (
        finding.status is Status.FIXED and Release.PASSES not in finding.assembler_releases.values()
    ):
        spans.append("It is marked as fixed in a later release.")
    return " ".join(spans)


def _span(name: str, recorded: str, seen: Mapping[str, Release]) -> str:
    """Bisection skips releases, so this names the ends and claims nothing of those between."""
    failing = sorted({Version(r) for r in seen if seen[r] is Release.FAILS} | {Version(recorded)})
    passing = sorted(Version(r) for r in seen if seen[r] is Release.PASSES)
    first, last = failing[0], failing[-1]
    ends = [r for r in passing if r < first][-1:] + [r for r in passing if r > last][:1]
    text = f"It fails on {name} {first}" + f" and {last}" * (last != first)
    if len(failing) > 2:
        text = f"It fails on each {name} that was tried from {first} to {last}"
    if ends:
        return f"{text}, and passes on {' and '.join(map(str, ends))}."
    if last == first and len(seen) < 2:
        return f"{text}, the only release that was tried."
    return f"{text}, and no release is known to pass."
