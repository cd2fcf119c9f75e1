"""Triton's hooks for `fuzzer.retarget`. They run in the toolchain's interpreter.

The JIT is told that the GPU is another one, and its PTX is assembled for the real one.
"""

import contextlib
import dataclasses
import io
import os
import re
from typing import Any

import cupy as cp
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.compiler import CUDABackend
from triton.backends.nvidia.driver import CudaDriver
from triton.runtime.errors import PTXASError

from fuzzer.retarget import NotRunnable
from fuzzer.retarget.rewrites import rewrite

# The shared memory of one block, in KiB, from the CUDA Programming Guide.
_SHARED_KIB = {80: 163, 87: 163, 90: 227, 100: 227, 103: 227}
_USUAL_SHARED_KIB = 99
# It only moves registers between warps, and waits for ever if the assembler left too few.
_REGISTER_HINT = re.compile(r"setmaxnreg\.[^;]*;")
_REFUSED = re.compile(r"^ptxas\b.*(?:error|fatal) *: (.*)", re.MULTILINE)


def install(arch_variable: str, level: int) -> None:
    assemble = CUDABackend.make_cubin

    def target(_: Any) -> Any:
        return GPUTarget("cuda", int(os.environ[arch_variable].removeprefix("sm_")), 32)

    def make_cubin(backend: Any, ptx: str, metadata: Any, options: Any, arch: int) -> Any:
        assemble(backend, ptx, metadata, options, arch)  # what fails here fails on that GPU
        if metadata["shared"] > _SHARED_KIB.get(arch, _USUAL_SHARED_KIB) << 10:
            raise NotRunnable("it needs more shared memory than that GPU has")
        local = int(cp.cuda.Device().compute_capability)
        ptx = re.sub(r"\.target \w+", f".target sm_{local}{'a' * (local >= 90)}", ptx)
        ptx = rewrite(_REGISTER_HINT.sub("", ptx))
        options = dataclasses.replace(options, ptx_options=f"-O{level}")
        try:
            with contextlib.redirect_stdout(io.StringIO()):  # it prints all the PTX that it refuses
                return assemble(backend, ptx, metadata, options, local)
        except PTXASError as error:
            reason = _REFUSED.search(str(error))
            raise NotRunnable(reason[1] if reason else "the local ptxas failed") from None

    CudaDriver.get_current_target = target
    CUDABackend.make_cubin = make_cubin
