"""Cuts a trial short where the DSL's Python hands the kernel to a native compiler."""

from collections.abc import Sequence
from dataclasses import replace

from fuzzer.trials import Trial

# A DSL takes an `Exception` for a failure of its compiler, and would report it as one.
_ENDING = """

import pkgutil as _pkgutil

class _Translated(BaseException):
    pass

def _stop(*arguments, **keywords):
    raise _Translated

def _cut_short(function):
    def call(*arguments):
        try:
            function(*arguments)
        except _Translated:
            pass
    return call

def close():
    for owner, name, function in _replaced:
        setattr(owner, name, function)

_replaced = []
for _name in {names!r}:
    try:
        _owner, _, _name = _name.rpartition(".")
        _owner = _pkgutil.resolve_name(_owner)
        _replaced.append((_owner, _name, getattr(_owner, _name)))
        setattr(_owner, _name, _stop)
    except (AttributeError, ImportError):
        pass

{entry} = _cut_short({entry})
"""


def front_end_only(trial: Trial, back_ends: Sequence[str]) -> Trial:
    """The trial without its checks. It passes as soon as it calls one of these functions."""
    ending = _ENDING.format(names=tuple(back_ends), entry="launch" if trial.launches else "build")
    launches = tuple(replace(launch, checks=()) for launch in trial.launches[:1])
    return replace(trial, source=trial.source + ending, launches=launches)
