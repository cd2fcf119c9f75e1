"""What a form may need to know of the program round its use."""

from collections.abc import Iterator

from strategies.tile.ir import walk
from strategies.tile.ir.nodes import Call, Expr, For, Load, Statement
from strategies.tile.ir.uses import Use

_PRINTED_ELEMENTS = 64  # by one statement in one launch, so that a repro's output can be read


def takers(use: Use) -> Iterator[Expr | Statement]:
    """Each call, load and statement that has the expression, or one equal to it, as an operand."""
    body = use.program.body
    for expr in walk.expressions(body):
        if isinstance(expr, Call | Load) and use.node in walk.operands(expr):
            yield expr
    yield from (s for s in walk.statements(body) if use.node in walk.own_expressions(s))


def prints_little(use: Use) -> bool:
    """Whether the value is small and computed seldom. What is printed is never checked."""
    is_repeated = any(isinstance(statement, For) for statement in use.around)
    return not is_repeated and use.type.size * use.program.blocks <= _PRINTED_ELEMENTS
