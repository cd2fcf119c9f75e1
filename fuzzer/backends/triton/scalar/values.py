"""Writes the values of a scalar program for Triton: its constants, ops and structs."""

from collections.abc import Iterator
from typing import ClassVar

from fuzzer.backends.python_text import as_tuple
from fuzzer.backends.scalar.records import RecordEmitter
from fuzzer.backends.scalar.statements import indented
from fuzzer.backends.triton.scalar.spellings import DTYPES, TEMPLATES
from strategies.scalar.nodes import Call, Const, Expr
from strategies.scalar.types import Type

AGGREGATES = "aggregates"  # the option that makes each struct one
LITERAL_DTYPES = ("i32", "f32", "bool")  # those that Triton gives to Python's numbers

# Only an aggregate keeps the methods of its class.
_NEED_METHODS = ("part/method", "struct-add", "struct-scale")
_NOT_IN_HALVES = ("div", "floor", "ceil")  # they give an f32, or refuse an f16
_SECOND = "@triton.constexpr_function\ndef {name}(first, second=None):\n    return second"
_SETTINGS = "class {name}(typing.NamedTuple):\n    size: float"
_FACTORY = """\
def {name}(value, dtype):
    @triton.jit
    def made():
        return tl.full((), value, dtype)
    return made"""


class ValueWriter(RecordEmitter):
    """A number is a tensor with no axes, and a struct is a named tuple or an aggregate."""

    dtypes = DTYPES
    templates = TEMPLATES
    checks: ClassVar = {"asserted": "tl.static_assert({0}.dtype == {1})"}

    def constant(self, const: Const) -> str:
        """`tl.cast` would round an f64 through f32, which is the dtype of a literal."""
        dtype = self.dtypes[const.dtype]
        if const.form != "factory":
            return f"tl.full((), {self.number(const)}, {dtype})"
        made = f"{self.define('factory', _FACTORY)}(tl.constexpr({self.number(const)}), {dtype})"
        return self.define("get", f"{{name}} = {made}") + "()"

    def number(self, const: Const) -> str:
        """A kernel can read a global only if that is a `constexpr`."""
        text = super().number(Const(const.value, const.dtype))
        match const.form:
            case "global":
                return self.constexpr("K", text)
            case "enum":
                choice = self.define("Choice", f"class {{name}}(enum.IntEnum):\n    A = {text}")
                return self.constexpr("K", f"{choice}.A")
            case "looked-up":
                return self.constexpr("TABLE", f"(None, tl.constexpr({text}))") + "[1]"
            case "field":
                settings = f"{self.define('Settings', _SETTINGS)}(tl.constexpr({text}))"
                return self.constexpr("SETTINGS", settings) + ".size"
            case "computed":
                return f"{self.define('second', _SECOND)}(0, second={text})"
            case "local":
                self.prologue.append(f"{(name := self.temporary('L'))}: tl.constexpr = {text}")
                return name
            case "closure":
                self.captured[name := super().number(const)] = f"tl.constexpr({text})"
                return name
            case "parameter":
                return super().number(const)
        return text

    def constexpr(self, prefix: str, text: str) -> str:
        return self.define(prefix, f"{{name}} = tl.constexpr({text})")

    def constant_annotation(self, const: Const) -> str:
        return "tl.constexpr"

    def bound(self, name: str, value: Expr) -> str:
        """An assignment makes a tensor of a Python number."""
        is_plain = isinstance(value, Const) and value.dtype in LITERAL_DTYPES
        return self.index(value) if is_plain else self.expr(value)

    def op(self, call: Call) -> str:
        if call.form == "folded":
            folded = self.templates[call.op].format(*map(self.index, call.args))
            return f"tl.full((), {folded}, {self.dtypes[call.type.dtype]})"
        if call.op in _NOT_IN_HALVES and call.type.dtype == "f16":
            operands = (f"tl.cast({self.expr(arg)}, tl.float32)" for arg in call.args)
            return f"tl.cast({self.filled(self.templates[call.op], call, [*operands])}, tl.float16)"
        return super().op(call)

    def operand(self, call: Call, arg: Expr) -> str:
        if call.form == "typeof" and isinstance(arg, Const):
            (name,) = (other for other in call.args if isinstance(other, str))
            return f"tl.full((), {self.number(arg)}, {self.expr(name)}.dtype)"
        if call.op == "not" and isinstance(arg, Call) and arg.form == "implicit":
            return self.op(Call(arg.op, arg.args, arg.type))  # `not` takes only a truth value
        return super().operand(call, arg)

    def type_name(self, type_: Type) -> str:
        if type_.kind != "struct":
            return self.dtypes[type_.dtype] if type_.is_scalar else "tl.tuple"
        fields = [f"{self.field(at)}: {self._class_of(x)}" for at, x in enumerate(type_.fields)]
        if not self._is_aggregate(type_):
            lines = ["class {name}(typing.NamedTuple):", *indented(fields)]
        else:
            members = [*fields, *self.methods(type_, self._uses(type_))]
            lines = ["@triton.aggregate", "class {name}:", *indented(members)]
        return self.define("Struct", "\n".join(lines), type_)

    def _class_of(self, type_: Type) -> str:
        """That of its values inside a kernel, which an aggregate holds its fields to."""
        if type_.kind == "struct" and self._is_aggregate(type_):
            return self.type_name(type_)
        return "tl.tensor" if type_.is_scalar else "tl.tuple"

    def _is_aggregate(self, struct: Type) -> bool:
        return self.wants(AGGREGATES) or not self._uses(struct).isdisjoint(_NEED_METHODS)

    def methods(self, struct: Type, used: set[str]) -> Iterator[str]:
        return (f"@triton.jit\n{method}" for method in super().methods(struct, used))

    def with_field(self, struct: Type, base: str, at: int, value: str) -> str:
        """A named tuple loses `_replace` inside a kernel."""
        if self._is_aggregate(struct):
            return f"tl.aggregate_replace({base}, {self.field(at)}={value})"
        fields = [f"{base}.{self.field(n)}" for n in range(len(struct.fields))]
        fields[at] = value
        return self.type_name(struct) + as_tuple(fields)
