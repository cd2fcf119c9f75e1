"""The geometry of the chart of findings over time."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from fuzzer.findings import Entry

WIDTH, HEIGHT = 800, 160
_EARLIEST, _LATEST = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)


@dataclass(frozen=True)
class Point:
    entry: Entry
    found: datetime
    x: float
    y: float


def _in_utc(moment: datetime) -> datetime:
    """The nearest that UTC has: an offset can take a date out of the years 1 to 9999."""
    return min(max(moment, _EARLIEST), _LATEST).astimezone(UTC)


def points(entries: Sequence[Entry]) -> list[Point]:
    """One step up for each entry that has a date, oldest first."""
    dated = [(_in_utc(e.finding.found), e) for e in entries if e.finding.found]
    dated.sort(key=lambda pair: pair[0])
    if not dated:
        return []
    first = dated[0][0]
    span = (dated[-1][0] - first).total_seconds() or 1
    return [
        Point(
            entry,
            found,
            round(WIDTH * (found - first).total_seconds() / span, 1),
            round(HEIGHT * (1 - count / len(dated)), 1),
        )
        for count, (found, entry) in enumerate(dated, 1)
    ]
