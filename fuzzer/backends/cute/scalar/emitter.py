"""Writes a scalar program for CuTe DSL."""

from collections.abc import Iterator
from typing import ClassVar

from fuzzer.backends.cute.tile.launcher import DTYPES
from fuzzer.backends.platform import Mode
from fuzzer.backends.scalar.expressions import PYTHON_OPS
from fuzzer.backends.scalar.records import TUPLE_OPS, RecordEmitter
from fuzzer.backends.scalar.statements import indented
from strategies.dtypes import DTYPES as ELEMENTS
from strategies.scalar.nodes import THREAD, Array, Const, Element, Expr, For, Let

TEMPLATES = {
    **PYTHON_OPS,
    **{
        name: f"cute.math.{name}({{D}}({{0}}))"
        for name in ("sqrt", "exp", "log", "sin", "cos", "tanh")
    },
    **{f"{name}/function": f"cutlass.{name}({{0}}, {{1}})" for name in ("min", "max")},
    **TUPLE_OPS,
    "tuple-lt": "({0} < {1})",
    "tuple-ge": "({0} >= {1})",
    "both/all": "all([{0}, {1}])",
    "either/any": "any(item for item in ({0}, {1}))",
    "not/function": "cutlass.not_({0})",
    "select": "{D}(cutlass.select_({0}, {1}, {2}))",
    "cast": "{D}({0})",
    "cast/method": "{0}.to({D})",
}


class CuteScalarEmitter(RecordEmitter):
    dtypes = DTYPES
    templates = TEMPLATES
    modules: ClassVar = {"cutlass": "import cutlass", "cute": "import cutlass.cute as cute"}
    helper_decorator = "@cute.jit"

    def array_annotation(self, array: Array) -> str:
        return "cute.Tensor"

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
        if isinstance(place, Element):
            return f"{place.array}[{0 if place.shared else THREAD}, {self.index(place.slot)}]"
        return super().place(place)

    def load(self, element: Element) -> str:
        """An unsigned element gets back the type that it loses in `wrong-result-25910ba4`."""
        dtype, text = self.program.array(element.array).element.dtype, self.place(element)
        return f"{DTYPES[dtype]}({text})" if ELEMENTS[dtype].is_unsigned else text

    def let(self, let: Let) -> Iterator[str]:
        if let.form not in ("shared-struct", "register-tensor"):
            yield from super().let(let)
            return
        name, dtype = self.variable(let.name), self.type_name(self.type_of(let.value))
        value = self.expr(let.value)
        if let.form == "register-tensor":
            function = "make_rmem_tensor" if self.has("4.3") else "make_fragment"
            yield f"{name} = cute.{function}(1, {dtype})"
            self.cells[let.name] = f"{name}[0]"
        else:
            struct = self._shared_struct(dtype)
            if not any("values" in cell for cell in self.cells.values()):
                yield f"memory = cutlass.{'memory' if self.has('4.9') else 'utils'}.SmemAllocator()"
            yield f"{name} = memory.allocate({struct})"
            self.cells[let.name] = f"{name}.values.get_tensor(cute.make_layout(THREADS))[{THREAD}]"
        yield f"{self.cells[let.name]} = {value}"

    def _shared_struct(self, dtype: str) -> str:
        """`cute.struct` refuses annotations that are text, as postponed ones are."""
        values = f"cute.struct.MemRange[{dtype}, THREADS]"
        is_postponed = self.wants("postponed-annotations")
        field = f'__annotations__ = {{"values": {values}}}' if is_postponed else f"values: {values}"
        return self.define("Shared", f"@cute.struct\nclass {{name}}:\n    {field}")

    def static_test(self, condition: Expr) -> str:
        return f"cutlass.const_expr({self.index(condition)})"

    def range(self, loop: For) -> str:
        if loop.unrolled and loop.form != "sequence":
            return f"cutlass.range_constexpr({self.limits(loop)})"
        hinted = f"cutlass.range({self.limits(loop)}, unroll=2)"
        return hinted if loop.form == "unroll-hint" else super().range(loop)

    def loop_start(self, loop: For) -> list[str]:
        """An unrolled loop's index is a Python number, with Python's arithmetic."""
        name = self.variable(loop.name)
        return [f"{name} = cutlass.Int32({name})"] * loop.unrolled

    def print(self, value: str, is_text: bool = False) -> str:
        return f"cute.printf({value})" if is_text else f'cute.printf("{{}}", {value})'

    def kernel_lines(self, name: str, parameters: list[str], body: list[str]) -> list[str]:
        if self.platform.mode is Mode.CPU:
            header = f"def {name}({', '.join([*parameters, f'{THREAD}: cutlass.Int32'])}):"
            return ["@cute.jit", header, *indented(body)]
        index = f"{THREAD} = cutlass.Int32(cute.arch.thread_idx()[0])"
        return ["@cute.kernel", f"def {name}({', '.join(parameters)}):", *indented([index, *body])]
