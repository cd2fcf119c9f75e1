"""A toy DSL with one op, and a bug for the fuzzer to find."""

from typing import Any


def tiled_sum(x: Any, tile: int) -> Any:
    """The sum of a vector, a tile at a time. It forgets a ragged tile that follows a whole one."""
    return sum(x[n * tile : (n + 1) * tile].sum() for n in range(max(1, len(x) // tile)))
