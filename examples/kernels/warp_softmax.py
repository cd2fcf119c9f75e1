"""A softmax of each row in Warp, in two passes over tiles. The last tile of a row is ragged."""

import numpy as np
import warp as wp

PARAMETERS = {"width": [32, 128], "columns": [100, 300]}
RTOL, ATOL = 1e-5, 0
ROWS, THREADS = 6, 64

wp.set_module_options({"enable_backward": False})


@wp.func
def masked(value: float, column: int, columns: int):
    return wp.where(column < columns, value, -wp.inf)


@wp.func
def weigh(value: float, peak: float):
    return wp.exp(value - peak)


def make_kernel(width):
    @wp.kernel
    def softmax(x: wp.array2d(dtype=float), out: wp.array2d(dtype=float)):
        row = wp.tid()
        columns = x.shape[1]
        peak = float(-wp.inf)
        total = float(0.0)  # noqa: UP018 (in Warp, this makes it a variable)
        for start in range(0, columns, width):
            places = wp.tile_arange(width, dtype=int) + wp.tile_full(width, start, dtype=int)
            values = wp.tile_map(masked, wp.tile_load(x[row], width, start), places, columns)
            new_peak = wp.max(peak, wp.tile_max(values)[0])
            total = total * wp.exp(peak - new_peak)
            total += wp.tile_sum(wp.tile_map(weigh, values, new_peak))[0]
            peak = new_peak
        for first in range(0, columns, width):
            weights = wp.tile_map(weigh, wp.tile_load(x[row], width, first), peak)
            wp.tile_store(out[row], weights * (1.0 / total), first)

    return softmax


def arrays(data, *, columns, **_):
    return data.normal((ROWS, columns), "float32"), data.output((ROWS, columns), "float32")


def launch(x, out, *, width, **_):
    wp.launch_tiled(make_kernel(width), dim=[ROWS], inputs=[x, out], block_dim=THREADS)


def reference(x, out, **_):
    out[...] = np.exp(x) / np.exp(x).sum(1, keepdims=True)
