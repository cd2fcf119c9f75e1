"""The ways in which Triton loads and stores a tile: through pointers, or through a descriptor."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from fuzzer.backends.emitter import Emitter
from fuzzer.backends.python_text import as_tuple
from fuzzer.backends.triton.tile.shapes import arange, spread
from fuzzer.backends.triton.tile.spellings import ACCESS_KEYWORDS
from strategies.tile.ir.nodes import Array, Const, Expr, Load, Program, Store

_SWAPS = {"exchange": "xchg", "atomic": "store"}


def extents_of(program: Program, array: Array) -> list[str]:
    """The code of the array's extents. With `passed-shapes` the kernel has them as arguments."""
    return _numbers(program, f"{array.name}_shape", program.extents(array))


def strides_of(program: Program, array: Array) -> list[str]:
    return _numbers(program, f"{array.name}_strides", program.strides(array))


def _numbers(program: Program, name: str, values: Sequence[int]) -> list[str]:
    is_passed = "passed-shapes" in program.options
    return [f"{name}[{at}]" if is_passed else str(value) for at, value in enumerate(values)]


class Descriptor(NamedTuple):
    """A tensor descriptor of an array, whose axes it has in the order of the buffer's."""

    array: Array
    on_host: bool = False
    by_rows: bool = False  # for `gather` and `scatter`
    padding: str = "zero"

    @property
    def name(self) -> str:
        kind = "tensor" if self.on_host else "rows" if self.by_rows else "tiles"
        return f"{self.array.name}_{kind}" + "_nan" * (self.padding == "nan")

    def ordered(self, items: Sequence[object]) -> list[object]:
        return [items[axis] for axis in self.array.order or range(len(items))]

    def code(self, program: Program, base: str) -> str:
        array, function = self.array, "tl.make_tensor_descriptor"
        extents: Sequence[object] = extents_of(program, array)
        strides: Sequence[object] = strides_of(program, array)
        if self.on_host:
            function, extents = "TensorDescriptor", program.extents(array)
            strides = program.strides(array)
        block = (1, array.tile[1]) if self.by_rows else array.tile
        parts = self.ordered(extents), [*self.ordered(strides)[:-1], 1], self.ordered(block)
        padding = ', padding_option="nan"' * (self.padding == "nan")
        return f"{function}({base}, {', '.join(map(_listed, parts))}{padding})"


def _listed(items: Iterable[object]) -> str:
    return f"[{', '.join(map(str, items))}]"


class Access:
    """One load or store."""

    def __init__(
        self, emitter: Emitter, node: Load | Store, index: Sequence[Expr] | None = None
    ) -> None:
        """With `index`, it reaches that tile in the place of the node's own."""
        self._emitter, self._node, self._form = emitter, node, node.form or ""
        self._program, self._array = emitter.program, emitter.typing.arrays[node.array]
        self._index, self._dims = index or node.index, self._array.tile
        self._sparse = emitter.typing.sparse_axis(node)

    @property
    def descriptor(self) -> Descriptor | None:
        if "descriptor" not in self._form:
            return None
        padding = self._node.padding if isinstance(self._node, Load) else "zero"
        on_host, by_rows = self._form == "host-descriptor", self._sparse is not None
        return Descriptor(self._array, on_host, by_rows, padding)

    def load(self, pointers: str | None = None) -> str:
        """`pointers` is a name that holds them already."""
        assert isinstance(self._node, Load)
        padding = self._node.padding
        if descriptor := self.descriptor:
            code = self._described(descriptor, "gather" if descriptor.by_rows else "load")
            return f"{code}.permute({self._array.buffer_axes})" if self._array.order else code
        if self._form == "block-pointer":
            padded = f', padding_option="{padding}"' * bool(self._checked())
            return f"tl.load({self._block_pointer()}{padded})"
        pointers = pointers or self.pointers()
        if self._form == "atomic":
            return f"tl.atomic_load({pointers})"
        is_float = self._emitter.typing.tile_of(self._array).element.is_float
        other = f'float("{padding}")' if padding != "zero" else "0.0" if is_float else "0"
        masked = f", mask={self._mask()}, other={other}" * bool(self._mask())
        return f"tl.load({pointers}{masked}{self._keywords('load')})"

    def store(self, value: str, pointers: str | None = None) -> list[str]:
        assert isinstance(self._node, Store)
        atomic, mask = self._node.atomic, self._mask()
        if descriptor := self.descriptor:
            method = f"atomic_{atomic}" if atomic else "scatter" if descriptor.by_rows else "store"
            value += f".permute({self._array.order})" * bool(self._array.order)
            return [self._described(descriptor, method, value)]
        if self._form == "block-pointer":
            return [f"tl.store({self._block_pointer(value)})"]
        pointers = pointers or self.pointers()
        if self._form == "compare-and-swap":
            return [f"tl.atomic_cas({pointers}, tl.load({pointers}), {value})"]
        masks = [mask]
        if self._form == "two-parts":
            early = f"({self._axes()[-1]} < {self._program.extents(self._array)[-1] * 3 // 4})"
            masks = [f"{mask} & " * bool(mask) + part for part in (early, f"~{early}")]
        op = atomic or _SWAPS.get(self._form)
        keywords = self._keywords(f"atomic-{atomic}" if atomic else "store")
        call = f"tl.atomic_{op}" if op else "tl.store"
        return [f"{call}({pointers}, {value}{f', mask={m}' * bool(m)}{keywords})" for m in masks]

    def pointers(self) -> str:
        strides = strides_of(self._program, self._array)
        terms = (at + f" * {n}" * (n != "1") for at, n in zip(self._axes(), strides, strict=True))
        offsets = " + ".join(term for term in terms if term != "(0)")
        if self._form == "offsets-first":
            offsets = f"({offsets})"
        return self._array.name + f" + {offsets}" * bool(offsets)

    def step(self, name: str, trip: int) -> str:
        """The code of how far the pointers move when the loop index `name` moves by `trip`."""
        axes = zip(
            self._index, self._dims or (1,), strides_of(self._program, self._array), strict=True
        )
        factors = ((trip, dim, stride) for at, dim, stride in axes if at == name)
        products = (" * ".join(str(x) for x in each if str(x) != "1") or "1" for each in factors)
        return " + ".join(products)

    def _keywords(self, construct: str) -> str:
        keywords = ACCESS_KEYWORDS.get(f"{construct}/{self._form}")
        return f", {keywords}" if keywords else ""

    def _described(self, descriptor: Descriptor, method: str, *value: str) -> str:
        name = descriptor.name
        if self._form == "local-descriptor":
            name = descriptor.code(self._program, self._array.name)
        if descriptor.by_rows:
            rows = self._emitter.expr(self._index[0])
            return f"{name}.{method}({', '.join([*value, rows, self._start(1)])})"
        starts = _listed(descriptor.ordered([self._start(a) for a in range(len(self._dims))]))
        if self._form == "descriptor-function":
            return f"tl.{method}_tensor_descriptor({', '.join([name, starts, *value])})"
        return f"{name}.{method}({', '.join([starts, *value])})"

    def _block_pointer(self, *value: str) -> str:
        """The arguments of a load or store through one. Its `order` starts at the densest axis."""
        array, axes = self._array, range(len(self._dims))
        parts = (
            extents_of(self._program, array),
            strides_of(self._program, array),
            map(self._start, axes),
            self._dims,
            reversed(array.order or axes),
        )
        pointer = f"tl.make_block_ptr({array.name}, {', '.join(map(as_tuple, parts))})"
        checks = [f"boundary_check={as_tuple(self._checked())}"] * bool(self._checked())
        return ", ".join([pointer, *value, *checks])

    def _start(self, axis: int) -> str:
        at = self._index[axis]
        if at in (Const(0), Const(1)):
            return "0" if at == Const(0) else str(self._dims[axis])
        return f"{self._emitter.expr(at)} * {self._dims[axis]}"

    def _axis(self, axis: int) -> str:
        if axis == self._sparse or not self._dims:
            code = self._emitter.expr(self._index[axis])
        else:
            dim, start = self._dims[axis], self._start(axis)
            code = arange(dim) if start == "0" else f"({start} + {arange(dim)})"
            if self._form == "hinted":
                code = f"tl.max_contiguous(tl.multiple_of({code}, {dim}), {dim})"
        return f"tl.cast({code}, tl.int64)" if "wide-indices" in self._program.options else code

    def _axes(self) -> list[str]:
        """The elements' indices along each axis, shaped to broadcast against the others."""
        rank = len(self._index)
        return [spread(self._axis(axis), axis, rank) for axis in range(rank)]

    def _checked(self) -> list[int]:
        """The axes along which a tile may stick out, as far as the kernel can know."""
        sizes = zip(
            self._program.extents(self._array), self._program.sizes(self._dims), strict=False
        )
        is_open = self._form == "masked" or "passed-shapes" in self._program.options
        return [axis for axis, (extent, size) in enumerate(sizes) if is_open or extent % size]

    def _mask(self) -> str:
        axes, extents = self._axes(), extents_of(self._program, self._array)
        return " & ".join(f"({axes[axis]} < {extents[axis]})" for axis in self._checked())
