"""Finds the releases between which a finding starts and stops failing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from packaging.version import Version

from fuzzer.backends.platform import Mode
from fuzzer.corpus.inquiry import Inquiry, lasting_problem
from fuzzer.corpus.replay import target_of
from fuzzer.execution import toolchains
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.runner import Runner
from fuzzer.findings import Finding, Release
from fuzzer.verdicts import Kind, UsageError
from strategies.case import InvalidCase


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


def try_release(
    finding: Finding, release: Version, variants: Sequence[Finding] = ()
) -> tuple[Release, str]:
    """What the release does with the case, and why if it is skipped. It is installed if need be."""
    try:
        toolchain = toolchains.resolve(f"{finding.dsl.distribution}=={release}")
        target = target_of(finding, toolchain)
        with Runner() as runner:
            if problem := lasting_problem(runner, target, Deadline()):
                return Release.SKIPPED, problem
            inquiry = Inquiry(runner, target, finding, Deadline(), variants)
            answer = inquiry.gather(may_fail=True, may_pass=False)
    except (UsageError, InvalidCase) as error:
        return Release.SKIPPED, str(error)
    verdict = answer.verdict
    if answer.is_absence:
        return Release.SKIPPED, f"it is flaky, and did not show {answer.how}"
    if verdict.kind is Kind.PASS:
        return Release.PASSES, ""
    # Messages change between releases, so the kind alone decides.
    result = Release.FAILS if verdict.kind is finding.verdict.kind else Release.SKIPPED
    why = "" if verdict.matches(finding.verdict) else f"{verdict.kind}: {verdict.signature}"
    if why and finding.is_refusal and release < Version(finding.version):
        result = Release.SKIPPED  # an earlier release refuses whatever it lacks
    return result, why


def accepts_as_written(finding: Finding, release: Version) -> bool:
    """Whether the release passes the recorded release's source, which may not be its own."""
    target = target_of(finding, toolchains.resolve(f"{finding.dsl.distribution}=={release}"))
    with Runner() as runner:
        verdict = runner.run(target, finding.family.trial(finding.program), Deadline())
    return verdict.kind is Kind.PASS


def accepted_by(finding: Finding, release: Version) -> str:
    """Why a refused program is valid, if this earlier release passes it."""
    values = "" if finding.mode is Mode.COMPILE else " and gives the expected values"
    return f"{finding.dsl.distribution} {release} compiles the same kernel{values}."
