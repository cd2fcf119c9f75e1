"""The cases that a campaign draws: every family of a platform, less what the user rules out."""

import difflib
import random
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

from hypothesis.strategies import SearchStrategy, one_of

from fuzzer.backends.family import FEATURELESS, Drawn, Family
from fuzzer.backends.platform import Platform
from fuzzer.backends.registry import families
from fuzzer.verdicts import UsageError
from strategies.case import Case
from strategies.driver import Unreachable, draw
from strategies.swarm import Catalogue, Selection

_FAMILY, _SIGNATURE = "family", "signature"


def catalogue(platforms: Iterable[Platform]) -> Catalogue:
    """The features of all the families that run on any of these. A name keeps its first group."""
    groups: dict[str, list[str]] = defaultdict(list)
    seen: set[str] = set()
    for family in (family for platform in platforms for family in families(platform)):
        if own := family.catalogue():
            for group, names in {_FAMILY: [family.name], **own}.items():
                groups[group] += (name for name in names if name not in seen)
                seen.update(names)
    return dict(groups)


def vocabulary(platforms: Iterable[Platform]) -> Catalogue:
    """All that `--only` and `--without` can name: the catalogue, and signatures' other words."""
    platforms = list(platforms)
    running = (family for each in platforms for family in families(each) if family.catalogue())
    words = list(dict.fromkeys(word for family in running for word in family.words))
    return {**catalogue(platforms), **({_SIGNATURE: words} if words else {})}


def names_of(family: Family[Any], case: Case) -> frozenset[str]:
    """The names of the vocabulary that the case has."""
    words = {_hyphenated(word) for word in family.features(case) or [FEATURELESS]}
    words |= {f"{family.name}/{word}" for word in words}
    return family.covered(case) | words.intersection(family.words)


def _hyphenated(name: str) -> str:
    return "-".join(name.split())


@dataclass(frozen=True)
class Scope:
    """The cases with one feature of each tuple in `only`, and none of `without`."""

    only: tuple[tuple[str, ...], ...] = ()
    without: frozenset[str] = frozenset()

    @classmethod
    def parse(cls, only: Iterable[str], without: Iterable[str], known: Catalogue) -> "Scope":
        """Reads `--only` and `--without`. In `only`, features of one group are alternatives.

        The words of signatures are not: a case must have each, as the signature's own case does.
        """
        groups = {name: group for group, names in known.items() for name in names}
        spellings = {name.lower(): name for name in groups}

        def spelled(name: str) -> str:
            return spellings.get(_hyphenated(name).lower(), name)

        only, without = list(dict.fromkeys(map(spelled, only))), frozenset(map(spelled, without))
        for name in (*only, *sorted(without)):
            if name not in groups:
                close = difflib.get_close_matches(name, groups)
                hint = f" (did you mean {' or '.join(close)}?)" if close else ""
                raise UsageError(f"no feature {name!r}{hint}; see `python -m fuzzer features`")
            if name in only and name in without:
                raise UsageError(f"{name} is in both --only and --without")
        others = (group for group in known if group != _SIGNATURE)
        grouped = [tuple(name for name in only if groups[name] == group) for group in others]
        grouped += ((name,) for name in only if groups[name] == _SIGNATURE)
        return cls(tuple(filter(None, grouped)), without)

    def families(self, platform: Platform) -> list[tuple[Family[Any], list[list[str]]]]:
        """The families that can give a case here, with their alternatives for each of `only`."""
        usable = []
        for family in families(platform):
            names = {name for group in family.catalogue().values() for name in group}
            possible = names - _with_makers(family, self.without) | {family.name}
            possible |= {
                word
                for word, makers in family.words.items()
                if not (makers and possible.isdisjoint(makers))
            }
            choices = [[name for name in some if name in possible] for some in self.only]
            if names and all(choices) and self.without.isdisjoint({family.name, *family.always}):
                usable.append((family, choices))
        return usable

    def strategy(self, platform: Platform) -> SearchStrategy[Case]:
        """The same cases as `draw` gives, for a test that Hypothesis drives."""
        usable = self.families(platform)
        if not usable:
            raise UsageError(f"no {platform.backend} case here meets `only` and `without`")

        def of(family: Family[Any], wanted: tuple[str, ...]) -> SearchStrategy[Case]:
            selection = Selection(frozenset(wanted) - {family.name}, self.without)
            cases = family.strategy(_favoured(family, selection))
            return cases.filter(partial(_is_admitted, family, selection))

        return one_of([of(f, wanted) for f, choices in usable for wanted in product(*choices)])

    def draw(self, platform: Platform, seed: int, index: int) -> Drawn:
        rng = random.Random(f"{seed}/{index}")
        usable = self.families(platform)
        while usable:
            (picked,) = rng.choices(range(len(usable)), [family.weight for family, _ in usable])
            family, choices = usable.pop(picked)
            wanted = frozenset(map(rng.choice, choices)) - {family.name}
            try:
                return _draw(family, Selection(wanted, self.without), f"{seed}/{index}")
            except Unreachable:
                continue
        raise UsageError(f"found no {platform.backend} case that meets --only and --without")


def _with_makers(family: Family[Any], names: frozenset[str]) -> frozenset[str]:
    """The names, with the catalogue's features that give the words among them."""
    return names.union(*(family.words.get(name, ()) for name in names))


def _favoured(family: Family[Any], selection: Selection) -> Selection:
    """The selection for a strategy, which knows only the features of the catalogue."""
    banned = _with_makers(family, selection.banned)
    return Selection(_with_makers(family, selection.wanted) - banned, banned)


def _is_admitted(family: Family[Any], selection: Selection, case: Case) -> bool:
    return selection == Selection() or selection.admits(names_of(family, case))


def _draw(family: Family[Any], selection: Selection, key: str) -> Drawn:
    favoured = _favoured(family, selection)
    case, _ = draw(family.strategy(favoured), key, partial(_is_admitted, family, selection))
    return Drawn(case, family)
