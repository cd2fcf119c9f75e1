"""The host code around a scalar program. In `cpu` mode, a loop plays the threads."""

from collections.abc import Iterator

from fuzzer.backends.cute.scalar.emitter import CuteScalarEmitter, tensor_of
from fuzzer.backends.cute.scalar.spellings import LAUNCH_OPTIONS
from fuzzer.backends.cute.tile.launcher import DTYPES, FLAGS, address_space
from fuzzer.backends.platform import Mode
from fuzzer.backends.python_text import as_tuple
from fuzzer.backends.scalar.emitter import Launched
from fuzzer.backends.scalar.statements import indented
from oracles.scalar import interface
from strategies.scalar.nodes import RUN_TIME, THREAD, Const, Expr

_POINTER = """
def pointer(dtype, address=0):
    return cute.runtime.make_ptr(dtype, address, {0}, assumed_align=16)
"""


def host(emitter: CuteScalarEmitter, kernels: list[Launched]) -> Iterator[str]:
    mode, arguments = emitter.platform.mode, interface(emitter.program)
    parameters = [f"{array.name}: cute.Pointer" for array in arguments.arrays]
    parameters += (f"{name}: cutlass.Int32" for name in arguments.params)
    lines = list(map(tensor_of, arguments.arrays))
    lines += (_launch(emitter, kernel) for kernel in kernels)
    yield "\n".join(["@cute.jit", f"def host({', '.join(parameters)}):", *indented(lines)])
    yield _POINTER.format(address_space(emitter.platform))

    flags = [FLAGS[option] for option in emitter.program.options if option in FLAGS]
    flags += [f"--gpu-arch {emitter.platform.arch}"] * (mode is Mode.COMPILE)
    samples = [f"pointer({DTYPES[array.dtype]})" for array in arguments.arrays]
    samples += ["0"] * len(arguments.params) + [f'options="{" ".join(flags)}"'] * bool(flags)
    compiler = "cute.compile" + "[cute.FrontendNext]" * emitter.wants("next-frontend")
    build = f"def build():\n    return {compiler}({', '.join(['host', *samples])})"
    if mode is Mode.COMPILE:
        yield build
        return
    address = "data.ptr" if mode.on_gpu else "ctypes.data"
    pointers = [f"pointer({DTYPES[a.dtype]}, {a.name}.{address})" for a in arguments.arrays]
    passed = ", ".join([*pointers, *arguments.params])
    yield f"@functools.cache\n{build}"
    yield f"def launch({emitter.launch_parameters}):\n    build()({passed})"


def _launch(emitter: CuteScalarEmitter, kernel: Launched) -> str:
    args = [array.name + ".iterator" * (kernel.form == "pointers") for array in kernel.arrays]
    args = ([as_tuple(args)] if kernel.bundle else args) + [RUN_TIME] * kernel.has_run_time
    args += (_argument(emitter, value) for value in kernel.values)
    if emitter.platform.mode is Mode.CPU:
        return f"for {THREAD} in range(THREADS):\n    {kernel.name}({', '.join([*args, THREAD])})"
    others = "".join(f", {text}" for name, text in LAUNCH_OPTIONS.items() if emitter.wants(name))
    return f"{kernel.name}({', '.join(args)}).launch(grid=(1, 1, 1), block=(THREADS, 1, 1){others})"


def _argument(emitter: CuteScalarEmitter, value: Expr) -> str:
    """A `Constexpr` is a Python number, and any other argument has its type."""
    if isinstance(value, Const) and value.form:
        return emitter.number(Const(value.value, value.dtype))
    return emitter.expr(value)
