"""Sums every STEP-th tile of a row. cuTile 1.5.0 raises a KeyError on it: cutile-python#93."""

import cuda.tile as ct
import cupy as cp

PARAMETERS = {"width": [16, 32, 64], "step": [1, 2, 3], "skips": [False, True], "rows": [4, 16]}
COLUMNS = 768

Int = ct.Constant[int]


@ct.kernel
def strided_sum(x, out, WIDTH: Int, STEP: Int, SKIPS: ct.Constant[bool]):
    row = ct.bid(0)
    total = ct.zeros((1, WIDTH), ct.float32)
    due = 0
    for k in range(ct.num_tiles(x, 1, (1, WIDTH))):
        if SKIPS:
            if k >= due:
                total = total + ct.load(x, (row, k), (1, WIDTH))
                due = due + STEP
        elif k % STEP == 0:
            total = total + ct.load(x, (row, k), (1, WIDTH))
    ct.store(out, (row, 0), total)


def arrays(data, *, rows, width, **_):
    return data.exact((rows, COLUMNS), "float32"), data.output((rows, width), "float32")


def launch(x, out, *, rows, width, step, skips):
    ct.launch(cp.cuda.get_current_stream(), (rows,), strided_sum, (x, out, width, step, skips))


def reference(x, out, *, rows, width, step, **_):
    out[...] = x.reshape(rows, -1, width)[:, ::step].sum(1)
