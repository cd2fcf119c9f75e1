"""The options of a Warp module that a scalar program can have, and what some of them ask of it."""

from strategies.case import require
from strategies.scalar.nodes import Assign, Const, Element, For, Kernel, Program
from strategies.scalar.site import Site
from strategies.scalar.sites import sites

KERNEL_OPTIONS = {
    "launch-bounds": "launch_bounds=(256, 2)",  # a launch's default block
    "few-registers": "cuda_max_registers=24",
    "no-grid-stride": "grid_stride=False",
}
# The backward pass leaves a record for each load that a thread runs.
_RECORDS = '"deterministic_max_records": 2**14'
DETERMINISTIC = {
    name: f'"deterministic": wp.DeterministicMode.{name.upper().replace("-", "_")}, {_RECORDS}'
    for name in ("run-to-run", "gpu-to-gpu")
}
MODULE_SETTINGS = {
    "lineinfo": '"lineinfo": True',
    "debug": '"mode": "debug"',
    "no-fuse-fp": '"fuse_fp": False',
    **DETERMINISTIC,
}
# These are flags of the whole process, so a module has a `close` that clears its own.
CONFIG_FLAGS = {
    "verified-access": "wp.config.verify_autograd_array_access",
    "component-overwrites": "wp.config.enable_vector_component_overwrites",
}


def check_options(program: Program) -> None:
    """Deterministic mode makes a sum to an element after the kernel, in an order of its own.

    So its array has nothing but sums, each of one term. Warp also refuses two kinds of
    atomic op on an array, a sum to part of an element, and one through a pointer or reversed view.
    """
    if DETERMINISTIC.keys().isdisjoint(program.options):
        return
    elements = [site for site in sites(program) if isinstance(site.node, Element)]
    for site in elements:
        require(site.node.form not in ("pointer", "reversed"), "deterministic mode lacks this view")
        if op := _update(site):
            is_whole = isinstance(site.around[-1], Assign)
            require(is_whole and op in ("add", "sub"), "deterministic mode only adds to elements")
            is_once = not any(isinstance(outer, For) for outer in site.around)
            is_alone = not any(other is not site and _overlap(site, other) for other in elements)
            is_direct = isinstance(site.around[0], Kernel)
            require(is_once and is_alone and is_direct, "a deferred sum could be told from others")


def _update(element: Site) -> str | None:
    """The op of the augmented assignment that writes it, if one does."""
    assigns = (outer for outer in element.around if isinstance(outer, Assign))
    return next(assigns).op if element.is_written else None


def _overlap(one: Site, other: Site) -> bool:
    """Whether the other uses the same array, in any way but to update another element."""
    slots = one.node.slot, other.node.slot
    is_apart = all(isinstance(slot, Const) for slot in slots) and slots[0].value != slots[1].value
    return one.node.array == other.node.array and not (is_apart and _update(other))
