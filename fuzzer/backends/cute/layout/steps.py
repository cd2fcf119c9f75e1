"""What each operation does to the affine part of a layout."""

from collections.abc import Callable

from fuzzer.backends.cute.layout import algebra
from fuzzer.backends.cute.layout.modes import (
    Group,
    Leaf,
    Mode,
    children,
    derived,
    group,
    is_static,
    is_transparent,
    is_tuple,
    leaves,
    numbers,
    opaque,
    size,
)
from fuzzer.backends.cute.layout.nodes import Op, Tree
from fuzzer.backends.cute.layout.operands import (
    atoms,
    by_mode,
    compact_strides,
    constant,
    extent,
    items,
    layout,
    paired,
    tile,
)
from strategies.case import require


def _each_leaf(mode: Mode, change: Callable[[Leaf], Leaf]) -> Mode:
    if isinstance(mode, Leaf):
        return change(mode)
    return Group(tuple(_each_leaf(part, change) for part in mode.modes), mode.opaque)


def _diced(mode: Mode, dicer: Tree) -> list[Mode]:
    if isinstance(dicer, tuple):
        return [kept for part, item in paired(mode, dicer) for kept in _diced(part, item)]
    require(dicer in (None, 1), "a dicer holds 1 and None")
    return [mode] if dicer else []


def _child(mode: Mode, index: Tree) -> Mode:
    require(is_tuple(mode) and 0 <= constant(index) < len(children(mode)), "there is no such mode")
    return children(mode)[constant(index)]


def _get(mode: Mode, path: Tree) -> Mode:
    for index in items(path):
        mode = _child(mode, index)
    return mode


def _group_modes(mode: Mode, begin: Tree, end: Tree) -> Mode:
    modes, low, high = children(mode), constant(begin), constant(end)
    require(is_tuple(mode) and 0 <= low < high <= len(modes), "there are no such modes")
    inner = group(modes[low:high]) if high - low > 1 else opaque(modes[low])
    return group([*modes[:low], inner, *modes[high:]])


def _flatten(mode: Mode) -> Mode:
    if isinstance(mode, Leaf):
        return mode
    return group(leaves(mode)) if is_transparent(mode) else opaque(mode)


def _coalesce(mode: Mode, profile: Tree) -> Mode:
    if isinstance(profile, tuple):
        return group(_coalesce(part, item) for part, item in paired(mode, profile))
    require(profile in (None, 1), "a profile holds 1")
    result = algebra.merged(mode)
    if not is_static(*numbers(mode)):
        return opaque(*result)
    return group(result) if len(result) > 1 else result[0]


def _checked_coalesce(mode: Mode, profile: Tree) -> Mode:
    require(profile is None or None not in atoms(items(profile)), "a profile holds 1")
    return _coalesce(mode, profile)


def _composition(mode: Mode, tiler: Tree) -> Mode:
    # The documentation does not say what becomes of the modes that a short tiler misses.
    if isinstance(tiler, tuple):
        return group(
            part if item is None else _composition(part, item) for part, item in paired(mode, tiler)
        )
    return algebra.compose(mode, tile(tiler))


def _logical_divide(mode: Mode, tiler: Tree) -> Mode:
    require(tiler is not None, "there is no tiler")
    return by_mode(mode, tiler, algebra.divide)


def zipped_divide(mode: Mode, tiler: Tree) -> tuple[Mode, Mode]:
    """The two modes of a zipped divide: the tile, and the rest."""
    if not isinstance(tiler, tuple):
        inside, rest = algebra.divide(mode, tile(tiler)).modes
        return inside, rest
    modes = children(mode)
    require(is_tuple(mode) and len(tiler) <= len(modes), "the tiler has too many modes")
    pairs = [zipped_divide(part, item) for part, item in zip(modes, tiler, strict=False)]
    return group(x for x, _ in pairs), group([*(x for _, x in pairs), *modes[len(tiler) :]])


def _product(mode: Mode, pattern: Mode) -> Group:
    return group([mode, algebra.repeats(mode, pattern)])


def _logical_product(mode: Mode, tiler: Tree) -> Mode:
    require(tiler is not None, "there is no tiler")
    return by_mode(mode, tiler, _product)


def _tile_to_shape(mode: Mode, shape: Tree, order: Tree) -> Mode:
    targets = [extent(item) for item in items(shape)]
    require(len(children(mode)) <= len(targets) == len(items(order)), "the ranks differ")
    block = algebra.padded(mode, len(targets))
    counts = []
    for part, target in zip(block.modes, targets, strict=True):
        require(target % size(part) == 0, "the block does not divide the shape")
        counts.append(derived(target // size(part), target, size(part)))
    keys = [constant(key) for key in items(order)]
    require(min(keys) >= 0, "the order is negative")
    return algebra.interleave(block, group(map(Leaf, counts, compact_strides(counts, keys))))


def _left_inverse(mode: Mode) -> Mode:
    require(algebra.is_bijective(mode), "a left inverse is defined only on the layout's image")
    return algebra.right_inverse(mode)


def _recast(mode: Mode, new_bits: Tree, old_bits: Tree) -> Mode:
    """The same memory in other elements, which is clear when one leaf is the contiguous one."""
    new, old = constant(new_bits), constant(old_bits)
    require({new, old} <= {4, 8, 16, 32, 64, 128}, "no element has that width")
    require(is_transparent(mode), "the leaves of this layout are not defined")
    require(all(leaf.extent > 1 for leaf in leaves(mode)), "an extent of 1 has any stride")
    units = [leaf.stride for leaf in leaves(mode) if abs(leaf.stride) == 1]
    require(units == [1] and is_static(*units), "no single leaf is contiguous")

    def scaled(value: int) -> int:
        require(value * old % new == 0, "a wide element would be split")
        return derived(value * old // new, value)

    return _each_leaf(
        mode,
        lambda x: Leaf(scaled(x.extent), 1) if x.stride == 1 else Leaf(x.extent, scaled(x.stride)),
    )


def _compact_like(mode: Mode) -> Mode:
    require(is_transparent(mode), "the leaves of this layout are not defined")
    order = [leaf.stride for leaf in leaves(mode)]
    require(is_static(*order) and min(order) > 0, "the strides give no order")
    strides = iter(compact_strides([leaf.extent for leaf in leaves(mode)], order))
    return _each_leaf(mode, lambda leaf: Leaf(leaf.extent, next(strides)))


# The number of operands after the layout, and the meaning.
RESHAPES: dict[Op, tuple[int, Callable[..., Mode]]] = {
    "dice": (1, lambda x, dicer: group(_diced(x, items(dicer)))),
    "get": (1, _get),
    "select": (1, lambda x, picks: group(_child(x, index) for index in items(picks))),
    "group_modes": (2, _group_modes),
    "flatten": (0, _flatten),
    "append": (1, lambda x, other: group([*children(x), layout(other)])),
    "prepend": (1, lambda x, other: group([layout(other), *children(x)])),
    "coalesce": (1, _checked_coalesce),
    "filter": (0, lambda x: _coalesce(algebra.without_zeros(x), None)),
    "filter_zeros": (0, algebra.without_zeros),
    "composition": (1, _composition),
    "complement": (1, lambda x, target: algebra.complement(x, extent(target))),
    "logical_divide": (1, _logical_divide),
    "zipped_divide": (1, lambda x, tiler: group(zipped_divide(x, tiler))),
    "tiled_divide": (1, lambda x, tiler: algebra.spread(*zipped_divide(x, tiler), keep=1)),
    "flat_divide": (1, lambda x, tiler: algebra.spread(*zipped_divide(x, tiler))),
    "logical_product": (1, _logical_product),
    "zipped_product": (1, lambda x, y: _product(x, layout(y))),
    "tiled_product": (1, lambda x, y: algebra.spread(*_product(x, layout(y)).modes, keep=1)),
    "flat_product": (1, lambda x, y: algebra.spread(*_product(x, layout(y)).modes)),
    "blocked_product": (1, lambda x, y: algebra.interleave(x, layout(y))),
    "raked_product": (1, lambda x, y: algebra.interleave(x, layout(y), raked=True)),
    "tile_to_shape": (2, _tile_to_shape),
    "right_inverse": (0, algebra.right_inverse),
    "left_inverse": (0, _left_inverse),
    "recast_layout": (2, _recast),
    "make_layout_like": (0, _compact_like),
}
