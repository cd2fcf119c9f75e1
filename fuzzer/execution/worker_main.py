"""The program that a toolchain's interpreter runs. It imports nothing else of this project.

It answers each request with `(exit status, memories)`, and leaves in its log what a failing
script would print.
"""

import faulthandler
import linecache
import resource
import sys
import traceback
import types
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

Buffer = tuple[bytes, str, tuple[int, ...]]  # contents, NumPy dtype and shape


def run_launch(launch: Any, buffers: list[Buffer], scalars: list[int], request: Any) -> list[bytes]:
    arrays: list[Any] = [
        np.frombuffer(data, dtype).reshape(shape).copy() for data, dtype, shape in buffers
    ]
    if request["on_gpu"]:
        import cupy

        arrays = [cupy.asarray(array) for array in arrays]
    guard = request["guard"]
    launch(*(array[guard:-guard] for array in arrays), *scalars)
    return [array.tobytes() for array in arrays]


def run_case(name: str, request: Any) -> list[list[list[bytes]]]:
    """For each launch, the distinct memories that its repeats left."""
    # The DSLs read a kernel's source through `inspect`, which looks in `linecache`.
    path, text = f"<{name}>", request["source"]
    linecache.cache[path] = (len(text), None, text.splitlines(True), path)
    module = sys.modules[name] = types.ModuleType(name)
    try:
        exec(compile(text, path, "exec"), module.__dict__)
        if not request["launches"]:
            module.build()
        results = []
        for buffers, scalars in request["launches"]:
            distinct: list[list[bytes]] = []
            for _ in range(request["repeats"]):
                memory = run_launch(module.launch, buffers, scalars, request)
                if memory not in distinct and len(distinct) < 2:
                    distinct.append(memory)
            results.append(distinct)
        return results
    finally:
        del sys.modules[name], linecache.cache[path]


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
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    serve(Connection(int(sys.argv[1])))
