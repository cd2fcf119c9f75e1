"""Coalesce, composition and complement, and the divides, products and inverses made of them.

Each raises `InvalidCase` outside the conditions under which CuTe defines it.
"""

import numpy as np

from fuzzer.backends.cute.layout.modes import (
    Dynamic,
    Group,
    Leaf,
    Mode,
    children,
    cosize,
    derived,
    evaluate,
    group,
    is_opaque,
    is_settled,
    is_static,
    leaves,
    numbers,
    opaque,
    size,
    table,
    times,
)
from strategies.case import require

# With run-time extents the DSL cannot drop the leaves that come out with extent 1.
_SPARE = Leaf(Dynamic(1), Dynamic(0))


def merged(mode: Mode) -> list[Leaf]:
    """The leaves after every simplification that a compiler is sure to see."""
    result: list[Leaf] = []
    for leaf in leaves(mode):
        if leaf.extent == 1 and is_static(leaf.extent):
            continue
        last = result[-1] if result else None
        if (
            last
            and last.extent * last.stride == leaf.stride
            and is_static(*numbers(opaque(last, leaf)))
        ):
            result[-1] = Leaf(last.extent * leaf.extent, last.stride)
        else:
            result.append(leaf)
    return result or [Leaf(1, 0)]


def _goes_on(mode: Mode) -> bool:
    """Whether it is certain which stride an index past the end follows."""
    if isinstance(mode, Leaf):
        return mode.extent > 1
    return not mode.opaque and _goes_on(mode.modes[-1])


def compose(outer: Mode, inner: Mode) -> Mode:
    """The layout `outer(inner(i))`, nested like `inner`."""
    result = _compose(outer, inner)
    # Composition works leaf by leaf, which is wrong where the leaves of `inner` carry into others.
    require(np.array_equal(table(result), evaluate(outer, table(inner))), "the modes interfere")
    require(_goes_on(outer) or cosize(inner) <= size(outer), "an index is outside the domain")
    return result


def _compose(outer: Mode, inner: Mode) -> Mode:
    if isinstance(inner, Group):
        modes = [_compose(outer, mode) for mode in inner.modes]
        return opaque(*modes) if inner.opaque else group(modes)
    require(inner.stride >= 0, "an index is negative")
    if isinstance(outer, Leaf):
        return Leaf(inner.extent, times(outer.stride, inner.stride))
    factors = merged(outer)
    sources = [inner.extent, inner.stride, *(leaf.extent for leaf in factors)]
    if inner.stride == 0:
        return opaque(Leaf(derived(inner.extent, *sources), derived(0, *sources, *numbers(outer))))
    spare = [] if is_static(*sources) else [_SPARE]
    count, skip, taken = int(inner.extent), int(inner.stride), list[Leaf]()
    for at, leaf in enumerate(factors, 1):
        if at == len(factors) and _goes_on(outer):
            take = count
        elif skip % leaf.extent == 0:
            skip //= leaf.extent
            taken += spare
            continue
        else:
            require(leaf.extent % skip == 0, "a stride does not divide the shape")
            room = leaf.extent // skip
            take = min(room, count)
            require(max(room, count) % take == 0, "an extent does not divide the shape")
        taken.append(
            Leaf(derived(take, *sources), derived(leaf.stride * skip, leaf.stride, *sources))
        )
        count, skip = count // take, 1
    require(count == 1, "an index is outside the domain")
    return opaque(*taken)


def without_zeros(mode: Mode) -> Mode:
    if isinstance(mode, Group):
        return Group(tuple(map(without_zeros, mode.modes)), mode.opaque)
    require(mode.stride or is_static(mode.stride), "a run-time stride of 0 cannot be filtered")
    return mode if mode.stride else Leaf(1, 0)


def complement(mode: Mode, target: int) -> Mode:
    """The ordered layout that fills the gaps of `mode`, and repeats it up to `target`."""
    require(is_settled(mode), "the leaves of this layout are not defined")
    factors = sorted(merged(without_zeros(mode)), key=lambda leaf: leaf.stride)
    strides = [leaf.stride for leaf in factors]
    given = [leaf.stride for leaf in leaves(mode)]
    require(len(given) == 1 or is_static(*given), "run-time strides cannot be sorted")
    require(len(set(strides)) == len(strides), "the layout is not injective")
    gaps, span = [], 1
    for leaf in factors:
        if leaf != Leaf(1, 0):
            require(leaf.stride > 0 and leaf.stride % span == 0, "the strides do not nest")
            gaps.append(Leaf(derived(leaf.stride // span, leaf.stride, span), span))
            span = times(leaf.extent, leaf.stride)
    return opaque(*merged(opaque(*gaps, Leaf(derived(-(-target // span), target, span), span))))


def divide(mode: Mode, tile: Mode) -> Group:
    require(all(leaf.stride for leaf in merged(tile) if leaf.extent > 1), "the tile repeats itself")
    both = group([tile, complement(tile, size(mode))])
    require(isinstance(mode, Leaf) or size(both) == size(mode), "only a leaf may end inside a tile")
    inside, rest = children(compose(mode, both))
    if not is_static(size(rest)):
        # The DSL cuts the rest from the shape leaf by leaf, and composes each cut on its own.
        count = len(merged(mode))
        rest = opaque(rest, *[_SPARE] * (count * (count - 1)))
    return group([inside, rest])


def repeats(block: Mode, pattern: Mode) -> Mode:
    """Where the copies of `block` start in a product, nested like `pattern`."""
    return compose(complement(block, times(size(block), cosize(pattern))), pattern)


def padded(mode: Mode, rank: int) -> Group:
    modes = children(mode)
    return group([*modes, *[Leaf(1, 0)] * (rank - len(modes))])


def interleave(block: Mode, pattern: Mode, raked: bool = False) -> Mode:
    """The blocked or the raked product."""
    rank = max(len(children(block)), len(children(pattern)))
    pairs = zip(
        padded(block, rank).modes, children(repeats(block, padded(pattern, rank))), strict=True
    )
    modes = [opaque(*pair[:: -1 if raked else 1]) for pair in pairs]
    return group(modes) if rank > 1 else modes[0]


def spread(*modes: Mode, keep: int = 0) -> Mode:
    """A tuple of the first `keep` modes, and then of the top-level modes of the others."""
    if any(map(is_opaque, modes[keep:])):
        return opaque(*modes)
    result = list(modes[:keep])
    for mode in modes[keep:]:
        # A tuple of one may or may not lose its parentheses.
        is_single = isinstance(mode, Group) and len(mode.modes) == 1
        result += [opaque(mode)] if is_single else children(mode)
    return group(result)


def right_inverse(mode: Mode) -> Mode:
    """Maps the offsets 0, 1, ... back to indices, for as long as `mode` reaches them all."""
    require(is_static(*numbers(mode)), "the DSL inverts only static layouts")
    require(is_injective(mode), "the inverse is not unique")
    steps, position = [], 1
    for leaf in merged(mode):
        steps.append((leaf.stride, Leaf(leaf.extent, position)))
        position *= leaf.extent
    result, span = [], 1
    for stride, leaf in sorted(steps, key=lambda step: step[0]):
        if stride == span:
            result.append(leaf)
            span *= leaf.extent
    return opaque(*result)


def is_injective(mode: Mode) -> bool:
    """Whether the layout is injective in a strong sense.

    In order of stride, each leaf must start at a multiple of the last one's end.
    """
    span = 1
    for leaf in sorted((x for x in leaves(mode) if x.extent > 1), key=lambda x: x.stride):
        if leaf.stride <= 0 or leaf.stride % span:
            return False
        span = leaf.extent * leaf.stride
    return True


def is_bijective(mode: Mode) -> bool:
    return is_injective(mode) and cosize(mode) == size(mode)
