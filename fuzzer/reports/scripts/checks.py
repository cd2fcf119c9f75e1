"""Writes the script for one case in each style, from a bare build to all of a worker's checks."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from fuzzer.backends.family import Family
from fuzzer.backends.harness import Harness
from fuzzer.backends.python_text import as_tuple
from fuzzer.backends.registry import BACKENDS
from fuzzer.backends.source import block, statements
from fuzzer.reports.scripts import data
from fuzzer.reports.scripts.expected import assertion, closed_form
from fuzzer.reports.scripts.script import Script, folded, mentions, needed
from oracles.checks import Expectation
from oracles.data import GUARD
from strategies.case import Case
from strategies.interface import ArraySpec, Interface

_GUARDED = f'''\
def guarded(x, poison):
    """The array between {GUARD} more rows at each end, which a kernel must leave alone."""
    return np.pad(x, [({GUARD}, {GUARD})] + [(0, 0)] * (x.ndim - 1), constant_values=poison)'''


def build_script(family: Family[Any], case: Case) -> Script:
    """It only compiles. It has no steps where the backend has no way to."""
    backend = BACKENDS[family.platform.backend]
    harness = backend.harness(family.emit(case), family.platform, Interface((), ()))
    return _script(harness, [], harness.build(), launches=False)


@dataclass(frozen=True)
class Launches:
    """The scripts that launch a case, each time or `repeats` times, and check its values."""

    family: Family[Any]
    case: Case
    repeats: int = 1

    def plain(self, checked: Collection[str], literals: bool = True) -> Script:
        """One launch on ordinary arrays, and a check of those with these names."""
        harness, (expectation,) = self._harness(), self._expectations
        arrays = [array for array in self._interface.arrays if array.name in checked]
        expected = {array.name: self._expected(array, literals) for array in arrays}
        twins = {array.name: _twin(array.name) for array in self._interface.arrays}
        computed = []
        if None in expected.values():
            computed = [f"reference({', '.join([*twins.values(), *self._interface.params])})"]
        checks = []
        for array in arrays:
            code = expected[array.name] or twins[array.name]
            if "(" in code or "_np" in code.removesuffix("_np"):
                checks.append(f"expected = {code}")
                code = "expected"
            checks.append(assertion(harness.read(array), code, array.name, [expectation]))
        scalars = zip(self._interface.params, self._interface.launches[0].scalars, strict=True)
        steps = [f"{name} = {value}" for name, value in scalars]
        # A gradient is an attribute of its array, and so comes after it.
        for array in sorted(self._interface.arrays, key=lambda a: "." in harness.variable(a)):
            has_twin = mentions(twins[array.name], [*computed, *checks])
            steps += self._made(harness, array, has_twin, literals)
        steps += [*harness.launch(), *computed, *checks]
        only = expected[arrays[0].name] if len(checks) == 1 else None
        is_last = only and checks[0].endswith(f", {only})")
        helpers = [text for text in self._helpers if computed or text.startswith("def ")]
        return _script(harness, helpers, self._repeated(steps), only if only and is_last else "")

    def guarded(self) -> Script:
        """Every launch as a worker makes it: through the source's `launch`, between guard zones."""
        interface = self._interface
        harness = self._harness()
        own = Harness(harness.source, harness.platform, interface)
        names = [array.name for array in interface.arrays]

        def call(function: str, arrays: list[str]) -> str:
            views = [f"*(x[{GUARD}:-{GUARD}] for x in {as_tuple(arrays)})"] * bool(arrays)
            return f"{function}({', '.join([*views, *interface.params])})"

        steps = []
        for array in interface.arrays:
            contents = data.generated(array, "seed")
            steps.append(f"{_twin(array.name)} = guarded({contents}, {data.fill(array)})")
            steps.append(f"{array.name} = {own.array(array, _twin(array.name))}")
        steps += [call("launch", names), call("reference", list(map(_twin, names)))]
        steps += (
            assertion(own.read(array), _twin(array.name), array.name, self._expectations)
            for array in interface.arrays
        )
        launches = [(x.pattern, *x.scalars) if x.scalars else x.pattern for x in interface.launches]
        times = f" * {self.repeats // len(launches)}" * (self.repeats >= 2 * len(launches))
        header = f"for {', '.join(['seed', *interface.params])} in {launches}{times}"
        loop = block(header, map(folded, steps))
        definitions = [*own.definitions(), *self._helpers, _GUARDED]
        return Script(harness, tuple(needed(definitions, [loop])), (loop,))

    def _harness(self) -> Harness:
        platform = self.family.platform
        source = self.family.emit(self.case)
        return BACKENDS[platform.backend].harness(
            source, platform, self._interface, self.repeats > 1
        )

    @cached_property
    def _interface(self) -> Interface:
        return self.family.interface(self.case)

    @cached_property
    def _expectations(self) -> list[Expectation]:
        return self.family.expect(self.case)

    @cached_property
    def _reference(self) -> str:
        return self.family.reference(self.case)

    @property
    def _helpers(self) -> list[str]:
        return [*statements(self._reference), *data.HELPERS]

    def _expected(self, array: ArraySpec, literals: bool) -> str | None:
        """Numbers where the reader can see the inputs too, and else an expression if one serves."""
        values = self._expectations[0].after[array.name][GUARD:-GUARD]
        numbers = data.literal(array, values) or data.uniform(array, values)
        inputs = (other for other in self._interface.arrays if other.data)
        if literals and numbers and all(map(self._literal, inputs)):
            return numbers
        arrays = self._interface.arrays
        arguments = [*(_twin(other.name) for other in arrays), *self._interface.params]
        expression = closed_form(self._reference, arguments, arrays.index(array))
        return expression or (numbers if literals else None)

    def _literal(self, array: ArraySpec) -> str | None:
        return data.literal(array, self._expectations[0].before[array.name][GUARD:-GUARD])

    def _made(
        self, harness: Harness, array: ArraySpec, has_twin: bool, literals: bool
    ) -> Iterator[str]:
        """The statements that make an array, and its twin in NumPy's widest type if one is read."""
        literal = self._literal(array) if literals and array.data else None
        values = literal or data.generated(array, self._interface.launches[0].pattern)
        if has_twin:
            yield f"{_twin(array.name)} = {f'np.array({values})' if literal else values}"
            values = _twin(array.name)
        values = values.removesuffix(".astype(float)")
        made = harness.array(array, values) if array.data else harness.full(array, data.fill(array))
        yield f"{harness.variable(array)} = {made}"

    def _repeated(self, steps: list[str]) -> list[str]:
        header = f"for _ in range({self.repeats})"
        return [block(header, map(folded, steps))] if self.repeats > 1 else steps


def _twin(name: str) -> str:
    return f"{name}_np"


def _script(
    harness: Harness,
    helpers: list[str],
    steps: list[str],
    expected: str = "",
    launches: bool = True,
) -> Script:
    definitions = needed([*harness.definitions(), *helpers], steps)
    return Script(harness, tuple(definitions), tuple(steps), launches, expected)
