"""Probes that put a question to the result `x` or to its shape, with the model's answers."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from fuzzer.backends.cute.layout import algebra
from fuzzer.backends.cute.layout.modes import (
    Leaf,
    Mode,
    children,
    cosize,
    evaluate,
    is_static,
    is_transparent,
    is_tuple,
    leaves,
    numbers,
    size,
    table,
)
from fuzzer.backends.cute.layout.nodes import Probe
from fuzzer.backends.python_text import as_tuple

Answers = Iterator[tuple[str, int]]  # the code of each question, and its answer

_SIZES = "cute.product_each(x.shape)"
_MASK_BITS = 15  # of an Int16, less its sign
_MAX_THREADS = 1024


class Query(NamedTuple):
    answers: Callable[[Mode], Answers]
    accepts: Callable[[Mode], object]
    needs_strides: bool = True  # which a composed layout lacks. A tensor's are its layout's.


def _has_modes(mode: Mode) -> bool:
    return is_tuple(mode) and len(children(mode)) > 1


def _is_forward(mode: Mode) -> bool:
    return all(leaf.stride >= 0 for leaf in leaves(mode))


def _has_known_strides(mode: Mode) -> bool:
    """A leaf of extent 1 may have any stride."""
    is_known = is_transparent(mode) and is_static(*numbers(mode))
    return is_known and all(leaf.extent > 1 for leaf in leaves(mode))


def _at(mode: Mode, index: int) -> int:
    return int(evaluate(mode, np.array([index]))[0])


def _sizes(mode: Mode) -> list[int]:
    return [int(size(part)) for part in children(mode)]


def _shape_arithmetic(mode: Mode) -> Answers:
    sizes = _sizes(mode)
    divisors = [math.gcd(n, 6) for n in sizes]
    yield "cute.product(x.shape)", size(mode)
    for at, n in enumerate(sizes):
        yield f"{_SIZES}[{at}]", n
        yield f"cute.product_like(x.shape, {as_tuple([1] * len(sizes))})[{at}]", n
        yield f"cute.ceil_div({_SIZES}, {as_tuple([3] * len(sizes))})[{at}]", -(-n // 3)
        yield f"cute.round_up({_SIZES}, (5,))[{at}]", n if at else -(-n // 5) * 5
        yield f"cute.shape_div({_SIZES}, {as_tuple(divisors)})[{at}]", n // divisors[at]


def _profile(mode: Mode) -> str:
    return "1" if isinstance(mode, Leaf) else as_tuple(map(_profile, mode.modes))


def _depth(mode: Mode) -> int:
    return 0 if isinstance(mode, Leaf) else 1 + max(map(_depth, mode.modes))


def _nesting(mode: Mode) -> Answers:
    flat, extents = "cute.flatten_to_tuple(x.shape)", [leaf.extent for leaf in leaves(mode)]
    coarse = as_tuple([1] * len(children(mode)))
    yield "cute.depth(x)", _depth(mode)
    yield f"cute.is_congruent(x, {_profile(mode)})", 1
    yield f"cute.is_congruent(x, {coarse})", _depth(mode) == 1
    yield f"cute.is_weakly_congruent({coarse}, x)", 1
    yield "cute.front(x.shape)", extents[0]
    yield f"{flat}[-1]", extents[-1]
    yield f"cute.size(cute.unflatten({flat}, x.shape), mode=[1])", _sizes(mode)[1]
    yield "cute.size(cute.repeat_like(2, x.shape))", 2 ** len(extents)
    yield "cute.front(cute.transform_leaf(lambda a, b: a + b, x.shape, x.shape))", 2 * extents[0]
    yield "cute.size(cute.tuple_cat(x.shape, 2))", 2 * size(mode)
    yield f"cute.filter_tuple({flat}, f=lambda n: (1, n))[1]", extents[0]


def _leading_dim(mode: Mode) -> Answers:
    parts = children(mode)
    for at, part in enumerate(parts):
        yield f"cute.is_major({at}, x.stride)", leaves(part)[0].stride == 1
    units = [at for at, part in enumerate(parts) if any(x.stride == 1 for x in leaves(part))]
    for found in ("cute.leading_dim(x.shape, x.stride)", "cute.find(x.stride, 1)"):
        yield (f"cute.front({found})", units[0]) if units else (f"{found} is None", 1)


def _increment_coord(mode: Mode) -> Answers:
    """It asks where a carry runs through every mode but the last, and at both ends."""
    carries = math.prod(leaf.extent for leaf in leaves(mode)[:-1]) - 1
    for index in sorted({0, min(carries, size(mode) - 2), size(mode) - 2}):
        for spelled in (index, f"cutlass.Int32({index})"):
            following = f"cute.increment_coord(cute.idx2crd({spelled}, x.shape), x.shape)"
            yield f"cute.crd2idx({following}, cute.make_layout(x.shape))", index + 1


def _nullspace(mode: Mode) -> Answers:
    count, last, below = 1, 0, 1
    for leaf in leaves(mode):
        if not leaf.stride:
            count, last = count * leaf.extent, last + (leaf.extent - 1) * below
        below *= leaf.extent
    yield "cute.size(cute.nullspace(x))", count
    yield f"cute.nullspace(x)({count - 1})", last


def _size_in_bytes(mode: Mode) -> Answers:
    yield "cute.size_in_bytes(cutlass.Int8, x)", cosize(mode)
    yield "cute.size_in_bytes(cutlass.Boolean, x)", -(-cosize(mode) // 8)


def _slice_and_offset(mode: Mode) -> Answers:
    first, *rest = children(mode)
    lasts = [size(part) - 1 for part in rest]
    both = f"cute.slice_and_offset({as_tuple([None, *lasts])}, x)"
    yield f"{both}[0]({size(first) - 1})", _at(first, size(first) - 1)
    yield f"{both}[1]", sum(map(_at, rest, lasts))


def _max_common_vector(mode: Mode) -> Answers:
    first, dense = algebra.merged(mode)[0], f"cute.make_layout({size(mode)})"
    run = first.extent if first.stride == 1 else 1
    yield f"cute.max_common_vector(x, {dense})", run
    yield f"cute.size(cute.max_common_layout(x, {dense}))", run


def _image_mask(mode: Mode) -> Answers:
    parts, lasts = children(mode), [n - 1 for n in _sizes(mode)]
    for at, part in enumerate(parts):
        offset = sum(map(_at, parts, lasts)) - _at(part, lasts[at])
        mask = sum(2 ** (offset + bit) for bit in set(table(part).tolist()))
        yield f"cute.make_layout_image_mask(x, {as_tuple(lasts)}, {at})", mask


def _is_thread_grid(mode: Mode) -> bool:
    is_small = _has_known_strides(mode) and size(mode) <= _MAX_THREADS
    return is_small and is_tuple(mode) and len(children(mode)) == 2 and algebra.is_bijective(mode)


def _layout_tv(mode: Mode) -> Answers:
    """Each thread of the grid `x` takes a block of 2 by 3 values."""
    both, (rows, columns) = "cute.make_layout_tv(x, cute.make_layout((2, 3)))", _sizes(mode)
    yield from ((f"{both}[0][0]", 2 * rows), (f"{both}[0][1]", 3 * columns))
    for index in (1, rows * columns // 2 + 1):
        column, row = divmod(index, rows)
        yield f"{both}[1](({_at(mode, index)}, 3))", 2 * row + 1 + 2 * rows * (3 * column + 1)


def _equality(mode: Mode) -> Answers:
    """The layout against a copy of itself, and against one with longer strides."""
    same = "cute.make_layout(x.shape, stride=x.stride)"
    other = "cute.make_layout(x.shape, stride=cute.transform_leaf(lambda n: n + 1, x.stride))"
    for layout, is_equal in ((same, True), (other, False)):
        yield from ((f"x == {layout}", is_equal), (f"x != {layout}", not is_equal))
    yield "cute.size(cute.make_layout_like(x))", size(mode)


def _basis_strides(mode: Mode) -> Answers:
    rows, columns, *_ = _sizes(mode)
    shape, index = f"{_SIZES}[:2]", rows * columns // 2
    column, row = divmod(index, rows)
    scaled = f"cute.make_layout({shape}, stride=(3 * cute.E(1), cute.E(0) * 2))"
    yield f"cute.make_identity_layout({shape})(cutlass.Int32({index}))[1]", column
    yield f"{scaled}({index})[0]", 2 * column
    yield f"{scaled}(cutlass.Int32({index}))[1]", 3 * row
    yield f"cute.basis_value({scaled}.stride[0])", 3
    yield f"cute.basis_get({scaled}.stride[0], {shape})", columns


QUERIES: dict[Probe, Query] = {
    "shape_arithmetic": Query(_shape_arithmetic, _has_modes, needs_strides=False),
    "nesting": Query(_nesting, lambda x: _has_modes(x) and is_transparent(x), needs_strides=False),
    "increment_coord": Query(_increment_coord, lambda x: size(x) > 1, needs_strides=False),
    "basis_strides": Query(
        _basis_strides, lambda x: _has_modes(x) and min(_sizes(x)[:2]) > 1, needs_strides=False
    ),
    "leading_dim": Query(_leading_dim, lambda x: _has_modes(x) and _has_known_strides(x)),
    "nullspace": Query(_nullspace, lambda x: _has_modes(x) and _has_known_strides(x)),
    "size_in_bytes": Query(_size_in_bytes, _is_forward),
    "slice_and_offset": Query(_slice_and_offset, _has_modes),
    "max_common_vector": Query(_max_common_vector, _has_known_strides),
    "image_mask": Query(
        _image_mask, lambda x: _has_modes(x) and _is_forward(x) and cosize(x) <= _MASK_BITS
    ),
    "equality": Query(_equality, lambda x: all(leaf.extent > 1 for leaf in leaves(x))),
    "layout_tv": Query(_layout_tv, _is_thread_grid),
}
