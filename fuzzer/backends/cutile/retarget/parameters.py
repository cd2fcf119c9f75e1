"""The bytes of a tile kernel's parameters, its hidden tensor maps included."""

import ctypes
import mmap
from collections.abc import Sequence
from typing import Any

import numpy as np

from fuzzer.backends.cutile.retarget.lowering import Lowered
from fuzzer.retarget import NotRunnable

_TENSOR_MAP, _ALIGNMENT, _MAX_ARRAY = 128, 64, 2**32  # in bytes
# Where parameters start in their bank, which decides the padding before the first tensor map.
_ORIGINS = {"sm_90": 0x210}
_FILLER = "__CUDA_TILEIR_FUNC_ON_ARGUMENTS_CHANGE"
# Of its arguments it reads the second, for the workspace in its second word, and the last.
_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * 4)


def pack(kernel: Lowered, arguments: Sequence[Any], workspace: int, arch: str) -> list[bytes]:
    """The bytes of each of the kernel's parameters.

    The driver fills in tensor maps by calling host code in the cubin, and so does this. That code
    lays the parameters out for `arch`, so the local driver cannot be left to call it.
    """
    values = [value for argument in arguments for value in _flatten(argument)]
    values += [workspace] * bool(kernel.workspace)
    hidden = kernel.parameters[len(values) :]
    if len(kernel.parameters) < len(values) or set(hidden) - {_TENSOR_MAP}:
        raise NotRunnable("it has hidden parameters of an unknown kind")
    given = [
        value.to_bytes(size, "little", signed=True)
        for value, size in zip(values, kernel.parameters, strict=False)
    ]
    if not hidden:
        return given
    block = b""
    for part in given:
        block += bytes(-len(block) % len(part)) + part
    block += bytes(-(_ORIGINS.get(arch, 0) + len(block)) % _ALIGNMENT)
    filled = _fill(kernel, block + bytes(sum(hidden) + _ALIGNMENT), workspace)
    maps = [filled[at : at + _TENSOR_MAP] for at in range(len(block), len(filled), _TENSOR_MAP)]
    # Each starts with an address in an array. Anything else means a layout that we do not know.
    arrays = [_flatten(argument)[0] for argument in arguments if not np.isscalar(argument)]
    addresses = [int.from_bytes(tensor_map[:8], "little") for tensor_map in maps[:-1]]
    known = all(any(0 <= at - start < _MAX_ARRAY for start in arrays) for at in addresses)
    if any(maps.pop()) or not (known and filled.startswith(block)):
        raise NotRunnable("its tensor maps are not where they were expected")
    return given + maps


def _flatten(argument: Any) -> list[int]:
    """The integers that pass an argument: an array's address, extents and strides in elements."""
    if isinstance(argument, int):
        return [argument]
    if isinstance(argument, float):
        return [int(np.float32(argument).view(np.int32))]
    if hasattr(argument, "data_ptr"):  # PyTorch has no array interface for its narrow floats
        return [argument.data_ptr(), *argument.shape, *argument.stride()]
    if hasattr(argument, "itemsize"):  # nor has CuPy
        steps = (stride // argument.itemsize for stride in argument.strides)
        return [argument.data.ptr, *argument.shape, *steps]
    interface = argument.__cuda_array_interface__
    shape, itemsize = interface["shape"], np.dtype(interface["typestr"]).itemsize
    dense = [int(np.prod(shape[axis + 1 :])) * itemsize for axis in range(len(shape))]
    strides = (stride // itemsize for stride in interface.get("strides") or dense)
    return [interface["data"][0], *shape, *strides]


def _fill(kernel: Lowered, block: bytes, workspace: int) -> bytes:
    code = kernel.host and kernel.host.function(_FILLER)
    if not code:
        raise NotRunnable("its tensor maps need host code that cannot run alone")
    buffer = ctypes.create_string_buffer(block, len(block))
    with mmap.mmap(-1, len(code), prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC) as page:
        page.write(code)
        function = _CALLBACK(ctypes.addressof(ctypes.c_char.from_buffer(page)))
        if function(None, (ctypes.c_uint64 * 8)(0, workspace), None, buffer):
            raise NotRunnable("its host code refused the arguments")
    return buffer.raw
