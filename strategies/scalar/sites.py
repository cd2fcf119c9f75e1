"""Questions about all the sites of a scalar program."""

import functools
from collections.abc import Collection, Iterator

from strategies.scalar.nodes import (
    Apply,
    Assign,
    For,
    Helper,
    Kernel,
    Let,
    Program,
    Unpack,
    root,
)
from strategies.scalar.site import Site
from strategies.scalar.tree import descendants
from strategies.scalar.typecheck import Checker


@functools.lru_cache(maxsize=8)
def sites(program: Program) -> tuple[Site, ...]:
    """Inner nodes come before those that hold them. Raises `InvalidCase` if it is ill-typed."""
    return tuple(Checker(program).sites)


def outermost_first(program: Program) -> list[Site]:
    """The sites by their depth, and at one depth the later ones first."""
    return sorted(sites(program), key=lambda site: -len(site.around))[::-1]


def carried(loop: For, scope: Collection[str], program: Program) -> list[str]:
    """The names from before the loop that it changes."""
    parts = (root(node.place) for node in descendants(loop) if isinstance(node, Assign))
    changed = {*bindings(loop, program), *parts}
    return [name for name in scope if name in changed]


def bindings(owner: Helper | Kernel | For, program: Program) -> Iterator[str]:
    """A name for each place in the code that gives it a value."""
    for node in descendants(owner):
        match node:
            case Let(name) | For(name) | Assign(str(name)):
                yield name
            case Unpack(names):
                yield from names
            case Apply(helper, args):
                pairs = zip(args, program.helper(helper).parameters, strict=True)
                yield from (str(root(arg)) for arg, parameter in pairs if parameter.ref)
