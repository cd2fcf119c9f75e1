"""Draws statements, blocks and helpers."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import structs

from strategies.scalar.generation import weights
from strategies.scalar.generation.builder import Builder, Scope
from strategies.scalar.generation.expressions import Expressions
from strategies.scalar.nodes import (
    RUN_TIME,
    THREAD,
    Assign,
    Block,
    Call,
    Const,
    Exit,
    Expr,
    For,
    Helper,
    If,
    Let,
    Parameter,
    Part,
    Print,
    Statement,
    Unpack,
)
from strategies.scalar.ops.table import signatures
from strategies.scalar.types import BOOL, I32, RECORDS, Type, nested, parts

_AUGMENTED = ("add", "add", "sub", "mul", "and", "or", "xor")


class Statements:
    def __init__(self, builder: Builder) -> None:
        self._builder, self._choose = builder, builder.choose
        self._expressions = Expressions(builder, self._helper)
        self._unfinished = 0  # helpers that are being drawn

    def draw(self, scope: Scope) -> list[Statement]:
        """One statement, or a few that belong together. It adds their names to the scope."""
        builder = self._builder
        may_nest = scope.nesting < weights.MAX_NESTING
        makers = {
            "let": (self._let, True),
            "assign": (self._assign, self._assignable(scope)),
            "store": (self._store, self._may_store(scope)),
            "part-assignment": (self._build_by_parts, builder.aggregates),
            "unpack": (self._unpack, True),
            "if": (self._branch, may_nest),
            "for": (self._loop, may_nest),
            "call": (self._call, not builder.gradient and builder.enables("helper")),
            "print": (self._print, not scope.loops),
        }
        options = [
            (builder.swarm.weight(kind, weights.STATEMENT_WEIGHTS[kind]), maker)
            for kind, (maker, is_possible) in makers.items()
            if is_possible and builder.enables(kind)
        ]
        return self._choose.weighted(options)(scope) or self._let(scope)

    def shown(self, scope: Scope, value: Expr, type_: Type) -> Iterator[Statement]:
        """Statements that put a value into outputs. In a loop they add it, so every trip counts."""
        if type_ == BOOL:
            yield from self.shown(scope, Call("cast", (value,), I32), I32)
        elif self._builder.can_store(type_) and (_can("add", type_) or not scope.loops):
            yield Assign(self._builder.unused_element(type_), value, "add" if scope.loops else None)
        else:
            inner = list(enumerate(parts(type_)))
            for at, part in inner if type_.kind in RECORDS else (inner[0], inner[-1]):
                yield from self.shown(scope, Part(value, Const(at)), part)

    def _block(self, scope: Scope, known: int) -> list[Statement]:
        """A nested block. It shows its last name, of those after the first `known`."""
        block = [s for _ in range(self._choose.one(weights.BLOCK)) for s in self.draw(scope)]
        if (own := scope.visible[known:]) and self._may_store(scope):
            block += self.shown(scope, own[-1], scope.types[own[-1]])
        return block

    def _may_store(self, scope: Scope) -> bool:
        effect = "effect-in-expression"
        return not scope.in_helper or (not self._builder.gradient and self._builder.enables(effect))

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
        return [self._define(scope, type_, value)]

    def _write(self, scope: Scope, place: Expr, type_: Type, always: bool = False) -> Assign:
        ops = _AUGMENTED[:3] if self._builder.gradient else _AUGMENTED
        fitting = [op for op in ops if _can(op, type_) and op in self._builder.offers]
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
        return [Unpack((*old, *(self._define(scope, field, value).name for field in new)), value)]

    def _branch(self, scope: Scope) -> list[Statement]:
        is_constant = self._choose.chance(weights.CONSTANT_CONDITION_RATE)
        expressions, known = self._expressions, len(scope.visible)
        condition = expressions.literal(BOOL) if is_constant else expressions.draw(scope, BOOL)
        body = self._block(inner := scope.inner(), known) + self._exit(inner)
        has_else = self._builder.sometimes("else", weights.ELSE_RATE)
        otherwise = self._block(scope.inner(), known) if has_else else []
        return [If(condition, tuple(body), tuple(otherwise))]

    def _exit(self, scope: Scope) -> list[Statement]:
        offers, kinds = self._builder.offers, list[Any]()
        if scope.loops and (not scope.loops[-1].unrolled or "exit-from-unrolled" in offers):
            kinds += ["break", "continue"]
        if "return-from-loop" in offers or not scope.loops:
            kinds += ["return"] * (scope.in_helper or self._choose.chance(weights.EXIT_RATE))
        if not kinds or not self._builder.sometimes(
            kind := self._choose.one(kinds), weights.EXIT_RATE
        ):
            return []
        returns = scope.returns if kind == "return" else None
        return [Exit(kind, self._expressions.draw(scope, returns) if returns else None)]

    def _loop(self, scope: Scope) -> list[Statement]:
        builder, choose = self._builder, self._choose
        unrolled = builder.sometimes("unrolled", weights.UNROLLED_RATE)
        sums = self._sums(scope) if builder.gradient and not unrolled else []
        stop = Const(choose.one(weights.CONSTANT_BOUNDS)) if unrolled else self._bound(scope)
        loop = For(builder.new_name(scope, I32), stop, (), unrolled=unrolled)
        if choose.chance(weights.ODD_RANGE_RATE):
            is_down = builder.sometimes("for-down", weights.DOWN_RATE)
            step = 1 if is_down else choose.integer(1, 2)
            loop = structs.replace(loop, start=choose.integer(0, 1), step=step, down=is_down)
        inner = scope.inner()
        inner.visible.append(loop.name)
        inner.fixed |= set(inner.visible if sums else [loop.name])
        inner.loops += (loop,)
        is_branched = builder.sometimes("if", weights.BRANCH_IN_LOOP_RATE)
        body = self._branch(inner) if is_branched else []
        body += self._block(inner, len(inner.visible))
        body += (self._write(inner, let.name, scope.types[let.name], always=True) for let in sums)
        return [*sums, structs.replace(loop, body=tuple(body))]

    def _sums(self, scope: Scope) -> list[Let]:
        """Variables for a rolled loop to add to. Nothing reads them but the end of the function."""
        type_ = scope.returns or self._builder.any_type()
        type_ = type_ if _can("add", type_) else self._builder.scalars[0]
        let = self._define(scope, type_, self._expressions.draw(scope, type_, 0))
        scope.hidden.append(scope.visible.pop())
        return [let]

    def _bound(self, scope: Scope) -> Expr:
        names = [name for name in (THREAD, RUN_TIME) if name in scope.visible]
        bounds: list[Expr] = [*names, *names[1:], *(loop.name for loop in scope.loops)]
        bounds += [Const(3), Const(2 if scope.loops else weights.LONG_BOUND)]
        if self._choose.chance(weights.ODD_RANGE_RATE):
            return Call("min", (self._expressions.draw(scope, I32, 1), Const(4)), I32)
        return self._choose.one(bounds)

    def _call(self, scope: Scope) -> list[Statement]:
        call = self._expressions.call(scope, None, 1)
        return [call] if call else []

    def _print(self, scope: Scope) -> list[Statement]:
        type_ = self._builder.any_type()
        can_print = not type_.fields or "print-record" in self._builder.offers
        return [Print(self._expressions.draw(scope, type_, 0))] * can_print

    def _helper(self, caller: Scope, returns: Type | None) -> Helper | None:
        builder, choose = self._builder, self._choose
        if (
            len(builder.declared.helpers) + self._unfinished >= weights.MAX_HELPERS
            or self._unfinished > 1
        ):
            return None
        scope = Scope({THREAD: I32}, [THREAD], {THREAD}, in_helper=True, returns=returns)
        parameters = []
        has_refs = not returns and builder.sometimes("ref", weights.REF_RATE)
        at_hand = [caller.types[name] for name in caller.variables]
        for _ in range(choose.integer(1, 3)):
            is_ref = has_refs and bool(at_hand)
            type_ = (
                at_hand.pop(choose.integer(0, len(at_hand) - 1)) if is_ref else builder.any_type()
            )
            if type_.kind != "tuple" or ("tuple-parameter" in builder.offers and not is_ref):
                parameters.append(Parameter(self._define(scope, type_, THREAD).name, type_, is_ref))
        self._unfinished += 1
        try:
            body, result = self._helper_body(scope, any(p.ref for p in parameters))
        finally:
            self._unfinished -= 1
        helper = Helper(
            f"helper{len(builder.declared.helpers)}", tuple(parameters), body, result, returns
        )
        builder.declared.helpers.append(helper)
        return helper

    def _helper_body(self, scope: Scope, has_refs: bool) -> tuple[Block, Expr | None]:
        choose, returns = self._choose, scope.returns
        scope.nesting = 1  # to keep it short
        parameters = self._assignable(scope)
        body = [
            s for _ in range(choose.integer(not (returns or has_refs), 2)) for s in self.draw(scope)
        ]
        if parameters and (has_refs or choose.chance(weights.PARAMETER_WRITE_RATE)):
            body += self._overwrite(scope, parameters)
        if self._may_store(scope) and choose.chance(weights.EFFECT_RATE):
            body += self._store(scope)
        if not returns:
            return tuple(body), None
        result = self._expressions.draw(scope, returns, choose.integer(1, 2))
        for name in scope.hidden:
            if scope.types[name] == returns:
                result = Call("add", (name, result), returns)
        if _can("mul", returns) and not scope.hidden and choose.chance(weights.LAST_STEP_RATE):
            step = choose.one(("add", "mul"))
            result = Call(step, (result, self._expressions.literal(returns)), returns)
        return tuple(body), result


def _can(op: str, type_: Type) -> bool:
    return (type_, type_) in signatures(op, type_)


def _is_mutable(type_: Type) -> bool:
    return bool(parts(type_)) and all(inner.kind != "tuple" for inner in nested(type_))
