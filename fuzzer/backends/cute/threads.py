"""How the threads of a block divide a tile, and a matrix product, among them."""

import math
from typing import NamedTuple

from fuzzer.backends.cute.launcher import DTYPES
from strategies.ir.types import Type

WARP_SIZE = 32


def share_shape(tile: Type, threads: int) -> list[int]:
    """The shape of what the emitted `share` gives each thread."""
    shape: list[int] = []
    for extent in reversed(tile.shape):
        along = math.gcd(extent, threads)
        shape.insert(0, extent // along)
        threads //= along
    return shape


class TensorCores(NamedTuple):
    op: str
    warps: tuple[int, int, int]  # along M, N and K


def plan_tensor_cores(factor: Type, result: Type, threads: int) -> TensorCores | None:
    """None if no warp-level mma takes this dtype and divides this shape."""
    (m, n), k = result.shape, factor.shape[1]
    step = 16 if factor.dtype != "tf32" and k % 16 == 0 else 8
    if factor.dtype not in ("f16", "bf16", "tf32") or m % 16 or n % 8 or k % step:
        return None
    if factor.dtype == "tf32":
        op = f"MmaTF32Op((16, 8, {step}))"
    else:
        op = f"MmaF16BF16Op({DTYPES[factor.dtype]}, {DTYPES[result.dtype]}, (16, 8, {step}))"
    warps = threads // WARP_SIZE
    down = math.gcd(m // 16, warps)
    return TensorCores(f"cute.nvgpu.warp.{op}", (down, math.gcd(n // 8, warps // down), 1))
