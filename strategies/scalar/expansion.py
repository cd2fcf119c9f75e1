"""How large a program is to a compiler that unrolls its short loops and inlines its calls."""

import functools
from typing import Any

from msgspec import Struct, structs

from strategies.scalar.nodes import Apply, Const, For, Program, Tagged
from strategies.scalar.types import Type
from strategies.tile.ir.capabilities import UNROLL_LIMIT


def expanded_size(program: Program) -> int:
    """In nodes. A backward pass is the forward one again, and then its reverse."""

    @functools.cache
    def of_helper(name: str) -> int:
        return of(program.helper(name))

    def of(node: Any) -> int:
        if isinstance(node, tuple):
            return sum(map(of, node))
        if not isinstance(node, Struct) or isinstance(node, Type):
            return 0
        own = isinstance(node, Tagged) + of(structs.astuple(node))
        if isinstance(node, For) and isinstance(node.stop, Const):
            trips = len(range(node.start, int(node.stop.value), node.step))
            return own * trips if 0 < trips <= UNROLL_LIMIT else own
        return own + (of_helper(node.helper) if isinstance(node, Apply) else 0)

    return of(program.kernels) * (3 if program.gradient else 1)
