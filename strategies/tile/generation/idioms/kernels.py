"""The idioms that hold products and loops, and the choice among all idioms."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from strategies.case import require
from strategies.choices import Chooser
from strategies.tile.generation.builder import Frame, ProgramBuilder
from strategies.tile.generation.idioms.rows import Rows
from strategies.tile.generation.idioms.terms import Term
from strategies.tile.generation.real_weights import Idioms
from strategies.tile.generation.statements import Statements
from strategies.tile.generation.weights import Length, Loops
from strategies.tile.ir.nodes import BLOCK_INDEX, Assign, Call, Const, Dim, Expr, For
from strategies.tile.ir.types import INDEX, Type

_ZERO, _ONE = Const(0), Const(1)


class Kernels(Rows):
    def __init__(
        self,
        choose: Chooser,
        builder: ProgramBuilder,
        statements: Statements,
        any_step: Callable[[], object],
    ) -> None:
        super().__init__(choose, builder, statements)
        self._any_step = any_step

    def add_idiom(self) -> None:
        """Adds the statements of one idiom. Its result is left in scope, for any other to use."""
        idioms: dict[str, Callable[[], object]] = {
            name: partial(self._map, mapping) for name, mapping in self.mappings.items()
        }
        idioms |= {
            "quantise": self._quantise,
            "dequantise": self._dequantise,
            "attention": self._attention,
            "epilogue": self._gemm,
            "routing": self._routing,
        }
        if len(self.builder.frames) < len(Length.STEPS) - 1:
            idioms |= {
                "online-softmax": self._online_softmax,
                "flash-attention": self._flash_attention,
                "split-k": self._split_k,
                "persistent-loop": self._persistent_loop,
                "grouped-loop": self._grouped_loop,
            }
        self.choose.weighted([(self.weight(name), idiom) for name, idiom in idioms.items()])()

    def _map(self, mapping: Callable[[Term], Term]) -> None:
        x = self.operand(self.floats())
        self._finish(mapping(self.nested(self.widened(x))), x.type.dtype)

    def _finish(self, result: Term, narrow: str) -> None:
        result = self.nested(result)
        is_narrowed = Type(narrow).element.kind == "float" and self.optional()
        self.named(self.cast(result, narrow) if is_narrowed else result)

    def _quantise(self) -> None:
        steps, scale = self.quantise(self.widened(self.operand(self.floats())))
        self.named(self.dequantise(steps, scale) if self.optional() else steps)

    def _dequantise(self) -> None:
        like = self.floats()
        steps = self.loaded(like.of(self.choose.one(("i8", "u8"))))
        self.named(self.nested(self.dequantise(steps, self.along(like, self.axis(steps)))))

    def _factor(self, *dims: Dim) -> Type:
        return self.config.type(self.config.mma[0], dims)

    def _total(self, *dims: Dim) -> Type:
        return self.config.type(self.config.mma[1], dims)

    def _product(self, a: Term, b: Term) -> Term:
        zeros = self.filled(0, self._total(a.type.dims[0], b.type.dims[1]))
        return self.call("mma", zeros, self.cast(a, b.type.dtype), b)

    def _right_factor(self, depth: Dim, width: Dim, *tiles: Expr | None) -> Term:
        """A factor that is loaded as it is used, or transposed as keys and weights are."""
        if self.config.mma[0] not in self.config.capabilities.dtypes or self.optional():
            return self.loaded(self._factor(depth, width), *tiles)
        return self.call("transpose", self.loaded(self._factor(width, depth), *tiles[::-1]))

    def _stop(self) -> Expr:
        if stop := self.expressions.long_stop():
            return stop
        is_constant = self.choose.chance(Idioms.CONSTANT_STOP)
        return Const(self.choose.one(Loops.STOPS)) if is_constant else "n0"

    def _positive_stop(self) -> Expr:
        stop = self._stop()
        return Const(max(stop.value, 1)) if isinstance(stop, Const) else Call("add", (stop, _ONE))

    @contextmanager
    def _loop(self, stop: Expr, start: Expr = _ZERO, step: Expr = _ONE) -> Iterator[str]:
        builder = self.builder
        name = builder.fresh("i", INDEX)
        frame = Frame(lambda body: (For(name, start, stop, step, body),), name, (start, stop, step))
        require(builder.attempt(lambda: builder.frames.append(frame)), "the loop is invalid")
        with builder.closing():
            yield name
            self._stray()
            self.statements.consume_unread()

    def _stray(self) -> None:
        if self.choose.chance(Idioms.FURTHER_STEP):
            require(self.builder.attempt(lambda: None), "the idiom so far is invalid")
            self._any_step()

    def _scores(self, query: Term, block: Expr | None, is_masked: bool) -> Term:
        scores = self._product(query, self._right_factor("TK", "TN", None, block))
        scores = self.apply("mul", self.widened(scores), query.type.shape[1] ** -0.5)
        if not is_masked:
            return scores
        start = Call("mul", (block, Const(scores.type.shape[1]))) if block else _ZERO
        return self.masked(scores, 1, Term(start, INDEX))

    def _query(self) -> Term:
        return self.named(self.nested(self.operand(self._factor("TM", "TK"))))

    def _attention(self) -> None:
        weights = self.softmax(self._scores(self._query(), None, self.wants_mask()), 1)
        values = self.operand(self._factor("TN", "TK"))
        self._finish(self._product(self.perturbed(weights), values), values.type.dtype)

    def _running(self, like: Type, axis: int) -> tuple[Term, Term]:
        """The maximum and the sum that an online softmax carries, before its first trip."""
        column = like.resized(axis, 1, 1)
        least = -math.inf if self.offers("infinity") else Idioms.MASKED
        return self.variable(self.filled(least, column)), self.variable(self.filled(0, column))

    def _absorb(self, x: Term, axis: int, peak: Term, total: Term) -> tuple[Term, Term]:
        """One trip of an online softmax. It gives the new weights, and the factor for the old."""
        x, is_binary = self.named(x), self.prefers_exp2()
        raised = self.named(self.apply("max", peak, self.reduced("amax", x, axis)))
        weights = self.named(self.exponential(self.apply("sub", x, raised), is_binary))
        decay = self.named(self.exponential(self.call("sub", peak, raised), is_binary))
        self._stray()
        self.write(total, "mul", decay)
        self.write(total, "add", self.reduced("sum", weights, axis))
        self.builder.add(Assign(str(peak.expr), raised.expr))
        return weights, decay

    def _online_softmax(self) -> None:
        stored = self.floats()
        like = stored.of("f32") if stored.element.bits < 32 else stored
        axis = self.axis(Term(_ZERO, like))
        peak, total = self._running(like, axis)
        with self._loop(self._positive_stop()) as block:
            x = self.cast(self.loaded(stored, *(None,) * axis, block), like.dtype)
            self._absorb(x, axis, peak, total)
        if self.optional():
            self.named(self.call("add", peak, self.call("log", total)))
        else:
            x = self.cast(self.operand(stored), like.dtype)
            weights = self.call("exp", self.apply("min", self.apply("sub", x, peak), 0))
            self._finish(self.divided(weights, total), stored.dtype)

    def _flash_attention(self) -> None:
        require(Type(self.config.mma[1]).element.bits >= 32, "a half float is too coarse to carry")
        query, is_masked = self._query(), self.wants_mask()
        peak, total = self._running(self._total("TM", "TN"), 1)
        output = self.variable(self.filled(0, self._total("TM", "TK")))
        with self._loop(self._positive_stop()) as block:
            weights, decay = self._absorb(self._scores(query, block, is_masked), 1, peak, total)
            values = self.loaded(self._factor("TN", "TK"), block)
            self.write(output, "mul", self.spread(decay, output.type))
            self.write(output, "mma", self.cast(weights, values.type.dtype), values)
        self._finish(self.divided(output, total), values.type.dtype)

    def _multiply(self, total: Term, tile: Expr) -> None:
        """Adds the product of the factors with this number along K."""
        a = self.loaded(self._factor("TM", "TK"), None, tile)
        self.write(total, "mma", a, self._right_factor("TK", "TN", tile, None))

    def _accumulator(self) -> Term:
        return self.variable(self.filled(0, self._total("TM", "TN")))

    def _gemm(self) -> None:
        total = self._accumulator()
        if len(self.builder.frames) < len(Length.STEPS) and self.choose.chance(Idioms.GEMM_LOOP):
            with self._loop(self._stop()) as tile:
                self._multiply(total, tile)
        else:
            self._multiply(total, _ZERO)
        x = self.widened(total)
        if self.optional():
            x = self.apply("mul", x, self.choose.one(Idioms.SCALES))
        x = self.activation(self.apply("add", x, self.along(x.type, self.choose.one((1, 1, 0)))))
        if self.optional():
            x = self.call("add", x, self.operand(x.type))
        self._finish(x, self.config.mma[0])

    def _split_k(self) -> None:
        """Each block takes a share of K, in turns or in one run, and all add to one tile."""
        total, stop = self._accumulator(), self._stop()
        if self.optional():
            loop = self._loop(stop, BLOCK_INDEX, Const(self.config.empty.blocks))
        else:
            start = Call("mul", (BLOCK_INDEX, stop))
            loop = self._loop(Call("add", (start, stop)), start)
        with loop as tile:
            self._multiply(total, tile)
        self.builder.add(self.expressions.accesses.atomic_sum(str(total.expr)))

    def _persistent_loop(self) -> None:
        """The blocks take the tiles in turns. Tiles may be numbered in groups of rows."""
        blocks = Const(self.config.empty.blocks)
        stop = self.expressions.long_stop() or Call("add", ("n0", blocks))
        with self._loop(stop, BLOCK_INDEX, blocks) as tile:
            place: tuple[Expr, ...] = (tile,)
            if self.optional():
                rows = Const(self.choose.one(Idioms.GROUP_ROWS))
                place = tuple(
                    self.builder.let(Call(op, (tile, rows)), INDEX) for op in ("mod", "floordiv")
                )
            like = self.floats()
            self.named(self.loaded(like, *place[: like.rank]))
            self.add_idiom()

    def _grouped_loop(self) -> None:
        """A product for each group, whose depth in tiles is loaded."""
        first = self.variable(self.number(0))
        with self._loop(self.choose.one(("n1", "n0"))) as group:
            size = self.call("abs", self.loaded(INDEX, group))
            size = self.variable(self.apply("min", size, Idioms.MAX_GROUP_TILES))
            total = self._accumulator()
            with self._loop(size.expr) as tile:
                self._multiply(total, Call("add", (first.expr, tile)))
            self.write(first, "add", size)
            self.statements.store(str(total.expr))

    def _routing(self) -> None:
        """Gathers rows by their numbers, and multiplies them with the weights of an expert."""
        count = self.choose.one(Idioms.EXPERTS)
        rows = self._total("TM").of("i32")
        if self.offers("argmax") and self.optional():
            gates = self.named(self.loaded(self._total("TM", "TN")))
            chosen = self.call("argmax", gates, axis=1)
        else:
            chosen = self.apply("mod", self.call("abs", self.loaded(rows)), count * rows.size)
        tokens = self.loaded(self._factor("TM", "TK"), self.named(chosen).expr)
        if self.optional():
            self.named(self.nested(tokens))
            return
        expert = self.named(self.apply("mod", self.call("abs", self.loaded(INDEX)), count))
        result = self._product(tokens, self._right_factor("TK", "TN", None, expert.expr))
        self._finish(self.apply("mul", result, self.along(result.type, 0)), self.config.mma[0])
