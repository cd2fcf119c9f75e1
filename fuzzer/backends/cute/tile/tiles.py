"""Computes tile expressions into memory, and finds the memory that holds one."""

from collections.abc import Set

from fuzzer.backends.cute.tile import products, reductions, views
from fuzzer.backends.cute.tile.accesses import Access
from fuzzer.backends.cute.tile.conditions import is_fused, wants_value
from fuzzer.backends.cute.tile.launcher import DTYPES
from fuzzer.backends.cute.tile.storage import Tile
from fuzzer.backends.cute.tile.vectors import Vector, plain_operand
from fuzzer.backends.cute.tile.writer import Writer
from fuzzer.backends.platform import Platform
from strategies.tile.ir import walk
from strategies.tile.ir.aliasing import is_view
from strategies.tile.ir.nodes import Call, Expr, Load, Program

_OWN_PHASES = {
    "cat": views.cat,
    "take": views.take,
    "iota": views.iota,
    "reinterpret": views.reinterpret,
    **dict.fromkeys((*reductions.OPERATIONS, "argmin", "argmax"), reductions.to_tile),
    **dict.fromkeys(reductions.SCANS, reductions.scan),
}


class TileWriter(Writer):
    """The `Writer` that hands each kind of tile expression to the module that spells it."""

    def __init__(self, program: Program, platform: Platform) -> None:
        super().__init__(program, platform)
        self.tiles: dict[str, Tile] = {}
        self.whole, self.by_fragment = Vector(self, "whole"), Vector(self, "fragment")

    def operands(self, call: Call) -> tuple[Expr, ...]:
        first, last = call.args[0], call.args[-1]
        if call.form == "fma" and isinstance(last, Call):
            return first, *last.args
        plain = plain_operand(call)
        return call.args if plain is None else (first, plain)

    def tensor(self, expr: Expr, viewed: Set[str] = frozenset()) -> Tile:
        if isinstance(expr, str) and expr in self.tiles:
            return self.tiles[expr]
        type_ = self.typing(expr)
        if isinstance(expr, str) or wants_value(expr):
            tile = self.registers(type_)
        elif isinstance(expr, Call) and is_view(expr):
            return views.view(self, expr)
        else:
            tile = self.allocate(type_, self.usual_layout(type_, viewed))
        self.compute(tile, expr)
        return tile

    def tensor_ssa(self, expr: Expr) -> str:
        return self.whole.of(expr)

    def window(self, expr: Expr) -> Tile | None:
        if isinstance(expr, Load) and (access := Access(self, expr)).is_window:
            return access.window()
        return None

    def compute(self, target: Tile, value: Expr, form: str | None = None) -> None:
        if target.space == "registers":
            self.whole.write(target, self.whole.of(value))
        elif isinstance(value, Load) and not Access(self, value).is_window:
            if target.space == "global" or target.nested:
                self.copy(target, self.tensor(value, {"slice"}))
            else:
                Access(self, value).load(target)
        elif isinstance(value, Call) and value.form == "fill":
            scalar = self.typed(value.args[0])
            with self.each_fragment(target.type):
                self.line(f"{self.fragment(target)}.fill({scalar})")
        elif isinstance(value, Call) and value.op == "mma":
            if value.args[0] != target.code:
                self.compute(target, value.args[0])
            products.accumulate(self, target, value)
        elif isinstance(value, Call) and value.op in _OWN_PHASES and not wants_value(value):
            _OWN_PHASES[value.op](self, target, value)
        else:
            by_element = form == "scalars" or "split-scalars" in self.options
            vector = self.by_fragment
            if by_element and self._has_scalars(value):
                vector = Vector(self, "element")
            vector.write(target, vector.of(value))

    def copy(self, target: Tile, source: Tile) -> Tile:
        vector = self.whole if target.space == "registers" else self.by_fragment
        vector.write(target, vector.read(source))
        return target

    def widened(self, tile: Tile, dtype: str) -> Tile:
        if tile.type.dtype == dtype:
            return tile
        wide, code = self.allocate(tile.type.of(dtype), "row-major"), self.by_fragment.read(tile)
        self.by_fragment.write(wide, f"{code}.to({DTYPES[dtype]})")
        return wide

    def _has_scalars(self, value: Expr) -> bool:
        """Whether the value can be computed by element. tf32 and fp8 convert only as vectors."""
        fused = (e for e in walk.subexpressions(value) if isinstance(e, Call) and is_fused(e))
        parts = (part for call in fused for part in (call, *call.args))
        return all(self.typing(part).element.kind != "operand" for part in parts)
