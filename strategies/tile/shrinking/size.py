"""The order in which one program counts as simpler than another."""

from collections import Counter

from strategies.dtypes import DTYPES
from strategies.tile.ir import walk
from strategies.tile.ir.nodes import (
    Array,
    Call,
    Const,
    For,
    Let,
    Load,
    Program,
    Statement,
    Store,
    Update,
)
from strategies.tile.ir.real_features import is_real_constant

_DTYPE_RANK = {name: rank for rank, name in enumerate(dict.fromkeys(("f32", "i32", *DTYPES)))}


def size(program: Program) -> tuple[float, ...]:
    """The program's sort key: syntax and aliasing, then launches and shapes, then the details."""
    statements = list(walk.statements(program.body))
    exprs = list(walk.expressions(program.body))
    calls = [expr for expr in exprs if isinstance(expr, Call)]
    loads = [expr for expr in exprs if isinstance(expr, Load)]
    uses = Counter(expr for expr in exprs if isinstance(expr, str))
    # A second use of a tile weighs more than a load of its own, so aliasing stays only if needed.
    aliasing = sum(count - 1 for name, count in uses.items() if name.startswith("t"))
    aliasing += sum(isinstance(statement, Update) for statement in statements)
    syntax = 4 * len(statements) + 3 * len(calls) + 2 * len(loads) + uses.total() + 2 * aliasing
    # Code that plainly never runs, or always does, makes a report less convincing.
    syntax += 3 * sum(map(_is_foregone, (*statements, *calls)))
    syntax += 3 * len(program.options) + 2 * sum(
        bool(n.form) for n in (*statements, *calls, *loads)
    )
    # Elsewhere a load is plainer than a constant, but a plain product starts from zeros.
    values = {s.name: s.value for s in statements if isinstance(s, Let)}
    starts = {call.args[0] for call in calls if call.op == "mma"}
    syntax += 2 * sum(isinstance(values.get(str(start), start), Load) for start in starts)
    syntax += sum(isinstance(s, Store) and bool(s.atomic) for s in statements)
    syntax += sum(isinstance(s, For) and s.down for s in statements)
    dtypes = [a.dtype for a in program.arrays] + [call.dtype for call in calls if call.dtype]
    return (
        syntax,
        len(program.launches),
        sum(extent for _, extent in program.dims) + program.blocks + program.threads,
        sum(_DTYPE_RANK[dtype] for dtype in dtypes),
        sum(call.op != "add" for call in calls)
        + sum(load.shared + (load.padding != "zero") for load in loads)
        + sum(isinstance(s, For) and s.unrolled for s in statements),
        sum(map(_peculiarity, program.arrays))
        + sum(is_real_constant(expr) for expr in exprs if isinstance(expr, Const))
        + program.real,
        len(program.inputs),
        sum(abs(expr.value) for expr in exprs if isinstance(expr, Const))
        + sum(abs(scalar) for launch in program.launches for scalar in launch.scalars),
    )


def _peculiarity(array: Array) -> int:
    layout = sum(array.trim) + len(array.order) + array.skip + array.step + array.margin
    data = max(array.peak, 3) + array.fraction + array.special + array.real
    return layout + data + array.preset


def _is_foregone(node: Statement | Call) -> bool:
    match node:
        case For(start=Const(start), stop=Const(stop), down=down):
            return start <= stop if down else start >= stop
        case Call(args=(Const(), Const())):
            return True
    return False
