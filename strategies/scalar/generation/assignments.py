"""Draws the statements that give a name or an element a value."""

from collections.abc import Iterator, Sequence
from typing import Any

from strategies.scalar.generation import weights
from strategies.scalar.generation.builder import Builder, Scope
from strategies.scalar.generation.expressions import Expressions, NewHelper
from strategies.scalar.nodes import (
    Assign,
    Call,
    Const,
    Element,
    Expr,
    Let,
    Part,
    Statement,
    Unpack,
    root,
)
from strategies.scalar.types import BOOL, I32, RECORDS, Type, nested, parts

_AUGMENTED = ("add", "add", "sub", "mul", "and", "or", "xor")


class Assignments:
    def __init__(self, builder: Builder, new_helper: NewHelper) -> None:
        self._builder, self._choose = builder, builder.choose
        self._expressions = Expressions(builder, new_helper)

    def shown(self, scope: Scope, value: Expr, type_: Type) -> Iterator[Statement]:
        """Statements that put a value into outputs. In a loop they add it, so every trip counts."""
        if type_ == BOOL:
            yield from self.shown(scope, Call("cast", (value,), I32), I32)
        elif self._builder.can_store(type_) and (
            self._builder.can("add", type_) or not scope.loops
        ):
            yield Assign(self._builder.unused_element(type_), value, "add" if scope.loops else None)
        else:
            inner = list(enumerate(parts(type_)))
            for at, part in inner if type_.kind in RECORDS else (inner[0], inner[-1]):
                yield from self.shown(scope, Part(value, Const(at)), part)

    def _may_store(self, scope: Scope) -> bool:
        builder, effect = self._builder, "effect-in-expression"
        return not scope.in_helper or (
            not (builder.gradient or scope.is_pure) and builder.enables(effect)
        )

    def _assignable(self, scope: Scope) -> list[str]:
        has_tuples = "tuple-assignment" in self._builder.offers
        return [name for name in scope.variables if has_tuples or scope.types[name].kind != "tuple"]

    def _define(self, scope: Scope, type_: Type, value: Expr) -> Let:
        scope.visible.append(name := self._builder.new_name(scope, type_))
        return Let(name, value)

    def _let(self, scope: Scope) -> list[Statement]:
        type_, expressions = self._builder.any_type(), self._expressions
        is_literal = self._choose.chance(weights.LITERAL_RATE)
        value = expressions.literal(type_) if is_literal else expressions.draw(scope, type_)
        after = self._spoil(scope, value)
        return [self._define(scope, type_, value), *after]

    def _spoil(self, scope: Scope, value: Expr) -> list[Statement]:
        """Now and then, a write to a place that the value copies. The copy must not change."""
        copied = value.args if isinstance(value, Call) and value.op == "make" else (value,)
        names = [name for name in map(root, copied) if name in self._assignable(scope)]
        outputs = {a.name: a.element for a in self._builder.declared.arrays if a.is_output}
        elements = [x for x in copied if isinstance(x, Element) and x.array in outputs]
        if self._builder.gradient or not self._choose.chance(weights.SPOIL_RATE):
            return []
        if elements and self._may_store(scope):
            return [self._write(scope, elements[0], outputs[elements[0].array])]
        return self._overwrite(scope, list(map(str, names))) if names else []

    def _write(self, scope: Scope, place: Expr, type_: Type, always: bool = False) -> Assign:
        ops = _AUGMENTED[:3] if self._builder.gradient else _AUGMENTED
        fitting = [op for op in ops if self._builder.can(op, type_)]
        is_augmented = always or self._builder.sometimes("augmented", weights.AUGMENTED_RATE)
        op: Any = self._choose.one(fitting) if fitting and is_augmented else None
        return Assign(place, self._expressions.draw(scope, type_), op)

    def _assign(self, scope: Scope) -> list[Statement]:
        return self._overwrite(scope, self._assignable(scope))

    def _overwrite(self, scope: Scope, names: list[str]) -> list[Statement]:
        """Assigns to some of the names, by any kind of assignment that they can take."""
        builder = self._builder
        mutable = [] if builder.gradient else [n for n in names if _is_mutable(scope.types[n])]
        makers = {
            "assign": (self._assign_one, names),
            "part-assignment": (self._assign_part, mutable),
            "unpack": (self._assign_several, names),
        }
        options = [
            (builder.swarm.weight(kind, weights.ASSIGNMENTS[kind]), maker)
            for kind, maker in makers.items()
            if maker[1] and builder.enables(kind)
        ]
        assign, targets = self._choose.weighted(options)
        return assign(scope, targets)

    def _assign_one(self, scope: Scope, names: list[str]) -> list[Statement]:
        name = self._choose.one(names)
        return [self._write(scope, name, scope.types[name])]

    def _assign_part(self, scope: Scope, names: list[str]) -> list[Statement]:
        whole = scope.types[name := self._choose.recent(names)]
        inner = self._choose.one(list(nested(whole))[:-1])
        return [self._write(scope, self._expressions.part(scope, name, whole, inner), inner)]

    def _assign_several(self, scope: Scope, names: list[str]) -> list[Statement]:
        return self._unpack(scope, [*dict.fromkeys(self._choose.one(names) for _ in range(3))])

    def _store(self, scope: Scope) -> list[Statement]:
        builder, type_ = self._builder, self._builder.any_type()
        if not builder.can_store(type_):
            return []
        is_once = builder.gradient and not scope.loops
        place = (
            builder.unused_element(type_) if is_once else self._expressions.scratch(scope, type_)
        )
        if parts(type_) and builder.sometimes("part-assignment", weights.PART_RATE):
            inner = self._choose.one(list(nested(type_))[:-1])
            part = self._expressions.part(scope, place, type_, inner)
            return [self._write(scope, part, inner, always=builder.gradient and not is_once)]
        return [self._write(scope, place, type_, always=builder.gradient and not is_once)]

    def _build_by_parts(self, scope: Scope) -> list[Statement]:
        types = [type_ for type_ in self._builder.aggregates if _is_mutable(type_)]
        if not types or "zero" not in self._builder.offers:
            return []
        whole = self._choose.one(types)
        name = self._builder.new_name(scope, whole)
        block: list[Statement] = [Let(name, Call("zero", (), whole))]
        for at, part in enumerate(parts(whole)):
            if self._choose.chance(weights.PART_RATE):
                block.append(self._write(scope, Part(name, Const(at)), part))
        scope.visible.append(name)
        return block

    def _unpack(self, scope: Scope, old: Sequence[str] = ()) -> list[Statement]:
        """Assigns a tuple to the old names, and to as many new ones as make two."""
        new = [self._builder.any_type() for _ in range(2 - len(old))]
        type_ = Type(kind="tuple", fields=(*(scope.types[name] for name in old), *new))
        if not self._builder.admits(type_):
            return []
        value = self._expressions.draw(scope, type_, self._choose.integer(0, 1))
        after = [] if old else self._spoil(scope, value)
        return [Unpack((*old, *(self._define(scope, f, value).name for f in new)), value), *after]


def _is_mutable(type_: Type) -> bool:
    return bool(parts(type_)) and all(inner.kind != "tuple" for inner in nested(type_))
