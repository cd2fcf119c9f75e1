"""Joins a control to a failing script as a second plain call, where one can express it."""

import re
from typing import NamedTuple

from fuzzer.backends.source import block, defined_name
from fuzzer.reports.scripts.script import Script, folded, mentions

# Of the definitions and steps. Past this, a second kernel reads better as a difference in a report.
_MAX_LINES = 28
_KERNEL = "kernel"


class Pair(NamedTuple):
    shared: list[str]  # top-level statements, as the next two are
    failing: list[str]  # that only the failing call needs
    rest: list[str]
    calls: tuple[str, str]  # the control's first


def second_kernel(failing: Script, control: Script) -> Pair | None:
    """The same steps for each of two kernels. They may expect different values."""
    kernel, other = (
        next((d for d in script.definitions if defined_name(d) == _KERNEL), None)
        for script in (failing, control)
    )
    steps, parameters, arguments = list(failing.steps), [_KERNEL], ["", ""]
    if failing.expected and control.expected and failing.expected != control.expected:
        steps, parameters = _with_expected(failing), [_KERNEL, "expected"]
        arguments = [f", expected={script.expected}" for script in (control, failing)]
    other_steps = _with_expected(control) if parameters[1:] else list(control.steps)
    if not (kernel and other) or kernel == other or steps != other_steps:
        return None
    shared = [d for d in failing.definitions if d in control.definitions]
    own, others = ([d for d in s.definitions if d not in shared] for s in (failing, control))
    # What names the kernel must see the parameter, and so moves into the function.
    inner = [d for d in shared if mentions(_KERNEL, [re.sub(r'"[^"]*"', "", d)])]
    outer = [d for d in shared if d not in inner]
    names = [defined_name(d) for d in (*own, *others, *inner) if d not in (kernel, other)]
    if None in names or len(set(names)) < len(names) or any(mentions(str(n), outer) for n in names):
        return None
    name = "check" if failing.launches else "build"
    # The kernel is what a reader looks for, so the reference and the data's makers follow it.
    makers = [d for d in outer if defined_name(d) and d not in failing.harness.definitions()]
    outer = [d for d in outer if d not in makers]
    function = _function(f"def {name}({', '.join(parameters)})", inner, steps)
    call = folded(f"{name}({_KERNEL}{arguments[1]})")
    if len(own) == len(others) == 1 and (retuned := failing.harness.retuned(kernel, other)):
        return Pair(
            [*outer, kernel], [], [*makers, function], (f"{name}({retuned}{arguments[0]})", call)
        )
    others = [d.replace(f"def {_KERNEL}(", "def control(") for d in others]
    if _lines(others) + _lines([*failing.definitions, *steps]) > _MAX_LINES:
        return None
    return Pair(
        outer, own, [*others, *makers, function], (folded(f"{name}(control{arguments[0]})"), call)
    )


def _lines(statements: list[str]) -> int:
    return sum(len(statement.splitlines()) for statement in statements)


def _function(header: str, definitions: list[str], steps: list[str]) -> str:
    spaced = (text + "\n" * bool(defined_name(text)) for text in definitions)
    return block(header, [*spaced, *map(folded, steps)])


def _with_expected(script: Script) -> list[str]:
    return [*script.steps[:-1], script.steps[-1].removesuffix(f"{script.expected})") + "expected)"]


def second_size(failing: Script, control: Script, name: str) -> Pair | None:
    """One function of a constant, if the scripts differ only in multiples of its two values."""
    sizes = [_constants(script).get(name) for script in (failing, control)]
    if len(failing.definitions) != len(control.definitions) or not (sizes[0] and sizes[1]):
        return None
    rest = {key: value for key, value in _constants(failing).items() if key != name}
    constants = [f"{', '.join(rest)} = {', '.join(map(str, rest.values()))}"] * bool(rest)
    if rest.items() - _constants(control).items() or len(failing.steps) != len(control.steps):
        return None
    pairs = zip(*([*s.definitions[1:], *s.steps] for s in (failing, control)), strict=True)
    joined = [_generalised(texts, name, sizes[0], sizes[1]) for texts in pairs]
    if None in joined:
        return None
    texts = [text for text in joined if text]
    outer, steps = texts[: -len(failing.steps)], texts[-len(failing.steps) :]
    inner: list[str] = []
    while moved := [d for d in outer if _depends(d, name, inner)]:
        outer, inner = [d for d in outer if d not in moved], inner + moved
    function = _function(f"def check({name})", [d for d in texts if d in inner], steps)
    calls = f"check({name}={sizes[1]})", f"check({name}={sizes[0]})"
    return Pair([*constants, *outer], [], [function], calls)


def _constants(script: Script) -> dict[str, int]:
    """The extents that a module's first statement names."""
    match = re.fullmatch(r"([\w, ]+) = ([\d, ]+)", script.definitions[0])
    names, values = (match[1].split(", "), match[2].split(", ")) if match else ([], [])
    return dict(zip(names, map(int, values), strict=True))


def _depends(definition: str, name: str, inner: list[str]) -> bool:
    return any(mentions(x, [definition]) for x in (name, *map(defined_name, inner)) if x)


def _generalised(texts: tuple[str, ...], name: str, size: int, other: int) -> str | None:
    """The text that gives both, with a multiple of the name for each number that differs."""
    first, second = (re.split(r"\b(\d+)\b", text) for text in texts)
    if first[::2] != second[::2]:
        return None
    for at in range(1, len(first), 2):
        if first[at] != second[at]:
            factor, rest = divmod(int(first[at]), size)
            is_whole = first[at - 1].endswith(("(", ", ")) and first[at + 1][0] in ",)"
            if rest or int(second[at]) != factor * other or not is_whole:
                return None
            first[at] = f"{factor} * {name}" if factor > 1 else name
    return "".join(first)
