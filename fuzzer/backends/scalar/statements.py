"""Writes the statements of a scalar program."""

import itertools
from collections.abc import Iterable, Iterator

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


def indented(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" for text in lines for line in text.split("\n")]


class StatementWriter(ExpressionWriter):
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
            case If(condition, body, otherwise, form):
                yield f"if {self.static_test(condition) if form else self.expr(condition)}:"
                yield from indented(self.block(body))
                yield from ["else:", *indented(self.block(otherwise))] if otherwise else ()
            case For(form="while"):
                yield from self._while(statement)
            case For(name, _, body):
                yield f"for {self.variable(name)} in {self.range(statement)}:"
                yield from indented([*self.loop_start(statement), *self.block(body)])
            case Exit(kind, value):
                yield kind if value is None else f"{kind} {self.expr(value)}"
            case Print(value, "formatted"):
                yield f"{(name := self.temporary('shown'))} = {self.expr(value)}"
                yield self.print(f'f"value {{{name}}}"', is_text=True)
            case Print(value):
                yield self.print(self.expr(value))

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
        if let.form == "comprehension":
            yield f"{name} = tuple(item for item in {self.unrolled.format(name)})"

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

    def static_test(self, condition: Expr) -> str:
        return self.static.format(self.index(condition))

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
        if loop.form == "sequence":
            indices = range(loop.start, position(loop.stop), loop.step)
            return as_tuple(reversed(indices) if loop.down else indices)
        return f"range({self.limits(loop)})"

    def loop_start(self, loop: For) -> list[str]:
        return []

    def _while(self, loop: For) -> Iterator[str]:
        """The counter steps before the body, which may `continue`."""
        counter, stop = self.temporary("trip"), self.temporary("stop")
        yield f"{stop} = {self.expr(loop.stop)}"
        yield f"{counter} = {self.constant(Const(loop.start))}"
        yield f"while {counter} < {stop}:"
        first = f"{self.variable(loop.name)} = {counter}", f"{counter} += {loop.step}"
        yield from indented([*first, *self.block(loop.body)])

    def print(self, value: str, is_text: bool = False) -> str:
        return f"print({value})"
