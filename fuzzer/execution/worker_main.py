"""The program that a toolchain's interpreter runs. It imports nothing else of this project.

It answers each request with `(exit status, memories)`, and leaves in its log what a failing
script would print. A module with an `answer` gets that sent in place of memories, and one with a
`close` has it called at the end. The program's arguments are the connection, and perhaps a script
to run first with a folder for that script.
"""

import faulthandler
import gc
import linecache
import os
import resource
import runpy
import sys
import traceback
import types
from collections import Counter
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

Buffer = tuple[bytes, str, tuple[int, ...]]  # contents, NumPy dtype and shape
Memory = tuple[bytes, ...]  # what a launch left in each array
Memories = Counter[Memory]  # of the repeats of one launch

MAX_BYTES = 16 << 20
GC_THRESHOLD = 20_000  # at Python 3.11's 700, a tenth of a draw or of a CuTe compile is collection


def run_launch(launch: Any, buffers: list[Buffer], scalars: list[int], request: Any) -> Memory:
    arrays: list[Any] = [
        np.frombuffer(data, dtype).reshape(shape).copy() for data, dtype, shape in buffers
    ]
    if request["on_gpu"]:
        import cupy

        arrays = [cupy.asarray(array) for array in arrays]
    guard = request["guard"]
    launch(*(array[guard:-guard] for array in arrays), *scalars)
    return tuple(array.tobytes() for array in arrays)


def repeat_launch(launch: Any, buffers: list[Buffer], scalars: list[int], request: Any) -> Memories:
    """What the repeats of a launch left. It stops once they would be too much to send."""
    memories: Memories = Counter()
    size = sum(len(data) for data, _, _ in buffers)
    for _ in range(request["repeats"]):
        memories[run_launch(launch, buffers, scalars, request)] += 1
        if len(memories) > 1 and len(memories) * size > MAX_BYTES:
            break
    return memories


def run_case(name: str, request: Any) -> Any:
    os.environ.update(request.get("environment", {}))
    # The DSLs read a kernel's source through `inspect`, which looks in `linecache`.
    path, text = f"<{name}>", request["source"]
    linecache.cache[path] = (len(text), None, text.splitlines(True), path)
    module = sys.modules[name] = types.ModuleType(name)
    try:
        exec(compile(text, path, "exec"), module.__dict__)
        if hasattr(module, "answer"):
            return module.answer
        if not request["launches"]:
            module.build()
        return [
            repeat_launch(module.launch, buffers, scalars, request)
            for buffers, scalars in request["launches"]
        ]
    finally:
        del sys.modules[name], linecache.cache[path]
        if hasattr(module, "close"):
            module.close()


def serve(connection: Connection) -> None:
    served = 0
    while True:
        try:
            request = connection.recv()
        except EOFError:
            return
        served += 1
        try:
            reply = 0, run_case(f"case_{served}", request)
        except Exception:
            traceback.print_exc()
            reply = 1, []
        connection.send(reply)


if __name__ == "__main__":
    faulthandler.enable()
    gc.set_threshold(GC_THRESHOLD)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if len(sys.argv) > 2:
        runpy.run_path(sys.argv[2])
    serve(Connection(int(sys.argv[1])))
