"""Runs trials for a GPU in Triton's interpreter, which shows what the emitted text means.

It reads them as a pickle, and prints what is wrong with each. It needs `TRITON_INTERPRET=1`.
"""

import linecache
import pickle
import sys
import types

import triton.language as tl

from oracles.checks import first_mismatch
from oracles.data import GUARD


class Tensor:
    """What the interpreter asks of a tensor that is on the host already."""

    def __init__(self, array, dtype):
        self.dtype, self.data_ptr = dtype, lambda: array.ctypes.data

    untyped_storage = cpu = new_empty = lambda self, *_, **__: self
    set_ = copy_ = storage_offset = size = stride = lambda *_: None


def tensors(*limits, **_):
    """A loop's index is a tensor, where the interpreter gives Python's int."""
    dtype = next((limit.dtype for limit in limits if isinstance(limit, tl.tensor)), tl.int32)
    return (tl.full((), index, dtype) for index in range(*limits))


def first_wrong(trial):
    text, name = trial.source.replace("tl.range(", "range("), "interpreted"
    module = sys.modules[name] = types.ModuleType(name)
    linecache.cache[name] = len(text), None, text.splitlines(True), name
    exec(compile(text, name, "exec"), vars(module))
    vars(module).update(pointer=Tensor, range=tensors, libdevice=tl, print=lambda *_: None)
    for launch in trial.launches:
        pairs = zip(trial.buffers, launch.contents, strict=True)
        memory = {buffer.name: buffer.decode(data).copy() for buffer, data in pairs}
        module.launch(*(array[GUARD:-GUARD] for array in memory.values()), *launch.scalars)
        if mismatch := first_mismatch(launch.checks, memory):
            return mismatch
    return None


if __name__ == "__main__":
    for trial in pickle.load(sys.stdin.buffer):
        print(first_wrong(trial))
