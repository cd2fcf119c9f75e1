"""Tile programs for Warp: what it can express in each mode, and its compiler's options."""

from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar

from fuzzer.backends.platform import Mode
from fuzzer.backends.source import Source
from fuzzer.backends.spelling import offers
from fuzzer.backends.tiles import Tiles
from fuzzer.backends.warp.emitter import SPELLINGS, emit
from fuzzer.backends.warp.releases import SINCE
from fuzzer.backends.warp.skew import LAGGING
from strategies.tile.ir.capabilities import Capabilities, Option
from strategies.tile.ir.nodes import Program

_CPU = Capabilities(
    offers=offers(SPELLINGS),
    dtypes=(
        *("f32", "f16", "bf16", "f64", "i32", "i8", "i16", "i64"),
        *("u32", "u8", "u16", "u64", "bool"),
    ),
    mma=(
        ("f32", "f32"),
        ("f16", "f32"),
        ("bf16", "f32"),
        ("f16", "f16"),
        ("f64", "f64"),
        ("f32", "f64"),
    ),
    extents=(1, 2, 3, 4, 5, 8, 12, 16, 32),
    depths=(64, 100, 256, 512),
    # Each thread count and optimisation level costs a worker a precompiled header of about 4 s.
    threads=(4, 64),
    blocks=(1, 2, 3, 2, 5, 12),
    tile_bytes=16 * 1024,
    total_bytes=90 * 1024,  # consumer GPUs give a block 99 KiB
    per_thread=64,
    code_size=512,
    views_alias=True,
    shared_loads=True,
    options=(
        Option(("optimization_level=0", "optimization_level=3", "debug"), 0.1),
        Option(("max_unroll=0", "max_unroll=2"), 0.12),
        Option(("enable_backward",), 0.05),
        Option(("no-fuse-fp",), 0.04),
        Option(("plain-launch",), 0.06),
        Option(("loads-first",), 0.5),
    ),
)
_DEVICE = replace(
    _CPU,
    threads=(32, 64, 128, 256, 64, 128, 96, 256, 48),
    # The most is more than any GPU has multiprocessors, so that blocks must share them.
    blocks=(*(1, 2, 3, 2, 3, 5, 3) * 2, 48, 48, 288),
    options=(
        Option(("optimization_level=1", "optimization_level=2", "debug"), 0.1),
        *_CPU.options[1:],
        Option(("lineinfo",), 0.03),
        Option(("launch-bounds",), 0.06),
        Option(("max-blocks", "no-grid-stride"), 0.12),
        Option(tuple(LAGGING), 0.8),
        # About a third of these cases have an op that MathDx implements.
        Option(("mathdx",), 0.03),
    ),
)


class WarpTiles(Tiles):
    capabilities_by_mode: ClassVar[Mapping[Mode, Capabilities]] = {
        Mode.GPU: _DEVICE,
        Mode.CPU: _CPU,
        Mode.COMPILE: _DEVICE,
    }
    since = SINCE

    def emit(self, case: Program) -> Source:
        return emit(case, self.platform)

    def features(self, case: Program) -> frozenset[str]:
        """The telling features, less uneven work, which reveals a bug and never makes one."""
        return super().features(case).difference(LAGGING)
