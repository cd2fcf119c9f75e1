"""What one shrink has learnt of its failure: the chance that a change keeps it."""

import math
from collections import Counter, defaultdict
from collections.abc import Set

# A failure needs about so many of its case's features, however many the case has.
_NEEDED = 2.5
# Before any is tried, a move counts as having kept and lost the failure so many times.
_KEPT, _LOST = 5.0, 0.5


class Odds:
    """A change loses the failure if it takes out a feature that is needed, or else by chance.

    That chance is the move's own. It stands for all that features do not say, such as the flow of
    a wrong value to an output.
    """

    def __init__(self) -> None:
        self._suspicion = defaultdict[str, float](lambda: 1)  # a likelihood ratio, by feature
        self._kept = Counter[int]()  # by move
        self._lost = defaultdict[int, float](float)

    def of_keeping(self, move: int, before: Set[str], after: Set[str]) -> float:
        """The chance that a move keeps the failure, given the features before and after it."""
        spare = (self._is_spare(feature, before) for feature in sorted(before - after))
        return self._rate(move) * math.prod(spare)

    def kept(self, move: int) -> None:
        self._kept[move] += 1

    def lost(self, move: int, before: Set[str], after: Set[str]) -> None:
        """Shares the blame between the move and the features, by Bayes' rule."""
        chance = self.of_keeping(move, before, after)
        self._lost[move] += (1 - self._rate(move)) / (1 - chance)
        for feature in before - after:
            self._suspicion[feature] /= 1 - chance / self._is_spare(feature, before)

    def _rate(self, move: int) -> float:
        kept = _KEPT + self._kept[move]
        return kept / (kept + _LOST + self._lost[move])

    def _is_spare(self, feature: str, among: Set[str]) -> float:
        return 1 / (1 + self._suspicion[feature] * _NEEDED / len(among))
