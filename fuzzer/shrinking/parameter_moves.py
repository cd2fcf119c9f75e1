"""Moves that keep a program's syntax and lower its launches, shapes, dtypes and data."""

from collections.abc import Callable, Iterator
from functools import partial

from msgspec.structs import replace

from strategies.ir import walk
from strategies.ir.capabilities import Capabilities
from strategies.ir.nodes import Array, Call, Const, Expr, Launch, Program


def keep_one_launch(program: Program) -> Iterator[Program]:
    for launch in program.launches:
        yield replace(program, launches=(launch,))


def drop_options(program: Program) -> Iterator[Program]:
    yield replace(program, options=())
    for option in program.options:
        yield replace(program, options=tuple(kept for kept in program.options if kept != option))


def lower_grid(program: Program, capabilities: Capabilities) -> Iterator[Program]:
    for blocks in (1, 2, program.blocks // 2 or 1):
        yield replace(program, blocks=blocks)
    for threads in capabilities.threads:
        yield replace(program, threads=threads)


def lower_dims(program: Program, capabilities: Capabilities) -> Iterator[Program]:
    """Tries every smaller extent, since a bug can skip some. Equal extents also move together."""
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


def simplify_arrays(program: Program) -> Iterator[Program]:
    def whole(array: Array) -> Array:
        return replace(array, trim=(0,) * len(array.trim))

    def plain(array: Array) -> Array:
        return array if array.structure else replace(array, peak=min(array.peak, 3), fraction=0)

    changes: list[Callable[[Array], Array]] = [whole, plain]
    for fields in ({"order": ()}, {"skip": 0}, {"step": 1}, {"margin": 0}, {"special": 0}):
        changes.append(partial(replace, **fields))
    changes.append(partial(replace, preset=False))

    for names in ({a.name for a in program.arrays}, *({a.name} for a in program.arrays)):
        for change in changes:
            yield replace(
                program,
                inputs=tuple(change(a) if a.name in names else a for a in program.inputs),
                outputs=tuple(change(a) if a.name in names else a for a in program.outputs),
            )


def lower_scalars(program: Program) -> Iterator[Program]:
    first, *rest = program.launches
    for at in range(len(first.scalars)):
        for value in (0, 1, 2):
            scalars = (*first.scalars[:at], value, *first.scalars[at + 1 :])
            yield replace(program, launches=(Launch(first.pattern, scalars), *rest))


def retype(program: Program, old: str, new: str) -> Program:
    def in_expression(expr: Expr) -> Expr:
        if isinstance(expr, Const | Call) and expr.dtype == old:
            return replace(expr, dtype=new)
        return expr

    def in_arrays(arrays: tuple[Array, ...]) -> tuple[Array, ...]:
        return tuple(replace(a, dtype=new) if a.dtype == old else a for a in arrays)

    return replace(
        program,
        inputs=in_arrays(program.inputs),
        outputs=in_arrays(program.outputs),
        body=walk.map_expressions(program.body, in_expression),
    )
