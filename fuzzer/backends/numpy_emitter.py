"""Spells a program in plain NumPy, so that a repro shows where its expected values come from."""

from typing import ClassVar

from fuzzer.backends.emitter import OPERATORS, Emitter, as_tuple
from strategies.ir.aliasing import is_view
from strategies.ir.dtypes import DTYPES
from strategies.ir.nodes import Assign, Const, Expr, Let, Load, Program, Store, Update
from strategies.ir.ops import OPS

_WINDOW = """
def window(array, shape, index):
    return array[tuple(slice(i * n, (i + 1) * n) for i, n in zip(index, shape))]
"""
_PADDED = """
def padded(part, shape):
    return np.pad(part, [(0, n - have) for n, have in zip(shape, part.shape)])
"""
_STORE_CLIPPED = """
def store_clipped(part, tile):
    part[...] = tile[tuple(map(slice, part.shape))]
"""

_FUNCTIONS = {
    op.name: f"np.{op.function}({', '.join(f'{{{at}}}' for at in range(op.arity or 0))})"
    for op in OPS.values()
    if op.function
}


class NumPyEmitter(Emitter):
    dtypes: ClassVar = {n: "np.float64" if d.is_float else "np.int64" for n, d in DTYPES.items()}
    spellings: ClassVar = (_FUNCTIONS | OPERATORS) | {
        "select": "np.where({2}, {0}, {1})[()]",
        "cast": "np.asarray({0}).astype({dtype})[()]",
        "full": "np.full({shape}, {0})",
        "transpose": "{0}.T",
        "broadcast": "np.broadcast_to({0}, {shape})",
        "subtile": "window({0}, {shape}, {index})",
        "extract": "{0}[{index}]",
        "sum": "{0}.sum(axis={axis})",
        "amin": "{0}.min(axis={axis})",
        "amax": "{0}.max(axis={axis})",
        "mma": "({0} + {1} @ {2})",
    }

    def expr(self, expr: Expr) -> str:
        if isinstance(expr, Const):
            return f"({(float if DTYPES[expr.dtype].is_float else int)(expr.value)})"
        if is_view(expr):
            self.need(_WINDOW)
        return super().expr(expr)

    def bind(self, statement: Let | Assign) -> None:
        value = statement.value
        aliased = isinstance(value, str) or (is_view(value) and isinstance(statement, Assign))
        copy = ".copy()" if aliased and self.typing(value).rank else ""
        self.line(f"{statement.name} = {self.expr(value)}{copy}")

    def update(self, update: Update) -> None:
        name, call = update.name, update.value
        if call.op == "insert":
            self.line(f"{name}[{self.index(call.args[2:])}] = {self.expr(call.args[1])}")
        elif call.op == "mma":
            self.line(f"{name} += {self.expr(call.args[1])} @ {self.expr(call.args[2])}")
        else:
            super().update(update)

    def load(self, load: Load) -> str:
        array = self.typing.arrays[load.array]
        if not self.program.is_ragged(array):
            return f"{self._window(load)}.copy()"
        self.need(_PADDED)
        return f"padded({self._window(load)}, {as_tuple(array.tile)})"

    def store(self, store: Store) -> None:
        array, value = self.typing.arrays[store.array], self.expr(store.value)
        if not array.tile:
            self.line(f"{array.name}[{self.index(store.index)}] = {value}")
        elif self.program.is_ragged(array):
            self.need(_STORE_CLIPPED)
            self.line(f"store_clipped({self._window(store)}, {value})")
        else:
            self.line(f"{self._window(store)}[...] = {value}")

    def _window(self, access: Load | Store) -> str:
        self.need(_WINDOW)
        tile = as_tuple(self.typing.arrays[access.array].tile)
        return f"window({access.array}, {tile}, {self.index(access.index)})"


def emit_reference(program: Program) -> str:
    """Defines `reference(*arrays, *scalars)`. It reads the constants of the kernel's module."""
    emitter = NumPyEmitter(program)
    with emitter.under("for bid in range(BLOCKS)"):
        body = emitter.body()
    return emitter.module("", f"def reference({', '.join(emitter.arguments)}):\n{body}")
