"""Asks the CUDA driver for the visible GPUs, without importing a GPU package."""

import ctypes
import functools
import os
from dataclasses import dataclass

DEVICES_VARIABLE = "CUDA_VISIBLE_DEVICES"

_CUDA, _DRIVER = 13, 580
_COMPUTE_CAPABILITY = (75, 76)  # CUdevice_attribute: major and minor


@dataclass(frozen=True)
class Gpu:
    name: str
    arch: str
    cuda: str  # the newest CUDA version that the driver supports

    @property
    def old_driver(self) -> str | None:
        """The remedy, if the driver cannot load what cuTile and the default CuPy build."""
        if int(self.cuda.partition(".")[0]) >= _CUDA:
            return None
        return (
            f"the driver supports only CUDA {self.cuda}: install one for CUDA {_CUDA}"
            f" (release {_DRIVER} or later), or use --mode compile"
        )

    def __str__(self) -> str:
        return f"{self.name} ({self.arch}, driver for CUDA {self.cuda})"


def find_gpu() -> Gpu | None:
    return next(iter(_visible()), None)


def alike_devices() -> list[str]:
    """The GPUs of the first one's model, as `CUDA_VISIBLE_DEVICES` would name them."""
    gpus, chosen = _visible(), os.environ.get(DEVICES_VARIABLE)
    names = chosen.split(",") if chosen else map(str, range(len(gpus)))
    return [name.strip() for name, gpu in zip(names, gpus, strict=False) if gpu == gpus[0]]


@functools.cache
def _visible() -> tuple[Gpu, ...]:
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return ()
    count = ctypes.c_int()
    if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)):
        return ()
    return tuple(_describe(driver, ordinal) for ordinal in range(count.value))


def _describe(driver: ctypes.CDLL, ordinal: int) -> Gpu:
    device, number = ctypes.c_int(), ctypes.c_int()
    driver.cuDeviceGet(ctypes.byref(device), ordinal)
    name = ctypes.create_string_buffer(256)
    driver.cuDeviceGetName(name, len(name), device)
    arch = "sm_"
    for attribute in _COMPUTE_CAPABILITY:
        driver.cuDeviceGetAttribute(ctypes.byref(number), attribute, device)
        arch += str(number.value)
    driver.cuDriverGetVersion(ctypes.byref(number))
    return Gpu(name.value.decode(), arch, f"{number.value // 1000}.{number.value % 1000 // 10}")
