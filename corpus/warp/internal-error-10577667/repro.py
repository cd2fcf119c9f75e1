"""Warp, compile mode: internal error. Exits 0 once that is fixed."""

import faulthandler
import importlib.metadata
import pathlib
import runpy
import sys
import tempfile
import warp as wp

TK, BLOCKS, THREADS = 1, 1, 32
wp.set_module_options({"enable_backward": False, "block_dim": THREADS})

@wp.kernel
def kernel(a0: wp.array(dtype=wp.float32), out0: wp.array(dtype=wp.float32)):
    for i0 in range(4):
        i1 = wp.int64(0)
        while i1 < wp.int64(1):
            t0 = wp.tile_load(a0, shape=(TK,), offset=(0,))
            t1 = wp.tile_view(t0, offset=(0,), shape=(TK,))
            wp.tile_store(out0, t1, offset=(0,))
            if wp.bool(False):
                break
            i1 += wp.int64(1)

def build():
    with tempfile.TemporaryDirectory() as folder:
        wp.compile_aot_module(kernel.module, arch=90, module_dir=folder, use_ptx=False)

def main():
    print("expected: it compiles for sm_90", flush=True)
    build()
    print("actual: it does")

# The control is the text above with these edits: option max_unroll=0.
EDITS = [
    ("wp.set_module_options({\"enable_backward\": False, \"block_dim\": THREADS})\n",
     "wp.set_module_options({\"enable_backward\": False, \"max_unroll\": 0, \"block_dim\": THREADS})\n"),
]

def control():
    text = pathlib.Path(__file__).read_text().partition("# The control")[0]
    for old, new in EDITS:
        text = text.replace(old, new)
    print("the control, option max_unroll=0:", flush=True)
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
    faulthandler.enable()
    sys.excepthook = sys.__excepthook__
    control()
    main()
