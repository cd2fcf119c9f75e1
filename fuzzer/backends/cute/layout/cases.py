"""The Hypothesis strategy for layout cases."""

import contextlib
from typing import get_args

from hypothesis import strategies as st

from fuzzer.backends.cute.layout import model
from fuzzer.backends.cute.layout.arguments import Arguments
from fuzzer.backends.cute.layout.nodes import LayoutCase, Op, Plain, Probe, Step, check_format
from fuzzer.backends.cute.layout.views import TENSOR_ONLY, WRAPPERS, can_probe
from strategies.case import InvalidCase
from strategies.choices import Chooser
from strategies.swarm import Selection, Swarm

_ATTEMPTS = 6  # at a step, before the chain goes without it

# Kernels are mostly made of these. The many divides and products add up to as much.
_WEIGHTS: dict[Op, int] = {
    "slice": 5,
    "composition": 4,
    "local_tile": 4,
    "tile_to_shape": 3,
    "coalesce": 2,
    "complement": 2,
    "local_partition": 2,
    "logical_divide": 2,
    "zipped_divide": 2,
    "recast_layout": 2,
}


class _Chain:
    def __init__(self, choose: Chooser, selection: Selection) -> None:
        self._choose, self._swarm = choose, Swarm(choose, selection)
        self._arguments = Arguments(choose, self._swarm)
        self._steps: list[Step] = []
        self._identity = self._swarm.enables("identity_tensor", 0.08)
        self._start = self._draw_start()
        self._view = model.begin(self._start, self._identity)

    def _draw_start(self) -> Plain:
        for _ in range(_ATTEMPTS):
            with contextlib.suppress(InvalidCase):
                if self._identity:
                    start = Plain(self._arguments.shape(self._choose.integer(1, 3), 4096, True)[0])
                else:
                    start = self._arguments.layout(self._choose.one((64, 512, 4096)))
                model.begin(start, self._identity)
                return start
        return Plain((2, 2))

    def _try(self, *ops: Op) -> bool:
        view, steps = self._view, []
        try:
            for op in ops:
                steps.append(check_format(Step(op, self._arguments.for_op(op, view))))
                view = model.advance(view, steps[-1])
        except InvalidCase:
            return False
        self._view = view
        self._steps += steps
        return True

    def _wrap(self, op: Op, rate: float, odds: float) -> None:
        if self._view.accepts(op) and self._swarm.sometimes(op, rate, odds):
            self._try(op)

    def _extend(self) -> None:
        may_wrap = self._view.kind == "layout" and self._swarm.enables("tensor", 0.6)
        options = [
            (self._swarm.weight(op, _WEIGHTS.get(op, 1), 0.6), op)
            for op in get_args(Op)
            if op not in WRAPPERS and (self._view.accepts(op) or (may_wrap and op in TENSOR_ONLY))
        ]
        if not any(weight for weight, _ in options):
            return
        for _ in range(_ATTEMPTS):
            op = self._choose.weighted(options)
            if self._try(op) if self._view.accepts(op) else self._try("tensor", op):
                return

    def draw(self) -> LayoutCase:
        for _ in range(self._choose.one((1, 2, 2, 3, 3, 4))):
            self._wrap("swizzle", 0.7, 0.35)
            self._wrap("gather", 0.5, 0.08)
            self._wrap("tensor", 0.3, 0.6)
            self._wrap("far_tensor", 0.5, 0.08)
            self._wrap("counting_tensor", 0.4, 0.1)
            self._extend()
        self._wrap("tensor", 0.3, 0.6)
        probes = [
            probe
            for probe in get_args(Probe)
            if probe != "unused"
            and can_probe(self._view, probe)
            and self._swarm.enables(probe, 1 if probe in ("index", "size") else 0.5)
        ]
        if self._swarm.enables("unused", 0.2):
            probes = ["unused"]
        on_host = None
        if self._swarm.enables("kernel-argument", 0.25):
            on_host = self._choose.integer(0, len(self._steps))
        return LayoutCase(
            self._start, tuple(self._steps), tuple(probes) or ("index",), self._identity, on_host
        )


@st.composite
def layout_cases(draw: st.DrawFn, selection: Selection) -> LayoutCase:
    return _Chain(Chooser(draw), selection).draw()
