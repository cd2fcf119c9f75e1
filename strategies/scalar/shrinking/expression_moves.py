"""Moves that put a simpler value in the place of another."""

import itertools
from collections.abc import Iterator

from msgspec import structs

from strategies.scalar.nodes import (
    RUN_TIME,
    THREAD,
    Array,
    Assign,
    Call,
    Const,
    Element,
    Expr,
    For,
    Helper,
    Let,
    Program,
    Unpack,
    root,
)
from strategies.scalar.shrinking.statement_moves import is_store
from strategies.scalar.site import Site
from strategies.scalar.sites import outermost_first, sites
from strategies.scalar.tree import at, descendants, replaced, substituted
from strategies.scalar.types import Type, is_storable, parts


def one(type_: Type, start: int = 1) -> Expr:
    """A literal of the type, whose numbers differ."""
    if type_.is_scalar:
        value = start % 2 if type_.dtype == "bool" else start
        return Const(float(value) if type_.is_float else value, type_.dtype)
    return Call("make", tuple(one(part, start + n) for n, part in enumerate(parts(type_))), type_)


def with_element(program: Program, type_: Type, prefix: str) -> tuple[Program, Element]:
    """The program with one more array, and an element of it."""
    taken = {array.name for array in program.arrays}
    name = next(name for n in itertools.count() if (name := f"{prefix}{n}") not in taken)
    array = Array(name, type_, 1, pattern=len(taken))
    return structs.replace(program, arrays=(*program.arrays, array)), Element(name, Const(0))


def simpler_values(program: Program, site: Site) -> Iterator[Program]:
    """The program with an expression replaced: by what it holds, a load, a literal or a name."""
    if not site.type or site.is_statement or site.is_written or isinstance(site.node, Helper):
        return
    inside = [s for s in sites(program) if s.path[: len(site.path)] == site.path and s is not site]
    for inner in sorted(inside, key=lambda s: len(s.path))[:8]:
        if inner.type == site.type and inner.path[-1] not in ("slot", "index"):
            yield replaced(program, site.path, inner.node)
    if is_storable(site.type) and not isinstance(site.node, Element | Const):
        wider, element = with_element(program, site.type, "a")
        yield replaced(wider, site.path, element)
    yield replaced(program, site.path, one(site.type))
    if site.path[-1] in ("slot", "index") or site.type.dtype == "bool":
        yield replaced(program, site.path, one(site.type, 0))
    if site.path[-1] == "stop":
        yield replaced(program, site.path, Const(2))
    if isinstance(site.node, Element):
        yield replaced(program, site.path, structs.replace(site.node, shared=False))


def simplify_expressions(program: Program) -> Iterator[Program]:
    for site in outermost_first(program):
        yield from simpler_values(program, site)


def store_earlier(program: Program) -> Iterator[Program]:
    """Has a statement store one of its operands, or a name, in place of what it did."""
    for site in outermost_first(program):
        if site.is_statement and (is_store(site.node) or site.node is site.around[-1].body[-1]):
            inside = (s for s in sites(program) if s.around[len(site.around) :][:1] == (site.node,))
            values = [(s.node, s.type) for s in inside if not s.is_statement]
            values += [item for item in site.scope.items() if item[0] not in (THREAD, RUN_TIME)][
                -2:
            ]
            for value, type_ in reversed(values):
                if type_ and is_storable(type_) and not isinstance(value, Const | Element):
                    wider, element = with_element(program, type_, "out")
                    yield replaced(wider, site.path, Assign(element, value))


def forward_names(program: Program) -> Iterator[Program]:
    """Puts a name's value in the place of its uses."""
    for site in sites(program):
        if isinstance(let := site.node, Let):
            owner = replaced(at(program, site.path[:2]), site.path[2:], [])
            if not any(_binds(node, let.name) for node in descendants(owner)):
                yield replaced(program, site.path[:2], substituted(owner, {let.name: let.value}))


def _binds(node: object, name: str) -> bool:
    match node:
        case Assign(place):
            return root(place) == name
        case Unpack(names):
            return name in names
    return isinstance(node, Let | For) and node.name == name
