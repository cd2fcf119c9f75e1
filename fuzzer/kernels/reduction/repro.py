"""Writes a reduced kernel file as a script that needs nothing of this project, and runs it."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fuzzer.backends.platform import Mode
from fuzzer.execution.classify import classify
from fuzzer.execution.flakiness import repeats_to_replay
from fuzzer.execution.host import Host, describe_host
from fuzzer.execution.sanitizer import PROGRAM
from fuzzer.kernels import values
from fuzzer.kernels.evidence import Subject
from fuzzer.kernels.file import imports
from fuzzer.kernels.names import defined_by, used_by
from fuzzer.kernels.reduction import program
from fuzzer.kernels.reduction.goal import Goal, Kept, attempt
from fuzzer.loader import data, host
from fuzzer.pools.slot import Slot
from fuzzer.reduce.confirm import run_repro
from fuzzer.verdicts import Kind

_WRONG = "wrong result"
_SAMPLES = 8  # wrong elements whose right values a repro holds

_RUN = """
def run():
    parameters = {{name: value for name, (value,) in PARAMETERS.items()}}
    given = {given}
    launch(*given, **parameters)
{end}
"""
_GIVES = "    return [{fetch}.astype(float) for x in given]"
_ENDS = """
def main():
    with {mode}:
        run()
    print("it no longer fails")
"""
_AGREES = """
def main():
    with {mode}:
        with {hook}:
            expected = run()
        for _ in range({repeats}):
            for at, (right, actual) in enumerate(zip(expected, run())):
                wrong = abs(actual - right) > {bound:.3g}
                if wrong.any():
                    print("array", at, "at", np.argwhere(wrong)[:4].tolist())
                    print({label!r}, right[wrong][:4])
                    print("as written:", actual[wrong][:4])
                    sys.exit({wrong!r})
    print("the two builds agree")
"""
_MATCHES = """
def main():
    expected = {expected}
    with {mode}:
        for _ in range({repeats}):
            result = run()[{array}]
            actual = {{index: float(result[index]) for index in expected}}
            if not np.allclose([*actual.values()], [*expected.values()], 0, {bound:.3g}):
                print({label!r}, expected)
                print("here:", actual)
                sys.exit({wrong!r})
    print("the two builds agree")
"""


@dataclass(frozen=True)
class Finished:
    repro: str
    output: str  # what it printed, or else what the worker saw
    is_confirmed: bool = False
    host: Host | None = None

    @staticmethod
    def untried(subject: Subject, goal: Goal, text: str) -> "Finished":
        return Finished(write_repro(subject, goal, text, None), goal.verdict.detail)


def finish(slot: Slot, subject: Subject, goal: Goal, text: str) -> Finished:
    target, verdict = goal.build.target, goal.verdict
    kept = attempt(slot, subject, goal, text, False)
    repro = write_repro(subject, goal, text, kept)
    machine = describe_host(slot.runner, target, slot.deadline)
    if target.tool:
        return Finished(repro, (kept.run.verdict if kept else verdict).detail, False, machine)
    status, log = run_repro(target, repro, slot.deadline)
    seen = classify(target.backend.log_patterns, log, status)
    if verdict.kind is Kind.WRONG_RESULT:
        is_confirmed = status == 1 and _WRONG in log.splitlines()
    else:
        is_confirmed = status != 0 and seen.matches(verdict)
    return Finished(repro, seen.detail if is_confirmed else verdict.detail, is_confirmed, machine)


def write_repro(subject: Subject, goal: Goal, text: str, kept: Kept | None) -> str:
    tree, target = ast.parse(text), goal.build.target
    driver = ast.parse(_run(goal, tree) + _main(goal, tree, kept)).body
    # The stand-ins must be there before the imports that they serve.
    libraries = [x for x in ("cupy", "torch") if imports(tree, x) and not target.mode.on_gpu]
    stand_ins = ast.parse("\n".join(f"stand_in_for_{name}()" for name in libraries)).body
    scripts = Path(data.__file__), Path(host.__file__), subject.file.dsl.hooks
    support = ast.parse("import sys\nimport cupy as cp\nimport numpy as np").body
    support += (each for script in scripts for each in _without_annotations(script, text))
    wanted = set[str]().union(*map(used_by, driver + stand_ins))
    support = program.needed(support, wanted, keeps_effects=False)
    _keep_apart([*support, *driver, *stand_ins], tree)
    future = [x for x in tree.body if getattr(x, "module", None) == "__future__"]
    own = [x for x in tree.body if x not in future]
    body = [*support, *stand_ins, *own, *driver] if stand_ins else [*own, *support, *driver]
    movable = [x for x in (support if stand_ins else body) if _is_import(x)]
    head = dict.fromkeys([*map(ast.unparse, future), *sorted(_one_name_each(movable))])
    parts = [ast.unparse(x) for x in body if x not in movable]
    ending = f'if __name__ == "__main__":\n    {getattr(driver[-1], "name", "")}()\n'
    return "\n\n".join([f'"""{_purpose(goal)}"""', "\n".join(head), *parts, ending])


def _is_import(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Import | ast.ImportFrom)


def _one_name_each(statements: list[ast.stmt]) -> Iterator[str]:
    """The imports, split so that those which both the user and we make can be told."""
    for statement in statements:
        start = f"from {statement.module} " if isinstance(statement, ast.ImportFrom) else ""
        yield from (f"{start}import {ast.unparse(x)}" for x in getattr(statement, "names", ()))


def _purpose(goal: Goal) -> str:
    target = goal.build.target
    needs = {Mode.CPU: "It needs no GPU.", Mode.COMPILE: "It only compiles, and needs no GPU."}
    text = f"{target.backend.title}: {goal.verdict.kind}. Exits 0 once that is fixed.\n\n"
    text += needs.get(target.mode, f"It needs an {target.arch} GPU.")
    if target.tool:
        text += f" Run it under `{PROGRAM} --tool {target.tool} --error-exitcode 1`."
    return text + "\n"


def _run(goal: Goal, tree: ast.Module) -> str:
    on_gpu, text = goal.build.target.mode.on_gpu, ast.unparse(tree)
    is_plain = not any(word in text for word in (".ptr", ".get(", "bfloat16", "float8"))
    place = "cp.asarray(x)" if on_gpu else "x" if is_plain else "x.view(HostArray)"
    made = [x for x in tree.body if getattr(x, "name", "") == "arrays"]
    returned = [x.value for each in made for x in ast.walk(each) if isinstance(x, ast.Return)]
    arrays = "arrays(Data(), **parameters)"
    if not all(isinstance(each, ast.Tuple | ast.List) for each in returned):
        arrays = f"(lambda made: [made] if hasattr(made, 'shape') else made)({arrays})"
    end = "    cp.cuda.runtime.deviceSynchronize()\n" * on_gpu
    if goal.verdict.kind is Kind.WRONG_RESULT:
        end += _GIVES.format(fetch="x.get()" if on_gpu else "x")
    return _RUN.format(given=arrays if place == "x" else f"[{place} for x in {arrays}]", end=end)


def _main(goal: Goal, tree: ast.Module, kept: Kept | None) -> str:
    mode = goal.build.calls[0]
    if goal.verdict.kind is not Kind.WRONG_RESULT:
        return _ENDS.format(mode=mode)
    witness, rate = goal.witnesses[0], goal.verdict.rate
    repeats = repeats_to_replay(rate) if rate and rate.failures < rate.launches else 1
    fields = {"mode": mode, "repeats": repeats, "wrong": _WRONG, "label": f"with {witness.name}:"}
    if not (kept and kept.witnessed):
        hook = witness.build.hooks[0] if witness.build.hooks else mode
        return _AGREES.format(hook=hook, bound=0, **fields)
    right, share = kept.witnessed.left[0][0], values.rounding_share(kept.arguments, [tree])
    gaps = (
        (np.nan_to_num(abs(x[name] - right[name])), name) for x in kept.run.left[0] for name in x
    )
    gap, name = max(gaps, key=lambda pair: pair[0].max())
    bound = min(share * np.nanmax(abs(right[name])), gap.max() / 2)
    if witness.build.hooks:
        return _AGREES.format(hook=witness.build.hooks[0], bound=bound, **fields)
    indices = map(tuple, np.argwhere(gap > bound)[:_SAMPLES].tolist())
    expected = {index: float(right[name][index]) for index in indices}
    return _MATCHES.format(expected=expected, array=list(right).index(name), bound=bound, **fields)


def _without_annotations(script: Path, user: str) -> list[ast.stmt]:
    """The script's statements, less the methods of `Data` that the user's text does not name."""
    tree = ast.parse(script.read_text())
    for node in ast.walk(tree):
        if isinstance(node, ast.arg):
            node.annotation = None
        elif isinstance(node, ast.FunctionDef):
            node.returns = None
        elif isinstance(node, ast.ClassDef):
            node.bases = [
                getattr(x, "value", x) if type(x) is ast.Subscript else x for x in node.bases
            ]
            if node.name == "Data":
                names = (getattr(each, "name", "_") for each in node.body)
                pairs = zip(names, node.body, strict=True)
                node.body = [each for name, each in pairs if name[0] == "_" or f".{name}" in user]
    return tree.body


def _keep_apart(ours: list[ast.stmt], user: ast.Module) -> None:
    """Renames each of our definitions whose name the user's file has too."""
    theirs = set[str]().union(*map(defined_by, user.body))
    clashes = theirs & set[str]().union(*(defined_by(x) for x in ours if not _is_import(x)))
    for node in (x for statement in ours for x in ast.walk(statement)):
        for field in ("id", "name"):
            if getattr(node, field, None) in clashes:
                setattr(node, field, getattr(node, field) + "_")
