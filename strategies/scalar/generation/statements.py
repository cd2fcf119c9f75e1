"""Draws statements, blocks and helpers."""

from typing import Any

from msgspec import structs

from strategies.scalar.generation import weights
from strategies.scalar.generation.assignments import Assignments
from strategies.scalar.generation.builder import Builder, Scope
from strategies.scalar.nodes import (
    RUN_TIME,
    THREAD,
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
    Print,
    Statement,
)
from strategies.scalar.tidy import names_in
from strategies.scalar.types import BOOL, I32, Type

_ORDERS = ("lt", "le", "gt", "ge")


class Statements(Assignments):
    def __init__(self, builder: Builder) -> None:
        super().__init__(builder, self._helper)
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

    def _block(self, scope: Scope, known: int) -> list[Statement]:
        """A nested block. It shows its last name, of those after the first `known`."""
        block = [s for _ in range(self._choose.one(weights.BLOCK)) for s in self.draw(scope)]
        if (own := scope.visible[known:]) and self._may_store(scope):
            block += self.shown(scope, own[-1], scope.types[own[-1]])
        return block

    def _branch(self, scope: Scope) -> list[Statement]:
        condition, known = self._condition(scope), len(scope.visible)
        body = self._block(inner := scope.inner(), known)
        used = names_in(condition)
        tested = [name for name in self._assignable(scope) if name in used]
        if tested and self._choose.chance(weights.TESTED_WRITE_RATE):
            body += self._overwrite(inner, tested)
        body += self._exit(inner)
        has_else = self._builder.sometimes("else", weights.ELSE_RATE)
        if has_else and self._choose.chance(weights.ELIF_RATE):
            return [If(condition, tuple(body), tuple(self._branch(scope)))]
        otherwise = self._block(scope.inner(), known) if has_else else []
        return [If(condition, tuple(body), tuple(otherwise))]

    def _condition(self, scope: Scope) -> Expr:
        choose, orders = self._choose, [op for op in _ORDERS if op in self._builder.offers]
        if scope.loops and orders and choose.chance(weights.INDEX_TEST_RATE):
            index = scope.loops[-1].name
            limits: list[Expr] = [name for name in scope.of(I32) if name != index]
            limits += Const(1), Const(2)
            pair = index, choose.one(limits)
            return Call(choose.one(orders), pair[:: choose.one((1, -1))], BOOL)
        if choose.chance(weights.CONSTANT_CONDITION_RATE):
            return self._expressions.literal(BOOL)
        return self._expressions.draw(scope, BOOL)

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
        type_ = type_ if self._builder.can("add", type_) else self._builder.scalars[0]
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

    def _helper(self, caller: Scope, returns: Type | None, for_slope: bool) -> Helper | None:
        builder, choose = self._builder, self._choose
        if (
            len(builder.declared.helpers) + self._unfinished >= weights.MAX_HELPERS
            or self._unfinished > 1
        ):
            return None
        is_pure = for_slope or (bool(returns) and choose.chance(weights.PURE_RATE))
        scope = Scope(
            {THREAD: I32},
            [THREAD] * (not is_pure),
            {THREAD},
            in_helper=True,
            is_pure=is_pure,
            returns=returns,
        )
        parameters = list[Parameter]()
        has_refs = not returns and builder.sometimes("ref", weights.REF_RATE)
        at_hand = [caller.types[name] for name in caller.variables]
        for _ in range(choose.integer(1, 3)):
            is_ref = has_refs and bool(at_hand)
            type_ = (
                at_hand.pop(choose.integer(0, len(at_hand) - 1)) if is_ref else builder.any_type()
            )
            type_ = returns if returns and is_pure and (for_slope or not parameters) else type_
            if type_.kind != "tuple" or ("tuple-parameter" in builder.offers and not is_ref):
                parameters.append(Parameter(self._define(scope, type_, THREAD).name, type_, is_ref))
        self._unfinished += 1
        try:
            body, result = (
                ((), self._expressions.draw(scope, returns, 2))
                if returns and for_slope
                else self._helper_body(scope, any(p.ref for p in parameters))
            )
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
        if (
            self._builder.can("mul", returns)
            and not scope.hidden
            and choose.chance(weights.LAST_STEP_RATE)
        ):
            step = choose.one(("add", "mul"))
            result = Call(step, (result, self._expressions.literal(returns)), returns)
        return tuple(body), result
