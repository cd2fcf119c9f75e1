"""A stand-in for `ct.launch` that compiles for another architecture and runs the result here."""

import contextlib
import io
import math
import os
from collections.abc import Iterator, Sequence
from typing import Any

import cuda.tile as ct
import cupy as cp
import numpy as np
from cuda.tile import compilation as cc

from fuzzer.backends.cutile.retarget.lowering import Lowered, lower
from fuzzer.backends.cutile.retarget.parameters import pack
from fuzzer.retarget import NotRunnable

_KEPT = 8  # kernels, since a user's launch code may start several and is repeated


def install(arch_variable: str, level: int) -> None:
    built: dict[object, tuple[Lowered, Any]] = {}

    def launch(stream: Any, grid: Any, kernel: Any, arguments: Sequence[Any], **_: Any) -> None:
        arch, convention = os.environ[arch_variable], cc.CallingConvention.cutile_python_v1()
        # These are the promises that the JIT would infer, and so the code is the JIT's.
        signature = cc.KernelSignature.from_kernel_args(kernel, arguments, convention)
        key = kernel, signature.symbol, arch
        if key not in built:
            cubin = io.BytesIO()
            named = signature.with_symbol("kernel")
            cc.export_kernel(kernel, [named], cubin, gpu_code=arch, output_format="cubin")
            if len(built) == _KEPT:
                del built[next(iter(built))]
            with _no_fault_of_the_compiler():
                built[key] = _load(cubin.getvalue(), level)
        pairs = zip(arguments, signature.parameters, strict=True)
        passed = [value for value, kind in pairs if not isinstance(kind, cc.ConstantConstraint)]
        # Waiting on both sides keeps the order of the caller's stream, whichever library made it.
        cp.cuda.runtime.deviceSynchronize()
        with _no_fault_of_the_compiler():
            _start(*built[key], grid, passed, arch)
        cp.cuda.runtime.deviceSynchronize()

    ct.launch = launch


@contextlib.contextmanager
def _no_fault_of_the_compiler() -> Iterator[None]:
    try:
        yield
    except NotRunnable:
        raise
    except Exception as error:
        raise NotRunnable(f"retargeting failed with {error!r}") from None


def _load(cubin: bytes, level: int) -> tuple[Lowered, Any]:
    lowered = lower(cubin, f"sm_{cp.cuda.Device().compute_capability}", level)
    module = cp.cuda.Module()
    module.load(lowered.cubin)
    return lowered, module.get_function(lowered.name)


def _start(
    kernel: Lowered, function: Any, grid: Sequence[int], arguments: Sequence[Any], arch: str
) -> None:
    blocks = tuple(n * m for n, m in zip((*grid, 1, 1), kernel.cluster, strict=False))
    workspace = cp.empty(math.prod(blocks) * kernel.workspace, np.uint8)
    packed = pack(kernel, arguments, workspace.data.ptr, arch)
    by_value = tuple(np.frombuffer(part, [("", "u1", len(part))]) for part in packed)
    function(blocks, kernel.threads, by_value)
