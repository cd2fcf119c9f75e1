"""Writes `repro.py`: the kernel text that was run, as little else as fails, and a control."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from fuzzer.backends.backend import HANG_LIMIT_S
from fuzzer.backends.family import Family
from fuzzer.backends.platform import Mode, Platform
from fuzzer.backends.registry import BACKENDS
from fuzzer.backends.source import block
from fuzzer.execution.flakiness import repeats_to_replay
from fuzzer.execution.sanitizer import PROGRAM, Tool
from fuzzer.findings import Control, Finding, ReproStyle
from fuzzer.reports.scripts.checks import Launches, build_script
from fuzzer.reports.scripts.control import Pair, second_kernel, second_size
from fuzzer.reports.scripts.script import Script, folded, lay_out
from fuzzer.verdicts import Kind, Verdict
from strategies.case import Case

CONTROL_PASSES = "The control passes."

_WHERE = {
    Mode.GPU: "on a GPU",
    Mode.RETARGET: "on {0}",
    Mode.CPU: "on the CPU",
    Mode.COMPILE: "in a build for {0}",
}
_RETARGETED = """

It needs an {0} GPU, and has not been run on one. The failure was seen with the {0} PTX
reassembled for another GPU.
"""
_SANITIZED = """\
if "UNDER_SANITIZER" not in os.environ:
    command = [
        {sanitizer},
        {program},
    ]
    environment = {{**os.environ, "UNDER_SANITIZER": "1"}}
    report = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True).stdout
    print(report)
    # {reason}
    assert not re.search(r"{pattern}", report)"""


def repro_of(finding: Finding) -> str:
    return Repro.of(finding).text()


def runs_control(finding: Finding) -> bool:
    """Whether the repro holds the control. Where it does not, only the report can show it."""
    return Repro.of(finding).pair is not None


def needs_its_gpu(platform: Platform) -> str:
    """The end of a docstring, for a failure that was seen only in retargeted code."""
    return _RETARGETED.format(platform.arch) * (platform.mode is Mode.RETARGET)


def sanitized(tool: Tool, program: str) -> str:
    """A statement that runs Python with these arguments under the tool, and judges its report."""
    return _SANITIZED.format(
        sanitizer=json.dumps([PROGRAM, *tool.flags])[1:-1].replace(' "--show', '\n        "--show'),
        program=f"sys.executable, {program}",
        reason=tool.reason,
        pattern=tool.counted,
    )


@dataclass(frozen=True)
class Repro:
    family: Family[Any]
    case: Case
    verdict: Verdict
    tool: Tool | None = None
    control: Control | None = None
    style: ReproStyle | None = None  # by default the first of `styles`

    @classmethod
    def of(cls, finding: Finding) -> "Repro":
        failure = finding.family, finding.program, finding.verdict, finding.tool
        return cls(*failure, finding.control, finding.repro_style)

    @cached_property
    def styles(self) -> list[ReproStyle]:
        """Those that could show the failure, going by its verdict. The slimmest comes first."""
        if self.family.platform.mode is Mode.COMPILE:
            return [ReproStyle.BUILD]
        is_early = self.verdict.kind in (Kind.INTERNAL_ERROR, Kind.REJECTED)
        builds = is_early and bool(build_script(self.family, self.case).steps)
        is_plain = len(self.family.interface(self.case).launches) == 1
        is_plain &= not self.verdict.signature.endswith("guard zone")
        return [*[ReproStyle.BUILD] * builds, *[ReproStyle.PLAIN] * is_plain, ReproStyle.GUARDED]

    def script(self, case: Case, literals: bool = True, all_outputs: bool = False) -> Script:
        """The script for the case, or for a neighbour of it."""
        style = self.style if self.style in self.styles else self.styles[0]
        if style is ReproStyle.BUILD:
            return build_script(self.family, case)
        interface, wrong = self.family.interface(case), self.verdict.wrong
        launches = Launches(self.family, case, self._repeats(style))
        if style is ReproStyle.GUARDED or len(interface.launches) > 1:
            return launches.guarded()
        checked = {array.name for array in interface.arrays if wrong and array.name == wrong.array}
        if all_outputs or launches.repeats > 1 or not checked:
            is_unknown = self.verdict.signature.endswith("input") and not checked
            checked |= {a.name for a in (interface.arrays if is_unknown else interface.outputs)}
        return launches.plain(checked, literals)

    def _repeats(self, style: ReproStyle | None) -> int:
        """One launch will do, unless timing may decide the result."""
        rate = self.verdict.rate
        is_certain = self.verdict.kind is not Kind.WRONG_RESULT or (
            rate is not None
            and rate.failures == rate.launches
            and self.case not in self.family.uneven_forms(self.case)
        )
        if self.tool or not self.family.platform.mode.on_gpu:
            return 1
        return 1 if is_certain and style is ReproStyle.PLAIN else repeats_to_replay(rate)

    @cached_property
    def _failing(self) -> Script:
        return self.script(self.case)

    @cached_property
    def pair(self) -> Pair | None:
        """A sanitizer's report would not say which of two calls it is about, so that has none."""
        if not self.control or self.tool:
            return None
        failing, other = self._failing, self.control.program
        if pair := second_kernel(failing, self.script(other)):
            return pair
        # Numbers that a reader can see are worth more than a control.
        if failing.expected.startswith("["):
            return None
        scripts = (self.script(case, literals=False) for case in (self.case, other))
        return second_size(next(scripts), next(scripts), self.control.axis.upper())

    def text(self) -> str:
        harness = self._failing.harness
        *statements, call = self._statements()
        if self.verdict.kind is Kind.HANG:
            statements.append(f"faulthandler.dump_traceback_later({HANG_LIMIT_S}, exit=True)")
        # A failed build leaves nothing in a cache.
        if harness.fresh_cache and self._failing.launches:
            statements.insert(0, harness.fresh_cache)
        imports = harness.source.imports | harness.imports
        if self.control and self.pair:
            imports |= self.family.emit(self.control.program).imports
        return lay_out(self._docstring(), imports, [*statements, call])

    def _docstring(self) -> str:
        platform, kind = self.family.platform, self.verdict.kind
        what = "refusal" if kind is Kind.REJECTED else kind.replace("-", " ")
        where = _WHERE[platform.mode].format(platform.arch)
        summary = f"{BACKENDS[platform.backend].title}: {what} {where}. Exits 0 once that is fixed."
        return summary + needs_its_gpu(platform)

    def _statements(self) -> list[str]:
        """All that follows the imports. The last is the call that fails."""
        script, pair, start = self._failing, self.pair, list(self._start())
        if pair:
            control = [*start, pair.calls[0], f'print("{CONTROL_PASSES}", flush=True)']
            if script.harness.builds_kernels_apart or self.verdict.kind is Kind.WRONG_RESULT:
                return [*pair.shared, *pair.failing, *pair.rest, *control, pair.calls[1]]
            # The failing kernel would take the module's build down, so it is defined afterwards.
            return [*pair.shared, *pair.rest, *control, *pair.failing, pair.calls[1]]
        if len(script.steps) == 1 and not script.launches:
            return [*script.definitions, *start, folded(script.steps[0])]
        main = block("def main()", map(folded, script.steps))
        return [*script.definitions, main, *start, "main()"]

    def _start(self) -> Iterator[str]:
        name = BACKENDS[self.family.platform.backend].distribution
        version = self._failing.harness.version or f'importlib.metadata.version("{name}")'
        yield f'print("{name}", {version}, flush=True)'
        if self.verdict.signature.startswith("SIG"):
            yield "faulthandler.enable()"
        if self.tool:
            yield sanitized(self.tool, "__file__")
