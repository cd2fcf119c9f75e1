"""Refuses a program whose backward pass would read a value that Warp does not keep.

Warp's backward kernel *replays* the forward one and then runs the adjoints in reverse. They read
the tiles and scalars as the replay left them. Its user guide draws two limits from that:

- "Dynamic Loops": the replay skips a loop that is not unrolled. What such a loop writes is *stale*
  in it and after it, though a call of a function that holds the loop gives the right values.
- "Shared Memory Budget": a write in place loses a value that an earlier op's adjoint *needs*.

So no value may be both needed and stale, or needed and then overwritten. The adjoint of a dynamic
loop or a function first computes its body again, so it needs whatever a needed value comes from.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from oracles.gradients.derivatives import MOVES, SMOOTH
from strategies.case import require
from strategies.tile.ir import walk
from strategies.tile.ir.aliasing import Aliases
from strategies.tile.ir.nodes import (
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
from strategies.tile.ir.typecheck import Typing

_MAX_UNROLL = 16  # Warp's default
# By op, how many of its leading operands the adjoint does without. Any other op needs them all.
_LINEAR_IN = MOVES | {"add": 2, "sub": 2, "neg": 1, "cast": 1, "sum": 1, "mma": 1, "dft": 1}
# The emitter spells these with a loop that deals the elements out, which Warp may not unroll.
_LOOPING_SUMS = ("threads", "scatter")
_LOOPING_UPDATES = ("scatter", "elements")


def check_replayable(typing: Typing) -> None:
    _Replay(typing).run(typing.program.body, _State(), False)


def is_dynamic(loop: For, options: tuple[str, ...]) -> bool:
    """Whether some release leaves the loop rolled. Older ones do if it has a `continue`."""
    limits = (int(option.partition("=")[2]) for option in options if "max_unroll=" in option)
    inside = walk.statements(loop.body)
    if loop.form == "reversed" or any(isinstance(s, Exit) and s.kind != "return" for s in inside):
        return True
    match loop.start, loop.stop, loop.step:
        case Const(start), Const(stop), Const(step) if step:
            return len(range(int(start), int(stop), int(step))) > next(limits, _MAX_UNROLL)
    return True


@dataclass
class _State:
    """The names of the storage that may be needed, and of that which may be stale."""

    needed: set[str] = field(default_factory=set)
    stale: set[str] = field(default_factory=set)

    def copy(self) -> "_State":
        return _State(set(self.needed), set(self.stale))

    def join(self, other: "_State") -> None:
        self.needed |= other.needed
        self.stale |= other.stale


class _Replay:
    """Follows a program as its backward kernel does, or with `skips_loops` off as a call does."""

    def __init__(self, typing: Typing, skips_loops: bool = True) -> None:
        self._typing, self._skips_loops = typing, skips_loops
        self._aliases = Aliases(typing.program.body)
        self._reads: list[str] = []  # the names in each expression that has been needed

    def run(self, block: Block, state: _State, in_dynamic_loop: bool) -> None:
        for statement in block:
            match statement:
                case Let() | Assign() | Update():
                    self._write(statement, state)
                case Store(_, index, value):
                    self._need(index, state)
                    self._is_stale(value, state)
                case If(condition, body, otherwise):
                    self._need((condition,), state)
                    other = state.copy()
                    self.run(body, state, in_dynamic_loop)
                    self.run(otherwise, other, in_dynamic_loop)
                    state.join(other)
                case For():
                    self._loop(statement, state, in_dynamic_loop)
                case Exit("return"):
                    require(not in_dynamic_loop, "the replay would miss the trip that returns")
                case Helper(body):
                    called = state.copy()
                    self._recompute(body, state, False)
                    _Replay(self._typing, skips_loops=False).run(body, called, False)
                    # An early `return` may skip any of its writes.
                    returns = any(isinstance(s, Exit) for s in walk.statements(body))
                    state.needed |= called.needed
                    state.stale = called.stale if not returns else state.stale | called.stale

    def _recompute(self, body: Block, state: _State, in_dynamic_loop: bool) -> None:
        """Follows a body that its adjoint computes again, and notes what that starts from."""
        start = len(self._reads)
        self.run(body, state, in_dynamic_loop)
        writes = [s for s in walk.statements(body) if isinstance(s, Let | Assign | Update)]
        sources, found = set[str](), set(map(self._root, self._reads[start:]))
        while found:
            sources |= found
            values = (write.value for write in writes if self._root(write.name) in found)
            found = {self._root(name) for v in values for name in walk.names_in(v)} - sources
        state.needed |= sources

    def _loop(self, loop: For, state: _State, in_dynamic_loop: bool) -> None:
        self._need(walk.own_expressions(loop), state)
        dynamic = is_dynamic(loop, self._typing.program.options)
        inside = list(walk.statements(loop.body))
        carried = {self._root(s.name) for s in inside if isinstance(s, Assign | Update)}
        carried -= {s.name for s in inside if isinstance(s, Let)}
        if dynamic:
            # Even a rebinding writes to the old storage here.
            require(carried.isdisjoint(state.needed), "a loop overwrites what an adjoint needs")
            state.stale |= carried if self._skips_loops else set()
        while True:
            trip = state.copy()
            (self._recompute if dynamic else self.run)(loop.body, trip, in_dynamic_loop or dynamic)
            trip.join(state)
            if trip == state:
                return
            state.join(trip)

    def _write(self, write: Let | Assign | Update, state: _State) -> None:
        name, value = write.name, write.value
        is_stale, is_tile = self._is_stale(value, state), self._typing(name).rank
        if name in self._aliases.views and isinstance(write, Let) and self._root(name) != name:
            return
        if isinstance(write, Update) and is_tile:
            name = self._root(name)
            require(name not in state.needed, "a write in place loses what an adjoint needs")
            is_stale |= self._skips_loops and write.form in _LOOPING_UPDATES
        state.needed.discard(name)
        (state.stale.add if is_stale else state.stale.discard)(name)
        source = self._aliases.chain(value)[-1]
        if isinstance(source, Call) and _needs_result(source, is_tile):
            self._need((name,), state)

    def _is_stale(self, expr: Expr, state: _State) -> bool:
        """Whether the value is stale. It also notes what the expression's adjoints need."""
        if isinstance(expr, str):
            return self._root(expr) in state.stale
        if isinstance(expr, Const):
            return False
        operands = walk.operands(expr)
        linear = 0 if isinstance(expr, Load) else _LINEAR_IN.get(expr.op, 0)
        if isinstance(expr, Call) and expr.op == "mul" and isinstance(operands[1], Const):
            linear = 1
        self._need(operands[linear:], state)
        stale = [self._is_stale(operand, state) for operand in operands[:linear]]
        loops = isinstance(expr, Call) and expr.op == "sum" and expr.form in _LOOPING_SUMS
        return any(stale) or (loops and self._skips_loops)

    def _need(self, exprs: tuple[Expr, ...], state: _State) -> None:
        for expr in exprs:
            require(not self._is_stale(expr, state), "an adjoint needs what a dynamic loop wrote")
            state.needed.update(self._storage(expr))
            self._reads += walk.names_in(expr)

    def _storage(self, expr: Expr) -> Iterator[str]:
        """The names whose storage the value may lie in. Any other value has its own."""
        source = self._aliases.chain(expr)[-1]
        if root := self._aliases.root(expr):
            yield root
        if isinstance(source, Call) and source.op == "choose":
            for arm in source.args[:2]:
                yield from self._storage(arm)

    def _root(self, name: str) -> str:
        return self._aliases.root(name) or name


def _needs_result(call: Call, is_tile: int) -> bool:
    """Whether the adjoint is given the result. That of `tile_map` computes it again."""
    return call.op == "lower-solve" or (call.op in SMOOTH and not is_tile)
