"""Finds the kernels of a file that an autotuner configures, so that each choice is checked."""

import contextlib
import gc
import sys
import types
from collections.abc import Iterator
from typing import Any, NamedTuple

from fuzzer.loader.loading import HOOKS

_LIBRARIES = frozenset({*sys.stdlib_module_names, "numpy", "cupy", "torch"})


class Tuner(NamedTuple):
    """An autotuned kernel, as the hook `tuner_of` gives it."""

    name: str
    handle: Any  # which the hook `choosing` gets back
    candidates: list[dict[str, Any]]  # the values of each of its configurations, by name


def tuners(module: Any, dsl: str) -> list[Tuner]:
    """Those that the file's `launch` may reach, in the same order in every process."""
    if not (tuner_of := getattr(sys.modules[HOOKS], "tuner_of", None)):
        return []
    roots = [vars(module).get(name) for name in ("launch", "PARAMETERS")]
    found = (Tuner(*each) for each in map(tuner_of, _objects_of(dsl, roots)) if each)
    return sorted({id(each.handle): each for each in found}.values(), key=lambda each: each.name)


def tunings(found: list[Tuner]) -> list[tuple[Tuner, int]]:
    """Each candidate of each tuner. They are not combined, since the kernels are apart."""
    return [(tuner, at) for tuner in found for at in range(len(tuner.candidates))]


def tuned(module: Any, dsl: str, place: int) -> Any:
    """A context in which that one of the file's tunings is taken."""
    if not hasattr(hooks := sys.modules[HOOKS], "choosing"):
        return contextlib.nullcontext()
    found = tuners(module, dsl)
    chosen = [(tuner.handle, at) for tuner, at in tunings(found)[place:][:1]]
    return hooks.choosing([tuner.handle for tuner in found], dict(chosen))


def _objects_of(dsl: str, roots: list[Any]) -> Iterator[Any]:
    """The DSL's objects that these values hold, or that their code names."""
    seen: dict[int, Any] = {}
    waiting = list(roots)
    for value in waiting:
        if id(value) in seen or issubclass(type(value), types.ModuleType):
            continue
        seen[id(value)] = value
        is_definition = issubclass(type(value), types.FunctionType | type)
        home = str(getattr(value if is_definition else type(value), "__module__", ""))
        if f"{home}.".startswith(f"{dsl}."):
            yield value
        elif type(value) is types.FunctionType:
            waiting += [value.__closure__, value.__defaults__, value.__kwdefaults__, vars(value)]
            waiting += () if _is_library(home) else _named(value)
        elif not (is_definition and _is_library(home)):
            waiting += gc.get_referents(value)


def _is_library(module: str) -> bool:
    return module.partition(".")[0] in _LIBRARIES


def _named(function: types.FunctionType) -> Iterator[Any]:
    """The globals that a function names, and what it names in the modules among them."""
    codes, scopes = [function.__code__], [function.__globals__]
    for code in codes:
        codes += (each for each in code.co_consts if type(each) is types.CodeType)
    names = dict.fromkeys(name for code in codes for name in code.co_names)
    for scope in scopes:
        for value in (scope[name] for name in names if name in scope):
            if type(value) is not types.ModuleType:
                yield value
            elif not _is_library(value.__name__) and all(vars(value) is not x for x in scopes):
                scopes.append(vars(value))
