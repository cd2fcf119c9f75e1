"""How Warp writes the ops on tiles of aggregates."""

import re

from fuzzer.backends.warp.scalar.spellings import TEMPLATES

BARRIER = """
@wp.func_native("WP_TILE_SYNC();")
def barrier(): ...
"""
LARGER = """
@wp.func
def {{name}}(a: {0}, b: {0}):
    return wp.max(a, b)
"""

LOAD_KEYWORDS: dict[str | None, str] = {
    "shared": ', storage="shared"',
    "unchecked": ", bounds_check=False",
}

# `{T}` is the result's element, and `{own}` the thread's own part of the operand.
TILE_TEMPLATES = {
    "zero": "wp.tile_zeros({shape}, dtype={T})",
    "zero/shared": 'wp.tile_zeros({shape}, dtype={T}, storage="shared")',
    "tile-full": "wp.tile_full({shape}, {0}, dtype={T})",
    "tile-full/shared": 'wp.tile_full({shape}, {0}, dtype={T}, storage="shared")',
    "tile-full/from-thread": "wp.tile_from_thread({shape}, {0}, thread_idx=THREADS - 1)",
    "tile-sum": "wp.tile_extract(wp.tile_sum({0}), 0)",
    "tile-sum/reduced": "wp.tile_extract(wp.tile_reduce(wp.add, {0}), 0)",
    "tile-max": "wp.tile_reduce(wp.max, {0})[0]",
    "tile-max/function": "wp.tile_reduce({larger}, {0})[0]",
    "tile-dot": "wp.tile_dot({0}, {1})[0]",
    "row-sums": "wp.tile_sum({0}, axis=1)",
    "column-sums": "wp.tile_sum({0}, axis=0)",
    "tile-transpose": "wp.tile_transpose({0})",
    "tile-reshape": "wp.tile_reshape({0}, {shape})",
    "tile-row": "wp.tile_view({0}, ({last},))",
    "tile-broadcast": "wp.tile_broadcast({0}, {shape})",
    "to-components": "wp.tile({own})",
    "from-components": "wp.tile({own}, preserve_type=True)",
    "whole": "wp.tile_view({0}, {origin}, {shape})",  # the emitter's own op
}

# By op, the built-in that `tile_map` can be given. It takes none with three operands.
FUNCTIONS = {
    **{
        name.removesuffix("/function"): call[1]
        for name, template in TEMPLATES.items()
        if (call := re.fullmatch(r"(wp\.\w+)\(\{0\}(, \{1\})?\)", template))
    },
    **dict.fromkeys(("scale", "matvec", "vecmat", "matmul", "quat-mul"), "wp.mul"),
    "scale-down": "wp.div",
}
