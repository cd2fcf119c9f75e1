"""A *site* is a node of a scalar program with its place, its type and its features."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from strategies.scalar.tree import Path
from strategies.scalar.types import Type

Scope = Mapping[str, Type]


class Site(NamedTuple):
    path: Path
    node: Any
    around: tuple[Any, ...]  # the nodes that hold it, from its helper or kernel inward
    scope: Scope  # the names that it may read
    type: Type | None  # of an expression, or of what a statement binds or stores
    operands: tuple[Type, ...]
    features: frozenset[str]  # the construct comes with its form, as `construct/form`
    construct: str

    @property
    def is_statement(self) -> bool:
        return len(self.path) > 2 and self.path[-2] in ("body", "otherwise")

    @property
    def is_written(self) -> bool:
        """Whether it is the place of an assignment, or what that place is a part of."""
        steps = [step for step in self.path if step != "base"]
        return steps[-1] == "place"
