"""cuTile's public functions, and why no generated kernel calls some of them."""

import importlib
import inspect

from fuzzer.backends.backend import ApiArea

_MULTICAST = "needs symmetric memory across several GPUs"

_LEFT_OUT = {
    "multicast_array_from_torch_symmetric_memory": _MULTICAST,
    "multicast_store": _MULTICAST,
    **{
        f"multicast_atomic_store_{op}": _MULTICAST
        for op in ("add", "min", "max", "and", "or", "xor")
    },
    "foreign_pointer_dtype": "for calls into code that is not cuTile's",
    "static_exception": "only refuses a kernel",
    "compiler_timeout": "a host setting; the worker has its own time limit",
}


def areas() -> list[ApiArea]:
    tile = importlib.import_module("cuda.tile")
    functions = [name for name in tile.__all__ if inspect.isroutine(getattr(tile, name))]
    return [ApiArea("functions", "ct", functions, _LEFT_OUT)]
