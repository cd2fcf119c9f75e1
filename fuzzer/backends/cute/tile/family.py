"""Tile programs for CuTe DSL: what it can express in each mode, and its compiler's options."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

from fuzzer.backends.cute.tile.emitter import emit
from fuzzer.backends.cute.tile.launcher import RUN_TIME_LAYOUTS, TENSOR_ARGUMENTS
from fuzzer.backends.cute.tile.reductions import LOOPED
from fuzzer.backends.cute.tile.releases import LEAST_ARCH, SINCE
from fuzzer.backends.cute.tile.spellings import SPELLINGS, having
from fuzzer.backends.cute.tile.storage import LAYOUTS
from fuzzer.backends.cute.tile.threads import RUNS
from fuzzer.backends.grids import GRIDS
from fuzzer.backends.platform import Mode
from fuzzer.backends.source import Source
from fuzzer.backends.spelling import offers
from fuzzer.backends.tiles import COMMON_OFFERS, RESIZED_FORMS, Tiles
from strategies.swarm import Option
from strategies.tile.ir import walk
from strategies.tile.ir.capabilities import Capabilities
from strategies.tile.ir.kernels import can_move
from strategies.tile.ir.nodes import Call, Load, Program
from strategies.tile.ir.uses import Accepts, Use

_PLAIN_MMA = (("f32", "f32"), ("f16", "f32"), ("f16", "f16"), ("f64", "f64"), ("i8", "i32"))
_TILE_LAYOUTS = tuple(f"tiles-{layout}" for layout in LAYOUTS)
_OPTIONS = (
    Option(("opt-level=0", "opt-level=1", "opt-level=2"), 0.12),
    Option((*RUNS, "split-scalars"), 0.5),
    Option((*RUN_TIME_LAYOUTS, *TENSOR_ARGUMENTS), 0.35),
    Option(("natural-alignment",), 0.1),
    Option(("factors-k-major", "factors-mn-major"), 0.3),
    Option((LOOPED,), 0.8),
    Option(("no-recasts",), 0.04),
    Option(("python-divmod",), 0.1),
    Option(("next-frontend",), 0.05),
)


def _may_be_fast(use: Use) -> bool:
    """Whether the operand is sure to be finite, as the `fastmath` flags let LLVM assume."""
    nodes = walk.expressions(use.program.body) if use.program.real else ()
    is_infinite = any(
        (isinstance(node, Call) and node.op == "infinity")
        or (isinstance(node, Load) and node.padding != "zero")
        for node in nodes
    )
    return bool(SPELLINGS["exp2/fastmath"].accepts(use)) and not is_infinite


_DEVICE = Capabilities(
    offers=offers(SPELLINGS)
    | COMMON_OFFERS
    | dict.fromkeys(RESIZED_FORMS, can_move)
    | {"exp2/fastmath": _may_be_fast},
    dtypes=(
        *("f32", "f16", "bf16", "f64", "i32", "i8", "i16", "i64"),
        *("u32", "u8", "u16", "u64", "bool", "e4m3", "e5m2"),
    ),
    mma=(
        *_PLAIN_MMA,
        *(("bf16", "f32"), ("tf32", "f32"), ("f16", "f32"), ("bf16", "f32")),
        *(("u8", "i32"), ("e4m3", "f32"), ("e5m2", "f16")),
    ),
    extents=(1, 2, 3, 4, 8, 16, 24, 32, 64),
    depths=(128, 256, 512),
    threads=(32, 64, 128, 256),
    blocks=(1, 2, 3, 2, 3, 5, 3, 48),
    tile_bytes=16 * 1024,
    total_bytes=64 * 1024,  # consumer GPUs give a block 99 KiB, and some forms stage a copy
    per_thread=64,
    code_size=768,
    views_alias=True,
    ordered_memory=True,
    special_padding=True,
    options=(
        *_OPTIONS,
        Option(_TILE_LAYOUTS, 0.35),
        Option(("ptxas-O1", "assertions", "line-info"), 0.08),
        Option(("named-barrier", "block-2d", "grid-y", *GRIDS), 0.1),
    ),
)

# The host has no warps, tensor cores, atomics or shared memory, and lacks two math functions.
_DEVICE_ONLY = having(
    *("cbrt", "asinh"),
    *("atomic", "/warp", "/shuffle", "/redux", "ldmatrix", "cp-async", "swizzled"),
    *(
        "/pointer",
        "/exchange",
        "/compare-and-swap",
        "/fastmath",
        "div/full",
        "/arch",
        "/vote",
        "/elected",
    ),
)


def _host_casts(use: Use) -> bool:
    return (use.first.dtype, use.dtype) != ("f64", "f16")


def _host_fuses(name: str) -> Accepts:
    return lambda use: use.dtype != "f16" and SPELLINGS[name].accepts(use)


# Its runtime library cannot round to bf16 or fp8, or from f64 to f16, as its fma of f16 does.
_HOST = replace(
    _DEVICE,
    offers={n: a for n, a in _DEVICE.offers.items() if n not in _DEVICE_ONLY}
    | {"cast": _host_casts}
    | {name: _host_fuses(name) for name in ("add/fma", "mma/universal")},
    dtypes=tuple(dtype for dtype in _DEVICE.dtypes if dtype not in ("bf16", "e4m3", "e5m2")),
    mma=(*_PLAIN_MMA, ("u8", "i32")),
    threads=(4, 32, 128),
    blocks=(1, 2, 3, 2, 5, 12),
    per_thread=32,
    code_size=384,
    options=(*_OPTIONS, Option(tuple(n for n in _TILE_LAYOUTS if "swizzled" not in n), 0.35)),
)


class CuteTiles(Tiles):
    capabilities_by_mode: ClassVar[Mapping[Mode, Capabilities]] = {
        Mode.GPU: _DEVICE,
        Mode.CPU: _HOST,
        Mode.COMPILE: _DEVICE,
    }
    since = SINCE
    least_arch = LEAST_ARCH
    alike: ClassVar[Mapping[str, Sequence[str]]] = {
        **Tiles.alike,
        "sincos": ("sin/sincos", "cos/sincos"),
    }

    def emit_kernel(self, program: Program) -> Source:
        return emit(program, self.platform)
