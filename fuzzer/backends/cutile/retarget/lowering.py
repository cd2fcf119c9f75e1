"""Turns the cubin of a tile kernel into an ordinary kernel for the local GPU."""

import re
from dataclasses import dataclass

from fuzzer.backends.cutile.retarget.ptxas import find_ptxas
from fuzzer.retarget import NotRunnable
from fuzzer.retarget.assembler import assemble
from fuzzer.retarget.elf import Elf
from fuzzer.retarget.rewrites import rewrite

# With these the driver would treat the kernel as a tile kernel, and work out its launch itself.
_TILE_MARKS = re.compile(
    r"^(?:\.language .*|\.blocksareclusters|.*___NV_TILE_LAUNCH_META_DATA___.*)$|^\.hidden\s+",
    re.MULTILINE,
)
# It only moves registers between warps, and waits for ever if the assembler left too few.
_REGISTER_HINT = re.compile(r"setmaxnreg\.[^;]*;")
# A kernel that builds tensor maps itself asks the driver for some memory for each thread block.
# Here that is a slice of a buffer in the hidden pointer, which the code otherwise falls back on.
_HIDDEN_POINTER = re.compile(r"\.hidden\s+\.param \.u64 [^,]*?(\w+)\s*(?:,|\Z)")
_OWN_MEMORY = re.compile(r"mov\.u64\s+(%\w+), %perctamemoryoffset;")
_FIND_OWN_MEMORY = (
    r"{{ .reg .b32 block, n, i; mov.u32 block, %ctaid.z;"
    r" mov.u32 n, %nctaid.y; mov.u32 i, %ctaid.y; mad.lo.u32 block, block, n, i;"
    r" mov.u32 n, %nctaid.x; mov.u32 i, %ctaid.x; mad.lo.u32 block, block, n, i;"
    r" ld.param.u64 \1, [{pointer}]; mad.wide.u32 \1, block, {size}, \1; }}"
)
_PARAMETER = re.compile(r"\.param .*?\.[a-z](\d+) [^,]*?\w+(?:\[(\d+)\])?\s*(?:,|\Z)")


@dataclass(frozen=True)
class Lowered:
    cubin: bytes
    name: str
    threads: tuple[int, ...]
    cluster: tuple[int, ...]  # the thread blocks that make up one block of the tile kernel
    parameters: tuple[int, ...]  # their sizes, the hidden ones last
    workspace: int  # bytes for each thread block, behind a hidden pointer
    host: Elf | None  # the code that fills in the tensor maps


def lower(cubin: bytes, arch: str, level: int) -> Lowered:
    elf = Elf(cubin)
    ptx = elf.section(".nv_debug_ptx_txt").replace(b"\0", b"\n").decode()
    ptx = ptx.partition(".nv_intermediate_source_section")[0]
    entry = re.search(r"\.entry (\w+)\(([^)]*)\)([^{]*)", ptx)
    if not entry:
        raise NotRunnable("the cubin holds no PTX")
    name, parameters, directives = entry.groups()
    workspace = _extents(".minperctamemory", directives)[0] * (".minperctamemory" in directives)
    if pointer := _HIDDEN_POINTER.search(parameters):
        ptx = _OWN_MEMORY.sub(_FIND_OWN_MEMORY.format(pointer=pointer[1], size=workspace), ptx)
    ptx = _REGISTER_HINT.sub("bar.warp.sync -1;", _TILE_MARKS.sub("", rewrite(ptx)))
    sizes = (int(bits) // 8 * int(count or 1) for bits, count in _PARAMETER.findall(parameters))
    host = elf.section(".nv.host")
    return Lowered(
        assemble(find_ptxas(), ptx, arch, level),
        name,
        _extents(".reqntid", directives),
        _extents(".reqnctapercluster", directives),
        tuple(sizes),
        workspace,
        Elf(host) if host else None,
    )


def _extents(directive: str, directives: str) -> tuple[int, ...]:
    match = re.search(rf"{directive} ([\d, ]+)", directives)
    return (*map(int, match[1].split(",") if match else ()), 1, 1, 1)[:3]
