"""Asks the CUDA driver for the first visible GPU, without importing a GPU package."""

import ctypes
import functools
from dataclasses import dataclass

_COMPUTE_CAPABILITY = (75, 76)  # CUdevice_attribute: major and minor


@dataclass(frozen=True)
class Gpu:
    name: str
    arch: str
    cuda: str  # the newest CUDA version that the driver supports

    def __str__(self) -> str:
        return f"{self.name} ({self.arch}, driver for CUDA {self.cuda})"


@functools.cache
def find_gpu() -> Gpu | None:
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    device, number = ctypes.c_int(), ctypes.c_int()
    if driver.cuInit(0) or driver.cuDeviceGet(ctypes.byref(device), 0):
        return None
    name = ctypes.create_string_buffer(256)
    driver.cuDeviceGetName(name, len(name), device)
    arch = "sm_"
    for attribute in _COMPUTE_CAPABILITY:
        driver.cuDeviceGetAttribute(ctypes.byref(number), attribute, device)
        arch += str(number.value)
    driver.cuDriverGetVersion(ctypes.byref(number))
    return Gpu(name.value.decode(), arch, f"{number.value // 1000}.{number.value % 1000 // 10}")
