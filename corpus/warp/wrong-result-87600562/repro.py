"""Warp, cpu mode: wrong result. Exits 0 once that is fixed."""

import importlib.metadata
import pathlib
import runpy
import sys
import tempfile
import numpy as np
import warp as wp

TM, TK, TN, BLOCKS, THREADS = 2, 32, 16, 1, 4
wp.set_module_options({"enable_backward": False, "block_dim": THREADS})
wp.config.enable_cpu_blocks = True

def wrap(array, dtype):
    return wp.array(
        ptr=array.ctypes.data, dtype=dtype, shape=array.shape, strides=array.strides,
        device="cpu",
    )

@wp.kernel
def kernel(a0: wp.array2d(dtype=wp.float32), out0: wp.array2d(dtype=wp.float32)):
    t0 = wp.tile_load(a0, shape=(TM, TK), offset=(0, 0))
    t1 = wp.tile_view(t0, offset=(0, 0), shape=(TM, TN))
    t2 = t1
    t3 = wp.tile_arange(TM, dtype=wp.int32)
    wp.tile_store_indexed(out0, t3, t2, offset=(0, 0), axis=0)

def launch(a0, out0):
    inputs = [wrap(a0, wp.float32), wrap(out0, wp.float32)]
    wp.launch_tiled(kernel, dim=[BLOCKS], inputs=inputs, block_dim=THREADS, device="cpu")

def window(array, shape, index):
    return array[tuple(slice(i * n, (i + 1) * n) for i, n in zip(index, shape))]

def cells(array, shape, index):
    """Which elements of a tile lie in the array, and where."""
    axes = [i if np.ndim(i) else i * n + np.arange(n) for i, n in zip(index, shape)]
    inside = [axis < extent for axis, extent in zip(axes, array.shape)]
    return np.ix_(*inside), np.ix_(*(axis[keep] for axis, keep in zip(axes, inside)))

def store(array, index, tile):
    here, there = cells(array, tile.shape, index)
    array[there] = tile[here]

def reference(a0, out0):
    for bid in range(BLOCKS):
        t0 = window(a0, (TM, TK), (0, 0)).copy()
        t1 = window(t0, (TM, TN), (0, 0))
        t2 = t1.copy()
        t3 = 0 + 1 * np.arange(TM)
        store(out0, (t3, 0), t2)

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
        a0 = guarded(data((2, 32), 3, 5, seed) / 1.0, np.nan)
        out0 = guarded(np.full((2, 16), np.nan), np.nan)
        actual = [a0.astype(np.float32), out0.astype(np.float32)]
        launch(*(x[16:-16] for x in actual))
        reference(*(x[16:-16] for x in (a0, out0)))
        verify("a0", a0, actual[0])
        verify("out0", out0, actual[1])
    print("every value is as expected")

# The control is the text above with these edits: TM 1.
EDITS = [
    ("TM, TK, TN, BLOCKS, THREADS = 2, 32, 16, 1, 4\n",
     "TM, TK, TN, BLOCKS, THREADS = 1, 32, 16, 1, 4\n"),
    ("        a0 = guarded(data((2, 32), 3, 5, seed) / 1.0, np.nan)\n",
     "        a0 = guarded(data((1, 32), 3, 5, seed) / 1.0, np.nan)\n"),
    ("        out0 = guarded(np.full((2, 16), np.nan), np.nan)\n",
     "        out0 = guarded(np.full((1, 16), np.nan), np.nan)\n"),
]

def control():
    text = pathlib.Path(__file__).read_text().partition("# The control")[0]
    for old, new in EDITS:
        text = text.replace(old, new)
    print("the control, TM 1:", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        pathlib.Path(folder, "control.py").write_text(text + "main()")
        try:
            runpy.run_path(folder + "/control.py", run_name="control")
        except (Exception, SystemExit) as error:
            print("the control fails too:", repr(error))
    print("the failing case:", flush=True)

if __name__ == "__main__":
    installed = {d.name: d.version for d in importlib.metadata.distributions()}
    print(*(f"{n} {installed[n]}" for n in ["warp-lang"] if n in installed), flush=True)
    control()
    main()
