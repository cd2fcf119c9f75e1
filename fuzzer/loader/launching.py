"""A configuration of a kernel file, as the `launch` and `build` that a worker calls."""

import contextlib
import importlib
import math
import sys
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from fuzzer.loader.data import element_type, poison
from fuzzer.loader.host import HostArray
from fuzzer.loader.loading import BadFile, Request, loaded, noting
from fuzzer.loader.questions import call, parameters
from fuzzer.loader.tuning import tuned


class Layout(NamedTuple):
    """Where an array lies in its flat buffer."""

    dtype: str
    shape: tuple[int, ...]
    order: tuple[int, ...]  # its axes, from the largest stride to the smallest
    start: int

    def view(self, buffer: Any) -> Any:
        body = buffer[self.start : self.start + math.prod(self.shape)]
        body = body.reshape([self.shape[axis] for axis in self.order])
        return body.transpose([self.order.index(axis) for axis in range(len(self.order))])


class Launcher:
    def __init__(
        self, request: Request, point: Sequence[int] | None, layouts: Sequence[Any]
    ) -> None:
        self._request, self._layouts = request, [Layout(*layout) for layout in layouts]
        self._stack = contextlib.ExitStack()
        self.close = self._stack.close
        self._module = self._stack.enter_context(loaded(request))
        self._keywords = parameters(self._module, point)
        if point is not None:
            place = sum(point[len(self._keywords) :])
            self._stack.enter_context(tuned(self._module, request.dsl, place))

    def launch(self, *arguments: Any) -> None:
        """Takes the flat buffers, and then which poison they have."""
        *buffers, turn = arguments
        arrays = [self._array(*pair) for pair in zip(self._layouts, buffers, strict=True)]
        with noting(self._request), _poisoned_allocations(turn):
            _wait_for_gpu()
            call(self._module, "launch", arrays, self._keywords)
            _wait_for_gpu()

    def build(self) -> None:
        """Launches on blank arrays, for hooks that only compile."""
        sizes = ((x.start + math.prod(x.shape), element_type(x.dtype)) for x in self._layouts)
        self.launch(*(np.zeros(*size) for size in sizes), 0)
        with noting(self._request):
            if not self._module.__mode__.called:
                raise BadFile("launch", "`launch` did not launch a kernel")

    def _array(self, layout: Layout, buffer: Any) -> Any:
        dtype = element_type(layout.dtype)
        if self._request.on_gpu:
            # CuPy has no 8-bit floats, so those stay bits.
            return layout.view(buffer if dtype.name.startswith("float8") else buffer.view(dtype))
        return layout.view(buffer.view(dtype)).view(HostArray)


def _wait_for_gpu() -> None:
    """Launch code may use any stream, and none of them waits for ours."""
    importlib.import_module("cupy").cuda.runtime.deviceSynchronize()


@contextlib.contextmanager
def _poisoned_allocations(turn: int) -> Iterator[None]:
    """Fills what `empty` returns, which would otherwise hold the results of an earlier launch."""

    def poisoning(allocate: Any) -> Any:
        def poisoned(*arguments: Any, **keywords: Any) -> Any:
            array = allocate(*arguments, **keywords)
            with contextlib.suppress(Exception):  # NumPy may lack the dtype, or autograd object
                array[...] = poison(element_type(array.dtype), turn)
            _wait_for_gpu()
            return array

        return poisoned

    libraries = [sys.modules[name] for name in ("cupy", "torch") if name in sys.modules]
    originals = [(x, name, getattr(x, name)) for x in libraries for name in ("empty", "empty_like")]
    for library, name, allocate in originals:
        setattr(library, name, poisoning(allocate))
    try:
        yield
    finally:
        for original in originals:
            setattr(*original)
