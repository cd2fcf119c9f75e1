"""Traversal and rewriting of programs."""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from strategies.tile.ir.nodes import (
    Block,
    Call,
    Exit,
    Expr,
    For,
    Helper,
    If,
    Load,
    Parallel,
    Statement,
    Store,
    Update,
)


def operands(expr: Expr) -> tuple[Expr, ...]:
    if isinstance(expr, Call):
        return expr.args
    return expr.index if isinstance(expr, Load) else ()


def with_operands(expr: Expr, new: tuple[Expr, ...]) -> Expr:
    if isinstance(expr, Call):
        return replace(expr, args=new)
    return replace(expr, index=new) if isinstance(expr, Load) else expr


def subexpressions(expr: Expr) -> Iterator[Expr]:
    """The expression and all those inside it, parents first.

    A stack is quicker than nested generators, and this is the hottest walk.
    """
    stack = [expr]
    while stack:
        yield (expr := stack.pop())
        if not isinstance(expr, str):
            stack += operands(expr)[::-1]


def own_expressions(statement: Statement) -> tuple[Expr, ...]:
    """The expressions of a statement, without those of the blocks inside it."""
    match statement:
        case For():
            bounds = statement.start, statement.stop, statement.step
            return bounds if statement.condition is None else (*bounds, statement.condition)
        case Exit() | Parallel() | Helper():
            return ()
        case If():
            return (statement.condition,)
        case Store():
            return *statement.index, statement.value
    return (statement.value,)


def with_expressions(statement: Statement, new: tuple[Expr, ...]) -> Statement:
    match statement:
        case For():
            condition = new[3] if new[3:] else None
            return replace(statement, start=new[0], stop=new[1], step=new[2], condition=condition)
        case Exit() | Parallel() | Helper():
            return statement
        case If():
            return replace(statement, condition=new[0])
        case Store():
            return replace(statement, index=new[:-1], value=new[-1])
    return replace(statement, value=new[0])


def inner_blocks(statement: Statement) -> tuple[Block, ...]:
    if isinstance(statement, If):
        return statement.body, statement.otherwise
    return (statement.body,) if isinstance(statement, For | Parallel | Helper) else ()


def with_blocks(statement: Statement, new: tuple[Block, ...]) -> Statement:
    if isinstance(statement, If):
        return replace(statement, body=new[0], otherwise=new[1])
    return (
        replace(statement, body=new[0])
        if isinstance(statement, For | Parallel | Helper)
        else statement
    )


def statements(block: Block) -> Iterator[Statement]:
    for statement in block:
        yield statement
        for inner in inner_blocks(statement):
            yield from statements(inner)


def expressions(block: Block) -> Iterator[Expr]:
    for statement in statements(block):
        for expr in own_expressions(statement):
            yield from subexpressions(expr)


def names_in(expr: Expr) -> set[str]:
    return {part for part in subexpressions(expr) if isinstance(part, str)}


def names_read(block: Block) -> set[str]:
    return {expr for expr in expressions(block) if isinstance(expr, str)}


def map_statements(block: Block, change: Callable[[Statement], Block]) -> Block:
    """Replaces every statement, innermost first, by the statements that `change` returns."""
    result: list[Statement] = []
    for statement in block:
        inner = tuple(map_statements(nested, change) for nested in inner_blocks(statement))
        result += change(with_blocks(statement, inner))
    return tuple(result)


def map_expressions(block: Block, change: Callable[[Expr], Expr]) -> Block:
    """Replaces every expression, innermost first."""

    def rewrite(expr: Expr) -> Expr:
        return change(with_operands(expr, tuple(map(rewrite, operands(expr)))))

    return map_statements(
        block, lambda s: (with_expressions(s, tuple(map(rewrite, own_expressions(s)))),)
    )


def expression_edits(block: Block, variants: Callable[[Expr], Iterator[Expr]]) -> Iterator[Block]:
    """Every block that differs from this one by one variant of one expression."""

    def each(exprs: tuple[Expr, ...]) -> Iterator[tuple[Expr, ...]]:
        for at, expr in enumerate(exprs):
            for new in variants(expr):
                yield *exprs[:at], new, *exprs[at + 1 :]
            for inner in each(operands(expr)):
                yield *exprs[:at], with_operands(expr, inner), *exprs[at + 1 :]

    def edit(statement: Statement) -> Iterator[Block]:
        for new in each(own_expressions(statement)):
            if not isinstance(statement, Update) or isinstance(new[0], Call):
                yield (with_expressions(statement, new),)

    return statement_edits(block, edit)


def statement_edits(
    block: Block, variants: Callable[[Statement], Iterator[Block]]
) -> Iterator[Block]:
    """Every block that differs from this one by one variant of one statement, last first."""
    for at in reversed(range(len(block))):
        statement = block[at]
        for new in variants(statement):
            yield *block[:at], *new, *block[at + 1 :]
        inner = inner_blocks(statement)
        for which, nested in enumerate(inner):
            for new in statement_edits(nested, variants):
                changed = with_blocks(statement, (*inner[:which], new, *inner[which + 1 :]))
                yield *block[:at], changed, *block[at + 1 :]
