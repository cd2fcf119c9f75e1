"""Adds tiles to what the generator of scalar programs draws."""

import contextlib
import dataclasses
import math
from collections.abc import Iterator
from typing import NamedTuple

from strategies.choices import Chooser
from strategies.scalar.generation.builder import Builder, Scope
from strategies.scalar.generation.expressions import Expressions, NewHelper
from strategies.scalar.generation.statements import Statements
from strategies.scalar.nodes import (
    Assign,
    Block,
    Call,
    Const,
    Element,
    Expr,
    Helper,
    Part,
    Statement,
    root,
)
from strategies.scalar.ops import tiles
from strategies.scalar.ops.op import Signature
from strategies.scalar.ops.table import signatures
from strategies.scalar.tile_maps import OPERATORS, fits_a_block, is_mappable, is_uniform
from strategies.scalar.tiles import weights
from strategies.scalar.types import ALGEBRAIC, Type, leaves, nested, type_features
from strategies.scalar.validate import Capabilities
from strategies.swarm import Selection

_REDUCTIONS = ("tile-sum", "tile-max", "tile-dot")
_SCARCE = ("row-sums", "column-sums", "to-components", "from-components")  # few tiles fit these
_Options = list[tuple[str, list[Signature]]]  # ops, each with the signatures that the case has


class TileBuilder(Builder):
    def __init__(self, choose: Chooser, capabilities: Capabilities, selection: Selection) -> None:
        self.has_memory = True  # false inside a map, which sees neither tiles nor arrays
        kinds = [kind for kind in (*ALGEBRAIC, "struct") if f"tile-of-{kind}" in selection.wanted]
        offered = (k for k in (*ALGEBRAIC, "struct") if f"tile-of-{k}" in capabilities.offers)
        self._kinds = kinds or [choose.one(["vec", "mat", *offered])]
        super().__init__(choose, capabilities, selection)
        needs_rows = not selection.wanted.isdisjoint((*_SCARCE, *tiles.VIEWS, "rank-2"))
        shape = choose.weighted([pair for pair in weights.SHAPES if pair[1][needs_rows:]])
        related = (shape, shape[::-1], shape[:1], shape[1:], (math.prod(shape),))
        self.shapes = [shape for shape in dict.fromkeys(related) if shape in tiles.SHAPES]

    def enables(self, feature: str) -> bool:
        is_needed = feature in (*self._kinds, "aggregate-array")
        return (is_needed and feature in self.offers) or super().enables(feature)

    def admits(self, type_: Type) -> bool:
        if type_.kind != "tile":
            return super().admits(type_)
        is_small = type_.extents in self.shapes and len(leaves(type_)) <= weights.MAX_NUMBERS
        if not (self.has_memory and is_small and tiles.can_be_element(type_.fields[0])):
            return False
        return super().admits(type_.fields[0]) and type_features(type_) <= self.offers

    def can_store(self, type_: Type) -> bool:
        return self.has_memory and super().can_store(type_)

    def any_type(self) -> Type:
        choose = self.choose
        if not (self.has_memory and choose.chance(weights.TILE_RATE)):
            return super().any_type()
        is_aggregate = self.aggregates and choose.chance(weights.AGGREGATE_RATE)
        element = choose.one(self.aggregates if is_aggregate else self.scalars)
        is_other = choose.chance(weights.OTHER_SHAPE_RATE)
        tile = element.tile(choose.one(self.shapes) if is_other else self.shapes[0])
        return tile if self.admits(tile) else element

    @contextlib.contextmanager
    def with_memory(self, has_memory: bool) -> Iterator[None]:
        before, self.has_memory = self.has_memory, has_memory
        try:
            yield
        finally:
            self.has_memory = before


class _Map(NamedTuple):
    """A map whose body is being drawn."""

    shape: tiles.Shape
    outside: Scope
    inside: Scope


class TileExpressions(Expressions):
    _builder: TileBuilder

    def __init__(self, builder: TileBuilder, new_helper: NewHelper) -> None:
        super().__init__(builder, new_helper)
        self._map: _Map | None = None

    def draw(self, scope: Scope, type_: Type, depth: int | None = None) -> Expr:
        choose, map_ = self._choose, self._map
        if map_ and scope is map_.inside and depth == 0 and choose.chance(weights.EACH_RATE):
            return self._leaf(map_, type_) or super().draw(scope, type_, 0)
        if type_.kind != "tile" and depth != 0 and self._builder.has_memory:
            options = self._fitting(_REDUCTIONS, type_)
            if options and choose.chance(weights.REDUCTION_RATE):
                return self._applied(scope, options, type_)
        return super().draw(scope, type_, depth)

    def literal(self, type_: Type) -> Expr:
        if type_.kind == "tile":
            return Call("tile-full", (self.literal(type_.fields[0]),), type_)
        return super().literal(type_)

    def scratch(self, scope: Scope, type_: Type) -> Element:
        """An input's element, since a kernel never loads what it stores."""
        array = self._builder.input(type_)
        return Element(array.name, self.index(scope, array.width))

    def _fitting(self, ops: tuple[str, ...], type_: Type) -> _Options:
        builder = self._builder
        every = ((op, signatures(op, type_)) for op in ops if op in builder.offers)
        fitting = ((op, [s for s in own if all(map(builder.admits, s))]) for op, own in every)
        return builder.swarm.narrowed((op, (op, own)) for op, own in fitting if own)

    def _applied(self, scope: Scope, options: _Options, type_: Type) -> Call:
        op, fitting = self._choose.one(options)
        return Call(op, self._operands(scope, op, self._signature(scope, fitting), 2), type_)

    def _op(self, scope: Scope, type_: Type, depth: int) -> Expr:
        if type_.kind != "tile":
            return super()._op(scope, type_, depth)
        scarce = self._fitting(_SCARCE, type_) if depth else []
        if scarce and self._choose.chance(weights.SCARCE_RATE):
            return self._applied(scope, scarce, type_)
        can_map = is_mappable(type_.fields[0]) or (fits_a_block(type_) and not scope.in_helper)
        if can_map and (not depth or self._choose.chance(weights.MAP_RATE)):
            return self._mapped(scope, type_)
        return super()._op(scope, type_, depth) if depth else self.literal(type_)

    def _weight(self, op: str) -> int:
        if op in ("map", "each", *tiles.VIEWS):  # these are drawn only where they are valid
            return 0
        return (
            self._builder.swarm.weight(op, *weights.OP) if op in tiles.OPS else super()._weight(op)
        )

    def _operands(self, scope: Scope, op: str, types: Signature, depth: int) -> tuple[Expr, ...]:
        if op == "tile-full" and self._builder.gradient:
            return (self.literal(types[0]),)
        if op == "load-past-edge":
            array = self._builder.input(types[0])
            return (Element(array.name, Const(self._choose.integer(0, array.width - 1))),)
        if op in ("choose", "select") or not types or types[0].kind != "tile":
            return super()._operands(scope, op, types, depth)
        return tuple(self._view(scope, t) or self.draw(scope, t, depth - 1) for t in types)

    def _view(self, scope: Scope, type_: Type) -> Expr | None:
        options = self._fitting(tiles.VIEWS, type_)
        if not (options and self._choose.chance(weights.VIEW_RATE)):
            return None
        op, fitting = self._choose.one(options)
        source = self._stored(scope, self._signature(scope, fitting)[0])
        return source and Call(op, (source,), type_)

    def _stored(self, scope: Scope, type_: Type) -> Expr | None:
        """A name or a load."""
        names, can_load = scope.of(type_), self._builder.can_store(type_)
        if names and (not can_load or self._choose.chance(weights.NAME_RATE)):
            return self._choose.recent(names)
        return self._element(scope, type_) if can_load else None

    def _mapped(self, scope: Scope, type_: Type) -> Expr:
        passed = [name for name in scope.visible if is_mappable(scope.types[name])]
        inside, element = dataclasses.replace(scope, visible=passed), type_.fields[0]
        outer, self._map = self._map, _Map(type_.extents, scope, inside)
        try:
            with self._builder.with_memory(False):
                bodies = (self._body(inside, element) for _ in range(weights.MAP_ATTEMPTS))
                body = next((body for body in bodies if not is_uniform(body)), None)
        finally:
            self._map = outer
        return self.literal(type_) if body is None else Call("map", (body,), type_)

    def _body(self, scope: Scope, type_: Type) -> Expr:
        choose, products = self._choose, self._fitting(tuple(OPERATORS), type_)
        if products and choose.chance(weights.OPERATOR_RATE):
            op, (types, *_) = choose.one(products)
            operands = (self.draw(scope, x, 0) for x in types)
            return Call(op, tuple(operands), type_)
        is_call = self._builder.sometimes("helper", weights.MAPPED_HELPER_RATE)
        call = self.call(scope, type_, 1) if is_call else None
        return call or self._op(scope, type_, choose.one(weights.MAP_DEPTHS))

    def _leaf(self, map_: _Map, type_: Type) -> Expr | None:
        """The element of a tile that the map is at, or a part of that."""
        scope, builder = map_.outside, self._builder
        wholes = [
            (name, whole.fields[0])
            for name in scope.visible
            if (whole := scope.types[name]).extents == map_.shape
            and type_ in list(nested(whole.fields[0]))[:-1]
        ]
        if wholes and self._choose.chance(weights.PART_RATE):
            name, element = self._choose.recent(wholes)
            return self.part(map_.inside, Call("each", (name,), element), element, type_)
        with builder.with_memory(True):
            if not builder.admits(tile := type_.tile(map_.shape)):
                return None
            source = self._view(scope, tile) or self._stored(scope, tile)
        return source and Call("each", (source,), type_)


class TileStatements(Statements):
    def __init__(self, builder: TileBuilder) -> None:
        super().__init__(builder)
        self._expressions = TileExpressions(builder, self._helper)

    def shown(self, scope: Scope, value: Expr, type_: Type) -> Iterator[Statement]:
        """A tile of structs that no array can hold is shown as a tile of each field."""
        is_mixed = type_.kind == "tile" and not self._builder.can_store(type_)
        if not (
            is_mixed and isinstance(value, str) and all(map(is_mappable, type_.fields[0].fields))
        ):
            yield from super().shown(scope, value, type_)
            return
        each = Call("each", (value,), type_.fields[0])
        for at, field in enumerate(each.type.fields):
            tile = field.tile(type_.extents)
            yield from self.shown(scope, Call("map", (Part(each, Const(at)),), tile), tile)

    def _helper(self, caller: Scope, returns: Type | None, for_slope: bool) -> Helper | None:
        """Only tiles are passed by reference."""
        visible = [name for name in caller.visible if caller.types[name].extents]
        return super()._helper(dataclasses.replace(caller, visible=visible), returns, for_slope)

    def _helper_body(self, scope: Scope, has_refs: bool) -> tuple[Block, Expr | None]:
        scope.fixed |= {
            name for name in scope.visible if scope.types[name].extents and not has_refs
        }
        return super()._helper_body(scope, has_refs)

    def _store(self, scope: Scope) -> list[Statement]:
        if not self._builder.can_store(type_ := self._builder.any_type()):
            return []
        return list(self.shown(scope, self._expressions.draw(scope, type_), type_))

    def _write(self, scope: Scope, place: Expr, type_: Type, always: bool = False) -> Assign:
        start = root(place)
        if place != start and isinstance(start, str) and scope.types[start].kind == "tile":
            return Assign(place, self._expressions.draw(scope, type_))
        is_shared = scope.in_helper and not scope.returns and bool(type_.extents)
        return super()._write(scope, place, type_, always or is_shared)
