"""Pieces of Python source that every emitter needs."""

import ast
import functools
from collections.abc import Iterable

from strategies.tile.ir.nodes import Array

INFIX = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "div": "/",
    "floordiv": "//",
    "mod": "%",
    "and": "&",
    "or": "|",
    "xor": "^",
    "shl": "<<",
    "shr": ">>",
    "lt": "<",
    "le": "<=",
    "gt": ">",
    "ge": ">=",
    "eq": "==",
    "ne": "!=",
}
OPERATORS = {op: f"({{0}} {symbol} {{1}})" for op, symbol in INFIX.items()} | {"neg": "(-{0})"}


def as_tuple(items: Iterable[object]) -> str:
    parts = [str(item) for item in items]
    return f"({parts[0]},)" if len(parts) == 1 else f"({', '.join(parts)})"


@functools.lru_cache(maxsize=4096)
def tidy(code: str) -> str:
    """Drops the parentheses that precedence makes needless, and the comma of `t[i,]`."""
    tree = ast.parse(code)
    for node in ast.walk(tree):
        match node:
            case ast.Subscript(slice=ast.Tuple(elts=[only])):
                node.slice = only
    return ast.unparse(tree).replace("'", '"')


def view_of_buffer(array: Array) -> str:
    """The array as a NumPy or CuPy view of its buffer, which has the array's name."""
    code = array.name
    if array.skip or array.margin or array.step > 1:
        step = f":{array.step}" * (array.step > 1)
        code += f"[..., {array.skip or ''}:{-array.margin or ''}{step}]"
    return f"{code}.transpose({array.buffer_axes})" if array.order else code
