"""The host code around a CuTe kernel. Raw pointers work on every release, and carry bf16."""

from fuzzer.backends.backend import Mode
from fuzzer.backends.python_text import as_tuple
from strategies.ir.nodes import Array, Program, Shape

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
}


def row_major(shape: Shape) -> str:
    stride = f", stride=({shape[1]}, 1)" if len(shape) == 2 else ""
    return f"cute.make_layout({as_tuple(shape)}{stride})"


def launcher(program: Program, mode: Mode, arch: str | None) -> list[str]:
    arguments = ", ".join([*(array.name for array in program.arrays), *program.params])
    parameters = [f"{array.name}: cute.Pointer" for array in program.arrays]
    parameters += [f"{name}: cutlass.Int32" for name in program.params]
    host = ["@cute.jit", f"def host({', '.join(parameters)}):"]
    for array in program.arrays:
        layout = row_major(program.extents(array))
        host.append(f"    {array.name} = cute.make_tensor({array.name}, {layout})")
    if mode is Mode.CPU:
        host += ["    for bid in range(BLOCKS):", f"        kernel({arguments}, bid)"]
    else:
        host.append(f"    kernel({arguments}).launch(grid=(BLOCKS, 1, 1), block=(THREADS, 1, 1))")

    space = "generic" if mode is Mode.CPU else "gmem"
    pointer = (
        "def pointer(dtype, address=0):\n"
        "    return cute.runtime.make_ptr("
        f"dtype, address, cute.AddressSpace.{space}, assumed_align=16)"
    )
    samples = [f"pointer({DTYPES[a.dtype]})" for a in program.arrays] + ["0"] * len(program.params)
    if mode is Mode.COMPILE:
        samples.append(f'options="--gpu-arch {arch}"')
    build = f"def build():\n    return cute.compile(host, {', '.join(samples)})"
    if mode is Mode.COMPILE:
        return ["\n".join(host), pointer, build]

    def address(array: Array) -> str:
        attribute = "data.ptr" if mode is Mode.GPU else "ctypes.data"
        return f"pointer({DTYPES[array.dtype]}, {array.name}.{attribute})"

    passed = ", ".join([*map(address, program.arrays), *program.params])
    launch = f"def launch({arguments}):\n    build()({passed})"
    return ["\n".join(host), pointer, f"@functools.cache\n{build}", launch]
