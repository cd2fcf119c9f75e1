"""What a compiler may work out from constants, even where no thread reaches it."""

import contextlib
from typing import Any

from strategies.case import InvalidCase, require
from strategies.dtypes import DTYPES
from strategies.scalar.nodes import (
    Apply,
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
    position,
)
from strategies.scalar.numbers import Number, constant
from strategies.scalar.ops.functions import DIVIDING
from strategies.scalar.ops.op import Value
from strategies.scalar.ops.table import OPS
from strategies.scalar.sites import carried, sites
from strategies.scalar.tree import descendants

_MAX_TRACED = 20_000  # statements, with every call inlined and every short loop unrolled


def check_folding(program: Program) -> None:
    """Raises `InvalidCase` for an op on literals that has no result, or a division by zero."""
    known: dict[int, Number] = {}
    has_other_divisor = False
    for site in sites(program):
        match node := site.node:
            case Const(value, dtype):
                known[id(node)] = constant(value, DTYPES[dtype])
            case Call(name, args, type_) if type_.is_scalar and not (op := OPS[name]).is_lazy:
                if all(id(arg) in known for arg in args):
                    operands = (known[id(arg)] for arg in args)
                    known[id(node)] = op.meaning(*[type_] * op.takes_type, *operands)
                elif name in DIVIDING:
                    has_other_divisor |= not getattr(known.get(id(args[-1])), "value", 0)
    for kernel in program.kernels if has_other_divisor else ():
        _Tracer(program).block(kernel.body)


class _Tracer:
    """Follows constants through names and calls, down every branch. `None` is a run-time value."""

    def __init__(self, program: Program) -> None:
        self._program, self._steps = program, 0
        self._names: dict[str, Value] = {}

    def block(self, block: Block) -> None:
        for statement in block:
            self._steps += 1
            require(self._steps <= _MAX_TRACED, "it is too long once it is unrolled")
            self._statement(statement)

    def _statement(self, statement: Statement) -> None:
        match statement:
            case Let(name, value):
                self._names[name] = self._value(value)
            case Assign(place, value, op):
                old, new = self._value(place), self._value(value)
                self._write(place, _result(op, old, new) if op else new)
            case Unpack(names, value):
                values = self._value(value) or [None] * len(names)
                self._names.update(zip(names, values, strict=True))
            case If():
                self._branch(statement)
            case For():
                self._loop(statement)
            case Apply():
                self._value(statement)
            case Exit(_, value) | Print(value) if value is not None:
                self._value(value)

    def _branch(self, branch: If) -> None:
        test, before, after = self._value(branch.condition), self._names, []
        for arm in (branch.otherwise, branch.body):
            self._names = dict(before)
            self.block(arm)
            after.append(self._names)
        if test:
            self._names = after[int(test.value)]
        else:
            self._names = {name: _merged(*(arm[name] for arm in after)) for name in before}

    def _loop(self, loop: For) -> None:
        self._value(loop.stop)
        if loop.unrolled:
            for index in range(loop.start, position(loop.stop), loop.step)[:: 1 - 2 * loop.down]:
                self._names[loop.name] = Number(index, DTYPES["i32"])
                self.block(loop.body)
            return
        unknown = dict.fromkeys([loop.name, *carried(loop, self._names, self._program)])
        self._names |= unknown
        self.block(loop.body)
        self._names |= unknown

    def _write(self, place: Expr, value: Value) -> None:
        if isinstance(place, str):
            self._names[place] = value
        elif isinstance(place, Part):
            whole, at = self._value(place.base), position(place.index)
            is_known = whole and isinstance(place.index, Const)
            self._write(place.base, (*whole[:at], value, *whole[at + 1 :]) if is_known else None)

    def _value(self, expr: Expr) -> Value:
        match expr:
            case str():
                return self._names.get(expr)
            case Const(value, dtype):
                return constant(value, DTYPES[dtype])
            case Element(_, slot):
                self._value(slot)
                return None
            case Part(base, index):
                whole, _ = self._value(base), self._value(index)
                return whole[position(index)] if whole and isinstance(index, Const) else None
            case Call(name, args, type_):
                values = list(map(self._value, args))
                if name in DIVIDING:
                    require(not values[-1] or values[-1].value, "a divisor is a constant zero")
                return _result(name, *[type_] * OPS[name].takes_type, *values)
        helper, caller = self._program.helper(expr.helper), self._names
        names = (parameter.name for parameter in helper.parameters)
        self._names = dict(zip(names, list(map(self._value, expr.args)), strict=True))
        self.block(helper.body)
        result = None if helper.result is None else self._value(helper.result)
        self._names = caller
        return result


def _merged(one: Value, other: Value) -> Value:
    if isinstance(one, tuple) and isinstance(other, tuple):
        return tuple(map(_merged, one, other))
    return one if one and other and one.value == other.value else None


def _result(name: str, *operands: Any) -> Value:
    """The op's value, if its operands are known and it has one."""
    if name == "make":
        return operands
    op = OPS[name]
    if None not in descendants(operands) and name not in ("map", "each"):
        with contextlib.suppress(InvalidCase):
            return op.meaning(*((lambda x=x: x) if op.is_lazy else x for x in operands))
    return None
