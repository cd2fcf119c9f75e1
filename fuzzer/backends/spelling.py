"""A backend's table of spellings: how it writes each construct, and which uses the DSL takes."""

from collections.abc import Mapping
from typing import NamedTuple

from strategies.tile.ir.nodes import Call, Const, For, Helper, Parallel, Update
from strategies.tile.ir.uses import Accepts, Use


def always(_: Use) -> bool:
    return True


class Spelling(NamedTuple):
    """How a backend writes one construct, and which uses of it the DSL takes.

    `text` is a format string (see `Emitter`), or None where the emitter has code for it.
    """

    text: str | None = None
    accepts: Accepts = always


Table = Mapping[str, Spelling]  # by construct, or `construct/form`


def texts(table: Table) -> dict[str, str]:
    return {name: spelling.text for name, spelling in table.items() if spelling.text}


def offers(table: Table) -> dict[str, Accepts]:
    return {name: spelling.accepts for name, spelling in table.items()}


def all_of(*conditions: Accepts) -> Accepts:
    return lambda use: all(condition(use) for condition in conditions)


def of_dtype(*dtypes: str) -> Accepts:
    return lambda use: use.dtype in dtypes


def call_of(use: Use) -> Call:
    node = use.node.value if isinstance(use.node, Update) else use.node
    assert isinstance(node, Call)
    return node


def is_numeric(use: Use) -> bool:
    return use.type.element.is_numeric


def is_rolled(use: Use) -> bool:
    return isinstance(use.node, For) and not use.node.unrolled


def is_scalar(use: Use) -> bool:
    """Whether neither the result nor an operand is a tile."""
    return not any(type_.rank for type_ in (use.type, *use.operands))


def is_tile(use: Use) -> bool:
    return use.type.rank > 0


def is_float(use: Use) -> bool:
    return use.type.element.kind == "float"


def is_int(use: Use) -> bool:
    return use.type.element.kind == "int"


def is_dense(use: Use) -> bool:
    """Whether a load or store has no vector among its indices."""
    return use.sparse_axis is None


def stands_alone(use: Use) -> bool:
    """Whether an assignment is no part of a parallel one."""
    return not any(isinstance(statement, Parallel) for statement in use.around)


def filled_with(value: int) -> Accepts:
    def accepts(use: Use) -> bool:
        first, *_ = getattr(use.node, "args", ()) or (None,)
        return isinstance(first, Const) and first.value == value

    return accepts


def loops_around(use: Use) -> list[For]:
    """The loops around the use within the same function, innermost first."""
    loops = []
    for statement in reversed(use.around):
        if isinstance(statement, Helper):
            break
        if isinstance(statement, For):
            loops.append(statement)
    return loops


def in_helper(use: Use) -> bool:
    return any(isinstance(statement, Helper) for statement in use.around)
