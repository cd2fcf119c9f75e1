"""Draws arrays, and the loads and stores that reach into them."""

import itertools
import math
from typing import Any, Final, Protocol

from msgspec.structs import replace

from strategies.choices import Chooser
from strategies.tile.generation.builder import ProgramBuilder
from strategies.tile.generation.real_weights import Real
from strategies.tile.generation.weights import Data, Layouts, Length, Memory
from strategies.tile.ir import walk
from strategies.tile.ir.nodes import BLOCK_INDEX, Array, Call, Const, Expr, Load, Store
from strategies.tile.ir.spans import INFINITIES, NANS
from strategies.tile.ir.types import INDEX, Type
from strategies.tile.ir.uses import Use

_ATOMICS: Final = ("add", "min", "max", "and", "or", "xor")


class IndexExpressions(Protocol):
    """The part of the expression generator that an access draws its indices from."""

    def operand(self, type_: Type, depth: int) -> Expr: ...

    def index(self, count: int) -> Expr: ...

    def bounded(self, name: str, count: int, type_: Type) -> Expr: ...


class Accesses:
    """The generator of loads, stores and the arrays that they reach.

    An array that is loaded and stored gives each block one tile's length of its first axis.
    """

    def __init__(
        self, choose: Chooser, builder: ProgramBuilder, expressions: IndexExpressions
    ) -> None:
        self.expressions = expressions
        self.choose, self.builder, self.config = choose, builder, builder.config

    def load(self, type_: Type, given: tuple[Expr | None, ...] = ()) -> Load:
        """A load. An idiom has `given` the index on some axes, and then it reads an input."""
        config, index = self.config, [self._tile_index() for _ in type_.shape or (1,)]
        index = [at or own for own, at in itertools.zip_longest(index, given)]
        ordered = config.capabilities.ordered_memory and not any(given)
        if ordered and config.sometimes("load-and-store", Memory.LOAD_OUTPUT_RATE):
            array = self._reused(self._loaded_outputs(type_), type_, self.builder.outputs, "out")
            index[0] = BLOCK_INDEX
        else:
            alike = [a for a in self.builder.inputs if _holds(a, type_) and not a.structure]
            array = self._reused(alike, type_, self.builder.inputs, "a")
        load = Load(array.name, tuple(index))
        if config.capabilities.shared_loads and type_.rank:
            load = replace(load, shared=config.swarm.sometimes("shared-load", *Memory.SHARED_LOAD))
        if config.capabilities.special_padding and type_.element.kind == "float":
            ragged = config.empty.is_ragged(array)
            if ragged and config.sometimes("special-padding", Memory.SPECIAL_PADDING_RATE):
                paddings = ("-inf",) if config.empty.real else ("-inf", "inf", "nan")
                load = replace(load, padding=self.choose.one(paddings))
        if any(given):
            return load
        if (axis := self._sparse_axis("gather", load, array, type_)) is not None:
            index[axis] = self._elements(index[axis], type_, axis, array not in self.builder.inputs)
        return replace(load, index=tuple(index))

    def structured(self, type_: Type, structure: Any) -> Load:
        name, pattern = f"a{len(self.builder.inputs)}", self._pattern()
        array = Array(name, type_.dtype, type_.dims, (1, 1), (0, 0), 8, 0, pattern)
        self.builder.inputs.append(replace(array, structure=structure))
        return Load(name, (Const(0), Const(0)))

    def store(self, name: str) -> Store:
        """A store of `name`. Unless it is atomic, each block and loop trip gets its own tile."""
        type_, outputs = self.builder.types[name], self.builder.outputs
        loaded = self._loaded_outputs(type_)
        index = [self._tile_index() for _ in type_.shape or (1,)]
        store = Store(f"out{len(outputs)}", (), name)
        if loaded and self.choose.chance(Memory.STORE_TO_LOADED_OUTPUT):
            array, index[0] = self.choose.recent(loaded), BLOCK_INDEX
        else:
            array = self._array(store.array, type_)
            options = [replace(store, atomic=op) for op in _ATOMICS]
            usable = [s for s in options if self._accepts(s, array, (INDEX,) * len(index), type_)]
            weighted = ((self.config.weight(f"atomic-{s.atomic}"), s) for s in usable)
            store = self.choose.weighted([(Memory.PLAIN_STORE_WEIGHT, store), *weighted])
            if store.atomic:
                array = replace(self._with_data(array), preset=True, special=0)
            else:
                index = self._own_tile(type_.rank)
            outputs.append(array)
        store = replace(store, array=array.name)
        if (axis := self._sparse_axis("scatter", store, array, type_)) is not None:
            index[axis] = self._elements(index[axis], type_, axis, not store.atomic)
        return replace(store, index=tuple(index))

    def atomic_sum(self, name: str) -> Store:
        """A store that adds `name`, from every block, to one tile."""
        type_, outputs = self.builder.types[name], self.builder.outputs
        array = self._with_data(self._array(f"out{len(outputs)}", type_))
        outputs.append(replace(array, preset=True))
        return Store(array.name, (Const(0),) * type_.rank, name, "add")

    def unwritten(self) -> list[Array]:
        statements = walk.statements(self.builder.program().body)
        written = {s.array for s in statements if isinstance(s, Store)}
        return [array for array in self.builder.outputs if array.name not in written]

    def _loaded_outputs(self, type_: Type) -> list[Array]:
        statements = walk.statements(self.builder.program().body)
        atomic = {s.array for s in statements if isinstance(s, Store) and s.atomic}
        presets = (a for a in self.builder.outputs if a.preset and a.name not in atomic)
        return [array for array in presets if _holds(array, type_)]

    def _reused(self, alike: list[Array], type_: Type, among: list[Array], prefix: str) -> Array:
        reuse = Memory.REUSE_INPUT if prefix == "a" else Memory.REUSE_LOADED_OUTPUT
        if alike and self.choose.chance(reuse):
            return self.choose.one(alike)
        array = self._with_data(self._array(f"{prefix}{len(among)}", type_))
        among.append(replace(array, preset=prefix == "out"))
        return among[-1]

    def _accepts(
        self, node: Load | Store, array: Array, index: tuple[Type, ...], tile: Type
    ) -> bool:
        program = replace(self.config.empty, outputs=(array,))
        return self.config.capabilities.accepts(Use(node, index, tile, program))

    def _sparse_axis(self, name: str, node: Load | Store, array: Array, tile: Type) -> int | None:
        enabled = tile.rank and self.config.weight(name)
        if not (enabled and self.config.sometimes(name, Memory.SPARSE_RATE)):
            return None
        axis = self.choose.one([0] * Memory.EXTRA_ROW_WEIGHT + [*range(tile.rank)])
        index = tuple(tile.along([a]).of("i32") if a == axis else INDEX for a in range(tile.rank))
        return axis if self._accepts(node, array, index, tile) else None

    def _elements(self, at: Expr, tile: Type, axis: int, within: bool) -> Expr:
        """A vector of indices. `within` asks for each element of tile number `at`, once."""
        vector = tile.along([axis]).of("i32")
        size = vector.size
        if not within and self.choose.chance(Memory.COMPUTED_ELEMENTS):
            value = self.expressions.operand(vector, Length.SHALLOW_DEPTH)
            reach = size + self.choose.integer(0, Memory.MAX_OVERREACH)
            return Call("mod", (Call("abs", (value,)), Const(reach)))
        steps = [k for k in Memory.PERMUTATION_STEPS if math.gcd(k, size) == 1 and k <= size]
        step = self.choose.one(steps)
        order: Expr = Call("iota", (Const(0), Const(step)), shape=vector.dims)
        if step > 1:
            order = Call("mod", (order, Const(size)))
        if at != Const(0):
            order = Call("add", (order, at if size == 1 else Call("mul", (at, Const(size)))))
        return (
            self.builder.let(order, vector) if self.choose.chance(Memory.NAME_ELEMENTS) else order
        )

    def _array(self, name: str, type_: Type) -> Array:
        """A new array with a drawn layout. `fit` gives it its number of tiles later."""
        choose, config = self.choose, self.config
        ragged = config.swarm.sometimes("ragged", *Layouts.RAGGED)
        trim = tuple(
            choose.integer(0, n // Layouts.TRIM_DIVISOR) if ragged else 0
            for n in type_.shape or (1,)
        )
        if ragged and choose.chance(Layouts.ALIGNED_ROWS):
            # Rows that stay 16-byte aligned keep the vector and TMA paths, which must then mask.
            trim = (*trim[:-1], trim[-1] - trim[-1] % (128 // type_.element.bits))
        array = Array(name, type_.dtype, type_.dims, (1,) * len(trim), trim)
        if config.sometimes("strided", Layouts.STRIDED_RATE):
            others = list(itertools.permutations(range(len(trim))))[1:]
            array = replace(
                array,
                order=choose.one([(), *others]),
                step=choose.one(Layouts.STEPS),
                margin=choose.one(Layouts.MARGINS),
            )
        if config.sometimes("offset-array", Layouts.OFFSET_RATE):
            array = replace(array, skip=choose.one(Layouts.SKIPS))
        return array

    def _with_data(self, array: Array) -> Array:
        element = Type(array.dtype).element
        if element.kind == "bool":
            return replace(array, pattern=self._pattern())
        is_real = self.config.empty.real and element.kind == "float"
        if is_real and self.config.swarm.sometimes("real-data", *Real.DATA):
            peak = self.choose.weighted(Real.PEAKS)
            return replace(array, peak=peak, pattern=self._pattern(), real=True)
        bits = element.precision or min(60, int(math.log2(element.highest + 1)))
        half_width = 2 ** max(1, bits // 2 - 1)
        peak = self.choose.weighted((*Data.SMALL_PEAKS, (Data.HALF_WIDTH_WEIGHT, half_width)))
        if self.choose.chance(
            Data.FULL_WIDTH_FLOAT if element.is_float else Data.FULL_WIDTH_INTEGER
        ):
            peak = self.choose.one((2 ** max(1, bits - 3), 2**bits - 1))
        fraction = self.choose.one(Data.FRACTION_BITS) if element.is_float else 0
        array = replace(array, peak=peak, fraction=fraction, pattern=self._pattern())
        may_be_special = element.kind == "float" and not is_real
        if may_be_special and self.config.sometimes("special-values", Data.SPECIAL_VALUES_RATE):
            return replace(array, special=self.choose.one((INFINITIES, NANS)))
        return array

    def _pattern(self) -> int:
        return self.choose.integer(0, Data.PATTERNS - 1) * Data.PATTERNS + len(self.builder.inputs)

    def _tile_index(self) -> Expr:
        if self.choose.chance(Memory.COMPUTED_TILE_INDEX):
            return self.expressions.index(self.choose.integer(*Memory.COMPUTED_TILES))
        indices = self.builder.loop_indices * Memory.LOOP_INDEX_WEIGHT
        name = self.choose.one([None, BLOCK_INDEX, *indices])
        return self.expressions.bounded(name, Memory.MAX_TILES, INDEX) if name else Const(0)

    def _own_tile(self, rank: int) -> list[Expr]:
        trip: Expr | None = None
        for name in self.builder.loop_indices:
            span, dtype = self.builder.analysis.ranges.spans[name], self.builder.types[name].dtype
            offset: Expr = name
            if span.low < 0 or span.high >= Memory.MAX_TRIP_TILES:
                offset = Call("sub", (name, Const(int(span.low), dtype)))
            trips = int(span.high - (0 if offset == name else span.low)) + 1
            if trips > Memory.MAX_TRIP_TILES:
                trips, offset = (
                    Memory.MAX_TRIP_TILES,
                    Call("mod", (offset, Const(Memory.MAX_TRIP_TILES, dtype))),
                )
            if dtype != "i32":
                offset = Call("cast", (offset,), dtype="i32")
            trip = offset if trip is None else _flatten(trip, trips, offset)
        if rank < 2:
            return [_flatten(trip, self.config.empty.blocks, BLOCK_INDEX) if trip else BLOCK_INDEX]
        index: list[Expr] = [BLOCK_INDEX, trip or Const(0), Const(0)][:rank]
        first = self.choose.integer(0, rank - 1)
        return index[first:] + index[:first]


def _holds(array: Array, type_: Type) -> bool:
    return (array.dtype, array.tile) == (type_.dtype, type_.dims)


def _flatten(outer: Expr, count: int, inner: Expr) -> Expr:
    return Call("add", (Call("mul", (outer, Const(count))), inner))
