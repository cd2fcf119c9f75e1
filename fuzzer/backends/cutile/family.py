"""Tile programs for cuTile: what it can express in each mode, and its compiler's options."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

from fuzzer.backends.cutile.emitter import emit
from fuzzer.backends.cutile.releases import LEAST_ARCH, SINCE
from fuzzer.backends.cutile.spellings import SPELLINGS
from fuzzer.backends.grids import GRIDS
from fuzzer.backends.platform import Mode
from fuzzer.backends.source import Source
from fuzzer.backends.spelling import offers
from fuzzer.backends.tiles import COMMON_OFFERS, Tiles
from strategies.swarm import Option
from strategies.tile.ir.capabilities import Capabilities
from strategies.tile.ir.nodes import Program
from strategies.tile.ir.uses import Use

_CAPABILITIES = Capabilities(
    offers=offers(SPELLINGS) | COMMON_OFFERS,
    dtypes=(
        *("f32", "f16", "bf16", "f64", "i32", "i8", "i16", "i64"),
        *("u32", "u8", "u16", "u64", "bool", "e4m3", "e5m2"),
    ),
    mma=(
        ("f16", "f32"),
        ("f32", "f32"),
        ("bf16", "f32"),
        ("tf32", "f32"),
        ("f16", "f16"),
        ("f64", "f64"),
        ("i8", "i32"),
        ("u8", "i32"),
        ("e4m3", "f32"),
        ("e5m2", "f32"),
        ("e4m3", "f16"),
    ),
    extents=(1, 2, 4, 8, 16, 32, 64, 32, 64, 128),
    depths=(128, 256, 512),
    threads=(128,),  # the compiler's choice; this only scales the limits below
    blocks=(*(1, 2, 3, 2, 3, 5, 3) * 2, 48, 48, 288),
    tile_bytes=64 * 1024,
    total_bytes=1024 * 1024,
    per_thread=128,
    code_size=2048,
    unrolled_mma=True,
    ordered_memory=True,
    special_padding=True,
    options=(
        Option(("opt_level=0", "opt_level=1", "opt_level=2"), 0.12),
        Option(("num_ctas=2", "num_ctas=4"), 0.06),
        Option(("occupancy=1", "occupancy=2", "occupancy=4"), 0.08),
        Option(("num_worker_warps=4", "num_worker_warps=8"), 0.08),
        Option(("latency=1", "latency=4", "latency=10"), 0.1),
        Option(("no-tma",), 0.1),
        Option(("wide-indices",), 0.06),
        Option(("grid-y", "grid-reversed", "grid-dependencies", *GRIDS), 0.08),
    ),
)
# The JIT always infers what it can about an array. An export may promise less.
_EXPORT = replace(_CAPABILITIES, options=(*_CAPABILITIES.options, Option(("no-promises",), 0.25)))
# Architectures differ most in how they multiply matrices, and the rest can be tested natively.
_FOREIGN = replace(_CAPABILITIES, product_odds=0.7)


def _moves_one_element(use: Use) -> bool:
    match use.construct:
        case "extract" | "subtile" | "pick":
            return use.type.size == 1
        case "place":
            return use.operands[1].size == 1
    return "insert/function" in use.names  # the plain spelling is a `ct.where`


class CutileTiles(Tiles):
    capabilities_by_mode: ClassVar[Mapping[Mode, Capabilities]] = {
        Mode.GPU: _CAPABILITIES,
        Mode.RETARGET: _FOREIGN,
        Mode.COMPILE: _EXPORT,
    }
    since = SINCE
    least_arch = LEAST_ARCH
    alike: ClassVar[Mapping[str, Sequence[str]]] = {
        **Tiles.alike,
        "gather": ("load/advanced",),
        "scatter": ("store/advanced",),
        "cluster": ("num_ctas=2", "num_ctas=4"),
    }

    def heavy_op(self, use: Use) -> str | None:
        """One name for every `ct.extract` or `ct.insert` of a single element of a large tile.

        The time to compile those grows far faster than the tile, and reaches minutes.
        """
        return "one element" if super().heavy_op(use) and _moves_one_element(use) else None

    def emit_kernel(self, program: Program) -> Source:
        return emit(program, self.platform)
