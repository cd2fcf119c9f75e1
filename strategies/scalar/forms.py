"""Where each form applies. A form that is not listed applies to every use of its construct.

A backend offers the forms that it can spell. None changes what a program means.
"""

from collections.abc import Callable

from strategies.scalar.nodes import (
    Apply,
    Call,
    Const,
    Element,
    Exit,
    For,
    Helper,
    If,
    Kernel,
    Part,
    Program,
    Unpack,
    is_literal,
)
from strategies.scalar.ops.table import OPS
from strategies.scalar.site import Site
from strategies.scalar.sites import sites
from strategies.scalar.tile_maps import FORMS as TILE_FORMS
from strategies.scalar.tree import descendants
from strategies.scalar.types import BOOL, Type, widens

Applies = Callable[[Site, Program], object]

PYTHON_DTYPES = ("f32", "i32")  # what every DSL takes a Python number for
# Ops that Python cannot overload, so that a DSL must read the function's source.
_SYNTAX = (
    "not",
    "min",
    "max",
    "in",
    "tuple-eq",
    "tuple-lt",
    "tuple-ge",
    *(name for name, op in OPS.items() if op.is_lazy),
)
_LAST_STEPS = ("add", "sub", "mul")


def applies(name: str, site: Site, program: Program) -> bool:
    """Whether the site can take the form `construct/form`."""
    rule = _RULES.get(name) or _RULES.get(name[name.index("/") :])
    return not _is_literal_part(site) and (rule is None or bool(rule(site, program)))


def _is_literal_part(site: Site) -> bool:
    """Whether it is the index of a field, which is spelled as a name or must be a plain number."""
    return site.path[-1] == "index" and isinstance(site.node, Const)


def _type(site: Site) -> Type:
    assert site.type
    return site.type


def _has_one_constant(site: Site, _: Program) -> bool:
    constants = [arg for arg in site.node.args if isinstance(arg, Const)]
    is_plain = site.operands[0].is_scalar and site.operands[0].dtype in PYTHON_DTYPES
    return is_plain and len(constants) == 1


def _is_promoted(site: Site, program: Program) -> bool:
    """Whether one operand is widened within its kind, as a DSL with promotion would do itself."""
    args = site.node.args
    casts = [at for at, arg in enumerate(args) if isinstance(arg, Call) and arg.op == "cast"]
    if len(casts) != 1 or any(map(is_literal, args)):
        return False
    cast = _inner(site, program, "args", casts[0])
    return widens(cast.operands[0], _type(cast))


def _is_in_kernel(site: Site, _: Program) -> bool:
    return isinstance(site.around[0], Kernel)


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
    nodes = descendants(site.around[0])
    is_unpacked = any(isinstance(x, Unpack) and site.node.name in x.names for x in nodes)
    is_number = _type(site).is_scalar and site.type != BOOL
    return (
        _is_outermost(site) and is_number and not is_unpacked and "reused-name" not in site.features
    )


def is_straight(helper: Helper) -> bool:
    """Whether tracing alone can compile it."""
    return not any(
        isinstance(node, If | For) or (isinstance(node, Call) and node.op in _SYNTAX)
        for node in descendants(helper)
    )


def _calls(helper: Helper, program: Program) -> list[Site]:
    return [s for s in sites(program) if isinstance(s.node, Apply) and s.node.helper == helper.name]


def _is_local(site: Site, program: Program) -> bool:
    """Whether kernels alone call it, so that it can be defined inside them."""
    return all(_is_in_kernel(call, program) for call in _calls(site.node, program))


def _has_last_step(site: Site, _: Program) -> bool:
    """Whether its result ends in a step with a constant, which a decorator could take instead."""
    result = site.node.result
    if any(isinstance(node, Exit) and node.kind == "return" for node in descendants(site.node)):
        return False
    is_step = isinstance(result, Call) and result.op in _LAST_STEPS and not result.form
    return is_step and isinstance(result.args[1], Const) and not result.args[1].form


def default_of(helper: Helper, program: Program) -> Const | None:
    """A constant that some call passes last, to be that parameter's default."""
    lasts = (call.node.args[-1] for call in _calls(helper, program) if call.node.args)
    plain = (Const(last.value, last.dtype) for last in lasts if isinstance(last, Const))
    return next((last for last in plain if last.dtype in PYTHON_DTYPES), None)


def _takes_values(site: Site, _: Program) -> bool:
    return bool(site.operands) and "ref" not in site.features


def _calls_one_that_is(accepts: Callable[[str | None], bool]) -> Applies:
    return lambda site, program: site.operands and accepts(program.helper(site.node.helper).form)


def _has_constant_index(*kinds: str) -> Applies:
    return lambda site, _: site.operands[0].kind in kinds and isinstance(site.node.index, Const)


def _is_kind(*kinds: str) -> Applies:
    return lambda site, _: _type(site).kind in kinds


def _has_arrays(site: Site, _: Program) -> bool:
    return any(isinstance(node, Element) for node in descendants(site.node))


def _suits_numpy(site: Site, _: Program) -> bool:
    """Whether it is an operand that a NumPy scalar holds exactly. An index must be Python's own."""
    is_held = site.node.dtype in PYTHON_DTYPES and site.node.value % 0.5 == 0
    return is_held and site.path[-1] not in ("slot", "stop")


def _is_rolled(site: Site, _: Program) -> bool:
    return not site.node.unrolled


def _inner(outer: Site, program: Program, *steps: str | int) -> Site:
    return next(site for site in sites(program) if site.path == (*outer.path, *steps))


def _is_of_a_row(site: Site, program: Program) -> bool:
    base = _inner(site, program, "base")
    return isinstance(base.node, Part) and not base.node.form and base.operands[0].kind == "mat"


_RULES: dict[str, Applies] = {
    **TILE_FORMS,
    "/literal": _has_one_constant,
    "/promoted": _is_promoted,
    "const/enum": lambda site, _: _type(site).is_integer,
    "const/parameter": lambda site, program: (
        _is_in_kernel(site, program) and site.node.dtype in (*PYTHON_DTYPES, "bool")
    ),
    "part/attribute": _has_constant_index("vec", "quat"),
    "part/negative": _has_constant_index("vec", "mat", "quat", "transform", "tuple"),
    "unpack/direct": lambda site, _: getattr(site.node.value, "op", "") == "make",
    "part/property": lambda site, _: site.operands[0].kind == "struct" and not site.is_written,
    "add/native": lambda site, _: site.type == Type("f32"),
    "kernel/bundled": _has_arrays,
    "kernel/bundled-direct": _has_arrays,
    "kernel/generic": _has_arrays,
    "for/sequence": lambda site, _: site.node.unrolled and site.node.stop.value > site.node.start,
    "const/numpy": _suits_numpy,
    "print/formatted": _is_kind("scalar"),
    "helper/returned": _is_local,
    "part/pair": _is_of_a_row,
    "make/global": lambda site, _: (
        all(map(is_literal, site.node.args)) and _type(site).kind in ("vec", "mat", "quat")
    ),
    "make/generic": _is_kind("vec", "mat", "quat"),
    "make/keywords": _is_kind("struct"),
    "let/comprehension": lambda site, _: _type(site).kind == "tuple",
    "cast/method": lambda site, _: site.operands[0] != BOOL,  # which may be Python's own
    "cast/python": lambda site, _: _type(site).dtype in PYTHON_DTYPES,
    "let/parameter": _is_argument,
    "let/shared-struct": _is_cell,
    "let/register-tensor": _is_cell,
    "let/annotated": _is_kind("scalar"),
    "store/atomic": lambda site, _: (
        site.node.op == "add"
        and not isinstance(site.node.place, Part)
        and _type(site).dtype in PYTHON_DTYPES
    ),
    "if/static": lambda site, _: isinstance(site.node.condition, Const),
    "for/while": lambda site, _: not (site.node.unrolled or site.node.down),
    "for/reversed": lambda site, _: site.node.down and not site.node.unrolled,
    "for/unroll-hint": _is_rolled,
    "helper/plain": lambda site, _: is_straight(site.node),
    "helper/nested": _is_local,
    "helper/lambda": lambda site, program: (
        not site.node.body and is_straight(site.node) and _is_local(site, program)
    ),
    "helper/wrapped": _has_last_step,
    "helper/generic": _takes_values,
    "helper/overloaded": _takes_values,
    "helper/variadic": _takes_values,
    "helper/defaults": lambda site, program: default_of(site.node, program),
    "call/keywords": _calls_one_that_is(lambda form: form not in ("variadic", "generic")),
    "call/generic-keywords": _calls_one_that_is(lambda form: form == "generic"),
    "call/starred": _takes_values,
    "call/indirect": lambda site, program: (
        _takes_values(site, program) and site.type and not program.helper(site.node.helper).form
    ),
}
