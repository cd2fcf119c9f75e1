"""Each use of a construct of the language, with what a backend needs to accept or refuse it."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

from strategies.tile.ir import walk
from strategies.tile.ir.nodes import (
    Array,
    Assign,
    Block,
    Call,
    Exit,
    For,
    Let,
    Load,
    Program,
    Statement,
    Store,
    Update,
)
from strategies.tile.ir.typecheck import Typing
from strategies.tile.ir.types import CONDITION, Type

Spelled: TypeAlias = Call | Load | Statement


class Use(NamedTuple):
    """One occurrence of a construct in a program, with its types and the statements around it.

    The strategy asks about a call before drawing its operands, so `node.args` may be empty.
    """

    node: Spelled
    operands: tuple[Type, ...]  # of a call's arguments, an access's index or a header's parts
    type: Type  # of the value computed, loaded, stored or bound; a loop's index; a condition
    program: Program
    around: tuple[Statement, ...] = ()  # outermost first; for an expression its own statement too

    @property
    def construct(self) -> str:
        """The name of what is used.

        It is an op, or a name such as `gather`, `atomic-add`, `mul-in-place`, `while` or `break`.
        """
        node = self.node
        match node:
            case Call(op):
                return op
            case Load():
                return "load" if self.sparse_axis is None else "gather"
            case Store(atomic=str(op)):
                return f"atomic-{op}"
            case Store():
                return "store" if self.sparse_axis is None else "scatter"
            case Update(_, value):
                return f"{value.op}-in-place"
            case For() if node.condition is not None:
                return "while"
            case For(down=True):
                return "for-down"
            case Exit(kind):
                return kind
        return str(node.__struct_config__.tag)

    @property
    def names(self) -> tuple[str, ...]:
        construct, form = self.construct, self.node.form
        return (construct, f"{construct}/{form}") if form else (construct,)

    @property
    def dtype(self) -> str:
        return self.type.dtype

    @property
    def first(self) -> Type:
        return self.operands[0]

    @property
    def sparse_axis(self) -> int | None:
        return next((axis for axis, at in enumerate(self.operands) if at.rank), None)

    @property
    def array(self) -> Array | None:
        if not isinstance(self.node, Load | Store):
            return None
        return next(array for array in self.program.arrays if array.name == self.node.array)

    @property
    def is_ragged(self) -> bool:
        return self.array is not None and self.program.is_ragged(self.array)


Accepts: TypeAlias = Callable[[Use], object]


def uses(typing: Typing) -> Iterator[Use]:
    return _in_block(typing, typing.program.body, ())


def _in_block(typing: Typing, block: Block, around: tuple[Statement, ...]) -> Iterator[Use]:
    program = typing.program
    for statement in block:
        own, inside = walk.own_expressions(statement), (*around, statement)
        for expr in (part for root in own for part in walk.subexpressions(root)):
            if isinstance(expr, Call | Load):
                operands = tuple(map(typing, walk.operands(expr)))
                yield Use(expr, operands, typing(expr), program, inside)
        operands = tuple(map(typing, own))
        match statement:
            case Store():
                yield Use(statement, operands[:-1], operands[-1], program, around)
            case Update(name, value):
                yield Use(statement, tuple(map(typing, value.args)), typing(name), program, around)
            case Let(name) | Assign(name) | For(name):
                yield Use(statement, operands, typing(name), program, around)
            case _:
                yield Use(statement, operands, (*operands, CONDITION)[0], program, around)
        for inner in walk.inner_blocks(statement):
            yield from _in_block(typing, inner, inside)
