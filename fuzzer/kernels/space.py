"""The configurations of a kernel file. A point is one of them, as an index into each list.

If the file has an autotuner, the last list is that of its tunings.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from hypothesis import strategies as st

from fuzzer.verdicts import UsageError

Point = tuple[int, ...]


def spell(value: Any) -> str:
    """A value as `--at` takes it."""
    return "x".join(map(spell, value)) if isinstance(value, list) else str(value)


class Tuning(NamedTuple):
    """One of the candidates that an autotuner would choose from."""

    kernel: str
    place: int  # in that kernel's list
    values: dict[str, Any]


@dataclass(frozen=True)
class Space:
    values: dict[str, list[Any]]  # by parameter, as JSON has them
    valid: list[Point] | None  # in order, or None if there are too many to list
    imported: list[str]  # the source of each imported module that uses the DSL
    tunings: list[Tuning] = field(default_factory=list)

    @cached_property
    def _axes(self) -> list[list[dict[str, Any]]]:
        """A tuning's names get their kernel's in front, if they could be another's too."""
        axes = [[{name: value} for value in values] for name, values in self.values.items()]
        names = {name for tuning in self.tunings for name in tuning.values}
        is_plain = names.isdisjoint(self.values) and len({x.kernel for x in self.tunings}) == 1
        tuned = [
            {name if is_plain else f"{kernel}.{name}": value for name, value in values.items()}
            for kernel, _, values in self.tunings
        ]
        return [*axes, tuned] if tuned else axes

    @property
    def extents(self) -> list[int]:
        return list(map(len, self._axes))

    @property
    def size(self) -> int:
        """How many configurations there are, or at most."""
        return math.prod(self.extents) if self.valid is None else len(self.valid)

    @cached_property
    def spelled(self) -> dict[str, list[str]]:
        """The values that each name takes, in their order."""
        found: dict[str, dict[str, None]] = {}
        for name, value in (pair for axis in self._axes for step in axis for pair in step.items()):
            found.setdefault(name, {})[spell(value)] = None
        return {name: list(values) for name, values in found.items()}

    def strategy(self) -> st.SearchStrategy[Point]:
        """It shrinks towards the values that are listed first."""
        return st.tuples(*(st.integers(0, extent - 1) for extent in self.extents))

    def along(self, axis: int, at: int) -> dict[str, Any]:
        """What one index of a point stands for."""
        return self._axes[axis][at]

    def parameters(self, point: Point) -> dict[str, Any]:
        return {name: x for step in enumerate(point) for name, x in self.along(*step).items()}

    def tuning(self, point: Point) -> Tuning | None:
        return self.tunings[point[-1]] if self.tunings else None

    def words(self, point: Point) -> str:
        pairs = self.parameters(point).items()
        return (
            ",".join(f"{name}={spell(value)}" for name, value in pairs) or "its one configuration"
        )

    def matching(self, at: str) -> Iterator[Point]:
        """The points that have the values which `--at` names."""
        wanted = {}
        for item in filter(None, map(str.strip, at.split(","))):
            name, _, value = map(str.strip, item.partition("="))
            if not (spelled := self.spelled.get(name)):
                raise UsageError(f"--at: {name!r} is not one of {', '.join(self.spelled)}")
            matches = [x for x in (value, *spelled) if x in spelled and x.lower() == value.lower()]
            if not matches:
                raise UsageError(f"--at: {name} is one of {', '.join(spelled[:50])}, not {value!r}")
            wanted[name] = matches[0]
        places = []
        for axis in self._axes:
            own = wanted.keys() & set().union(*axis)
            steps = [{name: spell(step[name]) for name in own & step.keys()} for step in axis]
            asked = {name: wanted[name] for name in own}
            if asked not in steps:
                raise UsageError(f"--at: no tuning has those values of {', '.join(sorted(own))}")
            places.append([place for place, step in enumerate(steps) if step == asked])
        return itertools.product(*places)


def simplicity(point: Point) -> tuple[int, Point]:
    return sum(point), point
