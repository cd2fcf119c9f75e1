"""How often the `layout` family makes each choice.

A float is a probability. A tuple is drawn from evenly, so a value that it repeats is likelier, and
shrinking tends to its first. The values are judgement, and not measurements: a comment says what
one buys or costs.
"""

from typing import NamedTuple

from fuzzer.backends.cute.layout.nodes import Op, Probe
from fuzzer.backends.cute.layout.queries import QUERIES


class Frequency(NamedTuple):
    """How often a swarm feature occurs, in the order that `Swarm.sometimes` takes."""

    rate: float  # that it is used at each place, in a case that enables it
    odds: float = 0.5  # that a case enables it


# The chain.
ATTEMPTS = 6  # at a step, before the chain goes without it
LENGTHS = (1, 2, 2, 3, 3, 4)  # two steps can interact, and each further one lengthens a repro
START_SIZES = (64, 512, 4096)  # small starts leave room for products, and large ones for divides
IDENTITY_ODDS = 0.08  # an identity tensor takes only some of the operations
IDENTITY_SIZE = 4096  # as large as any other start
OP_ODDS = 0.6  # a case goes without some operations, so that the rare ones meet
# Kernels are mostly made of these. The many divides and products add up to as much.
OPS: dict[Op, int] = {
    "slice": 5,
    "composition": 4,
    "local_tile": 4,
    "tile_to_shape": 3,
    "coalesce": 2,
    "complement": 2,
    "local_partition": 2,
    "logical_divide": 2,
    "zipped_divide": 2,
    "recast_layout": 2,
}
OTHER_OP = 1

# What may wrap the result before each step, in the order of trial. Each wrapper rules out some
# later operations. A tensor is the likeliest, since only it allows the operations on tensors.
WRAPPERS: dict[Op, Frequency] = {
    "swizzle": Frequency(0.7, odds=0.35),
    "gather": Frequency(0.5, odds=0.08),
    "tensor": Frequency(0.3, odds=0.6),
    "far_tensor": Frequency(0.5, odds=0.08),
    "counting_tensor": Frequency(0.4, odds=0.1),
}

# Every operation on a tensor must keep its dtype, and most of them rebuild it in Python.
TYPED_TENSOR_ODDS = 0.8  # otherwise it holds i32, whose many values best show a misplaced read

# How the result is read.
PROBE_ODDS: dict[Probe, float] = {
    **dict.fromkeys(QUERIES, 0.3),  # each is several lines to compile
    **dict.fromkeys(
        ("image_mask", "layout_tv", "leading_dim", "nullspace", "nesting"), 0.7
    ),  # few results can take these
    **dict.fromkeys(("index", "size"), 1),  # these check the function and its domain
}
OTHER_PROBE_ODDS = 0.5  # each probe adds an output, and code to compile
UNUSED_ODDS = 0.2  # an unused result displaces every probe, so no wrong value can show
KERNEL_ARGUMENT_ODDS = 0.25  # the steps that the host takes are not tested in the kernel

# Run-time numbers. They keep the compiler from folding a step, but the DSL refuses products and
# inverses of them. So about half of the cases go without each kind.
RUN_TIME_ODDS = 0.5
RUN_TIME_RATE = 0.5  # mixes known and unknown numbers in one layout
RUN_TIME_INDEX_RATE = 0.7  # an index moves the offset, and leaves the layout static
RUN_TIME_TARGET_RATE = 0.7  # of the shape that `tile_to_shape` fills
# In a tiler that is a layout. Run-time compositions multiply the leaves, which are limited.
RUN_TIME_TILER_EXTENT_RATE = 0.3
RUN_TIME_TILER_STRIDE_RATE = 0.15
ASSUME = Frequency(0.6, odds=0.3)  # a known divisor lets the compiler simplify
INT64 = Frequency(0.5, odds=0.2)  # mixes widths in an algebra that is otherwise 32-bit

# Shapes.
RANKS = (2, 0, 2, 1, 2, 3)  # mostly matrices; 0 is a bare integer
POWERS = (2, 4, 8, 2, 4, 8, 16, 32, 64)  # small extents leave room for more leaves
OTHER_EXTENTS = (3, 5, 6, 7, 10, 12, 24, 48, 96)
ODD_EXTENT = Frequency(0.5)  # these need true division, but meet fewer divisibility conditions
EXTENT_1 = Frequency(0.25, odds=0.3)  # tests simplification, but has no stride to get wrong
NESTED_RATE = 0.15  # for each level that is left, so that deep nesting is rarer
NESTED_RANKS = (2, 2, 2, 3, 1)  # pairs nest with the fewest leaves

# Strides. A compact layout suits every operation, and each irregularity rules out some.
DEFAULT_STRIDES = 0.15  # column-major strides coalesce to one leaf, which tests little
ORDERED = Frequency(0.5, odds=0.3)  # tests `make_ordered_layout`, but is always compact
PADDED = Frequency(0.4, odds=0.4)  # a gap keeps leaves from merging
STRIDE_0 = Frequency(0.3, odds=0.25)  # a broadcast has no inverse
OVERLAPPING = Frequency(0.4, odds=0.1)  # CuTe defines no complement or inverse of these
NEGATIVE_STRIDE = Frequency(0.4, odds=0.07)  # no inverse, and offsets may fall outside the memory

# Tilers.
RAGGED = Frequency(0.5, odds=0.4)  # a tile that does not divide its mode reaches past the end
LAYOUT_TILER = Frequency(0.6)  # a layout can skip and reorder indices, and a number cannot
NESTED_TILER_RATE = 0.6  # high, since only a tiler of three or more factors can be nested
LONG_TILER_ODDS = 0.8  # otherwise a tiler with more modes than its layout is wrapped in one mode
TILER_BY_MODE = 0.7  # a tuple tiles each mode apart, and anything else tiles the whole
INNER_TILER_BY_MODE = 0.3  # lower, since each tiled mode adds leaves
SHORT_TILER = 0.25  # tests that the last modes pass through, and leaves them untiled
SKIPPED_MODE = 0.15  # the same for one mode, which gets None
PRODUCT_BY_MODE = 0.4  # the same choice as TILER_BY_MODE, for `logical_product`

# Coordinates and profiles.
BY_INNER_MODE = 0.4  # otherwise one entry stands for a nested mode, and the DSL must split it
OPEN_MODE = 0.5  # a slice needs an open mode for its result, and a fixed one for its offset
OPEN_TILE_INDEX = 0.25  # `local_tile` then keeps all the tiles along that mode, and adds no offset
PROJECTION = 0.2  # `local_tile` gets one more mode, which its projection must drop
COALESCE_BY_PROFILE = 0.5  # tests both signatures alike
DEEPER_PATH = 0.5  # that `get` goes on into a nested mode

# The operands of single operations. Those that enlarge a layout stay small, as its size is limited.
SMALL_RANKS = (0, 0, 2)  # of a layout that is appended, or that repeats one mode
APPENDED_SIZE = 8
PATTERN_SIZE = 32  # of the layout that repeats another in a product
MODE_PATTERN_SIZE = 4  # the same for one mode, since all of these multiply
EXTRA_MODES = (0, 0, 1)  # that `tile_to_shape` must add to its block
BLOCK_COUNTS = (1, 2, 2, 3, 4)  # along each mode in `tile_to_shape`
COMPLEMENT_OF_MULTIPLE = 0.7  # otherwise the target is unrelated to the cosize, and may be below it
NEW_BITS = (16, 8, 32, 64, 4)  # with OLD_BITS, these let a recast widen, narrow or keep an element
OLD_BITS = (8, 16, 32)

# Swizzles lean to those of shared memory: 1 to 3 bits, a base of 3 or 4 and a shift of 3.
SWIZZLE_BITS = (1, 2, 3, 3, 2, 0)
SWIZZLE_BASES = (0, 1, 2, 3, 3, 4, 4)
SWIZZLE_SHIFTS = (3, 3, 3, 1, 2, 4, 5)
NEGATIVE_SHIFT = 0.1
OFFSET = Frequency(0.7, odds=0.25)  # tests that each step carries a wrapper's offset along
OFFSETS = (1, 3, 8, 16, 64, 1024)  # some are aligned and some are not
# A far tensor's batch stride, in units of 2**20, and its batch. Large ones pass 32 bits together.
FAR_GAPS = (1, 3, 2048, 4096)
FAR_BATCHES = (1, 2048, 4095)
