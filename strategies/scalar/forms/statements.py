"""Where the forms of statements apply."""

from strategies.scalar.forms.rule import (
    PYTHON_DTYPES,
    Applies,
    inner,
    is_kind,
    is_straight,
    type_at,
)
from strategies.scalar.nodes import Const, Element, Exit, Kernel, Let, Program, Unpack, is_literal
from strategies.scalar.site import Site
from strategies.scalar.sites import bindings, carried, sites
from strategies.scalar.tree import descendants
from strategies.scalar.types import ALGEBRAIC, BOOL, widens


def _is_outermost(site: Site) -> bool:
    return len(site.around) == 1 and isinstance(site.around[0], Kernel)


def _is_argument(site: Site, program: Program) -> bool:
    """Whether the name could be a parameter of the kernel: its one definition is a literal."""
    own = [s for s in sites(program) if s.around and s.around[0] is site.around[0]]
    is_reused = any(
        "reused-name" in s.features and site.node.name in descendants(s.node) for s in own
    )
    has_tuple = "tuple" in site.features
    return _is_outermost(site) and is_literal(site.node.value) and not (is_reused or has_tuple)


def _is_cell(site: Site, program: Program) -> bool:
    """Whether the name could live in memory, where `a, b = ...` could not bind it."""
    is_number = type_at(site).is_scalar and site.type != BOOL
    if not (_is_outermost(site) and is_number) or "reused-name" in site.features:
        return False
    nodes = descendants(site.around[0])
    return not any(isinstance(x, Unpack) and site.node.name in x.names for x in nodes)


def _is_rolled(site: Site, _: Program) -> bool:
    return not site.node.unrolled


def _has_trips(site: Site, _: Program) -> bool:
    return bool(site.node.unrolled and site.node.stop.value > site.node.start)


def _runs_through(site: Site, program: Program) -> bool:
    """Whether it is unrolled, and no trip of it ends early."""
    has_exit = any(isinstance(node, Exit) for node in descendants(site.node))
    return _has_trips(site, program) and not has_exit


def _is_generated(site: Site, program: Program) -> bool:
    """Whether it can be built by hand: it counts up, does not branch, and carries plain numbers."""
    loop, lets = site.node, (x for x in descendants(site.around[0]) if isinstance(x, Let))
    if loop.unrolled or loop.down or not is_straight(loop.body):
        return False
    # Its names outlive it in Python, and a later loop or branch would carry their dead values.
    if any("reused-name" in s.features for s in sites(program) if site.around[0] in s.around[:1]):
        return False
    held = {let.name for let in lets if let.form in _CONTAINERS}
    return all(
        site.scope[x].is_scalar and x not in held for x in carried(loop, site.scope, program)
    )


def _is_known(site: Site, _: Program) -> bool:
    return isinstance(site.node.condition, Const)


def _is_atomic(*ops: str | None) -> Applies:
    def rule(site: Site, _: Program) -> bool:
        is_whole = isinstance(site.node.place, Element)
        return is_whole and site.node.op in ops and type_at(site).dtype in PYTHON_DTYPES

    return rule


def _is_widened(site: Site, program: Program) -> bool:
    """Whether it stores a cast that a DSL with promotion would make itself."""
    value = inner(site, program, "value")
    is_cast = value.construct == "cast" and not site.node.op
    return is_cast and widens(value.operands[0], type_at(site))


def _is_made(site: Site, _: Program) -> bool:
    return getattr(site.node.value, "op", "") == "make"


def _binds_once(site: Site, program: Program) -> bool:
    """Whether it is the only statement that gives its names a value."""
    bound = list(bindings(site.around[0], program))
    is_new = all(name not in site.scope and bound.count(name) == 1 for name in site.node.names)
    return is_new and _is_made(site, program)


_FORMATS = ("formatted", "specified", "printf", "several")
_CONTAINERS = ("list", "dict", "namespace")
_CELLS = ("shared-struct", "shared-union", "shared-nested", "register-tensor", "fixed-array")

RULES: dict[str, Applies] = {
    **{f"let/{form}": _is_cell for form in (*_CELLS, *_CONTAINERS)},
    "let/parameter": _is_argument,
    "let/comprehension": is_kind("tuple"),
    "let/filtered": is_kind("tuple"),
    "let/constructed": is_kind(*ALGEBRAIC),
    **{f"let/{form}": is_kind("scalar") for form in ("annotated", "checked")},
    # A truth value may be Python's own, which has no dtype.
    "let/asserted": lambda site, _: type_at(site).is_scalar and site.type != BOOL,
    "unpack/direct": _is_made,
    "unpack/fresh": _binds_once,
    "store/atomic": _is_atomic("add", "and", "or", "xor"),
    "store/exchange": _is_atomic(None),
    "store/promoted": _is_widened,
    "store/literal": lambda site, program: (
        _is_atomic(None)(site, program) and isinstance(site.node.value, Const)
    ),
    **{f"if/{form}": _is_known for form in ("static", "by-name", "by-enum", "by-dtype", "by-none")},
    "for/sequence": _has_trips,
    "for/enumerated": _has_trips,
    "for/static-while": _has_trips,
    "for/while": lambda site, _: not (site.node.unrolled or site.node.down),
    "for/walrus": lambda site, _: not (site.node.unrolled or site.node.down),
    "for/predefined": _is_rolled,
    "for/tabulated": _runs_through,
    "for/reversed": lambda site, _: site.node.down and not site.node.unrolled,
    "for/unroll-hint": _is_rolled,
    "for/aliased": _is_rolled,
    "for/unroll-full": lambda site, _: not site.node.unrolled and isinstance(site.node.stop, Const),
    "for/generated": _is_generated,
    "for/while-generated": _is_generated,
    "print/own-text": is_kind("struct"),
    **{f"print/{form}": is_kind("scalar") for form in _FORMATS},
}
