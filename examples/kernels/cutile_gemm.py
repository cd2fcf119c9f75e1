"""A cuTile matrix product, on sizes that no tile divides."""

import cuda.tile as ct
import cupy as cp

PARAMETERS = {"tm": [32, 64], "tn": [32, 64], "tk": [32, 64], "dtype": ["float16", "float32"]}
M, N, K = 200, 136, 168


@ct.kernel
def matmul(a, b, out, TM: ct.Constant[int], TN: ct.Constant[int], TK: ct.Constant[int]):
    i, j = ct.bid(0), ct.bid(1)
    total = ct.zeros((TM, TN), ct.float32)
    for k in range(ct.num_tiles(a, 1, (TM, TK))):
        x = ct.load(a, (i, k), (TM, TK), padding_mode=ct.PaddingMode.ZERO)
        y = ct.load(b, (k, j), (TK, TN), padding_mode=ct.PaddingMode.ZERO)
        total = ct.mma(x, y, total)
    ct.store(out, (i, j), total)


def arrays(data, *, dtype, **_):
    return data.exact((M, K), dtype), data.exact((K, N), dtype), data.output((M, N), "float32")


def launch(a, b, out, *, tm, tn, tk, **_):
    grid = ct.cdiv(M, tm), ct.cdiv(N, tn)
    ct.launch(cp.cuda.get_current_stream(), grid, matmul, (a, b, out, tm, tn, tk))


def reference(a, b, out, **_):
    out[...] = a @ b
