"""Spells a tile program with its backward pass: the same kernel, launched under a tape."""

from msgspec.structs import replace

from fuzzer.backends.platform import Mode, Platform
from fuzzer.backends.python_text import view_of_buffer
from fuzzer.backends.source import Source
from fuzzer.backends.warp import emitter, launcher
from fuzzer.backends.warp.gradients.capabilities import RETAIN_GRAD
from fuzzer.backends.warp.scheduling import loads_first
from fuzzer.backends.warp.writer import Writer
from oracles.gradients.reference import Backward, gradient_of
from strategies.tile.ir import walk
from strategies.tile.ir.nodes import Array, Helper, Program, Store

_WRAP = """
def wrap(array, dtype, grad=None):
    return wp.array(
        ptr=array.{pointer}, dtype=dtype, shape=array.shape, strides=array.strides,
        device="{device}", grad=None if grad is None else wrap(grad, dtype),
    )
"""


def emit(backward: Backward, platform: Platform) -> Source:
    program = replace(backward.program, options=(*backward.program.options, "enable_backward"))
    if platform.mode is Mode.COMPILE:
        return emitter.emit(program, platform)
    if "loads-first" in program.options:
        program = loads_first(program)
    writer = emitter.WarpEmitter(program, platform)
    kernel = writer.kernel()
    preamble = launcher.preamble(writer, "\n".join((*writer.helpers, kernel)))
    body = writer.module(preamble, kernel, _launcher(writer, backward))
    needs = {"Any": "from typing import Any", "sys.": "import sys"}
    imports = (line for word, line in needs.items() if word in body)
    return Source(frozenset(("import warp as wp", *imports)), body)


def _launcher(writer: Writer, backward: Backward) -> str:
    program, on_gpu = writer.program, writer.platform.mode is Mode.GPU
    pointer, device = ("data.ptr", "cuda") if on_gpu else ("ctypes.data", "cpu")
    writer.need(_WRAP.format(pointer=pointer, device=device))

    def wrapped(array: Array, dtype: str, cut: str = "") -> str:
        arguments = [view_of_buffer(array) + cut, dtype]
        if array in backward.arrays:
            arguments.append(view_of_buffer(replace(array, name=gradient_of(array))) + cut)
        return f"wrap({', '.join(arguments)})"

    inputs = [*(wrapped(a, writer.dtypes[a.dtype]) for a in program.arrays), *program.params]
    for name, vector in writer.rows.items():
        array = writer.typing.arrays[name]
        inputs.append(wrapped(array, vector, f"[..., ::{program.sizes(array.tile)[-1]}]"))
    grid = "launch_tiled(kernel, dim=[BLOCKS]"
    if "plain-launch" in program.options:
        grid = "launch(kernel, dim=[BLOCKS, THREADS]"
    retained = (
        f"inputs[{at}].retain_grad = True"
        for at, array in enumerate(program.arrays)
        if RETAIN_GRAD in program.options and array in backward.arrays and array in program.outputs
    )
    rewritten = _stored_by_functions(program)
    lines = [
        f"inputs = [{', '.join(inputs)}]",
        *retained,
        "with wp.Tape() as tape:",
        f'    wp.{grid}, inputs=inputs, block_dim=THREADS, device="{device}")',
        *["wp.synchronize()"] * on_gpu,
        *(f"{name}_kept = {name}.copy()  # a function's replay stores again" for name in rewritten),
        *["wp.synchronize()"] * (on_gpu and bool(rewritten)),
        "tape.backward()  # the gradients of the outputs hold the seeds already",
        *["wp.synchronize()"] * on_gpu,
        *(f"{name}[...] = {name}_kept" for name in rewritten),
    ]
    arguments = (*(array.name for array in backward.interface.arrays), *program.params)
    return "\n    ".join((f"def launch({', '.join(arguments)}):", *lines))


def _stored_by_functions(program: Program) -> list[str]:
    """The outputs that the backward pass writes again, as it replays each call of a function."""
    bodies = (s.body for s in walk.statements(program.body) if isinstance(s, Helper))
    return sorted(
        {s.array for body in bodies for s in walk.statements(body) if isinstance(s, Store)}
    )
