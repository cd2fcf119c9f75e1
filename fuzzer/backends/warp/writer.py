"""What every part of the Warp emitter needs: types, copies, maps and the block's threads."""

import re
from collections.abc import Iterable
from typing import ClassVar

from fuzzer.backends.emitter import Emitter
from fuzzer.backends.platform import Mode, Platform
from fuzzer.backends.python_text import as_tuple, tidy
from strategies.dtypes import DTYPES
from strategies.tile.ir.nodes import Array, Call, Const, Expr, Program, Shape
from strategies.tile.ir.types import Type

LANE = "lane"  # the thread's index in its block


class Writer(Emitter):
    """The base of the Warp emitter, which spells types, copies and maps.

    `tile_map` and `tile_astype` cannot give bools, so a mask is a tile of int32, 0 or 1.
    """

    dtypes: ClassVar = {name: f"wp.{dtype.numpy_name}" for name, dtype in DTYPES.items()}

    def __init__(self, program: Program, platform: Platform) -> None:
        super().__init__(program)
        self.platform = platform
        alone = platform.mode is Mode.CPU and not self.platform.has("1.18")
        self.threads = 1 if alone else program.threads
        self.rows: dict[str, str] = {}  # by array, the vector type that it is also passed in

    def fields(self, call: Call) -> dict[str, str]:
        return {"element": self.element(self.typing(call))}

    def element(self, type_: Type) -> str:
        return self.dtypes["i32" if type_.rank and type_.dtype == "bool" else type_.dtype]

    def array_type(self, array: Array, element: str | None = None) -> str:
        rank = len(array.tiles)
        return f"wp.array{f'{rank}d' * (rank > 1)}(dtype={element or self.dtypes[array.dtype]})"

    def as_element(self, expr: Expr) -> str:
        """An operand of a tile op: a scalar bool becomes the element of a mask."""
        code = self.expr(expr)
        return f"wp.int32({code})" if self.typing(expr) == Type("bool") else code

    def number(self, value: int, dtype: str) -> str:
        return self.expr(Const(value, dtype))

    def named(self, code: str) -> str:
        """The code as a name or a literal, for an operand that a spelling uses more than once."""
        return code if re.fullmatch(r"\w+|\(-?\d+\)", code) else self.temporary(code)

    def copy(self, code: str, type_: Type) -> str:
        """A tile with storage of its own. Whether `b = a` gives one is not settled."""
        return f"wp.tile_astype({code}, dtype={self.element(type_)})"

    def whole(self, code: str, type_: Type) -> str:
        """A view of all of a tile, which moves it to shared memory."""
        return view(code, ["0"] * type_.rank, type_)

    def assign(self, target: str, source: str, type_: Type, offset: str = "") -> None:
        """Writes a `tile_assign` for an op built on it. It took a register tile only from 1.12."""
        source = source if self.platform.has("1.12") else self.whole(source, type_)
        self.line(f"wp.tile_assign({target}, {source}{f', offset={offset}' * bool(offset)})")

    def allocate(self, type_: Type, kind: str = "zeros") -> str:
        shape = as_tuple(type_.dims)
        return self.temporary(f"wp.tile_{kind}({shape}, dtype={self.element(type_)})")

    def filled(self, scalar: Expr, like: Type) -> str:
        element = self.element(like.of(self.typing(scalar).dtype))
        return f"wp.tile_full({as_tuple(like.dims)}, {self.as_element(scalar)}, dtype={element})"

    def function(self, name: str, parameters: Iterable[tuple[str, str]], result: str) -> str:
        signature = ", ".join(f"{parameter}: {type_}" for parameter, type_ in parameters)
        self.need(f"@wp.func\ndef {name}({signature}):\n    return {tidy(result)}")
        return name

    def mapped(self, name: str, result: str, tile: str, type_: Type) -> str:
        """Applies `result`, an expression over `a`, to each element."""
        function = self.function(f"{name}_{type_.dtype}", [("a", self.element(type_))], result)
        return f"wp.tile_map({function}, {tile})"

    def starts(self, index: tuple[Expr, ...], tile: Shape) -> list[str]:
        """The first element of the tile with this index."""
        return [
            "0" if at == Const(0) else f"{self.expr(at)} * {dim}"
            for at, dim in zip(index, tile, strict=True)
        ]


def view(tile: str, starts: list[str], part: Type) -> str:
    return f"wp.tile_view({tile}, offset={as_tuple(starts)}, shape={as_tuple(part.dims)})"


def coordinates(flat: str, type_: Type) -> str:
    """The subscripts of the element at a row-major position."""
    parts = []
    for axis, dim in enumerate(type_.dims):
        quotient = "".join(f" // {later}" for later in type_.dims[axis + 1 :])
        parts.append(f"{flat}{quotient}" + f" % {dim}" * (axis > 0))
    return ", ".join(parts)
