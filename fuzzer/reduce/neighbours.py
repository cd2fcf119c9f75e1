"""Makes a finding's table: runs its neighbours, which differ from it in one thing each."""

import contextlib
import dataclasses
import difflib
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from fuzzer.backends.platform import Mode
from fuzzer.backends.registry import family_of, trial_of
from fuzzer.execution import flakiness
from fuzzer.execution.control import find_problem
from fuzzer.execution.deadline import Deadline, OutOfTime
from fuzzer.execution.gpu import find_gpu
from fuzzer.execution.runner import Runner
from fuzzer.execution.sanitizer import Tool, find_sanitizer
from fuzzer.execution.target import Target, make_target
from fuzzer.findings import ARCHITECTURE, SETTING, Control, Finding, Result, Row
from fuzzer.reduce import shipping
from fuzzer.reduce.confirm import confirm_control
from fuzzer.reduce.excerpt import excerpt_of
from fuzzer.reports.repro import Repro
from fuzzer.verdicts import Kind, Verdict
from strategies.case import Case, InvalidCase

ARCHS = ("sm_80", "sm_86", "sm_89", "sm_90", "sm_100", "sm_120", "sm_121")

# The fields of a finding that `survey` may change.
SURVEYED = (
    *("mode", "arch", "program", "verdict", "fingerprint", "other_modes", "on_gpu"),
    *("neighbours", "control", "sanitizer", "excerpt", "repro_style"),
)

_GRACE_S = 5.0  # how long after the deadline the control's confirmation may end
_CONTROLS_TO_TRY = 3


def try_settings(runner: Runner, target: Target, finding: Finding, deadline: Deadline) -> Finding:
    """The finding with the rows of its table that triage compares: those of the settings."""
    table = _Neighbours(runner, target, finding, deadline)
    table.measure()
    table.vary_the_settings()
    return replace(finding, verdict=table.verdict, neighbours=tuple(table.rows))


def survey(
    runner: Runner, target: Target, finding: Finding, deadline: Deadline, has_settings: bool = False
) -> Finding:
    """The finding with its table, its control and the sanitizer's word, as far as time allows.

    With `has_settings`, the finding comes from `try_settings` and those rows are not run again.
    The finding first moves to the mode that people ship, if it fails there too.
    """
    with contextlib.suppress(OutOfTime):
        moved = shipping.without_a_gpu(runner, target, finding, deadline)
        if has_settings and not moved.neighbours:  # triage needs those rows, so it waits for them
            moved = try_settings(runner, target, moved, deadline)
        finding = moved
    table = _Neighbours(runner, target, finding, deadline)
    with contextlib.suppress(OutOfTime):
        if has_settings:
            table.take_over(finding.neighbours)
        else:
            table.measure()
            table.vary_the_settings()
        table.vary_the_case()
        table.vary_the_architecture()
        table.sanitize()
    control = None
    with contextlib.suppress(OutOfTime):
        control = table.nearest_control(deadline.shifted(_GRACE_S))
    finding = replace(
        finding,
        verdict=table.verdict,
        neighbours=tuple(table.rows),
        sanitizer=table.said,
        control=control,
    )
    with contextlib.suppress(OutOfTime):
        finding = shipping.on_a_gpu(runner, target, finding, deadline)
        finding = replace(finding, excerpt=excerpt_of(runner, target, finding.as_filed, deadline))
    return finding


class _Neighbours:
    def __init__(
        self, runner: Runner, target: Target, finding: Finding, deadline: Deadline
    ) -> None:
        self._target = target = dataclasses.replace(target, mode=finding.mode, arch=finding.arch)
        self._runner, self._deadline = runner, deadline
        self._case, self._family = finding.program, family_of(finding.program, target.platform)
        self._can_retarget = finding.can_retarget
        self._passing: list[Control] = []
        self._results = {self._case: Result.FAILS}
        self.verdict, self._style = finding.verdict, finding.repro_style
        self.rows: list[Row] = []
        self.said: dict[Tool, Verdict] = {}

    def measure(self) -> None:
        """Takes a wrong result's rate and map again, since a shrink makes few launches."""
        if self.verdict.kind is Kind.WRONG_RESULT:
            measured = flakiness.measure(
                self._runner,
                self._target,
                trial_of(self._case, self._target.platform),
                self._deadline,
            )
            self.verdict = measured if measured.matches(self.verdict) else self.verdict

    def vary_the_settings(self) -> None:
        for setting in self._family.settings(self._case):
            if case := self._family.with_setting(self._case, setting):
                self._add(SETTING, setting, case)

    def take_over(self, rows: Iterable[Row]) -> None:
        for row in rows:
            if case := self._family.with_setting(self._case, row.value):
                self._results[case] = row.result
                self._add(row.axis, row.value, case)

    def vary_the_case(self) -> None:
        seen = {self._case}
        for axis, value, candidate in self._family.variations(self._case):
            if candidate == self._case:
                self._add(axis, value, candidate)
                continue
            with contextlib.suppress(InvalidCase):
                if (case := self._family.settle(candidate)) not in seen:
                    seen.add(case)
                    self._add(axis, value, case)

    def _add(self, axis: str, value: str, case: Case) -> None:
        with contextlib.suppress(InvalidCase):
            if result := self._results.get(case) or self._try(self._target, case):
                self._results[case] = result
                self.rows.append(Row(axis, value, result))
                if result is Result.PASSES:
                    self._passing.append(Control(axis, value, case))

    def vary_the_architecture(self) -> None:
        for target in self._other_architectures():
            with contextlib.suppress(InvalidCase):
                result: Result | None = Result.FAILS
                if target.arch != self._target.arch:
                    family_of(self._case, target.platform).validate(self._case)
                    unusable = find_problem(self._runner, target, self._deadline)
                    result = None if unusable else self._try(target, self._case)
                if result:
                    self.rows.append(Row(ARCHITECTURE, str(target.arch), result))

    def _other_architectures(self) -> Iterator[Target]:
        """A target for each architecture, in the strongest mode that could show the failure."""
        own, gpu = self._target, find_gpu()
        if own.mode is Mode.CPU or own.tool:
            return
        if self.verdict.kind is Kind.WRONG_RESULT and not self._can_retarget:
            return
        foreign = Mode.RETARGET if self._can_retarget else Mode.COMPILE
        for arch in dict.fromkeys((*ARCHS, *own.backend.archs_in(foreign), own.arch)):
            native = own.mode.on_gpu and gpu and gpu.arch == arch
            yield make_target(own.name, own.toolchain, Mode.GPU if native else foreign, arch)

    def _try(self, target: Target, case: Case) -> Result | None:
        """A neighbour's result, or None if the machine was at fault."""
        # Twice a shrink's repeats, since here a pass is what gets reported.
        repeats = 2 * flakiness.repeats_to_shrink(self.verdict.rate)
        limit_s = target.backend.patience_s
        verdict = self._runner.run(
            target, trial_of(case, target.platform), self._deadline, repeats, limit_s=limit_s
        )
        if verdict.kind.is_failure or verdict.matches(self.verdict):
            return Result.FAILS if verdict.matches(self.verdict) else Result.FAILS_OTHERWISE
        if verdict.kind is Kind.PASS and target.mode is Mode.COMPILE and self._target.mode.on_gpu:
            return Result.NOT_RUN
        results = {
            Kind.PASS: Result.PASSES,
            Kind.NOT_RUN: Result.NOT_RUN,
            Kind.REJECTED: Result.REFUSED,
        }
        return results.get(verdict.kind)

    def sanitize(self) -> None:
        if self.verdict.kind is Kind.WRONG_RESULT and self._target.mode.on_gpu and find_sanitizer():
            for tool in Tool:
                watched = dataclasses.replace(self._target, tool=tool)
                self.said[tool] = self._runner.run(
                    watched, trial_of(self._case, watched.platform), self._deadline
                )

    def nearest_control(self, deadline: Deadline) -> Control | None:
        """The neighbour that differs in the fewest lines and passes in the repro too."""
        lines = self._family.emit(self._case).text.splitlines()

        def distance(control: Control) -> int:
            other = self._family.emit(control.program).text.splitlines()
            return sum(line[0] in "+-" for line in difflib.ndiff(lines, other))

        for control in sorted(self._passing, key=distance)[:_CONTROLS_TO_TRY]:
            repro = Repro(
                self._family, self._case, self.verdict, self._target.tool, control, self._style
            )
            if confirm_control(self._target, repro, deadline):
                return control
        return None
