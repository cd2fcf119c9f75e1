"""The public functions of cuTile that no generated kernel calls, and why."""

_MULTICAST = "needs symmetric memory across several GPUs"

LEFT_OUT = {
    "multicast_array_from_torch_symmetric_memory": _MULTICAST,
    "multicast_store": _MULTICAST,
    **{
        f"multicast_atomic_store_{op}": _MULTICAST
        for op in ("add", "min", "max", "and", "or", "xor")
    },
    "foreign_pointer_dtype": "for calls into code that is not cuTile's",
    "print": "its output has no order to check",
    "printf": "its output has no order to check",
    "static_exception": "only refuses a kernel",
    "compiler_timeout": "a host setting; the worker has its own time limit",
}
