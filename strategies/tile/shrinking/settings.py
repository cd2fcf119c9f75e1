"""Settings: changes that keep a program's meaning, and whose names apply to any program."""

from collections.abc import Callable, Iterator
from functools import partial

from msgspec.structs import replace

from strategies.tile.ir import walk
from strategies.tile.ir.capabilities import Capabilities
from strategies.tile.ir.nodes import Block, For, Load, Program


def _unrolled(program: Program, unrolled: bool) -> Block:
    return walk.map_statements(
        program.body, lambda s: (replace(s, unrolled=unrolled) if isinstance(s, For) else s,)
    )


def _loaded(program: Program, shared: bool) -> Block:
    return walk.map_expressions(
        program.body, lambda e: replace(e, shared=shared) if isinstance(e, Load) else e
    )


_LOOPS: dict[str, Callable[[Program], Block]] = {
    "unrolled loops": partial(_unrolled, unrolled=True),
    "run-time loops": partial(_unrolled, unrolled=False),
}
_STORAGE: dict[str, Callable[[Program], Block]] = {
    "shared storage": partial(_loaded, shared=True),
    "register storage": partial(_loaded, shared=False),
}


def worth_trying(program: Program, capabilities: Capabilities) -> Iterator[str]:
    """Every alternative to an option that is set, and the first value of each that is not."""
    for option in capabilities.options:
        own = set(option.values) & set(program.options)
        yield from (f"no {name}" for name in own)
        yield from (name for name in option.values[: None if own else 1] if name not in own)
    bodies = _LOOPS | (_STORAGE if capabilities.shared_loads else {})
    yield from (name for name, change in bodies.items() if change(program) != program.body)


def with_setting(program: Program, capabilities: Capabilities, setting: str) -> Program | None:
    """The program with the setting, perhaps invalid, or None if the backend has no such one."""
    if change := (_LOOPS | _STORAGE).get(setting):
        return replace(program, body=change(program))
    name = setting.removeprefix("no ")
    for option in capabilities.options:
        if name in option.values:
            if (name in program.options) == (name == setting):
                return program
            others = tuple(other for other in program.options if other not in option.values)
            return replace(program, options=others + (name,) * (name == setting))
    return None
