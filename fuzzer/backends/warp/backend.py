"""Warp's capabilities and the rules that name its failures."""

from dataclasses import replace
from pathlib import Path

from fuzzer.backends.backend import Backend, Mode
from fuzzer.backends.classify import Rule
from fuzzer.backends.spelling import offers
from fuzzer.backends.warp.emitter import SPELLINGS, emit
from fuzzer.backends.warp.releases import SINCE
from fuzzer.backends.warp.skew import LAGGING
from fuzzer.verdicts import Kind
from strategies.ir.capabilities import Capabilities, Option

_CPU = Capabilities(
    offers=offers(SPELLINGS),
    dtypes=(
        *("f32", "f16", "bf16", "f64", "i32", "i8", "i16", "i64"),
        *("u32", "u8", "u16", "u64", "bool"),
    ),
    mma=(
        ("f32", "f32"),
        ("f16", "f32"),
        ("bf16", "f32"),
        ("f16", "f16"),
        ("f64", "f64"),
        ("f32", "f64"),
    ),
    extents=(1, 2, 3, 4, 5, 8, 12, 16, 32),
    depths=(64, 100, 256, 512),
    # Each thread count and optimisation level costs a lane a precompiled header of about 4 s.
    threads=(4, 64),
    blocks=(1, 2, 3, 2, 5, 12),
    tile_bytes=16 * 1024,
    total_bytes=90 * 1024,  # consumer GPUs give a block 99 KiB
    per_thread=64,
    code_size=512,
    views_alias=True,
    shared_loads=True,
    options=(
        Option(("optimization_level=0", "optimization_level=3", "debug"), 0.1),
        Option(("max_unroll=0", "max_unroll=2"), 0.12),
        Option(("enable_backward",), 0.05),
        Option(("no-fuse-fp",), 0.04),
        Option(("plain-launch",), 0.06),
        Option(("loads-first",), 0.5),
    ),
)
_DEVICE = replace(
    _CPU,
    threads=(32, 64, 128, 256, 64, 128, 96, 256, 48),
    # The most is more than any GPU has multiprocessors, so that blocks must share them.
    blocks=(*(1, 2, 3, 2, 3, 5, 3) * 2, 48, 48, 288),
    options=(
        Option(("optimization_level=1", "optimization_level=2", "debug"), 0.1),
        *_CPU.options[1:],
        Option(("lineinfo",), 0.03),
        Option(("launch-bounds",), 0.06),
        Option(("max-blocks", "no-grid-stride"), 0.12),
        Option(tuple(LAGGING), 0.8),
        # About a third of these cases have an op that MathDx implements.
        Option(("mathdx",), 0.03),
    ),
)

# The first error in generated C++, up to the first type in it, since types vary by case. After one
# about the precompiled header, Warp builds again without it.
_CPP_ERROR = r"""\berror(?: #[\w-]+)?: (?!.*PCH file)(?P<why>[^'"\n]*(?:['"][\w:]+['"])?)"""

WARP = Backend(
    name="warp",
    title="Warp",
    distribution="warp-lang",
    requirement="warp-lang",
    oldest="1.11.0",
    companions=(),
    capabilities={Mode.GPU: _DEVICE, Mode.CPU: _CPU, Mode.COMPILE: _DEVICE},
    emit=emit,
    rules=(
        Rule(Kind.REJECTED, r"(?P<why>Failed to configure kernel dynamic shared memory)"),
        Rule(Kind.REJECTED, r"(?P<why>uses too much shared data)"),
        Rule(Kind.REJECTED, r"Assertion failed.*(?P<why>MAX_CPU_SHARED)"),
        Rule(Kind.REJECTED, r"static assertion failed.*(?P<why>aligned=True requires [\w ]*)"),
        Rule(Kind.INTERNAL_ERROR, r"""static assertion failed (?:with "|.*': )(?P<why>[^"\n]*)"""),
        Rule(Kind.INTERNAL_ERROR, _CPP_ERROR + r"(?s:.*)kernel build failed"),
        Rule(Kind.INTERNAL_ERROR, r"(?P<why>kernel build failed|Failed to find forward kernel)"),
        Rule(Kind.REJECTED, r"^[\w.]*(?:WarpCodegen\w*|Type|Value)Error: .*\n.*\n;(?P<why>.*)"),
    ),
    environment={"WARP_CACHE_PATH": "{scratch}"},
    set_up={Mode.CPU: Path(__file__).with_name("keep_headers.py")},
    since=SINCE,
)
