"""Where the forms of helpers, calls and kernels apply."""

from collections.abc import Callable

from strategies.scalar.forms.rule import (
    PYTHON_DTYPES,
    Applies,
    is_in_kernel,
    is_straight,
)
from strategies.scalar.helpers import is_pure
from strategies.scalar.nodes import (
    Apply,
    Call,
    Const,
    Element,
    Exit,
    Helper,
    Program,
)
from strategies.scalar.site import Site
from strategies.scalar.sites import sites
from strategies.scalar.tree import descendants

BY_KEYWORD = ("keyword-only", "kwargs")  # the forms of helpers that take no positional argument
_BY_POSITION = ("variadic", "generic", "positional-only")
_LAST_STEPS = ("add", "sub", "mul")


def _calls(helper: Helper, program: Program) -> list[Site]:
    return [s for s in sites(program) if isinstance(s.node, Apply) and s.node.helper == helper.name]


def _is_local(site: Site, program: Program) -> bool:
    """Whether kernels alone call it, so that it can be defined inside them."""
    return all(is_in_kernel(call, program) for call in _calls(site.node, program))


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


def _has_arrays(site: Site, _: Program) -> bool:
    return any(isinstance(node, Element) for node in descendants(site.node))


def _is_exportable(site: Site, _: Program) -> bool:
    is_plain = site.type and all(type_.is_scalar for type_ in (site.type, *site.operands))
    return bool(is_plain) and is_pure(site.node)


def _unless_sloped(rule: Applies) -> Applies:
    """A derivative is taken of one function, with types of its own."""
    return lambda site, program: (
        rule(site, program) and not any(call.node.slope for call in _calls(site.node, program))
    )


RULES: dict[str, Applies] = {
    **{
        f"kernel/{form}": _has_arrays
        for form in (
            "bundled",
            "bundled-direct",
            "bundled-copied",
            "pointers",
            "generic",
            "overloaded",
            "listed",
            "recorded",
            "typed-tuple",
        )
    },
    "kernel/unique": lambda _, program: len(program.kernels) == 1,
    "helper/plain": lambda site, _: is_straight(site.node),
    "helper/traced": lambda site, _: is_straight(site.node),
    "helper/nested": _is_local,
    "helper/returned": _is_local,
    "helper/lambda": lambda site, program: (
        not site.node.body and is_straight(site.node) and _is_local(site, program)
    ),
    "helper/wrapped": _has_last_step,
    "helper/exported": _is_exportable,
    **{
        f"helper/{form}": _unless_sloped(_takes_values)
        for form in (*BY_KEYWORD, *_BY_POSITION, "overloaded")
    },
    "helper/defaults": _unless_sloped(lambda site, program: default_of(site.node, program)),
    "call/keywords": _calls_one_that_is(lambda form: form not in _BY_POSITION),
    "call/generic-keywords": _calls_one_that_is(lambda form: form == "generic"),
    "call/starred": _calls_one_that_is(lambda form: form not in BY_KEYWORD),
    "call/indirect": lambda site, program: (
        _calls_one_that_is(lambda form: not form)(site, program)
        and site.type
        and not site.node.slope
    ),
}
