"""The one gate that every program passes: drawn, shrunk, mutated or read from a file."""

import math
from dataclasses import dataclass

from msgspec.structs import replace

from strategies.case import require
from strategies.tile.ir import walk
from strategies.tile.ir.aliasing import Aliases, check_aliasing
from strategies.tile.ir.capabilities import Capabilities, check_affordable, check_expressible
from strategies.tile.ir.nodes import Array, Program
from strategies.tile.ir.ranges import Ranges
from strategies.tile.ir.real_ranges import ranges_of
from strategies.tile.ir.typecheck import Typing

MAX_STATEMENTS = 200
MAX_ARRAY_ELEMENTS = 2**21  # over all arrays
# Over all blocks of one launch. They keep the reference cheaper than a compile.
MAX_GRID_STEPS = 2**15
MAX_GRID_ELEMENTS = 2**24


@dataclass(frozen=True)
class Analysis:
    program: Program
    typing: Typing
    aliases: Aliases
    ranges: Ranges


def validate(program: Program, capabilities: Capabilities) -> None:
    """Raises `InvalidCase` unless the program, as it stands, has one defined result.

    It leaves out the limits on cost, so that tuning them never invalidates a saved case.
    """
    analysis = _analyse(program, capabilities)
    _check_sizes(program, analysis.ranges)
    for name, reach in analysis.ranges.reach.items():
        tiles = analysis.typing.arrays[name].tiles
        inside = all(need <= have for need, have in zip(reach, tiles, strict=True))
        require(inside, f"a tile may lie outside {name}")


def fit(program: Program, capabilities: Capabilities) -> Analysis:
    """Sizes each array to the tiles that the program reaches, and validates it for a backend."""
    analysis = _analyse(program, capabilities)
    check_affordable(analysis.typing, capabilities)

    def sized(arrays: tuple[Array, ...]) -> tuple[Array, ...]:
        reach = analysis.ranges.reach
        return tuple(replace(a, tiles=tuple(reach[a.name])) for a in arrays if a.name in reach)

    fitted = replace(program, inputs=sized(program.inputs), outputs=sized(program.outputs))
    _check_sizes(fitted, analysis.ranges)
    single = all(array.tiles == (1, 1) for array in fitted.arrays if array.structure)
    require(single, "a structured array holds one tile")
    return Analysis(fitted, analysis.typing, analysis.aliases, analysis.ranges)


def _analyse(program: Program, capabilities: Capabilities) -> Analysis:
    count = sum(1 for _ in walk.statements(program.body))
    require(count <= MAX_STATEMENTS, f"the program has more than {MAX_STATEMENTS} statements")
    typing = Typing(program)
    aliases = Aliases(program.body)
    check_aliasing(typing, aliases, capabilities.views_alias)
    check_expressible(typing, capabilities)
    return Analysis(program, typing, aliases, ranges_of(typing, aliases))


def _check_sizes(program: Program, ranges: Ranges) -> None:
    elements = sum(math.prod(program.buffer_shape(array)) for array in program.arrays)
    require(elements <= MAX_ARRAY_ELEMENTS, f"arrays hold over {MAX_ARRAY_ELEMENTS} elements")
    require(all(n <= 4096 for a in program.arrays for n in a.tiles), "an array has too many tiles")
    require(ranges.steps * program.blocks <= MAX_GRID_STEPS, "a launch runs too many ops")
    require(ranges.elements * program.blocks <= MAX_GRID_ELEMENTS, "a launch is too much work")
