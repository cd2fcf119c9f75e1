"""What an upgrade does to each configuration of a kernel file."""

from collections.abc import Sequence
from dataclasses import replace

from fuzzer.execution.deadline import OutOfTime
from fuzzer.execution.toolchains import Toolchain
from fuzzer.findings import Entry
from fuzzer.kernels.check import Check
from fuzzer.kernels.space import Point
from fuzzer.search.changes import Change, change_between
from fuzzer.verdicts import UsageError

_NEW_SHARE = 0.4  # of the budget; the old release needs as long, and blame the rest


def compare(
    check: Check, old: Toolchain, seed: int, ledger: Sequence[Entry]
) -> tuple[Check, dict[Point, Change]]:
    """The check on the old toolchain, and the change in each configuration that both ran."""
    before = Check(check.subject, check.pool, check.deadline)
    targets = [replace(target, toolchain=old) for target in check.targets]
    if obstacle := targets[0].obstacle():
        raise UsageError(f"the old toolchain: {obstacle}")
    try:
        before.start([targets], print)
    except OutOfTime:
        raise UsageError("the budget ended before a configuration ran") from None
    check.sample(seed, _NEW_SHARE * check.deadline.remaining)
    before.run(check.outcomes)
    new = check.outcomes
    changes = {x: change_between(o.verdict, new[x].verdict)[0] for x, o in before.outcomes.items()}
    broken = [point for point, change in changes.items() if change is Change.BROKEN]
    check.blame(ledger, broken)
    gone = (x for x in broken if x in check.evidence and not check.evidence[x].repeats)
    return before, changes | dict.fromkeys(gone, Change.UNKNOWN)
