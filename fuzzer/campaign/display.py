"""Shows a campaign: a live table on a terminal, plain lines elsewhere, and the summary."""

import math
from datetime import timedelta
from typing import Self

from rich import box
from rich.console import Console, Group
from rich.live import Live
from rich.table import Table

from fuzzer.campaign.tally import Sighting, Tally
from fuzzer.execution.deadline import Deadline
from fuzzer.terminal import printable
from fuzzer.verdicts import Kind

_PLAIN_INTERVAL_S = 10
_LIVE_FINDINGS = 8
_REASONS = 3


class Display:
    def __init__(self, tally: Tally, deadline: Deadline) -> None:
        self._tally, self._deadline = tally, deadline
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
            for line in summary(self._tally):
                self.notify(line)

    def notify(self, message: str) -> None:
        self._console.print(printable(message), soft_wrap=True)

    def tick(self) -> None:
        interval = 0.25 if self._console.is_terminal else _PLAIN_INTERVAL_S
        if self._tally.elapsed - self._shown_s < interval:
            return
        self._shown_s = self._tally.elapsed
        if self._console.is_terminal:
            latest = list(self._tally.sightings.values())[-_LIVE_FINDINGS:]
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
        for heading in ("pass", "wrong", "crash", "internal", "hang", "rejected", "fault"):
            table.add_column(heading, justify="right")
        for name, backend in self._tally.backends.items():
            counts = (str(backend.verdicts[kind]) for kind in Kind)
            table.add_row(name, backend.mode, *counts, style="yellow" if backend.failed else None)
        return table


def summary(tally: Tally) -> list[str]:
    lines = [f"\n{tally.cases} cases in {_clock(tally.elapsed)}, seed {tally.seed}"]
    for name, backend in tally.backends.items():
        target = backend.targets[0]
        where = ", ".join([backend.mode, *(t.arch for t in backend.targets if t.arch)])
        lines.append(
            f"{name} {target.versions[target.backend.distribution]} ({where}):"
            f" {backend.values_checked} values checked,"
            f" {backend.compiled_not_run} compiled, not run,"
            f" {backend.failed} failed, {backend.verdicts[Kind.REJECTED]} rejected"
        )
        for (kind, reason), count in backend.reasons.most_common(_REASONS):
            lines.append(f"  {count} {kind}: {reason}")
        if backend.unconfirmed:
            lines.append(f"  {backend.unconfirmed} failures did not repeat in a fresh process")
        if backend.unexamined:
            lines.append(f"  {backend.unexamined} failures were left unexamined for lack of time")
        lines += (f"  covered {line}" for line in backend.coverage.lines())
    lines.append(f"{len(tally.new)} new findings")
    for sighting in tally.sightings.values():
        lines.append(f"  {_describe(sighting)}")
        if not sighting.entry.finding.shrunk:
            lines.append(f"    to finish its shrink: python -m fuzzer shrink {sighting.entry.id}")
    return lines


def _describe(sighting: Sighting) -> str:
    entry, state = sighting.entry, "new" if sighting.is_new else "known"
    return f"{state} {entry.path} (hit {sighting.hits}x): {entry.finding.signature}"


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=max(0, round(seconds))))
