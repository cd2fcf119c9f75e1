"""Runs `python -m fuzzer` for `scripts/yield`, and logs where its slots' time goes.

The fuzzer may be another commit's. Each slot imports this file again as it starts, and so has the
same clocks. They append a line of JSON for each call to the file that `TIMES` names.
"""

import functools
import json
import os
import pkgutil
import runpy
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

STAGES = {
    "drawing": ["search.scope:Scope.draw"],
    "compiling": ["search.tasks:run_offer"],
    "triage": [f"search.tasks:{name}" for name in ("identify", "gather_evidence", "look_behind")],
    "confirming": ["search.tasks:confirm"],
    "shrinking": ["search.tasks:shrink", "search.refusals:shrink_refusal"],
    "tables": ["search.tasks:survey"],
}

_inner: list[float] = []  # for each call under way, the seconds of the timed calls inside it
_compiles, _backend = 0, ""  # so far, and the backend of the last


def timed(stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        started, before = time.monotonic(), _compiles
        _inner.append(0)
        try:
            return function(*arguments, **keywords)
        finally:
            seconds = time.monotonic() - started
            line = [stage, function.__name__, seconds - _inner.pop(), _compiles - before, _backend]
            if _inner:
                _inner[-1] += seconds
            with Path(os.environ["TIMES"]).open("a") as file:
                print(json.dumps(line), file=file)

    return call


def counted(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(worker: Any, *arguments: Any, **keywords: Any) -> Any:
        global _compiles, _backend
        _compiles, _backend = _compiles + 1, worker._target.name
        return function(worker, *arguments, **keywords)

    return call


def wrap(name: str, wrapper: Callable[[Any], Any]) -> None:
    """Wraps a function of the fuzzer, if this commit has it."""
    owner, _, attribute = name.replace(":", ".").rpartition(".")
    try:
        holder = pkgutil.resolve_name(f"fuzzer.{owner}")
        setattr(holder, attribute, wrapper(getattr(holder, attribute)))
    except (ImportError, AttributeError):
        return


wrap("execution.worker:Worker.run", counted)
for stage, names in STAGES.items():
    for name in names:
        wrap(name, functools.partial(timed, stage))

if __name__ == "__main__":
    runpy.run_module("fuzzer", run_name="__main__")
