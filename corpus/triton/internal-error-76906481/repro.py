"""Triton: internal error in a build for sm_90. Exits 0 once that is fixed."""

import types

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

TM, TK, TN = 16, 32, 128


@triton.jit
def kernel(a0, a1, out0, TK: tl.constexpr, TM: tl.constexpr, TN: tl.constexpr):
    t0 = tl.full((TM, TN), 0.0, tl.float32)
    t1 = tl.load(a0 + tl.arange(0, TK)[:, None] * 16 + tl.arange(0, TM)[None, :], volatile=True)
    t2 = t1
    t3 = tl.load(a1 + tl.arange(0, TK)[:, None] * 128 + tl.arange(0, TN)[None, :])
    t4 = t3
    t0 = tl.dot(t4.T, t2.T.T, t0.T, input_precision="tf32").T
    tl.store(out0 + tl.arange(0, TM)[:, None] * 128 + tl.arange(0, TN)[None, :], t0)


class NoDevice:
    """A driver that lets the JIT compile with no GPU."""

    get_current_device = get_current_stream = staticmethod(lambda *_: 0)
    get_current_target = staticmethod(lambda: GPUTarget("cuda", 90, 32))


def pointer(dtype, address=0):
    return types.SimpleNamespace(dtype=dtype, data_ptr=lambda: address, ptr_range=lambda: 4096)


def main():
    triton.runtime.driver.set_active(NoDevice())
    kernel.warmup(
        pointer(tl.float32), pointer(tl.float32), pointer(tl.float32), TK, TM, TN, num_ctas=4,
        grid=(1,)
    )


print("triton", triton.__version__, flush=True)
main()
