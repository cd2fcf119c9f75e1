"""Tile programs for Triton: what it can express on each platform, and its compiler's options."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

from fuzzer.backends.grids import GRIDS
from fuzzer.backends.platform import Mode
from fuzzer.backends.source import Source
from fuzzer.backends.spelling import offers
from fuzzer.backends.tiles import COMMON_OFFERS, RESIZED_FORMS, Tiles
from fuzzer.backends.triton.tile.conditions import CLUSTERS
from fuzzer.backends.triton.tile.kernel import AMD_KEYWORDS, NVIDIA_KEYWORDS, SWIZZLED, emit
from fuzzer.backends.triton.tile.spellings import SPELLINGS
from strategies.swarm import Option
from strategies.tile.ir.capabilities import Capabilities
from strategies.tile.ir.kernels import can_move
from strategies.tile.ir.nodes import Program
from strategies.tile.shrinking.ablation import without_forms

_CAPABILITIES = Capabilities(
    offers=offers(SPELLINGS) | COMMON_OFFERS | dict.fromkeys(RESIZED_FORMS, can_move),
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
        ("e4m3", "f32"),
        ("e5m2", "f32"),
    ),
    extents=(1, 2, 4, 8, 16, 32, 64, 16, 32, 64, 64, 128),
    depths=(256,),
    threads=(128, 32, 64, 256, 128, 128, 128, 128, 256),
    blocks=(*(1, 2, 3, 2, 3, 5, 4) * 2, 48, 288),
    tile_bytes=64 * 1024,
    total_bytes=1024 * 1024,
    per_thread=64,
    code_size=1536,
    unrolled_mma=True,
    ordered_memory=True,
    special_padding=True,
    product_odds=0.15,
    product_sides=(16, 32, 64, 64, 64, 128, 128),  # from sm_90 on, tensor cores take 64 rows
    focus_odds={"indices": 0.18, "running-products": 0.2, "running-reductions": 0.16},
    # Loops and descriptors bring passes into play, whereas a `let` only tries the front end.
    form_odds={
        **{name: 0.06 for name in SPELLINGS if name.startswith("let/")},
        **{name: 0.35 for name in SPELLINGS if name.endswith(("descriptor", "stepped-pointers"))},
        "for/warp-specialized": 0.8,  # few loops can take it
    },
    options=(
        Option(("num_stages=1", "num_stages=2", "num_stages=4", "num_stages=5"), 0.25),
        Option(("ptxas-o0", "ptxas-o1"), 0.04),
        Option(CLUSTERS, 0.05),
        Option(("maxnreg=96", "maxnreg=168"), 0.04),
        Option(("debug",), 0.04),
        Option(("no-fp-fusion",), 0.04),
        # Six launches are then up to six kernels, and as many compiles.
        Option(("specialized",), 0.06),
        Option(("passed-shapes",), 0.25),
        Option(("wide-indices",), 0.08),
        Option(("assumes",), 0.1),
        Option((*GRIDS, SWIZZLED), 0.12),
    ),
)
_ANY_VENDOR = replace(
    _CAPABILITIES,
    options=(
        *_CAPABILITIES.options,
        Option(("waves_per_eu=2",), 0.05),
        Option(("matrix_instr_nonkdim=16", "matrix_instr_nonkdim=32"), 0.12),
        Option(("kpack=2",), 0.1),
    ),
)
# Architectures differ most in how they multiply matrices, and the rest can be tested natively.
_FOREIGN = replace(_CAPABILITIES, product_odds=0.5, focus_odds={"running-products": 0.45})

_RELEASES = {
    "3.7": ["cat/function", "pick/squeeze", "reshape/unsqueeze"],
    "3.8": ["let/expect-zero", "let/aggregate"],
    "3.9": ["load/atomic", "store/atomic"],
}
_BLOCK_POINTERS = ("load/block-pointer", "store/block-pointer")
_WITHOUT_SCATTER = (120, 121)  # their TMA has no such instruction
_WITHOUT_BLOCK_POINTERS = "3.9"
# A table spends no compile on turning these on.
_NO_CURES = (SWIZZLED, "assumes", "specialized", "debug", "maxnreg=96", "waves_per_eu=2")
_NOT_ON_AMD = (*NVIDIA_KEYWORDS, "add/inline-asm", "cbrt", "mma/tf32x3")


class TritonTiles(Tiles):
    capabilities_by_mode: ClassVar[Mapping[Mode, Capabilities]] = {
        Mode.GPU: _CAPABILITIES,
        Mode.RETARGET: _FOREIGN,
        Mode.COMPILE: _ANY_VENDOR,
    }
    since: ClassVar = {name: release for release, names in _RELEASES.items() for name in names}
    least_arch: ClassVar = {
        "e4m3": 89,
        **dict.fromkeys(CLUSTERS, 90),
        **dict.fromkeys(("gather/descriptor", "scatter/descriptor"), 100),
    }
    # Its views change no layout, whereas a gather moves elements between threads.
    alike: ClassVar[Mapping[str, Sequence[str]]] = {
        **Tiles.alike,
        "view": ("transpose", "permute", "reshape", "broadcast"),
        "take": ("subtile", "pick", "slice", "extract"),
        "cluster": CLUSTERS,
        "quotient": ("floordiv", "truncdiv"),
        "remainder": ("mod", "rem"),
        **{
            f"{access} by descriptor": [
                name for name in SPELLINGS if name.startswith(access) and "descriptor" in name
            ]
            for access in ("load", "store", "atomic")
        },
    }

    @property
    def absent(self) -> frozenset[str]:
        platform = self.platform
        names = [*(AMD_KEYWORDS if platform.sm else _NOT_ON_AMD)]
        names += ["tf32"] * (not platform.sm and platform.arch != "gfx942")
        names += ["scatter/descriptor"] * (platform.sm in _WITHOUT_SCATTER)
        return super().absent.union(names, _BLOCK_POINTERS * platform.has(_WITHOUT_BLOCK_POINTERS))

    def settings(self, case: Program) -> Iterator[str]:
        return (name for name in super().settings(case) if name not in _NO_CURES)

    def emit_kernel(self, program: Program) -> Source:
        """A release without block pointers gets plain ones, as its users must write."""
        if self.platform.has(_WITHOUT_BLOCK_POINTERS):
            program = without_forms(program, lambda use: use.names[-1] in _BLOCK_POINTERS)
        return emit(program, self.platform)
