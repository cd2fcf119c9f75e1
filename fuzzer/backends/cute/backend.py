"""CuTe DSL as a backend: its package, its families and the patterns that name its failures."""

from fuzzer.backends.backend import Backend, LogPattern
from fuzzer.backends.cute.api import areas
from fuzzer.backends.cute.bug_form import BUG_FORM, GENERATED, TOOLKIT
from fuzzer.backends.cute.gemm.family import Gemms
from fuzzer.backends.cute.harness import CuteHarness
from fuzzer.backends.cute.kernel_files import KERNEL_FILES
from fuzzer.backends.cute.layout.family import Layouts
from fuzzer.backends.cute.scalar.family import CuteScalars
from fuzzer.backends.cute.staging.family import Stagings
from fuzzer.backends.cute.tile.family import CuteTiles
from fuzzer.backends.cute.vocabulary import VOCABULARY
from fuzzer.verdicts import Kind

CUTE = Backend(
    name="cute",
    title="CuTe DSL",
    distribution="nvidia-cutlass-dsl",
    requirement="nvidia-cutlass-dsl[cu13]",
    oldest="4.2.0",
    companions=("nvidia-cutlass-dsl-libs-cu12", "nvidia-cutlass-dsl-libs-cu13"),
    package="cutlass",
    modes=tuple(CuteTiles.capabilities_by_mode),
    families=(CuteTiles, Layouts, Gemms, Stagings, CuteScalars),
    order=3,
    bug_form=BUG_FORM,
    vocabulary=VOCABULARY,
    generated=GENERATED,
    toolkit=TOOLKIT,
    harness=CuteHarness,
    stand_in=lambda _: "a `@cute.jit` function that runs on the host",
    api=areas,
    kernel_files=KERNEL_FILES,
    log_patterns=(
        LogPattern(Kind.ENVIRONMENT, r"(?P<why>.*(?:runtime librar|Symbols not found).*)"),
        # Releases 4.3 and 4.4 need a driver even for host code, and call its absence an ICE.
        LogPattern(Kind.ENVIRONMENT, r"(?P<why>CudaDriverDependencyError)"),
        # Releases such as 4.2.1 have some math functions only for the device.
        LogPattern(
            Kind.REJECTED,
            r"(?P<why>cannot be converted to LLVM IR):.* for op: (?P<op>math\.\w+)"
            r"(?s:.*)Failure while creating the ExecutionEngine",
        ),
        LogPattern(Kind.REJECTED, r"(?P<why>uses too much shared data|exceeds? .*shared memory)"),
        LogPattern(
            Kind.REJECTED, r"(?P<why>Allocated smem size .* exceeds the accessible capacity)"
        ),
        # Older releases refuse a run-time tiler in the verifier's words.
        LogPattern(
            Kind.REJECTED, r"(?P<why>'[\w.]+' op operand #\d+ must be Static tile-like types)"
        ),
        # The first line of an internal error is generic. The cause follows, wrapped.
        LogPattern(Kind.INTERNAL_ERROR, r"error\[INTERNAL\].*\n +error: (?P<why>.*(?:\n {5,}.*)*)"),
        # The wording of releases such as 4.6.0.
        LogPattern(Kind.INTERNAL_ERROR, r"^\[Internal Error\](?s:.*?): (?P<why>'[\w.]+' op .*)"),
        # And of those such as 4.3.0, where a location may quote the line of source.
        LogPattern(
            Kind.INTERNAL_ERROR, r"Verification failed:\nerror: .*: (?P<why>'[\w.]+' op .*)"
        ),
        LogPattern(
            Kind.INTERNAL_ERROR, r"executing pass pipeline:\nerror: (?:\".*\)|\w+): (?P<why>.*)"
        ),
        LogPattern(Kind.INTERNAL_ERROR, r"^\[Internal Error\](?s:.*?)^Detail: (?P<why>.*)"),
        LogPattern(
            Kind.INTERNAL_ERROR, r"(?P<why>error\[INTERNAL\].*|DSLRuntimeError: .*\bICE\b.*)"
        ),
        LogPattern(Kind.INTERNAL_ERROR, r"CompilerDiagnosticError:\s*(?P<why>.*)"),
        LogPattern(Kind.REJECTED, r"(?P<why>error\[\w+\].*)"),
    ),
    environment={"CUTE_DSL_DISABLE_FILE_CACHING": "1", "CUTE_DSL_CACHE_DIR": "{scratch}"},
    # Host code is built only for kernels that this architecture could run. It is the DSL's default
    # where there is no GPU.
    compile_environment={"CUTE_DSL_ARCH": "sm_100a"},
    back_ends=("cutlass.base_dsl.compiler.Compiler.compile",),
    # Its slowest compiles take a few seconds, and corrupt memory now and then leaves one spinning.
    patience_s=20,
    vague=(
        *("Failed creating the llvm::Module", "NVVM backend compilation failed"),
        *("hit an internal DSL problem", "🧊 ICE 🧊"),
    ),
)
