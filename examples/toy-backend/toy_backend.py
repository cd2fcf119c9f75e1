"""The toy DSL as a backend of tile-fuzzer. docs/extending.md walks through it."""

from collections.abc import Callable, Iterator
from typing import Annotated

import numpy as np
from hypothesis import strategies as st
from msgspec import Meta

from fuzzer.backends.backend import Backend
from fuzzer.backends.family import Family
from fuzzer.backends.platform import Mode
from fuzzer.backends.source import Source
from oracles.checks import Expectation
from oracles.data import GUARD, initial_memory
from strategies.case import Case, Node
from strategies.interface import ArraySpec, Data, Interface
from strategies.swarm import Catalogue, Selection

Extent = Annotated[int, Meta(ge=1, le=64)]


class Sum(Node, Case, frozen=True, tag_field="family", tag="sum"):
    length: Extent
    tile: Extent


class Sums(Family[Sum]):
    name = "sum"
    case_type = Sum

    # Drawing.

    def catalogue(self) -> Catalogue:
        return {"shape": ["ragged"]}

    def strategy(self, selection: Selection) -> st.SearchStrategy[Sum]:
        return st.builds(Sum, st.integers(1, 64), st.integers(1, 64))

    def validate(self, case: Sum) -> None:
        """Accepts every case, since the bounds on its fields are all that it needs."""

    def covered(self, case: Sum) -> frozenset[str]:
        return frozenset({"ragged"} if case.length % case.tile else ())

    def features(self, case: Sum) -> frozenset[str]:
        return self.covered(case)

    def control(self) -> Sum:
        return Sum(8, 4)

    # Running and checking.

    def emit(self, case: Sum) -> Source:
        body = f"def launch(a0, out0):\n    out0[0] = toy_dsl.tiled_sum(a0, {case.tile})"
        return Source(frozenset({"import toy_dsl"}), body)

    def interface(self, case: Sum) -> Interface:
        vector = ArraySpec("a0", "i32", (case.length,), Data(peak=9))
        return Interface(inputs=(vector,), outputs=(ArraySpec("out0", "i32", (1,)),))

    def expect(self, case: Sum) -> list[Expectation]:
        interface = self.interface(case)
        before = initial_memory(interface, interface.launches[0])
        out = before["out0"].copy()
        out[GUARD] = before["a0"][GUARD:-GUARD].sum()
        return [Expectation(before, before | {"out0": out}, {"out0": np.zeros(out.shape)})]

    def reference(self, case: Sum) -> str:
        return "def reference(a0, out0):\n    out0[0] = a0.sum()"

    # Shrinking.

    def size(self, case: Sum) -> tuple[float, ...]:
        return case.length, case.tile

    def moves(self) -> list[Callable[[Sum], Iterator[Sum]]]:
        return [_smaller]


def _smaller(case: Sum) -> Iterator[Sum]:
    for length in range(1, case.length + 1):
        yield from (Sum(length, tile) for tile in range(1, case.tile + 1))


TOY = Backend(
    name="toy",
    title="Toy DSL",
    distribution="toy-dsl",
    requirement="toy-dsl",
    oldest="1.0",
    modes=(Mode.CPU,),
    families=(Sums,),
)
