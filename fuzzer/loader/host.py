"""Stand-ins that let launch code which was written for a GPU run without one."""

import contextlib
import ctypes
import functools
import importlib
import sys
import types
from importlib.machinery import ModuleSpec
from typing import Any

import numpy as np


def retag(capsule: Any, offset: int, value: int) -> Any:
    """Changes one byte of a DLPack tensor: 8 is its kind of device, and 20 its kind of element."""
    signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
    ctypes.c_uint8.from_address(address + offset).value = value
    return capsule


class HostArray(np.ndarray[Any, Any]):
    """A NumPy array with what launch code asks of a CuPy array."""

    @property
    def data(self) -> Any:
        return types.SimpleNamespace(ptr=self.ctypes.data)

    def get(self) -> Any:
        return np.array(self)

    def __dlpack__(self, **_: Any) -> Any:
        # NumPy does not export the types of ml_dtypes, so they go as bits under DLPack's code.
        code = {"bfloat16": 4, "float8_e4m3fn": 10, "float8_e5m2": 12}.get(self.dtype.name)
        capsule = np.asarray(self).view(f"u{self.itemsize}" if code else self.dtype).__dlpack__()
        return retag(capsule, 20, code) if code else capsule


class Idle(contextlib.nullcontext[Any]):
    """A stream or a device with no work."""

    ptr = cuda_stream = id = 0

    def __init__(self, *_: Any, **__: Any) -> None:
        super().__init__(self)

    def synchronize(self, *_: Any) -> None:
        pass


@functools.cache
def stand_in_for_cupy() -> None:
    """Makes `import cupy` give NumPy, with idle streams."""

    def from_numpy(name: str) -> Any:
        def function(*arguments: Any, **keywords: Any) -> Any:
            result = found(*arguments, **keywords)
            return result.view(HostArray) if type(result) is np.ndarray else result

        found = getattr(np, {"asnumpy": "asarray"}.get(name, name))
        return function if callable(found) and not isinstance(found, type) else found

    cupy: Any = types.ModuleType("cupy")
    cupy.__spec__ = ModuleSpec("cupy", None)
    cupy.__getattr__ = from_numpy
    cupy.cuda = types.SimpleNamespace(
        get_current_stream=Idle,
        Stream=type("Stream", (Idle,), {"null": Idle()}),
        Device=Idle,
        runtime=types.SimpleNamespace(deviceSynchronize=Idle),
    )
    cupy.get_array_module = lambda *_: cupy
    sys.modules.update({"cupy": cupy, "cupy.cuda": cupy.cuda})


@functools.cache
def stand_in_for_torch() -> None:
    """Makes PyTorch keep its CUDA tensors on the CPU, with idle streams."""
    torch: Any = importlib.import_module("torch")

    def on_cpu(value: Any) -> Any:
        is_cuda = isinstance(value, str | torch.device) and str(value).startswith("cuda")
        return "cpu" if is_cuda else value

    class OnCpu(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
        def __torch_function__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
            if func is torch.Tensor.cuda:
                return args[0]
            if func == torch.Tensor.is_cuda.__get__:
                return True
            if func is torch.as_tensor and isinstance(args[0], HostArray):
                args = torch.from_dlpack(args[0]), *args[1:]
            return func(*map(on_cpu, args), **{k: on_cpu(v) for k, v in (kwargs or {}).items()})

    OnCpu().__enter__()
    cuda = torch.cuda
    cuda.current_stream = cuda.default_stream = cuda.stream = cuda.synchronize = Idle
