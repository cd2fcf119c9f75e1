"""The host code around a CuTe kernel. Every release takes raw pointers, and later ones tensors."""

import math

from fuzzer.backends.grids import grid_of
from fuzzer.backends.platform import Mode, Platform
from fuzzer.backends.python_text import as_tuple, view_of_buffer
from strategies.tile.ir.nodes import Array, Program
from strategies.tile.ir.types import Type

DTYPES = {
    "f16": "cutlass.Float16",
    "bf16": "cutlass.BFloat16",
    "tf32": "cutlass.TFloat32",
    "f32": "cutlass.Float32",
    "f64": "cutlass.Float64",
    "i8": "cutlass.Int8",
    "i16": "cutlass.Int16",
    "i32": "cutlass.Int32",
    "i64": "cutlass.Int64",
    "u8": "cutlass.Uint8",
    "u16": "cutlass.Uint16",
    "u32": "cutlass.Uint32",
    "u64": "cutlass.Uint64",
    "bool": "cutlass.Boolean",
    "e4m3": "cutlass.Float8E4M3FN",
    "e5m2": "cutlass.Float8E5M2",
}
FLAGS = {
    **{f"opt-level={level}": f"--opt-level {level}" for level in range(3)},
    "ptxas-O1": "--ptxas-options=-O1",
    "assertions": "--enable-assertions",
    "line-info": "--generate-line-info",
    "python-divmod": "--divmod-semantics=python",
}
RUN_TIME_LAYOUTS = ("run-time-layouts", "run-time-divisible", "run-time-64-bit")
TENSOR_ARGUMENTS = ("tensor-arguments", "dynamic-tensor-arguments")
_FROM_DLPACK = """\
def tensor(array, dtype, align):
    result = cute.runtime.from_dlpack(array, assumed_align=align)
    result.element_type = dtype
    return result"""


def stored(dtype: str) -> str:
    """The DSL's type for this dtype in memory, where a bool is a byte."""
    return DTYPES["i8" if dtype == "bool" else dtype]


def address_space(platform: Platform) -> str:
    """Where the arrays lie. The name moved in release 4.6, and its old home warns on later ones."""
    home = "cutlass" if platform.has("4.6") else "cute"
    return f"{home}.AddressSpace.{'generic' if platform.mode is Mode.CPU else 'gmem'}"


def promises_alignment(program: Program) -> bool:
    """Whether the compiler is told all that is true of the alignment of the arrays' rows."""
    silent = {"natural-alignment", "run-time-layouts", "run-time-64-bit", *TENSOR_ARGUMENTS}
    return silent.isdisjoint(program.options)


def _layout(program: Program, array: Array) -> str:
    extents, strides = program.extents(array), program.strides(array)
    if set(RUN_TIME_LAYOUTS).isdisjoint(program.options):
        stride = f", stride={strides}" if strides != (1,) else ""
        return f"cute.make_layout({extents}{stride})"

    def passed(part: str, axis: int, value: int) -> str:
        code, divisor = f"{array.name}_{part}[{axis}]", math.gcd(value, 16)
        if part == "stride" and value == 1:
            return "1"
        if part == "stride" and "run-time-64-bit" in program.options:
            return f"cutlass.Int64({code})"
        if divisor > 1 and "run-time-divisible" in program.options:
            return f"cute.assume({code}, divby={divisor})"
        return code

    shape, stride = (
        as_tuple(passed(part, *item) for item in enumerate(values))
        for part, values in (("shape", extents), ("stride", strides))
    )
    return f"cute.make_layout({shape}, stride={stride})"


def _host(program: Program, mode: Mode, extra: list[str]) -> str:
    arguments = ", ".join([*(array.name for array in program.arrays), *program.params])
    pointers = set(TENSOR_ARGUMENTS).isdisjoint(program.options)
    kind = "cute.Pointer" if pointers else "cute.Tensor"
    parameters = [f"{array.name}: {kind}" for array in program.arrays]
    parameters += [f"{name}: cutlass.Int32" for name in program.params]
    lines = [f"@cute.jit\ndef host({', '.join(parameters + extra)}):"]
    for array in program.arrays if pointers else ():
        start = array.name + f" + {array.skip}" * bool(array.skip)
        lines.append(f"{array.name} = cute.make_tensor({start}, {_layout(program, array)})")
    if mode is Mode.CPU:
        lines += ["for bid in range(BLOCKS):", f"    kernel({arguments}, bid)"]
    else:
        grid = "1, BLOCKS, 1" if "grid-y" in program.options else "BLOCKS, 1, 1"
        if len(grid_of(program)) > 1:
            grid = ", ".join(map(str, (*grid_of(program), 1)[:3]))
        block = "8, THREADS // 8, 1" if "block-2d" in program.options else "THREADS, 1, 1"
        lines.append(f"kernel({arguments}).launch(grid=({grid}), block=({block}))")
    return "\n    ".join(lines)


def _compilation(program: Program, platform: Platform, samples: list[str]) -> str:
    flags = [FLAGS[option] for option in program.options if option in FLAGS]
    flags += [f"--gpu-arch {platform.arch}"] * (platform.mode is Mode.COMPILE)
    keywords = [f'options="{" ".join(flags)}"'] * bool(flags)
    compiler = "cute.compile" + "[cute.FrontendNext]" * ("next-frontend" in program.options)
    return f"{compiler}(host, {', '.join(samples + keywords)})"


def _tensor(program: Program, array: Array, mode: Mode) -> str:
    """The array as DLPack gives it, or in `compile` mode a fake of that."""
    extents, strides = program.extents(array), program.strides(array)
    dtype, size = stored(array.dtype), Type(array.dtype).element.itemsize
    align = size if "natural-alignment" in program.options else math.gcd(16, array.skip * size)
    # DLPack may report any stride for an axis of one element.
    leading = [axis for axis, extent in enumerate(extents) if extent > 1 and strides[axis] == 1]
    dynamic = leading and "dynamic-tensor-arguments" in program.options
    if mode is not Mode.COMPILE:
        view = view_of_buffer(array) + '.view("int8")' * (array.dtype == "bool")
        marked = f".mark_layout_dynamic(leading_dim={leading[0]})" if dynamic else ""
        return f"tensor({view}, {dtype}, {align}){marked}"
    shape, stride = str(extents), str(strides)
    if dynamic:
        shape = as_tuple("cute.sym_int()" for _ in extents)
        stride = as_tuple(1 if a in leading else "cute.sym_int64()" for a in range(len(extents)))
    return f"cute.runtime.make_fake_tensor({dtype}, {shape}, {stride}, assumed_align={align})"


def _tensor_launcher(program: Program, platform: Platform) -> list[str]:
    host = _host(program, platform.mode, [])
    tensors = [_tensor(program, array, platform.mode) for array in program.arrays]
    if platform.mode is Mode.COMPILE:
        samples = tensors + ["0"] * len(program.params)
        return [host, f"def build():\n    return {_compilation(program, platform, samples)}"]
    lines = [
        f"def launch({', '.join([*(array.name for array in program.arrays), *program.params])}):",
        f"arguments = {as_tuple([*tensors, *program.params])}",
        "if not COMPILED:",
        f"    COMPILED.append({_compilation(program, platform, ['*arguments'])})",
        "COMPILED[0](*arguments)",
    ]
    return [host, _FROM_DLPACK, "COMPILED = []", "\n    ".join(lines)]


def launcher(program: Program, platform: Platform) -> list[str]:
    mode, options = platform.mode, program.options
    if not set(TENSOR_ARGUMENTS).isdisjoint(options):
        return _tensor_launcher(program, platform)
    layouts: dict[str, str] = {}
    for array in () if set(RUN_TIME_LAYOUTS).isdisjoint(options) else program.arrays:
        layouts[f"{array.name}_shape"] = str(program.extents(array))
        layouts[f"{array.name}_stride"] = str(program.strides(array))
    host = _host(program, mode, list(layouts))

    promise = "" if "natural-alignment" in options else ", assumed_align=16"
    pointer = (
        "def pointer(dtype, address=0):\n"
        f"    return cute.runtime.make_ptr(dtype, address, {address_space(platform)}{promise})"
    )
    samples = [f"pointer({stored(a.dtype)})" for a in program.arrays] + ["0"] * len(program.params)
    samples += layouts.values()
    build = f"def build():\n    return {_compilation(program, platform, samples)}"
    if mode is Mode.COMPILE:
        return [host, pointer, build]

    attribute = "data.ptr" if mode is Mode.GPU else "ctypes.data"
    addresses = (f"pointer({stored(a.dtype)}, {a.name}.{attribute})" for a in program.arrays)
    passed = ", ".join([*addresses, *program.params, *layouts.values()])
    arguments = ", ".join([*(array.name for array in program.arrays), *program.params])
    launch = f"def launch({arguments}):\n    build()({passed})"
    return [host, pointer, f"@functools.cache\n{build}", launch]
