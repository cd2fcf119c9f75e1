"""Writes a scalar program for cuTile, where each block plays one thread."""

from collections.abc import Iterator
from typing import ClassVar

from fuzzer.backends.scalar.expressions import PYTHON_OPS
from fuzzer.backends.scalar.records import TUPLE_OPS, RecordEmitter
from fuzzer.backends.scalar.statements import indented
from strategies.scalar.nodes import (
    THREAD,
    Array,
    Assign,
    Const,
    Element,
    For,
    Helper,
    Let,
)

DTYPES = {
    **{f"f{bits}": f"ct.float{bits}" for bits in (16, 32, 64)},
    **{f"i{bits}": f"ct.int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"ct.uint{bits}" for bits in (8, 16, 32, 64)},
    "bool": "ct.bool_",
}
_MATH = ("floor", "ceil", "sqrt", "exp", "log", "sin", "cos", "tanh")
TEMPLATES = {
    **PYTHON_OPS,
    **{name: f"ct.{name}({{0}})" for name in _MATH},
    **{f"{name}/function": f"ct.{name}({{0}}, {{1}})" for name in ("add", "sub", "mul", "mod")},
    "min/function": "ct.minimum({0}, {1})",
    "max/function": "ct.maximum({0}, {1})",
    "floordiv/divmod": "divmod({0}, {1})[0]",
    **TUPLE_OPS,
    "struct-ne": "({0} != {1})",
    "square/integer": "({0} ** 2)",
    "select": "ct.where({0}, {1}, {2})",
    "cast": "ct.astype({0}, {D})",
    "cast/constructor": "{D}({0})",
}
_PYTHON_TYPES = {"f32": "float", "i32": "int", "bool": "bool"}


class CutileScalarEmitter(RecordEmitter):
    dtypes = DTYPES
    templates = TEMPLATES
    static = "ct.static_eval({0})"
    unrolled = "ct.static_iter({0})"
    modules: ClassVar = {
        "ct": "import cuda.tile as ct",
        "cc": "from cuda.tile import compilation as cc",
        "cp": "import cupy as cp",
    }
    helper_decorator = ""
    captures = True

    def array_annotation(self, array: Array) -> str:
        return ""

    @property
    def run_time_annotation(self) -> str:
        return ""

    def constant_annotation(self, const: Const) -> str:
        return f"ct.Constant[{_PYTHON_TYPES[const.dtype]}]"

    def member(self, enumeration: str) -> str:
        return self.static.format(f"{enumeration}.A.value")

    def let(self, let: Let) -> Iterator[str]:
        """Only a Python number is passed as an argument, and it gets its type inside."""
        value = let.value
        if let.form == "parameter" and isinstance(value, Const) and value.dtype in _PYTHON_TYPES:
            self.arguments[self.variable(let.name)] = "", value
        else:
            yield from super().let(Let(let.name, value) if let.form == "parameter" else let)

    def load(self, element: Element) -> str:
        return self._load(element, self.index(element.slot))

    def _load(self, element: Element, slot: str) -> str:
        index = f"{element.array}, ({0 if element.shared else THREAD}, {slot})"
        return f"ct.gather({index})" if element.form == "gather" else f"ct.load({index}, shape=())"

    def store(self, assign: Assign) -> Iterator[str]:
        """A store is a call, so a temporary keeps the order in which Python evaluates a target."""
        place, value = assign.place, self.expr(assign.value)
        assert isinstance(place, Element)
        slot = self.index(place.slot)
        if not isinstance(place.slot, Const):
            name = self.temporary("first")
            yield f"{name} = {slot if assign.op else value}"
            slot, value = (name, value) if assign.op else (slot, name)
        if assign.op:
            value = self.templates[assign.op].format(self._load(place, slot), value)
        function = "scatter" if place.form == "gather" else "store"
        yield f"ct.{function}({place.array}, ({THREAD}, {slot}), {value})"

    def range(self, loop: For) -> str:
        text = super().range(loop)
        return self.unrolled.format(text.replace("ct.static_eval", "")) if loop.unrolled else text

    def loop_start(self, loop: For) -> list[str]:
        """An unrolled loop's index is a Python number, which has no dtype of its own."""
        name = self.variable(loop.name)
        return [f"{name} = ct.int32({name})"] * loop.unrolled

    def helper_lines(self, helper: Helper, parameters: str) -> list[str]:
        lines = super().helper_lines(helper, parameters)
        return ["@ct.function"] * (helper.form == "marked") + lines

    def kernel_lines(self, name: str, parameters: list[str], body: list[str]) -> list[str]:
        hints = [option for option in self.program.options if "=" in option]
        decorator = "@ct.kernel" + f"({', '.join(hints)})" * bool(hints)
        header = f"def {name}({', '.join(parameters)}):"
        return [decorator, header, *indented([f"{THREAD} = ct.bid(0)", *body])]
