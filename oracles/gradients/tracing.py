"""Runs one launch of a tile program onto a tape."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oracles.data import wide
from oracles.gradients.derivatives import MOVES, RULES, Application
from oracles.gradients.tape import Elements, Tape
from oracles.tile.bounds import Value, apply
from oracles.tile.memory import Input
from strategies.case import InvalidCase
from strategies.interface import Launch
from strategies.tile.ir import spans
from strategies.tile.ir.aliasing import is_view
from strategies.tile.ir.nodes import (
    BLOCK_INDEX,
    Assign,
    Block,
    Call,
    Const,
    Exit,
    Expr,
    For,
    Helper,
    If,
    Let,
    Load,
    Store,
    Update,
)
from strategies.tile.ir.ops import OPS
from strategies.tile.ir.typecheck import Typing


class Write(NamedTuple):
    """A store as it ran: the elements of the array that it reached, and those that it stored."""

    store: Store
    cells: Elements
    values: Elements


class _Place(NamedTuple):
    """What a name refers to: `positions` in some flat `storage`, which its views share."""

    storage: Elements
    positions: NDArray[np.intp]

    @classmethod
    def of(cls, elements: Elements) -> "_Place":
        return cls(elements.flatten(), np.arange(elements.size).reshape(elements.shape))


class Trace:
    """A launch that has run. `buffers` has the elements of each array, guard zones included."""

    def __init__(self, typing: Typing, launch: Launch, memory: Mapping[str, NDArray[Any]]) -> None:
        self._typing, program = typing, typing.program
        self.tape = Tape()
        self.writes: list[Write] = []
        self.buffers = {
            a.name: self.tape.add(Value(memory[a.name], a.fraction)) for a in program.arrays
        }
        self._arrays = {a.name: Input(program, a, self.buffers[a.name]) for a in program.arrays}
        self._places: dict[str, _Place] = {}
        for block in range(program.blocks):
            names = (BLOCK_INDEX, *program.params)
            for name, number in zip(names, (block, *launch.scalars), strict=True):
                self._bind(name, number)
            self._execute(program.body)

    def _bind(self, name: str, number: int) -> None:
        self._places[name] = _Place.of(self.tape.add(Value(np.asarray(number))))

    def _execute(self, block: Block) -> str | None:
        """Runs the block, and gives the kind of the exit that ended it early, if one did."""
        for statement in block:
            match statement:
                case Let(name, value) if is_view(value):
                    self._places[name] = self._place(value)
                case Let(name, value) | Assign(name, value):
                    self._places[name] = _Place.of(self._evaluate(value))
                case Update(name, value):
                    storage, positions = self._places[name]
                    storage[positions] = self._evaluate(value)
                case Store(array, index, value):
                    cells = self._evaluate(Load(array, index))
                    self.writes.append(Write(statement, cells, self._evaluate(value)))
                case If(condition, body, otherwise):
                    if jump := self._execute(body if self._number(condition) else otherwise):
                        return jump
                case For(name, start, stop, step, body, condition=None):
                    for trip in range(*map(self._number, (start, stop, step))):
                        self._bind(name, trip)
                        if self._execute(body) == "return":
                            return "return"
                case Exit("continue" | "return" as kind):
                    return kind
                case Helper(body):
                    self._execute(body)
                case _:
                    raise InvalidCase(f"the reference cannot trace {type(statement).__name__}")
        return None

    def _value(self, expr: Expr) -> Value:
        return self.tape.read(self._evaluate(expr), self._typing(expr).element)

    def _number(self, expr: Expr) -> int:
        return int(self._value(expr).data)

    def _place(self, expr: Expr) -> _Place:
        if isinstance(expr, str):
            return self._places[expr]
        if not (isinstance(expr, Call) and is_view(expr)):
            return _Place.of(self._evaluate(expr))
        storage, positions = self._place(expr.args[0])
        index = map(self._number, expr.args[1:])
        return _Place(storage, OPS[expr.op].meaning(self._typing.site(expr), positions, *index))

    def _evaluate(self, expr: Expr) -> Elements:
        match expr:
            case str():
                storage, positions = self._places[expr]
                return np.asarray(storage[positions])
            case Const(number, dtype):
                value = Value(np.asarray(number, wide(dtype)), spans.point(number).fraction)
                return self.tape.add(value)
            case Load(array, index):
                return self._arrays[array].load(expr, [self._value(i).data for i in index], 0).data
        if count := MOVES.get(expr.op):
            sources = map(self._evaluate, expr.args[:count])
            rest = (self._value(arg).data for arg in expr.args[count:])
            return np.asarray(OPS[expr.op].meaning(self._typing.site(expr), *sources, *rest))
        return self._compute(expr)

    def _compute(self, call: Call) -> Elements:
        site, type_ = self._typing.site(call), self._typing(call)
        operands, dtypes = list(map(self._evaluate, call.args)), [t.element for t in site.operands]
        values = list(map(self.tape.read, operands, dtypes))
        result = apply(site, type_, values)
        results = self.tape.add(result)
        is_constant = all(isinstance(arg, Const) for arg in call.args) and call.op not in RULES
        if type_.element.is_float and dtypes[0].is_float and not is_constant:
            narrowest = min(dtypes, key=lambda dtype: dtype.highest * dtype.precision)
            for step in RULES[call.op](Application(site, operands, values, results, result)):
                self.tape.record(step, type_.element, narrowest)
        return results
