"""What the operands of a step mean: numbers, layouts, tilers and coordinates."""

from collections.abc import Callable, Iterator

import numpy as np

from fuzzer.backends.cute.layout.modes import (
    Dynamic,
    Group,
    Leaf,
    Mode,
    bounded,
    children,
    derived,
    evaluate,
    group,
    is_tuple,
    leaves,
    numbers,
    size,
    times,
)
from fuzzer.backends.cute.layout.nodes import Plain, RunTime, Tree
from strategies.case import InvalidCase, require


def number(tree: Tree) -> int:
    if isinstance(tree, RunTime):
        require(tree.value % tree.divisor == 0, "a promise of divisibility is false")
        return Dynamic(tree.value)
    return constant(tree)


def constant(tree: Tree) -> int:
    if not isinstance(tree, int):
        raise InvalidCase("an operand is not a constant")
    return tree


def extent(tree: Tree) -> int:
    require(number(tree) >= 1, "an extent is not positive")
    require(not (isinstance(tree, RunTime) and tree.wide), "an extent has 32 bits")
    return number(tree)


def items(tree: Tree) -> tuple[Tree, ...]:
    if not isinstance(tree, tuple) or not tree:
        raise InvalidCase("an operand is not a tuple")
    return tree


def atoms(tree: Tree) -> list[Tree]:
    return [atom for item in tree for atom in atoms(item)] if isinstance(tree, tuple) else [tree]


def nest_like(tree: Tree, values: Iterator[Tree]) -> Tree:
    if isinstance(tree, tuple):
        return tuple(nest_like(item, values) for item in tree)
    return next(values)


def compact_strides(extents: list[int], order: list[int]) -> list[int]:
    require(len(set(order)) == len(extents), "the order has a tie")
    return [times(*(e for e, k in zip(extents, order, strict=True) if k < key)) for key in order]


def layout(tree: Tree) -> Mode:
    if not isinstance(tree, Plain):
        raise InvalidCase("an operand is not a layout")
    require(tree.stride is None or tree.order is None, "a layout has both strides and an order")
    extents = [extent(atom) for atom in atoms(tree.shape)]
    given = tree.order if tree.stride is None else tree.stride
    require(given is None or _outline(given) == _outline(tree.shape), "the nestings differ")
    if tree.stride is not None:
        strides = [number(atom) for atom in atoms(given)]
    else:
        order = list(range(len(extents))) if given is None else list(map(constant, atoms(given)))
        require(min(order) >= 0, "the order is negative")
        strides = compact_strides(extents, order)
    return bounded(_mode(tree.shape, map(Leaf, extents, strides)))


def _outline(tree: Tree) -> Tree:
    return tuple(map(_outline, tree)) if isinstance(tree, tuple) else None


def _mode(shape: Tree, pieces: Iterator[Leaf]) -> Mode:
    return group(_mode(x, pieces) for x in shape) if isinstance(shape, tuple) else next(pieces)


def tile(tree: Tree) -> Mode:
    """The layout that a tiler's entry stands for. A number is that many consecutive indices."""
    return layout(tree) if isinstance(tree, Plain) else Leaf(extent(tree), 1)


def is_long(tiler: Tree, mode: Mode) -> bool:
    """Whether the tiler is one layout that may have more modes than what it tiles."""
    rank = len(children(mode)) if is_tuple(mode) else 1
    return isinstance(tiler, Plain) and isinstance(tiler.shape, tuple) and len(tiler.shape) > rank


def paired(mode: Mode, tree: Tree) -> list[tuple[Mode, Tree]]:
    require(is_tuple(mode) and len(children(mode)) == len(items(tree)), "the ranks differ")
    return list(zip(children(mode), items(tree), strict=True))


def by_mode(mode: Mode, tiler: Tree, apply: Callable[[Mode, Mode], Mode]) -> Mode:
    """Applies a tiler. None, or the end of a short tuple, leaves a mode as it is."""
    if tiler is None:
        return mode
    if not isinstance(tiler, tuple):
        return apply(mode, tile(tiler))
    rest = (None,) * (len(children(mode)) - len(tiler))
    return group(by_mode(part, item, apply) for part, item in paired(mode, tiler + rest))


def locate(mode: Mode, coordinate: Tree) -> tuple[list[Mode], int]:
    """The modes that a coordinate leaves open with None, and the offset of the others."""
    if coordinate is None:
        return [mode], 0
    if isinstance(coordinate, tuple):
        found = [locate(part, item) for part, item in paired(mode, coordinate)]
        offsets = [offset for _, offset in found]
        return [part for kept, _ in found for part in kept], derived(sum(offsets), *offsets)
    index = number(coordinate)
    require(0 <= index < size(mode), "a coordinate is outside the shape")
    return [], derived(int(evaluate(mode, np.array([index]))[0]), index, *numbers(mode))


def spelled(mode: Mode) -> Plain:
    """A literal with the same function."""

    def field(part: Mode, pick: Callable[[Leaf], int]) -> Tree:
        if isinstance(part, Group) and not (part.opaque and len(part.modes) == 1):
            return tuple(field(inner, pick) for inner in part.modes)
        value = pick(leaves(part)[0])
        return RunTime(int(value)) if isinstance(value, Dynamic) else value

    return Plain(field(mode, lambda leaf: leaf.extent), field(mode, lambda leaf: leaf.stride))
