"""CuTe DSL's capabilities and the rules that name its failures."""

from dataclasses import replace

from fuzzer.backends.backend import Backend, Mode
from fuzzer.backends.classify import Rule
from fuzzer.backends.cute.emitter import emit
from fuzzer.backends.cute.launcher import RUN_TIME_LAYOUTS, TENSOR_ARGUMENTS
from fuzzer.backends.cute.reductions import LOOPED
from fuzzer.backends.cute.spellings import SPELLINGS
from fuzzer.backends.cute.storage import LAYOUTS
from fuzzer.backends.cute.threads import RUNS
from fuzzer.backends.spelling import offers
from fuzzer.verdicts import Kind
from strategies.ir.capabilities import Capabilities, Option
from strategies.ir.uses import Accepts, Use


def _having(*parts: str) -> list[str]:
    return [name for name in SPELLINGS if any(part in name for part in parts)]


_PLAIN_MMA = (("f32", "f32"), ("f16", "f32"), ("f16", "f16"), ("f64", "f64"), ("i8", "i32"))
_TILE_LAYOUTS = tuple(f"tiles-{layout}" for layout in LAYOUTS)
_OPTIONS = (
    Option(("opt-level=0", "opt-level=1", "opt-level=2"), 0.12),
    Option((*RUNS, "split-scalars"), 0.5),
    Option((*RUN_TIME_LAYOUTS, *TENSOR_ARGUMENTS), 0.35),
    Option(("natural-alignment",), 0.1),
    Option(("factors-k-major", "factors-mn-major"), 0.3),
    Option((LOOPED,), 0.8),
    Option(("no-recasts",), 0.04),
    Option(("python-divmod",), 0.1),
    Option(("next-frontend",), 0.05),
)

_DEVICE = Capabilities(
    offers=offers(SPELLINGS),
    dtypes=(
        *("f32", "f16", "bf16", "f64", "i32", "i8", "i16", "i64"),
        *("u32", "u8", "u16", "u64", "bool", "e4m3", "e5m2"),
    ),
    mma=(
        *_PLAIN_MMA,
        *(("bf16", "f32"), ("tf32", "f32"), ("f16", "f32"), ("bf16", "f32")),
        *(("u8", "i32"), ("e4m3", "f32"), ("e5m2", "f16")),
    ),
    extents=(1, 2, 3, 4, 8, 16, 24, 32, 64),
    depths=(128, 256, 512),
    threads=(32, 64, 128, 256),
    blocks=(1, 2, 3, 2, 3, 5, 3, 48),
    tile_bytes=16 * 1024,
    total_bytes=64 * 1024,  # consumer GPUs give a block 99 KiB, and some forms stage a copy
    per_thread=64,
    code_size=768,
    views_alias=True,
    ordered_memory=True,
    special_padding=True,
    options=(
        *_OPTIONS,
        Option(_TILE_LAYOUTS, 0.35),
        Option(("ptxas-O1", "assertions", "line-info"), 0.08),
        Option(("named-barrier", "block-2d", "grid-y"), 0.1),
    ),
)

# The host has no warps, tensor cores, atomics or shared memory, and lacks two math functions.
_DEVICE_ONLY = _having(
    *("cbrt", "asinh"),
    *("atomic", "/warp", "/shuffle", "/redux", "ldmatrix", "cp-async", "swizzled"),
    *(
        "/pointer",
        "/exchange",
        "/compare-and-swap",
        "/fastmath",
        "div/full",
        "/arch",
        "/vote",
        "/elected",
    ),
)


def _host_casts(use: Use) -> bool:
    return (use.first.dtype, use.dtype) != ("f64", "f16")


def _host_fuses(name: str) -> Accepts:
    return lambda use: use.dtype != "f16" and SPELLINGS[name].accepts(use)


# Its runtime library cannot round to bf16 or fp8, or from f64 to f16, as its fma of f16 does.
_HOST = replace(
    _DEVICE,
    offers={n: a for n, a in _DEVICE.offers.items() if n not in _DEVICE_ONLY}
    | {"cast": _host_casts}
    | {name: _host_fuses(name) for name in ("add/fma", "mma/universal")},
    dtypes=tuple(dtype for dtype in _DEVICE.dtypes if dtype not in ("bf16", "e4m3", "e5m2")),
    mma=(*_PLAIN_MMA, ("u8", "i32")),
    threads=(4, 32, 128),
    blocks=(1, 2, 3, 2, 5, 12),
    per_thread=32,
    code_size=384,
    options=(*_OPTIONS, Option(tuple(n for n in _TILE_LAYOUTS if "swizzled" not in n), 0.35)),
)

_RELEASES = {
    "4.3": [
        *_having("/value", "/warp", "/slabs", "implicit-broadcast", "fast-divmod", "hierarchical"),
        *("let/registers", "tiles-hierarchical", "if/vote", *TENSOR_ARGUMENTS),
    ],
    "4.4": [
        *_having("atomic", "/pointer", "/exchange", "/compare-and-swap", "/redux"),
        *("let/swizzled", "tiles-swizzled", *_having("/annotated")),
    ],
    "4.5": ["floor", "wrap/bitcast", *_having("/masked")],
    "4.6": [
        *("e4m3", "e5m2"),  # earlier releases take them only in multiples of four
        *("sinh", "cosh", "ceil", "trunc", "isnan", "add/fma", "div/full"),
        *("fmin", "fmax", "nan-min", "nan-max", "reinterpret/value", "invert/operator"),
        *("cbrt", "expm1", "log1p", "asinh", "rint", *_having("/function")),
        *(name for name in SPELLINGS if name.endswith(("/red", "/red-relaxed"))),
    ],
    "4.7": ["next-frontend"],
    "4.9": [
        *("rem", "signed-mod", "signed-floordiv/function", "python-divmod", "slice/value"),
    ],
}

CUTE = Backend(
    name="cute",
    title="CuTe DSL",
    distribution="nvidia-cutlass-dsl",
    requirement="nvidia-cutlass-dsl",
    oldest="4.2.0",
    companions=("nvidia-cutlass-dsl-libs-cu12", "nvidia-cutlass-dsl-libs-cu13"),
    capabilities={Mode.GPU: _DEVICE, Mode.CPU: _HOST, Mode.COMPILE: _DEVICE},
    emit=emit,
    rules=(
        Rule(Kind.ENVIRONMENT, r"(?P<why>.*(?:runtime librar|Symbols not found).*)"),
        Rule(Kind.REJECTED, r"(?P<why>uses too much shared data|exceeds? .*shared memory)"),
        Rule(Kind.REJECTED, r"(?P<why>Allocated smem size .* exceeds the accessible capacity)"),
        # Older releases refuse a run-time tiler in the verifier's words.
        Rule(Kind.REJECTED, r"(?P<why>'[\w.]+' op operand #\d+ must be Static tile-like types)"),
        # The first line of an internal error is generic. The cause follows, wrapped.
        Rule(Kind.INTERNAL_ERROR, r"error\[INTERNAL\].*\n +error: (?P<why>.*(?:\n {5,}.*)*)"),
        # The wording of releases such as 4.6.0.
        Rule(Kind.INTERNAL_ERROR, r"^\[Internal Error\](?s:.*?): (?P<why>'[\w.]+' op .*)"),
        # And of those such as 4.3.0, where a location may quote the line of source.
        Rule(Kind.INTERNAL_ERROR, r"Verification failed:\nerror: .*: (?P<why>'[\w.]+' op .*)"),
        Rule(Kind.INTERNAL_ERROR, r"executing pass pipeline:\nerror: (?:\".*\)|\w+): (?P<why>.*)"),
        Rule(Kind.INTERNAL_ERROR, r"^\[Internal Error\](?s:.*?)^Detail: (?P<why>.*)"),
        Rule(Kind.INTERNAL_ERROR, r"(?P<why>error\[INTERNAL\].*|DSLRuntimeError: .*\bICE\b.*)"),
        Rule(Kind.INTERNAL_ERROR, r"CompilerDiagnosticError:\s*(?P<why>.*)"),
        Rule(Kind.REJECTED, r"(?P<why>error\[\w+\].*)"),
    ),
    environment={"CUTE_DSL_DISABLE_FILE_CACHING": "1", "CUTE_DSL_CACHE_DIR": "{scratch}"},
    # Host code is built only for kernels that this architecture could run. It is the DSL's default
    # where there is no GPU.
    compile_environment={"CUTE_DSL_ARCH": "sm_100a"},
    vague=(
        *("Failed creating the llvm::Module", "NVVM backend compilation failed"),
        *("hit an internal DSL problem", "🧊 ICE 🧊"),
    ),
    since={name: release for release, names in _RELEASES.items() for name in names},
    least_arch={"e4m3": 89, "e5m2": 89, "insert-in-place/elected": 90},
)
