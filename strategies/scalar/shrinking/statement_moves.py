"""Moves that delete statements, flatten them or drop their forms."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from msgspec import structs

from strategies.scalar.nodes import (
    Apply,
    Assign,
    Call,
    Const,
    Element,
    Exit,
    For,
    If,
    Kernel,
    Let,
    Part,
    Program,
    Unpack,
    root,
)
from strategies.scalar.site import Site
from strategies.scalar.sites import outermost_first, sites
from strategies.scalar.tidy import names_in
from strategies.scalar.tree import at, descendants, replaced, rewritten, substituted

_BISECTIONS = 4


def is_store(node: object) -> bool:
    return isinstance(node, Assign) and isinstance(root(node.place), Element)


def _without_dead_names(program: Program, is_kept: Callable[[Any], bool]) -> Program:
    """The program without the statements of its kernels that no kept one depends on."""
    kernels = []
    for kernel in program.kernels:
        needed, body = set[str](), list[Any]()
        for statement in reversed(kernel.body):
            names = set(names_in(statement))
            bound = {root(x.place) for x in descendants(statement) if isinstance(x, Assign)}
            bound |= {statement.name} if isinstance(statement, Let) else set()
            bound |= {n for x in descendants(statement) if isinstance(x, Unpack) for n in x.names}
            bound |= names if isinstance(statement, Apply) else set()
            if is_kept(statement) or not needed.isdisjoint(bound):
                needed |= names
                body.insert(0, statement)
        kernels += [structs.replace(kernel, body=tuple(body))] * bool(body)
    return structs.replace(program, kernels=tuple(kernels) or program.kernels)


def _stores(program: Program) -> list[Site]:
    return [s for s in sites(program) if is_store(s.node) and isinstance(s.around[-1], Kernel)]


def _without_stores(
    program: Program, stores: list[Site], is_kept: Callable[[Any], bool] = is_store
) -> Program:
    for site in reversed(stores):
        program = replaced(program, site.path, [])
    return _without_dead_names(program, is_kept)


def storing_only(program: Program, output: str, slot: int) -> Program:
    """Drops the kernels' stores that cannot reach this slot, with what only they needed."""
    nodes = list(descendants(program))
    places = {id(root(node.place)) for node in nodes if is_store(node)}
    loads = (node for node in nodes if isinstance(node, Element) and id(node) not in places)
    needed = [Element(output, Const(slot)), *loads]

    def is_needed(node: Any) -> bool:
        """Whether it holds a store to the slot or to an element that is loaded, calls included."""
        return any(
            is_needed(program.helper(x.helper))
            if isinstance(x, Apply)
            else is_store(x) and any(_may_alias(root(x.place), other) for other in needed)
            for x in descendants(node)
        )

    others = [store for store in _stores(program) if not is_needed(store.node)]
    return _without_stores(program, others, is_needed)


def _may_alias(first: Any, second: Element) -> bool:
    a, b = first.slot, second.slot
    differ = isinstance(a, Const) and isinstance(b, Const) and a.value != b.value
    return first.array == second.array and not differ


def halve_stores(program: Program) -> Iterator[Program]:
    """Drops half of the kernels' stores, with what only they needed. That bisects the stores."""
    stores = _stores(program)
    middle = len(stores) // 2
    halves = [_without_stores(program, dropped) for dropped in (stores[:middle], stores[middle:])]
    # The shrinker goes on from the candidate that succeeded, so each half comes up again.
    yield from halves * _BISECTIONS


def delete_statements(program: Program) -> Iterator[Program]:
    statements = [site for site in outermost_first(program) if site.is_statement]
    for path in dict.fromkeys(site.path[:-1] for site in statements):
        block = at(program, path)
        if len(block) > 3:
            for part in (block[: len(block) // 2], block[len(block) // 2 :], block[-2:]):
                yield replaced(program, path, part)
    yield from (replaced(program, site.path, []) for site in statements)


def drop_forms(program: Program) -> Iterator[Program]:
    yield rewritten(program, lambda x: _plain(x) if hasattr(x, "form") else x)
    for site in sites(program):
        if getattr(site.node, "form", None):
            yield replaced(program, site.path, _plain(site.node))


def _plain(node: Any) -> Any:
    return structs.replace(node, form=None)


def simpler_statements(site: Site) -> Iterator[list[Any]]:
    """What could stand for a statement, keeping as much of it as it can."""
    change = partial(structs.replace, node := site.node)
    match node:
        case If(_, body, otherwise):
            yield [change(otherwise=())]
            for block in filter(None, (body, otherwise)):
                yield [statement for statement in block if not isinstance(statement, Exit)]
        case For(name, _, body):
            yield [change(start=0, step=1, down=False, form=None)]
            yield [change(unrolled=False)]
            for index in (0, 1):
                yield list(substituted(body, {name: Const(index)}))
        case Assign(op=op) if op:
            yield [change(op=None, form=None)]
        case Unpack(names, Call("make", args)):
            pairs = zip(names, args, strict=True)
            yield [(Assign if name in site.scope else Let)(name, arg) for name, arg in pairs]
        case Unpack(names, value):
            picks = ((name, Part(value, Const(n))) for n, name in enumerate(names))
            yield [(Assign if name in site.scope else Let)(name, part) for name, part in picks]


def flatten(program: Program) -> Iterator[Program]:
    for site in outermost_first(program):
        for block in simpler_statements(site) if site.is_statement else ():
            yield replaced(program, site.path, block)
