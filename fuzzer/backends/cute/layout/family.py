"""CuTe DSL's layout algebra, held to a model of a layout as an index function."""

import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import ClassVar

from hypothesis.strategies import SearchStrategy

from fuzzer.backends.cute.layout import features, model, moves, oracle
from fuzzer.backends.cute.layout.cases import layout_cases
from fuzzer.backends.cute.layout.description import describe
from fuzzer.backends.cute.layout.emitter import FREE_TILERS, emit
from fuzzer.backends.cute.layout.nodes import LayoutCase, RunTime, parts, run_time_values
from fuzzer.backends.cute.layout.queries import QUERIES
from fuzzer.backends.description import Description, Wording
from fuzzer.backends.family import Family
from fuzzer.backends.platform import Mode
from fuzzer.backends.source import Source
from oracles.checks import Expectation
from strategies.case import Variation
from strategies.interface import Interface
from strategies.swarm import Catalogue, Selection

_SWIZZLES = ((0, 0, 0), (1, 0, 1), (2, 0, 2), (3, 3, 3))
_SINCE: dict[str, str] = {
    "idx2crd": "4.3",
    **dict.fromkeys(QUERIES, "4.5"),  # the first that they were tried on
    "long-tiler": FREE_TILERS,
    "image_mask": "4.8",  # earlier, it took only static layouts
}


class Layouts(Family[LayoutCase]):
    name = "layout"
    case_type = LayoutCase
    weight = 3
    alike: ClassVar[Mapping[str, Sequence[str]]] = {"mode": ("get", "dice")}
    circumstances = frozenset({"static", "run-time", "int64", "fixed coordinate"})
    words = features.WORDS

    def catalogue(self) -> Catalogue:
        return {
            group: [name for name in names if name not in self._lacks]
            for group, names in features.CATALOGUE.items()
        }

    @property
    def _lacks(self) -> frozenset[str]:
        # Where values can be checked, a case that reads none is wasted.
        lacks = set() if self.platform.mode is Mode.COMPILE else {"unused"}
        return self.platform.lacks(_SINCE) | lacks

    def strategy(self, selection: Selection) -> SearchStrategy[LayoutCase]:
        return layout_cases(Selection(selection.wanted, selection.banned | self._lacks))

    def validate(self, case: LayoutCase) -> None:
        model.validate(case)

    def covered(self, case: LayoutCase) -> frozenset[str]:
        return features.covered(case)

    def features(self, case: LayoutCase) -> frozenset[str]:
        return features.features(case)

    def traits(self, case: LayoutCase) -> frozenset[str]:
        """The features, and a few things that a shrink keeps only if the failure needs them."""
        has = {
            "identity swizzle": any(x.op == "swizzle" and x.args[0] == 0 for x in case.steps),
            "fixed coordinate": any(
                x.op == "slice" and any(isinstance(part, int | RunTime) for part in parts(x.args))
                for x in case.steps
            ),
            "int64": any(value.wide for value in run_time_values(case)),
        }
        return super().traits(case) | {name for name in has if has[name]}

    def emit(self, case: LayoutCase) -> Source:
        return emit(case, self.platform)

    def describe(self, case: LayoutCase, word: Wording) -> Description:
        return describe(case, word)

    def interface(self, case: LayoutCase) -> Interface:
        return oracle.interface(case)

    def expect(self, case: LayoutCase) -> list[Expectation]:
        return oracle.expect(case)

    def reference(self, case: LayoutCase) -> str:
        arguments, view = oracle.interface(case), model.trace(case)[-1]
        names = [*(array.name for array in arguments.arrays), *arguments.params]
        lines = [f"def reference({', '.join(names)}):"]
        for array, probe in zip(arguments.outputs, case.probes, strict=True):
            values = str(oracle.readings(view, probe).tolist())
            if oracle.reads_memory(view, probe):
                values = f"a0[{values}]"
            line = f"    {array.name}[:] = {values}"
            lines += textwrap.wrap(line, 100, subsequent_indent=" " * 8)
        return "\n".join(lines)

    def size(self, case: LayoutCase) -> tuple[float, ...]:
        return moves.size(case)

    def moves(self) -> Sequence[Callable[[LayoutCase], Iterator[LayoutCase]]]:
        return moves.MOVES

    def variations(self, case: LayoutCase) -> Iterator[Variation[LayoutCase]]:
        if run_time_values(case):
            yield Variation("numbers", "all constant", moves.with_constants(case))
        for at, step in enumerate(case.steps):
            if step.op == "swizzle":
                for bits in dict.fromkeys((step.args[:3], *_SWIZZLES)):
                    other = moves.with_args(case, at, (*bits, *step.args[3:]))
                    yield Variation("swizzle", ",".join(map(str, bits)), other)
        yield from super().variations(case)
