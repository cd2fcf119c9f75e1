"""The configurations of a kernel file. A point is one of them, as an index into each list."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from hypothesis import strategies as st

from fuzzer.verdicts import UsageError

Point = tuple[int, ...]


def spell(value: Any) -> str:
    """A value as `--at` takes it."""
    return "x".join(map(spell, value)) if isinstance(value, list) else str(value)


@dataclass(frozen=True)
class Space:
    values: dict[str, list[Any]]  # by parameter, as JSON has them
    valid: list[Point] | None  # in order, or None if there are too many to list
    imported: list[str]  # the source of each imported module that uses the DSL

    @property
    def size(self) -> int:
        """How many configurations there are, or at most."""
        return math.prod(map(len, self.values.values())) if self.valid is None else len(self.valid)

    def strategy(self) -> st.SearchStrategy[Point]:
        """It shrinks towards the values that are listed first."""
        return st.tuples(*(st.integers(0, len(each) - 1) for each in self.values.values()))

    def parameters(self, point: Point) -> dict[str, Any]:
        return {name: each[at] for (name, each), at in zip(self.values.items(), point, strict=True)}

    def words(self, point: Point) -> str:
        pairs = self.parameters(point).items()
        return (
            ",".join(f"{name}={spell(value)}" for name, value in pairs) or "its one configuration"
        )

    def matching(self, at: str) -> Iterator[Point]:
        """The points that have the values which `--at` names."""
        names, places = list(self.values), [range(len(each)) for each in self.values.values()]
        for item in filter(None, map(str.strip, at.split(","))):
            name, _, value = map(str.strip, item.partition("="))
            if name not in names:
                raise UsageError(f"--at: {name!r} is not one of {', '.join(names)}")
            spelled = [spell(each) for each in self.values[name]]
            matches = [x for x in (value, *spelled) if x in spelled and x.lower() == value.lower()]
            if not matches:
                raise UsageError(f"--at: {name} is one of {', '.join(spelled[:50])}, not {value!r}")
            place = spelled.index(matches[0])
            places[names.index(name)] = range(place, place + 1)
        return itertools.product(*places)


def simplicity(point: Point) -> tuple[int, Point]:
    return sum(point), point
