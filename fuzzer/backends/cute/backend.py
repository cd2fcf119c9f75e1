"""CuTe DSL's capabilities and the rules that name its failures."""

from dataclasses import replace

from fuzzer.backends.backend import Backend, Mode
from fuzzer.backends.classify import Rule
from fuzzer.backends.cute.emitter import emit
from fuzzer.verdicts import Kind
from strategies.ir.capabilities import Capabilities

_PLAIN_MMA = (("f32", "f32"), ("f16", "f32"), ("f16", "f16"), ("f64", "f64"), ("i8", "i32"))

_CORE = (
    "add sub mul neg abs min max floordiv mod div sqrt exp lt le gt ge eq ne select cast full"
    " transpose broadcast subtile extract insert sum amin amax mma load store let assign for if"
    " add-in-place sub-in-place mul-in-place insert-in-place mma-in-place"
)

_DEVICE = Capabilities(
    offers=dict.fromkeys(_CORE.split(), lambda use: use.type.rank <= 2),
    dtypes=("f32", "f16", "bf16", "f64", "i32", "i8", "i16", "i64"),
    mma=(*_PLAIN_MMA, ("bf16", "f32"), ("tf32", "f32"), ("f16", "f32"), ("bf16", "f32")),
    extents=(1, 2, 3, 4, 8, 16, 24, 32, 64),
    depths=(128, 256, 512),
    threads=(32, 64, 128, 256),
    blocks=(1, 2, 3, 2, 3, 5, 3, 48),
    tile_bytes=16 * 1024,
    total_bytes=90 * 1024,  # consumer GPUs give a block 99 KiB
    per_thread=64,
    code_size=768,
    views_alias=True,
)

CUTE = Backend(
    name="cute",
    title="CuTe DSL",
    distribution="nvidia-cutlass-dsl",
    requirement="nvidia-cutlass-dsl",
    companions=("nvidia-cutlass-dsl-libs-cu12", "nvidia-cutlass-dsl-libs-cu13"),
    capabilities={
        Mode.GPU: _DEVICE,
        # The host has no tensor cores, and its runtime library cannot round to bf16, or
        # from f64 to f16.
        Mode.CPU: replace(
            _DEVICE,
            dtypes=tuple(dtype for dtype in _DEVICE.dtypes if dtype != "bf16"),
            mma=_PLAIN_MMA,
            threads=(4, 32, 128),
            blocks=(1, 2, 3, 2, 5, 12),
            per_thread=32,
            code_size=384,
        ),
        Mode.COMPILE: _DEVICE,
    },
    emit=emit,
    rules=(
        Rule(Kind.ENVIRONMENT, r"(?P<why>.*(?:runtime librar|Symbols not found).*)"),
        Rule(Kind.REJECTED, r"(?P<why>uses too much shared data|exceeds? .*shared memory)"),
        # The first line of an internal error is generic. The cause follows, wrapped.
        Rule(Kind.INTERNAL_ERROR, r"error\[INTERNAL\].*\n +error: (?P<why>.*(?:\n {5,}.*)*)"),
        # The wording of releases such as 4.6.0.
        Rule(Kind.INTERNAL_ERROR, r"^\[Internal Error\](?s:.*?): (?P<why>'[\w.]+' op .*)"),
        Rule(Kind.INTERNAL_ERROR, r"^\[Internal Error\](?s:.*?)^Detail: (?P<why>.*)"),
        Rule(Kind.INTERNAL_ERROR, r"(?P<why>error\[INTERNAL\].*|DSLRuntimeError: .*\bICE\b.*)"),
        Rule(Kind.INTERNAL_ERROR, r"CompilerDiagnosticError:\s*(?P<why>.*)"),
        Rule(Kind.REJECTED, r"(?P<why>error\[\w+\].*)"),
    ),
    environment={"CUTE_DSL_DISABLE_FILE_CACHING": "1", "CUTE_DSL_CACHE_DIR": "{scratch}"},
)
