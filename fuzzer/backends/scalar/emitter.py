"""Writes a scalar program's helpers, kernels and module."""

import re
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import ClassVar, NamedTuple, Self

from fuzzer.backends.platform import Platform
from fuzzer.backends.python_text import as_tuple, tidy
from fuzzer.backends.scalar.expressions import FLAT_FORMS, FOLDED_FORMS, TYPEOF_FORMS
from fuzzer.backends.scalar.statements import SETTING_FORMS, StatementWriter, indented
from fuzzer.backends.source import Source
from oracles.scalar import interface
from strategies.scalar.forms.functions import BY_KEYWORD, default_of
from strategies.scalar.nodes import (
    RUN_TIME,
    THREAD,
    Apply,
    Array,
    Call,
    Const,
    Expr,
    Helper,
    Kernel,
    Parameter,
    Program,
)
from strategies.scalar.tidy import names_in
from strategies.scalar.types import I32
from strategies.swarm import Option

# What every DSL takes, besides its ops and dtypes.
COMMON = (
    *("kernel", "name", "const", "element", "let", "store", "assign", "augmented", "make", "part"),
    *("if", "else", "for", "unrolled", "nested-loop", "for/while", "if/static", "unpack", "print"),
    *(
        "tuple",
        "tuple-value",
        "struct",
        "carried-struct",
        "struct-in-struct",
        "struct-in-tuple",
        "choose-struct",
    ),
    *("helper", "call", "effect-in-expression", "reused-name", "several-kernels"),
    *("run-time-index", "shared-load", "load-and-store", "part-assignment", "part/negative"),
    *("const/global", "const/attribute", "const/enum", "const/looked-up", "const/closure"),
    *("helper/wrapped", "helper/defaults", "call/keywords", "call/indirect", "let/parameter"),
    *("kernel/bundled", "double-constant", "cast/implicit"),
    *(*FLAT_FORMS, *FOLDED_FORMS, *SETTING_FORMS, *TYPEOF_FORMS),
)
MODULE_OPTIONS = (
    Option(("postponed-annotations",), 0.2),
    Option(("shadowed-globals",), 0.15),  # the module has globals with the names of variables
    Option(("awkward-names",), 0.1),
)
_LOCAL = ("nested", "lambda", "returned")  # the forms of helpers that kernels define
_BUNDLED = ("bundled", "bundled-direct", "bundled-copied", "listed", "recorded", "typed-tuple")
_ANNOTATED = ("annotated", "exported")
_STANDARD = (
    *("contextlib", "dataclasses", "enum", "functools", "io", "sys", "tempfile", "types"),
    *("typing",),
)


class Launched(NamedTuple):
    """A kernel that has been written, and what to pass it."""

    name: str
    arrays: list[Array]
    has_run_time: bool
    values: list[Expr]  # of its other parameters
    bundle: str | None  # the type of the one parameter that holds all its arrays, if it has that
    form: str | None = None


class ScalarEmitter(StatementWriter):
    modules: ClassVar[Mapping[str, str]]  # by the name that the text uses, its import
    decorators: ClassVar[Mapping[str | None, str]]  # of a helper, by its form
    captures: ClassVar[bool] = False  # whether a nested function can read its kernel's names

    def __init__(self, program: Program, platform: Platform) -> None:
        super().__init__(program, platform)
        self.functions: list[str] = []
        self._contexts: dict[str, list[str]] = {}  # by helper, the arrays and index that it needs
        self._local: dict[str, list[str]] = {}  # the lines of those that kernels define

    @abstractmethod
    def array_annotation(self, array: Array) -> str: ...

    @abstractmethod
    def kernel_lines(self, name: str, parameters: list[str], body: list[str]) -> list[str]:
        """A kernel's definition, which must also define the thread's index."""

    def preamble(self) -> str:
        return f"THREADS = {self.program.threads}"

    def source(self, host: Callable[[Self, list[Launched]], Iterable[str]]) -> Source:
        """The module. `host` gives the definitions that launch or build its kernels."""
        program = self.program
        for helper in program.helpers:
            self._helper(helper)
        kernels = [self._kernel(kernel, at) for at, kernel in enumerate(program.kernels)]
        launcher = list(host(self, kernels))
        if self.wants("shadowed-globals"):
            names = sorted({self.variable(n) for n in names_in(program) if re.match(r"s\d", n)})
            self.definitions += [" = ".join([*names, "2"])] * bool(names)
        parts = [self.preamble(), *self.definitions, *self.functions, *launcher]
        body = "\n\n".join(map(tidy, parts))
        known = {name: f"import {name}" for name in _STANDARD} | {
            "np": "import numpy as np",
            **self.modules,
        }
        imports = {line for name, line in known.items() if re.search(rf"(?<![\w.]){name}\.", body)}
        if self.wants("postponed-annotations"):
            imports.add("from __future__ import annotations")
        return Source(frozenset(imports), body)

    @property
    def launch_parameters(self) -> str:
        arguments = interface(self.program)
        return ", ".join([*(array.name for array in arguments.arrays), *arguments.params])

    def annotated(self, name: str, annotation: str) -> str:
        return f"{name}: {annotation}" if annotation else name

    def parameter_annotation(self, helper: Helper, parameter: Parameter) -> str:
        return self.type_name(parameter.type) if helper.form in _ANNOTATED else ""

    def _context(self, node: Helper | Kernel) -> list[str]:
        """The arrays that it and its helpers use, and the thread's index if they use that."""
        used = set(names_in(node))
        used.update(*(names for name, names in self._contexts.items() if name in used))
        arrays = [array.name for array in self.program.arrays if array.name in used]
        return arrays + [THREAD] * bool(arrays or THREAD in used)

    def _passed(self, helper: Helper) -> list[str]:
        is_closure = self.captures and helper.form in _LOCAL
        return [] if is_closure else self._contexts[helper.name]

    def parameters(self, helper: Helper) -> list[str]:
        context = [
            self.annotated(name, self.context_annotation(name)) for name in self._passed(helper)
        ]
        own = [
            self.annotated(self.variable(p.name), self.parameter_annotation(helper, p))
            for p in helper.parameters
        ]
        if helper.form == "defaults" and (default := default_of(helper, self.program)):
            own[-1] += f" = {self.default(default)}"
        ways = {
            "variadic": ["*values"],
            "kwargs": ["**values"],
            "keyword-only": ["*", *own],
            "positional-only": [*own, "/"],
        }
        return context + ways.get(helper.form or "", own)

    def context_annotation(self, name: str) -> str:
        return ""

    def default(self, const: Expr) -> str:
        return self.index(const)

    def forwarded(self, helper: Helper) -> str:
        names = (self.variable(parameter.name) for parameter in helper.parameters)
        return ", ".join([*self._passed(helper), *names])

    def _helper(self, helper: Helper) -> None:
        self.enter(helper)
        self._contexts[helper.name] = self._context(helper)
        name, parameters, result = helper.name, ", ".join(self.parameters(helper)), helper.result
        if helper.form == "lambda" and result is not None:
            lines = [f"{name} = lambda {parameters}: {self.expr(result)}"]
        else:
            lines = self.helper_lines(helper, parameters)
        if helper.form == "returned":
            lines = [
                f"def outer_{name}():",
                *indented([*lines, f"return {name}"]),
                f"{name} = outer_{name}()",
            ]
        if helper.form in _LOCAL:
            self._local[name] = lines
            self.definitions += (f"{key} = {text}" for key, text in self.captured.items())
        else:
            self.add_function(name, lines)

    def helper_lines(self, helper: Helper, parameters: str) -> list[str]:
        body, result = self.block(helper.body), helper.result
        decorators = list(filter(None, [self.decorators.get(helper.form, self.decorators[None])]))
        if helper.form == "wrapped" and isinstance(result, Call):
            step = self.templates[result.op].format("{0}", self.expr(result.args[1]))
            decorators.insert(
                0, "@" + self.define("then", self.decorator(helper, step), helper.name)
            )
            result = result.args[0]
        body += [] if result is None else [f"return {self.expr(result)}"]
        is_annotated = helper.form in _ANNOTATED
        returns = f" -> {self.type_name(helper.returns)}" if helper.returns and is_annotated else ""
        header = f"def {helper.name}({parameters}){returns}:"
        return [*decorators, header, *indented([*self.prologue, *body])]

    def decorator(self, helper: Helper, step: str) -> str:
        """One that takes the step on the helper's result."""
        names = self.forwarded(helper)
        result = step.format(f"function({names})")
        wrapper = [*self.wrapper_header(helper), f"    return {result}", "return wrapper"]
        return "\n".join(["def {name}(function):", *indented(wrapper)])

    def wrapper_header(self, helper: Helper) -> list[str]:
        return ["@functools.wraps(function)", f"def wrapper({self.forwarded(helper)}):"]

    def add_function(self, name: str, lines: list[str]) -> None:
        """Adds a function to the module. One with a closure comes from a factory."""
        if self.captured:
            factory = f"def make_{name}({', '.join(self.captured)}):"
            made = f"{name} = make_{name}({', '.join(self.captured.values())})"
            lines = [factory, *indented([*lines, f"return {name}"]), made]
        self.functions.append("\n".join(lines))

    def call(self, call: Apply) -> str:
        helper = self.program.helper(call.helper)
        args = [self.argument(helper, arg) for arg in call.args]
        if call.form in ("keywords", "generic-keywords") or helper.form in BY_KEYWORD:
            pairs = zip(helper.parameters, args, strict=True)
            args = [f"{self.variable(parameter.name)}={arg}" for parameter, arg in pairs]
        if helper.form == "defaults" and isinstance(last := call.args[-1], Const):
            is_default = Const(last.value, last.dtype) == default_of(helper, self.program)
            args = args[:-1] if is_default else args
        if call.form == "starred" and args:
            args = [f"*{as_tuple(args)}"]
        args = [*self._passed(helper), *args]
        name = self.callee(call)
        if call.form == "indirect":
            name, args = self.define("apply", self.applier(helper), name), [name, *args]
        return f"{name}({', '.join(args)})"

    def argument(self, helper: Helper, arg: Expr) -> str:
        return self.expr(arg)

    def callee(self, call: Apply) -> str:
        return call.helper

    def applier(self, helper: Helper) -> str:
        """A function that calls the one that it is given."""
        names = self.forwarded(helper)
        return f"def {{name}}(function, {names}):\n    return function({names})"

    def _kernel(self, kernel: Kernel, at: int) -> Launched:
        self.enter(kernel)
        name, used = f"kernel{at}" if len(self.program.kernels) > 1 else "kernel", names_in(kernel)
        body = [line for helper, lines in self._local.items() if helper in used for line in lines]
        statements = self.block(kernel.body)
        body += [*self.prologue, *statements]
        arrays = [self.program.array(array) for array in self._context(kernel) if array != THREAD]
        parameters = [self.annotated(array.name, self.array_annotation(array)) for array in arrays]
        bundle = self.bundle_type(arrays) if kernel.form in _BUNDLED else None
        if bundle:
            parameters, body = [self.annotated("arrays", bundle)], self.unbundled(arrays, body)
        parameters += [self.annotated(RUN_TIME, self.run_time_annotation)] * (RUN_TIME in used)
        parameters += (self.annotated(key, text) for key, (text, _) in self.arguments.items())
        self.add_function(name, self.kernel_lines(name, parameters, body))
        values = [value for _, value in self.arguments.values()]
        return Launched(name, arrays, RUN_TIME in used, values, bundle, kernel.form)

    def bundle_type(self, arrays: list[Array]) -> str:
        return "tuple"

    def unbundled(self, arrays: list[Array], body: list[str]) -> list[str]:
        return [f"{as_tuple(array.name for array in arrays)} = arrays", *body]

    @property
    def run_time_annotation(self) -> str:
        return self.type_name(I32)
