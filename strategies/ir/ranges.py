"""Runs a program on intervals to prove that it ends, stays in range and decides exactly."""

import math

from strategies.ir import spans
from strategies.ir.aliasing import Aliases
from strategies.ir.nodes import (
    BLOCK_INDEX,
    Array,
    Assign,
    Block,
    Call,
    Const,
    Expr,
    For,
    If,
    Let,
    Load,
    Store,
    Update,
)
from strategies.ir.ops import OPS
from strategies.ir.spans import Span
from strategies.ir.typecheck import Typing, require
from strategies.ir.types import Type

MAX_TRIPS = 8
MAX_STEPS = 20_000
State = dict[str, Span]


def data_span(array: Array) -> Span:
    """Includes the zeros that pad a tile at the array's edge."""
    peak = array.peak / 2**array.fraction
    return Span(-peak, peak, array.fraction)


class Ranges:
    def __init__(self, typing: Typing, aliases: Aliases) -> None:
        self._typing = typing
        self._aliases = aliases
        self.spans: State = {}  # every value that each name ever holds
        self.reach: dict[str, list[int]] = {}  # the tiles that each array needs along each axis
        self.steps = 0  # ops that one block runs, at most
        self.elements = 0  # elements that those ops produce
        program = typing.program
        for array in program.inputs:
            self._check_held(data_span(array), Type(array.dtype), array.name)
        state: State = {}
        self._set(state, BLOCK_INDEX, Span(0, program.blocks - 1))
        for at, name in enumerate(program.params):
            values = [launch.scalars[at] for launch in program.launches]
            self._set(state, name, Span(min(values), max(values)))
        self._run(program.body, state)

    def _set(self, state: State, name: str, span: Span) -> None:
        state[name] = span
        self.spans[name] = spans.hull(span, self.spans.get(name, span))

    def _run(self, block: Block, state: State) -> State:
        state = dict(state)
        for statement in block:
            match statement:
                case Let(name, value) | Assign(name, value):
                    self._set(state, name, self._span(value, state))
                case Update(name, value):
                    root, span = self._aliases.root(name) or name, self._span(value, state)
                    self._set(state, root, span if root == name else spans.hull(span, state[root]))
                case Store(name, index, value):
                    self._span(value, state)
                    self._access(name, index, state)
                case If(condition, body, otherwise):
                    self._span(condition, state)
                    state = _join(state, self._run(body, state), self._run(otherwise, state))
                case For():
                    state = self._loop(statement, state)
        return state

    def _loop(self, loop: For, state: State) -> State:
        start, stop, step = (self._span(e, state) for e in (loop.start, loop.stop, loop.step))
        require(step.low >= 1, "a loop's step must be positive")
        trips = math.ceil((stop.high - start.low) / step.low)
        require(trips <= MAX_TRIPS, f"a loop may take more than {MAX_TRIPS} trips")
        for _ in range(max(trips, 1)):
            inside = dict(state)
            self._set(inside, loop.name, Span(start.low, max(start.low, stop.high - 1)))
            state = _join(state, state, self._run(loop.body, inside))
        return state

    def _access(self, array: str, index: tuple[Expr, ...], state: State) -> None:
        reach = self.reach.setdefault(array, [1] * len(index))
        for axis, expr in enumerate(index):
            span = self._span(expr, state)
            require(span.low >= 0, f"an index into {array} may be negative")
            reach[axis] = max(reach[axis], int(span.high) + 1)

    def _span(self, expr: Expr, state: State) -> Span:
        if isinstance(expr, str):
            return state[self._aliases.root(expr) or expr]
        result = self._typing(expr)
        self.steps += 1
        self.elements += result.size
        require(self.steps <= MAX_STEPS, f"a block may run more than {MAX_STEPS} ops")
        match expr:
            case Const(value):
                require(abs(value) <= result.element.highest, "a constant is out of range")
                return self._check_held(spans.point(value), result, "a constant")
            case Load(array, index):
                self._access(array, index, state)
                return data_span(self._typing.arrays[array])
        return self._call(expr, result, [self._span(arg, state) for arg in expr.args])

    def _call(self, call: Call, result: Type, operands: list[Span]) -> Span:
        op, site = OPS[call.op], self._typing.site(call)
        for span, (low, high) in zip(operands, op.domain(site), strict=False):
            site.require(low <= span.low and span.high <= high, "operands within its domain")
        if not result.element.is_float:
            site.require(all(span.exact for span in operands), "exact operands")
        span = op.span(site, *operands)
        if not span.exact:
            slack = (1 + result.element.ulp) ** op.roundings(site)
            span = spans.multiply(span, Span(1 / slack, slack))
        return self._check_held(span, result, call.op)

    def _check_held(self, span: Span, result: Type, what: str) -> Span:
        dtype = result.element
        require(dtype.lowest <= span.low and span.high <= dtype.highest, f"{what} may overflow")
        held = span.is_held_by(dtype) if dtype.is_float else span.fraction == 0
        require(held or not span.exact, f"{what} may not be exact in {dtype.name}")
        return span


def _join(scope: State, first: State, second: State) -> State:
    return {name: spans.hull(first[name], second[name]) for name in scope}
