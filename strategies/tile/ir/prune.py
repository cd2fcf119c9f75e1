"""Removes what cannot affect an output."""

from msgspec.structs import replace

from strategies.tile.ir import walk
from strategies.tile.ir.aliasing import Aliases
from strategies.tile.ir.nodes import (
    Block,
    Call,
    Exit,
    For,
    Helper,
    If,
    Load,
    Parallel,
    Program,
    Statement,
    Store,
)


def prune(program: Program) -> Program:
    """Drops dead statements, then the arrays, parameters and dimensions that nothing uses."""
    body = _live_statements(program.body)
    exprs = list(walk.expressions(body))
    used = {e.array for e in (*exprs, *walk.statements(body)) if isinstance(e, Load | Store)}
    inputs = tuple(array for array in program.inputs if array.name in used)
    outputs = tuple(array for array in program.outputs if array.name in used)
    shapes = [a.tile for a in inputs + outputs] + [e.shape for e in exprs if isinstance(e, Call)]
    dims = {factor for shape in shapes for dim in shape or () for factor in str(dim).split("x")}
    read = walk.names_read(body)
    kept = [at for at, name in enumerate(program.params) if name in read]
    return replace(
        program,
        dims=tuple(pair for pair in program.dims if pair[0] in dims),
        inputs=inputs,
        outputs=outputs,
        params=tuple(program.params[at] for at in kept),
        launches=tuple(
            replace(launch, scalars=tuple(launch.scalars[at] for at in kept))
            for launch in program.launches
        ),
        body=body,
    )


def _live_statements(body: Block) -> Block:
    aliases = Aliases(body)
    live: set[str] = set()

    def keep(statement: Statement) -> Block:
        if isinstance(statement, For | If | Parallel | Helper):
            return (statement,) if any(walk.inner_blocks(statement)) else ()
        if isinstance(statement, Store | Exit) or statement.name in live:
            return (statement,)
        writes = statement.value is not aliases.views.get(statement.name)
        return (statement,) if writes and aliases.root(statement.name) in live else ()

    while True:
        kept = walk.map_statements(body, keep)
        read = walk.names_read(kept)
        if read <= live:
            return kept
        live |= read
