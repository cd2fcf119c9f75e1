"""The syntax of a layout case. These classes are also the corpus format: only add to them."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Literal, TypeAlias, TypeVar

import msgspec
from msgspec import Meta

from strategies.case import Case, InvalidCase, Node

N = TypeVar("N", bound=Node)

MAX_RANK = 8
MAX_STEPS = 6  # four operations, one that wraps the layout in a function, one that makes a tensor

Integer = Annotated[int, Meta(ge=-65535, le=65535)]

Op = Literal[
    "slice",
    "dice",
    "get",
    "select",
    "group_modes",
    "flatten",
    "append",
    "prepend",
    "coalesce",
    "filter",
    "filter_zeros",
    "composition",
    "complement",
    "logical_divide",
    "zipped_divide",
    "tiled_divide",
    "flat_divide",
    "logical_product",
    "zipped_product",
    "tiled_product",
    "flat_product",
    "blocked_product",
    "raked_product",
    "tile_to_shape",
    "right_inverse",
    "left_inverse",
    "recast_layout",
    "make_layout_like",
    "local_tile",
    "local_partition",
    "domain_offset",
    "swizzle",
    "gather",
    "tensor",
    "counting_tensor",
    "far_tensor",
]

Probe = Literal[
    "index",  # at a run-time index
    "constant_index",
    "idx2crd",  # at the natural coordinate of an index
    "mode_index",  # with an index for each top-level mode
    "size",  # of the whole and of each mode, and the rank
    "cosize",
    "round_trip",  # through the left inverse
    "load",  # of a whole tensor
    "unused",  # not at all, so that the compiler has to discard it
    # The rest are in `queries.py`.
    "shape_arithmetic",
    "nesting",
    "increment_coord",
    "basis_strides",
    "leading_dim",
    "nullspace",
    "size_in_bytes",
    "slice_and_offset",
    "max_common_vector",
    "image_mask",
    "layout_tv",
    "equality",
]

# Of a tensor in memory. The DSL has Boolean tensors only in registers, and converts fp8 only as
# a vector.
Element = Literal["i32", "u32", "i8", "u8", "i16", "u16", "i64", "u64", "f32", "f16", "bf16", "f64"]


class RunTime(Node, frozen=True, tag="run-time"):
    """An integer argument. The compiler is told only that `divisor` divides it."""

    value: Integer
    divisor: Annotated[int, Meta(ge=1, le=4096)] = 1
    wide: bool = False  # 64 bits


def _nested(atom: object) -> object:
    """The type of trees up to four deep, spelled out so that decoding bounds the depth."""
    tree = atom
    for _ in range(4):
        tree = atom | Annotated[tuple[tree, ...], Meta(min_length=1, max_length=MAX_RANK)]  # type: ignore
    return tree


if TYPE_CHECKING:
    Tree: TypeAlias = "int | RunTime | Plain | tuple[Tree, ...] | None"
    Numbers: TypeAlias = Tree
else:
    Numbers = _nested(Integer | RunTime | None)


class Plain(Node, frozen=True, tag="plain"):
    """A layout with these strides, or a compact one in this order, or else a column-major one."""

    shape: Numbers
    stride: Numbers = None
    order: Numbers = None


if not TYPE_CHECKING:
    Tree = _nested(Integer | RunTime | Plain | None)


class Step(Node, frozen=True):
    """Applies `op` to the result so far. `args` are its other operands, in the DSL's order."""

    op: Op
    args: Annotated[tuple[Tree, ...], Meta(max_length=4)] = ()


class LayoutCase(Node, Case, frozen=True, tag_field="family", tag="layout"):
    start: Plain
    steps: Annotated[tuple[Step, ...], Meta(max_length=MAX_STEPS)]
    probes: Annotated[
        tuple[Probe, ...], Meta(min_length=1, max_length=20)
    ]  # how the result is read
    identity: bool = False  # start from the tensor of the shape's own coordinates
    # The host builds `start`, runs this many steps and passes the result. None leaves it all out.
    on_host: Annotated[int, Meta(ge=0, le=MAX_STEPS)] | None = None
    dtype: Element = "i32"


def check_format(node: N) -> N:
    """The node as it is read back from JSON, or `InvalidCase` if it breaks the format's bounds.

    Building a node checks no bounds, and one that breaks them could not be read back.
    """
    try:
        return msgspec.json.decode(msgspec.json.encode(node), type=type(node))
    except msgspec.ValidationError as error:
        raise InvalidCase(str(error)) from None


def parts(tree: Tree) -> Iterator[Tree]:
    """The tree and everything in it, in the order of the source text."""
    yield tree
    if isinstance(tree, Plain):
        yield from parts(tuple(x for x in (tree.shape, tree.stride, tree.order) if x is not None))
    elif isinstance(tree, tuple):
        for item in tree:
            yield from parts(item)


def operands(case: LayoutCase) -> tuple[Tree, ...]:
    return (case.start, *(arg for step in case.steps for arg in step.args))


def run_time_values(case: LayoutCase) -> list[RunTime]:
    return [part for part in parts(operands(case)) if isinstance(part, RunTime)]
