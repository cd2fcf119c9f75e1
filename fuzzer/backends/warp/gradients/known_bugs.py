"""Keeps the forward bugs of the corpus out of the programs that are drawn.

Triage compares a failure only with the entries of its own family, so each of these would be saved
a second time. The `tile` family still draws them all.
"""

from collections.abc import Iterator

from strategies.case import require
from strategies.tile.ir import walk
from strategies.tile.ir.aliasing import Aliases, is_view
from strategies.tile.ir.nodes import (
    Assign,
    Call,
    Expr,
    For,
    Helper,
    If,
    Let,
    Statement,
    Store,
    Update,
)
from strategies.tile.ir.typecheck import Typing
from strategies.tile.ir.uses import Use, uses

_GENERIC_MAPS = ("lt", "le", "gt", "ge", "eq", "ne", "select")


def check_avoids_known_bugs(typing: Typing) -> None:
    entry = next(_entries(typing), None)
    require(entry is None, f"the program may meet {entry}")


def _entries(typing: Typing) -> Iterator[str]:
    aliases, every = Aliases(typing.program.body), list(uses(typing))
    mapped: dict[str, str] = {}

    def is_a_view(expr: Expr) -> bool:
        return len(aliases.chain(expr)) > 1

    for at, use in enumerate(every):
        node, around = use.node, [type(statement) for statement in use.around]
        if isinstance(node, Update) and _lacks_a_barrier(use) and _is_read(every, at, aliases):
            yield "wrong-result-d5f5d8b9, wrong-result-2c6a8e0f or wrong-result-aca74579"
        if isinstance(node, Let | Assign) and isinstance(node.value, str) and use.type.rank:
            functions = (s for s in use.around if isinstance(s, Helper))
            is_passed = any(node.value not in _defined(s) for s in functions)  # and so is a view
            yield from ["internal-error-80535fbf"] * (is_passed or is_a_view(node.value))
        if isinstance(node, Let) and is_view(node.value) and If in around and For in around:
            yield "crash-6d932b5e"
        if isinstance(node, Assign) and use.type.rank and Helper in around:
            inner = around[around.index(Helper) :]
            yield from ["internal-error-9ba281d8"] * (For in inner or If in inner)
        if isinstance(node, Helper) and not walk.names_read(node.body).isdisjoint(
            aliases.views.keys() - _defined(node)
        ):
            yield "wrong-result-e904d322"
        if isinstance(node, Call) and use.type.rank:
            if node.op == "choose" and any(map(is_a_view, node.args)):
                yield "internal-error-8e44b3b9"
            dtype = use.first.dtype
            if node.op in _GENERIC_MAPS and mapped.setdefault(node.op, dtype) != dtype:
                yield "internal-error-296ee54f"


def _defined(statement: Statement) -> set[str]:
    return {s.name for s in walk.statements((statement,)) if isinstance(s, Let)}


def _lacks_a_barrier(use: Use) -> bool:
    """Whether a write may overtake other threads: element assignment, `tile_assign` or axpy."""
    assert isinstance(use.node, Update)
    op, form = use.node.value.op, use.node.form
    is_racy = op in ("insert", "place", "mul", "div") or form in ("assign", "axpy")
    return is_racy and use.type.rank > 0 and use.program.threads > 1


def _is_read(every: list[Use], at: int, aliases: Aliases) -> bool:
    """Whether an op may have read the tile before this write, other than the write's own."""
    write = every[at]
    assert isinstance(write.node, Update)
    root = aliases.root(write.node.name)
    loops = [s for s in write.around if isinstance(s, For) and root not in _defined(s)]
    for other, use in enumerate(every):
        node = use.node
        is_earlier = other < at or any(s is loop for s in use.around for loop in loops)
        if not is_earlier or node is write.node.value:
            continue
        if isinstance(node, Call) and not is_view(node):
            read = node.args
        else:
            read = (node.value,) if isinstance(node, Store | Assign) else ()
        if root in map(aliases.root, read):
            return True
    return False
