"""A stand-in for `ct.launch` that compiles for another architecture and runs the result here."""

import io
import math
import os
from collections.abc import Sequence
from typing import Any

import cuda.tile as ct
import cupy as cp
import numpy as np
from cuda.tile import compilation as cc

from .lowering import Lowered, lower
from .parameters import pack


def install(arch_variable: str, level: int) -> None:
    def launch(stream: Any, grid: Sequence[int], kernel: Any, arguments: Sequence[Any]) -> None:
        arch = os.environ[arch_variable]
        # These are the promises that the JIT would infer, and so the code is the JIT's.
        signature = cc.KernelSignature.from_kernel_args(
            kernel, arguments, cc.CallingConvention.cutile_python_v1()
        )
        key = kernel, signature.symbol, arch
        if key not in built:
            built.clear()
            built[key] = _build(kernel, signature.with_symbol("kernel"), arch, level)
        lowered, function = built[key]
        blocks = tuple(n * m for n, m in zip((*grid, 1, 1), lowered.cluster, strict=False))
        workspace = cp.empty(math.prod(blocks) * lowered.workspace, np.uint8)
        packed = pack(lowered, arguments, workspace.data.ptr, arch)
        by_value = tuple(np.frombuffer(part, [("", "u1", len(part))]) for part in packed)
        function(blocks, lowered.threads, by_value, stream=stream)

    built: dict[object, tuple[Lowered, Any]] = {}
    ct.launch = launch


def _build(kernel: Any, signature: Any, arch: str, level: int) -> tuple[Lowered, Any]:
    cubin = io.BytesIO()
    cc.export_kernel(kernel, [signature], cubin, gpu_code=arch, output_format="cubin")
    local = f"sm_{cp.cuda.Device().compute_capability}"
    lowered = lower(cubin.getvalue(), local, level)
    module = cp.cuda.Module()
    module.load(lowered.cubin)
    return lowered, module.get_function(lowered.name)
