"""CuTe DSL's public functions by area, and why no generated kernel calls some of them."""

import importlib
import inspect
from collections.abc import Iterator

from fuzzer.backends.backend import ApiArea

# By area: the module, how a kernel names it, and what the rest of its functions are.
_AREAS = {
    "layouts": ("cutlass.cute.core", "cute", "queries, tuple plumbing, sparsity and printing"),
    "tensors": ("cutlass.cute.tensor", "cute", "near copies of those drawn, and ops that we lack"),
    "atoms": ("cutlass.cute.atom", "cute", "lower-level forms of those drawn"),
    "algorithms": ("cutlass.cute.algorithm", "cute", "hints with no result to check"),
    "math": ("cutlass._mlir_helpers.math", "cute.math", "ops that we lack, and operators' aliases"),
    "threads": ("cutlass.cute.arch.nvvm_wrappers", "cute.arch", "single PTX instructions"),
    "Hopper": ("cutlass.utils.hopper_helpers", "helpers", "sizing advice, and inner steps"),
    "Blackwell": ("cutlass.utils.blackwell_helpers", "helpers", "sparse GEMMs, checks and sizing"),
}


def areas() -> Iterator[ApiArea]:
    for title, (path, prefix, reason) in _AREAS.items():
        members = inspect.getmembers(importlib.import_module(path), inspect.isfunction)
        names = [name for name, f in members if f.__module__ == path and name[0] != "_"]
        yield ApiArea(title, prefix, names, dict.fromkeys(names, reason), has_goal=False)
