"""GEMM configurations, built through CuTe DSL's Hopper and Blackwell helpers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import ClassVar

from hypothesis.strategies import SearchStrategy

from fuzzer.backends.cute.gemm import axes, features, oracle
from fuzzer.backends.cute.gemm.case import GemmCase
from fuzzer.backends.cute.gemm.constraints import Machine, broken_constraint, is_supported
from fuzzer.backends.cute.gemm.module import emit
from fuzzer.backends.cute.gemm.reference import emit_reference
from fuzzer.backends.description import Description, Wording, a, dtype_name
from fuzzer.backends.family import Family
from fuzzer.backends.platform import Mode
from fuzzer.backends.source import Source
from oracles.checks import Expectation
from strategies.case import InvalidCase, Variation
from strategies.interface import Interface
from strategies.swarm import Catalogue, Selection


class Gemms(Family[GemmCase]):
    name = "gemm"
    case_type = GemmCase
    weight = 3
    circumstances = frozenset({"gemm"})
    words: ClassVar[Mapping[str, Sequence[str]]] = {"narrow-factors": (), "gemm/cast": ()}

    @property
    def machine(self) -> Machine:
        platform = self.platform
        return Machine(platform.arch or "", platform.release.release, platform.mode is Mode.GPU)

    def catalogue(self) -> Catalogue:
        return features.catalogue(self.machine) if is_supported(self.machine) else {}

    def strategy(self, selection: Selection) -> SearchStrategy[GemmCase]:
        return axes.gemms(self.machine, selection)

    def validate(self, case: GemmCase) -> None:
        if not self.catalogue():
            raise InvalidCase("GEMM configurations do not run on this platform")
        if constraint := broken_constraint(case, self.machine):
            raise InvalidCase(f"the configuration breaks a constraint: {constraint}")

    def covered(self, case: GemmCase) -> frozenset[str]:
        return features.covered(case)

    def features(self, case: GemmCase) -> frozenset[str]:
        return features.telling(case)

    def emit(self, case: GemmCase) -> Source:
        return emit(case, self.machine)

    def describe(self, case: GemmCase, word: Wording) -> Description:
        tile = "x".join(map(str, case.tile))
        subject = a(f"{dtype_name(case.a)} `{case.unit}` GEMM of {tile} tiles")
        mechanisms = sorted(features.telling(case) - {*self.circumstances, "narrow-factors"})
        return Description(subject, others=tuple(map(word, mechanisms)))

    def interface(self, case: GemmCase) -> Interface:
        return oracle.interface(case)

    def expect(self, case: GemmCase) -> list[Expectation]:
        return oracle.expect(case)

    def reference(self, case: GemmCase) -> str:
        return emit_reference(case)

    def size(self, case: GemmCase) -> tuple[float, ...]:
        ranks = axes.ranks(case)
        return sum(map(bool, ranks)), sum(ranks)

    def moves(self) -> Sequence[Callable[[GemmCase], Iterator[GemmCase]]]:
        return axes.reset_many, axes.lower_one

    def variations(self, case: GemmCase) -> Iterator[Variation[GemmCase]]:
        for field, value, neighbour in axes.neighbours(case):
            yield Variation(field, str(value), neighbour)
        yield from super().variations(case)
