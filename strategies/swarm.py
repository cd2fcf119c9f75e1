"""Swarm testing: each case enables a random subset of features, so rare ones get to meet."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from strategies.choices import Chooser

T = TypeVar("T")

Catalogue = Mapping[str, Sequence[str]]  # the names of features, by group

# These hold for every family. A case without a wanted feature is discarded, so the first two
# save draws.
_BOOST = 12  # how much likelier a wanted feature is at each choice
_WANTED_RATE = 0.8  # how often a wanted feature is used where it could be
_EVEN_ODDS = 0.5  # that a case enables a feature, unless the caller says otherwise


@dataclass(frozen=True)
class Selection:
    """The features that one case must have, and those that it must not."""

    wanted: frozenset[str] = frozenset()
    banned: frozenset[str] = frozenset()

    def admits(self, features: frozenset[str]) -> bool:
        return self.wanted <= features and self.banned.isdisjoint(features)


class Option(NamedTuple):
    """A setting of the compiler or the launch. A case has one of its `values` with these odds."""

    values: tuple[str, ...]
    odds: float
    # Where the first value makes compiles quick: the odds of taking it outright. A shrink keeps
    # such a value until the case is small.
    quick_odds: float = 0


def quick_values(options: Iterable[Option]) -> frozenset[str]:
    return frozenset(option.values[0] for option in options if option.quick_odds)


class Swarm:
    """The features that one case enables. Each is decided when first asked about, and stays so."""

    def __init__(self, choose: Chooser, selection: Selection) -> None:
        self.selection = selection
        self._choose = choose
        self._enabled = dict.fromkeys(selection.banned, False)
        self._enabled |= dict.fromkeys(selection.wanted, True)

    def enables(self, feature: str, odds: float = _EVEN_ODDS) -> bool:
        if feature not in self._enabled:
            self._enabled[feature] = odds >= 1 or self._choose.chance(odds)
        return self._enabled[feature]

    def weight(self, feature: str, usual: int, odds: float = _EVEN_ODDS) -> int:
        """The feature's weight for `Chooser.weighted`: zero if this case goes without it."""
        if not self.enables(feature, odds):
            return 0
        return usual * _BOOST if feature in self.selection.wanted else usual

    def sometimes(self, feature: str, rate: float, odds: float = _EVEN_ODDS) -> bool:
        """Whether to use the feature here, in a case that enables it."""
        wanted = feature in self.selection.wanted
        return self.enables(feature, odds) and self._choose.chance(_WANTED_RATE if wanted else rate)

    def narrowed(self, options: Iterable[tuple[str, T]]) -> list[T]:
        """The options whose feature is wanted, or else all whose feature is not banned."""
        allowed = [pair for pair in options if pair[0] not in self.selection.banned]
        wanted = [pair for pair in allowed if pair[0] in self.selection.wanted]
        return [option for _, option in wanted or allowed]

    def value_of(self, option: Option) -> str | None:
        """The option's value in this case, if it has one."""
        values = self.narrowed((value, value) for value in option.values)
        if not values or values[0] in self.selection.wanted:
            return self._choose.one(values) if values else None
        may_be_quick = option.quick_odds and values[0] == option.values[0]
        if may_be_quick and self._choose.chance(option.quick_odds):
            return values[0]
        return self._choose.one(values) if self._choose.chance(option.odds) else None
