"""How the threads of a block divide a tile, a copy and a matrix product among them."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from fuzzer.backends.cute.tile.launcher import DTYPES, promises_alignment
from strategies.tile.ir.nodes import Array, Program
from strategies.tile.ir.types import Type

WARP_SIZE = 32
# By option: how many neighbours in a row go to one thread, where the row has that many.
RUNS = {"split-by-1": 1, "split-by-4": 4, "split-by-8": 8, "split-by-32": 32}


def thread_grid(shape: Sequence[int], threads: int, axes: Iterable[int]) -> list[int]:
    """The number of threads along each axis. Axes that come first in `axes` get the most."""
    grid = [1] * len(shape)
    for axis in axes:
        grid[axis] = math.gcd(shape[axis], threads // math.prod(grid))
    return grid


def fragment_shape(tile: Type, threads: int, run: int = 1) -> tuple[int, ...]:
    """The shape of each thread's fragment, as the functions in `helpers` cut it from the tile."""
    *outer, last = tile.shape
    runs = *outer, last // math.gcd(last, run)
    grid = thread_grid(runs, threads, reversed(range(tile.rank)))
    return tuple(extent // along for extent, along in zip(tile.shape, grid, strict=True))


def vector_axis(program: Program, array: Array, bits: int) -> int | None:
    """The axis along which every tile of the array is made of aligned vectors of this width."""
    width, strides = bits // Type(array.dtype).element.bits, program.strides(array)
    if not (width and array.tile and promises_alignment(program)) or program.is_ragged(array):
        return None
    for axis, extent in reversed(list(enumerate(program.sizes(array.tile)))):
        others = *strides[:axis], *strides[axis + 1 :], array.skip, extent
        if strides[axis] == 1 and all(n % width == 0 for n in others):
            return axis
    return None


class TensorCores(NamedTuple):
    op: str
    warps: tuple[int, int, int]  # along M, N and K
    depth: int


def plan_tensor_cores(factor: Type, result: Type, threads: int) -> TensorCores | None:
    """A plan for a warp-level mma, or None if none takes this dtype and divides this shape."""
    (m, n), k = result.shape[-2:], factor.shape[-1]
    depths = {"f16": (16, 8), "bf16": (16, 8), "tf32": (8, 4), "e4m3": (32, 16), "e5m2": (32, 16)}
    depth = next((d for d in depths.get(factor.dtype, ()) if k % d == 0), None)
    if not depth or m % 16 or n % 8:
        return None
    if factor.dtype == "tf32":
        op = f"MmaTF32Op((16, 8, {depth}))"
    else:
        name = "MmaFP8Op" if factor.element.bits == 8 else "MmaF16BF16Op"
        op = f"{name}({DTYPES[factor.dtype]}, {DTYPES[result.dtype]}, (16, 8, {depth}))"
    down, across = thread_grid((m // 16, n // 8), threads // WARP_SIZE, (0, 1))
    return TensorCores(f"cute.nvgpu.warp.{op}", (down, across, 1), depth)
