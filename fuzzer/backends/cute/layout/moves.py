"""Candidates for a simpler layout case. Many are invalid, and the validator drops those."""

import contextlib
from collections.abc import Callable, Iterator
from typing import get_args

from msgspec.structs import replace

from fuzzer.backends.cute.layout import model
from fuzzer.backends.cute.layout.modes import children, leaves
from fuzzer.backends.cute.layout.modes import size as mode_size
from fuzzer.backends.cute.layout.nodes import (
    Element,
    LayoutCase,
    Plain,
    RunTime,
    Step,
    Tree,
    operands,
    parts,
    run_time_values,
)
from fuzzer.backends.cute.layout.operands import items, layout, spelled
from fuzzer.backends.cute.layout.views import WRAPPERS, can_hold, can_probe
from strategies.case import InvalidCase
from strategies.dtypes import DTYPES

Rewrite = Callable[[Tree], Iterator[Tree]]

# An operation that is made of others counts for more, so that a case shrinks to the part at fault.
_COST = {"local_tile": 3, "local_partition": 4, "tile_to_shape": 2, "tensor": 0.5}


def _oddities(case: LayoutCase) -> int:
    """The number of extents of 1, strides of 0 and empty swizzles.

    They make a report read like a corner case.
    """
    start = sum((x.extent == 1) + (x.stride == 0) for x in leaves(layout(case.start)))
    return start + sum(step.op == "swizzle" and step.args[0] == 0 for step in case.steps)


def size(case: LayoutCase) -> tuple[float, ...]:
    pieces = list(parts(operands(case)))
    hidden = run_time_values(case)
    values = [x.value for x in hidden] + [x for x in pieces if isinstance(x, int)]
    return (
        sum(_COST.get(step.op, 1) for step in case.steps) + case.identity,
        len(case.probes) + (case.on_host is not None),
        get_args(Element).index(case.dtype),
        sum(2 + (x.divisor > 1) + x.wide for x in hidden),
        sum(x.stride is None for x in pieces if isinstance(x, Plain)),
        len(pieces),
        _oddities(case),
        sum(abs(value) + (value < 0) for value in values),
        case.probes != ("index",),
    )


def _with_steps(case: LayoutCase, *steps: Step) -> LayoutCase:
    """The case with these steps, and without the probes that the new result does not have."""
    on_host = None if case.on_host is None else min(case.on_host, len(steps))
    case = replace(case, steps=steps, on_host=on_host)
    with contextlib.suppress(InvalidCase):
        result = model.trace(case)[-1]
        probes = tuple(probe for probe in case.probes if can_probe(result, probe))
        dtype = case.dtype if can_hold(result, case.dtype) else "i32"
        return replace(case, probes=probes or ("index",), dtype=dtype)
    return case


def drop_steps(case: LayoutCase) -> Iterator[LayoutCase]:
    for end in range(len(case.steps)):
        yield _with_steps(case, *case.steps[:end])
    for at in range(len(case.steps) - 1):
        yield _with_steps(case, *case.steps[:at], *case.steps[at + 1 :])


def read_earlier(case: LayoutCase) -> Iterator[LayoutCase]:
    """The case with a probe in place of its last step.

    A step may only stumble over a broken layout, as some probe would.
    """
    shorter = _with_steps(case, *case.steps[:-1])
    for probe in ("idx2crd", "size"):
        yield replace(shorter, probes=(probe,))


def simplify_reading(case: LayoutCase) -> Iterator[LayoutCase]:
    for probe in ("index", *case.probes):
        yield replace(case, probes=(probe,))
    yield replace(case, on_host=None)
    yield replace(case, dtype="i32")
    if DTYPES[case.dtype].is_unsigned:
        yield replace(case, dtype="u32")
    yield _with_steps(replace(case, identity=False), Step("tensor"), *case.steps)
    yield replace(case, identity=False)
    near = (Step("tensor") if step.op == "far_tensor" else step for step in case.steps)
    yield _with_steps(case, *near)


def fold_steps(case: LayoutCase) -> Iterator[LayoutCase]:
    """The cases that start from a literal for what the first steps compute."""
    for done, view in reversed(list(enumerate(model.trace(case)))[1:]):
        wrappers = [step for step in case.steps[:done] if step.op in WRAPPERS]
        folded = replace(case, start=spelled(view.mode), identity=False)
        yield _with_steps(folded, *wrappers, *case.steps[done:])


def split_steps(case: LayoutCase) -> Iterator[LayoutCase]:
    """Writes a step that tiles and picks as a divide and a slice."""
    for at, step in enumerate(case.steps):
        if step.op == "local_tile":
            tiler, place, keeps = step.args
            if isinstance(keeps, tuple) and isinstance(tiler, tuple) and isinstance(place, tuple):
                tiler, place = (
                    tuple(x for x, keep in zip(xs, keeps, strict=True) if keep)
                    for xs in (tiler, place)
                )
            picks: list[Tree] = [((None,) * len(items(tiler)), place)]
        elif step.op == "local_partition":
            tiler = tuple(map(mode_size, children(layout(step.args[0]))))
            thread = step.args[1]
            picks = [(thread, None), (RunTime(thread) if isinstance(thread, int) else thread, None)]
        else:
            continue
        for pick in picks:
            pair = Step("zipped_divide", (tiler,)), Step("slice", (pick,))
            yield _with_steps(case, *case.steps[:at], *pair, *case.steps[at + 1 :])


def _anywhere(tree: Tree, rewrite: Rewrite) -> Iterator[Tree]:
    yield from rewrite(tree)
    if isinstance(tree, tuple):
        for at, item in enumerate(tree):
            yield from ((*tree[:at], new, *tree[at + 1 :]) for new in _anywhere(item, rewrite))
    elif isinstance(tree, Plain):
        yield from (replace(tree, shape=new) for new in _anywhere(tree.shape, rewrite))
        yield from (replace(tree, stride=new) for new in _anywhere(tree.stride, rewrite))


def with_args(case: LayoutCase, at: int, args: tuple[Tree, ...]) -> LayoutCase:
    step = Step(case.steps[at].op, args)
    return replace(case, steps=(*case.steps[:at], step, *case.steps[at + 1 :]))


def _in_operands(rewrite: Rewrite) -> Callable[[LayoutCase], Iterator[LayoutCase]]:
    def move(case: LayoutCase) -> Iterator[LayoutCase]:
        for start in _anywhere(case.start, rewrite):
            if isinstance(start, Plain):
                yield replace(case, start=start)
        for at, step in enumerate(case.steps):
            for args in _anywhere(step.args, rewrite):
                if isinstance(args, tuple):
                    yield with_args(case, at, args)

    return move


def _everywhere(tree: Tree, change: Callable[[Tree], Tree]) -> Tree:
    if isinstance(tree, Plain):
        return Plain(_everywhere(tree.shape, change), _everywhere(tree.stride, change), tree.order)
    if isinstance(tree, tuple):
        return tuple(_everywhere(item, change) for item in tree)
    return change(tree)


def _with_numbers(case: LayoutCase, change: Callable[[Tree], Tree]) -> LayoutCase:
    start = _everywhere(case.start, change)
    assert isinstance(start, Plain)
    steps = (Step(x.op, tuple(_everywhere(arg, change) for arg in x.args)) for x in case.steps)
    return replace(case, start=start, steps=tuple(steps))


def with_constants(case: LayoutCase, kept: RunTime | None = None) -> LayoutCase:
    """The case with every run-time number but `kept` made a constant."""

    def reveal(tree: Tree) -> Tree:
        if not isinstance(tree, RunTime):
            return tree
        return RunTime(tree.value) if tree is kept else tree.value

    return _with_numbers(case, reveal)


def change_many(case: LayoutCase) -> Iterator[LayoutCase]:
    """The cases that differ from this one in many numbers at once.

    A candidate that still crashes costs a worker, so few large cuts beat many small ones.
    """
    for kept in (None, *run_time_values(case)):
        yield with_constants(case, kept)
    for limit in (2, 4):

        def cap(tree: Tree, limit: int = limit) -> Tree:
            if isinstance(tree, RunTime):
                return RunTime(min(tree.value, limit), wide=tree.wide)
            return min(tree, limit) if isinstance(tree, int) else tree

        yield _with_numbers(case, cap)


def _reveal(tree: Tree) -> Iterator[Tree]:
    if isinstance(tree, RunTime):
        yield from (tree.value, replace(tree, divisor=1), replace(tree, wide=False))
    elif isinstance(tree, Plain) and tree.stride is None:
        yield spelled(layout(tree))


def _cuts(tree: Tree) -> Iterator[Tree]:
    """Each way to lose one mode or one pair of parentheses. Alike trees give alike cuts."""
    if isinstance(tree, tuple):
        for at, item in enumerate(tree):
            yield (*tree[:at], *tree[at + 1 :]) if len(tree) > 1 else item
            yield from ((*tree[:at], new, *tree[at + 1 :]) for new in _cuts(item))


def _cut(tree: Tree) -> Iterator[Tree]:
    if isinstance(tree, Plain):
        yield tree.shape
        yield from map(Plain, _cuts(tree.shape), _cuts(tree.stride))
    elif isinstance(tree, tuple):
        yield from (*_cuts(tree), None, 0)


def drop_modes(case: LayoutCase) -> Iterator[LayoutCase]:
    """Takes a mode from the start, and from each operand that has an entry for it."""
    mode = layout(case.start)
    rank = len(children(mode))
    for at in range(rank if rank > 1 else 0):

        def cut(tree: Tree, at: int = at) -> Tree:
            if isinstance(tree, Plain):
                return Plain(cut(tree.shape), cut(tree.stride), cut(tree.order))
            fits = isinstance(tree, tuple) and len(tree) == rank
            return (*tree[:at], *tree[at + 1 :]) if isinstance(tree, tuple) and fits else tree

        start = cut(case.start)
        assert isinstance(start, Plain)
        steps = (Step(step.op, tuple(map(cut, step.args))) for step in case.steps)
        yield _with_steps(replace(case, start=start), *steps)


def _lower(tree: Tree) -> Iterator[Tree]:
    if isinstance(tree, RunTime):
        yield from (replace(tree, value=x) for x in _lower(tree.value) if isinstance(x, int))
    elif isinstance(tree, int):
        smaller = (0, 1, 2, abs(tree), tree // 4, tree // 2, tree // 3, *[tree - 1] * (tree < 8))
        yield from dict.fromkeys(x for x in smaller if 0 <= x < abs(tree) + (tree < 0))
        if tree in (0, 1):
            yield tree + 1


MOVES = (
    drop_steps,
    read_earlier,
    simplify_reading,
    split_steps,
    fold_steps,
    change_many,
    _in_operands(_reveal),
    drop_modes,
    _in_operands(_cut),
    _in_operands(_lower),
)
