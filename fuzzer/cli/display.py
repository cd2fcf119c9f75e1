"""Shows a campaign: a live table on a terminal, plain lines elsewhere, and the summary."""

import math
from collections.abc import Iterator
from datetime import timedelta
from typing import Self

from rich import box
from rich.console import Console, Group
from rich.live import Live
from rich.table import Table

from fuzzer.backends.platform import Mode
from fuzzer.cli.terminal import printable
from fuzzer.corpus.layout import BASELINE
from fuzzer.corpus.refusals import Refusal
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.sanitizer import PROGRAM
from fuzzer.reports.title import title
from fuzzer.search.tally import Tally
from fuzzer.triage.counts import Sighting
from fuzzer.verdicts import Kind

_PLAIN_INTERVAL_S = 10
_LIVE_FINDINGS = 8
_REASONS = 3
_COLUMNS = {
    Kind.PASS: "pass",
    Kind.WRONG_RESULT: "wrong",
    Kind.CRASH: "crash",
    Kind.INTERNAL_ERROR: "internal",
    Kind.HANG: "hang",
    Kind.NOT_RUN: "not run",
    Kind.REJECTED: "rejected",
    Kind.ENVIRONMENT: "fault",
}


class Display:
    def __init__(self, tally: Tally, deadline: Deadline, with_coverage: bool = False) -> None:
        self._tally, self._deadline, self._with_coverage = tally, deadline, with_coverage
        self._console = Console(markup=False, emoji=False, highlight=False)
        self._live = Live(console=self._console, auto_refresh=False, transient=True)
        self._shown_s = 0.0

    def __enter__(self) -> Self:
        self.notify(f"seed {self._tally.seed}; running the control kernels")
        if self._console.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()
        if self._tally.backends:
            for line in summary(self._tally, self._with_coverage):
                self.notify(line)

    def notify(self, message: str) -> None:
        self._console.print(printable(message), soft_wrap=True)

    def tick(self) -> None:
        interval = 0.25 if self._console.is_terminal else _PLAIN_INTERVAL_S
        if self._tally.elapsed - self._shown_s < interval:
            return
        self._shown_s = self._tally.elapsed
        if self._console.is_terminal:
            latest = list(self._tally.triage.sightings.values())[-_LIVE_FINDINGS:]
            lines = (printable(_describe(sighting)) for sighting in latest)
            self._live.update(Group(self._progress(), self._table(), *lines), refresh=True)
        else:
            backends = self._tally.backends.items()
            counts = (f"{name} {b.cases} ({b.failed} failed)" for name, b in backends)
            self.notify(f"{self._progress()}; {', '.join(counts)}")

    def _progress(self) -> str:
        tally, left = self._tally, self._deadline.remaining
        return ", ".join(
            (
                f"{_clock(tally.elapsed)} gone" if math.isinf(left) else f"{_clock(left)} left",
                f"{tally.cases} cases",
                f"{tally.cases / tally.elapsed:.1f} cases/s",
                f"{len(tally.new)} new findings",
                f"{tally.shrinking} shrinking",
            )
        )

    def _table(self) -> Table:
        table = Table("backend", "mode", box=box.SIMPLE_HEAD, collapse_padding=True)
        for heading in _COLUMNS.values():
            table.add_column(heading, justify="right")
        for name, backend in self._tally.backends.items():
            for mode in backend.modes.values():
                counts = (str(mode.verdicts[kind]) for kind in _COLUMNS)
                table.add_row(name, mode.mode, *counts, style="yellow" if mode.failed else None)
        return table


def summary(tally: Tally, with_coverage: bool = False) -> list[str]:
    lines = ["", *_findings(tally)]
    lines.append(f"\n{tally.cases} cases in {_clock(tally.elapsed)}, seed {tally.seed}")
    for name, backend in tally.backends.items():
        target = backend.targets[0]
        lines += (
            f"{name} {target.versions[target.backend.distribution]}"
            f" ({', '.join([mode.mode, *mode.archs])}):"
            f" {mode.values_checked} values checked, {mode.compiled_not_run} compiled, not run,"
            f" {mode.failed} failed, {mode.verdicts[Kind.REJECTED]} rejected"
            for mode in backend.modes.values()
        )
        if Mode.RETARGET in backend.modes:
            lines.append("  retargeted PTX ran on this GPU: the other GPUs' ptxas was not tested")
        if said := backend.sanitized:
            faults, clean = said[Kind.ENVIRONMENT], said[Kind.PASS]
            lines.append(
                f"  {PROGRAM} on {said.total()} passing cases:"
                f" {clean} clean, {said.total() - clean - faults} reported, {faults} did not run"
            )
        for (kind, reason), count in backend.reasons.most_common(_REASONS):
            lines.append(f"  {count} {kind}: {reason}")
        if backend.triage.unconfirmed:
            lines.append(
                f"  {backend.triage.unconfirmed} failures did not repeat in a fresh process"
            )
        if backend.triage.unexamined:
            count, kept = backend.triage.unexamined, backend.triage.kept
            lines.append(f"  {count} failures were left unexamined for lack of time")
            if kept:
                lines[-1] += f"; the next campaign takes them up from {kept[0].parent}"
        if backend.triage.repeats_s:
            fraction = backend.triage.repeats_s / backend.triage.busy_s
            lines.append(
                f"  known bugs took {fraction:.1%} of its time,"
                f" and {backend.triage.avoided} cases were skipped to avoid them"
            )
        if with_coverage:
            lines += (f"  covered {line}" for line in backend.coverage.lines())
    if not with_coverage:
        reached = (f"{b.coverage} in {name}" for name, b in tally.backends.items())
        lines.append(f"features covered: {', '.join(reached)}; --coverage names the rest")
    return lines


def _findings(tally: Tally) -> Iterator[str]:
    yield f"{len(tally.new)} new findings"
    for sighting in tally.new:
        yield f"  {_describe(sighting)}"
        entry = sighting.entry
        if not entry.finding.shrunk:
            yield f"    to finish its shrink: python -m fuzzer shrink {entry.id}"
        elif not entry.finding.has_table:
            yield f"    to get its table: python -m fuzzer shrink {entry.id}"
    if known := [each for each in tally.triage.sightings.values() if not each.is_new]:
        yield "known bugs that were hit again:"
        yield from (f"  {_describe(each)}" for each in sorted(known, key=lambda s: -s.hits))
    if tally.refusals:
        yield "refusals, which are kept apart from the findings:"
        yield from (f"  {_describe(sighting)}" for sighting in tally.refusals.values())


def _describe(sighting: Sighting) -> str:
    entry, state = sighting.entry, "new" if sighting.is_new else "known"
    finding, notes = entry.finding, [f"hit {sighting.hits}x"]
    if finding.mode is Mode.RETARGET:
        notes.append(f"retargeted from {finding.arch}")
    if finding.verdict.rate:
        notes.append(f"wrong in {finding.verdict.rate}")
    place = entry.id if entry.path.is_relative_to(BASELINE) and not sighting.is_new else entry.path
    has_title = finding.shrunk and not isinstance(entry, Refusal)  # which may be our own fault
    words = title(finding) if has_title else finding.signature
    return f"{state} {place} ({', '.join(notes)}): {words}"


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=max(0, round(seconds))))
