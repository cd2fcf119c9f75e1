"""What `check` and `reduce` need from a backend, and helpers for reading a user's kernel."""

import ast
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from fuzzer.backends.platform import Mode

_NOT_LAUNCHED = ("valid", "arrays", "reference")


class Setting(NamedTuple):
    """A way to build any kernel that must not change its answer."""

    name: str  # as in the tables of the corpus, so that a failure can be held against them
    hook: str  # a call of a context manager in the backend's hooks
    advice: str  # how a user writes it
    modes: tuple[Mode, ...] = tuple(Mode)


@dataclass(frozen=True, kw_only=True)
class KernelFiles:
    """How to run and judge a user's kernels in one DSL.

    `hooks` is a script that imports only the DSL, NumPy and the standard library, since repros
    quote it. It has a context manager for each of the backend's modes: `on_gpu()`, `on_cpu()` and
    `compile_only(arch)`. Inside one, the DSL's ordinary launch does what the mode asks. The last
    gives a `Mock` that it calls for each launch. A hook raises `NotImplementedError` for a launch
    that it cannot make. If the script has `afresh()`, each import of a file is made inside it.

    A DSL with an autotuner has two more. `tuner_of(value)` gives a `fuzzer.loader.tuning.Tuner`, as
    a plain tuple, for an autotuned kernel, and None for any other object of the DSL. Inside
    `choosing(known, chosen)`, each handle in `chosen` runs its candidate of that index. Under the
    hook of a mode, any other takes its first, and nothing is timed.
    """

    module: str  # a kernel file imports this, or something in it
    hooks: Path
    settings: tuple[Setting, ...]
    # Why a wrong result may be the kernel's own though these settings cure it. With any doubt, the
    # compiler is not blamed.
    doubts: Callable[[ast.Module, Collection[str]], Iterable[str]]
    # A hook that turns undefined behaviour into a failed assertion or a NaN.
    checked: str | None = None
    # A hook that takes away what is open between blocks. Two builds must disagree under it too.
    isolated: str | None = None
    foreign: str = "(?!)"  # matches the calls that take code in another language
    plain: str = "(?!)"  # matches the calls that say nothing about which bug a kernel has
    barriers_are_the_users: bool = False  # so that a race in shared memory is the kernel's own
    # Edits a file so that the kernel of this name has only its candidate of this index, which has
    # these values. It says whether it could.
    pin_tuning: Callable[[ast.Module, str, int, Mapping[str, Any]], bool] | None = None


def launched(tree: ast.Module) -> Iterator[ast.AST]:
    """Every node that a launch may reach."""
    for statement in tree.body:
        if getattr(statement, "name", "") not in _NOT_LAUNCHED:
            yield from ast.walk(statement)


def callee(node: ast.AST) -> str:
    """The last name of the function that the node calls, or nothing if it is no call."""
    if not isinstance(node, ast.Call):
        return ""
    return getattr(node.func, "attr", None) or getattr(node.func, "id", "")


def mentions(tree: ast.Module, reasons: Mapping[str, str]) -> Iterator[str]:
    """A doubt for each name in the launched code that one of the patterns matches.

    An attribute or an import counts even if it is not called there, since it may be passed on. A
    keyword is matched with an equals sign after it.
    """
    types = (getattr(x, field, None) for x in launched(tree) for field in ("annotation", "returns"))
    nodes = set(launched(tree)).difference(*map(ast.walk, filter(None, types)))
    names = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    names |= {node.name for node in nodes if isinstance(node, ast.alias)}
    names |= {f"{node.arg}=" for node in nodes if isinstance(node, ast.keyword)}
    for name in sorted(names | set(map(callee, nodes))):
        for pattern, reason in reasons.items():
            if re.fullmatch(pattern, name):
                yield f"it uses `{name}`, {reason}"
