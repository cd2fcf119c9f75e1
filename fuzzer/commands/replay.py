"""`replay`: says for each entry whether it still fails."""

from argparse import Namespace
from collections import Counter

from fuzzer.execution import toolchains
from fuzzer.execution.runner import Runner
from fuzzer.findings.corpus import Corpus
from fuzzer.findings.replay import Replayer
from fuzzer.terminal import complain, say, write_json
from strategies.ir.nodes import InvalidProgram


def run(arguments: Namespace) -> int:
    entries, unreadable = Corpus(arguments.corpus).read(arguments.ids)
    damaged = [str(error) for error in unreadable]
    results = {}
    with Runner() as runner:
        replayer = Replayer(runner, toolchains.resolve(arguments.toolchain))
        for entry in entries:
            try:
                result = results[entry.path] = replayer.replay(entry.finding)
            except InvalidProgram as error:
                damaged.append(f"{entry.path}: {error}")
                continue
            note = " (differs from its record)" if result.differs else ""
            say(f"{entry.finding.backend}/{entry.id}: {result.outcome}{note}; {result.reason}")
    counts = Counter(result.outcome.value for result in results.values())
    counts.update(["damaged"] * len(damaged))
    say(", ".join(f"{count} {outcome}" for outcome, count in counts.items()) or "no entries")
    for problem in damaged:
        complain(f"damaged entry {problem}")
    rows = [
        {
            "id": path.name,
            "path": str(path),
            "outcome": result.outcome,
            "reason": result.reason,
            "differs": result.differs,
        }
        for path, result in results.items()
    ]
    write_json(arguments.json, {"entries": rows, "damaged": damaged})
    if damaged or any(result.broken for result in results.values()):
        return 2
    return int(any(result.differs for result in results.values()))
