"""Tile programs for Warp: what it can express in each mode, and its compiler's options."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

from msgspec import structs

from fuzzer.backends.family import LOCKSTEP
from fuzzer.backends.grids import GRIDS
from fuzzer.backends.platform import Mode
from fuzzer.backends.source import Source
from fuzzer.backends.spelling import offers
from fuzzer.backends.tiles import COMMON_OFFERS, RESIZED_FORMS, Tiles
from fuzzer.backends.warp.emitter import SPELLINGS, emit
from fuzzer.backends.warp.host_options import mostly_unoptimised
from fuzzer.backends.warp.releases import SINCE
from fuzzer.backends.warp.skew import LAGGING
from strategies.case import InvalidCase
from strategies.swarm import Option
from strategies.tile.ir import walk
from strategies.tile.ir.capabilities import Capabilities
from strategies.tile.ir.kernels import can_move
from strategies.tile.ir.nodes import Call, Program
from strategies.tile.ir.uses import Use

_PER_THREAD = {"iota/threads", "extract/untile", "sum/threads", "sum/scatter", "sum/stack"}


def _can_resize(use: Use) -> bool:
    """Warp builds all of a module for each block size, so no tile may take its shape from that."""
    calls = (expr for expr in walk.expressions(use.program.body) if isinstance(expr, Call))
    return can_move(use) and _PER_THREAD.isdisjoint(f"{call.op}/{call.form}" for call in calls)


_TWO_WARPS = 64
_CPU = Capabilities(
    offers=offers(SPELLINGS) | COMMON_OFFERS | dict.fromkeys(RESIZED_FORMS, _can_resize),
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
        Option(tuple(GRIDS), 0.1),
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
        Mode.CPU: replace(_CPU, options=mostly_unoptimised(_CPU.options)),
        Mode.COMPILE: _DEVICE,
    }
    since = SINCE
    # A write is known by the function of Warp's that makes it, since that is what lacks a barrier.
    alike: ClassVar[Mapping[str, Sequence[str]]] = {
        **Tiles.alike,
        "tile_assign-in-place": (
            *(f"{op}-in-place" for op in ("mul", "div", "floordiv", "mod", "rem", "shl", "shr")),
            *("place-in-place", "place-in-place/view", "place-in-place/slice"),
            "add-in-place/assign",
        ),
        "operator-in-place": (
            *(f"{op}-in-place" for op in ("add", "sub", "and", "or", "xor")),
            *("mul-in-place/augmented", "div-in-place/augmented"),
        ),
        "tile_axpy-in-place": ("add-in-place/axpy", "sub-in-place/axpy"),
        "tile_scatter_masked-in-place": ("insert-in-place/scatter",),
        "atomic-in-place": ("add-in-place/scatter", "add-in-place/elements"),
        "branch": ("if", "break", "continue", "return"),  # `choose` is a call of `where`
        "unpacking": ("parallel", "let/unpacked", "assign/unpacked"),
    }

    def emit_kernel(self, program: Program) -> Source:
        return emit(program, self.platform)

    def features(self, case: Program) -> frozenset[str]:
        """The telling features, less uneven work, which reveals a bug and never makes one."""
        return super().features(case).difference(LAGGING)

    def traits(self, case: Program) -> frozenset[str]:
        return super().traits(case).difference(LAGGING)

    def settle(self, candidate: Program) -> Program:
        """No case is drawn with one thread a block, but a finding moves there if it can."""
        least = min(self.capabilities.threads)
        if self.platform.mode is not Mode.CPU or candidate.threads >= least:
            return super().settle(candidate)
        return structs.replace(super().settle(structs.replace(candidate, threads=least)), threads=1)

    def settings(self, case: Program) -> Iterator[str]:
        if self.platform.mode is not Mode.COMPILE:
            yield LOCKSTEP
        yield from super().settings(case)

    def with_setting(self, case: Program, setting: str) -> Program | None:
        """The case with a setting. Lockstep is one thread on the CPU, and one warp on a GPU."""
        if setting == LOCKSTEP:
            return structs.replace(case, threads=1 if self.platform.mode is Mode.CPU else 32)
        return super().with_setting(case, setting)

    def forms_for_a_gpu(self, case: Program) -> Iterator[Program]:
        """A race needs two warps there, a delay in one, and perhaps an element for each."""
        case = structs.replace(case, threads=max(case.threads, _TWO_WARPS))
        yield case
        wider = (
            structs.replace(case, dims=tuple((dict(case.dims) | {name: _TWO_WARPS}).items()))
            for name, extent in case.dims
            if extent < _TWO_WARPS
        )
        for form in (case, *wider):
            with contextlib.suppress(InvalidCase):
                yield from self.uneven_forms(self.settle(form))

    def uneven_forms(self, case: Program) -> Iterator[Program]:
        if self.platform.mode.on_gpu:
            others = tuple(option for option in case.options if option not in LAGGING)
            for skew in LAGGING:
                is_own = skew in case.options
                yield case if is_own else structs.replace(case, options=(*others, skew))
