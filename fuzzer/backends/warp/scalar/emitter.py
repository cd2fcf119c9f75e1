"""Writes a scalar program as Warp kernels and functions."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import ClassVar

from fuzzer.backends.python_text import as_tuple
from fuzzer.backends.scalar.emitter import ScalarEmitter
from fuzzer.backends.scalar.statements import indented
from fuzzer.backends.warp.scalar.spellings import DTYPES, SLICES, TEMPLATES
from strategies.scalar.nodes import (
    THREAD,
    Array,
    Assign,
    Call,
    Const,
    Element,
    Expr,
    For,
    Helper,
    Kernel,
    Parameter,
    Part,
    Unpack,
)
from strategies.scalar.ops.aggregates import CUSTOM_SLOPE
from strategies.scalar.sites import bindings
from strategies.scalar.tree import descendants
from strategies.scalar.types import Type

_SUFFIXES = {"f16": "h", "f32": "f", "f64": "d", "i8": "b", "i16": "s", "i32": "i", "i64": "l"}
_SUFFIXES |= {f"u{name[1:]}": f"u{suffix}" for name, suffix in _SUFFIXES.items() if name[0] == "i"}
_COPIED = """
@wp.func
def copied(x: typing.Any):
    return x
"""
_FILLED = """
def filled(struct, **fields):
    for name, value in fields.items():
        setattr(struct, name, value)
    return struct
"""
_CUSTOM_GRADIENT = """
@wp.func
def {{name}}(x: {0}):
    return x

@wp.func_grad({{name}})
def adj_{{name}}(x: {0}, adj_result: {0}):
    wp.adjoint[x] += adj_result * {1}({2})
"""
_WITH_SLICE = """
@wp.func
def {{name}}(whole: {0}, part: {1}):
    whole[{2}] = part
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
_AUGMENTED = re.compile(r"^ *(out\d+)\[.* [-+*&|^]= ", re.MULTILINE)
_FORWARD_ONLY = "@wp.kernel(enable_backward=False)"
_MODULE_OPTIONS = {"debug": '"mode": "debug"', "no-fuse-fp": '"fuse_fp": False'}


class WarpScalarEmitter(ScalarEmitter):
    dtypes = DTYPES
    templates = TEMPLATES
    static = "wp.static({0})"
    modules: ClassVar = {"wp": "import warp as wp"}
    helper_decorator = "@wp.func"

    def enter(self, owner: Helper | Kernel) -> None:
        super().enter(owner)
        self._form = owner.form
        self._bindings = Counter(bindings(owner, self.program))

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
        if type_.kind == "vec" and self.wants("own-vector-types"):
            return self.define("Vector", f"{{name}} = wp.types.vector({type_.shape[0]}, {dtype})")
        return f"wp.{type_.kind}{''.join(map(str, type_.shape))}{suffix}"

    def array_annotation(self, array: Array) -> str:
        element = self.type_name(array.element)
        return (
            f"wp.array2d[{element}]"
            if self.wants("subscripted-arrays")
            else f"wp.array2d(dtype={element})"
        )

    def context_annotation(self, name: str) -> str:
        return DTYPES["i32"] if name == THREAD else self.array_annotation(self.program.array(name))

    def parameter_annotation(self, helper: Helper, parameter: Parameter) -> str:
        if helper.form == "generic" and parameter.type.kind != "tuple":
            return "typing.Any"
        name = self.type_name(parameter.type)
        return f"wp.ref[{name}]" if parameter.ref else name

    def constant(self, const: Const) -> str:
        if const.form != "typed":
            return super().constant(const)
        plain = super().constant(Const(const.value, const.dtype))
        return self.define("K", f"{{name}} = wp.constant({plain})")

    def load(self, element: Element) -> str:
        row, slot = 0 if element.shared else THREAD, self.index(element.slot)
        return (
            f"{element.array}[{row}][{slot}]" if element.form else f"{element.array}[{row}, {slot}]"
        )

    def make(self, call: Call) -> str:
        type_ = call.type
        if call.form == "global":
            return self.define("V", f"{{name}} = {self.host_value(call)}")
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
        if call.form == "generic":
            name = {"vec": "vector", "mat": "matrix", "quat": "quaternion"}[type_.kind]
            shape = f", shape={type_.shape}" * (type_.kind == "mat")
            return f"wp.types.{name}({', '.join(map(self.expr, args))}{shape})"
        return super().make(Call("make", args, type_, call.form))

    def op(self, call: Call) -> str:
        if call.op == "head":
            return f"{self.expr(call.args[0])}[:{call.type.shape[0]}]"
        if call.op == "custom-gradient":
            fields = self.type_name(call.type), DTYPES[call.type.dtype], float(CUSTOM_SLOPE)
            function = self.define("custom", _CUSTOM_GRADIENT.format(*fields))
            return f"{function}({self.expr(call.args[0])})"
        if call.op in SLICES or call.form == "native":
            types = (self.type_name(self.type_of(arg)) for arg in call.args)
            template = (
                _WITH_SLICE.format(*types, SLICES[call.op]) if call.op in SLICES else _NATIVE_ADD
            )
            return f"{self.define('function', template)}({', '.join(map(self.expr, call.args))})"
        if call.op == "struct-add":
            names = (self.field(at) for at in range(len(call.type.fields)))
            sums = ", ".join(f"a.{name} + b.{name}" for name in names)
            self.need(_OPERATOR.format(self.type_name(call.type), sums))
        if call.op == "cast" and call.form == "python":
            return f"{'float' if call.type.is_float else 'int'}({self.expr(call.args[0])})"
        return super().op(call)

    def bound(self, name: str, value: Expr) -> str:
        """Warp's documentation has a variable that a loop changes start as `float(1.0)`."""
        type_, text = self.type_of(value), self.expr(value)
        is_folded = (isinstance(value, Const) and value.form == "typed") or (
            isinstance(value, Call) and value.op in ("neg", "choose") and type_.is_scalar
        )
        return (
            f"{self.type_name(type_)}({text})" if is_folded and self._bindings[name] > 1 else text
        )

    def _copied(self, expr: Expr) -> str:
        """The value, where Warp would otherwise go on with a reference to its place."""
        type_, text = self.type_of(expr), self.expr(expr)
        if not isinstance(expr, str | Element | Part):
            return text
        if type_.is_scalar:
            return f"{self.type_name(type_)}({text})"
        self.need(_COPIED)
        return f"copied({text})"

    def unpacked(self, unpack: Unpack) -> str:
        if not (isinstance(value := unpack.value, Call) and value.op == "make"):
            return self.expr(value)
        return as_tuple(
            self.bound(name, arg)
            if unpack.form == "direct" or isinstance(arg, Const | Call)
            else self._copied(arg)
            for name, arg in zip(unpack.names, value.args, strict=True)
        )

    def operand(self, call: Call, arg: Expr) -> str:
        is_chained = call.op == "between" and not call.form and not isinstance(arg, str)
        return self._copied(arg) if is_chained else super().operand(call, arg)

    def limits(self, loop: For) -> str:
        """`range` takes no member of an enum."""
        limits = super().limits(loop)
        return (
            limits.replace(".A", ".A.value") if getattr(loop.stop, "form", "") == "enum" else limits
        )

    def store(self, assign: Assign) -> Iterator[str]:
        if assign.form == "atomic" and isinstance(place := assign.place, Element):
            slot, value = self.index(place.slot), self.expr(assign.value)
            return iter([f"wp.atomic_add({place.array}, {THREAD}, {slot}, {value})"])
        return super().store(assign)

    def range(self, loop: For) -> str:
        return (
            f"reversed({super().range(loop)})" if loop.form == "reversed" else super().range(loop)
        )

    def helper_lines(self, helper: Helper, parameters: str) -> list[str]:
        lines = super().helper_lines(helper, parameters)
        if helper.form != "overloaded":
            return lines
        # No program has a `wp.spatial_vector`, so no call fits the other overload.
        other = ", ".join([*self.parameters(helper)[:-1], "unused: wp.spatial_vector"])
        return [*lines, "@wp.func", f"def {helper.name}({other}):", "    return 0"]

    def wrapper_header(self, helper: Helper) -> list[str]:
        """Warp reads the wrapper's own source, which `functools.wraps` would hide."""
        return ["@wp.func", f"def wrapper({', '.join(self.parameters(helper))}):"]

    def applier(self, helper: Helper) -> str:
        parameters = ", ".join(["function: wp.Function", *self.parameters(helper)])
        return (
            f"@wp.func\ndef {{name}}({parameters}):\n    return function({self.forwarded(helper)})"
        )

    def kernel_lines(self, name: str, parameters: list[str], body: list[str]) -> list[str]:
        index = f"{'row, ' * self.wants('grid-2d')}{THREAD} = wp.tid()"
        first, _, annotation = parameters[0].partition(": ") if parameters else ("", "", "")
        if self._form == "generic":
            parameters = [f"{first}: wp.array2d(dtype=typing.Any)", *parameters[1:]]
        rest = "\n".join([f"({', '.join(parameters)}):", *indented([index, *body])])
        # Warp 1.15 does not take the module's word that there is no backward pass.
        has_refs = any(p.ref for helper in self.program.helpers for p in helper.parameters)
        lines = [_FORWARD_ONLY if has_refs else "@wp.kernel", f"def {name}{rest}"]
        if self._form == "generic":
            lines.append(f'{name} = wp.overload({name}, {{"{first}": {annotation}}})')
        if self.wants("forward-only-twin"):
            return [_FORWARD_ONLY, f"def {name}_twin{rest}", *lines]
        return lines

    def bundle_type(self, arrays: list[Array]) -> str:
        fields = (f"{array.name}: {self.array_annotation(array)}" for array in arrays)
        return self.define("Arrays", "\n".join(["@wp.struct\nclass {name}:", *indented(fields)]))

    def unbundled(self, arrays: list[Array], body: list[str]) -> list[str]:
        """Arrays are used as members, but for those that an augmented assignment is to."""
        self.need(_FILLED)
        named = [] if self._form == "bundled-direct" else _AUGMENTED.findall("\n".join(body))
        members = "|".join(array.name for array in arrays if array.name not in named)
        body = [re.sub(rf"\b({members})\b", r"arrays.\1", x) if members else x for x in body]
        return [*(f"{name} = arrays.{name}" for name in dict.fromkeys(named)), *body]

    def preamble(self) -> str:
        options = [f'"enable_backward": {self.program.gradient}']
        for option in self.program.options:
            name, _, value = option.partition("=")
            if value or name in _MODULE_OPTIONS:
                options.append(f'"{name}": {value}' if value else _MODULE_OPTIONS[name])
        # Older releases look for the calling module by its file, and a worker's module has none.
        module = ", module=sys.modules[__name__]" * (not self.has("1.14"))
        return f"{super().preamble()}\nwp.set_module_options({{{', '.join(options)}}}{module})"

    def host_value(self, value: Expr) -> str:
        """A literal as Python builds it outside a kernel."""
        if isinstance(value, Const):
            return self.number(value)
        assert isinstance(value, Call)
        args = list(map(self.host_value, value.args))
        if value.type.kind == "struct":
            self.need(_FILLED)
            fields = (f"{self.field(at)}={arg}" for at, arg in enumerate(args))
            return f"filled({self.type_name(value.type)}(), {', '.join(fields)})"
        if value.type.kind == "mat":
            args = [self.number(x) for x in descendants(value) if isinstance(x, Const)]
        return f"{self.type_name(value.type)}({', '.join(args)})"
