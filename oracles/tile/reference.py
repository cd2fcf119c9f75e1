"""The NumPy interpreter: what every array must hold after a launch."""

from collections.abc import Set
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oracles.checks import Expectation
from oracles.data import initial_memory, wide
from oracles.tile import real
from oracles.tile.bounds import Value, apply
from oracles.tile.memory import Index, Input, Output
from strategies.interface import Launch
from strategies.tile.ir import spans
from strategies.tile.ir.aliasing import Aliases, is_view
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
    Parallel,
    Program,
    Store,
    Update,
)
from strategies.tile.ir.ops import OPS
from strategies.tile.ir.real_ranges import RealRanges
from strategies.tile.ir.typecheck import Typing


def expect(program: Program) -> list[Expectation]:
    """Interprets each launch of a validated program.

    Raises `InvalidCase` for what only a run can show, such as two blocks storing to one tile.
    """
    typing = Typing(program)
    unproved = RealRanges(typing, Aliases(program.body)).unproved if program.real else set()
    with np.errstate(all="ignore"):  # inf - inf, and all that a real program is refused for
        return [_Interpreter(typing, launch, unproved).run() for launch in program.launches]


@dataclass
class _Storage:
    value: Value


@dataclass(frozen=True)
class _Place:
    """What a name refers to: some storage, or for a view its elements at flat `positions`."""

    storage: _Storage
    positions: NDArray[np.intp] | None = None

    def read(self) -> Value:
        data, fraction, error = whole = self.storage.value
        if self.positions is None:
            return whole
        picked = None if error is None else error.take(self.positions)
        return Value(data.take(self.positions), fraction, picked)

    def write(self, new: Value) -> None:
        if self.positions is not None:
            old = self.storage.value
            data, error = old.data.copy(), old.errors.copy()
            data.put(self.positions, new.data)
            error.put(self.positions, new.errors)
            if old.fraction is None or new.fraction is None:
                new = Value(data, None, error)
            else:
                new = Value(data, max(old.fraction, new.fraction))
        self.storage.value = new


class _Interpreter:
    def __init__(self, typing: Typing, launch: Launch, unproved: Set[int] = frozenset()) -> None:
        self._unproved = unproved
        self._typing, self._program, self._launch = typing, typing.program, launch
        self._before = initial_memory(self._program.interface, launch)
        self._after = self._before | {
            a.name: self._before[a.name].copy() for a in self._program.outputs
        }
        self._outputs = {
            a.name: Output(self._program, a, self._after[a.name]) for a in self._program.outputs
        }
        self._arrays = {
            a.name: Input(self._program, a, self._before[a.name]) for a in self._program.inputs
        } | self._outputs
        self._places: dict[str, _Place] = {}
        self._block = 0

    def run(self) -> Expectation:
        for block in range(self._program.blocks):
            self._block = block
            for name, scalar in zip(self._program.params, self._launch.scalars, strict=True):
                self._bind(name, Value(np.asarray(scalar)))
            self._bind(BLOCK_INDEX, Value(np.asarray(block)))
            self._execute(self._program.body)
        bounds = {name: output.bounds for name, output in self._outputs.items()}
        return Expectation(self._before, self._after, bounds)

    def _bind(self, name: str, value: Value) -> None:
        self._places[name] = _Place(_Storage(value))

    def _execute(self, block: Block) -> str | None:
        """Runs the block, and gives the kind of the exit that ended it early, if one did."""
        for statement in block:
            match statement:
                case Let(name, value) if is_view(value):
                    self._places[name] = self._place(value)
                case Let(name, value) | Assign(name, value):
                    self._bind(name, self._evaluate(value))
                case Update(name, value):
                    self._places[name].write(self._evaluate(value))
                case Store(array, index, value):
                    at, tile = self._index(index), self._evaluate(value)
                    self._outputs[array].store(statement, at, tile, self._block)
                case If(condition, body, otherwise):
                    if jump := self._execute(body if self._certain(condition) else otherwise):
                        return jump
                case For():
                    if self._loop(statement) == "return":
                        return "return"
                case Exit(kind):
                    return kind
                case Parallel(body):
                    assigns = (s for s in body if isinstance(s, Assign))
                    for name, new in [(s.name, self._evaluate(s.value)) for s in assigns]:
                        self._bind(name, new)
                case Helper(body):
                    self._execute(body)
        return None

    def _loop(self, loop: For) -> str | None:
        for trip in range(*self._integers((loop.start, loop.stop, loop.step))):
            if loop.condition is not None and not self._certain(loop.condition):
                break
            self._bind(loop.name, Value(np.asarray(trip)))
            if (jump := self._execute(loop.body)) in ("break", "return"):
                return jump
        return None

    def _certain(self, expr: Expr) -> NDArray[Any]:
        return real.certain(self._evaluate(expr))

    def _index(self, exprs: tuple[Expr, ...]) -> Index:
        return [self._certain(expr) for expr in exprs]

    def _integers(self, exprs: tuple[Expr, ...]) -> tuple[int, ...]:
        return tuple(int(self._certain(expr)) for expr in exprs)

    def _place(self, expr: Expr) -> _Place:
        if isinstance(expr, str):
            return self._places[expr]
        if not (isinstance(expr, Call) and is_view(expr)):
            return _Place(_Storage(self._evaluate(expr)))
        source = self._place(expr.args[0])
        positions = source.positions
        if positions is None:
            data = source.storage.value.data
            positions = np.arange(data.size).reshape(data.shape)
        site, index = self._typing.site(expr), self._integers(expr.args[1:])
        return _Place(source.storage, OPS[expr.op].meaning(site, positions, *index))

    def _evaluate(self, expr: Expr) -> Value:
        match expr:
            case str():
                return self._places[expr].read()
            case Const() if self._program.real:
                return real.constant(expr)
            case Const(value, dtype):
                return Value(np.asarray(value, wide(dtype)), spans.point(value).fraction)
            case Load(array, index):
                return self._arrays[array].load(expr, self._index(index), self._block)
        operands = [self._evaluate(arg) for arg in expr.args]
        site, result = self._typing.site(expr), self._typing(expr)
        if self._program.real:
            return real.apply(site, result, operands, id(expr) not in self._unproved)
        return apply(site, result, operands)
