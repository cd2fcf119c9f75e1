"""Whether a backend can take a scalar program, as far as its text can tell."""

from collections.abc import Callable
from dataclasses import dataclass

from strategies.case import require
from strategies.scalar import forms
from strategies.scalar.differentiable import check_differentiable
from strategies.scalar.nodes import Program
from strategies.scalar.sites import sites
from strategies.scalar.types import type_features
from strategies.tile.ir.capabilities import Option

GRADIENT = "gradient"


@dataclass(frozen=True)
class Capabilities:
    offers: frozenset[str]  # the features that the backend can spell, its options aside
    options: tuple[Option, ...]
    rare: frozenset[str] = frozenset()  # features that meet known bugs, which would hide all else
    rule: Callable[[Program], None] | None = None  # raises `InvalidCase` for what else it refuses

    @property
    def names(self) -> frozenset[str]:
        return self.offers.union(*(option.values for option in self.options))


def covered(program: Program) -> frozenset[str]:
    found = {*program.options, *[GRADIENT] * program.gradient}
    found.update(*(type_features(array.element) for array in program.arrays))
    return frozenset(found.union(*(site.features for site in sites(program))))


def check(program: Program, capabilities: Capabilities) -> None:
    """Raises `InvalidCase`. What depends on the data is for the interpreter to refuse."""
    require(all(kernel.body for kernel in program.kernels), "a kernel is empty")
    lacking = covered(program) - capabilities.names
    require(not lacking, f"this backend lacks {', '.join(sorted(lacking))}")
    groups = [set(option.values).intersection(program.options) for option in capabilities.options]
    is_clear = sum(map(bool, groups)) == len(program.options)
    require(is_clear, "an option is unknown, or is given twice")
    for site in sites(program):
        if form := getattr(site.node, "form", None):
            name = f"{site.construct}/{form}"
            require(forms.applies(name, site, program), f"{name} does not apply there")
    if capabilities.rule:
        capabilities.rule(program)
    if program.gradient:
        check_differentiable(program)
