"""CuTe DSL's helpers for shared-memory layouts, over every element type."""

from collections.abc import Callable, Iterator, Sequence
from typing import get_args

import numpy as np
from hypothesis import strategies as st
from msgspec.structs import replace

from fuzzer.backends.cute.staging.case import (
    ATOM_ROWS,
    ELEMENTS,
    MAX_BUFFERS,
    MAX_EXTENT,
    UNIT_BITS,
    Buffer,
    Helper,
    StagingCase,
    broken_constraint,
    validate,
)
from fuzzer.backends.cute.staging.emitter import FACTS, emit, helper_of
from fuzzer.backends.description import Description, Wording, a
from fuzzer.backends.family import Family
from fuzzer.backends.source import Source
from oracles.checks import Expectation
from oracles.data import GUARD, initial_memory
from strategies.choices import Chooser
from strategies.interface import ArraySpec, Interface
from strategies.swarm import Catalogue, Selection, Swarm

_ADVISED_RATE = 0.3  # an advised tile has few shapes
_STAGES = (1, 2, 2, 3, 4, 7)  # two are the fewest that have a stride
_FLAGS = {"column_major": "column-major-staging", "advised": "advised-tile"}
_SINCE = {"staging": "4.5", "u128": "4.6"}


def _buffer(choose: Chooser, swarm: Swarm) -> Buffer:
    helper = choose.one(swarm.narrowed((name, name) for name in get_args(Helper)))
    fitting = (name for name in ELEMENTS if not broken_constraint(Buffer(helper, name)))
    dtypes = swarm.narrowed((name, name) for name in fitting) or ["f16"]
    # The helpers branch on a dtype's width, so each width is as likely as another.
    width = choose.one(list(dict.fromkeys(ELEMENTS[name].bits for name in dtypes)))
    dtype = choose.one([name for name in dtypes if ELEMENTS[name].bits == width])
    step = max(ATOM_ROWS, UNIT_BITS // ELEMENTS[dtype].stored_bits)
    length, lines = (n * choose.integer(1, MAX_EXTENT // n) for n in (step, ATOM_ROWS))
    column_major = swarm.sometimes(_FLAGS["column_major"], 0.5, odds=1)
    buffer = Buffer(helper, dtype, length, lines, column_major, choose.one(_STAGES))
    if buffer.is_epilogue and swarm.sometimes(_FLAGS["advised"], _ADVISED_RATE, odds=1):
        shape = choose.one((64, 128)), choose.one((128, 256))
        length, lines = shape if column_major else shape[::-1]
        return replace(buffer, length=length, lines=lines, advised=True)
    return buffer


@st.composite
def _cases(draw: st.DrawFn, selection: Selection) -> StagingCase:
    choose = Chooser(draw)
    swarm, count = Swarm(choose, selection), choose.integer(1, MAX_BUFFERS)
    return StagingCase(tuple(_buffer(choose, swarm) for _ in range(count)))


def _drop_buffers(case: StagingCase) -> Iterator[StagingCase]:
    buffers = case.buffers
    for at in range(len(buffers) if len(buffers) > 1 else 0):
        yield from map(StagingCase, (buffers[at : at + 1], buffers[:at] + buffers[at + 1 :]))


def _simplify_buffers(case: StagingCase) -> Iterator[StagingCase]:
    for at, buffer in enumerate(case.buffers):
        width = ELEMENTS[buffer.dtype].bits
        alike = next(name for name, element in ELEMENTS.items() if element.bits == width)
        for simpler in (
            *(replace(buffer, dtype=dtype) for dtype in ("f16", alike)),
            replace(buffer, advised=False),
            replace(buffer, column_major=False),
            replace(buffer, stages=1),
            replace(buffer, lines=ATOM_ROWS),
            *(replace(buffer, length=n) for n in (8, 16, 32, 64, 128) if n < buffer.length),
        ):
            yield StagingCase((*case.buffers[:at], simpler, *case.buffers[at + 1 :]))


class Stagings(Family[StagingCase]):
    name = "staging"
    case_type = StagingCase

    @property
    def _lacks(self) -> frozenset[str]:
        return self.platform.lacks(_SINCE)

    def catalogue(self) -> Catalogue:
        groups = {"op": get_args(Helper), "dtype": ELEMENTS, "option": _FLAGS.values()}
        return {
            group: [name for name in names if name not in self._lacks]
            for group, names in groups.items()
            if self.name not in self._lacks
        }

    def strategy(self, selection: Selection) -> st.SearchStrategy[StagingCase]:
        return _cases(Selection(selection.wanted, selection.banned | self._lacks))

    def validate(self, case: StagingCase) -> None:
        validate(case)

    def covered(self, case: StagingCase) -> frozenset[str]:
        return frozenset(
            name
            for buffer in case.buffers
            for name in (
                *(buffer.helper, buffer.dtype),
                *(feature for flag, feature in _FLAGS.items() if getattr(buffer, flag)),
            )
        )

    def features(self, case: StagingCase) -> frozenset[str]:
        return self.covered(case) - {"f16"}

    def emit(self, case: StagingCase) -> Source:
        return emit(case, self.platform)

    def describe(self, case: StagingCase, word: Wording) -> Description:
        tiles = (a(f"{x.shape} {ELEMENTS[x.dtype].spelling} tile") for x in case.buffers)
        calls = [f"`{helper_of(x)}` of {tile}" for x, tile in zip(case.buffers, tiles, strict=True)]
        return Description(calls[0], others=tuple(calls[1:]))

    def interface(self, case: StagingCase) -> Interface:
        return Interface((), (ArraySpec("out", "i32", (len(case.buffers), FACTS)),))

    def expect(self, case: StagingCase) -> list[Expectation]:
        interface = self.interface(case)
        before = initial_memory(interface, interface.launches[0])
        after = before["out"].copy()
        after[GUARD:-GUARD] = 1
        return [Expectation(before, {"out": after}, {"out": np.zeros(after.shape)})]

    def reference(self, case: StagingCase) -> str:
        return "def reference(out):\n    out[:] = 1"

    def size(self, case: StagingCase) -> tuple[float, ...]:
        return (
            len(case.buffers),
            sum(list(ELEMENTS).index(x.dtype) + x.advised + x.column_major for x in case.buffers),
            sum(x.length + x.lines + x.stages for x in case.buffers),
        )

    def moves(self) -> Sequence[Callable[[StagingCase], Iterator[StagingCase]]]:
        return _drop_buffers, _simplify_buffers
