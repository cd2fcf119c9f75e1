"""Spells a program in plain NumPy, so that a repro shows where its expected values come from."""

from typing import ClassVar

from fuzzer.backends.emitter import Emitter
from fuzzer.backends.python_text import INFIX, OPERATORS, as_tuple, view_of_buffer
from strategies.dtypes import DTYPES
from strategies.tile.ir import walk
from strategies.tile.ir.aliasing import is_view
from strategies.tile.ir.nodes import (
    Assign,
    Block,
    Call,
    Const,
    Exit,
    Expr,
    Helper,
    Let,
    Load,
    Program,
    Store,
    Update,
)
from strategies.tile.ir.ops import OPS

# By the name of the function.
_HELPERS = {
    "window": """
def window(array, shape, index):
    return array[tuple(slice(i * n, (i + 1) * n) for i, n in zip(index, shape))]
""",
    "strided": """
def strided(tile, shape, starts, steps):
    cuts = zip(shape, starts, steps)
    return tile[tuple(slice(i, None, k) for _, i, k in cuts)][tuple(map(slice, shape))]
""",
    "cells": '''
def cells(array, shape, index):
    """Which elements of a tile lie in the array, and where."""
    axes = [i if np.ndim(i) else i * n + np.arange(n) for i, n in zip(index, shape)]
    inside = [axis < extent for axis, extent in zip(axes, array.shape)]
    return np.ix_(*inside), np.ix_(*(axis[keep] for axis, keep in zip(axes, inside)))
''',
    "load": """
def load(array, shape, index, padding=0):
    tile, (here, there) = np.full(shape, padding, array.dtype), cells(array, shape, index)
    tile[here] = array[there]
    return tile
""",
    "store": """
def store(array, index, tile):
    here, there = cells(array, tile.shape, index)
    array[there] = tile[here]
""",
    "combine": """
def combine(op, array, index, tile):
    here, there = cells(array, tile.shape, index)
    op.at(array, there, tile[here])
""",
}
_WIDE = {name: "np.float64" if dtype.is_float else "np.int64" for name, dtype in DTYPES.items()}


class NumPyEmitter(Emitter):
    writes_in_place = True
    helper_prefix = "reference_helper"
    dtypes: ClassVar = _WIDE | {"bool": "np.bool_"}
    spellings: ClassVar = {op.name: op.numpy for op in OPS.values()} | OPERATORS

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        statements = list(walk.statements(program.body))
        self._stored = {s.array for s in statements if isinstance(s, Store)}
        self._has_updates = any(isinstance(s, Update) for s in statements)
        self._assigned = {s.name for s in statements if isinstance(s, Assign)}
        self._has_helpers = any(isinstance(s, Helper) for s in statements)
        self._arrays: dict[str, str] = {}  # by name, the array that it is only another name for

    def bind(self, statement: Let | Assign) -> None:
        is_fixed = statement.name not in self._assigned and not self._has_helpers
        is_load = is_fixed and isinstance(statement.value, Load)
        if is_load and (code := self.value(statement)) in self.typing.arrays:
            self._arrays[statement.name] = code
        else:
            super().bind(statement)

    def block(self, block: Block) -> None:
        written = len(self._lines)
        super().block(block)
        if len(self._lines) == written:
            self.line("pass")

    def expr(self, expr: Expr) -> str:
        if isinstance(expr, Const) and expr.dtype != "bool":
            return f"({(float if DTYPES[expr.dtype].is_float else int)(expr.value)})"
        return self._arrays.get(expr, expr) if isinstance(expr, str) else super().expr(expr)

    def call(self, call: Call) -> str:
        operands = [self.expr(arg) for arg in call.args]
        self._need_all(self.spelling(call).partition("(")[0])
        if not call.reverse:
            return self.spell(self.spelling(call), call, operands)
        flipped = self.spell(self.spelling(call), call, [f"np.flip({operands[0]}, {call.axis})"])
        return f"np.flip({flipped}, {call.axis})"

    def fields(self, call: Call) -> dict[str, str]:
        types = {"narrow": self.typing(call), "source": self.typing(call.args[0])}
        return {field: f"np.{type_.element.numpy_name}" for field, type_ in types.items()}

    def value(self, statement: Let | Assign) -> str:
        value = statement.value
        aliased = isinstance(value, str) or (is_view(value) and isinstance(statement, Assign))
        is_copied = aliased and self._has_updates and self.typing(value).rank
        return self.expr(value) + ".copy()" * bool(is_copied)

    def update(self, update: Update) -> None:
        name, call = update.name, update.value
        if call.op in ("insert", "place"):
            self.line(self.call(call))
        elif call.op in INFIX and self.typing(name).dtype != "bool":
            super().update(update)
        else:
            self.line(f"{name}{'[...]' * bool(self.typing(name).rank)} = {self.call(call)}")

    def load(self, load: Load) -> str:
        array, index = self.typing.arrays[load.array], self.index(load.index)
        if not array.tile:
            code = f"{array.name}[{index}]"
        elif self._is_whole(load):
            may_change = self._has_updates or array.name in self._stored
            code = self._window(load) + ".copy()" * may_change
        else:
            self._need_all("cells", "load")
            padding = f', float("{load.padding}")' * (load.padding != "zero")
            code = f"load({array.name}, {as_tuple(array.tile)}, {index}{padding})"
        return f"({code} != 0)" if array.dtype == "bool" else code

    def store(self, store: Store) -> None:
        array, value = self.typing.arrays[store.array], self.expr(store.value)
        index = self.index(store.index)
        if store.atomic:
            self._need_all("cells", "combine")
            op = OPS[store.atomic].numpy.partition("(")[0]
            self.line(f"combine({op}, {array.name}, {index}, np.atleast_1d({value}))")
        elif not array.tile:
            self.line(f"{array.name}[{index}] = {value}")
        elif self._is_whole(store):
            self.line(f"{self._window(store)}[...] = {value}")
        else:
            self._need_all("cells", "store")
            self.line(f"store({array.name}, {index}, {value})")

    def _is_whole(self, access: Load | Store) -> bool:
        ragged = self.program.is_ragged(self.typing.arrays[access.array])
        return not ragged and self.typing.sparse_axis(access) is None

    def _window(self, access: Load | Store) -> str:
        array = self.typing.arrays[access.array]
        if set(array.tiles) == {1} and all(isinstance(at, Const) for at in access.index):
            return array.name
        self._need_all("window")
        return f"window({array.name}, {as_tuple(array.tile)}, {self.index(access.index)})"

    def _need_all(self, *names: str) -> None:
        for name in names:
            if name in _HELPERS:
                self.need(_HELPERS[name])


def emit_reference(program: Program) -> str:
    """Defines `reference(*buffers, *scalars)`. It reads the constants of the kernel's module."""
    emitter = NumPyEmitter(program)
    arguments = ", ".join(emitter.arguments)
    for array in program.arrays:
        if array.is_view:
            emitter.line(f"{array.name} = {view_of_buffer(array)}")
    statements = list(walk.statements(program.body))
    written = {s.name for s in statements if isinstance(s, Assign | Update)}
    returns = any(isinstance(s, Exit) and s.kind == "return" for s in statements)
    if program.blocks == 1 and not returns:
        return emitter.module("", f"def reference({arguments}):\n{emitter.body('0')}")
    if not returns and written.isdisjoint(program.params):
        with emitter.under("for bid in range(BLOCKS)"):
            body = emitter.body()
        return emitter.module("", f"def reference({arguments}):\n{body}")
    return emitter.module(
        "",
        f"def reference_block({arguments}, bid):\n{emitter.body()}",
        f"def reference({arguments}):\n"
        f"    for bid in range(BLOCKS):\n        reference_block({arguments}, bid)",
    )
