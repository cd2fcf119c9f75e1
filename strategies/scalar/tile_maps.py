"""The ways in which a `map` can be written, and where each form of a use of tiles applies."""

from collections.abc import Callable

from strategies.scalar.nodes import Assign, Call, Element, Expr, Kernel, Let, Program
from strategies.scalar.site import Site
from strategies.scalar.tree import descendants
from strategies.scalar.types import BOOL, Type

BLOCK_SIZES = (4, 64)  # of a kernel that makes a tile from its threads' values
OPERATORS = {"scale": "*", "mul": "*", "scale-down": "/", "div": "/"}


def is_each(node: object) -> bool:
    return isinstance(node, Call) and node.op == "each"


def is_uniform(expr: Expr) -> bool:
    """Whether a part of a map has one value for all its elements."""
    return not any(map(is_each, descendants(expr)))


def is_mappable(type_: Type) -> bool:
    """Whether `tile_map` gives elements of this type, and takes such a value beside its tiles."""
    return type_.kind in ("scalar", "vec", "mat", "struct") and type_ != BOOL


def fits_a_block(type_: Type) -> bool:
    return len(type_.extents) == 1 and type_.extents[0] in BLOCK_SIZES


def is_per_thread(node: object) -> bool:
    """Whether it gives each thread one position of the tile's last axis."""
    if isinstance(node, Call) and node.op == "map":
        return node.form == "threads" or not is_mappable(node.type.fields[0])
    return isinstance(node, Call) and node.op in ("to-components", "from-components")


def _is_tile(site: Site, _: Program) -> bool:
    return site.type is not None and site.type.kind == "tile"


def _is_load(site: Site, program: Program) -> bool:
    is_shifted = getattr(site.around[-1], "op", None) == "load-past-edge"
    return _is_tile(site, program) and not (site.is_written or is_shifted)


def _is_axpy(site: Site, program: Program) -> bool:
    """Whether it adds to a tile. On 16-bit integers that meets internal-error-d9125c86."""
    element = site.type.fields[0] if site.type and site.type.extents else BOOL
    is_taken = element.kind != "quat" and element.dtype in ("f32", "f64", "i32")
    return bool(site.node.op) and is_taken and not program.gradient


def _maps(site: Site) -> bool:
    return not is_per_thread(Call("map", (), site.node.type))


def stays_in_registers(site: Site) -> bool:
    """Whether nothing moves the tile to shared memory. A name may get a copy of it."""
    outer = site.around[-1]
    if isinstance(outer, Assign):
        return isinstance(outer.place, Element)
    return isinstance(outer, Let) or getattr(outer, "op", "") in ("add", "sub", "neg", "tile-sum")


def _suits_threads(site: Site, program: Program) -> bool:
    is_sound = not program.gradient or stays_in_registers(site)
    is_in_kernel = isinstance(site.around[0], Kernel)
    return _maps(site) and fits_a_block(site.node.type) and is_in_kernel and is_sound


def _is_operator(site: Site, _: Program) -> bool:
    """Whether it multiplies or divides whole tiles, or a tile and one value."""
    body = site.node.args[0]
    if not (_maps(site) and isinstance(body, Call) and body.op in OPERATORS):
        return False
    return all(is_each(arg) or is_uniform(arg) for arg in body.args)


FORMS: dict[str, Callable[[Site, Program], object]] = {
    "map/function": lambda site, _: _maps(site),
    "map/operator": _is_operator,
    "map/reflected": lambda site, program: (
        _is_operator(site, program) and OPERATORS[site.node.args[0].op] == "*"
    ),
    "map/threads": _suits_threads,
    **dict.fromkeys(("element/shared", "element/indexed", "element/unchecked"), _is_load),
    **dict.fromkeys(("store/indexed", "let/assigned"), _is_tile),
    "assign/axpy": _is_axpy,
    "zero/shared": _is_tile,
    "part/extracted": lambda site, _: site.operands[0].kind == "tile" and not site.is_written,
    "call/direct": lambda site, _: any(type_.kind == "tile" for type_ in site.operands),
    "tile-sum/reduced": lambda site, program: not (program.gradient or site.node.type.fields),
    "tile-full/from-thread": lambda site, _: is_mappable(site.operands[0]),
}
