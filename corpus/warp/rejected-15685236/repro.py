"""Warp, cpu mode: rejected. Exits 0 once it is accepted."""

import faulthandler
import importlib.metadata
import sys
import typing
import numpy as np
import warp as wp

THREADS = 1
wp.set_module_options({"enable_backward": False})

Matrix0 = wp.types.matrix((4, 4), wp.int32)

@wp.func
def helper0(a0: wp.array2d(dtype=Matrix0), tid: wp.int32, s0: typing.Any):
    return a0[tid, 0]

@wp.kernel
def kernel(a0: wp.array2d(dtype=Matrix0), out0: wp.array2d(dtype=Matrix0)):
    tid = wp.tid()
    out0[tid, 0] = helper0(a0, tid, s0=wp.int32(1))

def wrap(array, dtype, grad=None):
    pointer, shape = (array.ctypes.data, array.shape[:2])
    return wp.array(ptr=pointer, dtype=dtype, shape=shape, device="cpu", grad=grad)

def launch(a0, out0):
    a0 = wrap(a0, Matrix0)
    out0 = wrap(out0, Matrix0)
    wp.launch(kernel, THREADS, [a0, out0], device="cpu", block_dim=1)

def reference(a0, out0):
    out0[:] = [[[9, -1, 1, -8, -4, 8, 5, 8, 3, 1, -3, 4, 8, -1, -3, 4]]]

def guarded(x, poison):
    return np.pad(x, [(16, 16)] + [(0, 0)] * (x.ndim - 1), constant_values=poison)

def data(shape, peak, *seed):
    random = np.random.RandomState(seed)
    return random.randint(1, peak + 1, shape) * random.choice([-1, 1], shape)

def verify(name, expected, actual, bound=0):
    wrong = ~np.isclose(actual, expected, rtol=0, atol=bound, equal_nan=True)
    wrong |= (actual != expected) & (actual.dtype.kind != "f")
    if wrong.any():
        print(name, "at", (np.argwhere(wrong) - [16, 0, 0][: wrong.ndim])[:8].tolist())
        print("expected", expected[wrong][:8], "\nactual  ", actual[wrong][:8])
        sys.exit("wrong result")

def main():
    for seed in [0]:
        a0 = guarded(data((1, 1, 16), 9, 4903, seed), -91)
        out0 = guarded(data((1, 1, 16), 5, 3, seed), -91)
        actual = [a0.astype(np.int32), out0.astype(np.int32)]
        launch(*(x[16:-16] for x in actual))
        reference(*(x[16:-16] for x in (a0, out0)))
        verify("a0", a0, actual[0])
        verify("out0", out0, actual[1])
    print("every value is as expected")

if __name__ == "__main__":
    installed = {d.name: d.version for d in importlib.metadata.distributions()}
    print(*(f"{n} {installed[n]}" for n in ["warp-lang"] if n in installed), flush=True)
    faulthandler.enable()
    sys.excepthook = sys.__excepthook__
    main()
