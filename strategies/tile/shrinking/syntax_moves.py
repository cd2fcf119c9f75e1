"""Moves that remove statements, expressions and aliasing. A move may yield an invalid program."""

import itertools
from collections.abc import Iterator

from msgspec.structs import replace

from strategies.tile.generation.weights import Loops
from strategies.tile.ir import walk
from strategies.tile.ir.nodes import (
    BLOCK_INDEX,
    Array,
    Assign,
    Block,
    Call,
    Const,
    Expr,
    For,
    Helper,
    If,
    Let,
    Load,
    Parallel,
    Program,
    Statement,
    Store,
    Update,
)
from strategies.tile.ir.typecheck import Typing
from strategies.tile.ir.types import Type

# Shrinking renumbers after each move, so these are always free.
_NEW_INPUT, _NEW_OUTPUT = "a9999", "out9999"


def keep_one_store(program: Program) -> Iterator[Program]:
    return (storing_only(program, output.name) for output in program.outputs)


def storing_only(program: Program, output: str) -> Program:
    return replace(program, body=_without_stores(program.body, output))


def delete_statements(program: Program) -> Iterator[Program]:
    for body in walk.statement_edits(program.body, lambda _: iter([()])):
        yield replace(program, body=body)


def drop_forms(program: Program) -> Iterator[Program]:
    """Returns every construct to its usual spelling, and then each alone."""

    def plain_expression(expr: Expr) -> Iterator[Expr]:
        if isinstance(expr, Call | Load) and expr.form:
            yield replace(expr, form=None)

    def plain_statement(statement: Statement) -> Iterator[Block]:
        if statement.form:
            yield (replace(statement, form=None),)

    plain = walk.map_expressions(program.body, lambda e: next(plain_expression(e), e))
    for body in (
        walk.map_statements(plain, lambda s: next(plain_statement(s), (s,))),
        *walk.expression_edits(program.body, plain_expression),
        *walk.statement_edits(program.body, plain_statement),
    ):
        yield replace(program, body=body)


def flatten_blocks(program: Program) -> Iterator[Program]:
    typing = Typing(program)

    def variants(statement: Statement) -> Iterator[Block]:
        if isinstance(statement, If | Helper | Parallel):
            yield from walk.inner_blocks(statement)
        elif isinstance(statement, For):
            for value in (statement.start, Const(1, typing(statement.name).dtype)):
                yield substitute(statement.body, statement.name, value)
            if isinstance(stop := statement.stop, Const) and stop.value > Loops.MAX_BOUND:
                for fewer in (stop.value // 2, stop.value - 1):
                    yield (replace(statement, stop=replace(stop, value=fewer)),)
            yield (replace(statement, unrolled=False),)
            yield (replace(statement, condition=None, form=None),)
            ahead = replace(statement, start=statement.stop, stop=statement.start, down=False)
            yield (replace(ahead, step=Const(1, typing(statement.name).dtype), form=None),)
        elif isinstance(statement, Store) and statement.atomic:
            yield (replace(statement, atomic=None, form=None),)
        elif isinstance(statement, Update):
            yield (Assign(statement.name, statement.value),)

    for body in walk.statement_edits(program.body, variants):
        yield replace(program, body=body)


def store_earlier(program: Program) -> Iterator[Program]:
    """Stores one intermediate value in place of all the outputs.

    An op that converts its operands, as a product widens its factors, may fail in that alone. So
    each such operand is also stored through a cast.
    """
    typing = Typing(program)
    outputs: list[Array] = []

    def values(expr: Expr) -> Iterator[tuple[Expr, Type]]:
        type_ = typing(expr)
        if isinstance(expr, str | Call) and type_.element.is_numeric:
            yield expr, type_
        if isinstance(expr, Call) and expr.op != "cast" and type_.element.is_numeric:
            for operand in expr.args:
                if typing(operand).rank and typing(operand).dtype != type_.dtype:
                    cast = Call("cast", (operand,), dtype=type_.dtype)
                    yield cast, typing(operand).of(type_.dtype)

    def variants(statement: Statement) -> Iterator[Block]:
        roots = walk.own_expressions(statement)
        for expr in dict.fromkeys(part for root in roots for part in walk.subexpressions(root)):
            for value, type_ in values(expr):
                outputs.append(array_for(_NEW_OUTPUT, type_))
                index = (BLOCK_INDEX, Const(0), Const(0))[: max(type_.rank, 1)]
                yield Store(_NEW_OUTPUT, index, value), statement

    for body in walk.statement_edits(program.body, variants):
        yield replace(program, outputs=(outputs[-1],), body=_without_stores(body, _NEW_OUTPUT))


def define_later(program: Program) -> Iterator[Program]:
    """Drops a name's first value, so that a later assignment defines it."""

    def variants(statement: Statement) -> Iterator[Block]:
        if isinstance(statement, Assign):
            yield (Let(statement.name, statement.value),)

    lets = {s for s in walk.statements(program.body) if isinstance(s, Let)}
    for body in walk.statement_edits(program.body, variants):
        for new in {s.name for s in walk.statements(body) if isinstance(s, Let) and s not in lets}:
            yield replace(program, body=_without(body, {let for let in lets if let.name == new}))


def _without(body: Block, statements: set[Let]) -> Block:
    return walk.map_statements(body, lambda s: () if s in statements else (s,))


def forward_names(program: Program) -> Iterator[Program]:
    """Replaces every use of a name by a simpler thing of its type."""
    typing = Typing(program)
    for statement in walk.statements(program.body):
        if isinstance(statement, Let) and isinstance(statement.value, str | Const):
            yield replace(program, body=substitute(program.body, statement.name, statement.value))
    for at, name in enumerate(program.params):
        value = Const(program.launches[0].scalars[at], typing(name).dtype)
        yield replace(program, body=substitute(program.body, name, value))


def simplify_expressions(program: Program) -> Iterator[Program]:
    """Replaces an expression by a part of it, a constant or a load that nothing else shares."""
    typing = Typing(program)
    inputs: list[Array] = []

    def variants(expr: Expr) -> Iterator[Expr]:
        type_ = typing(expr)
        if type_.element.is_storable and not isinstance(expr, Const):
            if type_.rank:
                array, load = own_load(type_, len(inputs))
                inputs.append(array)
                yield load
            else:
                yield from (Const(value, type_.dtype) for value in (0, 1))
        parts = itertools.islice(walk.subexpressions(expr), 1, None)
        yield from (part for part in parts if typing(part) == type_)
        match expr:
            case Call(op, (first, _)) if op != "add" and typing(first) == type_:
                yield Call("add", expr.args)
            case Load():
                if type_.rank == 2 and type_.element.is_numeric:
                    yield Call("full", (Const(0, type_.dtype),), shape=type_.dims)
                yield replace(expr, shared=False)
                yield replace(expr, padding="zero")
                for axis, at in enumerate(expr.index):
                    if typing(at).rank:
                        index = (*expr.index[:axis], Const(0), *expr.index[axis + 1 :])
                        yield replace(expr, index=index, form=None)
            case Const():
                yield from (replace(expr, value=value) for value in (0, 1))

    for body in walk.expression_edits(program.body, variants):
        yield replace(program, inputs=(*program.inputs, *inputs[-1:]), body=body)


def loads_to_constants(program: Program) -> Iterator[Program]:
    """Gives an op a number in place of a loaded tile, which saves the kernel an array."""
    typing = Typing(program)

    def variants(expr: Expr) -> Iterator[Expr]:
        if isinstance(expr, Call):
            for at, operand in enumerate(expr.args):
                if isinstance(operand, Load) and typing(operand).element.is_numeric:
                    number = Const(1, typing(operand).dtype)
                    yield replace(expr, args=(*expr.args[:at], number, *expr.args[at + 1 :]))

    for body in walk.expression_edits(program.body, variants):
        yield replace(program, body=body)


def share_inputs(program: Program) -> Iterator[Program]:
    """Loads from an earlier input in place of a later one that differs only in its data."""
    for kept, dropped in itertools.combinations(program.inputs, 2):
        if replace(dropped, name=kept.name, pattern=kept.pattern) == kept:
            yield replace(program, body=_loading(program.body, dropped.name, kept.name))


def _loading(body: Block, old: str, new: str) -> Block:
    return walk.map_expressions(
        body, lambda e: replace(e, array=new) if isinstance(e, Load) and e.array == old else e
    )


def own_load(type_: Type, pattern: int) -> tuple[Array, Expr]:
    """A new input, and a tile of this type from it."""
    stored = type_ if type_.element.is_storable else type_.of("f32")
    load = Load(_NEW_INPUT, (Const(0),) * type_.rank)
    value = load if stored == type_ else Call("cast", (load,), dtype=type_.dtype)
    return replace(array_for(_NEW_INPUT, stored), peak=3, pattern=pattern), value


def name_loads(program: Program) -> Program:
    """Gives each load a line of its own, which reads better than the nesting that moves leave."""
    names = (f"t{number}" for number in itertools.count(9000))

    def hoist(statement: Statement) -> Block:
        loads: list[Statement] = []

        def named(expr: Expr) -> Expr:
            expr = walk.with_operands(expr, tuple(map(named, walk.operands(expr))))
            if not isinstance(expr, Load):
                return expr
            name = next(names)
            loads.append(Let(name, expr))
            return name

        if isinstance(statement, Let | Assign) and isinstance(statement.value, Load):
            return (statement,)
        exprs = tuple(map(named, walk.own_expressions(statement)))
        return (*loads, walk.with_expressions(statement, exprs))

    return replace(program, body=walk.map_statements(program.body, hoist))


def array_for(name: str, type_: Type) -> Array:
    rank = max(type_.rank, 1)
    return Array(name, type_.dtype, type_.dims, (1,) * rank, (0,) * rank)


def _without_stores(body: Block, keep: str) -> Block:
    return walk.map_statements(
        body, lambda s: () if isinstance(s, Store) and s.array != keep else (s,)
    )


def substitute(body: Block, name: str, value: Expr) -> Block:
    return walk.map_expressions(body, lambda expr: value if expr == name else expr)
