"""GEMM configurations, built through CuTe DSL's Hopper and Blackwell helpers."""

from collections.abc import Callable, Iterator, Sequence

from hypothesis.strategies import SearchStrategy

from fuzzer.backends.backend import Mode, Source
from fuzzer.backends.cute.gemm.module import emit
from fuzzer.backends.cute.gemm.reference import emit_reference
from fuzzer.families.family import Family, Variation
from oracles import gemms as oracle
from oracles.reference import Expectation
from strategies.gemms import axes, features
from strategies.gemms.case import GemmCase
from strategies.gemms.rules import Machine, broken_rule, is_supported
from strategies.ir.nodes import InvalidProgram, Program
from strategies.swarm import Catalogue, Selection


class Gemms(Family[GemmCase]):
    name = "gemm"
    share = 3

    @property
    def machine(self) -> Machine:
        platform = self.platform
        return Machine(platform.arch or "", platform.release.release, platform.mode is Mode.GPU)

    def catalogue(self) -> Catalogue:
        offered = self.platform.backend == "cute" and is_supported(self.machine)
        return features.catalogue(self.machine) if offered else {}

    def strategy(self, selection: Selection) -> SearchStrategy[GemmCase]:
        return axes.gemms(self.machine, selection)

    def validate(self, case: GemmCase) -> None:
        if not self.catalogue():
            raise InvalidProgram("GEMM configurations do not run on this platform")
        if rule := broken_rule(case, self.machine):
            raise InvalidProgram(f"the configuration breaks a rule: {rule}")

    def covered(self, case: GemmCase) -> frozenset[str]:
        return features.covered(case)

    def features(self, case: GemmCase) -> frozenset[str]:
        return features.telling(case)

    def emit(self, case: GemmCase) -> Source:
        return emit(case, self.machine)

    def interface(self, case: GemmCase) -> Program:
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
