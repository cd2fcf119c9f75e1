"""Walks and rewrites any part of a scalar program, by the fields of its nodes."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar, cast

from msgspec import Struct, structs

from strategies.scalar.types import Type

T = TypeVar("T")
Path = tuple[str | int, ...]  # field names and positions, from the program down


def descendants(node: Any) -> Iterator[Any]:
    """The node and all that it holds, names included, in the order of its fields."""
    waiting = [node]  # nested generators would pass each node up through every level
    while waiting:
        yield (node := waiting.pop())
        if isinstance(node, tuple):
            waiting += node[::-1]
        elif isinstance(node, Struct) and not isinstance(node, Type):
            waiting += structs.astuple(node)[::-1]


def rewritten(node: T, change: Callable[[Any], Any]) -> T:
    """The node with `change` applied to all that it holds, innermost first, and then to itself."""
    rebuilt: Any = node
    if isinstance(node, tuple):
        rebuilt = tuple(rewritten(child, change) for child in node)
    elif isinstance(node, Struct):
        rebuilt = type(node)(*(rewritten(child, change) for child in structs.astuple(node)))
    return cast(T, change(rebuilt))


def substituted(node: T, names: Mapping[str, object]) -> T:
    return rewritten(node, lambda x: names.get(x, x) if isinstance(x, str) else x)


def replaced(node: Any, path: Path, new: Any) -> Any:
    """The node with `new` at the path. A list is spliced into the tuple that the path ends in."""
    if not path:
        return new
    step, rest = path[0], path[1:]
    if isinstance(step, str):
        return structs.replace(node, **{step: replaced(getattr(node, step), rest, new)})
    items = new if isinstance(new, list) and not rest else [replaced(node[step], rest, new)]
    return (*node[:step], *items, *node[step + 1 :])


def at(node: Any, path: Path) -> Any:
    for step in path:
        node = getattr(node, step) if isinstance(step, str) else node[step]
    return node
