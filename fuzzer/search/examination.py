"""The steps from a failure to its answer. Each is a task for a slot, and any may be lost."""

import time
from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fuzzer.corpus.pending import Pending
from fuzzer.execution.target import Target
from fuzzer.findings import Entry, Finding
from fuzzer.reduce.investigate import Confirmed
from fuzzer.search import tasks
from fuzzer.search.backlog import Backlog, LeftOver
from fuzzer.search.loop import Job, Reply, Task
from fuzzer.triage.evidence import evidence_of
from fuzzer.triage.experiments import Observations
from fuzzer.triage.failure import Failure, Suspect
from fuzzer.triage.queue import Triage
from fuzzer.verdicts import Kind

# Runs `function(slot, *arguments)`, and gives its result, or None if the task was lost.
Step = Callable[..., Generator[Task, Reply, Any]]


@dataclass(frozen=True)
class Examiner:
    triage: Triage
    pending: Pending
    step: Step

    def take_up(self, left_over: LeftOver, backlog: Backlog) -> Job:
        """Runs a case that an earlier campaign left, since the toolchain may have changed."""
        tested = yield from self.step(tasks.run_offer, left_over.offer)
        if not tested or tested.verdict.kind is Kind.ENVIRONMENT:
            return
        failure, place = tested.failure, left_over.place
        if isinstance(place, Path):
            backlog.drop(place)
            if failure:
                self.triage.report(failure)
        elif failure and failure.verdict.matches(place.finding.verdict):
            self.triage.report(replace(failure, finishes=place))

    def identify(self, failure: Failure, suspects: list[Suspect]) -> Job:
        """Runs the experiments that say whether the failure repeats one of the suspects."""
        known, started = self.triage.known, time.monotonic()
        cures, seen = known.cures(failure.target.platform), self._seen(failure.target, suspects)
        if not (reply := (yield from self.step(tasks.identify, failure, suspects, cures, seen))):
            self.triage.give_up(failure)
            return
        known.observations.update(reply[1])
        self.triage.identified(failure, suspects, reply[0], time.monotonic() - started)

    def examine(self, failure: Failure, on_find: Callable[[Entry], None]) -> Job:
        """Confirms, shrinks and files a failure, and then looks for another bug in its case."""
        triage, started = self.triage, time.monotonic()
        arguments = failure.target, failure.case, failure.verdict
        confirmed = yield from self.step(tasks.confirm, *arguments)
        if not isinstance(confirmed, Confirmed):
            (triage.did_not_repeat if confirmed else triage.give_up)(failure)
            return
        held = None if failure.finishes else self.pending.hold(confirmed.finding)
        finding = (yield from self.step(tasks.shrink, confirmed)) or confirmed.finding
        target = replace(confirmed.target, mode=finding.mode, arch=finding.arch)
        if finding.shrunk:
            finding = yield from self._with_evidence(target, finding)
        entry = triage.conclude(failure, target, finding, time.monotonic() - started)
        if held:
            self.pending.release(held)
        triage.settle(failure)
        if entry:
            on_find(entry)
        if finding.shrunk and finding.verdict.kind is not Kind.HANG:
            trigger = evidence_of(finding).trigger
            if behind := (yield from self.step(tasks.look_behind, failure, trigger)):
                triage.report(behind)

    def make_table(self, target: Target, entry: Entry) -> Job:
        if surveyed := (yield from self.step(tasks.survey, target, entry.finding)):
            self.triage.amend(entry, surveyed)

    def _with_evidence(self, target: Target, finding: Finding) -> Generator[Task, Reply, Finding]:
        related = self.triage.known.related_to(target, finding)
        arguments = target, finding, related, self._seen(target, related)
        if reply := (yield from self.step(tasks.gather_evidence, *arguments)):
            finding, seen = reply
            self.triage.known.observations.update(seen)
        return finding

    def _seen(self, target: Target, suspects: list[Suspect]) -> Observations:
        """What the campaign has observed of these suspects already."""
        known, keys = self.triage.known, ((suspect.key, target) for suspect in suspects)
        return {key: known.observations[key] for key in keys if key in known.observations}
