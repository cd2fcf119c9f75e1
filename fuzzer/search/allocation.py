"""An allocation is one backend's part of a campaign, on one pool of slots."""

from dataclasses import dataclass
from typing import Any

from fuzzer.backends.backend import HANG_LIMIT_S
from fuzzer.execution.target import Target
from fuzzer.pools.pool import Pool
from fuzzer.search.schedule import Schedule
from fuzzer.search.sources import CaseSource

_YIELDING = 3  # times the slots, while its latest new bug lies in the later half of its search
_SPARE_FRACTION = 0.2  # a hang is examined only while shrinks have had less of its time
_SEARCH_BEFORE_HANG_S = 2 * HANG_LIMIT_S
_MOST_EXAMINING = 0.6  # of its slots, so that a common bug does not stop the search
# The most seconds that each of these gets for a second of search, until the campaign is closing.
# A failure that waits costs nothing, and the longer queue has newer and smaller ones to pick.
_FOR_FAILURES, _FOR_STALE_FAILURES, _FOR_TABLES = 1.0, 0.5, 0.2


def source_name(targets: list[Target]) -> str:
    """The name of these targets' source of cases, the same in a later run on like machines."""
    return f"{targets[0]} {targets[0].platform.release}"


@dataclass(eq=False)
class Allocation:
    pool: Pool
    targets: list[Target]
    schedule: Schedule
    source: CaseSource[Any]
    searching: int = 0  # slots, just now
    examining: int = 0
    searching_s: float = 0
    examining_s: float = 0
    tabling_s: float = 0
    charged_s: float = 0  # its searching, at the weight that it had then
    last_find_s: float = 0  # on the clock of `searching_s`
    faults_in_a_row: int = 0

    @property
    def backend(self) -> str:
        return self.targets[0].name

    @property
    def busy(self) -> int:
        return self.searching + self.examining

    @property
    def weight(self) -> int:
        return _YIELDING if 2 * self.last_find_s > self.searching_s else 1

    @property
    def load(self) -> tuple[float, float]:
        """How well it is served so far. A free slot goes to the allocation with the least."""
        return self.busy / self.weight, self.charged_s

    @property
    def has_room(self) -> bool:
        """Whether one more of its slots may do something other than search."""
        return self.examining < max(2, _MOST_EXAMINING * (self.busy + 1))

    @property
    def may_examine(self) -> bool:
        return self.examining_s <= _FOR_FAILURES * self.searching_s

    @property
    def may_shrink_stale(self) -> bool:
        return self.examining_s <= _FOR_STALE_FAILURES * self.searching_s

    @property
    def may_make_a_table(self) -> bool:
        return self.tabling_s <= _FOR_TABLES * self.searching_s

    @property
    def may_hang(self) -> bool:
        spare = self.examining_s < _SPARE_FRACTION * (self.searching_s + self.examining_s)
        return self.source.is_done or (spare and self.searching_s > _SEARCH_BEFORE_HANG_S)

    def searched(self, seconds: float) -> None:
        self.charged_s += seconds / self.weight
        self.searching_s += seconds
