"""cuTile as a backend: its package, its families and the patterns that name its failures."""

from fuzzer.backends.backend import Assembler, Backend, LogPattern
from fuzzer.backends.cutile.api import areas
from fuzzer.backends.cutile.bug_form import BUG_FORM, TOOLKIT
from fuzzer.backends.cutile.family import CutileTiles
from fuzzer.backends.cutile.harness import CuTileHarness
from fuzzer.backends.cutile.kernel_files import KERNEL_FILES
from fuzzer.backends.cutile.scalar.family import CutileScalars
from fuzzer.backends.cutile.vocabulary import VOCABULARY
from fuzzer.verdicts import Kind

# The assembler prints these before its error, and they have nothing to do with it.
_WARNINGS = r"(?: +warning\[.*\n(?: +(?!error).*\n)*\n*)*"

CUTILE = Backend(
    name="cutile",
    title="cuTile",
    distribution="cuda-tile",
    requirement="cuda-tile[tileiras]",
    oldest="1.3.0",
    companions=("nvidia-cuda-tileiras",),
    assembler=Assembler("nvidia-cuda-tileiras", "13.2.51", "cuda-toolkit[nvcc,nvvm,tileiras]"),
    package="cuda.tile",
    modes=tuple(CutileTiles.capabilities_by_mode),
    families=(
        CutileTiles,
        CutileScalars,
    ),
    order=1,
    bug_form=BUG_FORM,
    vocabulary=VOCABULARY,
    toolkit=TOOLKIT,
    harness=CuTileHarness,
    api=areas,
    kernel_files=KERNEL_FILES,
    back_ends=("cuda.tile._compile.compile_cubin",),
    retarget_hooks="fuzzer.backends.cutile.retarget.launch",
    # Release 1.6.0 dropped the prefix `Tile` from the names of these classes.
    log_patterns=(
        # Retargeting calls host code from the cubin, whose interface is not documented.
        LogPattern(Kind.NOT_RUN, r'first\):\n +File "parameters.py", line \d+ in (?P<why>_fill)$'),
        LogPattern(Kind.INTERNAL_ERROR, r"Return code 1\n(?:.*\n)*?(?P<why>LLVM ERROR: .*)"),
        LogPattern(
            Kind.ENVIRONMENT, r"CompilerExecutionError: (?P<why>Return code (?:1|-2|-9|-15)\b.*)"
        ),
        LogPattern(
            Kind.INTERNAL_ERROR, r"Return code -6\n(?:.+\n)*?.*(?P<why>(?:what\(\)|Assertion).*)"
        ),
        LogPattern(Kind.CRASH, r"CompilerExecutionError: (?P<why>Return code -\d+)"),
        LogPattern(Kind.REJECTED, r"(?P<why>uses too much shared data|exceeds? .*shared memory.*)"),
        LogPattern(
            Kind.INTERNAL_ERROR,
            rf"CompilerExecutionError: (?P<code>Return code \d+)\n{_WARNINGS}(?P<why>.*)",
        ),
        LogPattern(Kind.INTERNAL_ERROR, r"^[\w.]*\.(?:Tile)?InternalError: "),
    ),
    environment={"CUDA_TILE_CACHE_DIR": "off", "CUDA_TILE_TEMP_DIR": "{scratch}"},
    # About one case in 150 takes minutes to compile. At 60 s each they took a third of the time.
    patience_s=20,
    # Any pass that loses a value trips the second, long after it has run.
    vague=("failed to compile Tile IR program", "in _ir2bytecode.py:get_value"),
)
