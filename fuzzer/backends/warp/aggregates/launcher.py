"""The host code around a program with tiles of aggregates."""

from collections.abc import Iterator

from fuzzer.backends.platform import Mode
from fuzzer.backends.scalar.emitter import Launched
from fuzzer.backends.scalar.statements import indented
from fuzzer.backends.warp.aggregates.emitter import AggregateEmitter
from fuzzer.backends.warp.scalar import launcher as scalar
from oracles.scalar import has_gradient
from strategies.scalar.nodes import RUN_TIME, Array

_WRAP = """
def wrap(array, dtype, shape, grad=None):
    return wp.array(ptr=array.{pointer}, dtype=dtype, shape=shape, device="{device}", grad=grad)
"""


def host(emitter: AggregateEmitter, kernels: list[Launched]) -> Iterator[str]:
    if emitter.platform.mode is Mode.COMPILE:
        yield from scalar.host(emitter, kernels)
        return
    on_gpu = emitter.platform.mode.on_gpu
    pointer, device = ("data.ptr", "cuda") if on_gpu else ("ctypes.data", "cpu")
    yield _WRAP.format(pointer=pointer, device=device)
    launches = []
    for kernel in kernels:
        inputs = [array.name for array in kernel.arrays] + [RUN_TIME] * kernel.has_run_time
        launches.append(
            f"wp.launch_tiled({kernel.name}, dim=[BLOCKS], inputs=[{', '.join(inputs)}], "
            f'block_dim=THREADS, device="{device}")'
        )
    if emitter.program.gradient:
        launches = ["with wp.Tape() as tape:", *indented(launches), "tape.backward()"]
    lines = [line for array in emitter.program.arrays for line in _wrapped(emitter, array)]
    lines += [*launches, *["wp.synchronize()"] * on_gpu]
    yield "\n".join([f"def launch({emitter.launch_parameters}):", *indented(lines)])


def _wrapped(emitter: AggregateEmitter, array: Array) -> Iterator[str]:
    """The backward pass adds to an input's gradient, and clears an output's, which is a copy."""
    name, type_ = array.name, array.element
    length, *rest = type_.extents or (1,)
    element = emitter.type_name(type_.fields[0] if type_.extents else type_)
    layout = f"{element}, (BLOCKS, {', '.join(map(str, (array.width * length, *rest)))})"
    gradient = f"wrap(grad_{name}, {layout})"
    if not has_gradient(emitter.program, array):
        yield f"{name} = wrap({name}, {layout})"
    elif array.is_output:
        yield f"{name} = wrap({name}, {layout}, wp.clone({gradient}))"
    else:
        yield f"grad_{name}[...] = 0"
        yield f"{name} = wrap({name}, {layout}, {gradient})"
