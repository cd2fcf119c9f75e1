"""Loads and stores: copies between a tile and its window in an array, or element by element."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from fuzzer.backends.cute.tile import helpers, storage
from fuzzer.backends.cute.tile.launcher import stored
from fuzzer.backends.cute.tile.phases import coordinates
from fuzzer.backends.cute.tile.storage import Tile
from fuzzer.backends.cute.tile.threads import thread_grid, vector_axis
from fuzzer.backends.cute.tile.views import block_of
from fuzzer.backends.cute.tile.writer import Writer
from fuzzer.backends.python_text import as_tuple
from strategies.tile.ir import walk
from strategies.tile.ir.nodes import Load, Store

WINDOWS = (None, "zipped-divide", "flat-divide", "offset")  # forms that only spell the window
COPIES = {"autovec": "cute.autovec_copy", "basic": "cute.basic_copy"}
COPIES |= {"registers": "through_registers"}
MASKED = ("predicated", "copy-if", "masked")
WIDTHS = {f"tiled-copy-{bits}": bits for bits in (32, 64, 128)}
ASYNC_WIDTHS = {f"cp-async-{bits}": bits for bits in (32, 64, 128)}
PRINTS = {
    "printf": 'cute.printf("{{}} gets {{}}", {at}, {value})',
    "printf-values": "cute.printf({value}, {array}.layout)",
    "f-string": 'cute.printf(f"{array} gets {{{value}}}")',
}
_AXES = ("row", "column", "layer")


class Access:
    def __init__(self, out: Writer, node: Load | Store) -> None:
        self.out, self.node, self.form = out, node, node.form
        self.array = out.typing.arrays[node.array]
        self.type = out.typing.tile_of(self.array)
        self.ragged = out.program.is_ragged(self.array)
        self.sparse = out.typing.sparse_axis(node)

    @property
    def is_window(self) -> bool:
        """Whether the access is nothing more than a tensor in global memory."""
        atomic = isinstance(self.node, Store) and self.node.atomic
        return self.form in WINDOWS and not (self.ragged or atomic) and self.sparse is None

    def window(self) -> Tile:
        name, shape = self.array.name, as_tuple(self.array.tile)
        if self.form == "offset":
            start = f"cute.domain_offset({self._origin()}, {name}).iterator"
            code = f"cute.make_tensor({start}, cute.make_layout({shape}, stride={name}.stride))"
            code = self.out.with_sign(code, self.type.dtype)
        else:
            code = block_of(
                name, self.array.tile, [*map(self.out.expr, self.node.index)], self.form
            )
        return Tile(code, self.type, "global")

    def load_scalar(self) -> str:
        code = self._read(self.out.index(self.node.index))
        if self.type.element.is_unsigned:
            return f"{stored(self.type.dtype)}({code})"
        return f"({code} != cutlass.Int8(0))" if self.type.dtype == "bool" else code

    def load(self, target: Tile) -> None:
        assert isinstance(self.node, Load)
        out, padding = self.out, self.node.padding
        fill = f"{stored(self.type.dtype)}({0 if padding == 'zero' else f'float({padding!r})'})"
        if self.form in MASKED:
            window, mask = self._masked()
            with out.each_fragment(self.type):
                mine = out.fragment(target)
                if self.form == "masked":
                    filled = f"cute.full({mine}.shape, {fill}, {stored(self.type.dtype)})"
                    rest = f"mask={mask}.load(), pass_thru={filled}"
                    out.line(f"{mine}.store({window}.load({rest}))")
                else:
                    out.line(f"{mine}.fill({fill})")
                    self._copy_if(mask, window, mine)
        elif self._is_copy():
            staged = self._staging(target)
            self._copy(self.window(), staged)
            if staged != target:
                out.copy(target, staged)
        else:
            with self._elements(f"{target}[e] = {fill}") as at:
                out.line(f"{target}[e] = {self._read(at)}")

    def store(self) -> None:
        out, node = self.out, self.node
        assert isinstance(node, Store)
        parts = (part for expr in walk.own_expressions(node) for part in walk.subexpressions(expr))
        reads_itself = any(isinstance(part, Load) and part.array == node.array for part in parts)
        if not self.type.rank:
            value = out.typed(node.value) + ".to(cutlass.Int8)" * (self.type.dtype == "bool")
            at = out.index(node.index)
            if self.array.preset:
                out.barrier()  # a load of a scalar is no phase of its own
            with out.phase(1):
                self._write(at, value)
        elif self.is_window and not reads_itself:
            out.compute(self.window(), node.value)
        elif self.form in MASKED:
            tile = out.flat(out.tensor(node.value))
            window, mask = self._masked()
            with out.each_fragment(self.type):
                if self.form == "masked":
                    out.line(f"{window}.store({out.fragment(tile)}.load(), mask={mask}.load())")
                else:
                    self._copy_if(mask, out.fragment(tile), window)
        elif self._is_copy():
            tile = out.tensor(node.value)
            staged = self._staging(tile)
            self._copy(tile if staged == tile else out.copy(staged, tile), self.window())
        else:
            tile = out.tensor(node.value)
            if self.form == "print-tensor":
                with out.phase(1):
                    out.line(f"cute.print_tensor({tile})")
            with self._elements() as at:
                self._write(at, f"{tile}[e]")

    def _origin(self) -> str:
        index = zip(self.node.index, self.type.dims, strict=True)
        return as_tuple(f"{self.out.expr(at)} * {dim}" for at, dim in index)

    def _is_copy(self) -> bool:
        return self.is_window or self.form in (*COPIES, *WIDTHS, *ASYNC_WIDTHS, "tiled-copy")

    def _vectors(self) -> tuple[int, int | None]:
        """The width of a tiled copy in bits, and the axis that its vectors run along."""
        if bits := (WIDTHS | ASYNC_WIDTHS).get(self.form or ""):
            return bits, vector_axis(self.out.program, self.array, bits)
        return self.type.element.bits, None

    def _staging(self, tile: Tile) -> Tile:
        """The tile if the copy can use it, and otherwise new memory that it can."""
        _, axis = self._vectors()
        if axis is None or (tile.major == axis and tile.space == "shared"):
            return tile
        return self.out.allocate_along(self.type, axis)

    def _copy(self, source: Tile, target: Tile) -> None:
        out = self.out
        if self.form in WINDOWS:
            out.copy(target, source)
            return
        if self.form in COPIES:
            if self.form == "registers":
                out.need(helpers.THROUGH_REGISTERS)
            with out.each_fragment(self.type):
                out.line(f"{COPIES[self.form]}({out.fragment(source)}, {out.fragment(target)})")
            return
        (bits, axis), axes = self._vectors(), range(self.type.rank)
        axis = axes[-1] if axis is None else axis
        values = tuple(bits // self.type.element.bits if a == axis else 1 for a in axes)
        vectors = [n // v for n, v in zip(self.type.shape, values, strict=True)]
        grid = thread_grid(vectors, out.program.threads, [axis, *(a for a in axes if a != axis)])
        op = "cute.nvgpu.CopyUniversalOp()"
        if self.form in ASYNC_WIDTHS:
            mode = "cache_mode=cute.nvgpu.cpasync.LoadCacheMode.GLOBAL" * (bits == 128)
            op = f"cute.nvgpu.cpasync.CopyG2SOp({mode})"
        out.need(helpers.TILED_COPY)
        with out.phase(math.prod(grid)):
            threads = storage.ordered(tuple(grid), axis)
            out.line(f"tiled_copy({source}, {target}, {op}, {bits}, {threads}, {values}, tid)")
            if self.form in ASYNC_WIDTHS:
                out.line("cute.arch.cp_async_commit_group()")
                out.line("cute.arch.cp_async_wait_group(0)")

    def _masked(self) -> tuple[str, str]:
        """This thread's fragment of the window, and which of its elements are in the array."""
        out = self.out
        out.need(helpers.INSIDE)
        points = f"cute.make_identity_tensor({as_tuple(self.type.dims)})"
        points = out.fragment(f"cute.domain_offset({self._origin()}, {points})")
        return out.fragment(self.window()), f"inside({points}, {self.array.name}.shape)"

    def _copy_if(self, mask: str, source: str, target: str) -> None:
        if self.form == "predicated":
            self.out.need(helpers.PREDICATED_COPY)
        function = "predicated_copy" if self.form == "predicated" else "cute.basic_copy_if"
        self.out.line(f"{function}({mask}, {source}, {target})")

    @contextmanager
    def _elements(self, padding: str = "") -> Iterator[str]:
        """Visits each element `e` of the tile that is in the array, and gives where it is."""
        out, names, places = self.out, _AXES[: self.type.rank], coordinates(self.type.dims)
        for axis, (at, dim) in enumerate(zip(self.node.index, self.type.dims, strict=True)):
            if axis == self.sparse:
                places[axis] = f"{out.tensor(at)}[{places[axis]}]"
            else:
                places[axis] = f"{out.expr(at)} * {dim} + {places[axis]}"
        with out.each(self.type.size):
            for name, place in zip(names, places, strict=True):
                out.line(f"{name} = {place}")
            tests = (f"{name} < {self.array.name}.shape[{a}]" for a, name in enumerate(names))
            with out.under(f"if {' and '.join(tests)}") if self.ragged else nullcontext():
                yield as_tuple(names)
            if self.ragged and padding:
                with out.under("else"):
                    out.line(padding)

    def _pointer(self, at: str) -> str:
        name = self.array.name
        return f"({name}.iterator + cute.crd2idx({at}, {name}.layout))"

    def _address(self, at: str) -> str:
        return f"{self._pointer(at)}.llvm_ptr"

    def _read(self, at: str) -> str:
        if self.form == "pointer":
            return f"cute.arch.load({self._address(at)}, {stored(self.type.dtype)}, cop='cg')"
        if self.form == "dereference":
            return f"{stored(self.type.dtype)}({self._pointer(at)}.load())"
        return f"{self.array.name}[{at}]"

    def _write(self, at: str, value: str) -> None:
        assert isinstance(self.node, Store)
        op, address, name = self.node.atomic, self._address(at), self.array.name
        if self.form in PRINTS:
            value = self.out.temporary(value)
            self.out.line(PRINTS[self.form].format(array=name, at=at, value=value))
        match op, self.form:
            case None, "dereference":
                code = f"{self._pointer(at)}.store({value})"
            case None, "pointer":
                code = f"cute.arch.store({address}, {value}, cop='cg')"
            case None, "exchange":
                code = f"cute.arch.atomic_exch({address}, {value})"
            case None, "compare-and-swap":
                code = f"cute.arch.atomic_cas({address}, cmp={name}[{at}], val={value})"
            case None, _:
                code = f"{name}[{at}] = {value}"
            case _, "red" | "red-relaxed":
                bitwise = op in ("and", "or", "xor")
                dtype = f"'b{self.type.element.bits}'" if bitwise else stored(self.type.dtype)
                order = ", sem='relaxed', scope='gpu'" * (self.form == "red-relaxed")
                code = f"cute.arch.red({address}, {value}, op='{op}', dtype={dtype}{order})"
            case _:
                function = f"f{op}" if op != "add" and self.type.element.is_float else op
                order = ", sem='acq_rel', scope='sys'" * (self.form == "ordered")
                code = f"cute.arch.atomic_{function}({address}, {value}{order})"
        self.out.line(code)
