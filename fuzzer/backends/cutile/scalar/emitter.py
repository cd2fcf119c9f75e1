"""Writes a scalar program for cuTile, where each block plays one thread."""

from collections.abc import Iterator
from typing import ClassVar

from fuzzer.backends.cutile.scalar.spellings import DTYPES, TEMPLATES
from fuzzer.backends.python_text import INFIX
from fuzzer.backends.scalar.pythonic import PythonicEmitter
from fuzzer.backends.scalar.statements import indented
from strategies.scalar.nodes import (
    THREAD,
    Array,
    Assign,
    Call,
    Const,
    Element,
    For,
    Let,
)
from strategies.scalar.types import Type

_PYTHON_TYPES = {"f32": "float", "i32": "int", "bool": "bool"}
_ROWS = """
@dataclasses.dataclass(frozen=True)
class {name}:
    array: ct.Array

    def __getitem__(this, index):
        return ct.load(this.array, index, shape=())

    def __setitem__(this, index, value):
        ct.store(this.array, index, value)
"""


def by_dtype(arrays: list[Array]) -> list[list[Array]]:
    """The arrays as lists, each of which must have one dtype."""
    elements = dict.fromkeys(array.element for array in arrays)
    return [[array for array in arrays if array.element == element] for element in elements]


class CutileScalarEmitter(PythonicEmitter):
    dtypes = DTYPES
    templates = TEMPLATES
    static = "ct.static_eval({0})"
    unrolled = "ct.static_iter({0})"
    modules: ClassVar = {
        "ct": "import cuda.tile as ct",
        "cc": "from cuda.tile import compilation as cc",
        "cp": "import cupy as cp",
    }
    decorators: ClassVar = {None: "", "marked": "@ct.function"}
    checks: ClassVar = {
        "asserted": 'of_{0} = {0}.dtype\nct.static_assert(of_{0} == {1}, f"it is {{of_{0}}}")',
        "checked": "if {0}.dtype != {1}:\n    raise ct.static_exception(TypeError({0}.dtype))",
    }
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
        row = 0 if element.shared else THREAD
        if element.form == "subscripted":
            return f"{self.define('Rows', _ROWS)}({element.array})[{row}, {slot}]"
        if element.form == "sliced":
            return f"ct.load({element.array}.slice(0, {row}, {row} + 1), (0, {slot}), shape=())"
        index = f"{element.array}, ({row}, {slot})"
        return f"ct.gather({index})" if element.form == "gather" else f"ct.load({index}, shape=())"

    def store(self, assign: Assign) -> Iterator[str]:
        """A store is a call, so a temporary keeps the order in which Python evaluates a target."""
        place, value = assign.place, self._stored(assign)
        assert isinstance(place, Element)
        if place.form == "subscripted":
            yield f"{self.load(place)} {INFIX.get(assign.op or '', '')}= {value}"
            return
        slot = self.index(place.slot)
        if not isinstance(place.slot, Const):
            name = self.temporary("first")
            yield f"{name} = {slot if assign.op else value}"
            slot, value = (name, value) if assign.op else (slot, name)
        if assign.form == "atomic":
            yield f"ct.atomic_{assign.op}({place.array}, ({THREAD}, {slot}), {value})"
            return
        if assign.op:
            value = self.templates[assign.op].format(self._load(place, slot), value)
        function = "scatter" if place.form == "gather" else "store"
        yield f"ct.{function}({place.array}, ({THREAD}, {slot}), {value})"

    def _stored(self, assign: Assign) -> str:
        value = assign.value
        if assign.form == "promoted" and isinstance(value, Call):
            return self.expr(value.args[0])
        return self.index(value) if assign.form == "literal" else self.expr(value)

    def range(self, loop: For) -> str:
        text = super().range(loop)
        return self.unrolled.format(text.replace("ct.static_eval", "")) if loop.unrolled else text

    def loop_start(self, loop: For) -> list[str]:
        """An unrolled loop's index is a Python number, which has no dtype of its own."""
        name = self.variable(loop.name)
        return [f"{name} = ct.int32({name})"] * loop.unrolled

    def static_test(self, test: str) -> str:
        return super().static_test(test.replace("ct.static_eval", ""))

    def setting_test(self, test: str) -> str:
        return test

    def methods(self, struct: Type, used: set[str]) -> Iterator[str]:
        yield from super().methods(struct, used)
        if self.wants("post-init"):
            yield "def __post_init__(this):"
            yield f"    ct.static_assert(this.{self.field(0)} is not None)"

    def bundle_type(self, arrays: list[Array]) -> str:
        if self.form == "recorded":
            fields = indented(f"{array.name}: ct.Array" for array in arrays)
            return self.define(
                "Arrays",
                "\n".join(["@dataclasses.dataclass(frozen=True)", "class {name}:", *fields]),
            )
        return "tuple[ct.Array, ...]" if self.form == "typed-tuple" else "tuple"

    def unbundled(self, arrays: list[Array], body: list[str]) -> list[str]:
        if self.form == "recorded":
            return [*(f"{array.name} = arrays.{array.name}" for array in arrays), *body]
        if self.form != "listed":
            return super().unbundled(arrays, body)
        lists = enumerate(by_dtype(arrays))
        return [
            *(f"{x.name} = arrays[{n}][{at}]" for n, own in lists for at, x in enumerate(own)),
            *body,
        ]

    def kernel_lines(self, name: str, parameters: list[str], body: list[str]) -> list[str]:
        hints = [option for option in self.program.options if "=" in option]
        decorator = "@ct.kernel" + f"({', '.join(hints)})" * bool(hints)
        header = f"def {name}({', '.join(parameters)}):"
        return [decorator, header, *indented([f"{THREAD} = ct.bid(0)", *body])]
