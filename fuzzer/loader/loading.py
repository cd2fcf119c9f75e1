"""Imports a kernel file under a backend's hooks, and says whose an exception is."""

import contextlib
import json
import linecache
import sys
import traceback
import types
import urllib.parse
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from fuzzer.loader import host

NOTE = "kernel-file-fault "  # starts the line of a log that holds a `Fault`
HOOKS = "kernel_file_hooks"  # the module that holds them

_MAX_MESSAGE = 500
_NAME = "kernel_file"  # always the same, so that a DSL's cache serves every configuration


class Request(NamedTuple):
    path: str
    text: str
    folder: str  # where the modules beside the file lie
    dsl: str  # its module
    hooks: str  # the path of the backend's script
    calls: list[str]  # of that script's context managers, outermost first
    on_gpu: bool
    uses_torch: bool


class Fault(NamedTuple):
    origin: str  # "file", "dsl", or "hooks" for what they cannot run
    place: str  # the innermost line of the user's code
    message: str


class BadFile(Exception):
    """A mistake in a definition of the kernel file, which its first argument names."""


@contextlib.contextmanager
def loaded(request: Request) -> Iterator[Any]:
    """The file as a module of its own, with the hooks in force."""
    with contextlib.ExitStack() as stack, noting(request):
        yield _load(request, stack)


def _load(request: Request, stack: contextlib.ExitStack) -> Any:
    if not request.on_gpu:
        host.stand_in_for_cupy()
        if request.uses_torch:
            host.stand_in_for_torch()
    hooks = sys.modules.get(HOOKS) or _run(HOOKS, request.hooks, Path(request.hooks).read_text())
    stack.enter_context(getattr(hooks, "afresh", contextlib.nullcontext)())
    mode, *_ = [stack.enter_context(eval(call, vars(hooks))) for call in request.calls]
    # It comes last, since a file there may have the name of a DSL.
    sys.path.append(request.folder)
    stack.callback(sys.path.remove, request.folder)
    stack.callback(_forget, set(sys.modules), Path(request.folder))
    module = _run(_NAME, request.path, request.text)
    module.__mode__ = mode  # what the hook of its mode gave
    if not request.on_gpu and "torch" in sys.modules:
        host.stand_in_for_torch()
    return module


def _run(name: str, path: str, text: str) -> Any:
    # The DSLs read a kernel's source through `inspect`, which looks in `linecache`.
    linecache.cache[path] = (len(text), None, text.splitlines(True), path)
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = path
    exec(compile(text, path, "exec", dont_inherit=True), vars(module))
    return module


def _forget(earlier: set[str], folder: Path) -> None:
    """Drops the file and the modules beside it, so that none keeps a hook or a built kernel."""
    sys.modules.pop(_NAME, None)
    for other in set(sys.modules) - earlier:
        file = getattr(sys.modules[other], "__dict__", {}).get("__file__") or ""
        if file.startswith(str(folder / other.partition(".")[0])):
            del sys.modules[other]


@contextlib.contextmanager
def noting(request: Request) -> Iterator[None]:
    """Gives an error its `Fault` as a note, quoted so that no pattern for a log matches in it."""

    def note(error: BaseException) -> str:
        return NOTE + urllib.parse.quote(json.dumps(_fault(error, request)), safe="")

    try:
        yield
    except SystemExit as error:
        raise RuntimeError(f"the kernel file exits\n{note(error)}") from None
    except Exception as error:
        error.add_note(note(error))
        raise


def _fault(error: BaseException, request: Request) -> Fault:
    if isinstance(error, BadFile):
        return Fault("file", *error.args)
    if isinstance(error, SyntaxError) and error.filename == request.path:
        return Fault("file", f"{error.filename}:{error.lineno}", f"SyntaxError: {error.msg}")
    faults, link = [], error
    for _ in range(8):  # a DSL may wrap what the user's code raised as it was traced
        faults.append(_own_fault(link, request))
        if not (cause := link.__cause__):
            break
        link = cause
    return next((each for each in faults if each.origin != "dsl"), faults[0])


def _own_fault(error: BaseException, request: Request) -> Fault:
    origin, place, module = "dsl", "", ""
    for frame, line in traceback.walk_tb(error.__traceback__):
        path, module = frame.f_code.co_filename, frame.f_globals.get("__name__", "")
        if module == HOOKS or f"{module}.".startswith(f"{request.dsl}."):
            origin = "dsl"
        elif path == request.path or path.startswith(f"{request.folder}/{module.split('.')[0]}"):
            origin, place = "file", f"{path}:{line}"
    if module == HOOKS and isinstance(error, NotImplementedError):
        return Fault("hooks", place, str(error))
    return Fault(origin, place, f"{type(error).__name__}: {error}".strip()[:_MAX_MESSAGE])
