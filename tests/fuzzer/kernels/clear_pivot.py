"""Saves each row, clears one element, and saves it again. Warp races there: warp#2306."""

import warp as wp

PARAMETERS = {"width": [16, 64, 256], "pivot": [0, 5, 15], "threads": [1, 64], "rows": [2, 8]}

wp.set_module_options({"enable_backward": False})


def make_kernel(width):
    @wp.kernel
    def clear(
        x: wp.array2d(dtype=float),
        saved: wp.array2d(dtype=float),
        out: wp.array2d(dtype=float),
        pivot: int,
    ):
        row = wp.tid()
        values = wp.tile_load(x[row], width, storage="shared")
        doubled = values * 2.0
        wp.tile_store(saved[row], doubled)
        values[pivot] = 0.0
        wp.tile_store(out[row], values)

    return clear


def arrays(data, *, rows, width, **_):
    shape = rows, width
    return (
        data.exact(shape, "float32"),
        data.output(shape, "float32"),
        data.output(shape, "float32"),
    )


def launch(x, saved, out, *, rows, width, pivot, threads):
    kernel = make_kernel(width)
    wp.launch_tiled(kernel, dim=[rows], inputs=[x, saved, out, pivot], block_dim=threads)


def reference(x, saved, out, *, pivot, **_):
    saved[...] = 2 * x
    out[...] = x
    out[:, pivot] = 0
