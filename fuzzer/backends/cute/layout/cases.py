"""The Hypothesis strategy for layout cases."""

import contextlib
from typing import get_args

from hypothesis import strategies as st

from fuzzer.backends.cute.layout import model, weights
from fuzzer.backends.cute.layout.arguments import Arguments
from fuzzer.backends.cute.layout.features import TYPED_TENSOR
from fuzzer.backends.cute.layout.nodes import (
    Element,
    LayoutCase,
    Op,
    Plain,
    Probe,
    Step,
    check_format,
)
from fuzzer.backends.cute.layout.views import TENSOR_ONLY, WRAPPERS, can_hold, can_probe
from strategies.case import InvalidCase
from strategies.choices import Chooser
from strategies.swarm import Selection, Swarm


class _Chain:
    def __init__(self, choose: Chooser, selection: Selection) -> None:
        self._choose, self._swarm = choose, Swarm(choose, selection)
        self._arguments = Arguments(choose, self._swarm)
        self._steps: list[Step] = []
        self._identity = self._swarm.enables("identity_tensor", weights.IDENTITY_ODDS)
        self._start = self._draw_start()
        self._view = model.begin(self._start, self._identity)

    def _draw_start(self) -> Plain:
        for _ in range(weights.ATTEMPTS):
            with contextlib.suppress(InvalidCase):
                if self._identity:
                    rank = self._choose.integer(1, 3)
                    start = Plain(self._arguments.shape(rank, weights.IDENTITY_SIZE, True)[0])
                else:
                    start = self._arguments.layout(self._choose.one(weights.START_SIZES))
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

    def _wrap(self, op: Op) -> None:
        if self._view.accepts(op) and self._swarm.sometimes(op, *weights.WRAPPERS[op]):
            self._try(op)

    def _extend(self) -> None:
        tensor_odds = weights.WRAPPERS["tensor"].odds
        may_wrap = self._view.kind == "layout" and self._swarm.enables("tensor", tensor_odds)
        options = [
            (self._swarm.weight(op, weights.OPS.get(op, weights.OTHER_OP), weights.OP_ODDS), op)
            for op in get_args(Op)
            if op not in WRAPPERS and (self._view.accepts(op) or (may_wrap and op in TENSOR_ONLY))
        ]
        if not any(weight for weight, _ in options):
            return
        for _ in range(weights.ATTEMPTS):
            op = self._choose.weighted(options)
            if self._try(op) if self._view.accepts(op) else self._try("tensor", op):
                return

    def draw(self) -> LayoutCase:
        for _ in range(self._choose.one(weights.LENGTHS)):
            for wrapper in weights.WRAPPERS:
                self._wrap(wrapper)
            self._extend()
        self._wrap("tensor")
        probes = [
            probe
            for probe in get_args(Probe)
            if probe != "unused"
            and can_probe(self._view, probe)
            and self._swarm.enables(probe, weights.PROBE_ODDS.get(probe, weights.OTHER_PROBE_ODDS))
        ]
        if self._swarm.enables("unused", weights.UNUSED_ODDS):
            probes = ["unused"]
        on_host = None
        if self._swarm.enables("kernel-argument", weights.KERNEL_ARGUMENT_ODDS):
            on_host = self._choose.integer(0, len(self._steps))
        steps, read = tuple(self._steps), tuple(probes) or ("index",)
        return LayoutCase(self._start, steps, read, self._identity, on_host, self._dtype())

    def _dtype(self) -> Element:
        others = (dtype for dtype in get_args(Element)[1:] if can_hold(self._view, dtype))
        options = self._swarm.narrowed((dtype, dtype) for dtype in others)
        is_wanted = not self._swarm.selection.wanted.isdisjoint(options)
        odds = 1 if is_wanted else weights.TYPED_TENSOR_ODDS
        is_typed = options and self._swarm.enables(TYPED_TENSOR, odds)
        return self._choose.one(options) if is_typed else "i32"


@st.composite
def layout_cases(draw: st.DrawFn, selection: Selection) -> LayoutCase:
    return _Chain(Chooser(draw), selection).draw()
