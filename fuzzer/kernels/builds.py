"""Turns a configuration of a kernel file into a trial, and runs it in a slot."""

import json
import re
import urllib.parse
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from numpy.typing import NDArray

import fuzzer
from fuzzer.backends.backend import HANG_LIMIT_S
from fuzzer.backends.platform import Mode
from fuzzer.execution.runner import SEARCH_REPEATS
from fuzzer.execution.target import Target
from fuzzer.kernels.arguments import STORABLE, TURNS, Argument, Arguments, AsExpected, Intact
from fuzzer.kernels.file import KernelFile, imports
from fuzzer.kernels.space import Point, Space, Tuning
from fuzzer.loader.loading import NOTE, Fault, Request
from fuzzer.pools.slot import Slot
from fuzzer.trials import CheckedLaunch, Trial
from fuzzer.verdicts import Kind, UsageError, Verdict
from oracles.checks import Check

# A toolchain has nothing of this project installed, and our folder may hold another release.
_PREAMBLE = f"""\
import importlib.util, sys
if "fuzzer" not in sys.modules:
    spec = importlib.util.spec_from_file_location("fuzzer", {str(Path(fuzzer.__file__))!r})
    sys.modules["fuzzer"] = importlib.util.module_from_spec(spec)
from fuzzer.loader.launching import Launcher, Request
from fuzzer.loader.questions import describe, is_in_dsl, prepare
"""
_NOTE = re.compile(rf"\n? *{NOTE}(\S+)")
_SANITIZED_ROUNDS = 2

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Build:
    """One way to build and run a kernel."""

    target: Target
    hooks: tuple[str, ...] = ()  # besides that of its mode

    @property
    def calls(self) -> list[str]:
        by_mode = {Mode.COMPILE: f"compile_only({self.target.arch!r})", Mode.CPU: "on_cpu()"}
        return [by_mode.get(self.target.mode, "on_gpu()"), *self.hooks]

    def under(self, hook: str) -> Self:
        return replace(self, hooks=(*self.hooks, hook))


@dataclass(frozen=True)
class Run:
    verdict: Verdict
    fault: Fault | None = None  # if Python raised
    # For each turn, the arrays that its repeats left. Each outcome is there once.
    left: list[list[Arrays]] = field(default_factory=list)

    @property
    def is_steady(self) -> bool:
        return all(len(outcomes) == 1 for outcomes in self.left)

    @property
    def is_the_files_error(self) -> bool:
        """A fault of the GPU is raised wherever the file next waits, and is not its error."""
        is_own = bool(self.fault and self.fault.origin == "file")
        return is_own and self.verdict.kind is not Kind.CRASH


def _request(file: KernelFile, build: Build) -> str:
    request = Request(
        path=str(file.path),
        text=file.text,
        folder=str(file.path.parent),
        dsl=file.dsl.module,
        hooks=str(file.dsl.hooks),
        calls=build.calls,
        on_gpu=build.target.mode.on_gpu,
        uses_torch=imports(file.tree, "torch"),
    )
    return repr(request)


def _without_note(verdict: Verdict, file: KernelFile) -> Run:
    if not (notes := _NOTE.findall(verdict.detail)):
        return Run(verdict)
    verdict = replace(verdict, detail=_NOTE.sub("", verdict.detail))
    origin, place, message = json.loads(urllib.parse.unquote(notes[-1]))
    if origin == "hooks":
        verdict = Verdict(Kind.NOT_RUN, message)
    return Run(verdict, Fault(origin, file.place(place), message))


def error_in(file: KernelFile, run: Run, doing: str) -> UsageError:
    if run.fault:
        return UsageError(f"{run.fault.place}: {run.fault.message}")
    return UsageError(f"{file.name}: {run.verdict.kind} while {doing}: {run.verdict.signature}")


def ask(slot: Slot, file: KernelFile, target: Target, question: str, *arguments: Any) -> Any:
    given = ", ".join([_request(file, Build(target)), *map(repr, arguments)])
    source = f"{_PREAMBLE}answer = {question}({given})"
    answer = slot.runner.ask(replace(target, tool=None), source, slot.deadline, HANG_LIMIT_S)
    if isinstance(answer, Verdict):
        raise error_in(file, _without_note(answer, file), "it was imported or its arrays were made")
    return answer


def describe(slot: Slot, file: KernelFile, target: Target) -> Space:
    answer = ask(slot, file, target, "describe")
    return Space(**answer | {"tunings": [Tuning(*each) for each in answer["tunings"]]})


def prepare(
    slot: Slot, file: KernelFile, target: Target, point: Point | None, purpose: str = "check"
) -> Arguments | None:
    """The configuration's arrays, or None if the file says that it is not valid."""
    if not (answer := ask(slot, file, target, "prepare", point, purpose)):
        return None
    arrays = tuple(Argument(**each) for each in answer.pop("arrays"))
    for array in arrays:
        if array.dtype not in STORABLE:
            problem = f"{array.name} is {array.dtype}, and not one of {', '.join(STORABLE)}"
            raise UsageError(f"{file.place('arrays')}: {problem}")
    return Arguments(arrays, **answer | {"warnings": tuple(answer.get("warnings", ()))})


@dataclass(frozen=True)
class Bench:
    """A configuration that is ready to run under any build."""

    slot: Slot
    file: KernelFile
    point: Point | None  # None for a file that has been cut down to one configuration
    arguments: Arguments

    def trial(self, build: Build) -> Trial:
        arrays = self.arguments.arrays
        layouts = [array.passed_layout for array in arrays]
        request = _request(self.file, build)
        source = (
            f"{_PREAMBLE}launcher = Launcher({request}, {self.point}, {layouts})\n"
            "launch, build, close = launcher.launch, launcher.build, launcher.close\n"
        )
        if build.target.mode is Mode.COMPILE:
            return Trial(source, origin=self.file.name)
        launches = tuple(map(self._launch, TURNS))
        if build.target.tool:  # whether racecheck sees a race depends on which warp comes first
            launches *= _SANITIZED_ROUNDS
        return Trial(source, tuple(array.buffer for array in arrays), launches, self.file.name)

    def _launch(self, turn: int) -> CheckedLaunch:
        arrays = self.arguments.arrays
        checks: list[Check] = [Intact(array, turn) for array in arrays]
        if self.arguments.has_reference:
            inputs_first = sorted(arrays, key=lambda array: array.is_written)
            checks += (AsExpected(array, turn, self.arguments) for array in inputs_first)
        contents = tuple(array.before(turn).tobytes() for array in arrays)
        return CheckedLaunch(contents, (turn,), tuple(checks))

    def run(self, build: Build, repeats: int = SEARCH_REPEATS) -> Run:
        """A real kernel may take long to compile, so the time limit is that of a repro."""
        runner, target = self.slot.runner, build.target
        verdict, memories = runner.observe(
            target, self.trial(build), self.slot.deadline, repeats, HANG_LIMIT_S
        )
        if not memories:
            return _without_note(verdict, self.file)
        if verdict.signature == "wrong guard zone":
            runner.worker(target).restart()  # it may have written past the zone too
        left = [[self._arrays(memory) for memory in outcomes] for outcomes in memories]
        return Run(verdict, left=left)

    def _arrays(self, memory: tuple[bytes, ...]) -> Arrays:
        pairs = zip(self.arguments.arrays, memory, strict=True)
        written = (pair for pair in pairs if pair[0].is_written or not self.arguments.has_reference)
        return {x.name: x.widened(x.layout.view(x.buffer.decode(data))) for x, data in written}
