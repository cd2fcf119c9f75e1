"""What the runner, the shrinker and the corpus need from a kind of case."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, NamedTuple, TypeVar

from hypothesis.strategies import SearchStrategy

from fuzzer.backends.backend import Platform, Source
from oracles.reference import Expectation
from strategies.ir.nodes import InvalidProgram, Program
from strategies.swarm import Catalogue, Selection

C = TypeVar("C")


class Variation(NamedTuple, Generic[C]):
    """A case that differs from another in one thing: its `axis` has this `value`."""

    axis: str
    value: str
    case: C


@dataclass(frozen=True)
class Family(ABC, Generic[C]):
    """One kind of case on one platform. No method does I/O or imports a DSL."""

    name: ClassVar[str]  # the case's tag in `case.json`, and a feature for `--only`
    share: ClassVar[int]  # of a campaign's cases, against the other families

    platform: Platform

    @abstractmethod
    def catalogue(self) -> Catalogue:
        """Every feature that can be drawn here. It is empty where the family cannot run."""

    @abstractmethod
    def strategy(self, selection: Selection) -> SearchStrategy[C]:
        """Valid cases. It should favour `selection`; a case that misses it is drawn again."""

    @abstractmethod
    def validate(self, case: C) -> None:
        """Raises `InvalidProgram` for a case, perhaps from a file, with no defined result."""

    @abstractmethod
    def covered(self, case: C) -> frozenset[str]:
        """The features of the catalogue that the case has."""

    @abstractmethod
    def features(self, case: C) -> frozenset[str]:
        """What tells a shrunk failure from another that has the same message, or none."""

    @abstractmethod
    def emit(self, case: C) -> Source: ...

    @abstractmethod
    def interface(self, case: C) -> Program:
        """A program with the arrays, parameters and launches that `launch` is called with."""

    @abstractmethod
    def expect(self, case: C) -> list[Expectation]:
        """The memory before and after each launch."""

    @abstractmethod
    def reference(self, case: C) -> str:
        """For a repro: source that defines `reference(*arrays, *scalars)` with NumPy alone."""

    @abstractmethod
    def size(self, case: C) -> tuple[float, ...]:
        """Smaller is simpler."""

    @abstractmethod
    def moves(self) -> Sequence[Callable[[C], Iterator[C]]]:
        """Each gives candidates for a simpler case, which may be invalid."""

    def settle(self, candidate: C) -> C:
        """The case to try for a move's candidate. Raises `InvalidProgram` if there is none."""
        self.validate(candidate)
        return candidate

    def variations(self, case: C) -> Iterator[Variation[C]]:
        """Candidates for a finding's table, nearest first. One may be the case itself.

        Every family has these: for each feature, the first move that loses it and nothing else.
        """
        features, lost = self.features(case), set[str]()
        for candidate in (candidate for move in self.moves() for candidate in move(case)):
            with contextlib.suppress(InvalidProgram):
                remaining = self.features(self.settle(candidate))
                if remaining < features and len(missing := features - remaining) == 1:
                    yield from (Variation("without", name, candidate) for name in missing - lost)
                    lost |= missing

    def heavy_ops(self, case: C) -> frozenset[str]:
        """Those with so large an operand that they may be slow to compile."""
        return frozenset()

    def readable(self, case: C) -> C:
        """A larger case that reads better, to save if it fails too."""
        return case
