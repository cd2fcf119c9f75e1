"""One configuration of `out = a @ b.T`. `GemmCase` is also the corpus format: only add to it."""

import math
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta

from strategies.case import Case, Node

Unit = Literal["wgmma", "tcgen05"]
Factor = Literal["f16", "bf16", "tf32", "i8", "u8", "e4m3", "e5m2", "e2m1"]
Output = Literal["f32", "f16", "bf16", "i32", "i8", "e4m3", "e5m2"]
Major = Literal["k", "mn"]
Loader = Literal["tma", "cp-async", "tiled-copy"]
Swizzle = Literal[16, 32, 64, 128]  # bytes in a row of the atom; 16 is no swizzle
Count = Annotated[int, Meta(ge=1, le=8)]
Trim = Annotated[int, Meta(ge=0, le=255)]

BITS = {"f32": 32, "tf32": 32, "i32": 32, "f16": 16, "bf16": 16, "e2m1": 4}
BITS |= dict.fromkeys(("i8", "u8", "e4m3", "e5m2"), 8)

_INSTRUCTION_BITS = 256  # along K, on both units


class Operand(NamedTuple):
    """A factor as one CTA sees it."""

    name: Literal["a", "b"]
    dtype: Factor
    major: Major
    loader: Loader
    swizzle: Swizzle | None
    rows: int
    depth: int
    sharers: int  # CTAs of the cluster that need the same tile

    @property
    def contiguous(self) -> int:
        return self.depth if self.major == "k" else self.rows

    @property
    def strided(self) -> int:
        return self.rows if self.major == "k" else self.depth

    @property
    def bytes(self) -> int:
        return self.rows * self.depth * BITS[self.dtype] // 8

    @property
    def is_multicast(self) -> bool:
        return self.loader == "tma" and self.sharers > 1


class GemmCase(Node, Case, frozen=True, tag_field="family", tag="gemm"):
    """One GEMM configuration. A field's default is its simplest value."""

    unit: Unit
    m: Literal[64, 128, 256]  # of one instruction
    n: Annotated[int, Meta(ge=8, le=256, multiple_of=8)]
    k_steps: Count = 1  # instructions along a K tile
    ctas: Literal[1, 2] = 1  # that share an instruction
    warpgroups: tuple[Count, Count] = (1, 1)
    repeats: tuple[Count, Count] = (1, 1)  # instructions of one warpgroup along M and N
    a: Factor = "f16"
    b: Factor | None = None  # None: as A
    half_accumulator: bool = False
    out: Output | None = None  # None: as the accumulator
    scales: Literal["e8m0x32", "e8m0x16", "e4m3x16"] | None = None  # dtype and block length
    a_major: Major = "k"
    b_major: Major = "k"
    out_major: Literal["n", "m"] = "n"
    a_loader: Loader = "tma"
    b_loader: Loader = "tma"
    copy_bits: Literal[32, 64, 128] = 128
    a_swizzle: Swizzle | None = None  # None: the helper's choice
    b_swizzle: Swizzle | None = None
    a_source: Literal["smem", "registers", "ldmatrix", "tmem"] = "smem"
    epilogue: Literal["direct", "tma-store", "tma-reduce"] = "direct"
    stages: Count = 1
    cluster: tuple[Count, Count] = (1, 1)  # in tiles, so a pair of CTAs counts once
    clusters: tuple[Count, Count] = (1, 1)
    k_tiles: Count = 1
    batches: Count | None = None  # None: the tensors have rank 2
    trim: tuple[Trim, Trim, Trim] = (0, 0, 0)  # what the last tile lacks along M, N and K
    dynamic_shape: bool = False
    loop: Literal["static", "run-time", "unroll-2", "unrolled"] = "static"
    accumulate_flag: bool = False  # wgmma: the first instruction overwrites, with no zero fill
    in_flight: bool = False  # wgmma: one K tile is still being summed while the next starts
    pipeline: bool = False  # the library's pipeline classes, or else bare mbarriers
    select_stage: bool = False  # one stage's layout comes from `select`, or else from `slice_`
    opt_level: Literal[0, 1, 2, 3] = 3

    @property
    def accumulator(self) -> Output:
        return "i32" if self.a in ("i8", "u8") else "f16" if self.half_accumulator else "f32"

    @property
    def output(self) -> Output:
        return self.out or self.accumulator

    @property
    def threads(self) -> int:
        return 128 * math.prod(self.warpgroups)

    @property
    def tile(self) -> tuple[int, int, int]:
        return (
            self.m * self.warpgroups[0] * self.repeats[0],
            self.n * self.warpgroups[1] * self.repeats[1],
            self.k_steps * _INSTRUCTION_BITS // BITS[self.a],
        )

    @property
    def cta_tile(self) -> tuple[int, int, int]:
        """The part of the output that one CTA holds, and the depth of a K tile."""
        m, n, k = self.tile
        return m // self.ctas, n, k

    @property
    def tiles(self) -> tuple[int, int, int]:
        (m, n), (rows, columns) = self.cluster, self.clusters
        return m * rows, n * columns, self.k_tiles

    @property
    def extents(self) -> tuple[int, int, int]:
        m, n, k = (t * c - cut for t, c, cut in zip(self.tile, self.tiles, self.trim, strict=True))
        return m, n, k

    @property
    def operands(self) -> tuple[Operand, Operand]:
        (m, n, k), (along_m, along_n) = self.tile, self.cluster
        m, n, b = m // self.ctas, n // self.ctas, self.b or self.a
        return (
            Operand("a", self.a, self.a_major, self.a_loader, self.a_swizzle, m, k, along_n),
            Operand("b", b, self.b_major, self.b_loader, self.b_swizzle, n, k, along_m),
        )

    @property
    def matrices(self) -> dict[str, tuple[str, int, int]]:
        """The dtype of each of a, b and out, and the rows and columns of one batch in memory."""
        (m, n, k), b = self.extents, self.b or self.a
        return {
            "a": (self.a, m, k) if self.a_major == "k" else (self.a, k, m),
            "b": (b, n, k) if self.b_major == "k" else (b, k, n),
            "out": (self.output, m, n) if self.out_major == "n" else (self.output, n, m),
        }

    @property
    def has_trip_count(self) -> bool:
        """Whether a launch says how many K tiles to sum."""
        return self.loop in ("run-time", "unroll-2")

    def copy_threads(self, operand: Operand) -> tuple[int, int]:
        """The threads of a tiled copy along the strided and the contiguous axis."""
        vectors = operand.contiguous * BITS[operand.dtype] // self.copy_bits
        across = math.gcd(vectors, self.threads, 32)
        return math.gcd(operand.strided, self.threads // across, 128), across
