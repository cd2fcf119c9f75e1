"""The values that a scalar program makes in Python, where Warp has state that outlives a case."""

from collections.abc import Iterator

from strategies.scalar.nodes import Call, Program
from strategies.scalar.site import Site
from strategies.scalar.sites import sites
from strategies.scalar.types import leaves

# The option that leaves out `wp.init()`, which Warp's guide says that no program needs.
LAZY_START = "lazy-start"
HOST_FORMS = ("host", "host-keywords", "host-function")  # of an op that Python works out
# By its form, what becomes of a struct `{0}` of type `{1}` before it is passed to a kernel.
ARGUMENTS = {
    "read-back": 'wp.array([{0}], dtype={1}, device="cpu").list()[0]',
    "moved": '{0}.to("cpu")',
}
FORMS = ("global", "static", *HOST_FORMS, *ARGUMENTS)


def _made_in_python(program: Program) -> Iterator[Site]:
    for site in sites(program):
        is_worked_out = isinstance(site.node, Call) and site.node.form in FORMS
        if is_worked_out or "const/typed" in site.features:
            yield site


def may_make_halves(program: Program) -> bool:
    """Whether it may convert a half as it is imported, which fails until Warp has started."""
    types = (t for site in _made_in_python(program) for t in (site.type, *site.operands) if t)
    return any("f16" in leaves(type_) for type_ in types)


def depends_on_history(program: Program) -> bool:
    """Whether another case in the same process could change its verdict, or it another's.

    An earlier case has started Warp. And a vector of four shares the cache of Python's operators
    with a quaternion.
    """
    ops = (site for site in _made_in_python(program) if site.node.form in HOST_FORMS)
    has_fours = any(type_.shape == (4,) for site in ops for type_ in site.operands)
    return has_fours or (LAZY_START in program.options and may_make_halves(program))
