"""What every array and every gradient must hold after a launch and its backward pass."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from oracles.checks import Check, Expectation, HasValues
from oracles.data import initial_memory
from oracles.gradients.tape import PADDING, Sums
from oracles.gradients.tracing import Trace
from oracles.tile.reference import expect
from strategies.case import InvalidCase
from strategies.dtypes import DTYPES
from strategies.interface import ArraySpec, Data, Interface, Launch
from strategies.tile.ir.nodes import Array, Program
from strategies.tile.ir.typecheck import Typing

_SUFFIX = "_grad"
_PEAK = 3  # of the seeds: small, to leave the products room to stay exact
_FIRST_PATTERN = 2**16  # past those of a program's own arrays


def gradient_of(array: Array) -> str:
    return array.name + _SUFFIX


class GradientExpectation(Expectation):
    """An account of a launch whose checks say "gradient" of a gradient that is wrong."""

    @property
    def checks(self) -> tuple[Check, ...]:
        return tuple(
            dataclasses.replace(check, zone="gradient")
            if isinstance(check, HasValues) and check.array.endswith(_SUFFIX)
            else check
            for check in super().checks
        )


@dataclass(frozen=True)
class Backward:
    """A program, and what its backward pass is asked for.

    Each of `arrays` has a gradient with its own layout, which starts as data. An output's is the
    seed, and an input's is added to.
    """

    program: Program
    arrays: tuple[Array, ...]
    clears: bool  # whether the adjoint of a plain store clears the seeds that it takes

    @property
    def interface(self) -> Interface:
        forward, shape = self.program.interface, self.program.buffer_shape
        gradients = (
            ArraySpec(gradient_of(a), a.dtype, shape(a), Data(_PEAK, pattern=pattern))
            for pattern, a in enumerate(self.arrays, _FIRST_PATTERN)
        )
        return dataclasses.replace(forward, outputs=(*forward.outputs, *gradients))

    def expect(self) -> list[Expectation]:
        """Raises `InvalidCase` if a gradient is undefined, or may overflow."""
        typing, launches = Typing(self.program), self.program.launches
        with np.errstate(all="ignore"):
            backward = [self._gradients(typing, launch) for launch in launches]
        return [
            GradientExpectation(b.before, f.after | b.after, f.bounds | b.bounds)
            for f, b in zip(expect(self.program), backward, strict=True)
        ]

    def _gradients(self, typing: Typing, launch: Launch) -> Expectation:
        before = initial_memory(self.interface, launch)
        trace = Trace(typing, launch, before)
        sums, seeds = Sums(trace.tape.size), np.zeros(trace.tape.size)
        for array in self.arrays:
            seeds[trace.buffers[array.name]] = before[gradient_of(array)]
        stored = np.zeros(trace.tape.size, bool)
        for store, cells, values in reversed(trace.writes):
            sums.seed(values, seeds[cells])
            if store.atomic:
                continue
            if stored[cells].any() and not self.clears:
                raise InvalidCase(f"an element of {store.array} would pass its seed on twice")
            stored[cells] = cells != PADDING
            seeds[cells] *= not self.clears
        trace.tape.sweep(sums, self.program.threads)
        after, bounds = {}, {}
        for array in self.arrays:
            name, cells = gradient_of(array), trace.buffers[array.name]
            after[name], bounds[name] = seeds[cells], np.zeros(cells.shape)
            if array in self.program.inputs:
                sums.seed(cells, np.nan_to_num(after[name]))
                sums.settle(cells, DTYPES[array.dtype])
                after[name] = np.where(np.isnan(after[name]), np.nan, sums.total[cells])
                bounds[name] = sums.error[cells]
        return Expectation(before, after, bounds)
