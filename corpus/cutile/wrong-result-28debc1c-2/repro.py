"""cuTile: wrong result on a GPU. Exits 0 once that is fixed."""

import os

os.environ["CUDA_TILE_CACHE_DIR"] = "off"

import cuda.tile as ct
import cupy as cp
import numpy as np

TM, TN, BLOCKS = 32, 32, 1


@ct.kernel
def kernel(a0, a1, a2, out0):
    t0 = ct.load(a1, (0, 0), (TM, TN))
    t1 = ct.scan(t0, 1, lambda a, b: max(a, b), float("-inf"))
    t2 = ct.load(a0, (0, 0), (TM, TM))
    t3 = ct.load(a2, (0, 0), (TM, TN))
    ct.store(out0, (0, 0), ct.mma(t2, t3, t1))


def nonzero(shape, peak, seed):
    rng = np.random.RandomState(seed)
    return rng.randint(1, peak + 1, shape) * rng.choice([-1, 1], shape)


def main():
    a0_np = nonzero((32, 32), 3, seed=[3, 0]).astype(float)
    a0 = cp.array(a0_np, np.float16)
    a1_np = nonzero((32, 32), 3, seed=[6, 0]).astype(float)
    a1 = cp.array(a1_np, np.float32)
    a2_np = nonzero((32, 32), 3, seed=[3, 0]).astype(float)
    a2 = cp.array(a2_np, np.float16)
    out0 = cp.full((32, 32), np.nan, np.float32)
    ct.launch(cp.cuda.get_current_stream(), (BLOCKS,), kernel, (a0, a1, a2, out0))
    expected = np.maximum.accumulate(a1_np, 1) + a0_np @ a2_np
    np.testing.assert_array_equal(out0.get(), expected)


print("cuda-tile", ct.__version__, flush=True)
main()
