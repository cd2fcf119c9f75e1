"""Warp: wrong result on the CPU. Exits 0 once that is fixed."""

import tempfile

import numpy as np
import warp as wp

wp.config.kernel_cache_dir = tempfile.mkdtemp()
TM, TN, TP, BLOCKS, THREADS = 2, 16, 32, 1, 1
wp.set_module_options({"enable_backward": False, "block_dim": THREADS})


@wp.kernel
def kernel(a0: wp.array2d(dtype=wp.float32), out0: wp.array2d(dtype=wp.float32)):
    t0 = wp.tile_load(a0, shape=(TM, TP), offset=(0, 0))
    t1 = wp.tile_view(t0, offset=(0, 0), shape=(TM, TN))
    t2 = t1
    t3 = wp.tile_arange(TM, dtype=wp.int32)
    wp.tile_store_indexed(out0, t3, t2, offset=(0, 0), axis=0)


def nonzero(shape, peak, seed):
    rng = np.random.RandomState(seed)
    return rng.randint(1, peak + 1, shape) * rng.choice([-1, 1], shape)


def main():
    a0 = wp.array(nonzero((2, 32), 3, seed=[5, 0]), dtype=wp.float32, device="cpu")
    out0 = wp.full((2, 16), np.nan, dtype=wp.float32, device="cpu")
    wp.launch_tiled(kernel, dim=[BLOCKS], inputs=[a0, out0], block_dim=THREADS, device="cpu")
    np.testing.assert_array_equal(
        out0.numpy(),
        [[-1.0, -3.0, -1.0, -3.0, 3.0, 1.0, -1.0, 2.0, 3.0, 1.0, 3.0, -1.0, -3.0, 2.0, 3.0, -1.0],
        [2.0, -1.0, -1.0, -3.0, -2.0, 3.0, -2.0, 2.0, 2.0, 3.0, -3.0, 3.0, -1.0, 1.0, -3.0, -3.0]]
    )


print("warp-lang", wp.__version__, flush=True)
main()
