"""Cuts a program into several kernels, where the forms of its statements ask for that.

A kernel computes for itself the scalars and tiles that it is not passed, so kernels share helpers.
"""

import contextlib
from typing import NamedTuple

from msgspec.structs import replace

from strategies.case import InvalidCase
from strategies.tile.ir import walk
from strategies.tile.ir.aliasing import Aliases, check_aliasing, is_view
from strategies.tile.ir.capabilities import Capabilities, check_affordable, check_expressible
from strategies.tile.ir.nodes import (
    BLOCK_INDEX,
    Array,
    Block,
    Call,
    Const,
    Expr,
    Let,
    Load,
    Program,
    Statement,
    Store,
)
from strategies.tile.ir.prune import prune
from strategies.tile.ir.typecheck import Typing
from strategies.tile.ir.uses import Use

# An earlier kernel computes the tile and passes it in an array, or makes the store.
OWN_KERNEL, RESIZED_KERNEL = "own-kernel", "resized-kernel"  # the second has other blocks
KERNEL_FORMS = (OWN_KERNEL, RESIZED_KERNEL)
MAX_KERNELS = 3


class Kernels(NamedTuple):
    programs: list[Program]  # in the order of their launches
    passed: Program  # whose outputs are the arrays between them


def can_move(use: Use) -> bool:
    """Whether a `let` or a store means the same in a kernel of its own.

    A real program relies on a value being the same at each use, which two kernels may round apart.
    """
    program, node = use.program, use.node
    if use.around or program.real:
        return False
    outputs = {array.name for array in program.outputs}
    if any(isinstance(e, Load) and e.array in outputs for e in walk.expressions(program.body)):
        return False
    if isinstance(node, Store):
        stores = [s for s in walk.statements(program.body) if isinstance(s, Store)]
        return len(stores) > 1 and [s.array for s in stores].count(node.array) == 1
    is_computed = isinstance(node, Let) and isinstance(node.value, Call) and not is_view(node.value)
    return is_computed and use.type.rank > 0 and use.type.element.is_numeric


def split(program: Program, capabilities: Capabilities) -> Kernels:
    """Raises `InvalidCase` if the backend cannot spell one of the kernels."""
    moved = [statement for statement in program.body if statement.form in KERNEL_FORMS]
    if not moved:
        return Kernels([program], replace(program, outputs=()))
    if len(moved) >= MAX_KERNELS:
        raise InvalidCase(f"the program has more than {MAX_KERNELS} kernels")
    typing, kernels = Typing(program), []
    passed: tuple[Array, ...] = ()
    rest: Block = ()
    for statement in program.body:
        if statement.form not in KERNEL_FORMS:
            rest += (statement,)
            continue
        inputs, outputs = program.inputs + passed, program.outputs
        body = (*_without_stores(rest), replace(statement, form=None))
        if isinstance(statement, Let):
            type_ = typing(statement.name)
            index: tuple[Expr, ...] = (BLOCK_INDEX, *[Const(0)] * (type_.rank - 1))
            tiles, trim = (program.blocks, *[1] * (type_.rank - 1)), (0,) * type_.rank
            outputs = (Array(f"passed{len(passed)}", type_.dtype, type_.dims, tiles, trim),)
            passed += outputs
            body += (Store(outputs[0].name, index, statement.name),)
            rest += (Let(statement.name, Load(outputs[0].name, index)),)
        kernel = prune(replace(program, inputs=inputs, outputs=outputs, body=body))
        kernels.append(
            _resized(kernel, capabilities) if statement.form == RESIZED_KERNEL else kernel
        )
    last = prune(replace(program, inputs=program.inputs + passed, body=rest))
    kernels += [last] * bool(last.outputs)
    for kernel in kernels:
        _check(kernel, capabilities)
    return Kernels(kernels, replace(program, outputs=passed))


def _without_stores(block: Block) -> Block:
    def kept(statement: Statement) -> Block:
        return () if isinstance(statement, Store) else (statement,)

    return walk.map_statements(block, kept)


def _check(kernel: Program, capabilities: Capabilities) -> Typing:
    typing = Typing(kernel)
    check_aliasing(typing, Aliases(kernel.body), capabilities.views_alias)
    check_expressible(typing, capabilities)
    return typing


def _resized(kernel: Program, capabilities: Capabilities) -> Program:
    """The kernel with the nearest other number of threads that can run it."""
    others = sorted({*capabilities.threads} - {kernel.threads})
    for threads in sorted(others, key=lambda threads: abs(threads - kernel.threads)):
        with contextlib.suppress(InvalidCase):
            resized = replace(kernel, threads=threads)
            check_affordable(_check(resized, capabilities), capabilities)
            return resized
    raise InvalidCase("no other block can run the kernel")
