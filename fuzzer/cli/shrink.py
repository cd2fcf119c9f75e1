"""`shrink`: resumes the shrink of an entry and redoes its table. ID, status and link stay."""

import contextlib
from argparse import Namespace

from msgspec.structs import replace

from fuzzer.cli.budget import DEFAULT_BUDGET_S, start_clock
from fuzzer.cli.corpus import open_corpus
from fuzzer.cli.terminal import say
from fuzzer.corpus.refusals import Refusals
from fuzzer.corpus.replay import target_of
from fuzzer.execution import toolchains
from fuzzer.execution.control import find_problem
from fuzzer.execution.deadline import OutOfTime
from fuzzer.execution.runner import Runner
from fuzzer.reduce.investigate import investigate
from fuzzer.reduce.neighbours import survey
from fuzzer.triage.experiments import Experiments
from fuzzer.verdicts import UsageError
from strategies.case import InvalidCase


def run(arguments: Namespace) -> int:
    refusals = Refusals(open_corpus(arguments))
    entry = refusals.find(arguments.id)
    old = entry.finding
    target = target_of(old, toolchains.resolve(arguments.toolchain))
    deadline = start_clock(arguments.budget or DEFAULT_BUDGET_S)
    try:
        with Runner() as runner:
            if problem := find_problem(runner, target, deadline):
                raise UsageError(f"{target}: {problem}")
            new = investigate(runner, target, old.program, old.verdict, deadline)
            new = new and survey(runner, target, new, deadline)
            target = target_of(new or old, target.toolchain)
            with contextlib.suppress(OutOfTime):
                new = new and Experiments(runner, deadline, {}).with_fingerprint(target, new)
    except OutOfTime:
        say(f"{entry.id}: unchanged, since time ran out before it was confirmed")
        return 0
    except InvalidCase as error:
        raise UsageError(f"damaged entry {entry.path}: {error}") from None
    if new is None:
        release = f"{old.dsl.distribution}=={old.version}"
        say(f"{entry.id}: unchanged, since it does not fail here; try --toolchain {release}")
        return 1
    shrunk = new.shrunk or (old.shrunk and new.program == old.program)
    kept = replace(new.with_history_of(old), shrunk=shrunk)
    if (
        deadline.remaining <= 0
        and (new.program, new.mode) == (old.program, old.mode)
        and len(new.neighbours) < len(old.neighbours)
    ):
        kept = replace(
            kept, neighbours=old.neighbours, control=old.control, sanitizer=old.sanitizer
        )
    refusals.update(entry, lambda _: kept)
    before, after = (len(f.family.emit(f.program).text.splitlines()) for f in (old, new))
    state = "finished" if shrunk else "unfinished"
    table = f"{len(kept.neighbours)} rows in its table"
    say(f"{entry.id}: shrink {state}, from {before} lines to {after}; {table}")
    return 0
