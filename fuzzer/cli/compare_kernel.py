"""`compare --kernel`: is this upgrade safe for my kernel?"""

from argparse import Namespace
from collections import Counter

from fuzzer.backends.platform import Mode
from fuzzer.cli.budget import DEFAULT_BUDGET_S, start_clock
from fuzzer.cli.corpus import open_corpus
from fuzzer.cli.terminal import say, warn, write_json
from fuzzer.execution import toolchains
from fuzzer.kernels import file, report
from fuzzer.kernels.check import started
from fuzzer.kernels.comparison import compare
from fuzzer.kernels.evidence import Subject
from fuzzer.kernels.targets import choices
from fuzzer.search.changes import Change
from fuzzer.verdicts import UsageError


def run(arguments: Namespace) -> int:
    for name in ("cases", "only", "without"):
        if getattr(arguments, name):
            raise UsageError(f"compare --kernel does not take --{name}")
    kernel = file.read(arguments.kernel, arguments.backend)
    old, new = toolchains.resolve(arguments.old), toolchains.resolve(arguments.new)
    mode = Mode(arguments.mode) if arguments.mode else None
    targets = list(choices(kernel.backend, new, mode, arguments.arch or ()))
    ledger, _ = open_corpus(arguments).read(backends=[kernel.backend])
    deadline = start_clock(arguments.budget or DEFAULT_BUDGET_S)
    with started(Subject(kernel, other=old), targets, arguments.jobs, deadline, warn) as check:
        say(report.heading(check))
        before, changes = compare(check, old, arguments.seed or 0, ledger)
    totals = Counter(changes.values())
    versions = {"old": before.targets[0].versions, "new": check.targets[0].versions}
    say(f"against {', '.join(map(' '.join, versions['old'].items()))}")
    rows: list[dict[str, object]] = []
    for change in Change:
        points = [point for point, each in changes.items() if each is change]
        side = before if change is Change.FIXED else check
        rows += ({"change": change, **row} for row in report.rows(side, points))
        if points:
            say(
                "\n  ".join(
                    filter(None, [f"{change}: {len(points)}", *report.groups(side, points)])
                )
            )
    totals_json = {change: totals[change] for change in Change}
    document = {"toolchains": {kernel.backend: versions}, "totals": totals_json}
    write_json(arguments.json, {**document, "configurations": rows})
    if not (compared := totals.total() - totals[Change.UNKNOWN]):
        raise UsageError("nothing could be compared")
    # A kernel that no longer compiles is broken for its author, whatever the reason.
    broken, fixed = totals[Change.BROKEN] + totals[Change.REFUSED], totals[Change.FIXED]
    answer = "not safe" if broken else "nothing broke"
    count = f"{compared} configurations compared" + f" of {check.space.size:,}" * (
        not check.is_complete
    )
    say(f"{answer}: of {count}, {broken} newly broken or refused and {fixed} fixed")
    return 1 if broken else 0
