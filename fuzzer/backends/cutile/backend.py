"""cuTile's capabilities and the rules that name its failures."""

from fuzzer.backends.backend import Backend, Mode
from fuzzer.backends.classify import Rule
from fuzzer.backends.cutile.emitter import emit
from fuzzer.verdicts import Kind
from strategies.ir.capabilities import Capabilities

_CAPABILITIES = Capabilities(
    dtypes=("f32", "f16", "bf16", "f64", "i32", "i8", "i16", "i64"),
    mma=(
        ("f16", "f32"),
        ("f32", "f32"),
        ("bf16", "f32"),
        ("tf32", "f32"),
        ("f16", "f16"),
        ("f64", "f64"),
        ("i8", "i32"),
    ),
    extents=(1, 2, 4, 8, 16, 32, 64),
    depths=(128, 256, 512),
    threads=(128,),  # the compiler's choice; this only scales the limits below
    blocks=(1, 2, 3, 2, 3, 5, 3, 48),
    tile_bytes=64 * 1024,
    total_bytes=1024 * 1024,
    per_thread=128,
    code_size=2048,
    unrolled_mma=True,
)

CUTILE = Backend(
    name="cutile",
    title="cuTile",
    distribution="cuda-tile",
    requirement="cuda-tile[tileiras]",
    companions=("nvidia-cuda-tileiras",),
    capabilities={Mode.GPU: _CAPABILITIES, Mode.COMPILE: _CAPABILITIES},
    emit=emit,
    # Release 1.6.0 dropped the prefix `Tile` from the names of these classes.
    rules=(
        Rule(Kind.ENVIRONMENT, r"CompilerExecutionError: (?P<why>Return code (?:1|-2|-9|-15)\b.*)"),
        Rule(Kind.INTERNAL_ERROR, r"Return code -6\n(?:.+\n)*?.*(?P<why>(?:what\(\)|Assertion).*)"),
        Rule(Kind.CRASH, r"CompilerExecutionError: (?P<why>Return code -\d+)"),
        Rule(Kind.REJECTED, r"(?P<why>uses too much shared data|exceeds? .*shared memory.*)"),
        Rule(Kind.INTERNAL_ERROR, r"CompilerExecutionError: (?P<why>Return code \d+\n.*)"),
        Rule(Kind.INTERNAL_ERROR, r"^[\w.]*\.(?:Tile)?InternalError: "),
    ),
    environment={"CUDA_TILE_CACHE_DIR": "off", "CUDA_TILE_TEMP_DIR": "{scratch}"},
)
