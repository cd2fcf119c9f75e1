"""`compare`: is this upgrade safe?"""

import secrets
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from fuzzer.backends.registry import BACKENDS
from fuzzer.cli import compare_kernel
from fuzzer.cli.budget import DEFAULT_BUDGET_S, start_clock
from fuzzer.cli.corpus import open_corpus
from fuzzer.cli.request import read_request
from fuzzer.cli.terminal import complain, say, write_json
from fuzzer.corpus.refusals import Refusals
from fuzzer.execution import toolchains
from fuzzer.execution.deadline import OutOfTime
from fuzzer.pools.local import LocalPool
from fuzzer.search.changes import Change
from fuzzer.search.comparison import Comparer, Comparison
from fuzzer.verdicts import UsageError

_REASONS = 3
_DOUBT = 0.05


def run(arguments: Namespace) -> int:
    if arguments.kernel:
        return compare_kernel.run(arguments)
    old, new = toolchains.resolve(arguments.old), toolchains.resolve(arguments.new)
    common = [name for name, dsl in BACKENDS.items() if old.versions(dsl) and new.versions(dsl)]
    names = arguments.backend or common
    if not names or set(names) - set(common):
        raise UsageError(f"the two toolchains have {' and '.join(common) or 'no DSL'} in common")
    request = read_request(arguments, new, names)
    request.check()
    corpus = open_corpus(arguments)
    corpus.prepare()
    entries, damaged = corpus.read()
    deadline = start_clock(arguments.budget or (None if arguments.cases else DEFAULT_BUDGET_S))
    seed = secrets.randbelow(10**9) if arguments.seed is None else arguments.seed
    versions = {
        n: {"old": old.versions(BACKENDS[n]), "new": new.versions(BACKENDS[n])} for n in names
    }
    for name, sides in versions.items():
        described = (", ".join(map(" ".join, side.items())) for side in sides.values())
        say(f"{name}: from {' to '.join(described)}")
        if sides["old"] == sides["new"] and old.python != new.python:
            say(f"{name}: the versions are the same, in {old.python} and in {new.python}")
    with closing(LocalPool(arguments.jobs, deadline)) as pool:
        comparer = Comparer(request, old, pool, deadline)
        try:
            pairs = comparer.pairs(say)
            say(f"seed {seed}; comparing {'; '.join(str(pair.new) for pair in pairs)}")
            comparer.compare_corpus([entry for entry in entries if entry.finding.backend in names])
            comparer.compare_fresh(pairs, seed, arguments.cases)
            comparer.save_regressions(corpus)
            comparer.save_refusals(Refusals(corpus))
        except OutOfTime:
            pass
        finally:
            deadline.expire_in(0)
    results = comparer.results
    for line in _lines(results):
        say(line)
    for error in damaged:
        complain(f"damaged entry {error}")
    write_json(arguments.json, {"seed": seed, "toolchains": versions, **_as_json(results)})
    compared = sum(results.total(change) for change in Change if change is not Change.UNKNOWN)
    if not compared:
        raise UsageError("nothing could be compared")
    broken, fixed = results.total(Change.BROKEN), results.total(Change.FIXED)
    answer = (
        "not safe"
        if broken
        else "nothing broke"
        if results.is_conclusive
        else "too few cases to tell"
    )
    if not broken:
        say(_evidence(results.evidence))
    say(f"{answer}: of {compared} cases compared, {broken} newly broken and {fixed} fixed")
    return 1 if broken else 2 if damaged else 0


def _evidence(cases: int) -> str:
    """N cases miss a fault that hits a share p of all with a chance of (1 - p) ** N."""
    if not cases:
        return "evidence: a backend had no fresh case that passes on the old toolchain"
    share = 1 - _DOUBT ** (1 / cases)
    return (
        f"evidence: {cases} fresh cases of each backend could have broken, so a fault that hits"
        f" up to {share:.1%} of all cases may have been missed ({1 - _DOUBT:.0%} confidence)"
    )


def _lines(results: Comparison) -> Iterator[str]:
    order = list(Change)
    for entry, result in sorted(results.entries, key=lambda pair: order.index(pair[1].change)):
        notes = "; ".join(filter(None, (result.reason, entry.finding.upstream)))
        yield f"{result.change}: {entry.finding.backend}/{entry.id}" + f" ({notes})" * bool(notes)
    for name, counts in results.fresh.items():
        tallies = ", ".join(f"{counts[change]} {change}" for change in Change if counts[change])
        yield f"{counts.total()} fresh {name} cases" + f": {tallies}" * bool(tallies)
        for change in (Change.BROKEN, Change.FIXED, Change.REFUSED):
            own = [
                (key[2], n) for key, n in results.reasons.most_common() if key[:2] == (name, change)
            ]
            yield from (f"  {count} {change}: {reason}" for reason, count in own[:_REASONS])
    yield from (f"saved {entry.path}: {entry.finding.signature}" for entry in results.saved)
    yield from (f"kept {each.path}: {each.finding.signature}" for each in results.refusals)


def _as_json(results: Comparison) -> dict[str, Any]:
    return {
        "totals": {change: results.total(change) for change in Change},
        "evidence": results.evidence,
        "conclusive": results.is_conclusive,
        "entries": [
            {
                "id": entry.id,
                "path": str(entry.path),
                "change": result.change,
                "reason": result.reason,
            }
            for entry, result in results.entries
        ],
        "fresh": {name: {c: counts[c] for c in Change} for name, counts in results.fresh.items()},
        "findings": [{"id": entry.id, "path": str(entry.path)} for entry in results.saved],
        "refusals": [{"id": each.id, "path": str(each.path)} for each in results.refusals],
    }
