"""Warp: refusal on the CPU. Exits 0 once that is fixed."""

import typing

import warp as wp

wp.set_module_options({"enable_backward": False})
Matrix0 = wp.types.matrix((4, 4), wp.int32)


@wp.func
def helper0(a0: wp.array2d(dtype=Matrix0), tid: wp.int32, s0: typing.Any):
    return a0[tid, 0]


@wp.kernel
def kernel(a0: wp.array2d(dtype=Matrix0), out0: wp.array2d(dtype=Matrix0)):
    tid = wp.tid()
    out0[tid, 0] = helper0(a0, tid, s0=wp.int32(1))


print("warp-lang", wp.__version__, flush=True)
wp.load_module(kernel.module, device="cpu", block_dim=1)
