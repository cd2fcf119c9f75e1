"""Writes the types and expressions of a scalar program for Warp."""

from collections.abc import Sequence

from fuzzer.backends.scalar.emitter import ScalarEmitter
from fuzzer.backends.scalar.statements import indented
from fuzzer.backends.warp.scalar import python_scope
from fuzzer.backends.warp.scalar.spellings import (
    ASSIGNED,
    BY_KEYWORDS,
    DTYPES,
    PLAIN_TEMPLATES,
    TEMPLATES,
)
from strategies.scalar.nodes import (
    THREAD,
    Apply,
    Call,
    Const,
    Element,
    Expr,
    Part,
)
from strategies.scalar.ops.aggregates import CUSTOM_SLOPE
from strategies.scalar.tree import descendants
from strategies.scalar.types import SPATIAL, Type

_SUFFIXES = {"f16": "h", "f32": "f", "f64": "d", "i8": "b", "i16": "s", "i32": "i", "i64": "l"}
_SUFFIXES |= {f"u{name[1:]}": f"u{suffix}" for name, suffix in _SUFFIXES.items() if name[0] == "i"}
_COPIED = """
@wp.func
def copied(x: typing.Any):
    return x
"""
FILLED = """
def filled(struct, **fields):
    for name, value in fields.items():
        setattr(struct, name, value)
    return struct
"""
_IDENTITY = """
@wp.func
def {{name}}(x: {T}):
    return x

@wp.func_grad({{name}})
def adj_{{name}}(x: {T}, adj_result: {T}):
"""
_ADJOINT = "    wp.adjoint[x] += adj_result * {D}({slope})\n"
_REPLAYED = (
    _IDENTITY + _ADJOINT + "@wp.func_replay({{name}})\ndef replay_{{name}}(x: {T}):\n    return x"
)
# By its form, an identity that multiplies its gradient.
CUSTOM_GRADIENTS = {
    None: _IDENTITY + _ADJOINT,
    "assigned": _IDENTITY + "    wp.adjoint[x] = wp.adjoint[x] + adj_result * {D}({slope})",
    "replayed": _REPLAYED,
    "redefined": "@wp.func\ndef {{name}}(x: {T}):\n    return -x\n" + _REPLAYED,
    "by-grad": "@wp.func\ndef steeper_{{name}}(x: {T}):\n    return x * {D}({slope})\n"
    + _IDENTITY
    + "    wp.adjoint[x] += adj_result * wp.grad(steeper_{{name}})(x)",
    "by-parts": _IDENTITY
    + "    for at in range(len(x)):\n        wp.adjoint[x][at] += adj_result[at] * {D}({slope})",
    "native": '@wp.func_native("return x;", "adj_x += {slope}f * adj_ret;", "return x;")\n'
    "def {{name}}(x: {T}) -> {T}: ...",
}
_WITH_PART = """
@wp.func
def {{name}}(whole: {0}, part: {1}):
    whole{2} = part
    return whole
"""
_NATIVE_ADD = """
@wp.func_native("return a + b;", "adj_a += adj_ret; adj_b += adj_ret;")
def {name}(a: wp.float32, b: wp.float32) -> wp.float32: ...
"""
_OPERATOR = """
@wp.func
def add(a: {0}, b: {0}):
    return {0}({1})
"""
_CUSTOM_LOAD = """
@wp.func
def {{name}}(array: wp.array{rank}d(dtype={T}), {parameters}):
    return array[{index}]

@wp.func_grad({{name}})
def adj_{{name}}(array: wp.array{rank}d(dtype={T}), {parameters}, adj_result: {T}):
    wp.adjoint[array][{index}] += adj_result
"""
CUSTOM_LOADS = {"custom": ("row", "slot"), "custom-row": ("slot",)}  # the indices of each form
_GENERIC = {"vec": "vector", "mat": "matrix", "quat": "quaternion", "transform": "transformation"}
# By its form, how an element is reached. `{a}` is its array, and `{last}` the last slot.
ELEMENTS = {
    None: "{a}[{row}, {slot}]",
    "chained": "{a}[{row}][{slot}]",
    "column": "{a}[:, {slot}][{row}]",
    "reversed": "{a}[{row}, ::-1][{last} - {slot}]",
    "negative": "{a}[{row}, {slot} - {last} - 1]",
    "pointer": "wp.array(ptr={a}.ptr, shape=({a}.shape[0], {a}.shape[1]), dtype={a}.dtype)"
    "[{row}, {slot}]",
}


def is_shared(expr: Expr) -> bool:
    """Whether it is a place, or an aggregate that is a constant of the module."""
    is_constant = isinstance(expr, Call) and expr.form in python_scope.FORMS
    return isinstance(expr, str | Element | Part) or is_constant


class WarpExpressionWriter(ScalarEmitter):
    dtypes = DTYPES
    templates = TEMPLATES | PLAIN_TEMPLATES
    static = "wp.static({0})"
    dtype_of = "type({0})"

    def type_name(self, type_: Type) -> str:
        dtype, suffix = DTYPES.get(type_.dtype), _SUFFIXES.get(type_.dtype)
        if type_.kind == "tuple":
            return f"tuple[{', '.join(map(self.type_name, type_.fields))}]"
        if type_.kind == "struct":
            fields = [f"{self.field(n)}: {self.type_name(f)}" for n, f in enumerate(type_.fields)]
            return self.define(
                "Struct", "\n".join(["@wp.struct\nclass {name}:", *indented(fields)])
            )
        if type_.is_scalar:
            return str(dtype)
        if type_.kind == "mat" and not (type_.is_float and type_.shape[0] == type_.shape[1]):
            return self.define("Matrix", f"{{name}} = wp.types.matrix({type_.shape}, {dtype})")
        if type_.shape == (SPATIAL,):
            return f"wp.spatial_vector{suffix}"
        if type_.kind == "vec" and self.wants("own-vector-types"):
            return self.define("Vector", f"{{name}} = wp.types.vector({type_.shape[0]}, {dtype})")
        return f"wp.{type_.kind}{''.join(map(str, type_.shape))}{suffix}"

    def constant(self, const: Const) -> str:
        if const.form != "typed":
            return super().constant(const)
        plain = super().constant(Const(const.value, const.dtype))
        return self.define("K", f"{{name}} = wp.constant({plain})")

    def load(self, element: Element) -> str:
        row, last = 0 if element.shared else THREAD, self.program.array(element.array).width - 1
        slot = self.index(element.slot)
        if indices := CUSTOM_LOADS.get(element.form or ""):
            definition = _CUSTOM_LOAD.format(
                T=self.type_name(self.type_of(element)),
                rank=len(indices),
                parameters=", ".join(f"{name}: int" for name in indices),
                index=", ".join(indices),
            )
            start = f"{element.array}, {row}" if indices[1:] else f"{element.array}[{row}]"
            return f"{self.define('load', definition)}({start}, {slot})"
        return ELEMENTS[element.form].format(a=element.array, row=row, slot=slot, last=last)

    def make(self, call: Call) -> str:
        type_ = call.type
        if call.form == "global":
            return self.define("V", f"{{name}} = {self.host_value(call)}")
        if call.form == "static":
            return f"wp.static({self.host_value(call)})"
        if call.form in python_scope.ARGUMENTS:
            self.host_value(call)  # a build makes the value too
            self.arguments[name := f"P{len(self.arguments)}"] = self.type_name(type_), call
            return name
        args = call.args
        if type_.kind == "mat":
            rows = [
                row.args
                for row in args
                if isinstance(row, Call) and row.op == "make" and not row.form
            ]
            if len(rows) < len(args):
                return f"wp.matrix_from_rows({', '.join(map(self.expr, args))})"
            args = sum(rows, ())
        if call.form in ("generic", "typed"):
            return self._generic(type_, args, is_typed=call.form == "typed")
        return super().make(Call("make", args, type_, call.form))

    def _generic(self, type_: Type, args: Sequence[Expr], is_typed: bool) -> str:
        """A call of the constructor that serves every type of the kind."""
        items = list(map(self.expr, args))
        items += [f"shape={type_.shape}"] * (type_.kind == "mat")
        items += [f"length={type_.shape[0]}"] if is_typed and type_.kind == "vec" else []
        items += [f"dtype={DTYPES[type_.dtype]}"] * is_typed
        return f"wp.types.{_GENERIC[type_.kind]}({', '.join(items)})"

    def op(self, call: Call) -> str:
        type_, dtype = call.type, DTYPES.get(call.type.dtype)
        if call.form in python_scope.HOST_FORMS:
            name = self.define("V", f"{{name}} = {self._worked_out(call)}")
            return f"{dtype}({name})" if type_.is_scalar else name
        if call.form == "generic" and call.op in ("zero", "fill", "convert"):
            return self._generic(type_, call.args, is_typed=True)
        if call.op == "identity":
            function = (
                f"identity(n={type_.shape[0]}, " if type_.shape else f"{type_.kind}_identity("
            )
            return f"wp.{function}dtype={dtype})"
        if call.op == "head":
            head = f"{self.expr(call.args[0])}[:{type_.shape[0]}]"
            return f"{self.type_name(type_)}(*{head})" if call.form == "starred" else head
        if call.form == "applied":
            applier = self._function_of(call, "function({args})", "function: wp.Function")
            return f"{applier}(wp.{call.op}, {', '.join(map(self.expr, call.args))})"
        if definition := self._function(call):
            prefix = "custom" if call.op == "custom-gradient" else "function"
            # Warp counts the functions of each name in a process, and takes a replay to have the
            # same count as its function. So no function without a replay has one of these names.
            prefix = f"{call.form}_custom" if call.form in ("replayed", "redefined") else prefix
            return f"{self.define(prefix, definition)}({', '.join(map(self.expr, call.args))})"
        if call.op == "struct-add":
            names = (self.field(at) for at in range(len(type_.fields)))
            sums = ", ".join(f"a.{name} + b.{name}" for name in names)
            self.need(_OPERATOR.format(self.type_name(type_), sums))
        if call.op == "cast" and call.form == "python":
            return f"{'float' if type_.is_float else 'int'}({self.expr(call.args[0])})"
        return super().op(call)

    def _worked_out(self, call: Call) -> str:
        """An op on literals, as Python evaluates it outside a kernel."""
        template = (BY_KEYWORDS if call.form == "host-keywords" else self.templates)[call.op]
        if call.form == "host-function":
            template = self._function_of(call, template) + "({args})"
        return self.filled(template, call, list(map(self.typed_value, call.args)))

    def _function_of(self, call: Call, template: str, *others: str) -> str:
        """The name of a function of the call's operands, which returns the template."""
        types = {f"x{at}": self.type_name(self.type_of(arg)) for at, arg in enumerate(call.args)}
        parameters = ", ".join([*others, *(f"{name}: {text}" for name, text in types.items())])
        body = f"    return {self.filled(template, call, list(types))}"
        return self.define("function", f"@wp.func\ndef {{name}}({parameters}):\n{body}")

    def _function(self, call: Call) -> str | None:
        """The definition of a function, if the op is written as a call of one."""
        if call.op == "custom-gradient":
            names = {"T": self.type_name(call.type), "D": DTYPES[call.type.dtype]}
            return CUSTOM_GRADIENTS[call.form].format(**names, slope=float(CUSTOM_SLOPE))
        if call.op in ASSIGNED:
            types = (self.type_name(self.type_of(arg)) for arg in call.args)
            return _WITH_PART.format(*types, ASSIGNED[call.op])
        return _NATIVE_ADD if call.form == "native" else None

    def operand(self, call: Call, arg: Expr) -> str:
        is_place = not isinstance(arg, str) or arg in self.cells
        is_chained = call.op == "between" and not call.form and is_place
        return self.copied(arg) if is_chained else super().operand(call, arg)

    def copied(self, expr: Expr) -> str:
        """The value, where Warp would otherwise go on with a reference to its place."""
        type_, text = self.type_of(expr), self.expr(expr)
        if not is_shared(expr):
            return text
        if type_.is_scalar:
            return f"{self.type_name(type_)}({text})"
        self.need(_COPIED)
        return f"copied({text})"

    def callee(self, call: Apply) -> str:
        name = call.helper
        if call.form == "static":
            name = f"wp.static([{name}][0])"
        name = f"wp.grad({name})" if call.slope else name
        if call.form == "aliased":
            self.prologue.append(f"{(alias := self.temporary('alias'))} = {name}")
            return alias
        return name

    def call(self, call: Apply) -> str:
        """`wp.grad` gives a tuple, with a derivative along each of several arguments."""
        return super().call(call) + "[0]" * (call.slope and len(call.args) > 1)

    def typed_value(self, value: Expr) -> str:
        return self.constant(value) if isinstance(value, Const) else self.host_value(value)

    def host_value(self, value: Expr) -> str:
        """A literal as Python builds it outside a kernel."""
        if isinstance(value, Const):
            return self.number(value)
        assert isinstance(value, Call)
        args = list(map(self.host_value, value.args))
        if value.type.kind == "struct":
            self.need(FILLED)
            fields = (f"{self.field(at)}={arg}" for at, arg in enumerate(args))
            name = self.type_name(value.type)
            text = f"filled({name}(), {', '.join(fields)})"
            way = python_scope.ARGUMENTS.get(value.form or "")
            return self.define("V", f"{{name}} = {way.format(text, name)}") if way else text
        if value.type.kind == "mat":
            args = [self.number(x) for x in descendants(value) if isinstance(x, Const)]
        return f"{self.type_name(value.type)}({', '.join(args)})"
