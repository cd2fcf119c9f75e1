"""Tile programs, the family that every DSL has."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from hypothesis.strategies import SearchStrategy

from fuzzer.backends.backend import Mode, Source
from fuzzer.backends.numpy_emitter import emit_reference
from fuzzer.backends.registry import BACKENDS
from fuzzer.families.family import Family, Variation
from fuzzer.families.tile_moves import parameter_moves as parameters
from fuzzer.families.tile_moves import syntax_moves as syntax
from fuzzer.families.tile_moves import variations
from fuzzer.families.tile_moves.size import size
from oracles.reference import Expectation, expect
from strategies.ir import walk
from strategies.ir.capabilities import Capabilities
from strategies.ir.features import catalogue, covered, features, heavy_ops
from strategies.ir.nodes import Program
from strategies.ir.prune import prune
from strategies.ir.rename import renumber
from strategies.ir.typecheck import Typing, require
from strategies.ir.validate import fit, validate
from strategies.programs import programs
from strategies.swarm import Catalogue, Selection

_READABLE_STATEMENTS = 9


class Tiles(Family[Program]):
    name = "tile"
    share = 8

    @property
    def capabilities(self) -> Capabilities:
        return BACKENDS[self.platform.backend].capabilities[self.platform.mode]

    @property
    def _absent(self) -> frozenset[str]:
        absent = BACKENDS[self.platform.backend].absent(self.platform)
        forms = (name for name in self.capabilities.offers if name.partition("/")[0] in absent)
        return absent.union(forms)

    def catalogue(self) -> Catalogue:
        absent, groups = self._absent, catalogue(self.capabilities).items()
        return {group: [name for name in names if name not in absent] for group, names in groups}

    def strategy(self, selection: Selection) -> SearchStrategy[Program]:
        wanted = selection.wanted.union(name.partition("/")[0] for name in selection.wanted)
        return programs(self.capabilities, Selection(wanted, selection.banned | self._absent))

    def validate(self, case: Program) -> None:
        validate(case, self.capabilities)

    def covered(self, case: Program) -> frozenset[str]:
        return covered(Typing(case))

    def features(self, case: Program) -> frozenset[str]:
        return features(case)

    def heavy_ops(self, case: Program) -> frozenset[str]:
        return heavy_ops(case)

    def emit(self, case: Program) -> Source:
        platform = self.platform
        return BACKENDS[platform.backend].emit(case, platform)

    def interface(self, case: Program) -> Program:
        return case

    def expect(self, case: Program) -> list[Expectation]:
        return expect(case)

    def reference(self, case: Program) -> str:
        return emit_reference(case)

    def size(self, case: Program) -> tuple[float, ...]:
        return size(case)

    def moves(self) -> Sequence[Callable[[Program], Iterator[Program]]]:
        """Those that make later compiles cheaper go first."""
        return (
            syntax.keep_one_store,
            parameters.keep_one_launch,
            parameters.drop_options,
            syntax.delete_statements,
            syntax.drop_forms,
            syntax.flatten_blocks,
            partial(parameters.lower_grid, capabilities=self.capabilities),
            partial(parameters.lower_dims, capabilities=self.capabilities),
            syntax.store_earlier,
            syntax.simplify_expressions,
            syntax.define_later,
            syntax.forward_names,
            parameters.simplify_arrays,
            parameters.simplify_dtypes,
            partial(parameters.simplify_products, capabilities=self.capabilities),
            parameters.lower_scalars,
        )

    def settle(self, candidate: Program) -> Program:
        fitted = fit(prune(candidate), self.capabilities).program
        require(fitted.outputs, "the program has no output")
        if self.platform.mode is Mode.COMPILE:
            expect(fitted)  # nothing else would see a race or a repeated index creep into a repro
        return renumber(fitted)

    def variations(self, case: Program) -> Iterator[Variation[Program]]:
        capabilities, absent = self.capabilities, self._absent
        own = itertools.chain(
            variations.of_shapes(case, capabilities),
            variations.of_aliasing(case),
            variations.of_dtypes(case, capabilities),
            variations.of_options(case, capabilities),
        )
        yield from (variation for variation in own if absent.isdisjoint(variation.value.split()))
        yield from super().variations(case)

    def readable(self, case: Program) -> Program:
        named = self.settle(syntax.name_loads(case))
        return named if len(list(walk.statements(named.body))) <= _READABLE_STATEMENTS else case
