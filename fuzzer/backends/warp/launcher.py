"""The host code around a Warp kernel: its options, and a launch or a build for an architecture."""

from fuzzer.backends.grids import grid_of
from fuzzer.backends.platform import Mode
from fuzzer.backends.python_text import view_of_buffer
from fuzzer.backends.warp.writer import Writer

CPU_BLOCKS = "wp.config.enable_cpu_blocks = True"

_WRAP = """
def wrap(array, dtype):
    return wp.array(
        ptr=array.{pointer}, dtype=dtype, shape=array.shape, strides=array.strides,
        device="{device}",
    )
"""
# By library: the release from which MathDx can be turned off, and words in the calls that use it.
_MATHDX = {
    "gemm": ("1.12", ("matmul",)),
    "solver": ("1.14", ("cholesky", "solve", "tile_lu")),
    "fft": ("1.14", ("fft",)),
}
_MODULE_OPTIONS = {
    "debug": '"mode": "debug"',
    "no-fuse-fp": '"fuse_fp": False',
    "lineinfo": '"lineinfo": True',
}
_KERNEL_OPTIONS = {"no-grid-stride": "grid_stride=False", "launch-bounds": "launch_bounds=THREADS"}


def decorator(writer: Writer) -> str:
    options = [text for name, text in _KERNEL_OPTIONS.items() if name in writer.program.options]
    return "@wp.kernel" + f"({', '.join(options)})" * bool(options)


def preamble(writer: Writer, code: str) -> str:
    """The constants and options of the module. `code` is the kernel and its functions."""
    program, mode = writer.program, writer.platform.mode
    options = [f'"enable_backward": {"enable_backward" in program.options}']
    if mode is not Mode.CPU and "mathdx" not in program.options:
        options += (
            f'"enable_mathdx_{library}": False'
            for library, (release, words) in _MATHDX.items()
            if writer.platform.has(release) and any(word in code for word in words)
        )
    for option in program.options:
        name, _, value = option.partition("=")
        if value or name in _MODULE_OPTIONS:
            options.append(f'"{name}": {value}' if value else _MODULE_OPTIONS[name])
    # Older releases look for the calling module by its file, and a worker's module has none.
    module = ", module=sys.modules[__name__]" * (not writer.platform.has("1.14"))
    lines = [
        writer.constants(BLOCKS=program.blocks, THREADS=writer.threads),
        f'wp.set_module_options({{{", ".join(options)}, "block_dim": THREADS}}{module})',
    ]
    if mode is Mode.CPU and writer.threads > 1:
        lines.append(CPU_BLOCKS)
    return "\n".join(lines)


def launcher(writer: Writer) -> str:
    program, on_gpu = writer.program, writer.platform.mode is Mode.GPU
    pointer, device = ("data.ptr", "cuda") if on_gpu else ("ctypes.data", "cpu")
    writer.need(_WRAP.format(pointer=pointer, device=device))
    arrays = [f"wrap({view_of_buffer(a)}, {writer.dtypes[a.dtype]})" for a in program.arrays]
    rows = []
    for name, vector in writer.rows.items():
        length = program.sizes(writer.typing.arrays[name].tile)[-1]
        rows.append(f"wrap({name}[..., ::{length}], {vector})")
    blocks = ", ".join(map(str, grid_of(program))) if grid_of(program)[1:] else "BLOCKS"
    grid = f"launch_tiled(kernel, dim=[{blocks}]"
    if "plain-launch" in program.options:
        grid = f"launch(kernel, dim=[{blocks}, THREADS]"
    # With fewer blocks than the grid, each runs the kernel's body several times.
    limit = ", max_blocks=2" * ("max-blocks" in program.options)
    return (
        f"def launch({', '.join(writer.arguments)}):\n"
        f"    inputs = [{', '.join([*arrays, *program.params, *rows])}]\n"
        f'    wp.{grid}, inputs=inputs, block_dim=THREADS, device="{device}"{limit})'
        + "\n    wp.synchronize()"
        * on_gpu
    )


def builder(writer: Writer) -> str:
    arch = int(str(writer.platform.arch).removeprefix("sm_"))
    return (
        "def build():\n"
        "    with tempfile.TemporaryDirectory() as folder:\n"
        "        wp.compile_aot_module("
        f"kernel.module, arch={arch}, module_dir=folder, use_ptx=False)"
    )
