"""CuTe DSL: wrong result on a GPU. Exits 0 once that is fixed."""

import functools
import importlib.metadata
import math

import cupy as cp
import cutlass
import cutlass.cute as cute
import numpy as np

TN, BLOCKS, THREADS = 3, 1, 32


def inside(points, shape):
    """For each coordinate, whether it lies within the shape."""
    mask = cute.make_rmem_tensor(points.shape, cutlass.Boolean)
    for at in range(cute.size(mask)):
        mask[at] = cute.elem_less(points[at], shape)
    return mask


def share(tile, tid):
    """The elements of a tile that one thread handles."""
    threads = ()
    for mode in reversed(tile.shape):
        threads = (math.gcd(cute.size(mode), THREADS // math.prod(threads)), *threads)
    return cute.local_partition(tile, cute.make_layout(threads), tid)


@cute.kernel
def kernel(a0: cute.Tensor, out0: cute.Tensor):
    tid = cute.arch.thread_idx()[0]
    smem = cutlass.memory.SmemAllocator()
    t0 = smem.allocate_tensor(cutlass.Int8, cute.make_layout((1, TN), stride=(TN, 1)), 16)
    if tid < 1:
        share(t0, tid).store(share(cute.local_tile(a0, (1, TN), (0, 0)), tid).load(mask=inside(share(cute.domain_offset((0 * 1, 0 * TN), cute.make_identity_tensor((1, TN))), tid), a0.shape).load(), pass_thru=cute.full(share(t0, tid).shape, cutlass.Int8(0), cutlass.Int8)))
    cute.arch.sync_threads()
    if tid < 1:
        share(cute.local_tile(out0, (1, TN), (0, 0)), tid).store(share(t0, tid).load())
    cute.arch.sync_threads()


@cute.jit
def host(a0: cute.Pointer, out0: cute.Pointer):
    a0 = cute.make_tensor(a0, cute.make_layout((1, 2), stride=(2, 1)))
    out0 = cute.make_tensor(out0, cute.make_layout((1, 3), stride=(3, 1)))
    kernel(a0, out0).launch(grid=(BLOCKS, 1, 1), block=(THREADS, 1, 1))


def pointer(dtype, address=0):
    return cute.runtime.make_ptr(dtype, address, cutlass.AddressSpace.gmem, assumed_align=16)


@functools.cache
def build():
    return cute.compile(host, pointer(cutlass.Int8), pointer(cutlass.Int8))


def launch(a0, out0):
    build()(pointer(cutlass.Int8, a0.data.ptr), pointer(cutlass.Int8, out0.data.ptr))


def cells(array, shape, index):
    """Which elements of a tile lie in the array, and where."""
    axes = [i if np.ndim(i) else i * n + np.arange(n) for i, n in zip(index, shape)]
    inside = [axis < extent for axis, extent in zip(axes, array.shape)]
    return np.ix_(*inside), np.ix_(*(axis[keep] for axis, keep in zip(axes, inside)))


def load(array, shape, index, padding=0):
    tile, (here, there) = np.full(shape, padding, array.dtype), cells(array, shape, index)
    tile[here] = array[there]
    return tile


def reference(a0, out0):
    t0 = load(a0, (1, TN), (0, 0))
    out0[...] = t0


def nonzero(shape, peak, seed):
    rng = np.random.RandomState(seed)
    return rng.randint(1, peak + 1, shape) * rng.choice([-1, 1], shape)


def guarded(x, poison):
    """The array between 16 more rows at each end, which a kernel must leave alone."""
    return np.pad(x, [(16, 16)] + [(0, 0)] * (x.ndim - 1), constant_values=poison)


def main():
    for seed in [0] * 200:
        a0_np = guarded(nonzero((1, 2), 3, seed=[11521, seed]), -91)
        a0 = cp.array(a0_np, np.int8)
        out0_np = guarded(np.full((1, 3), -91), -91)
        out0 = cp.array(out0_np, np.int8)
        launch(*(x[16:-16] for x in (a0, out0)))
        reference(*(x[16:-16] for x in (a0_np, out0_np)))
        np.testing.assert_array_equal(a0.get(), a0_np)
        np.testing.assert_array_equal(out0.get(), out0_np)


print("nvidia-cutlass-dsl", importlib.metadata.version("nvidia-cutlass-dsl"), flush=True)
main()
