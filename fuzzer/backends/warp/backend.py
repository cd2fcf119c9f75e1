"""Warp as a backend: its package, its families and the patterns that name its failures."""

from pathlib import Path

from fuzzer.backends.backend import Backend, LogPattern
from fuzzer.backends.platform import Mode
from fuzzer.backends.warp.aggregates.family import TileAggregates
from fuzzer.backends.warp.api import areas
from fuzzer.backends.warp.bug_form import BUG_FORM, GENERATED, TOOLKIT
from fuzzer.backends.warp.family import WarpTiles
from fuzzer.backends.warp.gradients.family import TileGradients
from fuzzer.backends.warp.harness import WarpHarness
from fuzzer.backends.warp.kernel_files import KERNEL_FILES
from fuzzer.backends.warp.launcher import CPU_BLOCKS
from fuzzer.backends.warp.scalar.family import WarpScalars
from fuzzer.backends.warp.vocabulary import VOCABULARY
from fuzzer.verdicts import Kind

# The first error in generated C++, up to the first type in it, since types vary by case. After one
# about the precompiled header, Warp builds again without it.
_CPP_ERROR = r"""\berror(?: #[\w-]+)?: (?!.*PCH file)(?P<why>[^'"\n]*(?:['"][\w:]+['"])?)"""

WARP = Backend(
    name="warp",
    title="Warp",
    distribution="warp-lang",
    requirement="warp-lang",
    oldest="1.11.0",
    package="warp",
    modes=tuple(WarpTiles.capabilities_by_mode),
    families=(WarpTiles, WarpScalars, TileGradients, TileAggregates),
    # Most of its bugs lie in its front end and headers, which the CPU reaches at a third the cost.
    shares_with_cpu=True,
    order=2,
    bug_form=BUG_FORM,
    vocabulary=VOCABULARY,
    generated=GENERATED,
    toolkit=TOOLKIT,
    harness=WarpHarness,
    stand_in=lambda source: "experimental CPU blocks" if CPU_BLOCKS in source.body else None,
    api=areas,
    kernel_files=KERNEL_FILES,
    log_patterns=(
        LogPattern(Kind.REJECTED, r"(?P<why>Failed to configure kernel dynamic shared memory)"),
        LogPattern(Kind.REJECTED, r"(?P<why>uses too much shared data)"),
        LogPattern(Kind.REJECTED, r"Assertion failed.*(?P<why>MAX_CPU_SHARED)"),
        LogPattern(
            Kind.REJECTED, r"static assertion failed.*(?P<why>aligned=True requires [\w ]*)"
        ),
        LogPattern(
            Kind.INTERNAL_ERROR, r"""static assertion failed (?:with "|.*': )(?P<why>[^"\n]*)"""
        ),
        LogPattern(Kind.INTERNAL_ERROR, _CPP_ERROR + r"(?s:.*)kernel build failed"),
        LogPattern(
            Kind.INTERNAL_ERROR, r"(?P<why>kernel build failed|Failed to find forward kernel)"
        ),
        LogPattern(Kind.INTERNAL_ERROR, r"^;(?P<why>Internal Warp error while compiling) wp\."),
        LogPattern(Kind.REJECTED, r"(?P<why>Deterministic mode cannot [^.]*\. Cause: [^.']*)"),
        # The types that follow, and the name of a user's function, vary with the case.
        LogPattern(Kind.REJECTED, r"^;(?P<why>Couldn't find function overload) for '\w*helper"),
        LogPattern(Kind.REJECTED, r"^;(?P<why>Couldn't find function overload for '\w+')"),
        LogPattern(
            Kind.REJECTED,
            r"^[\w.]*(?:WarpCodegen\w*|Type|Value|Runtime)Error: .*\n.*\n"
            r"(?:;Error while parsing function .*\n.*\n)*;(?P<why>.*)",
        ),
    ),
    environment={"WARP_CACHE_PATH": "{scratch}"},
    back_ends=("warp._src.build.build_cpu", "warp._src.build.build_cuda"),
    set_up={Mode.CPU: Path(__file__).with_name("keep_headers.py")},
)
