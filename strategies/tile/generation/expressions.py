"""Draws an expression of a wanted type, reusing the values in scope wherever it can."""

import itertools
import math

import numpy as np
from msgspec.structs import replace

from strategies.case import InvalidCase
from strategies.choices import Chooser
from strategies.tile.generation.accesses import Accesses
from strategies.tile.generation.builder import ProgramBuilder
from strategies.tile.generation.configuration import LONG_STOP
from strategies.tile.generation.real_weights import Real
from strategies.tile.generation.signatures import Signature, signatures
from strategies.tile.generation.weights import Constants, Length, Operands, Ops
from strategies.tile.ir import typing_rules as rules
from strategies.tile.ir.nodes import Call, Const, Expr
from strategies.tile.ir.ops import OPS
from strategies.tile.ir.table.domains import WHOLE_DOMAINS
from strategies.tile.ir.table.op import ANY, Domain, Op
from strategies.tile.ir.types import INDEX, Type

_IDEMPOTENT_IS_FINE = ("add", "mul", "cat", "dot", "mma")


def real_constant(value: float, dtype: str) -> Const:
    """The constant. One of f64 is cut to an f32, since its bound would else be that of an f32."""
    return Const(float(np.float32(value) if dtype == "f64" else value), dtype)


class Expressions:
    def __init__(self, choose: Chooser, builder: ProgramBuilder) -> None:
        self.choose, self.builder, self.config = choose, builder, builder.config
        self.accesses = Accesses(choose, builder, self)
        self._signatures: dict[tuple[str, str, object], list[Signature]] = {}

    def operand(self, type_: Type, depth: int) -> Expr:
        """A name in scope or a new value, which may get a name so that others can share it."""
        existing = self.builder.of_type(type_)
        fresh = Operands.FRESH if depth > 0 else Operands.FRESH_AT_FULL_DEPTH
        if existing and not self.choose.chance(fresh):
            return self.choose.recent(existing)
        value = self.fresh(type_, depth - 1)
        tile = type_.rank and type_.dtype != "bool"
        if self.choose.chance(Operands.NAME_TILE if tile else Operands.NAME_SCALAR_OR_MASK):
            return self.builder.let(value, type_)
        return value

    def fresh(self, type_: Type, depth: int) -> Expr:
        kind = type_.element.kind
        loadable = type_.dtype in self.config.capabilities.dtypes
        if (
            depth > 0
            or (kind == "bool" and self.choose.chance(Ops.COMPARE_AT_FULL_DEPTH))
            or not loadable
        ):
            ops = [op for op in OPS.values() if kind == "bool" or op.infer is not rules.compare]
            if depth <= 0:
                ending = rules.compare if kind == "bool" else rules.cast
                ops = [op for op in ops if op.infer is ending]
            weighted = self.feasible(ops, type_)
            leaf = loadable * (Ops.BOOL_LEAF if kind == "bool" else Ops.LEAF)
            if op := self.choose.weighted([(leaf, None), *weighted]):
                return self.call(op, type_, max(depth, 0))
        return self._leaf(type_)

    def unrelated(self, type_: Type) -> Expr:
        """A value that is seldom equal to one in scope."""
        if type_.dtype in self.config.capabilities.dtypes:
            return self._leaf(type_)
        return Call("cast", (self._leaf(type_.of("f32")),), dtype=type_.dtype)

    def feasible(self, ops: list[Op], type_: Type, suffix: str = "") -> list[tuple[int, Op | None]]:
        """The ops that this case enables and that can give the type, each with its weight."""
        weighted: list[tuple[int, Op | None]] = []
        for op in (op for op in ops if op.infer is not rules.infinity):
            compares = op.infer is rules.compare
            usual = Ops.COMPARISON if compares else Ops.BY_NAME.get(op.name, Ops.USUAL)
            weight = self.config.weight(op.name + suffix, usual or Ops.IN_PLACE_ONLY * bool(suffix))
            if weight and self.signatures(op, type_):
                weighted.append((weight, op))
        return weighted

    def signatures(self, op: Op, type_: Type) -> list[Signature]:
        key = op.name, type_.dtype, type_.dims
        if key not in self._signatures:
            self._signatures[key] = signatures(self.config, op, type_)
        return self._signatures[key]

    def call(self, op: Op, type_: Type, depth: int, first: str | None = None) -> Call:
        return self.typed_call(op, type_, depth, first)[0]

    def typed_call(self, op: Op, type_: Type, depth: int, first: str | None = None) -> Signature:
        """A call that gives the type, with operands moved into the op's domain, and their types."""
        call, operands = self._signature(op, type_, first)
        if op.infer in (rules.elementwise, rules.compare) and op.arity == 2:
            mixed = operands[0], Type(operands[0].dtype)
            if self.choose.chance(Operands.SCALAR_SECOND) and self.config.result(call, mixed):
                operands = mixed
        domains = itertools.chain(self._domains(op, call, operands), itertools.repeat(ANY))
        args: list[Expr] = []
        for at, (operand, domain) in enumerate(zip(operands, domains, strict=False)):
            if at == 0 and first is not None:
                args.append(self._clamp(first, operand, domain))
            elif op.structure and at == len(operands) - 1:
                args.append(self.structured(operand, op.structure))
            elif operand.dtype == "i32" and domain.high < math.inf and at:
                static = at <= len(call.steps) and call.steps[at - 1] != 1
                args.append(self._position(operand, domain, static))
            else:
                args.append(self._clamp(self._argument(op, operand, args, depth), operand, domain))
        if op.name == "sub" and type_.element.is_unsigned and first is None:
            args[0] = Call("add", (args[0], Const(Constants.UNSIGNED_HEADROOM, type_.dtype)))
        return Signature(replace(call, args=tuple(args)), operands)

    def _domains(self, op: Op, call: Call, operands: tuple[Type, ...]) -> tuple[Domain, ...]:
        if self.config.empty.real and op.name in WHOLE_DOMAINS:
            whole = WHOLE_DOMAINS[op.name]
            is_signed = all(domain == ANY or domain.either_sign for domain in whole.domain)
            return () if is_signed and self.choose.chance(Real.UNCLAMPED) else whole.usual
        return op.domain(self.config.site(call, operands))

    def signatures_from(self, op: Op, type_: Type, first: str) -> list[Signature]:
        source = self.builder.types[first]
        every = ((signature, signature.operands[0]) for signature in self.signatures(op, type_))
        return [
            signature for signature, t in every if (t.dtype, t.dims) == (source.dtype, source.dims)
        ]

    def _signature(self, op: Op, type_: Type, first: str | None) -> Signature:
        options = self.signatures_from(op, type_, first) if first else self.signatures(op, type_)
        if not options:
            raise InvalidCase(f"{op.name} cannot give this type")
        present = [
            signature for signature in options if self.builder.of_type(signature.operands[0])
        ]
        unrestricted = not present or self.choose.chance(Operands.ANY_SIGNATURE)
        return self.choose.one(options if unrestricted else present)

    def _argument(self, op: Op, type_: Type, earlier: list[Expr], depth: int) -> Expr:
        if not type_.rank and type_.element.is_numeric and (earlier or op.infer is rules.full):
            if self._draws_infinity(op, type_):
                return Call("infinity", (Const(self.choose.one((-1.0, 1.0)), type_.dtype),))
            if self.choose.chance(Operands.CONSTANT):
                return self.constant(type_.dtype)
        elif op.infer is rules.mma:
            depth = min(depth, Length.SHALLOW_DEPTH)
        value = self.operand(type_, depth)
        repeated = value in earlier and op.name not in _IDEMPOTENT_IS_FINE
        if repeated and self.choose.chance(Operands.AVOID_REPEAT):
            return self.fresh(type_, 0)
        return value

    def _draws_infinity(self, op: Op, type_: Type) -> bool:
        may = self.config.empty.real and type_.element.is_float and op.special
        return bool(may) and self.config.swarm.sometimes("infinity", *Real.INFINITY)

    def long_stop(self) -> Expr | None:
        """At times, in a program with long loops, the stop of one."""
        has_long_loops = LONG_STOP in self.config.empty.params
        if not (has_long_loops and self.config.swarm.sometimes("long-loop", *Real.LONG_LOOP)):
            return None
        is_passed = self.choose.chance(Real.LONG_RUN_TIME_STOP)
        return LONG_STOP if is_passed else Const(self.choose.one(Real.LONG_STOPS))

    def structured(self, type_: Type, structure: str) -> Expr:
        value: Expr
        factorise = OPS["cholesky"]
        if (
            structure == "triangular"
            and self.choose.chance(Operands.COMPUTED_FACTOR)
            and self.signatures(factorise, type_)
        ):
            value = self.call(factorise, type_, 0)
        else:
            value = self.accesses.structured(type_, structure)
        return self.builder.let(value, type_)

    def _leaf(self, type_: Type) -> Expr:
        if type_.rank:
            ops = self.feasible([OPS["full"], OPS["iota"]], type_)
            op = self.choose.weighted([(Ops.LOAD, None), *ops])
            return self.call(op, type_, 0) if op else self.accesses.load(type_)
        if self.choose.chance(Operands.SCALAR_LOAD):
            return self.accesses.load(type_)
        if type_.element.kind == "int" and self.choose.chance(Operands.SCALAR_FROM_INTEGER):
            return self.converted(self.choose.recent(self.builder.integers), type_)
        return self.constant(type_.dtype)

    def converted(self, name: str, type_: Type) -> Expr:
        """An integer scalar in another width."""
        source = self.builder.types[name]
        if source == type_:
            return name
        domain = Domain(0, math.inf) if type_.element.is_unsigned else ANY
        return Call("cast", (self._clamp(name, source, domain),), dtype=type_.dtype)

    def constant(self, dtype: str) -> Const:
        element = Type(dtype).element
        may_round = self.config.empty.real and element.is_float
        if may_round and self.config.swarm.sometimes("real-constant", *Real.CONSTANT):
            return real_constant(self.choose.one(Real.CONSTANTS), dtype)
        value = self.choose.one(Constants.VALUES)
        if element.is_float:
            return Const(value / self.choose.one(Constants.FLOAT_DIVISORS), dtype)
        if element.kind == "int" and self.choose.chance(Constants.NEAR_POWER_OF_TWO):
            bits = self.choose.one([n for n in Constants.POWERS if 2**n < element.highest])
            value += 2**bits * self.choose.one((1, -1))
        return Const(value if element.lowest else min(abs(value), int(element.highest)), dtype)

    def index(self, count: int, type_: Type = INDEX) -> Expr:
        """An integer in `range(count)`, taken from any integer scalar in scope."""
        if count == 1 or not self.choose.chance(Operands.RUN_TIME_INDEX):
            return Const(self.choose.integer(0, count - 1), type_.dtype)
        return self.bounded(self.choose.recent(self.builder.integers), count, type_)

    def bounded(self, name: str, count: int, type_: Type) -> Expr:
        source, span = self.builder.types[name], self.builder.span(name)
        value = self._clamp(name, source, Domain(0, math.inf))
        if not span or span.peak >= count:
            limit = Const(min(count, int(source.element.highest)), source.dtype)
            value = Call("mod", (value, limit))
        return value if source == type_ else Call("cast", (value,), dtype=type_.dtype)

    def _position(self, type_: Type, domain: Domain, static: bool) -> Expr:
        low, count = int(domain.low), int(domain.high - domain.low) + 1
        if type_.rank:
            value = self.operand(type_, Length.SHALLOW_DEPTH)
            value = self._clamp(value, type_, Domain(0, math.inf))
            return Call("mod", (value, Const(count)))
        if static or low:
            return Const(low + self.choose.integer(0, count - 1))
        return self.index(count)

    def _clamp(self, value: Expr, type_: Type, domain: Domain) -> Expr:
        low, high, either_sign = domain
        span = self.builder.span(value) if isinstance(value, str) else None
        if domain == ANY or type_.dtype == "bool" or (span and domain.holds(span)):
            return value
        number = float if type_.element.is_float else int
        if isinstance(value, Const):
            value = Const(number(min(max(abs(value.value), low), high)), type_.dtype)
        else:
            if low >= 0 and type_.element.lowest:
                value = Call("abs", (value,))
            if max(low, type_.element.lowest) not in (0, type_.element.lowest):
                value = Call("max", (value, Const(number(low), type_.dtype)))
            if high < math.inf:
                value = Call("min", (value, Const(number(high), type_.dtype)))
        negate = either_sign and type_.element.lowest and self.choose.chance(Operands.NEGATED)
        return Call("neg", (value,)) if negate else value
