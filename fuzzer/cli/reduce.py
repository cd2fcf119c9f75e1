"""`reduce`: cuts a failing configuration of a kernel file down to a repro and a report."""

import itertools
from argparse import Namespace
from pathlib import Path

from fuzzer.cli.check import opened
from fuzzer.cli.terminal import complain, say, warn, write_json
from fuzzer.files import write_text
from fuzzer.kernels import report
from fuzzer.kernels.reduction.goal import obstacle
from fuzzer.kernels.reduction.program import kernel_statements
from fuzzer.kernels.reduction.reducer import Reducer
from fuzzer.verdicts import UsageError


def run(arguments: Namespace) -> int:
    with opened(arguments) as (check, ledger):
        name = check.subject.file.name
        if check.space.imported:
            raise UsageError(f"{name}: a repro is one file, so copy the imported kernel into it")
        if (point := check.first_failure(check.space.matching(arguments.at or ""))) is None:
            if problem := report.problem(check):
                raise UsageError(problem)
            complain("nothing fails there, so there is nothing to reduce")
            return 1
        check.blame(ledger, [point])
        outcome, evidence = check.outcomes[point], check.evidence.get(point)
        for line in report.group(check, [point]):
            say(line)
        if not evidence or (why := obstacle(evidence, outcome)):
            complain(f"it cannot be reduced: {why if evidence else 'the budget ended'}")
            return 1
        reduced = Reducer(check, point, evidence).run(lambda count: say(_statements(count)))
    folder = _fresh_folder(arguments.into or Path(f"{arguments.file.stem}-repro"))
    write_text(folder / "repro.py", reduced.repro)
    write_text(folder / "issue.md", reduced.issue)
    before, after = kernel_statements(check.subject.file.text), kernel_statements(reduced.text)
    if not reduced.is_finished:
        warn("the budget ended before it was as small as it can be")
    if not reduced.is_confirmed:
        warn("the repro was not seen to fail on its own; run it before you file it")
    say(f"from {before} to {_statements(after)}: {folder / 'repro.py'} and {folder / 'issue.md'}")
    results = {
        **report.rows(check, [point])[0],
        "statements": {"before": before, "after": after},
        "finished": reduced.is_finished,
        "confirmed": reduced.is_confirmed,
        "repro": str(folder / "repro.py"),
        "issue": str(folder / "issue.md"),
    }
    write_json(arguments.json, results)
    return 0


def _statements(count: int) -> str:
    return f"{count} kernel statement{'s' * (count != 1)}"


def _fresh_folder(wanted: Path) -> Path:
    """The folder, or the first with a number after its name that holds no earlier result."""
    numbered = (Path(f"{wanted.absolute()}-{number}") for number in itertools.count(2))
    folders = itertools.chain([wanted], numbered)
    folder = next(x for x in folders if not any((x / n).exists() for n in ("repro.py", "issue.md")))
    folder.mkdir(parents=True, exist_ok=True)
    return folder
