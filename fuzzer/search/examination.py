"""The steps from a failure to an entry. Each is a task for a slot, and any may be lost."""

import time
from collections.abc import Callable, Generator
from typing import Any

from fuzzer.corpus.pending import Pending
from fuzzer.reduce.investigate import Confirmed
from fuzzer.search import tasks
from fuzzer.search.loop import Reply, Task
from fuzzer.triage.queue import Failure, Triage

# Runs `function(slot, *arguments)`, and gives its result, or None if the task was lost.
Step = Callable[..., Generator[Task, Reply, Any]]


def examine(
    failure: Failure, triage: Triage, pending: Pending, step: Step, on_find: Callable[[], None]
) -> Generator[Task, Reply, None]:
    started = time.monotonic()
    confirmed = yield from step(tasks.confirm, failure.target, failure.case, failure.verdict)
    if not isinstance(confirmed, Confirmed):
        was_tried = isinstance(confirmed, tasks.Unconfirmed)
        triage.abandon(failure, time.monotonic() - started, was_tried)
        return
    target = confirmed.target
    held = pending.hold(confirmed.finding)
    finding = (yield from step(tasks.shrink, confirmed, failure.drawn)) or confirmed.finding
    if needed_table := triage.needs_table(finding):
        finding = (yield from step(tasks.survey, target, finding)) or finding
    entry = triage.conclude(failure, finding, time.monotonic() - started)
    pending.release(held)
    if entry:
        on_find()
        if not needed_table and (table := (yield from step(tasks.survey, target, entry.finding))):
            triage.amend(entry, table)
