"""Triton: wrong result on a GPU. Exits 0 once that is fixed."""

import os
import types

os.environ["TRITON_ALWAYS_COMPILE"] = "1"

import cupy as cp
import numpy as np
import triton
import triton.language as tl

THREADS = 1


def pointer(array, dtype):
    """All that Triton asks of a tensor."""
    return types.SimpleNamespace(dtype=dtype, data_ptr=lambda: array.data.ptr)


@triton.jit
def kernel(out0):
    tid = tl.program_id(0)
    s0 = 1.0
    s1 = (tl.full((), 3.0, tl.float32),)
    s1 = [s0 for s0 in s1]
    tl.store(out0 + tid * 1 + 0, s0)


@triton.jit
def control(out0):
    tid = tl.program_id(0)
    s0 = 1.0
    s1 = (tl.full((), 3.0, tl.float32),)
    tl.store(out0 + tid * 1 + 0, s0)


def check(kernel):
    out0 = cp.array([[1.5]], np.float32)
    kernel[THREADS, 1](pointer(out0, tl.float32))
    np.testing.assert_array_equal(out0.get(), [[1.0]])


print("triton", triton.__version__, flush=True)
check(control)
print("The control passes.", flush=True)
check(kernel)
