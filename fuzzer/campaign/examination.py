"""The steps from a failure to an entry. Each is a task for a lane, and any may be lost."""

import time
from collections.abc import Callable, Generator
from typing import Any

from fuzzer.campaign.lane import Lane, Unconfirmed
from fuzzer.campaign.triage import Failure, Triage
from fuzzer.findings.investigate import Confirmed
from fuzzer.findings.pending import Pending

# It yields a task and its arguments, and is sent the result, or None if the task was lost.
Examination = Generator[tuple[Any, ...], Any, None]


def examine(
    failure: Failure, triage: Triage, pending: Pending, on_find: Callable[[], None]
) -> Examination:
    started = time.monotonic()
    confirmed = yield Lane.confirm, failure.target, failure.drawn.case, failure.verdict
    if not isinstance(confirmed, Confirmed):
        triage.abandon(failure, time.monotonic() - started, isinstance(confirmed, Unconfirmed))
        return
    target = confirmed.target
    held = pending.hold(confirmed.finding)
    finding = (yield Lane.shrink, confirmed, failure.drawn) or confirmed.finding
    if needed_table := triage.needs_table(finding):
        finding = (yield Lane.survey, target, finding) or finding
    entry = triage.conclude(failure, finding, time.monotonic() - started)
    pending.release(held)
    if entry:
        on_find()
        if not needed_table and (surveyed := (yield Lane.survey, target, entry.finding)):
            triage.amend(entry, surveyed)
