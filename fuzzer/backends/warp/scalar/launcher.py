"""The host code around a scalar program: a launch, perhaps with a backward pass, or a build."""

from collections.abc import Iterator

from fuzzer.backends.platform import Mode
from fuzzer.backends.scalar.emitter import Launched
from fuzzer.backends.scalar.statements import indented
from fuzzer.backends.warp.scalar.emitter import WarpScalarEmitter
from oracles.scalar import has_gradient
from strategies.scalar.nodes import RUN_TIME, Array

_WRAP = """
def wrap(array, dtype, grad=None):
    pointer, shape = array.{pointer}, array.shape[:2]
    return wp.array(ptr=pointer, dtype=dtype, shape=shape, device="{device}", grad=grad)
"""
_BUILD = """
def build():
    with tempfile.TemporaryDirectory() as folder:
        wp.compile_aot_module({kernel}.module, arch={arch}, module_dir=folder, use_ptx=False)
"""


def host(emitter: WarpScalarEmitter, kernels: list[Launched]) -> Iterator[str]:
    program, platform = emitter.program, emitter.platform
    if platform.mode is Mode.COMPILE:
        yield _BUILD.format(kernel=kernels[0].name, arch=str(platform.arch).removeprefix("sm_"))
        return
    on_gpu = platform.mode.on_gpu
    pointer, device = ("data.ptr", "cuda") if on_gpu else ("ctypes.data", "cpu")
    yield _WRAP.format(pointer=pointer, device=device)
    # A tile program may have turned on CPU blocks in this process.
    where = f'device="{device}"' + ", block_dim=1" * (not on_gpu)
    grid, launches = "(1, THREADS)" if emitter.wants("grid-2d") else "THREADS", []
    for kernel in kernels:
        inputs = [array.name for array in kernel.arrays]
        if kernel.bundle:
            inputs = [f"filled({kernel.bundle}(), {', '.join(f'{x}={x}' for x in inputs)})"]
        inputs += [RUN_TIME] * kernel.has_run_time
        # A generic kernel's overload is chosen by the types of all its arguments.
        is_generic = kernel.form in ("generic", "overloaded")
        inputs += map(emitter.typed_value if is_generic else emitter.host_value, kernel.values)
        launches.append(f"wp.launch({kernel.name}, {grid}, [{', '.join(inputs)}], {where})")
    if program.gradient:
        launches = ["with wp.Tape() as tape:", *indented(launches), "tape.backward()"]
    lines = [line for array in program.arrays for line in _wrapped(emitter, array)]
    lines += [*launches, *["wp.synchronize()"] * on_gpu]
    yield "\n".join([f"def launch({emitter.launch_parameters}):", *indented(lines)])


def _wrapped(emitter: WarpScalarEmitter, array: Array) -> Iterator[str]:
    """The backward pass adds to an input's gradient, and clears an output's, which is a copy."""
    name, element = array.name, emitter.type_name(array.element)
    gradient = f"wrap(grad_{name}, {element})"
    if not has_gradient(emitter.program, array):
        yield f"{name} = wrap({name}, {element})"
    elif array.is_output:
        yield f"{name} = wrap({name}, {element}, wp.clone({gradient}))"
    else:
        yield f"grad_{name}[...] = 0"
        yield f"{name} = wrap({name}, {element}, {gradient})"
