"""Programs that differ from a given one in one thing. Some are invalid, and get no row."""

import itertools
from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from strategies.case import Variation
from strategies.dtypes import DTYPES
from strategies.tile.ir import walk
from strategies.tile.ir.capabilities import Capabilities
from strategies.tile.ir.nodes import Assign, Call, Expr, Let, Program, Update
from strategies.tile.ir.typecheck import Typing
from strategies.tile.shrinking.parameter_moves import retype, retyped_products
from strategies.tile.shrinking.syntax_moves import own_load

Variations = Iterator[Variation[Program]]

_STEPS = (0, -1, 1, -2, 2)  # along the backend's extents, nearest first


def of_shapes(program: Program, capabilities: Capabilities) -> Variations:
    dims = dict(program.dims)
    for step, (name, own) in itertools.product(_STEPS, program.dims):
        extents = sorted({own, *capabilities.extents, *capabilities.depths})
        if 0 <= (at := extents.index(own) + step) < len(extents):
            changed = replace(program, dims=tuple((dims | {name: extents[at]}).items()))
            yield Variation(name, str(extents[at]), changed)
    if len(counts := sorted(set(capabilities.threads))) > 1:
        for threads in counts:
            yield Variation("threads", str(threads), replace(program, threads=threads))


def of_dtypes(program: Program, capabilities: Capabilities) -> Variations:
    """The variations that change a dtype.

    The factors and the accumulator of an mma change together, since few pairs are legal.
    """
    products = list(retyped_products(program, capabilities.mma))
    for (factor, total), changed in products:
        yield Variation("mma dtypes", f"{factor} to {total}", changed)
    for old in () if products else dict.fromkeys(array.dtype for array in program.arrays):
        for new in capabilities.dtypes:
            if DTYPES[old].kind == DTYPES[new].kind:
                yield Variation(f"dtype {old}", new, retype(program, old, new))


def of_aliasing(program: Program) -> Variations:
    exprs, typing = list(walk.expressions(program.body)), Typing(program)
    products = [expr for expr in exprs if isinstance(expr, Call) and expr.op == "mma"]
    accumulators = Counter(product.args[0] for product in products)
    writes = [s.name for s in walk.statements(program.body) if isinstance(s, Assign | Update)]
    for name, uses in Counter(expr for expr in exprs if isinstance(expr, str)).items():
        if uses > 1 + writes.count(name) and typing(name).rank:
            label = "distinct accumulators" if accumulators[name] > 1 else f"{name} not shared"
            yield Variation("aliasing", label, _unshared(program, name, typing))
    for first, second in itertools.combinations(products, 2):
        if first != second and first.args[0] == second.args[0]:
            yield Variation("aliasing", "chained accumulators", _chained(program, first, second))
    rebound = walk.map_statements(
        program.body, lambda s: (Assign(s.name, s.value) if isinstance(s, Update) else s,)
    )
    if rebound != program.body:
        yield Variation("aliasing", "no write in place", replace(program, body=rebound))


def _unshared(program: Program, name: str, typing: Typing) -> Program:
    """The program with a value of its own for one use of `name`, in the last statement with any."""
    array, value = own_load(typing(name), pattern=len(program.arrays))
    bodies = walk.expression_edits(program.body, lambda e: iter([value] * (e == name)))
    return replace(program, inputs=(*program.inputs, array), body=next(bodies, program.body))


def _chained(program: Program, first: Call, second: Call) -> Program:
    lets = (s for s in walk.statements(program.body) if isinstance(s, Let))
    result = next((let.name for let in lets if let.value == first), first)
    chain = replace(second, args=(result, *second.args[1:]))

    def change(expr: Expr) -> Expr:
        joins_both = isinstance(expr, Call) and set(expr.args) == {first, chain}
        return chain if expr == second or joins_both else expr

    return replace(program, body=walk.map_expressions(program.body, change))
