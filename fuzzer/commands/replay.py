"""`replay`: says for each entry whether it still fails."""

from argparse import Namespace
from collections import Counter

from fuzzer.execution import toolchains
from fuzzer.execution.runner import Runner
from fuzzer.findings.corpus import Corpus
from fuzzer.findings.junit import write_junit
from fuzzer.findings.replay import Replayer
from fuzzer.terminal import complain, say, write_json
from strategies.ir.nodes import InvalidProgram


def run(arguments: Namespace) -> int:
    entries, unreadable = Corpus(arguments.corpus).read(arguments.ids)
    damaged = [str(error) for error in unreadable]
    results = []
    with Runner() as runner:
        replayer = Replayer(runner, toolchains.resolve(arguments.toolchain))
        for entry in entries:
            try:
                result = replayer.replay(entry.finding)
            except InvalidProgram as error:
                damaged.append(f"{entry.path}: {error}")
                continue
            results.append((entry, result))
            say(f"{entry.finding.backend}/{entry.id}: {result}")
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
        }
        for entry, result in results
    ]
    write_json(arguments.json, {"entries": rows, "damaged": damaged})
    if arguments.junit:
        write_junit(arguments.junit, results, damaged)
    if damaged or any(result.broken for _, result in results):
        return 2
    return int(any(result.differs for _, result in results))
