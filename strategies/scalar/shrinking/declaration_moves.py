"""Moves on what a program declares: its launches, helpers, types and arrays."""

import itertools
from collections.abc import Iterator
from functools import partial
from typing import Any

from msgspec import structs

from strategies.scalar.nodes import (
    Apply,
    Assign,
    Call,
    Const,
    Element,
    Helper,
    Let,
    Part,
    Program,
    Unpack,
    position,
)
from strategies.scalar.site import Site
from strategies.scalar.sites import outermost_first, sites
from strategies.scalar.tidy import names_in
from strategies.scalar.tree import at, descendants, replaced, rewritten, substituted
from strategies.scalar.types import I32, RECORDS, Type


def drop_options(program: Program, spared: frozenset[str] = frozenset()) -> Iterator[Program]:
    """Keeps no option but the spared ones, and then one more."""
    for kept in (spared, *(spared | {option} for option in program.options)):
        yield structs.replace(program, options=tuple(x for x in program.options if x in kept))


def simplify_launches(program: Program) -> Iterator[Program]:
    change = partial(structs.replace, program)
    yield change(gradient=False)
    yield from (change(launches=(value,)) for value in (*program.launches, 1, 2))
    yield from (change(threads=threads) for threads in range(1, program.threads))
    if len(program.kernels) > 1:
        yield from (replaced(program, ("kernels", n), []) for n in range(len(program.kernels)))


def inlined(program: Program, site: Site) -> Iterator[Program]:
    """The program with a call replaced by its helper's statements and result."""
    helper, owner = program.helper(site.node.helper), site.around[0]
    taken = set(names_in(owner))
    free = (name for n in itertools.count() if (name := f"s{n}") not in taken)
    new = {name: next(free) for name in names_in(helper) if name[0] == "s" and name[1:].isdigit()}
    helper = substituted(helper, new)
    pairs = list(zip(helper.parameters, site.node.args, strict=True))
    block = [*(Let(parameter.name, arg) for parameter, arg in pairs), *helper.body]
    block += (Assign(arg, parameter.name) for parameter, arg in pairs if parameter.ref)
    if site.is_statement:
        yield replaced(program, site.path, block)
        return
    if not helper.body:
        values = {parameter.name: arg for parameter, arg in pairs}
        yield replaced(program, site.path, substituted(helper.result, values))
    holder = max(n for n, step in enumerate(site.path) if step in ("body", "otherwise", "result"))
    program = replaced(program, site.path, helper.result)
    if site.path[holder] == "result":
        yield replaced(program, (*site.path[:holder], "body"), (*owner.body, *block))
    else:
        path = site.path[: holder + 2]
        yield replaced(program, path, [*block, at(program, path)])


def simplify_helpers(program: Program) -> Iterator[Program]:
    for site in outermost_first(program):
        if isinstance(site.node, Apply):
            yield from inlined(program, site)
    for helper in program.helpers:
        for n in range(len(helper.parameters)):
            yield rewritten(program, partial(_without_parameter, helper.name, n))


def _without_parameter(name: str, n: int, node: Any) -> Any:
    if isinstance(node, Helper) and node.name == name:
        return replaced(node, ("parameters", n), [])
    is_call = isinstance(node, Apply) and node.helper == name
    return replaced(node, ("args", n), []) if is_call else node


def retyped(program: Program, dtype: str) -> Program:
    result = substituted(program, {dtype: "f32" if Type(dtype).is_float else I32.dtype})
    return rewritten(result, _without_needless_cast)


def _without_needless_cast(node: Any) -> Any:
    match node:
        case Call("cast", (Call(type=inner) as operand,), type_) if inner == type_:
            return operand
    return node


def simplify_types(program: Program) -> Iterator[Program]:
    every = sites(program)
    types = dict.fromkeys(site.type for site in every if site.type)
    for dtype in dict.fromkeys(t.dtype for t in types if t.dtype not in ("", "f32", "i32", "bool")):
        yield retyped(program, dtype)
    for type_ in (t for t in types if t.kind in RECORDS and len(t.fields) > 1):
        yield from (_without_field(program, type_, n) for n in range(len(type_.fields)))


def _without_field(program: Program, record: Type, n: int) -> Program:
    for site in sites(program):
        node = at(program, site.path)
        if site.type == record and isinstance(node, Unpack):
            node = replaced(node, ("names", n), [])
        elif site.type == record and isinstance(node, Call) and node.op == "make":
            node = replaced(node, ("args", n), [])
        elif isinstance(node, Part) and site.operands[0] == record and position(node.index) >= n:
            node = structs.replace(node, index=Const(max(position(node.index) - 1, 0)))
        program = replaced(program, site.path, node)
    smaller = replaced(record, ("fields", n), [])
    return rewritten(program, lambda x: smaller if x == record else x)


def narrow_arrays(program: Program) -> Iterator[Program]:
    """Cuts each array down to the slots that are used. That changes its data."""
    for n, array in enumerate(program.arrays):
        own = [x for x in descendants(program) if isinstance(x, Element) and x.array == array.name]
        if all(isinstance(element.slot, Const) for element in own):
            slots = list(dict.fromkeys(position(element.slot) for element in own))
            moved = rewritten(program, partial(_in_slots, array.name, slots))
            yield replaced(moved, ("arrays", n, "width"), len(slots))


def _in_slots(array: str, slots: list[int], node: Any) -> Any:
    if isinstance(node, Element) and node.array == array:
        return structs.replace(node, slot=Const(slots.index(position(node.slot))))
    return node
