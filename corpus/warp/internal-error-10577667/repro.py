"""Warp: internal error in a build for sm_90. Exits 0 once that is fixed."""

import tempfile

import warp as wp

TN, THREADS = 1, 32
wp.set_module_options({"enable_backward": False, "block_dim": THREADS})


@wp.kernel
def kernel(a0: wp.array(dtype=wp.float32), out0: wp.array(dtype=wp.float32)):
    for i0 in range(4):
        i1 = wp.int64(0)
        while i1 < wp.int64(1):
            t0 = wp.tile_load(a0, shape=(TN,), offset=(0,))
            t1 = wp.tile_view(t0, offset=(0,), shape=(TN,))
            wp.tile_store(out0, t1, offset=(0,))
            if wp.bool(False):
                break
            i1 += wp.int64(1)


print("warp-lang", wp.__version__, flush=True)
with tempfile.TemporaryDirectory() as folder:
    wp.compile_aot_module(kernel.module, arch=90, module_dir=folder, use_ptx=False)
