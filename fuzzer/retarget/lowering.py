"""Turns the cubin of a tile kernel into an ordinary kernel for the local GPU."""

import re
from dataclasses import dataclass

from . import NotRunnable
from .assembler import assemble
from .elf import Elf
from .rewrites import rewrite

# With these the driver would treat the kernel as a tile kernel, and work out its launch itself.
_TILE_MARKS = re.compile(
    r"^(?:\.language .*|\.blocksareclusters|.*___NV_TILE_LAUNCH_META_DATA___.*)$|^\.hidden\s+",
    re.MULTILINE,
)
# It only moves registers between warps, and waits for ever if the assembler left too few.
_REGISTER_HINT = re.compile(r"setmaxnreg\.[^;]*;")
_PARAMETER = re.compile(r"\.param .*?\.[a-z](\d+) [^,]*?\w+(?:\[(\d+)\])?\s*(?:,|\Z)")


@dataclass(frozen=True)
class Lowered:
    cubin: bytes
    name: str
    threads: tuple[int, ...]
    cluster: tuple[int, ...]  # the thread blocks that make up one block of the tile kernel
    parameters: tuple[int, ...]  # their sizes, the hidden ones last
    host: Elf | None  # the code that fills in the hidden ones


def lower(cubin: bytes, arch: str, level: int) -> Lowered:
    elf = Elf(cubin)
    ptx = elf.section(".nv_debug_ptx_txt").replace(b"\0", b"\n").decode()
    ptx = ptx.partition(".nv_intermediate_source_section")[0]
    entry = re.search(r"\.entry (\w+)\(([^)]*)\)([^{]*)", ptx)
    if not entry:
        raise NotRunnable("the cubin holds no PTX")
    name, parameters, directives = entry.groups()
    if ".minperctamemory" in directives:
        raise NotRunnable("it builds tensor maps in memory that only the driver can provide")
    ptx = _REGISTER_HINT.sub("bar.warp.sync -1;", _TILE_MARKS.sub("", rewrite(ptx)))
    sizes = (int(bits) // 8 * int(count or 1) for bits, count in _PARAMETER.findall(parameters))
    host = elf.section(".nv.host")
    return Lowered(
        assemble(ptx, arch, level),
        name,
        _extents(".reqntid", directives),
        _extents(".reqnctapercluster", directives),
        tuple(sizes),
        Elf(host) if host else None,
    )


def _extents(directive: str, directives: str) -> tuple[int, ...]:
    match = re.search(rf"{directive} ([\d, ]+)", directives)
    return (*map(int, match[1].split(",") if match else ()), 1, 1, 1)[:3]
