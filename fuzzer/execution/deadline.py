"""A point in time that every process of a campaign sees, and that Ctrl-C moves forward."""

import math
import multiprocessing
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

_POLL_S = 0.1


class OutOfTime(Exception):
    """The deadline passed. Whatever was running says nothing about the compiler."""


def _never() -> Any:
    return multiprocessing.get_context("spawn").RawValue("d", math.inf)


@dataclass(frozen=True)
class Deadline:
    _moment: Any = field(default_factory=_never)
    _offset: float = 0.0
    _latest: float = math.inf

    @property
    def remaining(self) -> float:
        return float(min(self._moment.value + self._offset, self._latest) - time.monotonic())

    def expire_in(self, seconds: float) -> None:
        self._moment.value = min(self._moment.value, time.monotonic() + seconds)

    def shifted(self, seconds: float) -> "Deadline":
        return replace(self, _offset=self._offset + seconds)

    def within(self, seconds: float) -> "Deadline":
        return replace(self, _latest=min(self._latest, time.monotonic() + seconds))

    def check(self) -> None:
        if self.remaining <= 0:
            raise OutOfTime

    def wait(self, ready: Callable[[float], bool], limit: float) -> bool:
        """Polls `ready(timeout)` until it holds. False if `limit` seconds pass first."""
        end = time.monotonic() + limit
        while not ready(_POLL_S):
            self.check()
            if time.monotonic() > end:
                return False
        return True
