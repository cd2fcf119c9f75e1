"""What the table says about one op."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from strategies.dtypes import Kind
from strategies.tile.ir.spans import Span
from strategies.tile.ir.types import Type
from strategies.tile.ir.typing_rules import Site


class Domain(NamedTuple):
    """The interval that an operand must lie in, or with `either_sign` wholly in its negation."""

    low: float
    high: float
    either_sign: bool = False

    def holds(self, span: Span) -> bool:
        negated = self.either_sign and self.low <= -span.high and -span.low <= self.high
        return negated or (self.low <= span.low and span.high <= self.high)


ANY = Domain(-math.inf, math.inf)
NONNEGATIVE = Domain(0, math.inf)
POSITIVE = Domain(1, math.inf)
NONZERO = Domain(1, math.inf, either_sign=True)

EVERY_KIND: tuple[Kind, ...] = ("int", "float", "bool", "operand")


@dataclass(frozen=True)
class Op:
    """One row of the op table: an op's typing rule, value range and meaning.

    `span`, `meaning` and `magnitude` take the `Site`, then one value for each operand.

    The error bounds of `oracles` cover two sorts of op. A sum of products gives `magnitude`, the
    same sum over absolute values. Any other op must have its extremes at its operands' extremes,
    or else be `exact_only`.
    """

    name: str
    arity: int | None  # None where it follows the operand's rank
    infer: Callable[[Site], Type]
    span: Callable[..., Span]
    meaning: Callable[..., Any]
    numpy: str  # the meaning again, for a repro: a spelling as in `fuzzer.backends.emitter`
    kinds: tuple[Kind, ...] = ("int", "float")  # of the first operand
    magnitude: Callable[..., Any] | None = None
    roundings: Callable[[Site], int] = lambda _: 0  # ulps lost when the result is not exact
    domain: Callable[[Site], tuple[Domain, ...]] = lambda _: ()  # of the leading operands
    exact_only: bool = False
    special: int = 0  # the most that `Span.special` may be, for all DSLs to agree on the result
    view: bool = False  # the result aliases the first operand
    in_place: bool = False  # may be the value of an `Update`
    structure: str | None = None  # the `Array.structure` of the last operand


def same(_: Site, source: Span, *index: Span) -> Span:
    return source
