"""The `tile-gradient` family: a tile program whose gradients are checked as well as its outputs."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import ClassVar

import numpy as np
from hypothesis import reject
from hypothesis.strategies import SearchStrategy

from fuzzer.backends.description import Description, Wording
from fuzzer.backends.family import Family
from fuzzer.backends.platform import Mode
from fuzzer.backends.source import Source
from fuzzer.backends.warp.family import WarpTiles
from fuzzer.backends.warp.gradients.capabilities import CONSTANT_INPUT, RETAIN_GRAD, differentiable
from fuzzer.backends.warp.gradients.emitter import emit
from fuzzer.backends.warp.gradients.known_bugs import check_avoids_known_bugs
from fuzzer.backends.warp.gradients.nudging import nudged
from fuzzer.backends.warp.gradients.numpy_emitter import emit_reference
from oracles.checks import Expectation
from oracles.gradients.reference import Backward, gradient_of
from oracles.gradients.tape import NoDerivative
from strategies.case import Case, InvalidCase, Node, Variation, require
from strategies.dtypes import DTYPES
from strategies.interface import Interface
from strategies.swarm import Catalogue, Selection
from strategies.tile.ir.capabilities import Capabilities
from strategies.tile.ir.nodes import Program
from strategies.tile.ir.validate import validate

_OLDEST = "1.13"  # the first release in which a store clears the seeds that it takes
_MAX_NUDGES = 6  # a clamp has three ops that can tie
# One thread is the CPU's default, and the only block in which every write in place is drawn.
_CPU_THREADS = (1, 4, 64, 4, 64)
_UNDRAWN = frozenset({"special-values", "many-blocks", "deep"})
_VALID = {
    mode: differentiable(forward, _CPU_THREADS if mode is Mode.CPU else forward.threads)
    for mode, forward in WarpTiles.capabilities_by_mode.items()
}


class TileGradient(Node, Case, frozen=True, tag_field="family", tag="tile-gradient"):
    program: Program


class _Programs(WarpTiles):
    """The tile programs that are drawn for their gradients."""

    capabilities_by_mode: ClassVar[Mapping[Mode, Capabilities]] = {
        mode: dataclasses.replace(valid, rules=(*valid.rules, check_avoids_known_bugs))
        for mode, valid in _VALID.items()
    }
    since: ClassVar = {**WarpTiles.since, "lower-solve": "1.16"}  # which gave it an adjoint

    @property
    def absent(self) -> frozenset[str]:
        return super().absent | _UNDRAWN

    def settle(self, candidate: Program) -> Program:
        program = super().settle(candidate)
        _expect(program)
        return program


def backward_of(program: Program) -> Backward:
    """Every array of floats has a gradient, except the first with `constant-input`."""
    arrays = tuple(array for array in program.arrays if DTYPES[array.dtype].is_float)
    if CONSTANT_INPUT in program.options and not set(arrays).isdisjoint(program.inputs):
        arrays = arrays[1:]
    has_both = all(set(arrays).intersection(some) for some in (program.inputs, program.outputs))
    require(has_both, "no input or no output has a gradient")
    return Backward(program, arrays, clears=RETAIN_GRAD not in program.options)


@functools.lru_cache(
    maxsize=2
)  # a case is traced as it is drawn or shrunk, and again for its trial
def _expect(program: Program) -> list[Expectation]:
    return backward_of(program).expect()


def _has_a_gradient(program: Program) -> bool:
    """Whether some launch changes the gradient of an input."""
    names = [gradient_of(a) for a in backward_of(program).arrays if a in program.inputs]
    pairs = ((e.before[name], e.after[name]) for e in _expect(program) for name in names)
    return not all(np.array_equal(*pair, equal_nan=True) for pair in pairs)


class TileGradients(Family[TileGradient]):
    name = "tile-gradient"
    case_type = TileGradient
    weight = 1  # a case takes about twice as long as a tile program
    alike = WarpTiles.alike
    circumstances = WarpTiles.circumstances
    words = WarpTiles.words

    @cached_property
    def _programs(self) -> _Programs:
        return _Programs(self.platform)

    def catalogue(self) -> Catalogue:
        return self._programs.catalogue() if self.platform.has(_OLDEST) else {}

    def strategy(self, selection: Selection) -> SearchStrategy[TileGradient]:
        return self._programs.strategy(selection).map(self._differentiated)

    def _differentiated(self, program: Program) -> TileGradient:
        """The program, nudged off its ties and poles. One without a gradient is dropped."""
        with contextlib.suppress(InvalidCase):
            for _ in range(_MAX_NUDGES + 1):
                try:
                    program = self._programs.settle(program)
                    require(_has_a_gradient(program), "every gradient is zero")
                    return TileGradient(program)
                except NoDerivative as error:
                    program = nudged(program, error.call)
        return reject()

    def validate(self, case: TileGradient) -> None:
        validate(case.program, _VALID[self.platform.mode])
        backward_of(case.program)

    def covered(self, case: TileGradient) -> frozenset[str]:
        return self._programs.covered(case.program)

    def features(self, case: TileGradient) -> frozenset[str]:
        return self._programs.features(case.program) | {self.name}

    def emit(self, case: TileGradient) -> Source:
        return emit(backward_of(case.program), self.platform)

    def in_usual_spelling(self, case: TileGradient, form: str) -> TileGradient:
        return TileGradient(self._programs.in_usual_spelling(case.program, form))

    def describe(self, case: TileGradient, word: Wording) -> Description:
        return self._programs.describe(case.program, word)

    def interface(self, case: TileGradient) -> Interface:
        return backward_of(case.program).interface

    def expect(self, case: TileGradient) -> list[Expectation]:
        return _expect(case.program)

    def reference(self, case: TileGradient) -> str:
        return emit_reference(backward_of(case.program))

    def size(self, case: TileGradient) -> tuple[float, ...]:
        return self._programs.size(case.program)

    def moves(self) -> Sequence[Callable[[TileGradient], Iterator[TileGradient]]]:
        return [functools.partial(_moved, move) for move in self._programs.moves()]

    def settle(self, candidate: TileGradient) -> TileGradient:
        return TileGradient(self._programs.settle(candidate.program))

    def variations(self, case: TileGradient) -> Iterator[Variation[TileGradient]]:
        for axis, value, program in self._programs.variations(case.program):
            yield Variation(axis, value, TileGradient(program))

    def settings(self, case: TileGradient) -> Iterator[str]:
        return self._programs.settings(case.program)

    def with_setting(self, case: TileGradient, setting: str) -> TileGradient | None:
        program = self._programs.with_setting(case.program, setting)
        return TileGradient(program) if program else None

    def traits(self, case: TileGradient) -> frozenset[str]:
        return self._programs.traits(case.program)

    def trigger(self, case: TileGradient) -> frozenset[str]:
        return self._programs.trigger(case.program)

    def without(self, case: TileGradient, trait: str) -> Iterator[TileGradient]:
        return map(TileGradient, self._programs.without(case.program, trait))

    def readable(self, case: TileGradient) -> TileGradient:
        with contextlib.suppress(InvalidCase):
            return TileGradient(self._programs.readable(case.program))
        return case


def _moved(
    move: Callable[[Program], Iterator[Program]], case: TileGradient
) -> Iterator[TileGradient]:
    return map(TileGradient, move(case.program))
