"""Warp's capabilities and the rules that name its failures."""

from dataclasses import replace

from fuzzer.backends.backend import Backend, Mode
from fuzzer.backends.classify import Rule
from fuzzer.backends.warp.emitter import emit
from fuzzer.verdicts import Kind
from strategies.ir.capabilities import Capabilities

_CORE = (
    "add sub mul neg abs min max floordiv mod div sqrt exp lt le gt ge eq ne select cast full"
    " transpose broadcast subtile extract insert sum amin amax mma load store let assign for if"
    " add-in-place sub-in-place mul-in-place insert-in-place mma-in-place"
)

_DEVICE = Capabilities(
    offers=dict.fromkeys(_CORE.split(), lambda use: use.type.rank <= 2),
    dtypes=("f32", "f16", "bf16", "f64", "i32", "i8", "i16", "i64"),
    mma=(("f32", "f32"), ("f16", "f32"), ("bf16", "f32"), ("f16", "f16"), ("f64", "f64")),
    extents=(1, 2, 3, 4, 5, 8, 12, 16, 32),
    depths=(64, 100, 256, 512),
    threads=(32, 64, 128, 256),
    blocks=(1, 2, 3, 2, 3, 5, 3, 48),
    tile_bytes=16 * 1024,
    total_bytes=90 * 1024,  # consumer GPUs give a block 99 KiB
    per_thread=64,
    code_size=512,
    views_alias=True,
    shared_loads=True,
)

# The first error in generated C++, up to the first type in it, since types vary by case.
_CPP_ERROR = r"""\berror(?: #[\w-]+)?: (?P<why>[^'"\n]*(?:['"][\w:]+['"])?)"""

WARP = Backend(
    name="warp",
    title="Warp",
    distribution="warp-lang",
    requirement="warp-lang",
    companions=(),
    capabilities={
        Mode.GPU: _DEVICE,
        # Each thread count costs a worker a precompiled header of about 4 s.
        Mode.CPU: replace(_DEVICE, threads=(4, 64), blocks=(1, 2, 3, 2, 5, 12)),
        Mode.COMPILE: _DEVICE,
    },
    emit=emit,
    rules=(
        Rule(Kind.REJECTED, r"(?P<why>Failed to configure kernel dynamic shared memory)"),
        Rule(Kind.REJECTED, r"Assertion failed.*(?P<why>MAX_CPU_SHARED)"),
        Rule(Kind.INTERNAL_ERROR, _CPP_ERROR + r"(?s:.*)kernel build failed"),
        Rule(Kind.INTERNAL_ERROR, r"(?P<why>kernel build failed|Failed to find forward kernel)"),
        Rule(Kind.REJECTED, r"^[\w.]*(?:WarpCodegen\w*|Type|Value)Error: .*\n.*\n;(?P<why>.*)"),
    ),
    environment={"WARP_CACHE_PATH": "{scratch}"},
)
