"""The context managers under which a user's Triton kernel is launched. A worker runs this."""

import collections
import contextlib
import importlib.util
import itertools
import math
from collections.abc import Iterator
from typing import Any
from unittest import mock

import cupy as cp
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia import driver as nvidia
from triton.language.semantic import TritonSemantic
from triton.runtime import Autotuner, JITFunction
from triton.tools.tensor_descriptor import TensorDescriptor


class Pointer:
    """A CuPy or NumPy array, with what Triton asks of a tensor."""

    def __init__(self, array: Any, dtype: Any) -> None:
        self.array, self.dtype, self.shape = array, dtype, array.shape

    def data_ptr(self) -> Any:
        return self.array.ctypes.data if hasattr(self.array, "ctypes") else self.array.data.ptr

    def ptr_range(self) -> Any:
        return self.array.nbytes

    def stride(self) -> list[int]:
        return [stride // self.array.itemsize for stride in self.array.strides]


def passed(value: Any) -> Any:
    """An argument as Triton takes it."""
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(passed, value))
    is_bare = hasattr(value, "__dlpack__") and not hasattr(value, "data_ptr")
    return Pointer(value, value.dtype) if is_bare else value


def around(owner: Any, name: str, change: Any) -> Any:
    """Has each call of a function call `change(function, *arguments)` instead."""
    function = getattr(owner, name)
    return mock.patch.object(owner, name, lambda *given, **named: change(function, *given, **named))


@contextlib.contextmanager
def launches(**changes: Any) -> Iterator[Any]:
    """Lets kernels take arrays, and has an autotuner take one configuration and time none."""
    kernels, calls = {}, mock.Mock()

    def launch(run: Any, kernel: Any, /, *given: Any, **named: Any) -> Any:
        kernels[id(kernel)] = kernel
        calls()
        named = {name: passed(value) for name, value in named.items()}
        try:
            return run(kernel, *map(passed, given), **named | changes)
        except KeyError as error:  # a refused keyword is no slip of the compiler's
            raise ValueError(*error.args) if "unrecognised" in str(error) else error from None

    def untimed(run: Any, tuner: Any, /, *given: Any, **named: Any) -> Any:
        kept = tuner.configs
        if tuner.early_config_prune and kept[1:]:
            arguments = dict(zip(tuner.arg_names, given, strict=False))
            kept = tuner.early_config_prune(kept, arguments, **named)
        if (config := getattr(tuner, "chosen", None) or kept[0]) not in kept:
            raise NotImplementedError("`early_config_prune` leaves it out")
        with mock.patch.object(tuner, "configs", [config]):
            return run(tuner, *given, **named)

    def described(make: Any, descriptor: Any, base: Any, *given: Any, **named: Any) -> Any:
        return make(descriptor, passed(base), *given, **named)

    def from_tensor(make: Any, tensor: Any, *given: Any, **named: Any) -> Any:
        return make(passed(tensor), *given, **named)

    def reinterpret(view: Any, tensor: Any, dtype: Any) -> Any:
        return view(tensor, dtype) if passed(tensor) is tensor else Pointer(tensor, dtype)

    with (
        around(triton, "reinterpret", reinterpret),
        around(JITFunction, "run", launch),
        around(Autotuner, "run", untimed),
        around(TensorDescriptor, "__init__", described),
        around(TensorDescriptor, "from_tensor", from_tensor),
    ):
        try:
            yield calls
        finally:  # an installed kernel outlives the file, and would keep its target
            for kernel in kernels.values():
                kernel.device_caches.clear()


class CupyDriver(nvidia.CudaDriver):  # type: ignore[misc]
    """Triton's driver, with CuPy in the place of PyTorch, which it needs before 3.8."""

    def __init__(self) -> None:
        self.utils, self.launcher_cls = nvidia.CudaUtils(), nvidia.CudaLauncher
        self.get_current_device = cp.cuda.runtime.getDevice
        self.get_current_stream = lambda _: cp.cuda.get_current_stream().ptr
        self.get_device_capability = lambda n: divmod(int(cp.cuda.Device(n).compute_capability), 10)


@contextlib.contextmanager
def on_gpu() -> Iterator[None]:
    def set_allocator(set_plainly: Any, allocate: Any) -> None:
        set_plainly(lambda *request: passed(allocate(*request)))

    if triton.__version__.startswith(("3.6.", "3.7.")) and not importlib.util.find_spec("torch"):
        triton.runtime.driver.set_active(CupyDriver())
    with launches(), around(triton, "set_allocator", set_allocator):
        yield


def compile_only(arch: str) -> Any:
    """Makes each launch compile for an architecture and run nothing."""
    if arch.startswith("sm_"):
        target = GPUTarget("cuda", int(arch.removeprefix("sm_")), 32)
    else:
        target = GPUTarget("hip", arch, 64 if len(arch) == len("gfx942") else 32)

    class NoDevice:
        get_current_device = get_current_stream = staticmethod(lambda *_: 0)
        get_current_target = staticmethod(lambda: target)
        get_active_torch_device = staticmethod(lambda: "cpu")

    triton.runtime.driver.set_active(NoDevice())
    return launches(warmup=True)


def tuner_of(value: Any) -> Any:
    while isinstance(value, triton.KernelInterface) and not isinstance(value, Autotuner):
        value = getattr(value, "fn", None)
    if not isinstance(value, Autotuner):
        return None
    usual = {"num_ctas": 1, "pre_hook": None}
    every = [config.all_kwargs() | {"pre_hook": config.pre_hook} for config in value.configs]
    silent = [name for name in usual if all(each.get(name) == usual[name] for each in every)]
    candidates = [{name: x for name, x in each.items() if name not in silent} for each in every]
    return value.base_fn.__name__, value, candidates


@contextlib.contextmanager
def choosing(known: list[Any], chosen: dict[Any, int]) -> Iterator[None]:
    def tune(run: Any, tuner: Any, /, *given: Any, **named: Any) -> Any:
        if tuner not in known and tuner.configs[1:]:
            name = tuner.base_fn.__name__
            raise NotImplementedError(f"the autotuner of `{name}` must be made on import")
        config = tuner.configs[chosen[tuner]] if tuner in chosen else None
        with mock.patch.object(tuner, "chosen", config, create=True):
            return run(tuner, *given, **named)

    with around(Autotuner, "run", tune):
        yield


def options(**changes: Any) -> Any:
    """Launches each kernel with these options."""
    return around(JITFunction, "run", lambda run, /, *x, **named: run(*x, **named | changes))


def warps(factor: float) -> Any:
    def launch(run: Any, /, *given: Any, num_warps: int = 4, **named: Any) -> Any:
        return run(*given, num_warps=max(1, int(num_warps * factor)), **named)

    return around(JITFunction, "run", launch)


def unoptimized() -> Any:
    if triton.runtime.driver.active.get_current_target().backend != "cuda":
        raise NotImplementedError("only NVIDIA's code goes through ptxas")
    return options(ptx_options="-O0")


def apart(label: str) -> Any:
    """Keeps what is compiled from the caches' other kernels, which have the same source."""
    caches: dict[int, Any] = {}

    def launch(run: Any, kernel: Any, /, *given: Any, **named: Any) -> Any:
        own = caches.setdefault(id(kernel), collections.defaultdict(kernel.create_binder))
        with mock.patch.multiple(kernel, hash=kernel.cache_key + label, device_caches=own):
            return run(kernel, *given, **named)

    return around(JITFunction, "run", launch)


@contextlib.contextmanager
def plain_loops() -> Iterator[None]:
    """Drops the options of each tl.range."""

    def start(make: Any, loop: Any, *given: Any, **named: Any) -> None:
        make(loop, *given[:3], **{x: named[x] for x in ("arg1", "arg2", "step") if x in named})

    with apart("plain loops"), around(tl.range, "__init__", start):
        yield


@contextlib.contextmanager
def unaligned() -> Iterator[None]:
    """Hides from the compiler that an address or an integer is a multiple of 16."""

    def launch(run: Any, kernel: Any, /, *given: Any, **named: Any) -> Any:
        with contextlib.ExitStack() as stack:
            for each in (x for x in kernel.params if not x.is_constexpr):
                stack.enter_context(mock.patch.object(each, "do_not_specialize_on_alignment", True))
            return run(kernel, *given, **named)

    with apart("unaligned"), around(JITFunction, "run", launch):
        yield


@contextlib.contextmanager
def padded(fill: float) -> Iterator[None]:
    """Gives each masked load of floats this `other` if it has none, and turns on assertions."""

    def load(plain: Any, semantic: Any, pointer: Any, mask: Any, other: Any, *rest: Any) -> Any:
        element = getattr(pointer.dtype, "element_ty", None)
        if mask is not None and other is None and element and element.is_standard_floating():
            other = semantic.to_tensor(fill)
        return plain(semantic, pointer, mask, other, *rest)

    asserting = options(debug=True, sanitize_overflow=False)  # a hash overflows on purpose
    with apart(f"padded {fill}"), asserting, around(TritonSemantic, "load", load):
        yield


def checked() -> Any:
    return padded(math.nan)


def spans(value: Any) -> Iterator[tuple[int, int]]:
    """The memory of each array in an argument."""
    if isinstance(value, tuple):
        yield from itertools.chain(*map(spans, value))
    elif isinstance(value, TensorDescriptor):
        yield from spans(value.base)
    elif hasattr(value, "data_ptr"):
        size = value.array.itemsize if isinstance(value, Pointer) else value.element_size()
        steps = zip(value.shape, value.stride(), strict=True)
        last = sum((extent - 1) * stride for extent, stride in steps)
        yield value.data_ptr(), value.data_ptr() + (last + 1) * size


@contextlib.contextmanager
def isolated() -> Iterator[None]:
    """Runs only the first block, with its stores in order. Each must leave what it was given."""

    def first_block(run: Any, kernel: Any, /, *given: Any, **named: Any) -> Any:
        pairs = itertools.pairwise(sorted(spans(passed((*given, *named.values())))))
        if any(end > start for (_, end), (start, _) in pairs):
            raise NotImplementedError("its array arguments overlap, so its threads may race")
        return run(kernel, *given, **named | {"grid": (1,)})

    def store(plain: Any, semantic: Any, pointer: Any, value: Any, mask: Any, *rest: Any) -> Any:
        semantic.debug_barrier()
        result = plain(semantic, pointer, value, mask, *rest)
        semantic.debug_barrier()
        if not pointer.dtype.element_ty.is_block():
            found = tl.load(pointer, mask, _semantic=semantic)
            value = semantic.cast(value, found.dtype)
            is_kept = semantic.or_(semantic.equal(found, value), semantic.not_equal(value, value))
            semantic.device_assert(is_kept, "a store has an address twice", mask)
        return result

    ordered = around(TritonSemantic, "store", store)
    with padded(0.0), around(JITFunction, "run", first_block), ordered:
        yield
