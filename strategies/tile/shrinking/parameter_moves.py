"""Moves that keep a program's syntax and lower its launches, shapes, dtypes and data."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from msgspec.structs import replace

from strategies.dtypes import DTYPES
from strategies.interface import Launch
from strategies.tile.ir import walk
from strategies.tile.ir.capabilities import Capabilities
from strategies.tile.ir.nodes import (
    Array,
    Block,
    Call,
    Const,
    Expr,
    Load,
    Program,
    Statement,
)
from strategies.tile.ir.typecheck import Typing
from strategies.tile.ir.types import INDEX

_SHORT = 7  # a scalar above it bounds a long loop, and the bug may need many of its trips


def keep_one_launch(program: Program) -> Iterator[Program]:
    for launch in program.launches:
        yield replace(program, launches=(launch,))


def drop_options(program: Program, spared: frozenset[str] = frozenset()) -> Iterator[Program]:
    others = [option for option in program.options if option not in spared]
    for dropped in (others, *([option] for option in others)):
        yield replace(program, options=tuple(x for x in program.options if x not in dropped))


def lower_grid(program: Program, capabilities: Capabilities) -> Iterator[Program]:
    for blocks in (1, 2, program.blocks // 2 or 1):
        yield replace(program, blocks=blocks)
    for threads in capabilities.threads:
        yield replace(program, threads=threads)


def lower_dims(program: Program, capabilities: Capabilities) -> Iterator[Program]:
    """The program with a dimension at each smaller extent, since a bug can skip some.

    Equal extents also move together.
    """
    dims = dict(program.dims)
    groups = [{name for name in dims if dims[name] == extent} for extent in set(dims.values())]
    for group in ({*dims}, *({name} for name in dims), *groups):
        for extent in sorted(capabilities.extents + capabilities.depths):
            lowered = {name: min(dims[name], extent) for name in group}
            yield replace(program, dims=tuple((dims | lowered).items()))


def simplify_dtypes(program: Program) -> Iterator[Program]:
    present = [array.dtype for array in program.arrays]
    present += [e.dtype for e in walk.expressions(program.body) if isinstance(e, Call) and e.dtype]
    for old in dict.fromkeys(present):
        for new in ("f32", "i32"):
            yield retype(program, old, new)


def simplify_products(program: Program, capabilities: Capabilities) -> Iterator[Program]:
    for _, changed in retyped_products(program, capabilities.mma[:1]):
        yield changed


def retyped_products(
    program: Program, pairs: Sequence[tuple[str, str]]
) -> Iterator[tuple[tuple[str, str], Program]]:
    """The program with each pair of dtypes for the factors and accumulator of its first mma."""
    calls = (e for e in walk.expressions(program.body) if isinstance(e, Call))
    if not (product := next((call for call in calls if call.op == "mma"), None)):
        return
    typing = Typing(program)
    old_factor, old_total = typing(product.args[1]).dtype, typing(product).dtype
    for factor, total in pairs:
        changed = retype(program, old_total, total)
        if DTYPES[factor].is_storable and old_factor != old_total:
            changed = retype(changed, old_factor, factor)
        elif factor != (total if old_factor == old_total else old_factor):
            changed = _casting_factors(retype(changed, old_factor, total), factor)
        yield (factor, total), changed


def _casting_factors(program: Program, dtype: str) -> Program:
    def cast(expr: Expr) -> Expr:
        if not (isinstance(expr, Call) and expr.op == "mma"):
            return expr
        factors = (Call("cast", (factor,), dtype=dtype) for factor in expr.args[1:])
        return replace(expr, args=(expr.args[0], *factors))

    return replace(program, body=walk.map_expressions(program.body, cast))


def simplify_arrays(program: Program) -> Iterator[Program]:
    def whole(array: Array) -> Array:
        return replace(array, trim=(0,) * len(array.trim))

    def plain(array: Array) -> Array:
        return array if array.structure else replace(array, peak=min(array.peak, 3), fraction=0)

    changes: list[Callable[[Array], Array]] = [whole, plain]
    for fields in ({"order": ()}, {"skip": 0}, {"step": 1}, {"margin": 0}, {"special": 0}):
        changes.append(partial(replace, **fields))
    changes += partial(replace, preset=False), partial(replace, real=False)

    for names in ({a.name for a in program.arrays}, *({a.name} for a in program.arrays)):
        for change in changes:
            yield replace(
                program,
                inputs=tuple(change(a) if a.name in names else a for a in program.inputs),
                outputs=tuple(change(a) if a.name in names else a for a in program.outputs),
            )


def make_exact(program: Program) -> Iterator[Program]:
    """The program as one that is not real, if its values can be proved exact."""
    inputs, outputs = (
        tuple(replace(array, real=False) for array in arrays)
        for arrays in (program.inputs, program.outputs)
    )
    yield replace(program, inputs=inputs, outputs=outputs, real=False)


def lower_scalars(program: Program) -> Iterator[Program]:
    first, *rest = program.launches
    for at, own in enumerate(first.scalars):
        for value in (0, 1, 2, *(own // 2, own - 1) * (own > _SHORT)):
            scalars = (*first.scalars[:at], value, *first.scalars[at + 1 :])
            yield replace(program, launches=(Launch(first.pattern, scalars), *rest))


def retype(program: Program, old: str, new: str) -> Program:
    """The program with dtype `new` in place of `old`.

    Indices and scalars of i32 stay, since they have to be of that dtype.
    """
    is_index = old == INDEX.dtype
    typing = Typing(program) if is_index else None  # another change may have left it ill-typed

    def in_expression(expr: Expr) -> Expr:
        if isinstance(expr, Load) and is_index:
            return expr
        expr = walk.with_operands(expr, tuple(map(in_expression, walk.operands(expr))))
        if isinstance(expr, Const | Call) and expr.dtype == old:
            return replace(expr, dtype=new)
        return expr

    def in_statement(statement: Statement) -> Block:
        own = walk.own_expressions(statement)
        exprs = (e if typing and not typing(e).rank else in_expression(e) for e in own)
        return (walk.with_expressions(statement, tuple(exprs)),)

    def in_arrays(arrays: tuple[Array, ...]) -> tuple[Array, ...]:
        may_be_real = DTYPES[new].kind == "float"
        return tuple(
            replace(a, dtype=new, real=a.real and may_be_real) if a.dtype == old else a
            for a in arrays
        )

    return replace(
        program,
        inputs=in_arrays(program.inputs),
        outputs=in_arrays(program.outputs),
        body=walk.map_statements(program.body, in_statement),
    )
