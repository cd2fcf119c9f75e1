"""Whether a backend can take a scalar program, as far as its text can tell."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from strategies.case import require
from strategies.scalar.differentiable import check_differentiable
from strategies.scalar.folding import check_folding
from strategies.scalar.forms.rules import applies
from strategies.scalar.nodes import Program
from strategies.scalar.sites import sites
from strategies.scalar.types import type_features
from strategies.swarm import Option

GRADIENT = "gradient"


@dataclass(frozen=True)
class Capabilities:
    offers: frozenset[str]  # the features that the backend can spell, its options aside
    options: tuple[Option, ...]
    # The odds of features that meet known bugs, which would hide all else.
    rare: Mapping[str, float] = field(default_factory=dict)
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
            require(applies(name, site, program), f"{name} does not apply there")
    check_folding(program)
    if capabilities.rule:
        capabilities.rule(program)
    if program.gradient:
        check_differentiable(program)
