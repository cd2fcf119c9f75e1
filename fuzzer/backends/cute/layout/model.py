"""Runs a case's steps on the model, and refuses those without a single defined result."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fuzzer.backends.cute.layout import algebra
from fuzzer.backends.cute.layout.modes import (
    Dynamic,
    Leaf,
    Mode,
    bounded,
    children,
    cosize,
    derived,
    group,
    is_static,
    is_tuple,
    leaves,
    numbers,
    opaque,
    size,
    table,
)
from fuzzer.backends.cute.layout.nodes import (
    LayoutCase,
    Op,
    Plain,
    RunTime,
    Step,
    Tree,
    check_format,
    parts,
)
from fuzzer.backends.cute.layout.operands import (
    atoms,
    constant,
    extent,
    items,
    layout,
    locate,
    number,
)
from fuzzer.backends.cute.layout.steps import RESHAPES, zipped_divide
from fuzzer.backends.cute.layout.views import DIVIDES, Swizzle, View, can_hold, can_probe
from strategies.case import require

# A coordinate is read as the digits of one number. A prime base keeps its modes from merging.
RADIX = 509
MAX_MEMORY = 2**18  # elements behind a tensor
BATCHES = 4096


def begin(start: Plain, identity: bool) -> View:
    mode = layout(start)
    if not identity:
        return View(mode)
    extents = [extent(item) for item in items(start.shape)]
    require(start == Plain(start.shape), "an identity tensor has no strides")
    require(len(extents) <= 3 and max(extents) < RADIX, "the coordinates do not fit one number")
    return View(group(Leaf(n, RADIX**at) for at, n in enumerate(extents)), kind="identity")


def advance(view: View, step: Step) -> View:
    require(view.accepts(step.op), f"{step.op} does not take this kind of layout")
    arity = (RESHAPES.get(step.op) or _MOVES[step.op])[0]
    require(len(step.args) == arity, f"{step.op} takes {arity} operands")
    _check_support(view, step)
    if step.op in _MOVES:
        result = _MOVES[step.op][1](view, *step.args)
    else:
        result = replace(view, mode=RESHAPES[step.op][1](view.mode, *step.args))
    if view.then is not None:
        result = _finish_composed(result, step)
    bounded(result.mode)
    lowest = result.offset + sum(min(0, (x.extent - 1) * x.stride) for x in leaves(result.mode))
    reach = lowest + cosize(result.mode)
    if result.then is not None or result.kind == "tensor":
        require(lowest >= 0 and reach <= MAX_MEMORY, "an offset is outside the memory")
    if result.then is not None and not isinstance(result.then, Swizzle):
        require(reach <= size(result.then), "an index is outside the domain")
    return result


def _is_wide(tree: Tree) -> bool:
    return isinstance(tree, RunTime) and tree.wide


def _check_support(view: View, step: Step) -> None:
    """Refuses a step that has a meaning, but that the DSL declines to compute.

    The DSL raises an error for each, except for 64-bit tilers, which its documentation rules out.
    """
    if step.op in DIVIDES or step.op == "composition":
        takes_integer = step.op in ("logical_divide", "composition")
        allowed = (tuple, Plain, int) if takes_integer else (tuple, Plain)
        require(isinstance(step.args[0], allowed), f"{step.op} takes no such tiler")
    if step.op == "slice" and view.kind == "layout" and isinstance(view.then, Swizzle):
        # On a tensor the same slice crashes (corpus entry crash-047c6d7f), and is drawn.
        require(is_static(*numbers(view.mode)), "the slice would be the DSL's error type")
    if step.op in DIVIDES | {"composition", "local_tile"}:
        require(not any(map(_is_wide, parts(step.args[0]))), "a tiler has 32 bits")
    if step.op in ("blocked_product", "raked_product"):
        # Each product refuses one order of a bare integer and a tuple of one.
        pair = view.mode, layout(step.args[0])
        rank = max(len(children(mode)) for mode in pair)
        require(rank > 1 or is_tuple(pair[0]) == is_tuple(pair[1]), "the nestings differ")
    if step.op.endswith("_product"):
        require(is_static(*numbers(view.mode)), f"{step.op} takes a static block")


def _finish_composed(view: View, step: Step) -> View:
    if step.op == "logical_product":
        require(not isinstance(step.args[0], tuple), "a product by mode takes a plain layout")
    if step.op != "recast_layout":
        return view
    require(isinstance(view.then, Swizzle) and view.offset == 0, "only a bare swizzle is recast")
    assert isinstance(view.then, Swizzle)
    new, old = (constant(bits).bit_length() for bits in step.args)
    require(view.then.base + old >= new, "the swizzle would split a wide element")
    return replace(view, then=view.then._replace(base=view.then.base + old - new))


def trace(case: LayoutCase) -> list[View]:
    """The views that a case passes through: the start, and the result of each step."""
    views = [begin(case.start, case.identity)]
    for step in case.steps:
        views.append(advance(views[-1], step))
    return views


def validate(case: LayoutCase) -> None:
    result = trace(check_format(case))[-1]
    require((case.on_host or 0) <= len(case.steps), "the host runs more steps than there are")
    require(can_hold(result, case.dtype), "the result has no elements of that dtype")
    for probe in case.probes:
        require(can_probe(result, probe), f"{probe} is not defined for the result")


def _moved(view: View, mode: Mode, offset: int) -> View:
    if isinstance(view.then, Swizzle):
        # The DSL may fold the swizzle into the strides, and split the leaves to do so.
        def blur(part: Mode) -> Mode:
            return opaque(*(Leaf(Dynamic(x.extent), Dynamic(x.stride)) for x in leaves(part)))

        mode = group(map(blur, children(mode))) if is_tuple(mode) else blur(mode)
    return replace(view, mode=mode, offset=derived(view.offset + offset, view.offset, offset))


def _slice(view: View, coordinate: Tree) -> View:
    kept, offset = locate(view.mode, items(coordinate))
    if view.kind == "layout":
        # Slicing a layout drops the offset, and it is not said how much of it a composed one keeps.
        require(view.then is None or offset == view.offset == 0, "the offset is not defined")
        offset = 0
    return _moved(view, group(kept), offset)


def _local_tile(view: View, tiler: Tree, coordinate: Tree, projection: Tree) -> View:
    tiles, places = items(tiler), items(coordinate)
    if projection is not None:
        keeps = items(projection)
        require(len(keeps) == len(tiles) == len(places), "the ranks differ")
        require(set(keeps) <= {1, None}, "a projection holds 1 and None")
        for unused in (x for x, keep in zip(tiles, keeps, strict=True) if not keep):
            extent(unused)
        for unused in (x for x, keep in zip(places, keeps, strict=True) if not keep):
            require(unused is None or number(unused) >= 0, "a coordinate is negative")
        tiles, places = (
            items(tuple(x for x, keep in zip(xs, keeps, strict=True) if keep))
            for xs in (tiles, places)
        )
    inside, rest = zipped_divide(view.mode, tiles)
    kept, offset = locate(rest, places)
    if len(children(rest)) == 1:
        kept = [opaque(part) for part in kept]
    return _moved(view, group([*children(algebra.spread(inside)), *kept]), offset)


def _local_partition(view: View, threads: Tree, thread: Tree) -> View:
    workers, index = layout(threads), number(thread)
    require(is_tuple(workers) and algebra.is_bijective(workers), "the threads are not a grid")
    require(is_static(*numbers(workers)) and 0 <= index < size(workers), "there is no such thread")
    require(not _is_wide(thread), "a thread index has 32 bits")
    inside, rest = zipped_divide(view.mode, tuple(map(size, children(workers))))
    _, offset = locate(inside, int(np.flatnonzero(table(workers) == index)[0]))
    return _moved(view, algebra.spread(rest), Dynamic(offset))


def _domain_offset(view: View, coordinate: Tree) -> View:
    require(None not in atoms(coordinate), "an offset has no open modes")
    return _moved(view, view.mode, locate(view.mode, coordinate)[1])


def _far_tensor(view: View, gap: Tree, batch: Tree, route: Tree) -> View:
    """One tensor of a batch that spans more than 32 bits. `route` says how it is picked."""
    require(_is_wide(gap) and 0 < number(gap) <= BATCHES, "the batch stride needs 64 bits")
    require(0 <= number(batch) < BATCHES and constant(route) in range(3), "there is no such batch")
    return replace(view, mode=group([view.mode]), kind="tensor")


def _swizzle(view: View, bits: Tree, base: Tree, shift: Tree, offset: Tree) -> View:
    swizzle = Swizzle(constant(bits), constant(base), constant(shift))
    require(
        0 <= swizzle.bits <= abs(swizzle.shift) and swizzle.base >= 0, "the swizzle's bits overlap"
    )
    require(swizzle.bits + swizzle.base + abs(swizzle.shift) <= 16, "the swizzle is too wide")
    return replace(view, then=swizzle, offset=number(offset))


_MOVES: dict[Op, tuple[int, Callable[..., View]]] = {
    "slice": (1, _slice),
    "local_tile": (3, _local_tile),
    "local_partition": (2, _local_partition),
    "domain_offset": (1, _domain_offset),
    "far_tensor": (3, _far_tensor),
    "swizzle": (4, _swizzle),
    "gather": (2, lambda view, then, at: replace(view, then=_gathered(then), offset=number(at))),
    "tensor": (0, lambda view: replace(view, kind="tensor")),
    "counting_tensor": (
        1,
        lambda view, at: replace(view, kind="counting_tensor", offset=number(at)),
    ),
}


def _gathered(tree: Tree) -> Mode:
    mode = layout(tree)
    is_forward = all(leaf.stride >= 0 for leaf in leaves(mode))
    require(is_forward and cosize(mode) <= MAX_MEMORY, "an offset is outside the memory")
    return mode
