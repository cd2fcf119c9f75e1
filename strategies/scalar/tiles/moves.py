"""Moves that make a program's tiles smaller, or their elements simpler."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import structs

from strategies.scalar.nodes import Const, Part, Program, position
from strategies.scalar.ops.tiles import SHAPES, Shape
from strategies.scalar.sites import sites
from strategies.scalar.tree import at, replaced, rewritten
from strategies.scalar.types import Type, leaves

_SMALL: tuple[Shape, ...] = ((1,), (2,), (4,), (5,), (2, 2), (2, 3))


def _tiles(program: Program) -> list[Type]:
    types = dict.fromkeys(site.type for site in sites(program))
    return [type_ for type_ in types if type_ and type_.kind == "tile"]


def reshaped(program: Program, shapes: Mapping[Shape, Shape]) -> Program:
    for site in sites(program):
        if isinstance(site.node, Part) and (new := shapes.get(site.operands[0].extents)):
            index, path = site.node.index, (*site.path, "index")
            if isinstance(index, Const):
                program = replaced(program, path, Const(position(index) % math.prod(new)))
            elif getattr(at(program, path), "op", None) == "mod":
                program = replaced(program, (*path, "args", 1), Const(math.prod(new)))

    def change(node: Any) -> Any:
        if isinstance(node, Type) and node.extents in shapes:
            return structs.replace(node, extents=shapes[node.extents])
        return node

    return rewritten(program, change)


def lower_shapes(program: Program) -> Iterator[Program]:
    shapes = list(dict.fromkeys(tile.extents for tile in _tiles(program)))
    yield from (reshaped(program, dict.fromkeys(shapes, small)) for small in _SMALL)
    for extent in dict.fromkeys(n for shape in shapes for n in shape):
        for less in (2, 4):
            new = {old: tuple(less if n == extent else n for n in old) for old in shapes}
            if less < extent and set(new.values()) <= set(SHAPES):
                yield reshaped(program, new)


def with_elements(program: Program, old: Type, new: Type) -> Program:
    return rewritten(program, lambda node: new if node == old else node)


def simplify_elements(program: Program) -> Iterator[Program]:
    """Puts a number or a short vector in the place of an aggregate, if its ops take that."""
    for element in dict.fromkeys(tile.fields[0] for tile in _tiles(program)):
        number = Type(leaves(element)[0])
        if element != number:
            yield from (with_elements(program, element, new) for new in (number, number.vec(2)))
