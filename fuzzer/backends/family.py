"""A family is a kind of case: how to draw, emit, check and shrink it."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Generic, TypeVar

from hypothesis.strategies import SearchStrategy

from fuzzer.backends.description import Description, Wording, listed
from fuzzer.backends.platform import Mode, Platform
from fuzzer.backends.source import Source
from fuzzer.trials import Buffer, CheckedLaunch, Trial
from fuzzer.verdicts import WrongMap
from oracles.checks import Expectation
from strategies.case import Case, InvalidCase, Variation
from strategies.interface import Interface
from strategies.swarm import Catalogue, Selection

C = TypeVar("C")

# The ends of the names of two kinds of trait, which triage treats apart.
IN_PLACE = " in place"  # a write to a tile that other threads may be reading
OF_A_LARGE_TILE = " of a large tile"  # it may explain a slow compile, and nothing else
# The setting that runs a block's threads in step, which cures a race and nothing else.
LOCKSTEP = "threads in lockstep"
FEATURELESS = "copy"  # what a signature says of a case with no features


@dataclass(frozen=True)
class Family(ABC, Generic[C]):
    """One kind of case on one platform. No method does I/O or imports a DSL."""

    name: ClassVar[str]  # the case's tag in `case.json`, and a feature for `--only`
    case_type: ClassVar[type[Case]]
    weight: ClassVar[int] = 1  # how often it is drawn, against its backend's other families
    # For triage. By trait, the features that its compiler lowers in one way:
    alike: ClassVar[Mapping[str, Sequence[str]]] = {}
    # And the traits that unrelated bugs often have in common:
    circumstances: ClassVar[frozenset[str]] = frozenset()
    # For `--only` and `--without`. By each word of `features` that the catalogue lacks, features
    # of the catalogue that each give it. A word that is taken is written `family/word`.
    words: ClassVar[Mapping[str, Sequence[str]]] = {}
    # What every one of its cases has, so that `--without` one of these rules the family out.
    always: ClassVar[frozenset[str]] = frozenset()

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

    def sliced(self, case: C, wrong: WrongMap) -> Iterator[C]:
        """Candidates with only what flows into the wrong elements, for a shrink to try first."""
        return iter(())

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

    def describe(self, case: C, word: Wording) -> Description:
        """A shrunk case in words, for the title and the first paragraph of its report."""
        features = listed(map(word, sorted(self.features(case))))
        return Description(f"a kernel with {features}" if features else "a plain kernel")

    def in_usual_spelling(self, case: C, form: str) -> C:
        """The case without a form such as `sum/lambda`, so that a report can see what it calls."""
        return case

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

    def settings(self, case: C) -> Iterator[str]:
        """The settings worth trying on a case: named changes that keep any case's meaning."""
        return iter(())

    def with_setting(self, case: C, setting: str) -> C | None:
        """The case with a setting: itself if it has that already, and None if it cannot have it."""
        return None

    @cached_property
    def trait_names(self) -> dict[str, str]:
        return {feature: trait for trait, features in self.alike.items() for feature in features}

    def traits(self, case: C) -> frozenset[str]:
        """The features, made so coarse that the many shrunk forms of one bug agree on them."""
        return frozenset(self.trait_names.get(name, name) for name in self.features(case))

    def trigger(self, case: C) -> frozenset[str]:
        """The traits that a shrunk failure needs."""
        return self.traits(case)

    def core(self, traits: frozenset[str]) -> frozenset[str]:
        """The traits that are ops, spellings and options. Unrelated bugs often have the rest."""
        return traits - self.circumstances

    def without(self, case: C, trait: str) -> Iterator[C]:
        """Valid cases that lack the trait, starting with those that keep most of the rest."""
        traits, found = self.traits(case), []
        for candidate in (candidate for move in self.moves() for candidate in move(case)):
            with contextlib.suppress(InvalidCase):
                if trait not in self.traits(settled := self.settle(candidate)):
                    found.append(settled)
        found.sort(key=lambda other: (len(self.traits(other) & traits), self.size(other)))
        return reversed(found)

    def uneven_forms(self, case: C) -> Iterator[C]:
        """The case with each way of delaying some threads, among them its own if it has one."""
        return iter(())

    def forms_for_a_gpu(self, case: C) -> Iterator[C]:
        """Ways to run a case from `cpu` mode on a GPU, the nearest first. Some may be invalid."""
        yield case

    def readable(self, case: C) -> C:
        """A larger case that reads better, to save if it fails too."""
        return case


@dataclass(frozen=True)
class Drawn:
    """A case that was drawn, and its family."""

    case: Case
    family: Family[Any]
