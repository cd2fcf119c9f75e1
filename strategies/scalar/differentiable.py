"""The limits that Warp's documentation sets on a kernel whose gradient is taken.

They are those of its page on differentiability, under "Limitations and Workarounds". The backward
pass runs the kernel again to get its values, but skips rolled loops and cannot undo a write.
"""

from collections.abc import Sequence

from strategies.case import require
from strategies.scalar.nodes import (
    Assign,
    Call,
    Element,
    Exit,
    For,
    Helper,
    Let,
    Part,
    Program,
    Unpack,
    root,
)
from strategies.scalar.ops.table import OPS
from strategies.scalar.site import Site
from strategies.scalar.sites import sites
from strategies.scalar.tree import at, descendants

# None of these has an adjoint, but for `print`, which would print twice. Nor has a function
# that calls `wp.grad`, as Warp warns.
FORWARD_ONLY = frozenset(
    {
        *("break", "continue", "return-from-loop", "for/while", "ref", "print", "tuple-value"),
        *("let/fixed-array", "element/pointer", "store/exchange", "slope"),
        *(name for name, op in OPS.items() if not op.is_differentiable),
    }
)
_SUMS = ("add", "sub")
_LINEAR = (*_SUMS, "neg", "make")


def check_differentiable(program: Program) -> None:
    owners: dict[tuple[object, ...], list[Site]] = {}
    for site in sites(program):
        require(FORWARD_ONLY.isdisjoint(site.features), f"{site.construct} has no gradient here")
        owners.setdefault(site.path[:2], []).append(site)
        if isinstance(site.node, Assign):
            require(site.node.op in (None, *_SUMS), "only `+=` and `-=` have gradients")
            if isinstance(site.node.place, Part) and site.construct == "assign":
                _check_built_at_once(program, site)
    for own in owners.values():
        _check_loops(own)
    _check_arrays(program)


def _check_built_at_once(program: Program, site: Site) -> None:
    """A part is assigned once, and then only added to, before anything reads the aggregate."""
    block, place = at(program, site.path[:-1]), site.node.place
    require(isinstance(place.base, str), "only a part of a name is assigned")
    require(place.base not in descendants(site.node.value), "an aggregate is read as it is built")
    for earlier in reversed(block[: int(site.path[-1])]):
        if isinstance(earlier, Let) and earlier.name == place.base:
            is_zero = isinstance(earlier.value, Call) and earlier.value.op == "zero"
            require(is_zero and not earlier.form, "a part is assigned twice")
            return
        is_part = isinstance(earlier, Assign) and isinstance(earlier.place, Part)
        require(is_part and earlier.place.base == place.base, "an aggregate is changed later")
        indices = {getattr(part.index, "value", None) for part in (place, earlier.place)}
        is_apart = len(indices - {None}) == 2
        require(site.node.op or is_apart, "a part is assigned twice")
    require(False, "an aggregate is changed in another block")


def _check_loops(own: Sequence[Site]) -> None:
    """A rolled loop only adds to the names that it carries, and no slope depends on those."""
    scopes = {id(site.node): site.scope for site in own if isinstance(site.node, For)}
    carried = set[str]()
    for site in own:
        node = site.node
        rolled = [x for x in site.around if isinstance(x, For) and not x.unrolled]
        if rolled and isinstance(node, Assign | Unpack):
            names = node.names if isinstance(node, Unpack) else [root(node.place)]
            outer = {name for name in names if isinstance(name, str)} & {*scopes[id(rolled[-1])]}
            require(not outer or _is_sum(node), "a rolled loop may only add to a name")
            carried |= outer
    for site in own:
        if isinstance(site.node, str) and site.node in carried and not site.is_written:
            require(_is_linear(site, carried), "a slope depends on what a rolled loop carried")


def _is_sum(node: object) -> bool:
    return isinstance(node, Assign) and node.op in _SUMS and isinstance(node.place, str)


def _is_linear(site: Site, carried: set[str]) -> bool:
    """Whether the name goes straight into a store, a result or another carried sum."""
    if "index" in site.path:
        return False
    for outer in reversed(site.around):
        if isinstance(outer, Assign):
            is_store = isinstance(root(outer.place), Element)
            return is_store or (_is_sum(outer) and outer.place in carried - {site.node})
        if not (isinstance(outer, Part) or (isinstance(outer, Call) and outer.op in _LINEAR)):
            return isinstance(outer, Helper | Exit)
    return False


def _check_arrays(program: Program) -> None:
    """Only a kernel after an output's last writer reads it. A helper runs twice, so uses none."""
    elements = [site for site in sites(program) if isinstance(site.node, Element)]
    last_writer = {site.node.array: site.path[1] for site in elements if site.is_written}
    for site in elements:
        if program.array(site.node.array).is_output:
            require(site.path[0] == "kernels", "a helper uses an output")
            is_final = int(last_writer.get(site.node.array, -1)) < int(site.path[1])
            require(site.is_written or is_final, "an output is read before its last write")
