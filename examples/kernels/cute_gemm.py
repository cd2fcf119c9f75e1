"""A CuTe DSL matrix product through shared memory, with one thread for each element of a tile."""

import cutlass
from cutlass import cute
from cutlass.cute.runtime import from_dlpack
from cutlass.utils import SmemAllocator

PARAMETERS = {"tile": [8, 16, 32], "dtype": ["float32", "float16"]}
M, N, K = 100, 76, 90


@cute.kernel
def kernel(a: cute.Tensor, b: cute.Tensor, out: cute.Tensor, TILE: cutlass.Constexpr):
    x, y, _ = cute.arch.thread_idx()
    i, j, _ = cute.arch.block_idx()
    row, column = i * TILE + y, j * TILE + x
    shared, layout = SmemAllocator(), cute.make_layout((TILE, TILE), stride=(TILE, 1))
    left = shared.allocate_tensor(cutlass.Float32, layout)
    right = shared.allocate_tensor(cutlass.Float32, layout)
    total = cutlass.Float32(0)
    for start in range(0, K, TILE):
        left[y, x] = 0.0
        right[y, x] = 0.0
        if row < M and start + x < K:
            left[y, x] = a[row, start + x].to(cutlass.Float32)
        if start + y < K and column < N:
            right[y, x] = b[start + y, column].to(cutlass.Float32)
        cute.arch.sync_threads()  # the tiles are whole
        for k in range(TILE):
            total += left[y, k] * right[k, x]
        cute.arch.sync_threads()  # no thread still reads them
    if row < M and column < N:
        out[row, column] = total


@cute.jit
def matmul(a: cute.Tensor, b: cute.Tensor, out: cute.Tensor, TILE: cutlass.Constexpr):
    grid = cute.ceil_div(M, TILE), cute.ceil_div(N, TILE), 1
    kernel(a, b, out, TILE).launch(grid=grid, block=(TILE, TILE, 1))


def arrays(data, *, dtype, **_):
    return data.exact((M, K), dtype), data.exact((K, N), dtype), data.output((M, N), "float32")


def launch(a, b, out, *, tile, **_):
    matmul(from_dlpack(a), from_dlpack(b), from_dlpack(out), tile)


def reference(a, b, out, **_):
    out[...] = a @ b
