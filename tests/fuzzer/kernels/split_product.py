"""(high + low) @ b as two products, whose sum cuTile gets wrong for sm_120: cutile-python#113."""

import cuda.tile as ct
import cupy as cp

PARAMETERS = {
    "tm": [16, 32, 64],
    "tk": [128, 256, 512],
    "tn": [16, 32],
    "dtype": ["float16", "bfloat16"],
}
M, N, K = 512, 256, 1024


@ct.kernel
def matmul(high, low, b, out, TM: ct.Constant[int], TK: ct.Constant[int], TN: ct.Constant[int]):
    i, j = ct.bid(0), ct.bid(1)
    zero = ct.zeros((TM, TN), ct.float32)
    total = zero
    for k in range(ct.num_tiles(b, 0, (TK, TN))):
        y = ct.load(b, (k, j), (TK, TN))
        first = ct.mma(ct.load(high, (i, k), (TM, TK)), y, zero)
        second = ct.mma(ct.load(low, (i, k), (TM, TK)), y, zero)
        total = total + (first + second)
    ct.store(out, (i, j), total)


def arrays(data, *, dtype, **_):
    high, low, b = data.exact((M, K), dtype), data.exact((M, K), dtype), data.exact((K, N), dtype)
    return high, low, b, data.output((M, N), "float32")


def launch(high, low, b, out, *, tm, tk, tn, **_):
    stream, grid = cp.cuda.get_current_stream(), (M // tm, N // tn)
    ct.launch(stream, grid, matmul, (high, low, b, out, tm, tk, tn))


def reference(high, low, b, out, **_):
    out[...] = (high + low) @ b
