"""The module for a tile program: its kernel's start and signature, and the launch with options."""

import re

from msgspec.structs import replace

from fuzzer.backends.grids import block_number, grid_of
from fuzzer.backends.platform import Mode, Platform
from fuzzer.backends.python_text import as_tuple
from fuzzer.backends.source import Source
from fuzzer.backends.triton.launcher import Host, imports_of
from fuzzer.backends.triton.tile.definitions import DEFINITIONS
from fuzzer.backends.triton.tile.emitter import TritonEmitter, declared, further_names
from strategies.tile.ir import walk
from strategies.tile.ir.nodes import BLOCK_INDEX, Program

SWIZZLED = "grid-swizzled"  # a grid of two axes, whose blocks take their numbers in groups
_THREADS_IN_A_WARP = 32
_USUAL_WARPS = 4

# By option, the keyword of the launch. Each back end refuses those of the other.
KEYWORDS = {
    **{f"num_stages={n}": f"num_stages={n}" for n in (1, 2, 4, 5)},
    "debug": "debug=True",
    "no-fp-fusion": "enable_fp_fusion=False",
}
NVIDIA_KEYWORDS = {
    **{name: name for name in ("num_ctas=2", "num_ctas=4", "maxnreg=96", "maxnreg=168")},
    **{f"ptxas-o{n}": f'ptx_options="-O{n}"' for n in (0, 1)},
}
AMD_KEYWORDS = {
    name: name
    for name in ("waves_per_eu=2", "matrix_instr_nonkdim=16", "matrix_instr_nonkdim=32", "kpack=2")
}


def emit(program: Program, platform: Platform) -> Source:
    emitter, host = TritonEmitter(program), Host(platform)
    _start(emitter)
    body = emitter.body()
    made = {descriptor.name for descriptor in emitter.descriptors if not descriptor.on_host}
    further = [name for name in further_names(body) if name not in made]
    signature = declared([*emitter.arguments, *further])
    kernel = f"{_decorator(program)}\ndef kernel({signature}):\n{body}"
    code = "\n".join([*emitter.helpers, body])
    for name, definition in DEFINITIONS.items():
        if re.search(rf"(?<![\w.]){name}\b", code):
            emitter.need(definition)

    pointers = {a.name: host.pointer(a.name, a.dtype, a.skip) for a in program.arrays}
    values = {d.name: d.code(program, pointers[d.array.name]) for d in emitter.descriptors}
    for array in program.arrays:
        values[f"{array.name}_shape"] = str(program.extents(array))
        values[f"{array.name}_strides"] = str(program.strides(array))
    rest = [*(values.get(name, name) for name in further), *_keywords(program, platform)]
    grid = _grid(program)
    calls = [
        host.call(
            "kernel",
            as_tuple(grid if grid[1:] else ["BLOCKS"]),
            [*pointers.values(), *scalars, *rest],
        )
        for scalars in (
            _distinct_scalars(program) if platform.mode is Mode.COMPILE else [program.params]
        )
    ]
    definitions = host.definitions(emitter.arguments, calls, "make_tensor_descriptor" in code)
    extra = {"BLOCKS": program.blocks} if platform.mode.on_gpu else {}
    text = emitter.module(emitter.constants(**extra), kernel, *definitions)
    return Source(imports_of(text), text)


def _grid(program: Program) -> tuple[int, ...]:
    is_swizzled = SWIZZLED in program.options
    return grid_of(replace(program, options=("grid-2d",)) if is_swizzled else program)


def _start(emitter: TritonEmitter) -> None:
    """Writes what the kernel does before the program's first statement."""
    program, read = emitter.program, walk.names_read(emitter.program.body)
    if "specialized" in program.options:
        # An argument of 1 arrives as a Python int, whose `//` floors.
        for name in program.params:
            emitter.line(f"{name} = tl.cast({name}, tl.int32)")
    if BLOCK_INDEX in read:
        axes = range(len(_grid(program)))
        indices = [f"tl.program_id({axis})" for axis in axes]
        extents = [f"tl.num_programs({axis})" for axis in axes]
        if SWIZZLED in program.options:
            emitter.line(f"row, column = tl.swizzle2d({', '.join([*indices, *extents])}, 2)")
            indices = ["row", "column"]
        emitter.line(f"{BLOCK_INDEX} = {block_number(indices, extents)}")
    if "assumes" in program.options:
        least = {BLOCK_INDEX: 0} if BLOCK_INDEX in read else {}
        least |= {name: min(values) for name, values in _values(program).items()}
        for name, value in least.items():
            emitter.line(f"tl.assume({name} >= {value})")
    for descriptor in emitter.descriptors:
        if not descriptor.on_host:
            emitter.line(f"{descriptor.name} = {descriptor.code(program, descriptor.array.name)}")


def _values(program: Program) -> dict[str, list[int]]:
    """By parameter, its value in each launch."""
    return {n: [x.scalars[at] for x in program.launches] for at, n in enumerate(program.params)}


def _specialization(value: int) -> tuple[bool, bool]:
    """What the JIT compiles into a kernel about an integer argument."""
    return value == 1, value % 16 == 0


def _decorator(program: Program) -> str:
    """Without `specialized`, it keeps the launches to one kernel, and so to one compile."""
    values = {} if "specialized" in program.options else _values(program)
    names = [f'"{n}"' for n, each in values.items() if any(any(_specialization(x)) for x in each)]
    return "@triton.jit" + f"(do_not_specialize=[{', '.join(names)}])" * bool(names)


def _distinct_scalars(program: Program) -> list[tuple[str, ...]]:
    """The scalars of one launch for each kernel that the launches would compile."""
    launches = program.launches if "specialized" in program.options else program.launches[:1]
    distinct = {tuple(map(_specialization, x.scalars)): x.scalars for x in launches}
    return [tuple(map(str, scalars)) for scalars in distinct.values()]


def _keywords(program: Program, platform: Platform) -> list[str]:
    known = KEYWORDS | (NVIDIA_KEYWORDS if platform.sm else AMD_KEYWORDS)
    warps = program.threads // _THREADS_IN_A_WARP
    keywords = [known[option] for option in program.options if option in known]
    return [*[f"num_warps={warps}"] * (warps != _USUAL_WARPS), *keywords]
