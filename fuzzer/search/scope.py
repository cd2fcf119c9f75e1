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

from fuzzer.backends.family import Drawn, Family
from fuzzer.backends.platform import Platform
from fuzzer.backends.registry import families
from fuzzer.verdicts import UsageError
from strategies.case import Case
from strategies.driver import Unreachable, draw
from strategies.swarm import Catalogue, Selection

_FAMILY = "family"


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


@dataclass(frozen=True)
class Scope:
    """The cases with one feature of each tuple in `only`, and none of `without`."""

    only: tuple[tuple[str, ...], ...] = ()
    without: frozenset[str] = frozenset()

    @classmethod
    def parse(cls, only: Iterable[str], without: Iterable[str], known: Catalogue) -> "Scope":
        """Reads `--only` and `--without`. In `only`, features of one group are alternatives."""
        groups = {name: group for group, names in known.items() for name in names}
        only, without = list(only), frozenset(without)
        for name in (*only, *sorted(without)):
            if name not in groups:
                close = difflib.get_close_matches(name, groups)
                hint = f" (did you mean {' or '.join(close)}?)" if close else ""
                raise UsageError(f"no feature {name!r}{hint}; see `python -m fuzzer features`")
            if name in only and name in without:
                raise UsageError(f"{name} is in both --only and --without")
        grouped = (tuple(name for name in only if groups[name] == group) for group in known)
        return cls(tuple(filter(None, grouped)), without)

    def families(self, platform: Platform) -> list[tuple[Family[Any], list[list[str]]]]:
        """The families that can give a case here, with their alternatives for each of `only`."""
        usable = []
        for family in families(platform):
            names = {name for group in family.catalogue().values() for name in group}
            choices = [[n for n in some if n in names or n == family.name] for some in self.only]
            if names and all(choices) and family.name not in self.without:
                usable.append((family, choices))
        return usable

    def strategy(self, platform: Platform) -> SearchStrategy[Case]:
        """The same cases as `draw` gives, for a test that Hypothesis drives."""
        usable = self.families(platform)
        if not usable:
            raise UsageError(f"no {platform.backend} case here meets `only` and `without`")

        def of(family: Family[Any], wanted: tuple[str, ...]) -> SearchStrategy[Case]:
            selection = Selection(frozenset(wanted) - {family.name}, self.without)
            return family.strategy(selection).filter(partial(_is_admitted, family, selection))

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


def _is_admitted(family: Family[Any], selection: Selection, case: Case) -> bool:
    return selection == Selection() or selection.admits(family.covered(case))


def _draw(family: Family[Any], selection: Selection, key: str) -> Drawn:
    case, entropy = draw(family.strategy(selection), key, partial(_is_admitted, family, selection))
    return Drawn(case, family, selection, entropy)
