"""Writes a scalar program as Warp kernels and functions."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import ClassVar

from msgspec.structs import replace

from fuzzer.backends.python_text import as_tuple
from fuzzer.backends.scalar.statements import indented, indices_of
from fuzzer.backends.warp.scalar.expressions import FILLED, WarpExpressionWriter, is_shared
from fuzzer.backends.warp.scalar.options import CONFIG_FLAGS, KERNEL_OPTIONS, MODULE_SETTINGS
from fuzzer.backends.warp.scalar.python_scope import LAZY_START, may_make_halves
from fuzzer.backends.warp.scalar.spellings import DTYPES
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
    Let,
    Parameter,
    Unpack,
)
from strategies.scalar.sites import bindings

_AUGMENTED = re.compile(r"^ *(out\d+)\[.* [-+*&|^]= ", re.MULTILINE)
_FORWARD_ONLY = "enable_backward=False"


class WarpScalarEmitter(WarpExpressionWriter):
    modules: ClassVar = {"wp": "import warp as wp"}
    decorators: ClassVar = {None: "@wp.func", "unique": '@wp.func(module="unique")'}

    def enter(self, owner: Helper | Kernel) -> None:
        super().enter(owner)
        self._bindings = Counter(bindings(owner, self.program))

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

    def argument(self, helper: Helper, arg: Expr) -> str:
        """Warp takes no element of an array that is made on the spot for "addressable"."""
        has_refs = any(parameter.ref for parameter in helper.parameters)
        if has_refs and isinstance(arg, Element) and arg.form == "pointer":
            arg = replace(arg, form=None)
        return super().argument(helper, arg)

    def bound(self, name: str, value: Expr) -> str:
        """Warp's documentation has a variable that a loop changes start as `float(1.0)`."""
        if self._bindings[name] > 1 and isinstance(value, Call) and is_shared(value):
            return self.copied(value)
        type_, text = self.type_of(value), self.expr(value)
        is_folded = (isinstance(value, Const) and value.form == "typed") or (
            isinstance(value, Call) and value.op in ("neg", "choose") and type_.is_scalar
        )
        return (
            f"{self.type_name(type_)}({text})" if is_folded and self._bindings[name] > 1 else text
        )

    def unpacked(self, unpack: Unpack) -> str:
        if not (isinstance(value := unpack.value, Call) and value.op == "make"):
            return self.expr(value)
        return as_tuple(
            self.bound(name, arg) if unpack.form or not is_shared(arg) else self.copied(arg)
            for name, arg in zip(unpack.names, value.args, strict=True)
        )

    def limits(self, loop: For) -> str:
        """`range` takes no member of an enum."""
        limits = super().limits(loop)
        return (
            limits.replace(".A", ".A.value") if getattr(loop.stop, "form", "") == "enum" else limits
        )

    def store(self, assign: Assign) -> Iterator[str]:
        if assign.form and isinstance(place := assign.place, Element):
            slot, value = self.index(place.slot), self.expr(assign.value)
            if not assign.op:  # Python evaluates the right side of `=` first
                yield f"{(name := self.temporary('value'))} = {value}"
                value = name
            yield f"wp.atomic_{assign.op or 'exch'}({place.array}, {THREAD}, {slot}, {value})"
        else:
            yield from super().store(assign)

    def let(self, let: Let) -> Iterator[str]:
        name, type_ = self.variable(let.name), self.type_of(let.value)
        if let.form == "fixed-array":
            yield f"{name} = wp.zeros(shape=(2,), dtype={self.type_name(type_)})"
            yield f"{name}[1] = {self.expr(let.value)}"
            self.cells[let.name] = f"{name}[1]"
        elif let.form == "constructed":
            yield f"{name} = {self.type_name(type_)}({self.expr(let.value)})"
        else:
            yield from super().let(let)

    def assign(self, assign: Assign) -> Iterator[str]:
        """An augmented assignment to an element is atomic, which a thread's own memory lacks."""
        if assign.op and assign.place in self.cells:
            type_ = self.type_of(assign.place)
            assign = Assign(assign.place, Call(assign.op, (assign.place, assign.value), type_))
        return super().assign(assign)

    def range(self, loop: For) -> str:
        return (
            f"reversed({super().range(loop)})" if loop.form == "reversed" else super().range(loop)
        )

    def loop(self, loop: For) -> Iterator[str]:
        """A `tabulated` loop looks its index up while it is unrolled."""
        if loop.form != "tabulated":
            yield from super().loop(loop)
            return
        table = self.define("INDICES", f"{{name}} = {as_tuple(indices_of(loop))}")
        yield f"for {(trip := self.temporary('trip'))} in range(wp.static(len({table}))):"
        first = f"{self.variable(loop.name)} = int(wp.static({table}[{trip}]))"
        yield from indented([first, *self.block(loop.body)])

    def add_function(self, name: str, lines: list[str]) -> None:
        """A factory may first make siblings: one with other constants, and one with the same."""
        super().add_function(name, lines)
        if self.captured and self.wants("sibling-closures"):
            *factory, made = self.functions.pop().split("\n")
            own = self.captured.values()
            others = (f"not {x}" if x in ("True", "False") else f"abs({x}) + 1" for x in own)
            siblings = (f"make_{name}({', '.join(values)})" for values in (others, own))
            self.functions.append("\n".join([*factory, f"{name}s = {as_tuple(siblings)}", made]))

    def helper_lines(self, helper: Helper, parameters: str) -> list[str]:
        lines = super().helper_lines(helper, parameters)
        if helper.form != "overloaded":
            return lines
        # No program has a `wp.spatial_matrix`, so no call fits the other overload.
        other = ", ".join([*self.parameters(helper)[:-1], "unused: wp.spatial_matrix"])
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
        concrete, overload = ", ".join(parameters), []
        if self.form in ("generic", "overloaded"):
            first, _, annotation = parameters[0].partition(": ")
            parameters = [f"{first}: wp.array2d(dtype=typing.Any)", *parameters[1:]]
            overload = [f'{name} = wp.overload({name}, {{"{first}": {annotation}}})']
            if self.form == "overloaded":
                overload = ["@wp.overload", f"def {name}({concrete}): ..."]
        rest = "\n".join([f"({', '.join(parameters)}):", *indented([index, *body])])
        lines = [self._kernel_decorator(), f"def {name}{rest}", *overload]
        if self.wants("forward-only-twin"):
            return [f"@wp.kernel({_FORWARD_ONLY})", f"def {name}_twin{rest}", *lines]
        return lines

    def _kernel_decorator(self) -> str:
        # Warp 1.15 does not take the module's word that there is no backward pass.
        has_refs = any(p.ref for helper in self.program.helpers for p in helper.parameters)
        options = [_FORWARD_ONLY] * has_refs
        options += (text for name, text in KERNEL_OPTIONS.items() if self.wants(name))
        if self.form == "unique":
            options.append(f'module="unique", module_options={self._module_options()}')
        return "@wp.kernel" + f"({', '.join(options)})" * bool(options)

    def bundle_type(self, arrays: list[Array]) -> str:
        fields = (f"{array.name}: {self.array_annotation(array)}" for array in arrays)
        return self.define("Arrays", "\n".join(["@wp.struct\nclass {name}:", *indented(fields)]))

    def unbundled(self, arrays: list[Array], body: list[str]) -> list[str]:
        """Arrays are used as members, but for those that an augmented assignment is to."""
        self.need(FILLED)
        named = [] if self.form == "bundled-direct" else _AUGMENTED.findall("\n".join(body))
        members = "|".join(array.name for array in arrays if array.name not in named)
        bundle = "copy" if self.form == "bundled-copied" else "arrays"
        body = [re.sub(rf"\b({members})\b", rf"{bundle}.\1", x) if members else x for x in body]
        names = (f"{name} = {bundle}.{name}" for name in dict.fromkeys(named))
        return [*["copy = arrays"] * (bundle == "copy"), *names, *body]

    def _module_options(self) -> str:
        options = [f'"enable_backward": {self.program.gradient}']
        for option in self.program.options:
            name, _, value = option.partition("=")
            if value or name in MODULE_SETTINGS:
                options.append(f'"{name}": {value}' if value else MODULE_SETTINGS[name])
        return f"{{{', '.join(options)}}}"

    def preamble(self) -> str:
        # Older releases look for the calling module by its file, and a worker's module has none.
        module = ", module=sys.modules[__name__]" * (not self.has("1.14"))
        options = f"wp.set_module_options({self._module_options()}{module})"
        starts = may_make_halves(self.program) and not self.wants(LAZY_START)
        lines = [super().preamble(), *["wp.init()"] * starts, options]
        for flag in (flag for name, flag in CONFIG_FLAGS.items() if self.wants(name)):
            lines += f"{flag} = True", f"def close():\n    {flag} = False"
        return "\n".join(lines)
