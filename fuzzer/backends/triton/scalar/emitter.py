"""Writes a scalar program for Triton, where each block plays one thread."""

from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar

from fuzzer.backends.python_text import as_tuple
from fuzzer.backends.scalar.statements import indented
from fuzzer.backends.triton.scalar.values import LITERAL_DTYPES, ValueWriter
from strategies.scalar.nodes import (
    RUN_TIME,
    THREAD,
    Apply,
    Array,
    Assign,
    Const,
    Element,
    Expr,
    For,
    Helper,
    If,
    Let,
)
from strategies.scalar.sites import sites

SPECIALIZED = "specialized"  # the option that lets the JIT specialise on the run-time argument
SHADOWING = "shadowing-comprehension"  # and that which names its variable as one of the function

_RANGES = {
    "aliased": "tl.range({})",
    "unroll-hint": "tl.range({}, loop_unroll_factor=2)",
    None: "range({})",
}
_TAKE_NUMBERS = ("defaults", "specialized")  # the forms of helpers that get Python's numbers


class TritonScalarEmitter(ValueWriter):
    modules: ClassVar = {}
    decorators: ClassVar = {None: "@triton.jit", "noinline": "@triton.jit(noinline=True)"}

    def array_annotation(self, array: Array) -> str:
        return ""

    @property
    def run_time_annotation(self) -> str:
        return ""

    def _as_tensor(self, name: str, dtype: str) -> str:
        """A number that is known at compile time has no dtype, and no loop can carry it."""
        return f"{name} = tl.cast({name}, {self.dtypes[dtype]})"

    def let(self, let: Let) -> Iterator[str]:
        name, value = self.variable(let.name), let.value
        if let.form == "parameter" and isinstance(value, Const):
            is_plain = value.dtype in LITERAL_DTYPES
            self.arguments[name] = "" if is_plain else self.dtypes[value.dtype], value
            yield from [self._as_tensor(name, value.dtype)] * (value.value == 1)
            return
        yield from super().let(Let(let.name, value) if let.form == "parameter" else let)
        if let.form == "comprehension":
            item = self._item(let)
            yield f"{name} = [{item} for {item} in {name}]"
        if let.form == "filtered":
            at, indices = self.temporary("at"), range(-1, len(self.type_of(value).fields))
            yield f"{name} = [{name}[{at}] for {at} in {as_tuple(indices)} if {at} >= 0]"

    def _item(self, let: Let) -> str:
        """The name of a comprehension's variable, which in Python is the comprehension's own."""
        scope = next(site.scope for site in sites(self.program) if site.node == let)
        last = self.type_of(let.value).fields[-1]
        alike = [name for name, type_ in scope.items() if type_ == last and name[0] == "s"]
        return self.variable(alike[-1]) if alike and self.wants(SHADOWING) else self.temporary("x")

    def _address(self, element: Element, slot: str) -> str:
        row = f" + {THREAD} * {self.program.array(element.array).width}" * (not element.shared)
        return f"{element.array}{row} + {slot}"

    def load(self, element: Element) -> str:
        return f"tl.load({self._address(element, self.index(element.slot))})"

    @cached_property
    def _read(self) -> set[str]:
        """The arrays that are loaded from."""
        nodes = [(site.node, site.is_written) for site in sites(self.program)]
        updated = (x.place for x, _ in nodes if isinstance(x, Assign) and x.op and not x.form)
        read = [*updated, *(node for node, is_written in nodes if not is_written)]
        return {node.array for node in read if isinstance(node, Element)}

    def store(self, assign: Assign) -> Iterator[str]:
        """Every thread of a block loads an element and one stores it, so barriers order the two.

        Temporaries keep Python's order of evaluation, and put the loads before the barrier.
        """
        place = assign.place
        assert isinstance(place, Element)
        barrier = ["tl.debug_barrier()"] * (place.array in self._read)
        address, value = self._address(place, self.index(place.slot)), self.expr(assign.value)
        is_computed = not isinstance(place.slot, Const)
        if is_computed and assign.op:
            yield f"{(name := self.temporary('at'))} = {address}"
            address = name
        if assign.op and not assign.form:
            value = self.templates[assign.op].format(f"tl.load({address})", value)
        if (barrier or is_computed) and not value.isidentifier():
            yield f"{(name := self.temporary('new'))} = {value}"
            value = name
        if is_computed and barrier and not assign.op:
            yield f"{(name := self.temporary('at'))} = {address}"
            address = name
        function = f"atomic_{assign.op or 'xchg'}" if assign.form else "store"
        yield from [*barrier, f"tl.{function}({address}, {value})", *barrier]

    def test(self, branch: If) -> str:
        if branch.form == "named":
            return f"({self.temporary('test')} := {self.expr(branch.condition)})"
        return super().test(branch)

    def setting(self, value: str) -> str:
        return self.constexpr("SETTING", value)

    def range(self, loop: For) -> str:
        template = "tl.static_range({})" if loop.unrolled else _RANGES[loop.form]
        return template.format(self.limits(loop))

    def loop_start(self, loop: For) -> list[str]:
        return [self._as_tensor(self.variable(loop.name), "i32")] * loop.unrolled

    def helper_lines(self, helper: Helper, parameters: str) -> list[str]:
        names = [self.variable(parameter.name) for parameter in helper.parameters]
        if helper.form == "variadic":
            self.prologue.append(f"{as_tuple(names)} = values")
        if helper.form in _TAKE_NUMBERS:
            types = zip(names, (parameter.type for parameter in helper.parameters), strict=True)
            self.prologue += (
                self._as_tensor(name, type_.dtype)
                for name, type_ in types
                if type_.is_scalar and type_.dtype in LITERAL_DTYPES
            )
        if helper.form != "bound":
            return super().helper_lines(helper, parameters)
        method = super().helper_lines(helper, f"this, {parameters}")
        return ["@triton.aggregate", f"class {helper.name.title()}:", *indented(method)]

    def add_function(self, name: str, lines: list[str]) -> None:
        super().add_function(name.title() if lines[0] == "@triton.aggregate" else name, lines)

    def callee(self, call: Apply) -> str:
        is_bound = self.program.helper(call.helper).form == "bound"
        return f"{call.helper.title()}()." * is_bound + call.helper

    def argument(self, helper: Helper, arg: Expr) -> str:
        return self.bound("", arg) if helper.form in _TAKE_NUMBERS else self.expr(arg)

    def wrapper_header(self, helper: Helper) -> list[str]:
        return ["@triton.jit", f"def wrapper({self.forwarded(helper)}):"]

    def applier(self, helper: Helper) -> str:
        text = super().applier(helper).replace("(function,", "(function: tl.constexpr,", 1)
        return f"@triton.jit\n{text}"

    def bundle_type(self, arrays: list[Array]) -> str:
        if self.form != "recorded":
            return "tl.tuple"
        fields = indented(f"{array.name}: tl.tensor" for array in arrays)
        return self.define("Arrays", "\n".join(["class {name}(typing.NamedTuple):", *fields]))

    def unbundled(self, arrays: list[Array], body: list[str]) -> list[str]:
        if self.form == "recorded":
            return [*(f"{array.name} = arrays.{array.name}" for array in arrays), *body]
        return super().unbundled(arrays, body)

    def kernel_lines(self, name: str, parameters: list[str], body: list[str]) -> list[str]:
        decorator, start = "@triton.jit", [f"{THREAD} = tl.program_id(0)"]
        if RUN_TIME in parameters and self.wants(SPECIALIZED):
            start.append(self._as_tensor(RUN_TIME, "i32"))
        elif RUN_TIME in parameters:
            decorator += f'(do_not_specialize=["{RUN_TIME}"])'
        return [decorator, f"def {name}({', '.join(parameters)}):", *indented([*start, *body])]
