"""Where a tile lies, and in which layout."""

import functools
import math
from collections.abc import Set
from dataclasses import dataclass
from typing import Literal

from fuzzer.backends.python_text import as_tuple, tidy
from strategies.tile.ir import walk
from strategies.tile.ir.aliasing import Aliases, is_view
from strategies.tile.ir.nodes import Block, Call, Program
from strategies.tile.ir.types import Type

Space = Literal["global", "shared", "registers"]

LAYOUTS = ("column-major", "padded", "skewed", "hierarchical", "swizzled")  # besides row-major
LONGEST_VECTOR = 64  # a TensorSSA is unrolled, so anything longer is split or takes a loop
VECTOR_BYTES = 16


@dataclass(frozen=True)
class Tile:
    """A CuTe tensor. One in registers is whole in every thread, and each writes all of it."""

    code: str
    type: Type
    space: Space = "shared"
    layout: str | None = None  # None for a view
    major: int | None = None  # a contiguous axis, if the tile starts on a 16-byte boundary
    nested: bool = False  # whether a mode may be a tuple

    def __str__(self) -> str:
        return self.code

    def view(self, code: str, type_: Type, major: int | None = None) -> "Tile":
        return Tile(code, type_, self.space, None, major, self.nested)


def byte_size(type_: Type) -> int:
    return type_.size * type_.element.itemsize


def views_of(program: Program, name: str) -> set[str]:
    """The view ops that are applied to a name's storage."""
    return {op for root, op in _views(program.body) if root == name}


@functools.lru_cache(maxsize=4)  # every layout of every tile asks
def _views(body: Block) -> list[tuple[str | None, str]]:
    aliases, calls = Aliases(body), walk.expressions(body)
    return [(aliases.root(c), c.op) for c in calls if isinstance(c, Call) and is_view(c)]


def suits(layout: str, type_: Type, views: Set[str]) -> bool:
    """Whether a tile can have the layout, given the views that are taken of it."""
    if layout == "swizzled":
        if views and type_.element.is_unsigned:
            # The view is recast to restore its sign (corpus entry wrong-result-25910ba4), and
            # `recast_tensor` would drop the swizzle.
            return False
        return byte_size(type_) % 32 == 0 and byte_size(type_) > 128
    if "reshape" in views:
        return False  # the emitter reshapes by giving row-major memory another layout
    if layout == "hierarchical":
        # Dividing a nested mode is defined only where the sizes divide each other.
        regular = all(n & (n - 1) == 0 for n in type_.shape)
        return regular and max(type_.shape) >= 4 and views.isdisjoint({"slice", "broadcast"})
    row = type_.shape[-1] * type_.element.itemsize
    return type_.rank > 1 and (layout != "padded" or row >= 2 * VECTOR_BYTES)


def major_axis(layout: str, type_: Type) -> int | None:
    if layout in ("skewed", "hierarchical"):
        return None
    return 0 if layout == "column-major" else type_.rank - 1


def swizzle(type_: Type) -> tuple[str, int]:
    """A swizzle of byte addresses that stays within the tile, and the alignment that it needs."""
    bits = math.gcd(byte_size(type_) // VECTOR_BYTES, 8).bit_length() - 1
    return f"cute.make_swizzle({bits}, 4, 3)", 128 << bits


def ordered(shape: tuple[object, ...], fastest: int) -> str:
    """A compact layout that is row-major but for its fastest axis."""
    axes = [fastest, *(a for a in reversed(range(len(shape))) if a != fastest)]
    order = tuple(map(axes.index, range(len(shape))))
    return f"cute.make_ordered_layout({as_tuple(shape)}, order={order})"


def layout_of(layout: str, type_: Type) -> str:
    shape = as_tuple(type_.dims)
    if layout == "hierarchical":
        return _blocked(type_)
    if layout == "column-major" or type_.rank == 1:
        return f"cute.make_layout({shape})"
    gap = {"padded": VECTOR_BYTES // type_.element.itemsize, "skewed": 1}.get(layout)
    row = f"({type_.dims[-1]} + {gap})" if gap else type_.dims[-1]
    strides = [f"{type_.dims[1]} * {row}"] * (type_.rank == 3) + [str(row), "1"]
    return tidy(f"cute.make_layout({shape}, stride={as_tuple(strides)})")


def _blocked(type_: Type) -> str:
    """A layout that splits each axis in two.

    The inner parts make a row-major block, and blocks interleave.
    """
    inner = [max(1, min(8, n // 2)) for n in type_.shape]
    outer = [n // part for n, part in zip(type_.shape, inner, strict=True)]
    if type_.rank == 1:
        return f"cute.make_layout((({inner[0]}, {outer[0]}),), stride=(({outer[0]}, 1),))"
    stride = tuple(
        (math.prod(inner[axis + 1 :]), math.prod(inner) * math.prod(outer[:axis]))
        for axis in range(type_.rank)
    )
    return f"cute.make_layout({tuple(zip(inner, outer, strict=True))}, stride={stride})"
