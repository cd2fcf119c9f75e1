"""Draws an expression of a wanted type."""

from collections.abc import Callable, Iterable, Iterator

from strategies.scalar.generation import weights
from strategies.scalar.generation.builder import Builder, Scope
from strategies.scalar.nodes import (
    RUN_TIME,
    THREAD,
    Apply,
    Call,
    Const,
    Element,
    Expr,
    Helper,
    Part,
    needs_a_double,
)
from strategies.scalar.ops import aggregates, functions, geometry
from strategies.scalar.ops.op import Signature
from strategies.scalar.ops.scalars import COMPARISONS
from strategies.scalar.ops.table import OPS, op_features, signatures
from strategies.scalar.types import ALGEBRAIC, BOOL, I32, RECORDS, Type, parts, widens

NewHelper = Callable[[Scope, Type | None, bool], Helper | None]  # the last: whether for its slope

_UNIT_QUATERNIONS = ((0.5, 0.5, 0.5, 0.5), (0.5, -0.5, 0.5, -0.5), (0.0, 1.0, 0.0, 0.0))
_OF_NATURALS = ("floordiv", "mod", "shl", "shr", "ceildiv")
_OF_POSITIVES = ("sqrt", "square", "log", *functions.POSITIVE)
_WIDE = {"f64": 1 + 2.0**-30, "i64": -(2**33) - 5, "u64": 2**35 + 3}


class Expressions:
    def __init__(self, builder: Builder, new_helper: NewHelper) -> None:
        self._builder, self._choose, self._new_helper = builder, builder.choose, new_helper

    def draw(self, scope: Scope, type_: Type, depth: int | None = None) -> Expr:
        if depth is None:
            depth = self._choose.one(weights.EXPRESSION_DEPTHS)
        builder = self._builder
        builder.take_room()
        possible = {
            "name": scope.of(type_),
            "element": builder.can_store(type_) and not scope.is_pure,
            "const": type_.is_scalar and type_ != BOOL,
            "folded": type_ != BOOL and type_.kind in ("scalar", *ALGEBRAIC),
            "part": any(self._wholes(scope, type_)),
            "op": True,
            "call": depth and builder.enables("helper"),
        }
        options = [(weights.EXPRESSIONS[k][not depth], k) for k, can in possible.items() if can]
        kind = self._choose.weighted(options) if any(weight for weight, _ in options) else "op"
        if kind == "name":
            return self._choose.recent(scope.of(type_))
        if kind == "element":
            return self._element(scope, type_)
        if kind == "const":
            return self.literal(type_)
        if kind == "folded":
            return self._folded(scope, type_)
        if kind == "part":
            name = self._choose.recent(list(self._wholes(scope, type_)))
            return self.part(scope, name, scope.types[name], type_)
        if kind == "call" and (call := self._slope(scope, type_) or self.call(scope, type_, depth)):
            return call
        return self._op(scope, type_, depth)

    def literal(self, type_: Type) -> Expr:
        if not type_.is_scalar:
            return Call("make", tuple(map(self.literal, parts(type_))), type_)
        if type_ == BOOL:
            return Const(self._choose.integer(0, 1), "bool")
        pool = weights.FLOAT_CONSTANTS if type_.is_float else weights.INTEGER_CONSTANTS
        is_wide = type_.dtype in _WIDE and self._choose.chance(weights.WIDE_CONSTANT_RATE)
        value = _WIDE[type_.dtype] if is_wide else self._choose.one(pool)
        const = Const(value if type_.is_signed else abs(value), type_.dtype)
        if needs_a_double(const) and not self._builder.enables("double-constant"):
            return Const(round(value * 8) / 8, type_.dtype)
        return const

    def _folded(self, scope: Scope, type_: Type) -> Expr:
        """An op on constants alone, which a front end may work out itself."""
        is_negated = signatures("neg", type_) and self._choose.chance(weights.NEGATED_RATE)
        op, types = ("neg", (type_,)) if is_negated else self._pick(scope, type_, OPS)
        return Call(op, self._in_domain(op, types, list(map(self.literal, types))), type_)

    def index(self, scope: Scope, length: int) -> Expr:
        if scope.is_pure or not self._builder.sometimes(
            "run-time-index", weights.RUN_TIME_INDEX_RATE
        ):
            return Const(self._choose.integer(0, length - 1))
        names = [name for name in (THREAD, RUN_TIME) if name in scope.visible]
        natural: Expr = self._choose.recent([*names, *(loop.name for loop in scope.loops)])
        if self._choose.chance(weights.RUN_TIME_INDEX_RATE):
            natural = Call("abs", (self.draw(scope, I32, 1),), I32)
        return Call("mod", (natural, Const(length)), I32)

    def part(self, scope: Scope, base: Expr, whole: Type, type_: Type | None = None) -> Expr:
        """A part of the base with this type, at any depth. Without a type, any part of it."""
        fitting = [at for at, part in enumerate(parts(whole)) if not type_ or _holds(part, type_)]
        at = self._choose.one(fitting)
        index = Const(at) if whole.kind in RECORDS else self.index(scope, len(fitting))
        part, inner = Part(base, index), parts(whole)[at]
        return part if type_ in (None, inner) else self.part(scope, part, inner, type_)

    def call(self, scope: Scope, type_: Type | None, depth: int) -> Apply | None:
        if scope.is_pure:
            return None
        known = [helper for helper in self._builder.declared.helpers if helper.returns == type_]
        is_new = not known or self._choose.chance(weights.NEW_HELPER_RATE)
        helper = (is_new and self._new_helper(scope, type_, False)) or (
            known and self._choose.one(known)
        )
        if not helper:
            return None
        args: list[Expr] = []
        for parameter in helper.parameters:
            if not parameter.ref and self._choose.chance(weights.LITERAL_RATE):
                args.append(self.literal(parameter.type))
                continue
            if not parameter.ref:
                args.append(self.draw(scope, parameter.type, max(depth - 1, 0)))
                continue
            if self._builder.can_store(parameter.type) and self._builder.sometimes(
                "ref-to-element", weights.ELEMENT_REF_RATE
            ):
                args.append(self.scratch(scope, parameter.type))
                continue
            free = [v for v in scope.variables if _holds(scope.types[v], parameter.type)]
            if not (free := [name for name in free if name not in args]):
                return None
            name = self._choose.one(free)
            is_whole = scope.types[name] == parameter.type
            args.append(
                name if is_whole else self.part(scope, name, scope.types[name], parameter.type)
            )
        return Apply(helper.name, tuple(args))

    def _slope(self, scope: Scope, type_: Type) -> Apply | None:
        is_real = type_.is_scalar and type_.is_float and not scope.is_pure
        if not (is_real and self._builder.sometimes("slope", weights.SLOPE_RATE)):
            return None
        if not (helper := self._new_helper(scope, type_, True)):
            return None
        args = tuple(self.draw(scope, type_, 0) for _ in helper.parameters)
        return Apply(helper.name, args, slope=True)

    def _wholes(self, scope: Scope, type_: Type) -> Iterator[str]:
        types = scope.types
        return (
            name for name in scope.visible if types[name] != type_ and _holds(types[name], type_)
        )

    def _element(self, scope: Scope, type_: Type) -> Element:
        builder, declared = self._builder, self._builder.declared
        outputs = [a for a in declared.arrays if a.is_output and a.element == type_]
        earlier = [array for array in outputs if array.name in declared.closed]
        if (
            earlier
            and not (builder.gradient and scope.in_helper)
            and self._choose.chance(weights.EARLIER_OUTPUT_RATE)
        ):
            array = self._choose.one(earlier)
            return Element(
                array.name,
                self.index(scope, declared.next_slot.get(array.name, weights.SCRATCH_SLOTS)),
            )
        if not builder.gradient and builder.sometimes("load-and-store", weights.OUTPUT_LOAD_RATE):
            return self.scratch(scope, type_)
        array = builder.input(type_)
        is_shared = builder.sometimes("shared-load", weights.SHARED_LOAD_RATE)
        return Element(array.name, self.index(scope, array.width), is_shared)

    def scratch(self, scope: Scope, type_: Type) -> Element:
        return Element(self._builder.output(type_).name, self.index(scope, weights.SCRATCH_SLOTS))

    def _op(self, scope: Scope, type_: Type, depth: int) -> Expr:
        op, types = self._pick(scope, type_, OPS if depth else ("make", *COMPARISONS))
        return Call(op, self._operands(scope, op, types, depth), type_)

    def _pick(self, scope: Scope, type_: Type, ops: Iterable[str]) -> tuple[str, Signature]:
        builder, options = self._builder, []
        for op in ops:
            if op in builder.offers and signatures(op, type_) and (weight := self._weight(op)):
                fitting = [s for s in signatures(op, type_) if all(map(builder.admits, s))]
                if fitting and op_features(op, type_) <= builder.offers:
                    options.append((weight, (op, fitting)))
        op, fitting = self._choose.weighted(options)
        return op, self._signature(scope, fitting)

    def _weight(self, op: str) -> int:
        usual = weights.USUAL_OPS.get(op)
        weight, odds = (
            weights.AGGREGATE_OP if op in aggregates.OPS or op in geometry.OPS else weights.OTHER_OP
        )
        weight = usual or weights.OP_WEIGHTS.get(op, weight)
        return self._builder.swarm.weight(op, weight, 1 if usual else odds)

    def _signature(self, scope: Scope, fitting: list[Signature]) -> Signature:
        """One of them, and preferably one whose operands are at hand."""
        at_hand = {scope.types[name] for name in scope.visible}
        return self._choose.weighted([(1 + 3 * (not at_hand.isdisjoint(s)), s) for s in fitting])

    def _operands(self, scope: Scope, op: str, types: Signature, depth: int) -> tuple[Expr, ...]:
        choose = self._choose
        below = choose.integer(0, max(depth - 1, 0)) if op == "make" else max(depth - 1, 0)
        args = [self.draw(scope, type_, below) for type_ in types]
        if op in ("both", "either") and choose.chance(weights.CHAIN_RATE):
            args[0] = Call(op, (self.draw(scope, BOOL, 0), args[0]), BOOL)
        if OPS[op].is_lazy and self._builder.sometimes("helper", weights.LAZY_CALL_RATE):
            args[-1] = self.call(scope, types[-1], 1) or args[-1]
        if len(types) == 2 and types[0] == types[1] != BOOL and types[0].is_scalar:
            at = choose.integer(0, 1)
            args[at] = self._mixed_in(scope, types[at]) or args[at]
        return self._in_domain(op, types, args)

    def _in_domain(self, op: str, types: Signature, args: list[Expr]) -> tuple[Expr, ...]:
        """The operands, changed so that they are likely to be inside the op's domain."""
        choose = self._choose
        if op in (*_OF_NATURALS, *_OF_POSITIVES) and types[0].is_signed:
            args[0] = self._positive(args[0], types[0])
        if op in _OF_NATURALS:
            args[1] = Const(choose.integer(1, 4), types[1].dtype)
        if op in ("div", *functions.DIVISIONS) and args[1] == Const(0, types[1].dtype):
            args[1] = Const(-3.0 if types[1].is_float else -3, types[1].dtype)
        if op == "atan2":
            args[1] = self._positive(args[1], types[1])
        if op == "clamp":
            low, high = (-1.25, 2.25) if types[0].is_float else (1, 4)
            args[1:] = Const(low, types[0].dtype), Const(high, types[0].dtype)
        if op in (*aggregates.ROTATIONS, *geometry.ROTATIONS):
            args = [self._as_rotation(arg, type_) for arg, type_ in zip(args, types, strict=True)]
        return tuple(args)

    def _positive(self, expr: Expr, type_: Type) -> Expr:
        if isinstance(expr, Const):
            return Const(abs(expr.value), expr.dtype)
        return Call("abs", (expr,), type_)

    def _mixed_in(self, scope: Scope, type_: Type) -> Expr | None:
        """Now and then, an operand that a DSL could convert: a literal or a narrower value."""
        builder = self._builder
        narrower = [other for other in builder.scalars if widens(other, type_)]
        if narrower and self._choose.chance(weights.WIDENED_RATE):
            return Call("cast", (self.draw(scope, self._choose.one(narrower), 0),), type_)
        return self.literal(type_) if self._choose.chance(weights.LITERAL_RATE) else None

    def _as_rotation(self, expr: Expr, type_: Type) -> Expr:
        if type_.kind == "transform":
            point = Call("translation", (expr,), type_.vec(3))
            return Call("pose", (point, self._as_rotation(expr, Type(type_.dtype, "quat"))), type_)
        if type_.kind == "quat":
            numbers = self._choose.one(_UNIT_QUATERNIONS)
            return Call("make", tuple(Const(x, type_.dtype) for x in numbers), type_)
        return expr


def _holds(whole: Type, type_: Type) -> bool:
    return whole == type_ or any(_holds(part, type_) for part in set(parts(whole)))
