"""Questions about what a helper does."""

from collections.abc import Iterator, Mapping
from typing import Any

from strategies.scalar.nodes import THREAD, Apply, Assign, Call, Const, Element, Expr, Helper, root
from strategies.scalar.ops.functions import DIVIDING
from strategies.scalar.ops.table import OPS
from strategies.scalar.tree import descendants

Helpers = Mapping[str, Helper]


def reached(helper: Helper, helpers: Helpers) -> Iterator[Any]:
    """All that it holds, and that the helpers which it calls hold."""
    seen, waiting = {helper.name}, [helper]
    while waiting:
        for node in descendants(waiting.pop()):
            yield node
            if isinstance(node, Apply) and node.helper not in seen:
                seen.add(node.helper)
                waiting.append(helpers[node.helper])


def _written(node: object, helpers: Helpers) -> list[Expr]:
    if isinstance(node, Apply):
        pairs = zip(node.args, helpers[node.helper].parameters, strict=True)
        return [arg for arg, parameter in pairs if parameter.ref]
    return [node.place] if isinstance(node, Assign) else []


def has_effect(helper: Helper, helpers: Helpers) -> bool:
    """Whether a call of it may store."""
    places = (place for node in reached(helper, helpers) for place in _written(node, helpers))
    return any(isinstance(root(place), Element) for place in places)


def may_trap(node: object) -> bool:
    """Whether it divides an integer by what may be zero, which ends a process on the CPU."""
    if not (isinstance(node, Call) and node.op in DIVIDING and node.type.is_integer):
        return False
    return not (isinstance(divisor := node.args[-1], Const) and divisor.value)


def is_pure(helper: Helper) -> bool:
    """Whether it uses nothing but its parameters."""
    return not any(isinstance(x, Element | Apply) or x == THREAD for x in descendants(helper))


def has_slope(helper: Helper) -> bool:
    """Whether it is one differentiable formula, from floats to a float of the same type."""
    types = {parameter.type for parameter in helper.parameters}
    is_real = types == {helper.returns} and all(t.is_scalar and t.is_float for t in types)
    ops = (OPS[node.op] for node in descendants(helper) if isinstance(node, Call))
    is_smooth = all(op.is_differentiable for op in ops)
    return is_real and is_smooth and is_pure(helper) and not helper.body
