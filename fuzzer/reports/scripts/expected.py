"""Code for what a script expects: an assertion, and a reference folded into one expression."""

import ast
import copy
from collections.abc import Mapping, Sequence

from fuzzer.backends.source import Source, unparse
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


def closed_form(reference: str, name: str, arrays: Mapping[str, str]) -> str | None:
    """What `reference` leaves in an array, if it only assigns whole values and that is short.

    `arrays` gives the variable that holds each array's first contents.
    """
    function = Source(frozenset(), reference).function("reference")
    values: dict[str, ast.expr] = {array: ast.Name(code) for array, code in arrays.items()}
    viewed = set[str]()  # what another name may be a view of, and so would change with
    rest = list(function.body) if function else []
    while rest:
        match rest[0]:
            case ast.Assign([ast.Name(target)], value) if target not in arrays:
                viewed |= set() if unparse(value).endswith(".copy()") else _names(value)
            case ast.Assign([ast.Subscript(ast.Name(target), index)], value) if (
                target in arrays.keys() - viewed and unparse(index) in ("...", ":")
            ):
                pass
            case _:
                break
        folded = _Substitution(values).visit(copy.deepcopy(value))
        if len(unparse(folded)) > 4 * _MAX_EXPRESSION:
            break
        values[target] = folded
        rest.pop(0)
    if not function or (rest and name in viewed.union(*map(_names, rest))):
        return None
    code = unparse(values[name]).replace(".copy()", "")
    return code if len(code) <= _MAX_EXPRESSION else None


def _names(tree: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


class _Substitution(ast.NodeTransformer):
    def __init__(self, values: Mapping[str, ast.expr]) -> None:
        self._values = values

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return copy.deepcopy(self._values.get(node.id, node))
