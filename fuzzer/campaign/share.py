"""One backend's part of a campaign, on one pool of lanes."""

from dataclasses import dataclass

from fuzzer.campaign.cursor import Cursor
from fuzzer.campaign.pool import Pool
from fuzzer.campaign.schedule import Schedule
from fuzzer.execution.target import Target
from fuzzer.findings.repro import HANG_LIMIT_S

_YIELDING = 3  # times the lanes, while its latest new bug lies in the later half of its search
_SPARE_SHARE = 0.2  # a hang is examined only while shrinks have had less of its time
_SEARCH_BEFORE_HANG_S = 2 * HANG_LIMIT_S
_MOST_EXAMINING = 0.6  # of its lanes, so that a common bug does not stop the search


def share_name(targets: list[Target]) -> str:
    """The same in a later run on like machines."""
    return f"{targets[0]} {targets[0].platform.release}"


@dataclass(eq=False)
class Share:
    pool: Pool
    targets: list[Target]
    schedule: Schedule
    cursor: Cursor
    searching: int = 0  # lanes, just now
    examining: int = 0
    searching_s: float = 0
    examining_s: float = 0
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
        """A free lane goes to the share with the least."""
        return self.busy / self.weight, self.charged_s

    @property
    def may_examine(self) -> bool:
        return self.cursor.is_done or self.examining < max(2, _MOST_EXAMINING * (self.busy + 1))

    @property
    def may_hang(self) -> bool:
        spare = self.examining_s < _SPARE_SHARE * (self.searching_s + self.examining_s)
        return self.cursor.is_done or (spare and self.searching_s > _SEARCH_BEFORE_HANG_S)

    def searched(self, seconds: float) -> None:
        self.charged_s += seconds / self.weight
        self.searching_s += seconds
