"""Spells a staging case: each helper's call, and the facts that its layout must bear out.

The helpers choose an atom by heuristics, so nothing is asked that depends on their choice.
"""

from fuzzer.backends.cute.gemm.spelling import block
from fuzzer.backends.cute.staging.case import ELEMENTS, Buffer, StagingCase
from fuzzer.backends.cute.tile.launcher import address_space
from fuzzer.backends.platform import Mode, Platform
from fuzzer.backends.source import Source

_MEASURE = '''\
def measure(out, staged, tile, stages, along):
    """Each element of `out` is 1 if the layout is a compact one of the tile and its stages."""
    layout = staged.outer
    rows, columns = cute.size(tile[0]), cute.size(tile[1])
    out[0] = int(cute.size(layout, mode=[0]) == rows)
    out[1] = int(cute.size(layout, mode=[1]) == columns)
    out[2] = int(cute.size(layout, mode=[2]) == stages)
    out[3] = int(cute.cosize(layout) == rows * columns * stages)
    out[4] = int(layout((along, 1 - along, 0)) == 1)
    out[5] = int(layout((0, 0, stages - 1)) == rows * columns * (stages - 1))'''
FACTS = 6


def _tile(buffer: Buffer, dtype: str, order: str) -> str:
    if not buffer.advised:
        return str(buffer.shape)
    cta = (*buffer.shape, 64)
    if buffer.helper == "hopper-epi":
        return f"hopper_helpers.compute_tile_shape_or_override({cta}, {dtype})"
    return f"blackwell_helpers.compute_epilogue_tile_shape({cta}, False, {order}, {dtype})"


def helper_of(buffer: Buffer) -> str:
    module, _, part = buffer.helper.partition("-")
    return f"{module}_helpers.make_smem_layout" + f"_{part}" * (part != "operand")


def _statements(buffer: Buffer, out: str) -> list[str]:
    dtype, stages = f"cutlass.{ELEMENTS[buffer.dtype].spelling}", buffer.stages
    order = f"LayoutEnum.{'COL' if buffer.column_major else 'ROW'}_MAJOR"
    major = f"OperandMajorMode.{'MN' if buffer.column_major else 'K'}"
    call = {
        "epi": f"({dtype}, {order}, tile, {stages})",
        "a": f"({order}, (tile[0], 64, tile[1]), {dtype}, {stages})",
        "b": f"({order}, (64, tile[0], tile[1]), {dtype}, {stages})",
        "operand": f"({major}, tile, {dtype}, {stages})",
    }[buffer.helper.partition("-")[2]]
    return [
        f"tile = {_tile(buffer, dtype, order)}",
        f"staged = {helper_of(buffer)}{call}",
        f"measure({out}, staged, tile, {stages}, {int(buffer.column_major)})",
    ]


def _imports(text: str, platform: Platform) -> set[str]:
    homes = {
        "hopper_helpers": "cutlass.utils",
        "blackwell_helpers": "cutlass.utils",
        "LayoutEnum": "cutlass.tensor_utils" if platform.has("4.8") else "cutlass.utils",
        "OperandMajorMode": "cutlass.cute.nvgpu",
    }
    imports = {f"from {home} import {name}" for name, home in homes.items() if name in text}
    return imports | {"import cutlass", "import cutlass.cute as cute"}


def emit(case: StagingCase, platform: Platform) -> Source:
    mode = platform.mode
    body = [
        line
        for at, buffer in enumerate(case.buffers)
        for line in _statements(buffer, f"out[{at}, None]")
    ]
    layout = f"cute.make_layout({(len(case.buffers), FACTS)}, stride={(FACTS, 1)})"
    grid = "" if mode is Mode.CPU else ".launch(grid=(1, 1, 1), block=(1, 1, 1))"
    space = address_space(platform)
    options = f', options="--gpu-arch {platform.arch}"' * (mode is Mode.COMPILE)
    functions = {
        f"@cute.{'jit' if mode is Mode.CPU else 'kernel'}\ndef kernel(out)": body,
        "@cute.jit\ndef host(out: cute.Pointer)": [
            f"kernel(cute.make_tensor(out, {layout})){grid}"
        ],
        "def pointer(address=0)": [
            f"return cute.runtime.make_ptr(cutlass.Int32, address, {space})"
        ],
        "def build()": [f"return cute.compile(host, pointer(){options})"],
    }
    if mode is not Mode.COMPILE:
        address = "data.ptr" if mode is Mode.GPU else "ctypes.data"
        functions["def launch(out)"] = [f"build()(pointer(out.{address}))"]
    text = "\n\n".join([_MEASURE, *("\n".join(block(*item)) for item in functions.items())])
    return Source(frozenset(_imports(text, platform)), text)
