"""Runs a scalar program as Python would, one thread at a time, on `Number`s.

It refuses a program that does anything on which compilers could rightly differ. Since a case fixes
its data and launches, no analysis of ranges is needed.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from strategies.case import require
from strategies.dtypes import DTYPES
from strategies.scalar.nodes import (
    RUN_TIME,
    THREAD,
    Apply,
    Array,
    Assign,
    Block,
    Call,
    Const,
    Element,
    Exit,
    Expr,
    For,
    If,
    Let,
    Part,
    Print,
    Program,
    Statement,
    Unpack,
)
from strategies.scalar.numbers import Number, constant, derivative
from strategies.scalar.ops.op import Value
from strategies.scalar.ops.table import OPS

MAX_TRIPS = 24
MAX_STEPS = 4000  # statements that one thread runs

Rows = list[list[Value]]  # an array's elements, by thread and slot
Contents = Callable[[Array], Rows]  # what an array starts with
_Slot = tuple[str, int]
_Address = tuple[str | _Slot, tuple[int, ...]]  # a name or an element, and the way to a part of it


class _Leaving(Exception):
    def __init__(self, kind: str, value: Value) -> None:
        self.kind, self.value = kind, value


@dataclass
class Thread:
    """One thread of one launch. Threads share only what they read, so each runs alone."""

    program: Program
    contents: Contents
    index: int
    run_time: int
    stored: dict[_Slot, Value] = field(default_factory=dict)
    names: dict[str, Value] = field(default_factory=dict)
    steps: int = 0
    has_returned: bool = False

    def fork(self, program: Program) -> "Thread":
        """A copy that goes on with a longer form of the program."""
        state = dict(self.stored), dict(self.names), self.steps, self.has_returned
        return Thread(program, self.contents, self.index, self.run_time, *state)

    def start_kernel(self) -> None:
        numbers = (Number(value, DTYPES["i32"]) for value in (self.index, self.run_time))
        self.names, self.has_returned = dict(zip((THREAD, RUN_TIME), numbers, strict=True)), False

    def run(self, statements: Block) -> None:
        """Goes on with the kernel's next statements."""
        try:
            self._block(() if self.has_returned else statements)
        except _Leaving:
            self.has_returned = True

    def element(self, name: str, slot: int, shared: bool = False) -> Value:
        if (name, slot) in self.stored:
            return self.stored[name, slot]
        return self.contents(self.program.array(name))[0 if shared else self.index][slot]

    def _block(self, block: Block) -> None:
        for statement in block:
            self.steps += 1
            require(self.steps <= MAX_STEPS, f"a thread runs more than {MAX_STEPS} statements")
            self._statement(statement)

    def _statement(self, statement: Statement) -> None:
        match statement:
            case Let(name, value):
                self.names[name] = self._value(value)
            case Assign():
                self._assign(statement)
            case Unpack(names, value):
                self.names.update(zip(names, self._value(value), strict=True))
            case Apply():
                self._apply(statement)
            case If(condition, body, otherwise):
                self._block(body if self._value(condition).value else otherwise)
            case For():
                self._loop(statement)
            case Exit(kind, value):
                raise _Leaving(kind, None if value is None else self._value(value))
            case Print(value):
                self._value(value)

    def _assign(self, statement: Assign) -> None:
        if statement.op:
            address = self._address(statement.place)
            old, operand = self._read(address), self._value(statement.value)
            # Python reads the old value first, and an atomic instruction reads it last.
            require(self._read(address) is old, "the right side of `+=` writes to its left side")
            self._write(address, OPS[statement.op].meaning(old, operand))
        else:
            value, address = self._value(statement.value), self._address(statement.place)
            is_overwritten = self.program.gradient and address[0] in self.stored
            require(not is_overwritten, "an overwritten element has no gradient")
            self._write(address, value)

    def _loop(self, loop: For) -> None:
        indices = range(loop.start, self._value(loop.stop).value, loop.step)
        require(len(indices) <= MAX_TRIPS, f"a loop has more than {MAX_TRIPS} trips")
        for index in reversed(indices) if loop.down else indices:
            self.names[loop.name] = Number(index, DTYPES["i32"])
            try:
                self._block(loop.body)
            except _Leaving as leaving:
                if leaving.kind == "return":
                    raise
                if leaving.kind == "break":
                    break

    def _index(self, expr: Expr, length: int) -> int:
        index: int = self._value(expr).value
        require(0 <= index < length, "an index is outside")
        return index

    def _address(self, place: Expr) -> _Address:
        if isinstance(place, Part):
            start, way = self._address(place.base)
            return start, (*way, self._index(place.index, len(self._read((start, way)))))
        if isinstance(place, Element):
            return (place.array, self._index(place.slot, self.program.array(place.array).width)), ()
        return str(place), ()

    def _read(self, address: _Address) -> Value:
        start, way = address
        value = self.names[start] if isinstance(start, str) else self.element(*start)
        for index in way:
            value = value[index]
        return value

    def _write(self, address: _Address, value: Value) -> None:
        start, way = address
        if way:
            whole, at = self._read((start, way[:-1])), way[-1]
            self._write((start, way[:-1]), (*whole[:at], value, *whole[at + 1 :]))
        elif isinstance(start, str):
            self.names[start] = value
        else:
            self.stored[start] = value

    def _value(self, expr: Expr) -> Value:
        match expr:
            case str():
                return self.names[expr]
            case Const(value, dtype):
                return constant(value, DTYPES[dtype])
            case Element(name, slot, shared):
                return self.element(name, self._index(slot, self.program.array(name).width), shared)
            case Part(base, index):
                whole = self._value(base)
                return whole[self._index(index, len(whole))]
            case Call(name, args, type_):
                op = OPS[name]
                values = (partial(self._value, x) if op.is_lazy else self._value(x) for x in args)
                return op.meaning(*[type_] * op.takes_type, *values)
        return self._apply(expr)

    def _apply(self, call: Apply) -> Value:
        helper, caller = self.program.helper(call.helper), self.names
        names, addresses = {THREAD: caller[THREAD]}, {}
        for parameter, arg in zip(helper.parameters, call.args, strict=True):
            if parameter.ref:
                addresses[parameter.name] = self._address(arg)
            else:
                names[parameter.name] = self._value(arg)
        names |= {name: self._read(address) for name, address in addresses.items()}
        if call.slope:
            names = {name: number.independent for name, number in names.items()}
        self.names = names
        try:
            self._block(helper.body)
            result: Value = None if helper.result is None else self._value(helper.result)
        except _Leaving as leaving:
            result = leaving.value
        self.names = caller
        for name, address in addresses.items():
            self._write(address, names[name])
        return derivative(result, names[helper.parameters[0].name]) if call.slope else result


def run(program: Program, contents: Contents, run_time: int) -> list[Thread]:
    """The threads of one launch, at their end."""
    threads = [Thread(program, contents, index, run_time) for index in range(program.threads)]
    for thread in threads:
        for kernel in program.kernels:
            thread.start_kernel()
            thread.run(kernel.body)
    return threads
