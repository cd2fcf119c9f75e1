"""Draws, checks and shrinks cases from your own Hypothesis test. See docs/api.md."""

import contextlib
from argparse import ArgumentTypeError
from collections.abc import Iterable
from typing import Self

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st

from fuzzer import options
from fuzzer.backends.platform import Mode
from fuzzer.backends.registry import BACKENDS, family_of, trial_of
from fuzzer.execution import toolchains
from fuzzer.execution.control import find_problem
from fuzzer.execution.deadline import Deadline, OutOfTime
from fuzzer.execution.runner import Runner
from fuzzer.execution.target import Target
from fuzzer.reduce.investigate import investigate
from fuzzer.reports.repro import Repro
from fuzzer.search.request import Request
from fuzzer.search.scope import Scope, vocabulary
from fuzzer.verdicts import Kind, UsageError, Verdict
from strategies.case import Case, InvalidCase

__all__ = ["SETTINGS", "Case", "Compiler", "Kind", "UsageError", "Verdict"]

# A check costs a compile, so there is no deadline, and `Compiler.shrink` needs far fewer of them.
SETTINGS = settings(
    deadline=None,
    phases=[Phase.explicit, Phase.reuse, Phase.generate],
    suppress_health_check=list(HealthCheck),
)


class Compiler:
    """One DSL in one mode, in a worker process. The arguments are those of the command line."""

    def __init__(
        self,
        backend: str,
        *,
        mode: str | None = None,
        arch: str | None = None,
        toolchain: str | None = None,
    ) -> None:
        if backend not in BACKENDS:
            raise UsageError(f"{backend!r} is not one of {', '.join(BACKENDS)}")
        if mode not in (None, *Mode):
            raise UsageError(f"{mode!r} is not one of {', '.join(Mode)}")
        try:
            archs = options.archs(arch) if arch else []
        except ArgumentTypeError as error:
            raise UsageError(str(error)) from None
        request = Request(
            toolchains.resolve(toolchain), [backend], Mode(mode) if mode else None, archs
        )
        self._runner = Runner()
        self._target = self._working([targets[0] for targets in request.options[backend]])

    def _working(self, targets: list[Target]) -> Target:
        for target in targets:
            if not (problem := find_problem(self._runner, target, Deadline())):
                return target
        self.close()
        raise UsageError(f"{target}: {problem}")

    def cases(
        self, *, only: Iterable[str] = (), without: Iterable[str] = ()
    ) -> st.SearchStrategy[Case]:
        """Cases with one defined result, narrowed as by `--only` and `--without`."""
        platform = self._target.platform
        return Scope.parse(only, without, vocabulary([platform])).strategy(platform)

    def check(self, case: Case) -> Verdict:
        """Compiles the case and, unless the mode is `compile`, compares its values with NumPy's."""
        try:
            return self._runner.run(self._target, trial_of(case, self._target.platform), Deadline())
        except InvalidCase as error:
            return Verdict(Kind.REJECTED, f"by the reference: {error}")

    def shrink(self, case: Case, *, seconds: float = 600) -> Case:
        """The simplest case found that fails alike in a fresh process, or else `case` itself."""
        verdict, deadline = self.check(case), Deadline().within(seconds)
        with contextlib.suppress(OutOfTime):
            if verdict.kind.is_failure:
                finding = investigate(self._runner, self._target, case, verdict, deadline)
                return finding.program if finding else case
        return case

    def source(self, case: Case) -> str:
        """The kernel, and the code that launches or builds it."""
        return family_of(case, self._target.platform).emit(case).text

    def repro(self, case: Case) -> str:
        """A standalone script that exits 0 if the toolchain gets the case right."""
        verdict = self.check(case)
        verdict = verdict if verdict.kind.is_failure else Verdict(Kind.WRONG_RESULT)
        return Repro(family_of(case, self._target.platform), case, verdict).text()

    def close(self) -> None:
        self._runner.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
