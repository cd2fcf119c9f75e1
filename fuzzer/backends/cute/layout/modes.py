"""A layout as the model sees it: a function from an index to an offset, and how it is nested."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from strategies.case import require

MAX_SIZE = 2**17
MAX_LEAVES = 20  # run-time compositions multiply them, and compile time with them
MAX_REACH = 2**30  # layouts compute in 32 bits

Indices = NDArray[np.int64]


class Dynamic(int):
    """An integer that the compiler may not know. A plain `int` is one that it surely does."""


@dataclass(frozen=True)
class Leaf:
    extent: int
    stride: int


@dataclass(frozen=True)
class Group:
    """Modes in a tuple, the first varying fastest.

    An opaque group fixes only the function: the DSL may nest it otherwise, merge its leaves or add
    some of extent 1. So no later step may look inside.
    """

    modes: tuple["Mode", ...]
    opaque: bool = False


Mode = Leaf | Group


def is_static(*values: int) -> bool:
    return not any(isinstance(value, Dynamic) for value in values)


def derived(value: int, *sources: int) -> int:
    return int(value) if is_static(*sources) else Dynamic(value)


def times(*factors: int) -> int:
    return derived(math.prod(factors), *factors)


def leaves(mode: Mode) -> list[Leaf]:
    return [mode] if isinstance(mode, Leaf) else [x for part in mode.modes for x in leaves(part)]


def numbers(mode: Mode) -> list[int]:
    return [number for leaf in leaves(mode) for number in (leaf.extent, leaf.stride)]


def size(mode: Mode) -> int:
    return times(*(leaf.extent for leaf in leaves(mode)))


def cosize(mode: Mode) -> int:
    return derived(1 + sum((x.extent - 1) * abs(x.stride) for x in leaves(mode)), *numbers(mode))


def bounded(mode: Mode) -> Mode:
    require(size(mode) <= MAX_SIZE, "the layout is too large")
    require(len(leaves(mode)) <= MAX_LEAVES, "the layout has too many leaves")
    require(sum(x.extent * abs(x.stride) for x in leaves(mode)) < MAX_REACH, "an offset overflows")
    return mode


def group(modes: Iterable[Mode]) -> Group:
    result = Group(tuple(modes))
    require(result.modes, "no mode is left")
    return result


def opaque(*modes: Mode) -> Group:
    return Group(tuple(x for mode in modes for x in leaves(mode)) or (Leaf(1, 0),), opaque=True)


def is_tuple(mode: Mode) -> bool:
    return isinstance(mode, Group) and not mode.opaque


def is_opaque(mode: Mode) -> bool:
    return isinstance(mode, Group) and mode.opaque


def is_transparent(mode: Mode) -> bool:
    return isinstance(mode, Leaf) or (not mode.opaque and all(map(is_transparent, mode.modes)))


def is_settled(mode: Mode) -> bool:
    """Whether the DSL can have no leaves but these, once it has coalesced them."""
    if isinstance(mode, Leaf):
        return True
    return is_static(*numbers(mode)) if mode.opaque else all(map(is_settled, mode.modes))


def children(mode: Mode) -> tuple[Mode, ...]:
    """The top-level modes. A leaf has rank 1."""
    require(not is_opaque(mode), "the rank of this layout is not defined")
    return (mode,) if isinstance(mode, Leaf) else mode.modes


def evaluate(mode: Mode, indices: Indices) -> Indices:
    """The offsets of these indices. Past the end of the domain the last leaf goes on."""
    *first, last = leaves(mode)
    offsets = np.zeros_like(indices)
    for leaf in first:
        indices, digit = np.divmod(indices, int(leaf.extent))
        offsets += digit * int(leaf.stride)
    return offsets + indices * int(last.stride)


def table(mode: Mode) -> Indices:
    return evaluate(mode, np.arange(size(bounded(mode)), dtype=np.int64))
