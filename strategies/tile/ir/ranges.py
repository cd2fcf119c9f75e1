"""Runs a program on intervals to prove that it ends, stays in range and decides exactly."""

import math

from strategies.case import require
from strategies.tile.ir import spans
from strategies.tile.ir.aliasing import Aliases
from strategies.tile.ir.nodes import (
    BLOCK_INDEX,
    Array,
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
    Store,
    Update,
)
from strategies.tile.ir.ops import OPS
from strategies.tile.ir.spans import INFINITIES, NANS, Span
from strategies.tile.ir.typecheck import Typing
from strategies.tile.ir.types import Type
from strategies.tile.ir.typing_rules import Site

MAX_STEPS = 20_000
State = dict[str, Span]  # by the name of a variable or an array

_PADDING = {"zero": 0, "inf": INFINITIES, "-inf": INFINITIES, "nan": NANS}


def data_span(array: Array) -> Span:
    """The span of a loaded tile, including the zeros that pad it at the array's edge."""
    element, peak = Type(array.dtype).element, array.peak / 2**array.fraction
    if array.real:
        return Span(-peak, peak, None)
    return Span(-peak if element.lowest else 0, peak, array.fraction, array.special)


class Ranges:
    max_trips = 8

    def __init__(self, typing: Typing, aliases: Aliases) -> None:
        self._typing = typing
        self._aliases = aliases
        self.spans: State = {}  # every value that each name ever holds
        self.reach: dict[str, list[int]] = {}  # the tiles that each array needs along each axis
        self.steps = 0  # ops that one block runs, at most
        self.elements = 0  # elements that those ops produce
        self._exits: list[tuple[str, State]] = []  # the states in which control has jumped
        program = typing.program
        state: State = {}
        for array in program.arrays:
            if array.preset or array in program.inputs:
                span = self._check_held(data_span(array), Type(array.dtype), array.name)
                state[array.name] = span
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
                case Store():
                    self._store(statement, state)
                case If(condition, body, otherwise):
                    self._span(condition, state)
                    state = _join(state, self._run(body, state), self._run(otherwise, state))
                case For():
                    state = self._loop(statement, state)
                case Exit(kind):
                    self._exits.append((kind, state))
                case Parallel(body):
                    assigns = (s for s in body if isinstance(s, Assign))
                    for name, span in [(s.name, self._span(s.value, state)) for s in assigns]:
                        self._set(state, name, span)
                case Helper(body):
                    state = _join(state, *self._ends(body, state, "return"))
        return state

    def _ends(self, block: Block, state: State, *kinds: str) -> list[State]:
        """The states in which the block may end, by running out or by an exit of these kinds."""
        earlier, self._exits = self._exits, []
        ends = [self._run(block, state), *(end for kind, end in self._exits if kind in kinds)]
        self._exits = earlier + [jump for jump in self._exits if jump[0] not in kinds]
        return ends

    def _loop(self, loop: For, state: State) -> State:
        start, stop, step = (self._span(e, state) for e in (loop.start, loop.stop, loop.step))
        if loop.down:
            require(step.high <= -1, "a downward loop's step must be negative")
            index, stride = Span(min(start.high, stop.low + 1), start.high), -step.high
        else:
            require(step.low >= 1, "a loop's step must be positive")
            index, stride = Span(start.low, max(start.low, stop.high - 1)), step.low
        distance = index.high - index.low + 1
        match loop.stop:
            case Call(op, (base, length)) if base == loop.start and op == ("add", "sub")[loop.down]:
                distance = self._span(length, state).high
        trips = math.ceil(distance / stride)
        require(trips <= self.max_trips, f"a loop may take more than {self.max_trips} trips")
        overshoot = spans.add(spans.hull(start, stop), step)
        self._check_held(overshoot, self._typing(loop.name), "a loop's index")
        for trips_left in reversed(range(max(trips, 1))):
            before, steps, elements = state, self.steps, self.elements
            self._test(loop, state)
            inside = dict(state)
            self._set(inside, loop.name, index)
            state = _join(state, state, *self._ends(loop.body, inside, "break", "continue"))
            if state == before:  # so each further trip would be just like this one
                self._count(
                    trips_left * (self.steps - steps), trips_left * (self.elements - elements)
                )
                break
        self._test(loop, state)
        return state

    def _test(self, loop: For, state: State) -> None:
        if loop.condition is not None:
            self._span(loop.condition, state)

    def _count(self, steps: int, elements: int) -> None:
        self.steps += steps
        self.elements += elements
        require(self.steps <= MAX_STEPS, f"a block may run more than {MAX_STEPS} ops")

    def _store(self, store: Store, state: State) -> None:
        span = self._span(store.value, state)
        self._access(store, state)
        if store.atomic:
            span = self._atomic(store, state[store.array], span)
        if store.array in state:
            state[store.array] = spans.hull(span, state[store.array])

    def _atomic(self, store: Store, before: Span, span: Span) -> Span:
        require(span.exact and not span.special, "an atomic needs exact finite values")
        op, tile = str(store.atomic), self._typing(store.value)
        axis = self._typing.sparse_axis(store)
        updates = self._typing.program.blocks * (1 if axis is None else tile.shape[axis])
        if op == "add":
            span = spans.partial_sums(span, updates)
        site = Site(Call(op, ()), (tile, tile), ())
        return self._check_held(OPS[op].span(site, before, span), tile, "an atomic")

    def _access(self, access: Load | Store, state: State) -> None:
        reach = self.reach.setdefault(access.array, [1] * len(access.index))
        for axis, expr in enumerate(access.index):
            span = self._span(expr, state)
            require(span.low >= 0, f"an index into {access.array} may be negative")
            reach[axis] = max(reach[axis], int(span.high) // self._typing(expr).size + 1)

    def _span(self, expr: Expr, state: State) -> Span:
        if isinstance(expr, str):
            return state[self._aliases.root(expr) or expr]
        result = self._typing(expr)
        self._count(1, result.size)
        match expr:
            case Const(value):
                require(abs(value) <= 2**53, "a constant is out of range")
                return self._constant(expr, result)
            case Load(array, padding=padding):
                self._access(expr, state)
                return spans.hull(state[array], Span(0, 0, 0, _PADDING[padding]))
        return self._call(expr, result, [self._span(arg, state) for arg in expr.args])

    def _constant(self, constant: Const, result: Type) -> Span:
        return self._check_held(spans.point(constant.value), result, "a constant")

    def _call(self, call: Call, result: Type, operands: list[Span]) -> Span:
        op, site = OPS[call.op], self._typing.site(call)
        for span, domain in zip(operands, op.domain(site), strict=False):
            site.require(domain.holds(span), "operands within its domain")
        special = max(span.special for span in operands)
        if special or op.exact_only or not result.element.is_float:
            site.require(all(span.exact for span in operands), "exact operands")
        span = op.span(site, *operands)
        if special:
            site.require(special <= op.special and span.exact, "finite operands")
            if result.element.is_float and op.magnitude:
                span = span._replace(special=NANS)  # as inf - inf is
            elif result.element.is_float and not span.special:
                # min(inf, x) is x, wherever the finite values of the first operand lie.
                span = spans.hull(span, *operands)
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


def _join(scope: State, *states: State) -> State:
    every = ((name, {state[name] for state in states}) for name in scope)
    return {name: spans.hull(*some) if len(some) > 1 else some.pop() for name, some in every}
