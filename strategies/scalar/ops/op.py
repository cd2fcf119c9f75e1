"""What the table says of an op."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from strategies.scalar.numbers import Number
from strategies.scalar.types import Type, parts

Value = Any  # a `Number`, or for an aggregate the tuple of its parts' values
Signature = tuple[Type, ...]
Signatures = Callable[[Type], Iterable[Signature]]


class Op(NamedTuple):
    """The generator and the type checker both read `signatures`, so they cannot disagree."""

    signatures: Signatures  # the operand types that give a result type
    meaning: Callable[..., Value]
    takes_type: bool = False  # whether `meaning` gets the result type first
    is_lazy: bool = False  # whether it gets functions that evaluate the operands
    is_differentiable: bool = True


def filled(type_: Type, number: Callable[[str], Number]) -> Value:
    """A value of the type. `number` gives each of its numbers from their dtype, in order."""
    return tuple(filled(part, number) for part in parts(type_)) or number(type_.dtype)


def elementwise(function: Callable[..., Value]) -> Callable[..., Value]:
    def mapped(*values: Value) -> Value:
        return tuple(map(mapped, *values)) if isinstance(values[0], tuple) else function(*values)

    return mapped


def alike(count: int, accepts: Callable[[Type], object]) -> Signatures:
    """So many operands of the result's own type."""
    return lambda result: [(result,) * count] if accepts(result) else []
