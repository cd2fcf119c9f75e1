"""The NumPy interpreter: what every array must hold after a launch."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oracles.bounds import Value, apply
from oracles.data import GUARD, initial_memory, wide
from strategies.ir import spans
from strategies.ir.aliasing import is_view
from strategies.ir.nodes import (
    BLOCK_INDEX,
    Assign,
    Block,
    Call,
    Const,
    Expr,
    For,
    If,
    InvalidProgram,
    Launch,
    Let,
    Load,
    Program,
    Store,
    Update,
)
from strategies.ir.ops import OPS
from strategies.ir.typecheck import Typing


@dataclass(frozen=True)
class Expectation:
    """Arrays by name, guard zones included. `bounds` covers the outputs; zero means equality."""

    before: dict[str, NDArray[Any]]
    after: dict[str, NDArray[Any]]
    bounds: dict[str, NDArray[np.float64]]


def expect(program: Program) -> list[Expectation]:
    """Interprets each launch of a validated program.

    Raises `InvalidProgram` if two blocks store to one tile, which only a run can show.
    """
    typing = Typing(program)
    return [_Interpreter(typing, launch).run() for launch in program.launches]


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
    def __init__(self, typing: Typing, launch: Launch) -> None:
        self._typing, self._program, self._launch = typing, typing.program, launch
        self._before = initial_memory(self._program, launch)
        self._after = self._before | {
            a.name: self._before[a.name].copy() for a in self._program.outputs
        }
        self._bounds = {a.name: np.zeros(self._after[a.name].shape) for a in self._program.outputs}
        self._places: dict[str, _Place] = {}
        self._writers: dict[tuple[str, tuple[int, ...]], int] = {}

    def run(self) -> Expectation:
        for name, scalar in zip(self._program.params, self._launch.scalars, strict=True):
            self._bind(name, Value(np.asarray(scalar)))
        for block in range(self._program.blocks):
            self._bind(BLOCK_INDEX, Value(np.asarray(block)))
            self._execute(self._program.body)
        return Expectation(self._before, self._after, self._bounds)

    def _bind(self, name: str, value: Value) -> None:
        self._places[name] = _Place(_Storage(value))

    def _execute(self, block: Block) -> None:
        for statement in block:
            match statement:
                case Let(name, value) if is_view(value):
                    self._places[name] = self._place(value)
                case Let(name, value) | Assign(name, value):
                    self._bind(name, self._evaluate(value))
                case Update(name, value):
                    self._places[name].write(self._evaluate(value))
                case Store(array, index, value):
                    self._store(array, self._integers(index), self._evaluate(value))
                case If(condition, body, otherwise):
                    self._execute(body if self._evaluate(condition).data else otherwise)
                case For(name, start, stop, step, body):
                    for trip in range(*self._integers((start, stop, step))):
                        self._bind(name, Value(np.asarray(trip)))
                        self._execute(body)

    def _integers(self, exprs: tuple[Expr, ...]) -> tuple[int, ...]:
        return tuple(int(self._evaluate(expr).data) for expr in exprs)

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
            case Const(value, dtype):
                return Value(np.asarray(value, wide(dtype)), spans.point(value).fraction)
            case Load(array, index):
                return self._load(array, self._integers(index))
        operands = [self._evaluate(arg) for arg in expr.args]
        return apply(self._typing.site(expr), self._typing(expr), operands)

    def _load(self, name: str, index: tuple[int, ...]) -> Value:
        array = self._typing.arrays[name]
        tile: NDArray[Any] = np.zeros(self._program.sizes(array.tile), wide(array.dtype))
        part = _window(self._before[name], tile.shape, index)
        tile[tuple(map(slice, part.shape))] = part
        return Value(tile, array.fraction)

    def _store(self, name: str, index: tuple[int, ...], value: Value) -> None:
        (block,) = self._integers((BLOCK_INDEX,))
        if self._writers.setdefault((name, index), block) != block:
            raise InvalidProgram(f"two blocks store to one tile of {name}")
        for memory, written in ((self._after, value.data), (self._bounds, value.errors)):
            tile = np.atleast_1d(written)
            part = _window(memory[name], tile.shape, index)
            part[...] = tile[tuple(map(slice, part.shape))]


def _window(memory: NDArray[Any], shape: tuple[int, ...], index: tuple[int, ...]) -> NDArray[Any]:
    cuts = (slice(i * n, (i + 1) * n) for i, n in zip(index, shape, strict=True))
    return memory[GUARD:-GUARD][tuple(cuts)]
