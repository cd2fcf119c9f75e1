"""The `scalar` family: plain Python over numbers and small aggregates. Each DSL has a subclass."""

import contextlib
import itertools
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import ClassVar

from hypothesis.strategies import SearchStrategy
from msgspec.structs import replace

from fuzzer.backends.description import Description, Wording
from fuzzer.backends.family import FEATURELESS, Family
from fuzzer.backends.platform import Mode
from fuzzer.backends.scalar import traits
from fuzzer.backends.scalar.description import describe
from fuzzer.verdicts import WrongMap
from oracles import scalar as oracle
from oracles.checks import Expectation
from oracles.data import GUARD
from strategies.case import InvalidCase, Variation, require
from strategies.interface import Interface
from strategies.scalar.generation.programs import programs
from strategies.scalar.nodes import Program
from strategies.scalar.ops.table import OPS
from strategies.scalar.shrinking import declaration_moves as declarations
from strategies.scalar.shrinking import expression_moves as expressions
from strategies.scalar.shrinking import statement_moves as statements
from strategies.scalar.shrinking.size import size
from strategies.scalar.tidy import tidied
from strategies.scalar.types import ALGEBRAIC, NUMERIC, RECORDS
from strategies.scalar.validate import Capabilities, check, covered
from strategies.swarm import Catalogue, Selection, quick_values


class Scalars(Family[Program]):
    """A subclass gives its DSL's `capabilities_by_mode`, its release table and `emit`."""

    name = "scalar"
    case_type = Program
    weight = 5
    alike = traits.ALIKE
    circumstances = traits.CIRCUMSTANCES
    words: ClassVar[Mapping[str, Sequence[str]]] = {FEATURELESS: ()}
    always = frozenset({"let", "load", "store", "i32"})

    capabilities_by_mode: ClassVar[Mapping[Mode, Capabilities]]
    since: ClassVar[Mapping[str, str]] = {}  # the first release with a feature

    @property
    def capabilities(self) -> Capabilities:
        return self.capabilities_by_mode[self.platform.mode]

    @cached_property
    def absent(self) -> frozenset[str]:
        return self.platform.lacks(self.since)

    def catalogue(self) -> Catalogue:
        groups: dict[str, list[str]] = {}
        if self.platform.mode in self.capabilities_by_mode:
            for name in sorted(self.capabilities.names - self.absent - traits.UBIQUITOUS):
                group = _group(name) if name in self.capabilities.offers else "option"
                groups.setdefault(group, []).append(name)
        return groups

    def strategy(self, selection: Selection) -> SearchStrategy[Program]:
        wanted = selection.wanted.union(name.partition("/")[0] for name in selection.wanted)
        selection = Selection(wanted, selection.banned | self.absent)
        return programs(self.capabilities, selection, oracle.contents, self.validate)

    def validate(self, case: Program) -> None:
        check(case, self.capabilities)
        oracle.expect(case)

    def covered(self, case: Program) -> frozenset[str]:
        return covered(case) - traits.UBIQUITOUS

    def features(self, case: Program) -> frozenset[str]:
        return covered(case) - traits.GLUE

    def in_usual_spelling(self, case: Program, form: str) -> Program:
        return next(self._lacking(case, {form}), case)

    def describe(self, case: Program, word: Wording) -> Description:
        return describe(case, word)

    def interface(self, case: Program) -> Interface:
        return oracle.interface(case)

    def expect(self, case: Program) -> list[Expectation]:
        return oracle.expect(case)

    def reference(self, case: Program) -> str:
        """The expected values as numbers. The kernel is plain Python, and so its own reference."""
        arguments = oracle.interface(case)
        names = [*(array.name for array in arguments.arrays), *arguments.params]
        lines = [f"def reference({', '.join(names)}):"]
        for launch, expectation in zip(arguments.launches, oracle.expect(case), strict=True):
            indent = "    " * (1 + (len(arguments.launches) > 1))
            if len(arguments.launches) > 1:
                lines.append(f"    if {arguments.params[0]} == {launch.scalars[0]}:")
            for array in arguments.outputs:
                values = expectation.after[array.name][GUARD:-GUARD].tolist()
                line = f"{indent}{array.name}[:] = {values}"
                lines += textwrap.wrap(line, 100, subsequent_indent=indent + "    ")
        return "\n".join(lines if arguments.outputs else [lines[0], "    pass"])

    def size(self, case: Program) -> tuple[float, ...]:
        return size(case)

    def moves(self) -> Sequence[Callable[[Program], Iterator[Program]]]:
        """The shrinking moves, starting with those that cut most."""
        return (
            statements.halve_stores,
            partial(declarations.drop_options, spared=quick_values(self.capabilities.options)),
            declarations.simplify_launches,
            statements.delete_statements,
            statements.drop_forms,
            statements.flatten,
            expressions.store_earlier,
            declarations.simplify_helpers,
            expressions.simplify_expressions,
            expressions.forward_names,
            declarations.simplify_types,
            declarations.narrow_arrays,
            declarations.drop_options,
        )

    def sliced(self, case: Program, wrong: WrongMap) -> Iterator[Program]:
        """A slot is a column of the map, or for an aggregate one of each thread's rows."""
        cells = [(y, x) for y, row in enumerate(wrong.rows) for x, c in enumerate(row) if c == "x"]
        row, column = cells[0]
        slot = row % wrong.shape[1] if wrong.shape[2:] else column
        yield statements.storing_only(case, wrong.array, slot)

    def settle(self, candidate: Program) -> Program:
        program = tidied(candidate)
        self.validate(program)
        require(self.absent.isdisjoint(covered(program)), "this release lacks a feature")
        return program

    def settings(self, case: Program) -> Iterator[str]:
        """The first value of each option of the compiler."""
        firsts = (option.values[0] for option in self.capabilities.options)
        return (name for name in firsts if "=" in name and name not in self.absent)

    def with_setting(self, case: Program, setting: str) -> Program | None:
        for option in self.capabilities.options:
            if setting in option.values and setting not in self.absent:
                others = (name for name in case.options if name not in option.values)
                return (
                    case if setting in case.options else replace(case, options=(*others, setting))
                )
        return None

    def variations(self, case: Program) -> Iterator[Variation[Program]]:
        features = self.features(case)
        for name in sorted(features):
            for other in itertools.islice(self._lacking(case, {name}), 1):
                if self.features(other) < features:
                    yield Variation("without", name, other)

    def traits(self, case: Program) -> frozenset[str]:
        return super().traits(case) - traits.GLUE

    def trigger(self, case: Program) -> frozenset[str]:
        return traits.needed(self.traits(case))

    def without(self, case: Program, trait: str) -> Iterator[Program]:
        return self._lacking(case, set(self.alike.get(trait, [trait])))

    def _lacking(self, case: Program, features: set[str]) -> Iterator[Program]:
        with contextlib.suppress(InvalidCase):
            yield traits.without(case, features, self.settle)


def _group(name: str) -> str:
    if "/" in name:
        return "spelling"
    if name in OPS:
        return "op"
    if name in (*NUMERIC, "bool"):
        return "dtype"
    is_aggregate = not {*ALGEBRAIC, *RECORDS, "aggregate", "part"}.isdisjoint(name.split("-"))
    return "aggregate" if is_aggregate else "control"
