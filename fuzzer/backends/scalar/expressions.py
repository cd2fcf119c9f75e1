"""Writes the expressions of a scalar program. A DSL's emitter supplies the names of things."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from fuzzer.backends.platform import Platform
from fuzzer.backends.python_text import INFIX, as_tuple
from strategies.scalar.nodes import (
    Apply,
    Call,
    Const,
    Element,
    Expr,
    Helper,
    Kernel,
    Part,
    Program,
    position,
)
from strategies.scalar.sites import sites
from strategies.scalar.types import Type, parts

# How Python itself writes an op. In a template, `{T}` is the result's type, `{D}` its dtype and
# `{args}` all the operands.
PYTHON_OPS = {
    **{op: f"({{0}} {symbol} {{1}})" for op, symbol in INFIX.items()},
    "neg": "(-{0})",
    "invert": "(~{0})",
    "between": "({0} < {1} <= {2})",
    "both": "({0} and {1})",
    "either": "({0} or {1})",
    "not": "(not {0})",
    "choose": "({1} if {0} else {2})",
    "min": "min({0}, {1})",
    "max": "max({0}, {1})",
    "abs": "abs({0})",
    "square": "({0} ** {D}(2.0))",
    "struct-add": "({0} + {1})",
    "cast/implicit": "{0}",
}
FLAT_FORMS = ["both/flat", "either/flat"]  # `a and b and c`, which is one node to Python
LITERAL_FORMS = [f"{op}/literal" for op in ("add", "sub", "mul", "div", "lt", "ge", "eq", "max")]
FOLDED_FORMS = [f"{op}/folded" for op in ("add", "sub", "mul", "neg", "floordiv", "shl", "and")]
TYPEOF_FORMS = [f"{op}/typeof" for op in ("add", "sub", "mul")]
PROMOTED_FORMS = [f"{op}/promoted" for op in ("add", "sub", "mul", "lt", "gt")]

# With the option `awkward-names`: words that C++, the DSLs or their generated code use too.
_AWKWARD_VARIABLES = ("result", "index", "var_0", "ret", "self", "dim", "new", "value", "args")
_AWKWARD_FIELDS = ("y", "shape", "x", "value")
_SETTINGS = "@dataclasses.dataclass(frozen=True)\nclass {name}:\n    value: float"


class ExpressionWriter(ABC):
    dtypes: ClassVar[Mapping[str, str]]
    templates: ClassVar[Mapping[str, str]]  # by op, or `op/form`
    static: ClassVar[str] = "{0}"  # evaluates Python while the kernel is compiled
    dtype_of: ClassVar[str] = "{0}.dtype"
    unrolled: ClassVar[str] = "{0}"  # marks an iterable for Python to run through then

    def __init__(self, program: Program, platform: Platform) -> None:
        self.program, self.platform = program, platform
        self.definitions: list[str] = []  # at the top of the module, in order
        self.captured: dict[str, str] = {}  # the closure of the function that is being written
        self.arguments: dict[str, tuple[str, Expr]] = {}  # annotation and value, for a kernel
        self.cells: dict[str, str] = {}  # variables that live in memory, and their elements
        self.form: str | None = None  # of the function that is being written
        self.prologue: list[str] = []  # lines for the start of the function
        self._names: dict[tuple[str, object], str] = {}
        self._closures = itertools.count()
        self._types: dict[str, Type] = {}

    @abstractmethod
    def type_name(self, type_: Type) -> str:
        """The type as an annotation. It defines what that needs."""

    @abstractmethod
    def load(self, element: Element) -> str: ...

    @abstractmethod
    def call(self, call: Apply) -> str: ...

    def has(self, release: str) -> bool:
        return self.platform.has(release)

    def wants(self, option: str) -> bool:
        return option in self.program.options

    def enter(self, owner: Helper | Kernel) -> None:
        """Starts on a function."""
        self._types, self.form = {}, owner.form
        for site in sites(self.program):
            if site.around and site.around[0] == owner:
                self._types.update(site.scope)
        self.captured, self.arguments, self.cells, self.prologue = {}, {}, {}, []

    def define(self, prefix: str, template: str, key: object = None) -> str:
        """The name of a definition at the top of the module, where the template has `{name}`."""
        key = key or template
        if (prefix, key) not in self._names:
            count = sum(known == prefix for known, _ in self._names)
            name = self._names[prefix, key] = f"{prefix}{count}"
            self.definitions.append(template.replace("{name}", name))
        return self._names[prefix, key]

    def need(self, definition: str) -> None:
        if definition not in self.definitions:
            self.definitions.append(definition)

    def variable(self, name: str) -> str:
        is_awkward = self.wants("awkward-names") and name[0] == "s"
        return dict(enumerate(_AWKWARD_VARIABLES)).get(int(name[1:]), name) if is_awkward else name

    def field(self, at: int) -> str:
        return _AWKWARD_FIELDS[at] if self.wants("awkward-names") else f"m{at}"

    def type_of(self, expr: Expr) -> Type:
        match expr:
            case str():
                return self._types[expr]
            case Const(_, dtype):
                return Type(dtype)
            case Element(name):
                return self.program.array(name).element
            case Part(base, index):
                return parts(self.type_of(base))[position(index)]
            case Call(type=type_):
                return type_
        returns = self.program.helper(expr.helper).returns
        assert returns
        return returns

    def expr(self, expr: Expr) -> str:
        match expr:
            case str():
                return self.cells.get(expr) or self.variable(expr)
            case Const():
                return self.constant(expr)
            case Element():
                return self.load(expr)
            case Part():
                return self.part(expr)
            case Call("make"):
                return self.make(expr)
            case Call():
                return self.op(expr)
        return self.call(expr)

    def index(self, expr: Expr) -> str:
        """The value, where a constant can be a plain Python number."""
        return self.number(expr) if isinstance(expr, Const) else self.expr(expr)

    def constant(self, const: Const) -> str:
        return f"{self.dtypes[const.dtype]}({self.number(const)})"

    def number(self, const: Const) -> str:
        """The constant as a Python number, from wherever its form defines it."""
        text = repr(bool(const.value) if const.dtype == "bool" else const.value)
        match const.form:
            case "global" | "typed":
                return self.define("K", f"{{name}} = {text}")
            case "numpy":
                dtype = "float32" if const.dtype == "f32" else "int32"
                return self.define("K", f"{{name}} = np.{dtype}({text})")
            case "attribute":
                return self.define("Config", f"class {{name}}:\n    value = {text}") + ".value"
            case "enum":
                return self.member(
                    self.define("Choice", f"class {{name}}(enum.IntEnum):\n    A = {text}")
                )
            case "member":
                choice = self.define("Choice", f"class {{name}}(enum.Enum):\n    A = {text}")
                return f"{choice}({text}).value"
            case "field":
                settings = self.define("Settings", _SETTINGS)
                return self.define("SETTINGS", f"{{name}} = {settings}({text})") + ".value"
            case "looked-up":
                table = self.define("TABLE", f'{{name}} = {{"key": (None, {text})}}')
                return self.static.format(f'{table}["key"][1]')
            case "closure":
                self.captured[name := f"C{next(self._closures)}"] = text
                return name
            case "parameter":
                name = f"P{len(self.arguments)}"
                self.arguments[name] = self.constant_annotation(const), const
                return name
        return f"({text})"

    def member(self, enumeration: str) -> str:
        return f"{enumeration}.A"

    def constant_annotation(self, const: Const) -> str:
        raise NotImplementedError("this DSL has no constant parameters")

    def part(self, part: Part) -> str:
        whole, base, index = self.type_of(part.base), self.expr(part.base), part.index
        if not isinstance(index, Const):
            text = self.expr(index)
        elif whole.kind == "struct":
            name = self.field(at := int(index.value))
            ways = {"property": f".the_{name}", "method": f".get_{name}()", "item": f"[{at}]"}
            return base + ways.get(part.form or "", f".{name}")
        elif part.form == "attribute":
            return f"{base}.{'xyzw'[int(index.value)]}"
        else:
            text = str(index.value - len(parts(whole)) * (part.form == "negative"))
        return f"{base[:-1]}, {text}]" if part.form == "pair" else f"{base}[{text}]"

    def make(self, call: Call) -> str:
        args = list(map(self.expr, call.args))
        if call.type.kind == "tuple":
            return as_tuple(args)
        if call.form == "keywords":
            args = [f"{self.field(at)}={arg}" for at, arg in enumerate(args)]
        return f"{self.type_name(call.type)}({', '.join(args)})"

    def op(self, call: Call) -> str:
        template = self.templates.get(f"{call.op}/{call.form}") or self.templates[call.op]
        text = self.filled(template, call, [self.operand(call, arg) for arg in call.args])
        return f"{self.dtypes[call.type.dtype]}({text})" if call.form == "folded" else text

    def filled(self, template: str, call: Call, operands: list[str]) -> str:
        names: dict[str, Any] = {"D": self.dtypes.get(call.type.dtype), "args": ", ".join(operands)}
        names |= {"T": self.type_name(call.type)} if "{T}" in template else {}
        names |= {"factor": position(call.args[-1])} if "{factor}" in template else {}
        return template.format(*operands, **names)

    def operand(self, call: Call, arg: Expr) -> str:
        if call.form in ("literal", "folded", "symbolic") and isinstance(arg, Const):
            return self.number(arg)
        if call.form == "promoted" and isinstance(arg, Call) and arg.op == "cast":
            return self.expr(arg.args[0])
        if call.form == "typeof" and isinstance(arg, Const):
            (name,) = (other for other in call.args if isinstance(other, str))
            return f"{self.dtype_of.format(self.expr(name))}({self.number(arg)})"
        is_bare = (call.form == "flat" and arg is call.args[0]) or (
            call.form == "list" and arg is call.args[1]
        )
        text = self.expr(arg)
        return (text[1:-1] if call.form == "flat" else f"[{text[1:-1]}]") if is_bare else text
