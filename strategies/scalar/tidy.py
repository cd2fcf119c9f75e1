"""Puts a scalar program into its one plain shape: nothing unused, and names in order."""

import itertools
import re
from collections.abc import Iterable
from typing import Any, TypeVar

from msgspec import structs

from strategies.scalar.nodes import RUN_TIME, Helper, Program
from strategies.scalar.tree import descendants, substituted

T = TypeVar("T")


def names_in(node: Any) -> list[str]:
    """Every word that the node holds, in the order of first use."""
    return list(dict.fromkeys(x for x in descendants(node) if isinstance(x, str)))


def tidied(program: Program) -> Program:
    used, helpers = set(names_in(program.kernels)), list[Helper]()
    for helper in reversed(program.helpers):
        if helper.name in used:
            used.update(names_in(helper))
            helpers.insert(0, _renumbered(helper, names_in(helper), "s"))
    program = structs.replace(
        program,
        arrays=tuple(
            sorted((a for a in program.arrays if a.name in used), key=lambda a: a.is_output)
        ),
        helpers=tuple(helpers),
        kernels=tuple(_renumbered(kernel, names_in(kernel), "s") for kernel in program.kernels),
        launches=tuple(dict.fromkeys(program.launches)) if RUN_TIME in used else (0,),
    )
    declared = [array.name for array in program.arrays] + [helper.name for helper in helpers]
    return _renumbered(program, declared, "a", "out", "helper")


def _renumbered(node: T, names: Iterable[str], *prefixes: str) -> T:
    new: dict[str, str] = {}
    for prefix in prefixes:
        own = (name for name in names if re.fullmatch(rf"{prefix}\d+", name))
        new |= {name: f"{prefix}{number}" for number, name in zip(itertools.count(), own)}
    return substituted(node, new)
