"""cuTile's capabilities and the rules that name its failures."""

from dataclasses import replace

from fuzzer.backends.backend import Backend, Mode
from fuzzer.backends.classify import Rule
from fuzzer.backends.cutile.emitter import emit
from fuzzer.backends.cutile.spellings import SPELLINGS
from fuzzer.backends.spelling import offers
from fuzzer.verdicts import Kind
from strategies.ir.capabilities import Capabilities, Option

_CAPABILITIES = Capabilities(
    offers=offers(SPELLINGS),
    dtypes=(
        *("f32", "f16", "bf16", "f64", "i32", "i8", "i16", "i64"),
        *("u32", "u8", "u16", "u64", "bool", "e4m3", "e5m2"),
    ),
    mma=(
        ("f16", "f32"),
        ("f32", "f32"),
        ("bf16", "f32"),
        ("tf32", "f32"),
        ("f16", "f16"),
        ("f64", "f64"),
        ("i8", "i32"),
        ("u8", "i32"),
        ("e4m3", "f32"),
        ("e5m2", "f32"),
        ("e4m3", "f16"),
    ),
    extents=(1, 2, 4, 8, 16, 32, 64, 32, 64, 128),
    depths=(128, 256, 512),
    threads=(128,),  # the compiler's choice; this only scales the limits below
    blocks=(*(1, 2, 3, 2, 3, 5, 3) * 2, 48, 48, 288),
    tile_bytes=64 * 1024,
    total_bytes=1024 * 1024,
    per_thread=128,
    code_size=2048,
    unrolled_mma=True,
    ordered_memory=True,
    special_padding=True,
    options=(
        Option(("opt_level=0", "opt_level=1", "opt_level=2"), 0.12),
        Option(("num_ctas=2", "num_ctas=4"), 0.06),
        Option(("occupancy=1", "occupancy=2", "occupancy=4"), 0.08),
        Option(("num_worker_warps=4", "num_worker_warps=8"), 0.08),
        Option(("latency=1", "latency=4", "latency=10"), 0.1),
        Option(("no-tma",), 0.1),
        Option(("wide-indices",), 0.06),
        Option(("grid-y", "grid-reversed", "grid-dependencies"), 0.08),
    ),
)
# The JIT always infers what it can about an array. An export may promise less.
_EXPORT = replace(_CAPABILITIES, options=(*_CAPABILITIES.options, Option(("no-promises",), 0.25)))
# Architectures differ most in how they multiply matrices, and the rest can be tested natively.
_FOREIGN = replace(_CAPABILITIES, product_odds=0.7)

_ATOMIC_VIEWS = [name for name in SPELLINGS if name.startswith("atomic") and "/" in name]
_RELEASES = {
    "1.4": [
        *("load/advanced", "store/advanced", "gather", "scatter"),
        *("full/astile", "reinterpret", "mma/fast-accumulation", "mma/scaled", *_ATOMIC_VIEWS),
        *("num_worker_warps=4", "num_worker_warps=8", "wide-indices"),
        *("let/dataclass", "helper/starred"),
    ],
    "1.5": ["iota/start-step", "mul/assume-divisible", "let/comprehension"],
    "1.6": [
        *("signed-floordiv/divmod", "signed-mod/divmod", "floordiv/divmod", "nan-min", "nan-max"),
        *("shl/operator", "shr/operator", "shl-in-place", "shr-in-place", "reshape/method"),
        *("insert/function", "place", "place-in-place", "load/unchecked", "store/unchecked"),
        *("break", "grid-dependencies", "helper/within-context"),
    ],
    "1.7": ["return-from-loop"],
    "1.8": ["wrap-add", "wrap-sub", "wrap-mul"],
}

# The assembler prints these before its error, and they have nothing to do with it.
_WARNINGS = r"(?: +warning\[.*\n(?: +(?!error).*\n)*\n*)*"

CUTILE = Backend(
    name="cutile",
    title="cuTile",
    distribution="cuda-tile",
    requirement="cuda-tile[tileiras]",
    oldest="1.3.0",
    companions=("nvidia-cuda-tileiras",),
    capabilities={Mode.GPU: _CAPABILITIES, Mode.RETARGET: _FOREIGN, Mode.COMPILE: _EXPORT},
    emit=emit,
    # Release 1.6.0 dropped the prefix `Tile` from the names of these classes.
    rules=(
        Rule(Kind.NOT_RUN, r"^retarget\.NotRunnable: (?P<why>.*)"),
        # Retargeting calls host code from the cubin, whose interface is not documented.
        Rule(Kind.NOT_RUN, r'first\):\n +File "parameters.py", line \d+ in (?P<why>_fill)$'),
        Rule(Kind.ENVIRONMENT, r"CompilerExecutionError: (?P<why>Return code (?:1|-2|-9|-15)\b.*)"),
        Rule(Kind.INTERNAL_ERROR, r"Return code -6\n(?:.+\n)*?.*(?P<why>(?:what\(\)|Assertion).*)"),
        Rule(Kind.CRASH, r"CompilerExecutionError: (?P<why>Return code -\d+)"),
        Rule(Kind.REJECTED, r"(?P<why>uses too much shared data|exceeds? .*shared memory.*)"),
        Rule(
            Kind.INTERNAL_ERROR,
            rf"CompilerExecutionError: (?P<code>Return code \d+)\n{_WARNINGS}(?P<why>.*)",
        ),
        Rule(Kind.INTERNAL_ERROR, r"^[\w.]*\.(?:Tile)?InternalError: "),
    ),
    environment={"CUDA_TILE_CACHE_DIR": "off", "CUDA_TILE_TEMP_DIR": "{scratch}"},
    # About one case in 150 takes minutes to compile. At 60 s each they took a third of the time.
    patience_s=20,
    vague=("failed to compile Tile IR program",),
    since={name: release for release, names in _RELEASES.items() for name in names},
    least_arch=dict.fromkeys(("e4m3", "e5m2", "num_ctas=2", "num_ctas=4", "grid-dependencies"), 90)
    | {"mma/scaled": 100},
)
