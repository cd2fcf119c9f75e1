"""Writes a scalar program for CuTe DSL."""

from collections.abc import Iterator
from typing import ClassVar

from fuzzer.backends.cute.scalar.pointers import ELEMENTS, LOADS
from fuzzer.backends.cute.scalar.spellings import DEVICE_TEMPLATES, PAIR, TEMPLATES
from fuzzer.backends.cute.scalar.structs import StructWriter
from fuzzer.backends.cute.tile.launcher import DTYPES
from fuzzer.backends.platform import Mode
from fuzzer.backends.python_text import as_tuple
from fuzzer.backends.scalar.statements import indented, indices_of
from oracles.scalar import interface
from strategies.dtypes import DTYPES as NUMBERS
from strategies.interface import ArraySpec
from strategies.scalar.nodes import THREAD, Array, Call, Const, Element, Expr, For, If
from strategies.scalar.sites import carried, sites

# A string of options would replace those in brackets. It writes its files to the working folder.
_EXPORT = """
with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
    cute.compile[cute.DeviceTarget, cute.GPUArch("sm_90")]({0})
"""
_HINTS = {"unroll-hint": "unroll=2", "unroll-full": "unroll_full=True"}


def tensor_of(array: ArraySpec) -> str:
    """The statement that rebinds the name of an array from its pointer to its tensor."""
    layout = f"cute.make_layout({array.shape}, stride=({array.shape[1]}, 1))"
    return f"{array.name} = cute.make_tensor({array.name}, {layout})"


class CuteScalarEmitter(StructWriter):
    dtypes = DTYPES
    templates = TEMPLATES | DEVICE_TEMPLATES
    modules: ClassVar = {"cutlass": "import cutlass", "cute": "import cutlass.cute as cute"}
    decorators: ClassVar = {
        None: "@cute.jit",
        "plain": "",
        "called": "@cute.jit()",
        "traced": "@cute.jit(preprocess=False)",
    }
    checks: ClassVar = {"asserted": 'assert {0}.dtype.width == {1}.width, "another width"'}

    def array_annotation(self, array: Array) -> str:
        return "cutlass.Pointer" if self.form == "pointers" else "cute.Tensor"

    def constant_annotation(self, const: Const) -> str:
        return "cutlass.Constexpr"

    def constant(self, const: Const) -> str:
        if const.form != "typed":
            return super().constant(const)
        return self.define("K", f"{{name}} = {super().constant(Const(const.value, const.dtype))}")

    def member(self, enumeration: str) -> str:
        return f"{enumeration}.A.value"

    def default(self, const: Expr) -> str:
        return self.expr(const)

    def place(self, place: Expr) -> str:
        if not isinstance(place, Element):
            return super().place(place)
        row, width = 0 if place.shared else THREAD, self.program.array(place.array).width
        return place.array + ELEMENTS[place.form].format(row, self.index(place.slot), width)

    def load(self, element: Element) -> str:
        """An unsigned element gets back the type that it loses in `wrong-result-25910ba4`."""
        if element.form in LOADS:
            return self._load_by_pointer(element, LOADS[element.form])
        dtype, text = self.program.array(element.array).element.dtype, self.place(element)
        return f"{DTYPES[dtype]}({text})" if NUMBERS[dtype].is_unsigned else text

    def _load_by_pointer(self, element: Element, body: str) -> str:
        function = self.define("load", "\n".join(["def {name}(pointer, at):", *indented([body])]))
        row, width = 0 if element.shared else THREAD, self.program.array(element.array).width
        at = f"cutlass.Int32({row} * {width} + {self.index(element.slot)})"
        return f"{function}({element.array}.iterator.raw_ptr(), {at})"

    def op(self, call: Call) -> str:
        if call.form == "vector":
            self.need(PAIR)
        return super().op(call)

    def static_test(self, test: str) -> str:
        return f"cutlass.const_expr({test})"

    def test(self, branch: If) -> str:
        text = super().test(branch)
        weighted = f"cutlass.weighted_condition({text}, then_weight=1, else_weight=9)"
        return weighted if branch.form == "weighted" else text

    def range(self, loop: For) -> str:
        if loop.unrolled and not loop.form:
            return f"cutlass.range_constexpr({self.limits(loop)})"
        if loop.form == "aliased":
            return f"{self.define('trips', '{name} = cutlass.range')}({self.limits(loop)})"
        if loop.form in _HINTS:
            return f"cutlass.range({self.limits(loop)}, {_HINTS[loop.form]})"
        return super().range(loop)

    def loop(self, loop: For) -> Iterator[str]:
        if loop.form == "static-while":
            counter, indices = self.temporary("trip"), indices_of(loop)
            yield f"{counter} = {indices[0]}"
            yield f"while cutlass.const_expr({counter} != {indices[-1] + indices.step}):"
            first = f"{self.variable(loop.name)} = cutlass.Int32({counter})"
            yield from indented([first, f"{counter} += {indices.step}", *self.block(loop.body)])
        elif loop.form in ("generated", "while-generated"):
            yield from self._generated(loop)
        else:
            yield from super().loop(loop)

    def _generated(self, loop: For) -> Iterator[str]:
        """A loop that is built by hand, which carries its own counter beside the names."""
        scope = next(site.scope for site in sites(self.program) if site.node == loop)
        names = [
            self.variable(x) for x in carried(loop, scope, self.program) if x not in self.cells
        ]
        index, stop, results = (
            self.variable(loop.name),
            self.temporary("stop"),
            self.temporary("results"),
        )
        start = f"cutlass.Int32({loop.start})"
        yield f"{stop} = {self.expr(loop.stop)}"
        if loop.form == "generated":
            taken = f", {as_tuple(names) if names[1:] else names[0]}, {results}" if names else ""
            given = f", [{', '.join(names)}]" * bool(names)
            trips = f"cutlass.for_generate({loop.start}, {stop}, {loop.step}{given})"
            yield f"for {index}{taken} in {trips}:"
            yield from indented(
                [*self.block(loop.body), f"cutlass.yield_out([{', '.join(names)}])"]
            )
            yield from [f"{', '.join(names)} = {results}"] * bool(names)
            return
        inputs, nexts = ([first, *names] for first in (start, f"{index} + {loop.step}"))
        test = f"lambda trip, *others: trip < {stop}"
        yield f"{results} = cutlass.while_generate([{', '.join(inputs)}], {test})"
        yield f"with {results} as {as_tuple([index, *names])}:"
        yield from indented([*self.block(loop.body), f"cutlass.yield_out([{', '.join(nexts)}])"])
        yield from [f"{as_tuple(names)} = {results}.results[1:]"] * bool(names)

    def add_function(self, name: str, lines: list[str]) -> None:
        super().add_function(name, lines)
        if self.form == "exported":
            types = (f"{self.type_name(p.type)}(0)" for p in self.program.helper(name).parameters)
            self.functions.append(_EXPORT.format(", ".join([name, *types])))

    def loop_start(self, loop: For) -> list[str]:
        """An unrolled loop's index is a Python number, with Python's arithmetic."""
        name = self.variable(loop.name)
        return [f"{name} = cutlass.Int32({name})"] * loop.unrolled

    def kernel_lines(self, name: str, parameters: list[str], body: list[str]) -> list[str]:
        if self.form == "pointers":
            names = {parameter.partition(":")[0] for parameter in parameters}
            arrays = (array for array in interface(self.program).arrays if array.name in names)
            body = [*map(tensor_of, arrays), *body]
        if self.platform.mode is Mode.CPU:
            header = f"def {name}({', '.join([*parameters, f'{THREAD}: cutlass.Int32'])}):"
            return ["@cute.jit", header, *indented(body)]
        index = f"{THREAD} = cutlass.Int32(cute.arch.thread_idx()[0])"
        return ["@cute.kernel", f"def {name}({', '.join(parameters)}):", *indented([index, *body])]
