"""A family is a kind of case: how to draw, emit, check and shrink it."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from hypothesis.strategies import SearchStrategy

from fuzzer.backends.platform import Mode, Platform
from fuzzer.backends.source import Source
from fuzzer.trials import Buffer, CheckedLaunch, Trial
from oracles.checks import Expectation
from strategies.case import Case, InvalidCase, Variation
from strategies.interface import Interface
from strategies.swarm import Catalogue, Selection

C = TypeVar("C")


@dataclass(frozen=True)
class Family(ABC, Generic[C]):
    """One kind of case on one platform. No method does I/O or imports a DSL."""

    name: ClassVar[str]  # the case's tag in `case.json`, and a feature for `--only`
    case_type: ClassVar[type[Case]]
    weight: ClassVar[int] = 1  # how often it is drawn, against its backend's other families
    # For triage. The features that its compiler lowers in one way, under one name for them all:
    alike: ClassVar[Mapping[str, Sequence[str]]] = {}
    # And the features that unrelated bugs often have in common:
    circumstances: ClassVar[frozenset[str]] = frozenset()

    platform: Platform

    @abstractmethod
    def catalogue(self) -> Catalogue:
        """Every feature that can be drawn here. It is empty where the family cannot run."""

    @abstractmethod
    def strategy(self, selection: Selection) -> SearchStrategy[C]:
        """Valid cases. It should favour `selection`; a case that misses it is drawn again."""

    @abstractmethod
    def validate(self, case: C) -> None:
        """Raises `InvalidCase` for a case, perhaps from a file, with no defined result."""

    @abstractmethod
    def covered(self, case: C) -> frozenset[str]:
        """The features of the catalogue that the case has."""

    @abstractmethod
    def features(self, case: C) -> frozenset[str]:
        """The features that tell a shrunk failure from another with the same message."""

    @abstractmethod
    def emit(self, case: C) -> Source: ...

    @abstractmethod
    def interface(self, case: C) -> Interface:
        """The arrays and scalars that the source's `launch` is called with."""

    @abstractmethod
    def expect(self, case: C) -> list[Expectation]:
        """The memory before and after each launch."""

    @abstractmethod
    def reference(self, case: C) -> str:
        """For a repro: source that defines `reference(*arrays, *scalars)` with NumPy alone."""

    @abstractmethod
    def size(self, case: C) -> tuple[float, ...]:
        """The key by which cases are ordered when shrinking. Smaller is simpler."""

    @abstractmethod
    def moves(self) -> Sequence[Callable[[C], Iterator[C]]]:
        """The shrinking moves. Each gives candidates for a simpler case, which may be invalid."""

    def control(self) -> C:
        """A case that any working toolchain gets right. A backend's first family must have one."""
        raise NotImplementedError(f"the {self.name} family has no control case")

    def trial(self, case: C, origin: str = "") -> Trial:
        """The case as execution sees it. A family with an oracle of its own adds checks here."""
        source = self.emit(case).text
        if self.platform.mode is Mode.COMPILE:
            return Trial(source, origin=origin)
        interface, expectations = self.interface(case), self.expect(case)
        memory = expectations[0].before
        buffers = tuple(Buffer(a.name, a.dtype, memory[a.name].shape) for a in interface.arrays)
        launches = tuple(
            CheckedLaunch(tuple(b.encode(e.before[b.name]) for b in buffers), x.scalars, e.checks)
            for x, e in zip(interface.launches, expectations, strict=True)
        )
        return Trial(source, buffers, launches, origin)

    def settle(self, candidate: C) -> C:
        """The case to try for a move's candidate. Raises `InvalidCase` if there is none."""
        self.validate(candidate)
        return candidate

    def variations(self, case: C) -> Iterator[Variation[C]]:
        """Candidates for a finding's table, nearest first. One may be the case itself.

        Every family has these: for each feature, the first move that loses it and nothing else.
        """
        features, lost = self.features(case), set[str]()
        for candidate in (candidate for move in self.moves() for candidate in move(case)):
            with contextlib.suppress(InvalidCase):
                remaining = self.features(self.settle(candidate))
                if remaining < features and len(missing := features - remaining) == 1:
                    yield from (Variation("without", name, candidate) for name in missing - lost)
                    lost |= missing

    def heavy_ops(self, case: C) -> frozenset[str]:
        """The ops of the case whose operand is so large that they may be slow to compile."""
        return frozenset()

    def readable(self, case: C) -> C:
        """A larger case that reads better, to save if it fails too."""
        return case


@dataclass(frozen=True)
class Drawn:
    """A case with the choices that Hypothesis drew it from, so that it can shrink them."""

    case: Case
    family: Family[Any]
    selection: Selection
    entropy: bytes  # its meaning changes with Hypothesis and the strategies, so it is never saved

    @property
    def strategy(self) -> SearchStrategy[Any]:
        return self.family.strategy(self.selection)
