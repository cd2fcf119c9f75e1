"""What the rules have in common."""

from collections.abc import Callable

from strategies.scalar.nodes import (
    Call,
    For,
    If,
    Kernel,
    Program,
)
from strategies.scalar.ops import records
from strategies.scalar.ops.table import OPS
from strategies.scalar.site import Site
from strategies.scalar.sites import sites
from strategies.scalar.tree import descendants
from strategies.scalar.types import BOOL, Type

Applies = Callable[[Site, Program], object]

PYTHON_DTYPES = ("f32", "i32")  # what every DSL takes a Python number for
# Ops that Python cannot overload, so that a DSL must read the function's source.
_SYNTAX = (
    *("not", "min", "max"),
    *(name for name, op in records.OPS.items() if op.signatures(BOOL)),
    *(name for name, op in OPS.items() if op.is_lazy),
)


def type_at(site: Site) -> Type:
    assert site.type
    return site.type


def inner(outer: Site, program: Program, *steps: str | int) -> Site:
    return next(site for site in sites(program) if site.path == (*outer.path, *steps))


def is_kind(*kinds: str) -> Applies:
    return lambda site, _: type_at(site).kind in kinds


def is_in_kernel(site: Site, _: Program) -> bool:
    return isinstance(site.around[0], Kernel)


def is_straight(code: object) -> bool:
    """Whether tracing alone can compile it."""
    return not any(
        isinstance(node, If | For) or (isinstance(node, Call) and node.op in _SYNTAX)
        for node in descendants(code)
    )
