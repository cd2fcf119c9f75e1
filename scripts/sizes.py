"""The measure of a shrink's result, for `scripts/bench` and `scripts/yield`."""

import ast


def statements(source: str) -> int:
    """Those inside its kernels."""
    functions = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef))
    kernels = (function for function in functions if function.name.startswith("kernel"))
    return sum(sum(isinstance(node, ast.stmt) for node in ast.walk(k)) - 1 for k in kernels)
