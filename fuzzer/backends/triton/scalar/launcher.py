"""The host code around a scalar program: a launch on the GPU, or a build for a target."""

from fuzzer.backends.platform import Mode
from fuzzer.backends.python_text import as_tuple
from fuzzer.backends.scalar.emitter import Launched
from fuzzer.backends.triton.launcher import Host
from fuzzer.backends.triton.scalar.emitter import SPECIALIZED, TritonScalarEmitter
from strategies.scalar.nodes import RUN_TIME, Const

KEYWORDS = {
    "num_warps=1": "num_warps=1",
    "num_warps=8": "num_warps=8",
    "ptxas-o0": 'ptx_options="-O0"',
}


def host(emitter: TritonScalarEmitter, kernels: list[Launched]) -> list[str]:
    program, run_times = emitter.program, [RUN_TIME]
    if emitter.platform.mode is Mode.COMPILE:
        run_times = [*map(str, program.launches[: None if emitter.wants(SPECIALIZED) else 1])]
    calls = dict.fromkeys(_call(emitter, x, run_time) for run_time in run_times for x in kernels)
    return Host(emitter.platform).definitions([emitter.launch_parameters], list(calls))


def _call(emitter: TritonScalarEmitter, kernel: Launched, run_time: str) -> str:
    writer = Host(emitter.platform)
    args = [writer.pointer(array.name, array.element.dtype) for array in kernel.arrays]
    if kernel.bundle:
        args = [f"{kernel.bundle if kernel.form == 'recorded' else ''}{as_tuple(args)}"]
    args += [run_time] * kernel.has_run_time
    args += (emitter.number(Const(x.value, x.dtype)) for x in kernel.values if isinstance(x, Const))
    args += (KEYWORDS[option] for option in emitter.program.options if option in KEYWORDS)
    return writer.call(kernel.name, "(THREADS, 1)", args)
