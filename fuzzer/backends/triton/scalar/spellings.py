"""How Triton writes the ops of scalar programs, and which uses of them it leaves open."""

from fuzzer.backends.scalar.expressions import PYTHON_OPS
from fuzzer.backends.scalar.records import RECORD_OPS
from fuzzer.backends.triton.launcher import TRITON_DTYPES
from strategies.case import require
from strategies.scalar.nodes import Apply, Call, Const, Program
from strategies.scalar.site import Site
from strategies.scalar.sites import sites
from strategies.scalar.types import NUMERIC

DTYPES = {name: TRITON_DTYPES[name] for name in (*NUMERIC, "bool")}
TEMPLATES = {
    **{name: text for name, text in PYTHON_OPS.items() if name != "square"},  # no `**` on tensors
    # Tuples compare as Python's lists do, which fails on tensors, and there is no `in`.
    **{name: RECORD_OPS[name] for name in ("tail", "concatenate", "struct-scale")},
    **{name: f"tl.{name}({{args}})" for name in ("abs", "floor", "ceil", "sqrt", "fma", "clamp")},
    # `tl.exp` is a fast approximation, whose error grows with its operand.
    **{name: f"libdevice.{name}({{args}})" for name in ("exp", "log", "tanh")},
    **{f"{name}/function": f"tl.{name}({{args}})" for name in ("add", "sub", "mul")},
    "min/function": "tl.minimum({args})",
    "max/function": "tl.maximum({args})",
    "struct-scale/reflected": "({1} * {0})",
    "truncated-mod": "({0} % {1})",
    "ceildiv": "tl.cdiv({args})",
    "count": "tl.cast(len({0}), {D})",
    "select": "tl.where({args})",
    "cast": "tl.cast({0}, {D})",
    "cast/method": "({0}).to({D})",
    "wrap": "tl.cast({0}, {D})",
    "reinterpret": "tl.cast({0}, {D}, bitcast=True)",
    "print": 'print("value", {0})',
}

_EAGER = ("both", "either", "between")
_DIVISIONS = ("floordiv", "mod", "truncated-mod", "ceildiv")


def _is_harmless(site: Site) -> bool:
    """Whether it has no effect, and is defined for all operands."""
    node = site.node
    if isinstance(node, Apply) or "run-time-index" in site.features:
        return False
    if not isinstance(node, Call):
        return True
    if node.op in (*_DIVISIONS, "shl", "shr"):
        last = node.args[1]
        return isinstance(last, Const) and 0 < last.value < (2**31 if node.op in _DIVISIONS else 8)
    return not (node.op == "cast" and site.operands[0].is_float and node.type.is_integer)


def check_uses(program: Program) -> None:
    """Raises `InvalidCase` for a use that Triton refuses, or whose meaning it does not give."""
    skipped = [
        (*site.path, "args", len(site.operands) - 1)
        for site in sites(program)
        if site.construct in _EAGER
    ]
    for site in sites(program):
        if any(site.path[: len(path)] == path for path in skipped):
            require(_is_harmless(site), "Triton evaluates an operand that Python may skip")
        if site.construct == "clamp":
            require(site.operands[0].is_float, "Triton clamps only floats")
        if site.construct == "truncated-mod":
            require(site.operands[0].is_integer, "Triton says what `%` gives only for integers")
        if site.construct == "count":
            require(site.operands[0].kind == "tuple", "an aggregate has no length")
