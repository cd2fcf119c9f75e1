"""The context managers under which a user's cuTile kernel is launched. A worker runs this."""

import contextlib
import functools
import io
import itertools
import typing
from collections.abc import Iterator
from typing import Any
from unittest import mock

import cuda.tile as ct
import numpy as np
from cuda.tile import compilation as cc


def on_gpu() -> Any:
    """Gives the launch a frame, so that its errors are not taken for those of its caller."""
    launch = ct.launch
    return mock.patch.object(ct, "launch", lambda *given, **named: launch(*given, **named))


def layout(array: Any) -> tuple[int, list[int], int]:
    """The address, the strides in elements and the size of an element."""
    if hasattr(array, "data_ptr"):
        return array.data_ptr(), list(array.stride()), array.element_size()
    address = array.ctypes.data if isinstance(array, np.ndarray) else array.data.ptr
    return address, [stride // array.itemsize for stride in array.strides], array.itemsize


def constraint(value: Any, annotation: Any) -> Any:
    """What ct.launch infers about an argument."""
    marks = {type(mark).__name__: mark for mark in getattr(annotation, "__metadata__", ())}
    if "ConstantAnnotation" in marks:
        return value
    if isinstance(value, bool | int | float):
        dtype = {bool: ct.bool_, int: ct.int32}.get(type(value), ct.float32)
        return cc.ScalarConstraint(getattr(marks.get("ScalarAnnotation"), "dtype", dtype))
    mark = marks.get("ArrayAnnotation")
    is_static = any(getattr(mark, f"static_{part}_dims", ()) for part in ("shape", "stride"))
    if is_static or not hasattr(value, "shape"):
        raise NotImplementedError("without a GPU, an argument must be a number or a plain array")
    address, strides, size = layout(value)
    name = str(value.dtype).removeprefix("torch.").replace("bool", "bool_")
    return cc.ArrayConstraint(
        getattr(ct, name),
        len(strides),
        index_dtype=getattr(mark, "index_dtype", ct.int32),
        base_addr_divisible_by=1 if address % 16 else 16,
        stride_lower_bound_incl=0,
        alias_groups=(),
        may_alias_internally=0 in strides,
        stride_constant=[1 if n == 1 else None for n in strides],
        stride_divisible_by=[1 if n * size % 16 else 16 // size for n in strides],
        shape_divisible_by=[1 if n % 16 else 16 for n in value.shape],
    )


def compile_only(arch: str) -> Any:
    """Makes ct.launch compile for an architecture and run nothing."""

    def launch(stream: Any, grid: Any, kernel: Any, arguments: Any, **_: Any) -> None:
        code = kernel._pyfunc.__code__
        annotations = typing.get_type_hints(kernel._pyfunc, include_extras=True)
        names = code.co_varnames[: code.co_argcount]
        if len(names) != len(arguments):
            raise TypeError(f"the kernel takes {len(names)} arguments, not {len(arguments)}")
        parameters = list(map(constraint, arguments, map(annotations.get, names)))
        newest = max(name for name in dir(cc.CallingConvention) if name.startswith("cutile_python"))
        signature = cc.KernelSignature(
            parameters, getattr(cc.CallingConvention, newest)(), "kernel"
        )
        cc.export_kernel(kernel, [signature], io.BytesIO(), gpu_code=arch, output_format="cubin")

    return mock.patch.object(ct, "launch", side_effect=launch)


def hints(**changes: int) -> Any:
    """Launches a copy of each kernel, which is compiled afresh and with these hints."""
    launch, copy = ct.launch, functools.cache(lambda kernel: kernel.replace_hints(**changes))

    def changed(stream: Any, grid: Any, kernel: Any, arguments: Any, **named: Any) -> None:
        launch(stream, grid, copy(kernel), arguments, **named)

    return mock.patch.object(ct, "launch", changed)


@contextlib.contextmanager
def accesses(tma: bool = True, padding: Any = None, check: bool = False) -> Iterator[None]:
    """Changes every ct.load and ct.store. `padding` is for floats that the kernel leaves open."""
    load, store, undetermined = ct.load, ct.store, ct.PaddingMode.UNDETERMINED
    floats = ct.float16, ct.bfloat16, ct.float32, ct.float64

    def require_inside(array: Any, index: Any, shape: Any, order: Any) -> None:
        if check and ct.static_eval(shape != ()):
            index = ct.static_eval(index if isinstance(index, tuple) else (index,))
            for axis in ct.static_iter(range(len(index))):
                count = ct.num_tiles(array, axis, shape, order)
                inside = (index[axis] >= 0) & (index[axis] < count)
                ct.assert_(inside, "a tile lies wholly outside its array")

    def new_load(  # type: ignore[no-untyped-def]
        array, index, shape, order="C", padding_mode=undetermined, latency=None, allow_tma=None
    ):
        require_inside(array, index, shape, order)
        if ct.static_eval(padding is not None and padding_mode == undetermined):
            padding_mode = ct.static_eval(padding if array.dtype in floats else ct.PaddingMode.ZERO)
        allow_tma = allow_tma if tma else False
        return load(
            array, index, shape, order=order, padding_mode=padding_mode, latency=latency,
            allow_tma=allow_tma,
        )  # fmt: skip

    def new_store(array, index, tile, order="C", latency=None, allow_tma=None):  # type: ignore[no-untyped-def]
        require_inside(array, index, ct.static_eval(getattr(tile, "shape", ())), order)
        allow_tma = allow_tma if tma else False
        store(array, index, tile, order=order, latency=latency, allow_tma=allow_tma)

    with hints(), mock.patch.multiple(ct, load=new_load, store=new_store):
        yield


def without_tma() -> Any:
    return accesses(tma=False)


def checked() -> Any:
    """Pads with NaN where a load leaves that open, and asserts that no tile is wholly outside."""
    return accesses(padding=ct.PaddingMode.NAN, check=True)


@contextlib.contextmanager
def isolated() -> Iterator[None]:
    """Runs only the first block, and pads with zeros where a load leaves that open."""
    launch = ct.launch

    def span(array: Any) -> tuple[int, int]:
        address, strides, size = layout(array)
        last = sum((n - 1) * stride for n, stride in zip(array.shape, strides, strict=True))
        return address, address + (last + 1) * size

    def first_block(stream: Any, grid: Any, kernel: Any, arguments: Any, **named: Any) -> None:
        spans = sorted(span(x) for x in arguments if hasattr(x, "shape"))
        if any(end > start for (_, end), (start, _) in itertools.pairwise(spans)):
            raise NotImplementedError("its array arguments overlap, which is undefined")
        launch(stream, (1,), kernel, arguments, **named)

    with mock.patch.object(ct, "launch", first_block), accesses(padding=ct.PaddingMode.ZERO):
        yield
