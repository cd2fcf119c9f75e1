"""Writes the statements of a scalar program."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import ClassVar

from fuzzer.backends.platform import Platform
from fuzzer.backends.python_text import INFIX, as_tuple
from fuzzer.backends.scalar.expressions import ExpressionWriter
from strategies.scalar.nodes import (
    Apply,
    Assign,
    Block,
    Const,
    Element,
    Exit,
    Expr,
    For,
    If,
    Let,
    Print,
    Program,
    Statement,
    Unpack,
    position,
    root,
)

# By the form of a branch: a setting of the module, a true test of it, and a false one.
_SETTINGS = {
    "by-name": ('"fast"', '== "fast"', '== "exact"'),
    "by-enum": ("Mode.FAST", "!= Mode.EXACT", "== Mode.EXACT"),
    "by-dtype": ("{0}", "== {0}", "!= {0}"),
    "by-none": ("None", "is None", "is not None"),
}
SETTING_FORMS = [f"if/{form}" for form in _SETTINGS]


def indices_of(loop: For) -> range:
    """Those of an unrolled loop, in their order."""
    return range(loop.start, position(loop.stop), loop.step)[:: -1 if loop.down else 1]


def indented(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" for text in lines for line in text.split("\n")]


class StatementWriter(ExpressionWriter):
    checks: ClassVar[Mapping[str, str]] = {}  # by the form of a `Let`, a test of its name's type

    def __init__(self, program: Program, platform: Platform) -> None:
        super().__init__(program, platform)
        self._temporaries = itertools.count()

    def temporary(self, prefix: str) -> str:
        return f"{prefix}{next(self._temporaries)}"

    def block(self, block: Block) -> list[str]:
        return [line for statement in block for line in self._statement(statement)]

    def _statement(self, statement: Statement) -> Iterator[str]:
        match statement:
            case Let():
                yield from self.let(statement)
            case Assign(place):
                is_store = isinstance(root(place), Element)
                yield from self.store(statement) if is_store else self.assign(statement)
            case Unpack(names):
                yield f"{as_tuple(map(self.variable, names))} = {self.unpacked(statement)}"
            case Apply():
                yield self.call(statement)
            case If():
                yield from self.branch(statement)
            case For():
                yield from self.loop(statement)
            case Exit(kind, value):
                yield kind if value is None else f"{kind} {self.expr(value)}"
            case Print():
                yield from self._print(statement)

    def bound(self, name: str, value: Expr) -> str:
        """The value, as it is written where a name is bound to it."""
        return self.expr(value)

    def unpacked(self, unpack: Unpack) -> str:
        return self.expr(unpack.value)

    def let(self, let: Let) -> Iterator[str]:
        name, type_ = self.variable(let.name), self.type_of(let.value)
        if let.form == "parameter":
            self.arguments[name] = self.type_name(type_), let.value
        else:
            annotation = f": {self.type_name(type_)}" if let.form == "annotated" else ""
            yield f"{name}{annotation} = {self.bound(let.name, let.value)}"
        if let.form and let.form in self.checks:
            yield self.checks[let.form].format(name, self.type_name(type_))

    def assign(self, assign: Assign) -> Iterator[str]:
        is_rebinding = isinstance(assign.place, str) and not assign.op
        value = (
            self.bound(str(assign.place), assign.value) if is_rebinding else self.expr(assign.value)
        )
        yield f"{self.place(assign.place)} {INFIX.get(assign.op or '', '')}= {value}"

    def place(self, place: Expr) -> str:
        return self.expr(place)

    def store(self, assign: Assign) -> Iterator[str]:
        return self.assign(assign)

    def branch(self, branch: If) -> Iterator[str]:
        yield f"if {self.test(branch)}:"
        yield from indented(self.block(branch.body))
        if branch.otherwise:
            yield from ["else:", *indented(self.block(branch.otherwise))]

    def test(self, branch: If) -> str:
        if branch.form == "static":
            return self.static_test(self.index(branch.condition))
        if branch.form not in _SETTINGS:
            return self.expr(branch.condition)
        value, if_true, if_false = (x.format(self.dtypes["f32"]) for x in _SETTINGS[branch.form])
        if branch.form == "by-enum":
            self.need("class Mode(enum.Enum):\n    FAST = 1\n    EXACT = 2")
        test = if_true if position(branch.condition) else if_false
        return self.setting_test(f"{self.setting(value)} {test}")

    def setting(self, value: str) -> str:
        return self.define("SETTING", f"{{name}} = {value}")

    def static_test(self, test: str) -> str:
        return self.static.format(test)

    def setting_test(self, test: str) -> str:
        return self.static_test(test)

    def loop(self, loop: For) -> Iterator[str]:
        if loop.form in ("predefined", "walrus"):
            yield f"{self.variable(loop.name)} = {self.constant(Const(-1))}"
        if loop.form in ("while", "walrus"):
            yield from self._while(loop)
        else:
            target = "position, " * (loop.form == "enumerated") + self.variable(loop.name)
            yield f"for {target} in {self.range(loop)}:"
            yield from indented([*self.loop_start(loop), *self.block(loop.body)])

    def limits(self, loop: For) -> str:
        stop = self.index(loop.stop)
        if loop.down and loop.form != "reversed":
            last = (
                int(loop.stop.value) - 1 if loop.unrolled and isinstance(loop.stop, Const) else None
            )
            return f"{f'{stop} - 1' if last is None else last}, {loop.start - 1}, -1"
        start = [str(loop.start)] * (loop.start > 0 or loop.step > 1)
        return ", ".join([*start, stop, *[str(loop.step)] * (loop.step > 1)])

    def range(self, loop: For) -> str:
        if loop.form in ("sequence", "enumerated"):
            text = as_tuple(indices_of(loop))
            return f"enumerate({text})" if loop.form == "enumerated" else text
        return f"range({self.limits(loop)})"

    def loop_start(self, loop: For) -> list[str]:
        return []

    def _while(self, loop: For) -> Iterator[str]:
        """The counter steps before the body, which may `continue`."""
        counter, stop = self.temporary("trip"), self.temporary("stop")
        yield f"{stop} = {self.expr(loop.stop)}"
        yield f"{counter} = {self.constant(Const(loop.start))}"
        name, step = self.variable(loop.name), f"{counter} += {loop.step}"
        if loop.form == "walrus":
            yield f"while ({name} := {counter}) < {stop}:"
        else:
            yield f"while {counter} < {stop}:\n    {name} = {counter}"
        yield from indented([step, *self.block(loop.body)])

    def _print(self, shown: Print) -> Iterator[str]:
        value, type_ = self.expr(shown.value), self.type_of(shown.value)
        if shown.form:
            yield f"{(name := self.temporary('shown'))} = {value}"
            value = name
        is_long = type_.is_integer and type_.dtype.endswith("64")
        python, c = ("8.3f", "8.3f") if type_.is_float else ("4d", "4lld" if is_long else "4d")
        yield self.templates[f"print/{shown.form}" if shown.form else "print"].format(
            value, python=python, c=c
        )
