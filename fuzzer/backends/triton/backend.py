"""Triton as a backend: its package, its families and the patterns that name its failures."""

from fuzzer.backends.backend import Backend, LogPattern
from fuzzer.backends.platform import Mode
from fuzzer.backends.triton.api import areas
from fuzzer.backends.triton.bug_form import BUG_FORM, TOOLKIT
from fuzzer.backends.triton.harness import TritonHarness
from fuzzer.backends.triton.kernel_files import KERNEL_FILES
from fuzzer.backends.triton.scalar.family import TritonScalars
from fuzzer.backends.triton.tile.family import TritonTiles
from fuzzer.backends.triton.vocabulary import VOCABULARY
from fuzzer.verdicts import Kind

# Most faults end in one `RuntimeError`. The cause comes earlier, and then the pass.
_PASS = r"\[(?:.*, )?`(?P<where>\w+)` on"  # the innermost
_IN_A_PASS = rf"(?:(?s:.*?)Pipeline failed while executing {_PASS})?"
# A message up to its first type, layout or value, which differ from case to case.
_TO_THE_TYPES = r"(?:(?!['(]?tensor<|#|%|!tt|0x|\bt\d+: ).)*"

TRITON = Backend(
    name="triton",
    title="Triton",
    distribution="triton",
    requirement="triton",
    oldest="3.6.0",
    package="triton",
    modes=tuple(TritonTiles.capabilities_by_mode),
    archs={
        Mode.RETARGET: ("sm_80", "sm_89", "sm_120"),
        Mode.COMPILE: ("sm_90", "sm_80", "sm_100", "sm_120", "gfx942", "gfx950"),
    },
    families=(TritonTiles, TritonScalars),
    order=4,
    bug_form=BUG_FORM,
    vocabulary=VOCABULARY,
    toolkit=TOOLKIT,
    harness=TritonHarness,
    api=areas,
    kernel_files=KERNEL_FILES,
    retarget_hooks="fuzzer.backends.triton.retarget",
    log_patterns=(
        LogPattern(Kind.REJECTED, r"OutOfResources: (?P<why>out of resource: [\w ]+)"),
        LogPattern(Kind.REJECTED, r"^ptxas\b.*(?P<why>Insufficient registers)"),
        LogPattern(
            Kind.REJECTED, r"^ptxas\b.*error *: (?P<why>.*(?:requires|supported on) \.target)"
        ),
        LogPattern(Kind.REJECTED, r"error: (?P<why>warp-specialized kernels requires? .*)"),
        # An op's verifier has refused what the front end wrote, before any pass has run.
        LogPattern(
            Kind.REJECTED,
            rf"error: (?P<why>{_TO_THE_TYPES})(?s:.*)^RuntimeError: error encountered",
        ),
        LogPattern(Kind.ENVIRONMENT, r"(?P<why>Failed to find C compiler|Python.h: No such file)"),
        LogPattern(Kind.ENVIRONMENT, r"(?P<why>`ptxas` failed with error code -(?:2|9|15)\b)"),
        LogPattern(Kind.CRASH, r"(?P<why>`ptxas` (?:raised SIGSEGV|failed with error code -\d+))"),
        LogPattern(Kind.INTERNAL_ERROR, r"^(?P<tool>ptxas)\b.*(?:error|fatal) *: (?P<why>.*)"),
        LogPattern(Kind.INTERNAL_ERROR, rf"(?P<why>Assertion `.*')(?= failed){_IN_A_PASS}"),
        LogPattern(
            Kind.INTERNAL_ERROR, r"^(?P<why>LLVM ERROR: Cannot select:) .*? = (?P<node>[\w:]+)"
        ),
        LogPattern(Kind.INTERNAL_ERROR, rf"^(?P<why>LLVM ERROR: {_TO_THE_TYPES}){_IN_A_PASS}"),
        LogPattern(
            Kind.INTERNAL_ERROR, rf"^(?P<why>(?:.*\n)?UNREACHABLE executed at [\w.]+){_IN_A_PASS}"
        ),
        LogPattern(
            Kind.INTERNAL_ERROR,
            rf"error: (?!Failures have|A signal was)(?P<why>{_TO_THE_TYPES}){_IN_A_PASS}"
            r"(?s:.*)^RuntimeError: ",
        ),
        # MLIR catches a pass's segfault, and says only which pass it was.
        LogPattern(Kind.CRASH, rf"(?P<why>Pipeline failed while executing) {_PASS}"),
        LogPattern(
            Kind.INTERNAL_ERROR, r"^RuntimeError: (?P<why>PassManager.*|failed to translate.*)"
        ),
        # The front end quotes the kernel and marks the place before it says what is wrong.
        LogPattern(Kind.REJECTED, r"^ *\^\n(?P<why>\S.*)"),
        LogPattern(Kind.REJECTED, r"\.(?P<why>CompileTimeAssertionFailure): "),
    ),
    environment={"TRITON_CACHE_DIR": "{scratch}/triton"},
    patience_s=30,
    # These come from LLVM's containers and casts, whoever misused them.
    vague=("isa<", "dyn_cast", "size()", "has_value()", "_M_is_engaged", "failed to legalize"),
)
