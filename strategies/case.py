"""What the cases of all families have in common."""

from typing import Generic, NamedTuple, TypeVar

from msgspec import Struct


class Case:
    """One test of a compiler: immutable, hashable and serialisable data.

    A family's class of cases is also a `Node`, with `tag_field="family"` and the family's name as
    its `tag`. That tag tells `case.json` which class to read it back as.
    """

    __slots__ = ()


class Node(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A part of a case. Its fields are the corpus format, so only add to them."""


class InvalidCase(ValueError):
    """The case is ill-typed, has no single defined result, or is past a limit."""


def require(condition: object, problem: str) -> None:
    if not condition:
        raise InvalidCase(problem)


C = TypeVar("C")


class Variation(NamedTuple, Generic[C]):
    """A case that differs from another in one thing: its `axis` has this `value`."""

    axis: str
    value: str
    case: C
