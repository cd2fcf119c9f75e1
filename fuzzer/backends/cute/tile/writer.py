"""The base class through which loads, products, reductions, vectors and views reach their operands.

An operand may be any of these in turn. So they depend on this class, and `tiles` depends on them.
"""

from abc import ABC, abstractmethod
from collections.abc import Set

from fuzzer.backends.cute.tile import helpers
from fuzzer.backends.cute.tile.phases import Phases
from fuzzer.backends.cute.tile.storage import Tile
from fuzzer.backends.platform import Platform
from strategies.tile.ir.nodes import Call, Expr, Program


class Writer(Phases, ABC):
    """An emitter that can put any tile expression into memory, and copy it to other memory."""

    def __init__(self, program: Program, platform: Platform) -> None:
        super().__init__(program, platform)
        self.values: set[str] = set()  # the names that hold a TensorSSA, whole in every thread

    @abstractmethod
    def operands(self, call: Call) -> tuple[Expr, ...]:
        """The call's operands, as its form spells them."""

    @abstractmethod
    def tensor(self, expr: Expr, viewed: Set[str] = frozenset()) -> Tile:
        """A tensor that holds the expression, and of which these views can be taken."""

    @abstractmethod
    def tensor_ssa(self, expr: Expr) -> str:
        """The code of the expression as a TensorSSA, whole in every thread."""

    @abstractmethod
    def window(self, expr: Expr) -> Tile | None:
        """The part of an array that a load stands for, if it can be read where it lies."""

    @abstractmethod
    def compute(self, target: Tile, value: Expr, form: str | None = None) -> None:
        """Writes the value to `target`, of which no thread may read what another one writes."""

    @abstractmethod
    def copy(self, target: Tile, source: Tile) -> Tile:
        """Copies `source` to `target`, and gives `target`."""

    @abstractmethod
    def widened(self, tile: Tile, dtype: str) -> Tile:
        """The tile if it has this dtype, and otherwise a converted copy."""

    def flat(self, tile: Tile) -> Tile:
        return self.copy(self.allocate(tile.type, "row-major"), tile) if tile.nested else tile

    def along(self, tile: Tile, major: int) -> Tile:
        """The tile or a copy of it, in shared memory with this axis contiguous and aligned."""
        if tile.major == major and tile.space == "shared":
            return tile
        return self.copy(self.allocate_along(tile.type, major), tile)

    def row_major_order(self, tile: Tile) -> str:
        """A tensor whose linear index runs as NumPy's does."""
        if tile.type.rank == 1:
            return tile.code
        self.need(helpers.PERMUTE)
        if tile.layout == "swizzled":
            tile = self.copy(self.allocate(tile.type, "row-major"), tile)
        axes = tuple(reversed(range(tile.type.rank)))
        return self.temporary(self.with_sign(f"permute({tile}, {axes})", tile.type.dtype))
