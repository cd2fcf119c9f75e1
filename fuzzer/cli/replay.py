"""`replay`: says for each entry whether it still fails."""

from argparse import Namespace
from collections import Counter

from fuzzer.backends.registry import BACKENDS
from fuzzer.cli.corpus import open_corpus
from fuzzer.cli.terminal import complain, say, write_json
from fuzzer.corpus.replay import Outcome, Replay
from fuzzer.execution import toolchains
from fuzzer.findings import Entry
from fuzzer.reports import junit
from fuzzer.search.replays import replay_all
from fuzzer.verdicts import UsageError


def run(arguments: Namespace) -> int:
    backends = arguments.backend or ()
    entries, unreadable = open_corpus(arguments).read(arguments.ids, backends=backends)
    damaged = [str(error) for error in unreadable]
    toolchain = toolchains.resolve(arguments.toolchain)
    for dsl in (BACKENDS[name] for name in backends):
        if not toolchain.versions(dsl):
            raise UsageError(
                f"{dsl.distribution} is not installed: pip install '{dsl.requirement}'"
            )
    results = list(zip(entries, replay_all(entries, toolchain, arguments.jobs, _show), strict=True))
    counts = Counter(result.outcome.value for _, result in results)
    counts.update(["damaged"] * len(damaged))
    say(", ".join(f"{count} {outcome}" for outcome, count in counts.items()) or "no entries")
    for problem in damaged:
        complain(f"damaged entry {problem}")
    rows = [
        {
            "id": entry.id,
            "path": str(entry.path),
            "outcome": result.outcome,
            "reason": result.reason,
            "differs": result.differs,
            "broken": result.broken,
        }
        for entry, result in results
    ]
    write_json(arguments.json, {"entries": rows, "damaged": damaged})
    if arguments.junit:
        tests = [_junit_row(entry, result) for entry, result in results]
        for number, problem in enumerate(damaged, 1):
            tests.append(junit.Row("corpus", f"damaged entry {number}", 0, "error", problem))
        junit.write_junit(arguments.junit, "tile-fuzzer replay", tests)
    if damaged or any(result.broken for _, result in results):
        return 2
    return int(any(result.differs for _, result in results))


def _show(entry: Entry, result: Replay) -> None:
    say(f"{entry.finding.backend}/{entry.id}: {result}")


def _junit_row(entry: Entry, result: Replay) -> junit.Row:
    """An entry as a test, which fails if it differs from its record."""
    row = junit.Row(entry.finding.backend, entry.id, result.seconds, "system-out", str(result))
    if result.broken or result.outcome in (Outcome.SKIPPED, Outcome.UNSEEN):
        return row._replace(tag="error" if result.broken else "skipped")
    return row._replace(tag="failure") if result.differs else row
