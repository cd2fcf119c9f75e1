"""Runs what must not change a failing kernel's answer. `blame.py` says what follows from it."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from fuzzer.backends.kernel_files import launched, mentions
from fuzzer.backends.platform import Mode
from fuzzer.execution.runner import CAREFUL_REPEATS, SEARCH_REPEATS
from fuzzer.execution.sanitizer import Tool
from fuzzer.execution.target import Target, make_target
from fuzzer.execution.toolchains import Toolchain
from fuzzer.findings import Result
from fuzzer.kernels import values
from fuzzer.kernels.builds import Bench, Build, Run, ask, prepare
from fuzzer.kernels.file import KernelFile
from fuzzer.kernels.names import unbound, used_by
from fuzzer.kernels.space import Point
from fuzzer.pools.slot import Slot
from fuzzer.verdicts import Kind, Verdict

# Without TMA, and with the newest tensor cores that any recent GPU can stand in for.
_OTHER_ARCHS = ("sm_80", "sm_120")
_ANY_ARCH = "sm_90"
_ASSERTION = re.compile(r"Assertion.*failed.*|device-side assert|(?<=position: \[\]: ).*")
_TRAP = re.compile(r"unspecified launch failure|illegal instruction")
_INNERMOST_FILE = re.compile(r'most recent call first\):\n +File "([^"]+)"')
_HOST_DOUBTS = {
    r"new_empty|empty_strided": "whose contents are undefined",
    r"\w*Stream": "and work on two streams may overlap",
}


@dataclass(frozen=True)
class Subject:
    """A kernel file, and what its failures are held against."""

    file: KernelFile
    imported: tuple[str, ...] = ()  # the source of the other modules that may hold its kernels
    other: Toolchain | None = None

    @property
    def trees(self) -> list[ast.Module]:
        return [self.file.tree, *map(ast.parse, self.imported)]

    def doubts(self, cures: list[str]) -> list[str]:
        body = [statement for tree in self.trees for statement in tree.body]
        whole = ast.Module(body, [])
        if not (kernels := [x for x in launched(whole) if getattr(x, "decorator_list", ())]):
            return ["the source of its kernel was not found"]
        read = set[str]().union(*map(used_by, kernels))
        early = (
            f"it may read `{name}` before it has a value" for name in sorted(unbound(whole) & read)
        )
        return list(dict.fromkeys([*self.file.dsl.doubts(whole, cures), *early]))


class Rival(NamedTuple):
    """A build that must give the same answer."""

    name: str
    build: Build
    advice: str = ""  # only a setting has one


@dataclass
class Evidence:
    build: Build
    verdict: Verdict
    repeats: bool = True  # whether it fails again in another process
    is_compiling: bool = False  # whether it fails with nothing run
    results: dict[Rival, Result] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)  # of the kernel, whatever else passes
    suspicion: str | None = None  # the kernel's fault, unless some build is free of it
    doubts: list[str] = field(default_factory=list)  # each keeps the compiler from being blamed
    notes: list[str] = field(default_factory=list)
    launches: int = SEARCH_REPEATS  # of each build on a GPU; more if the failure is flaky

    @property
    def cures(self) -> list[Rival]:
        return [rival for rival, result in self.results.items() if result is Result.PASSES]


def gather(slot: Slot, subject: Subject, point: Point, build: Build, verdict: Verdict) -> Evidence:
    evidence = Evidence(build, verdict)
    if verdict.kind is Kind.HANG:  # each experiment could take as long again
        evidence.doubts.append("a loop that never ends looks the same")
        return evidence
    arguments = prepare(slot, subject.file, build.target, point, "blame")
    assert arguments
    bench = Bench(slot, subject.file, point, arguments)
    run = bench.run(build, CAREFUL_REPEATS if verdict.rate else 1)
    if not run.is_steady:
        evidence.launches = CAREFUL_REPEATS
    if run.verdict.kind is not verdict.kind:
        evidence.repeats = False
        evidence.doubts.append("it did not fail again in another process")
    elif build.hooks:
        _explain_checked(bench, evidence, run)
    elif verdict.kind is Kind.WRONG_RESULT:
        _explain_values(bench, subject, evidence, run)
    elif build.target.tool:
        _explain_report(bench, subject, evidence)
    else:
        _explain_error(bench, subject, evidence, run)
    return evidence


def rivals(subject: Subject, build: Build, elsewhere: bool) -> Iterator[Rival]:
    """The settings and the other release, and if `elsewhere`, other GPUs' code and the CPU."""
    target, backend = build.target, build.target.backend
    for setting in subject.file.dsl.settings:
        if target.mode in setting.modes:
            yield Rival(setting.name, build.under(setting.hook), setting.advice)
    others: list[tuple[str, Target]] = []
    is_another = subject.other and subject.other.python != target.toolchain.python
    if subject.other and is_another and (versions := subject.other.versions(backend)):
        name = f"{backend.distribution} {versions[backend.distribution]}"
        name = f"the other build of {name}" if versions == target.versions else name
        others.append((name, replace(target, toolchain=subject.other)))
    if elsewhere and target.mode.on_gpu:
        places = [(Mode.GPU, None), *((Mode.RETARGET, x) for x in _OTHER_ARCHS), (Mode.CPU, None)]
        found = [make_target(target.name, target.toolchain, *place) for place in places]
        by_arch = {each.arch: each for each in reversed(found) if each.arch != target.arch}
        others += ((arch or "the CPU", each) for arch, each in reversed(by_arch.items()))
    yield from (Rival(name, Build(x)) for name, x in others if x != target and not x.obstacle())


def _try_rivals(
    bench: Bench, subject: Subject, evidence: Evidence, elsewhere: bool = False
) -> dict[Rival, Run]:
    """The runs of those that could be tried."""
    runs = {}
    for rival in rivals(subject, evidence.build, elsewhere):
        run = bench.run(rival.build, evidence.launches)
        if run.verdict.kind is Kind.PASS:
            evidence.results[rival] = Result.PASSES
        elif run.verdict.kind.is_failure and not run.is_the_files_error:
            is_alike = run.verdict.matches(evidence.verdict)
            evidence.results[rival] = Result.FAILS if is_alike else Result.FAILS_OTHERWISE
        else:
            continue
        runs[rival] = run
    return runs


def undefined(checked: Run, plain: Run) -> str | None:
    """What the backend's checked build shows that the plain one does not."""
    verdict = checked.verdict
    if verdict.kind is Kind.CRASH and not verdict.matches(plain.verdict):
        # On a GPU a failed check prints its message and traps, which may lose the message.
        said = _ASSERTION.search(verdict.detail) or _TRAP.search(verdict.signature)
        return said and f"with checks built in, it fails one: {said[0][:200]}"
    if values.has_new_nans(checked, plain):
        return "its result depends on what a load gives past the edge of an array, which is open"
    return None


def _explain_checked(bench: Bench, evidence: Evidence, run: Run) -> None:
    if fault := undefined(run, bench.run(Build(evidence.build.target))):
        evidence.faults.append(fault)
        evidence.notes.append("without the checks it passes here, by chance")


def _check(bench: Bench, evidence: Evidence, build: Build, plain: Run) -> None:
    """Runs a build with checks. If it cannot run, that leaves a doubt."""
    if hook := bench.file.dsl.checked:
        run = bench.run(build.under(hook))
        if fault := undefined(run, plain):
            evidence.faults.append(fault)
        elif not run.left:
            evidence.doubts.append("it could not be run with checks for undefined behaviour")


def _sanitize(bench: Bench, evidence: Evidence, tool: Tool) -> None:
    target = replace(evidence.build.target, tool=tool)
    if not target.mode.on_gpu or target.obstacle():
        return
    said = bench.run(Build(target)).verdict
    if said.kind is Kind.RACE:
        evidence.faults.append(f"{said.signature} in shared memory, so a barrier is missing")
    elif said.kind is Kind.CRASH:
        evidence.suspicion = f"it goes outside its memory ({said.signature})"
    elif said.kind is Kind.PASS:
        evidence.notes.append(f"{tool} reports nothing")


def _explain_values(bench: Bench, subject: Subject, evidence: Evidence, run: Run) -> None:
    arguments = bench.arguments
    evidence.suspicion = values.own_access(run, arguments)
    if not run.is_steady:
        evidence.notes.append("repeats of one launch disagree")
    if subject.file.dsl.barriers_are_the_users:
        _sanitize(bench, evidence, Tool.RACECHECK)
    if evidence.faults:
        return
    runs = _try_rivals(bench, subject, evidence, elsewhere=True)
    if evidence.suspicion and not evidence.cures:
        return
    cure = next(iter(evidence.cures), None)
    if native := min(
        evidence.cures, key=lambda x: x.build.target.mode is Mode.RETARGET, default=None
    ):
        _check(bench, evidence, native.build, runs[native])
    else:
        _check(bench, evidence, evidence.build, run)
    share = values.rounding_share(arguments, subject.trees)
    expected = {x.name: x.after(0) for x in arguments.arrays if x.is_written}
    right = runs[cure] if cure else Run(Verdict(Kind.PASS), left=[[expected]])
    if not (evidence.suspicion or values.far_apart(run, right, arguments, share)):
        evidence.doubts.append("rounding or overflow could explain it; see RTOL and ATOL")
    if not cure or evidence.faults:
        return
    evidence.doubts += subject.doubts([each.name for each in evidence.cures])
    evidence.doubts += _host_doubts(subject)
    if (
        all(x.build.target.mode is Mode.CPU for x in evidence.cures)
        and evidence.build.target.mode.on_gpu
    ):
        evidence.doubts.append("only the CPU is right, and it differs on what C++ leaves undefined")
    evidence.doubts += (
        f"the reference warns of {text}" for text in dict.fromkeys(arguments.warnings)
    )
    if not evidence.suspicion:
        _isolate(bench, evidence, cure.build, share)
    if not (evidence.doubts or evidence.suspicion):
        _sanitize(bench, evidence, Tool.MEMCHECK)


def _isolate(bench: Bench, evidence: Evidence, cure: Build, share: float) -> None:
    """Holds the two builds against each other where blocks cannot race."""
    if not (hook := bench.file.dsl.isolated):
        return
    ours, theirs = (bench.run(x.under(hook), evidence.launches) for x in (evidence.build, cure))
    if ours.verdict.kind is Kind.NOT_RUN:
        evidence.doubts.append(ours.verdict.signature)
    elif theirs.is_steady and values.far_apart(ours, theirs, bench.arguments, share, whole=False):
        evidence.notes.append("the builds disagree with one block too, so blocks do not race")
    elif not evidence.doubts:
        evidence.doubts.append(
            "the builds were not seen to differ on one block, so blocks may race"
        )


def _host_doubts(subject: Subject) -> Iterator[str]:
    """What `empty` gives is poisoned only for CuPy and PyTorch."""
    for tree in subject.trees:
        yield from mentions(tree, _HOST_DOUBTS)
        for node in ast.walk(tree):
            name = ast.unparse(node) if isinstance(node, ast.Attribute) else ""
            if re.fullmatch(r"(?!(?:cp|cupy|torch)\.).*\.empty(?:_like)?", name):
                yield f"it uses `{name}`, whose contents are undefined"


def _explain_report(bench: Bench, subject: Subject, evidence: Evidence) -> None:
    """The values were right, and the sanitizer had something to say."""
    dsl, said = subject.file.dsl, evidence.verdict
    if said.kind is Kind.RACE and dsl.barriers_are_the_users:
        evidence.faults.append(f"{said.signature} in shared memory, so a barrier is missing")
        return
    _try_rivals(bench, subject, evidence)
    if said.kind is not Kind.RACE:
        evidence.suspicion = f"it goes outside its memory ({said.signature})"
        return
    plain = Build(replace(evidence.build.target, tool=None))
    _check(bench, evidence, plain, bench.run(plain))
    evidence.doubts += subject.doubts([each.name for each in evidence.cures])
    if dsl.isolated:
        alone = bench.run(plain.under(dsl.isolated)).verdict
        evidence.doubts += [alone.signature] * (alone.kind is Kind.NOT_RUN)


def _explain_error(bench: Bench, subject: Subject, evidence: Evidence, run: Run) -> None:
    target, verdict = evidence.build.target, evidence.verdict
    if innermost := _INNERMOST_FILE.search(verdict.detail):
        file, name = subject.file, innermost[1]
        if name == file.path.name or not ask(bench.slot, file, target, "is_in_dsl", name):
            evidence.doubts.append(f"the process died in {name}, which is not the DSL's")
            return
    evidence.is_compiling = target.mode is Mode.COMPILE
    if not evidence.is_compiling:
        build = Build(replace(target, mode=Mode.COMPILE, arch=target.arch or _ANY_ARCH))
        if not build.target.obstacle() and bench.run(build).verdict.matches(verdict):
            evidence.build, evidence.is_compiling = build, True
    evidence.is_compiling |= verdict.kind is Kind.INTERNAL_ERROR
    _try_rivals(bench, subject, evidence, elsewhere=not evidence.is_compiling)
    if evidence.is_compiling:
        foreign = {subject.file.dsl.foreign: "whose code the compiler only passes on"}
        evidence.doubts += (doubt for tree in subject.trees for doubt in mentions(tree, foreign))
        return
    evidence.doubts.append("it faults as it runs, as undefined behaviour may")
    if re.search("illegal memory access|misaligned address", verdict.signature):
        evidence.suspicion = f"it goes outside its memory ({verdict.signature})"
    if _ASSERTION.search(verdict.detail):
        evidence.suspicion = "it fails an assertion"
    else:
        _check(bench, evidence, evidence.build, run)
