"""The idioms that map a tile to one of its shape, mostly row by row. Any can feed any other."""

import math
from collections.abc import Callable

from strategies.tile.generation.idioms.terms import Term, Terms
from strategies.tile.generation.real_weights import Idioms
from strategies.tile.ir.nodes import BLOCK_INDEX, Call, Const
from strategies.tile.ir.types import INDEX, Type

_LOG2_E = math.log2(math.e)
_INT8_PEAK = 127


class Rows(Terms):
    @property
    def mappings(self) -> dict[str, Callable[[Term], Term]]:
        return {
            "softmax": self.masked_softmax,
            "layer-norm": self.layer_norm,
            "rms-norm": self.rms_norm,
            "rope": self.rope,
            "quantise": self.round_trip,
        }

    def weight(self, idiom: str) -> int:
        return self.config.swarm.weight(idiom, Idioms.WEIGHTS[idiom], Idioms.ODDS)

    def nested(self, x: Term) -> Term:
        """The tile, at times after an idiom."""
        if x.type.element.kind != "float" or not self.choose.chance(Idioms.NESTED):
            return x
        mappings = [(self.weight(name), mapping) for name, mapping in self.mappings.items()]
        mapping = self.choose.weighted([(1, self.activation), *mappings])
        return self.cast(mapping(self.widened(x)), x.type.dtype)

    def exponential(self, x: Term, is_binary: bool) -> Term:
        if is_binary:
            return self.call("exp2", self.apply("mul", x, _LOG2_E))
        return self.call("exp", x)

    def prefers_exp2(self) -> bool:
        return self.offers("exp2") and self.optional()

    def divided(self, x: Term, divisor: Term) -> Term:
        if self.optional():
            return self.apply("div", x, divisor)
        type_ = divisor.type
        one = self.filled(1, type_) if type_.rank else self.number(1, type_.dtype)
        return self.apply("mul", x, self.call("div", one, divisor))

    def masked(self, x: Term, axis: int, start: Term) -> Term:
        """The scores less those at late positions, which count from `start` along the axis.

        Position 0 always stays, so that a row's maximum is finite.
        """
        position = self.spread(self.counting(x.type, axis, start), x.type)
        others = [other for other in range(x.type.rank) if other != axis]
        if others and self.config.swarm.sometimes("causal-mask", *Idioms.CAUSAL_MASK):
            block = Call("add", (BLOCK_INDEX, Const(self.choose.one(Idioms.DIAGONALS))))
            first = Term(Call("mul", (block, Const(x.type.shape[others[-1]]))), INDEX)
            last = self.spread(self.counting(x.type, others[-1], first), x.type)
        else:
            last = Term(self.expressions.index(2 * x.type.shape[axis]), INDEX)
        is_finite = not self.offers("infinity") or self.choose.chance(Idioms.FINITE_MASK)
        absent = self.filled(Idioms.MASKED if is_finite else -math.inf, x.type)
        if self.optional():
            return self.call("select", x, absent, self.call("le", position, last))
        bias = self.call("select", absent, self.filled(0, x.type), self.call("gt", position, last))
        return self.call("add", x, bias)

    def wants_mask(self) -> bool:
        return "causal-mask" in self.config.swarm.selection.wanted or self.optional()

    def softmax(self, x: Term, axis: int, may_be_log: bool = False) -> Term:
        x = self.named(x)
        shifted = self.perturbed(self.apply("sub", x, self.reduced("amax", x, axis)))
        weights = self.named(self.exponential(shifted, self.prefers_exp2()))
        total = self.reduced("sum", weights, axis)
        if may_be_log and self.choose.chance(Idioms.LOG_SOFTMAX):
            return self.apply("sub", shifted, self.call("log", total))
        return self.divided(weights, total)

    def masked_softmax(self, x: Term) -> Term:
        axis = self.axis(x)
        if self.optional():
            x = self.apply("mul", x, self.choose.one(Idioms.SCALES))
        if self.wants_mask():
            return self.softmax(self.masked(x, axis, self.number(0)), axis)
        return self.softmax(x, axis, may_be_log=True)

    def _mean(self, x: Term, axis: int) -> Term:
        total, count = self.reduced("sum", x, axis), x.type.shape[axis]
        if self.optional():
            return self.apply("div", total, count)
        return self.apply("mul", total, 1 / count)

    def _standardised(self, x: Term, variance: Term, axis: int) -> Term:
        is_half = x.type.element.bits < 32
        epsilon = Idioms.HALF_EPSILON if is_half else self.choose.one(Idioms.EPSILONS)
        variance = self.apply("add", variance, epsilon)
        if self.optional():
            x = self.apply("mul", x, self.call("rsqrt", variance))
        else:
            x = self.divided(x, self.call("sqrt", variance))
        for op in ("mul", "add"):
            if self.optional():
                x = self.apply(op, x, self.along(x.type, axis))
        return x

    def along(self, like: Type, axis: int) -> Term:
        """An operand that varies along one axis of a tile, as a weight or a bias does."""
        dims = (like.dims[axis], *(1,) * (like.rank - 1 - axis))
        return self.operand(self.config.type(like.dtype, dims))

    def rms_norm(self, x: Term) -> Term:
        x, axis = self.named(x), self.axis(x)
        return self._standardised(x, self._mean(self.call("mul", x, x), axis), axis)

    def layer_norm(self, x: Term) -> Term:
        x, axis = self.named(x), self.axis(x)
        mean = self.named(self._mean(x, axis))
        centred = self.perturbed(self.apply("sub", x, mean))
        if self.choose.chance(Idioms.ONE_PASS_VARIANCE):
            squares = self._mean(self.call("mul", x, x), axis)
            variance = self.apply("max", self.call("sub", squares, self.call("mul", mean, mean)), 0)
        else:
            variance = self._mean(self.call("mul", centred, centred), axis)
        return self._standardised(centred, variance, axis)

    def rope(self, x: Term) -> Term:
        """Turns pairs of elements by an angle. The pairs span the halves of a row, or two tiles."""
        x, axis = self.named(x), x.type.rank - 1
        size = x.type.shape[axis]
        if size % 2 or self.optional():
            other = self.operand(x.type)
            first, _ = self._turned(x, self.named(self.loaded(x.type) if other == x else other))
            return first
        dims, origin = x.type.resized(axis, size // 2, size // 2).dims, [self.number(0)] * axis
        halves = (self.call("subtile", x, *origin, self.number(n), shape=dims) for n in (0, 1))
        return self.call("cat", *self._turned(*halves), axis=axis, shape=x.type.dims)

    def _turned(self, x: Term, y: Term) -> tuple[Term, Term]:
        angle = self.perturbed(self._angles(x.type) if self.optional() else self.operand(x.type))
        cos, sin = (self.named(self.call(op, angle)) for op in ("cos", "sin"))
        first = self.call("sub", self.call("mul", x, cos), self.call("mul", y, sin))
        second = self.call("add", self.call("mul", y, cos), self.call("mul", x, sin))
        return self.named(first), self.named(second)

    def _angles(self, like: Type) -> Term:
        """Each row's position times frequencies that fall along it, as powers of 10,000."""
        columns = self.cast(self.counting(like, like.rank - 1, self.number(0)), like.dtype)
        frequency = self.call("exp", self.apply("mul", columns, -math.log(1e4) / like.shape[-1]))
        start = Term(Call("mul", (BLOCK_INDEX, Const(like.shape[0]))), INDEX)
        position = self.cast(self.counting(like, 0, start), like.dtype)
        return self.apply("mul", self.spread(position, like), frequency)

    def quantise(self, x: Term) -> tuple[Term, Term]:
        """The tile in i8, and the scale of each row."""
        x = self.named(x)
        peak = self.reduced("amax", self.call("abs", x), self.axis(x))
        scale = self.named(
            self.apply("div", self.apply("max", peak, Idioms.LEAST_PEAK), _INT8_PEAK)
        )
        steps = self.divided(x, scale)
        if self.optional():
            steps = self.call("floor", self.apply("add", steps, 0.5))
        elif self.offers("rint"):
            steps = self.call("rint", steps)
        steps = self.apply("min", self.apply("max", steps, -_INT8_PEAK), _INT8_PEAK)
        return self.cast(steps, "i8"), scale

    def dequantise(self, steps: Term, scale: Term) -> Term:
        x = self.cast(steps, scale.type.dtype)
        if steps.type.element.is_unsigned:
            x = self.apply("sub", x, self.choose.one(Idioms.ZERO_POINTS))
        return self.apply("mul", x, scale)

    def round_trip(self, x: Term) -> Term:
        return self.dequantise(*self.quantise(x))

    def activation(self, x: Term) -> Term:
        return self.choose.one((self._relu, self._leaky_relu, self._gelu, self._silu))(
            self.named(x)
        )

    def _relu(self, x: Term) -> Term:
        return self.apply("max", x, 0)

    def _leaky_relu(self, x: Term) -> Term:
        return self.call("select", x, self.apply("mul", x, 0.01), self.apply("gt", x, 0))

    def _gelu(self, x: Term) -> Term:
        cubic = self.apply("mul", self.call("mul", self.call("mul", x, x), x), 0.044715)
        inner = self.apply("mul", self.call("add", x, cubic), math.sqrt(2 / math.pi))
        gate = self.apply("add", self.call("tanh", inner), 1)
        return self.call("mul", self.apply("mul", x, 0.5), gate)

    def _silu(self, x: Term) -> Term:
        exponent = self.apply("min", self.call("neg", x), Idioms.MAX_EXPONENT)
        return self.divided(x, self.apply("add", self.call("exp", exponent), 1))
