"""What a program with tiles must keep to, for Warp to take it and give it one result."""

from collections import Counter
from collections.abc import Sequence

from strategies.case import require
from strategies.scalar.nodes import (
    Apply,
    Assign,
    Call,
    Const,
    Element,
    Helper,
    If,
    Kernel,
    Let,
    Part,
    Program,
    is_literal,
    root,
)
from strategies.scalar.ops.tiles import ATOMIC_DTYPES, SHAPES, VIEWS
from strategies.scalar.site import Site
from strategies.scalar.sites import sites
from strategies.scalar.tile_maps import (
    BLOCK_SIZES,
    is_each,
    is_mappable,
    is_per_thread,
    stays_in_registers,
)
from strategies.scalar.tree import descendants
from strategies.scalar.types import leaves

_MAX_MAP_OPERANDS = 7  # `tile_map` takes eight, and a helper may also need the block's index
_MAX_NUMBERS = 1024  # in a tile
_CHOICES = ("choose", "select")


def block_size(program: Program) -> int | None:
    """The number of threads that the program needs in a block, if it needs any one number."""
    sizes = {site.node.type.extents[-1] for site in sites(program) if is_per_thread(site.node)}
    require(len(sizes) < 2 and sizes <= set(BLOCK_SIZES), "no block has a thread for each element")
    return next(iter(sizes), None)


def check_tiles(program: Program) -> None:
    every = sites(program)
    for site in every:
        _check_place(site, program)
        if _op(site.node) == "map":
            _check_map(site, program)
    owners: list[Helper | Kernel] = [*program.helpers, *program.kernels]
    for owner in owners:
        own = [site for site in every if site.around and site.around[0] is owner]
        _check_storage(owner, own, program)
        if program.gradient:
            _check_gradients(own)
    _check_memory([site for site in every if isinstance(site.node, Element)], program)
    block_size(program)


def _op(node: object) -> str | None:
    return node.op if isinstance(node, Call) else None


def _is_tile(site: Site) -> bool:
    return site.type is not None and site.type.kind == "tile"


def _check_place(site: Site, program: Program) -> None:
    node, outer = site.node, site.around[-1] if site.around else None
    if site.type and _is_tile(site):
        is_known = site.type.extents in SHAPES and len(leaves(site.type)) <= _MAX_NUMBERS
        require(is_known, "a tile has an unknown shape, or is too large")
    if _op(node) in VIEWS:
        # The tile family draws views that have names, with their aliasing and their known bugs.
        is_operand = _op(outer) not in (None, *VIEWS, *_CHOICES)
        require(is_operand, "a view is only an operand of an op")
    if is_each(node):
        require("map" in map(_op, site.around), "`each` is outside a map")
        source = node.args[0].args[0] if _op(node.args[0]) in VIEWS else node.args[0]
        is_plain = isinstance(source, str) or (
            isinstance(source, Element) and not any(map(is_each, descendants(source)))
        )
        require(is_plain, "`each` takes a name or a load, or a view of one")
    if _op(node) == "cast":  # the scalar family draws internal-error-a9ec802f and -b10bb10f
        require({node.type.dtype, site.operands[0].dtype} != {"f16", "bool"}, "a known bug")
    if _op(node) == "fill":  # and internal-error-4ab9231b
        require(node.type.kind != "transform", "a known bug")
    if _op(node) == "load-past-edge":
        load = node.args[0]
        is_inside = isinstance(load, Element) and site.operands[0].extents[0] > 1
        require(is_inside and isinstance(load.slot, Const), "no load starts inside its array")
    if is_per_thread(node):
        is_row = node.op == "to-components" or len(node.type.extents) == 1
        require(is_row and isinstance(site.around[0], Kernel), "threads make no such tile here")
    if isinstance(node, Part) and site.is_written and _has_tile_root(site):
        # Every thread would add, and a field or a quaternion's component is no place in a tile.
        assign = next(x for x in reversed(site.around) if isinstance(x, Assign))
        is_place = site.operands[0].kind in ("tile", "vec", "mat")
        require(is_place and not assign.op, "only an element, row or component is assigned")
        is_apart = root(node) not in descendants(node.index)
        require(is_apart, "an index reads the tile after the barrier before its assignment")
        require(not program.gradient, "all threads would take an assigned element's gradient")


def _has_tile_root(site: Site) -> bool:
    start = root(site.node)
    return isinstance(start, str) and site.scope[start].kind == "tile"


def _check_map(map_: Site, program: Program) -> None:
    """Its body is a function of elements and of values that `tile_map` can pass to it."""
    depth, operands = len(map_.around), set[object]()
    for site in sites(program):
        is_inside = len(site.around) > depth and site.path[: len(map_.path)] == map_.path
        if not is_inside or any(map(is_each, site.around[depth:])):
            continue
        require(not _is_tile(site) and not isinstance(site.node, Element), "a map uses memory")
        if is_each(site.node):
            require(site.operands[0].extents == map_.node.type.extents, "a map mixes shapes")
            operands.add(site.node)
        elif isinstance(site.node, str):
            require(is_mappable(site.scope[site.node]), "a map is passed another kind of value")
            operands.add(site.node)
        elif isinstance(site.node, Apply):
            require(_is_pure(program.helper(site.node.helper), program), "a map uses memory")
    require(any(map(is_each, operands)), "a map reads no tile")
    require(len(operands) <= _MAX_MAP_OPERANDS, "a map has too many operands")


def _is_pure(helper: Helper, program: Program) -> bool:
    return not any(parameter.type.kind == "tile" for parameter in helper.parameters) and not any(
        isinstance(node, Element)
        or (isinstance(node, Call) and node.type.kind == "tile")
        or (isinstance(node, Apply) and not _is_pure(program.helper(node.helper), program))
        for node in descendants(helper)
    )


def _sharers(value: object) -> set[str]:
    """The names whose storage a value may be."""
    if isinstance(value, Call) and value.op in _CHOICES:
        return _sharers(value.args[1]) | _sharers(value.args[2])
    return {value} if isinstance(value, str) else set()


def _check_storage(owner: Helper | Kernel, own: Sequence[Site], program: Program) -> None:
    """Whether `b = a` copies a tile is not settled, and a function shares its caller's tiles."""
    shared, rebound, written = set[object](), set[object](), set[object]()
    for site in own:
        node = site.node
        if isinstance(node, Assign) and isinstance(root(node.place), str):
            (written if node.op or isinstance(node.place, Part) else rebound).add(root(node.place))
        is_bound = isinstance(node, Let) or (site.construct == "assign" and not node.op)
        if is_bound and _is_tile(site) and (names := _sharers(node.value)):
            shared |= {*names, node.name if isinstance(node, Let) else node.place}
        if isinstance(node, Apply):
            pairs = zip(node.args, program.helper(node.helper).parameters, strict=True)
            for arg in (arg for arg, parameter in pairs if parameter.ref):
                require(list(descendants(node)).count(arg) == 1, "a tile is passed twice")
                written.add(arg)
        is_early = site.construct == "return" and _is_tile(site)
        require(not is_early, "a function may return tiles in two kinds of storage")
    require(shared.isdisjoint(written), "a tile with two names is written in place")
    for parameter in owner.parameters if isinstance(owner, Helper) else ():
        if parameter.type.kind != "tile":
            require(not parameter.ref, "only a tile is passed by reference")
            continue
        name, is_returned = (
            parameter.name,
            parameter.name in _sharers(getattr(owner, "result", None)),
        )
        require(not is_returned and name not in shared | rebound, "a parameter has two names")
        require(parameter.ref or name not in written, "a write would reach the caller's tile")


def _check_gradients(own: Sequence[Site]) -> None:
    added = {s.node.place: s.path[3] for s in own if _is_sum_in_place(s)}
    for site in own:
        node = site.node
        if _op(node) == "map" and is_per_thread(node):  # `to-components` draws this one
            require(stays_in_registers(site), "it meets wrong-result-37d38bd1")
        if _op(node) == "tile-full":
            require(is_literal(node.args[0]), "`tile_full` has no gradient")
        if isinstance(node, str) and node in added and not site.is_written:
            is_later = site.path[2] == "result" or int(site.path[3]) > int(added[node])
            require(is_later, "a tile that an adjoint may need is overwritten")
        # The scalar and tile-gradient families draw these: wrong-result-82820d25 and -bb3fe500.
        is_merged = isinstance(node, Assign) and isinstance(node.place, str) and not node.op
        is_merged = is_merged and any(isinstance(outer, If) for outer in site.around)
        is_chosen = _is_tile(site) and (is_merged or _op(node) == "select")
        require(not is_chosen and _op(node) != "choose", "a choice meets a known bug")


def _is_sum_in_place(site: Site) -> bool:
    node = site.node
    return (
        isinstance(node, Assign) and _is_tile(site) and bool(node.op) and site.construct == "assign"
    )


def _check_memory(elements: Sequence[Site], program: Program) -> None:
    """A store has no barrier. So only a later kernel reads it, and no other overwrites a tile."""
    writes = [site for site in elements if site.is_written]
    last_writer = {site.node.array: site.path[1] for site in writes}
    for site in elements:
        if program.array(site.node.array).is_output:
            require(site.path[0] == "kernels", "a helper uses an output")
            is_final = int(last_writer.get(site.node.array, -1)) < int(site.path[1])
            require(site.is_written or is_final, "an output is read before its last write")
    for site in writes:
        store = site.around[-1]
        require(isinstance(store, Assign), "a part of an output's element is written")
        require(isinstance(site.node.slot, Const), "a store has no constant slot")
        if _is_tile(site) and store.op and site.type:
            is_atomic = store.op == "add" and ATOMIC_DTYPES.issuperset(leaves(site.type))
            require(is_atomic, "no atomic op on a tile does that")
    slots = Counter((site.node.array, site.node.slot.value) for site in writes if _is_tile(site))
    require(max(slots.values(), default=1) == 1, "two statements store to one tile")
