"""The few kinds of random choice that the strategies make. Each shrinks to its first option."""

import functools
from collections.abc import Sequence
from typing import TypeVar

from hypothesis import strategies as st
from hypothesis.lowlevel import weighted_booleans

from strategies.case import InvalidCase

T = TypeVar("T")

# `Chooser.recent` takes any option with this probability, and otherwise one of the newest few.
_ANY_AGE = 0.5
_NEWEST = 2


# Building a strategy costs more than drawing from it.
@functools.cache
def _integers(low: int, high: int) -> st.SearchStrategy[int]:
    return st.integers(low, high)


@functools.cache
def _booleans(probability: float) -> st.SearchStrategy[bool]:
    return weighted_booleans(p=probability)


class Chooser:
    def __init__(self, draw: st.DrawFn) -> None:
        self._draw = draw

    def integer(self, low: int, high: int) -> int:
        return self._draw(_integers(low, high))

    def chance(self, probability: float) -> bool:
        return self._draw(_booleans(probability))

    def one(self, options: Sequence[T]) -> T:
        return options[self.integer(0, len(options) - 1)]

    def weighted(self, options: Sequence[tuple[int, T]]) -> T:
        """Draws an option in proportion to its weight. Raises `InvalidCase` if all are zero."""
        pool = [option for weight, option in options for _ in range(weight)]
        if not pool:
            raise InvalidCase("there is nothing to choose from")
        return self.one(pool)

    def recent(self, options: Sequence[T]) -> T:
        """Draws an option, favouring the last ones so that fresh values are used again soon."""
        newest_first = options[::-1]
        return self.one(newest_first if self.chance(_ANY_AGE) else newest_first[:_NEWEST])
