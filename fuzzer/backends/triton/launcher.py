"""The host code round a Triton kernel: a launch on CuPy arrays, or a build for a target."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from fuzzer.backends.platform import Mode, Platform
from strategies.dtypes import DTYPES

_NAMES = {"bool": "int1", "tf32": "float32", "e4m3": "float8e4nv", "e5m2": "float8e5"}
TRITON_DTYPES = {name: f"tl.{_NAMES.get(name, d.numpy_name)}" for name, d in DTYPES.items()}

# By what a module must mention to need it.
_IMPORTS = {
    "triton.": "import triton",
    "tl.": "import triton.language as tl",
    "libdevice.": "from triton.language.extra import libdevice",
    "cp.": "import cupy as cp",
    "types.": "import types",
    "typing.": "import typing",
    "GPUTarget(": "from triton.backends.compiler import GPUTarget",
    "TensorDescriptor(": "from triton.tools.tensor_descriptor import TensorDescriptor",
    "HIPBackend.": "from triton.backends.amd.compiler import HIPBackend",
    "nvidia.": "from triton.backends.nvidia import driver as nvidia",
}
_WITHOUT_TORCH = "3.8"  # the first release that does not need PyTorch

_POINTER = '''\
def pointer(array, dtype):
    """All that Triton asks of a tensor."""
    return types.SimpleNamespace(dtype=dtype, data_ptr=lambda: array.data.ptr)'''
_CUPY_DRIVER = '''\
class CupyDriver(nvidia.CudaDriver):
    """Triton's driver, with CuPy in the place of PyTorch."""

    def __init__(self):
        self.utils, self.launcher_cls = nvidia.CudaUtils(), nvidia.CudaLauncher
        self.get_current_device = cp.cuda.runtime.getDevice
        self.get_current_stream = lambda _: cp.cuda.get_current_stream().ptr
        self.get_device_capability = lambda n: divmod(int(cp.cuda.Device(n).compute_capability), 10)'''  # noqa: E501
_ALLOCATOR = 'triton.set_allocator(lambda size, *_: pointer(cp.empty(size, "uint8"), tl.uint8))'

_NO_POINTER = """\
def pointer(dtype, address=0):
    return types.SimpleNamespace(dtype=dtype, data_ptr=lambda: address, ptr_range=lambda: 4096)"""
_NO_DEVICE = '''\
class NoDevice:
    """A driver that lets the JIT compile with no GPU."""

    get_current_device = get_current_stream = staticmethod(lambda *_: 0)
    get_current_target = staticmethod(lambda: GPUTarget({}))'''

# The method imports PyTorch, only to ask a tensor for its size.
_SMALL_ARRAYS = "HIPBackend.is_within_2gb = staticmethod(lambda _: True)"


class Host(NamedTuple):
    """Writes the host code for one platform."""

    platform: Platform

    @property
    def _compiles(self) -> bool:
        return self.platform.mode is Mode.COMPILE

    def pointer(self, name: str, dtype: str, skip: int = 0) -> str:
        """The argument for an array that starts `skip` elements into the buffer of this name."""
        if not self._compiles:
            return f"pointer({name}{f'[..., {skip}:]' * bool(skip)}, {TRITON_DTYPES[dtype]})"
        address = skip * DTYPES[dtype].itemsize % 16
        return f"pointer({TRITON_DTYPES[dtype]}{f', {address}' * bool(address)})"

    def call(self, kernel: str, grid: str, arguments: Iterable[str]) -> str:
        """A statement that launches the kernel, or builds what that launch would run."""
        if self._compiles:
            return f"{kernel}.warmup({', '.join([*arguments, 'grid=(1,)'])})"
        return f"{kernel}[{grid}]({', '.join(arguments)})"

    def definitions(
        self, parameters: Sequence[str], calls: Sequence[str], needs_scratch: bool = False
    ) -> list[str]:
        """`build` or `launch`, which makes the calls, and before it what that needs.

        A kernel that makes a tensor descriptor `needs_scratch`.
        """
        if self._compiles:
            steps = ["triton.runtime.driver.set_active(NoDevice())", *calls]
            if not (self.platform.sm or self.platform.has(_WITHOUT_TORCH)):
                steps.insert(0, _SMALL_ARRAYS)
            build = "\n    ".join(["def build():", *steps])
            return [_NO_DEVICE.format(_target(self.platform)), _NO_POINTER, build]
        parts = [_POINTER]
        if not self.platform.has(_WITHOUT_TORCH):
            parts += [_CUPY_DRIVER, "triton.runtime.driver.set_active(CupyDriver())"]
        parts += [_ALLOCATOR] * needs_scratch
        return [*parts, "\n    ".join([f"def launch({', '.join(parameters)}):", *calls])]


def _target(platform: Platform) -> str:
    arch = str(platform.arch)
    if platform.sm:
        return f'"cuda", {platform.sm}, 32'
    # The data centre's gfx9 has wavefronts of 64 threads, and all later families those of 32.
    return f'"hip", "{arch}", {64 if len(arch) == len("gfx942") else 32}'


def imports_of(text: str) -> frozenset[str]:
    return frozenset(line for mention, line in _IMPORTS.items() if mention in text)
