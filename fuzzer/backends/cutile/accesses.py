"""The many ways in which cuTile loads and stores a tile."""

from fuzzer.backends.emitter import Emitter
from fuzzer.backends.python_text import as_tuple
from strategies.tile.ir.nodes import Const, Load, Store

_PADDING = {"zero": "ZERO", "nan": "NAN", "inf": "POS_INF", "-inf": "NEG_INF"}
_RELAXED = ", memory_order=ct.MemoryOrder.RELAXED, memory_scope=ct.MemoryScope.DEVICE"
_VIEWS = ("view", "stepped-view", "unchecked-view", "counted-view")
_SWAPS = {"exchange": "xchg", "raw-exchange": "xchg"}


class Access:
    """One load or store. CuPy has no fp8, so such an array holds bits, and tiles are bitcast."""

    def __init__(self, emitter: Emitter, node: Load | Store) -> None:
        self._emitter, self._node, self._form = emitter, node, node.form
        self._array = emitter.typing.arrays[node.array]
        self._name, self._dims = node.array, self._array.tile
        self._index = [
            emitter.typed(at) if not self._dims else emitter.expr(at) for at in node.index
        ]
        self._sparse = emitter.typing.sparse_axis(node)
        # The axes of the array, in the order in which the call sees them.
        axes = tuple(range(len(self._dims)))
        orders = {"reordered": axes[::-1], "axis-order": axes[1:] + axes[:1]}
        self._order = orders.get(node.form or "")
        self._ragged = emitter.program.is_ragged(self._array)
        self._is_bits = emitter.typing.tile_of(self._array).element.kind == "operand"
        plain = not node.form and not (isinstance(node, Store) and node.atomic)
        if self._sparse is not None and len(self._dims) > 1 and plain:
            # With every index past the array's edge the tile lies outside, as only gather allows.
            extent = emitter.program.extents(self._array)[self._sparse]
            if extent % emitter.program.sizes(self._dims)[self._sparse] == 0:
                self._form = "advanced"

    def load(self, padding: str) -> str:
        code = self._load(padding)
        dtype = self._emitter.dtypes[self._array.dtype]
        return f"ct.bitcast({code}, {dtype})" if self._is_bits else code

    def store(self, value: str, atomic: str | None) -> str:
        name, form = self._name, self._form
        if self._is_bits:
            value = f"ct.bitcast({value}, ct.uint8)"
        if form in _VIEWS:
            return self._view(f"atomic_store_{atomic}" if atomic else "store", rest=f", {value}")
        raw, op = f"{name}.get_raw_memory()", atomic or _SWAPS.get(form or "")
        if op and form in ("raw", "raw-exchange"):
            return f"{raw}.atomic_{op}_offset({self._offsets()}, {value}{self._mask()})"
        if op:
            settings = _RELAXED * (form == "relaxed") + self._checks()
            return f"ct.atomic_{op}({name}, {self._elements()}, {value}{settings})"
        if form == "raw-compare-and-swap":
            at, mask = self._emitter.temporary(self._offsets()), self._mask()
            return f"{raw}.atomic_cas_offset({at}, {raw}.load_offset({at}{mask}), {value}{mask})"
        if form == "compare-and-swap":
            at = self._emitter.temporary(self._elements())
            return f"ct.atomic_cas({name}, {at}, ct.gather({name}, {at}), {value})"
        if form == "advanced":
            return f"ct.store_advanced_indexing({name}, {self._slices()}, {value}{self._hints()})"
        if form == "raw":
            return f"{raw}.store_offset({self._offsets()}, {value}{self._mask()})"
        if form == "indexed" or self._sparse is not None:
            return f"ct.scatter({name}, {self._elements()}, {value}{self._checks()})"
        if self._order:
            value = f"ct.permute({value}, {self._order})"
        return f"ct.store({self._tile()}, {value}{self._settings()})"

    def _load(self, padding: str) -> str:
        name, form, dims = self._name, self._form, self._dims
        mode = "NEG_ZERO" if form == "negative-zero" else _PADDING[padding]
        padded = f", padding_mode=ct.PaddingMode.{mode}" * (self._ragged or mode != "ZERO")
        filled = f', padding_value=float("{padding}")' * (padding != "zero")
        if form in _VIEWS:
            return self._view("load", padded, self._hints())
        if form == "advanced":
            return f"ct.load_advanced_indexing({name}, {self._slices()}{padded}{self._hints()})"
        if form == "raw":
            return f"{name}.get_raw_memory().load_offset({self._offsets()}{self._mask()}{filled})"
        if form == "indexed" or self._sparse is not None:
            return f"ct.gather({name}, {self._elements()}{filled}{self._checks()})"
        if not self._order:
            return f"ct.load({self._tile()}, {as_tuple(dims)}{padded}{self._settings()})"
        shape = as_tuple(dims[axis] for axis in self._order)
        code = f"ct.load({self._tile()}, {shape}{padded}{self._settings()})"
        return f"ct.permute({code}, {tuple(map(self._order.index, range(len(dims))))})"

    def _view(self, method: str, padded: str = "", rest: str = "") -> str:
        """A call of a tiled view's method. `rest` holds its arguments after the index."""
        (first, *others), settings = self._index, padded
        if self._form == "stepped-view":
            # The tiles overlap along the first axis, where an index then counts elements.
            first = self._start(0)
            settings += f", traversal_steps={as_tuple([1, *self._dims[1:]])}"
        view = f"{self._name}.tiled_view({as_tuple(self._dims)}{settings})"
        first += f" % {view}.num_tiles(0)" * (self._form == "counted-view")
        rest += ", check_bounds=False" * (self._form == "unchecked-view")
        return f"{view}.{method}({as_tuple([first, *others])}{rest})"

    def _tile(self) -> str:
        """The code of the array, and of the tile's index in it."""
        name, (first, *rest) = self._name, self._index
        if self._form == "sliced":
            name, first = f"{name}.slice(0, {self._start(0)}, {name}.shape[0])", "0"
        elif self._form == "chosen-array":
            always = "ct.bid(2) < ct.num_blocks(2)"
            name = f"({name} if {always} else {name}.slice(0, 0, ct.bid(2)))"
        elif self._form == "counted":
            first += f" % ct.num_tiles({name}, 0, {as_tuple(self._dims)})"
        index = [first, *rest]
        if self._form == "last-sliced":
            last = len(index) - 1
            name, index[last] = f"{name}.slice(-1, {self._start(last)}, {name}.shape[-1])", "0"
        return f"{name}, {as_tuple(index[a] for a in self._order or range(len(index)))}"

    def _start(self, axis: int) -> str:
        at_origin = self._node.index[axis] == Const(0)
        return "0" if at_origin else f"{self._index[axis]} * {self._dims[axis]}"

    def _axis(self, axis: int) -> str:
        if axis == self._sparse:
            return self._index[axis]
        counted, start = f"ct.arange({self._dims[axis]}, dtype=ct.int32)", self._start(axis)
        return counted if start == "0" else f"({start} + {counted})"

    def _axes(self) -> list[str]:
        """The elements' indices along each axis, shaped to broadcast against the others."""
        if len(self._dims) < 2:
            return [self._axis(0) if self._dims else self._index[0]]
        axes = range(len(self._dims))
        cuts = (", ".join(":" if a == axis else "None" for a in axes) for axis in axes)
        return [f"{self._axis(axis)}[{cut}]" for axis, cut in enumerate(cuts)]

    def _elements(self) -> str:
        wide = "ct.astype({}, ct.int64)" if self._form == "wide" else "{}"
        return as_tuple(map(wide.format, self._axes()))

    def _slices(self) -> str:
        return as_tuple(
            self._axis(axis)
            if axis == (self._sparse or 0)
            else f"ct.Slice({self._start(axis)}, {dim})"
            for axis, dim in enumerate(self._dims)
        )

    def _offsets(self) -> str:
        return " + ".join(f"{at} * {self._name}.strides[{a}]" for a, at in enumerate(self._axes()))

    def _mask(self) -> str:
        inside = (f"({at} < {self._name}.shape[{a}])" for a, at in enumerate(self._axes()))
        return f", mask={' & '.join(inside)}" * (self._ragged or self._form == "masked")

    def _checks(self) -> str:
        mask = self._mask() if self._form == "masked" else ""
        return mask + ", check_bounds=False" * (self._form in ("masked", "unchecked"))

    def _hints(self) -> str:
        options = self._emitter.program.options
        return "".join(f", {o}" for o in options if o.startswith("latency")) + (
            ", allow_tma=False" * ("no-tma" in options)
        )

    def _settings(self) -> str:
        order = "ACQUIRE" if isinstance(self._node, Load) else "RELEASE"
        by_form = {
            "axis-order": f", order={self._order}",
            "synchronised": _RELAXED.replace("RELAXED", order),
            "reordered": ', order="F"',
            "unchecked": ", check_bounds=False",
            "relaxed": _RELAXED,
        }
        return by_form.get(self._form or "", "") + self._hints()
