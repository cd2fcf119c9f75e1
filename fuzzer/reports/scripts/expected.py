"""Code for what a script expects: an assertion, and a reference folded into one expression."""

import ast
from collections.abc import Sequence

from fuzzer.backends.source import Source, substituted, unparse
from oracles.checks import Expectation
from oracles.tolerance import tolerance

# How NumPy's two assertions begin their messages.
WRONG_RESULT = ("Arrays are not equal", "Not equal to tolerance")

_MAX_EXPRESSION = 84  # characters, so that it fits a line


def assertion(actual: str, expected: str, name: str, expectations: Sequence[Expectation]) -> str:
    absolute, relative = tolerance(expectations, name)
    if absolute or relative:
        return f"np.testing.assert_allclose({actual}, {expected}, rtol={relative}, atol={absolute})"
    return f"np.testing.assert_array_equal({actual}, {expected})"


def closed_form(reference: str, arguments: Sequence[str], place: int) -> str | None:
    """What `reference(*arguments)` leaves in one of them, if that is a short expression.

    It follows the function for as long as that only assigns whole values.
    """
    function = Source(frozenset(), reference).function("reference")
    if not function or len(function.args.args) != len(arguments):
        return None
    parameters, rest = [parameter.arg for parameter in function.args.args], list(function.body)
    values = dict(zip(parameters, arguments, strict=True))
    viewed = set[str]()  # what another name may be a view of, and so would change with
    while rest:
        match rest[0]:
            case ast.Assign([ast.Name(target)], value) if target not in parameters:
                viewed |= set() if unparse(value).endswith(".copy()") else _names(value)
            case ast.Assign([ast.Subscript(ast.Name(target), index)], value) if target in set(
                parameters
            ) - viewed and unparse(index) in ("...", ":"):
                pass
            case _:
                break
        code = unparse(substituted(value, values)).replace(".copy()", "")
        if len(code) > _MAX_EXPRESSION:
            break
        values[target] = code
        rest.pop(0)
    may_change = rest and parameters[place] in viewed.union(*map(_names, rest))
    return None if may_change else values[parameters[place]]


def _names(tree: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
