"""The result of a chain so far, and which steps and probes apply to it."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from fuzzer.backends.cute.layout import algebra
from fuzzer.backends.cute.layout.modes import (
    Indices,
    Mode,
    evaluate,
    is_static,
    is_tuple,
    leaves,
    numbers,
    size,
)
from fuzzer.backends.cute.layout.nodes import Element, Op, Probe
from fuzzer.backends.cute.layout.queries import QUERIES
from strategies.dtypes import DTYPES

MAX_LOAD = 64  # elements, since a load is unrolled

TENSOR_ONLY = frozenset({"local_tile", "local_partition", "domain_offset"})
WRAPPERS = frozenset({"swizzle", "gather", "tensor", "counting_tensor", "far_tensor"})
DIVIDES = frozenset({"logical_divide", "zipped_divide", "tiled_divide", "flat_divide"})
# Which ops take a tensor or a composed layout follows the DSL's signatures and its refusals.
_ANYWHERE = DIVIDES | {"slice", "group_modes", "coalesce", "composition"}
_ON_TENSORS = _ANYWHERE | TENSOR_ONLY | {"flatten", "filter", "filter_zeros"}
_NOT_COMPOSED = frozenset(
    {"flatten", "filter_zeros", "complement", "right_inverse", "left_inverse", "make_layout_like"}
    | {"swizzle", "gather", "counting_tensor", "far_tensor", "domain_offset"}
)


class Swizzle(NamedTuple):
    bits: int
    base: int
    shift: int

    def __call__(self, offsets: Indices) -> Indices:
        mask = (2**self.bits - 1) << self.base
        if self.shift >= 0:
            flips: Indices = (offsets >> self.shift) & mask
        else:
            flips = (offsets & mask) << -self.shift
        return offsets ^ flips


@dataclass(frozen=True)
class View:
    """A layout or a tensor: index `i` gives `then(offset + mode(i))`."""

    mode: Mode
    offset: int = 0
    then: Swizzle | Mode | None = None
    kind: Literal["layout", "tensor", "counting_tensor", "identity"] = "layout"

    def __call__(self, indices: Indices) -> Indices:
        offsets = int(self.offset) + evaluate(self.mode, indices)
        if self.then is None:
            return offsets
        return (
            self.then(offsets) if isinstance(self.then, Swizzle) else evaluate(self.then, offsets)
        )

    def accepts(self, op: Op) -> bool:
        if self.then is not None and op in _NOT_COMPOSED:
            return False
        return op not in TENSOR_ONLY if self.kind == "layout" else op in _ON_TENSORS


def can_hold(view: View, dtype: Element) -> bool:
    """Whether the result can have elements of this dtype."""
    # An unsigned tensor is recast to restore the sign that its pointer lost (corpus entry
    # wrong-result-25910ba4), and `recast_tensor` would drop a swizzle.
    is_recast = view.then is None or not DTYPES[dtype].is_unsigned
    return dtype == "i32" or (view.kind == "tensor" and is_recast)


def can_probe(view: View, probe: Probe) -> bool:
    is_plain = view.kind == "layout" and view.then is None
    if query := QUERIES.get(probe):
        has_strides = view.then is None and view.kind != "identity"
        return (has_strides or not query.needs_strides) and bool(query.accepts(view.mode))
    match probe:
        case "mode_index":
            return is_tuple(view.mode)
        case "cosize":
            return is_plain and all(leaf.stride >= 0 for leaf in leaves(view.mode))
        case "round_trip":
            return is_plain and is_static(*numbers(view.mode)) and algebra.is_injective(view.mode)
        case "load":
            count = size(view.mode)
            return (
                view.kind == "tensor" and not view.then and is_static(count) and count <= MAX_LOAD
            )
    return True
