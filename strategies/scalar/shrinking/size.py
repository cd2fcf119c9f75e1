"""The order in which scalar programs are simpler."""

from strategies.scalar.nodes import (
    Const,
    For,
    Program,
)
from strategies.scalar.site import Site
from strategies.scalar.sites import sites
from strategies.scalar.tree import descendants
from strategies.scalar.types import leaves
from strategies.scalar.validate import covered


def size(program: Program) -> tuple[float, ...]:
    every = sites(program)
    constants = [site.node.value for site in every if isinstance(site.node, Const)]
    # An index is no burden, and neither is the literal that stands for an aggregate.
    nodes = [site for site in every if not is_filler(site)]
    return (
        len(nodes) + sum(len(helper.parameters) for helper in program.helpers),
        sum(len(site.features) > 1 and bool(getattr(site.node, "form", None)) for site in every),
        len(covered(program) - {"f32", "i32"}),
        len(every) + sum(len(leaves(site.type)) for site in every if site.type),
        len(program.launches) + program.threads + sum(array.width for array in program.arrays),
        sum(abs(value - 1) for value in constants) + sum(program.launches),
        sum(loop.start + loop.step for loop in descendants(program) if isinstance(loop, For)),
    )


def is_filler(site: Site) -> bool:
    return isinstance(site.node, Const) and (
        site.path[-1] in ("slot", "index") or getattr(site.around[-1], "op", "") == "make"
    )
