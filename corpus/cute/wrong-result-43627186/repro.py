"""CuTe DSL: wrong result on the CPU. Exits 0 once that is fixed."""

import importlib.metadata

import cutlass
import cutlass.cute as cute
import numpy as np
from cutlass.cute.runtime import from_dlpack

THREADS = 1


@cute.jit
def kernel(out0: cute.Tensor, n0: cutlass.Int32, tid: cutlass.Int32):
    out0[tid, 0] = abs(cutlass.Int32(cutlass.select_(n0 > cutlass.Int32(3), n0, cutlass.Int32(4))) + cutlass.Int32(4))


@cute.jit
def control(out0: cute.Tensor, n0: cutlass.Int32, tid: cutlass.Int32):
    out0[tid, 0] = cutlass.Int32(cutlass.select_(n0 > cutlass.Int32(3), n0, cutlass.Int32(4))) + cutlass.Int32(4)


def check(kernel):
    @cute.jit
    def host(out0: cute.Tensor, n0: cutlass.Int32):
        for tid in range(THREADS):
            kernel(out0, n0, tid)

    n0 = 1
    out0 = np.array([[4]], np.int32)
    args = [from_dlpack(out0, assumed_align=16), n0]
    compiled = cute.compile(host, *args)
    compiled(*args)
    np.testing.assert_array_equal(out0, [[8]])


print("nvidia-cutlass-dsl", importlib.metadata.version("nvidia-cutlass-dsl"), flush=True)
check(control)
print("The control passes.", flush=True)
check(kernel)
