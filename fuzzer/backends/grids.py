"""Grids of two and three axes. A kernel numbers its own blocks, so its meaning stays the same."""

from collections.abc import Sequence

from strategies.tile.ir.nodes import Program

GRIDS = {"grid-2d": 2, "grid-3d": 3}  # by option, the number of axes


def grid_of(program: Program) -> tuple[int, ...]:
    """The blocks along each axis. The last is served first, since a 1-D grid tests the first."""
    rank = next((GRIDS[option] for option in program.options if option in GRIDS), 1)
    rest, later = program.blocks, []
    for _ in range(rank - 1):
        later.append(next((n for n in range(2, rest + 1) if rest % n == 0), 1))
        rest //= later[-1]
    return rest, *reversed(later)


def block_number(indices: Sequence[str], extents: Sequence[object]) -> str:
    """The code of a block's number, from that of its index and the grid's extent on each axis."""
    first, *rest = indices
    return f"{first} + {extents[0]} * ({block_number(rest, extents[1:])})" if rest else first
