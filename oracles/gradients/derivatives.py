"""The partial derivatives of the ops that compute floats. An op that moves them needs none."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from oracles.gradients.tape import Edge, Elements, NoDerivative, Step
from oracles.tile.bounds import Value
from strategies.case import InvalidCase
from strategies.tile.ir.ops import OPS
from strategies.tile.ir.typing_rules import Site

# What a kernel may lose in a partial. The longest usual formulas have two functions of at most
# five ulps, a square and two quotients of three, and the reference rounds a few times too.
_ULPS = 32
# On so short an interval a partial is furthest from its middle value at an end, even round a peak.
_MOST_DOUBT = 1 / 64
_LARGEST = 2.0**30  # of an operand, so that the squares in those formulas stay finite


class Application(NamedTuple):
    """A call as it ran: the elements and values of its operands and of its result."""

    site: Site
    operands: list[Elements]
    values: list[Value]
    results: Elements
    result: Value

    def step(self, *edges: Edge, ties: Any = False) -> Step:
        return Step(self.site.call, self.results, edges, ties)


Rule = Callable[[Application], Iterator[Step]]


class Smooth(NamedTuple):
    """A function whose partials are rounded."""

    partials: Callable[..., tuple[Any, ...]]
    clearance: Callable[..., Any] = lambda *_: math.inf  # how far the operands are from a pole
    cancels: bool = False  # whether a usual formula subtracts from 1, and so loses ulps of 1

    def steps(self, at: Application) -> Iterator[Step]:
        dtype, points = at.site.operands[0].element, [value.data for value in at.values]
        # A few ulps of each operand stand for the rounding in `1 - x * x` and `y - 1`.
        doubts = [value.errors + 4 * dtype.ulp * abs(value.data) for value in at.values]
        if not np.all(self.clearance(*points) > 2 * sum(doubts) + 1 / _LARGEST):
            raise NoDerivative(at.site.call)
        if any(np.any(v.errors > _MOST_DOUBT) or np.any(abs(v.data) > _LARGEST) for v in at.values):
            raise InvalidCase(f"an operand of {at.site.call.op} is too large or too uncertain")
        ends = [(point - doubt, point + doubt) for point, doubt in zip(points, doubts, strict=True)]
        moved = zip(*(self.partials(*corner) for corner in itertools.product(*ends)), strict=True)
        edges = []
        for operand, partial, others in zip(
            at.operands, self.partials(*points), moved, strict=True
        ):
            inherited = np.max([abs(other - partial) for other in others], axis=0)
            rounding = _ULPS * dtype.ulp * (abs(partial) + inherited + self.cancels)
            edges.append(Edge(at.results, operand, partial, inherited + rounding + dtype.smallest))
        yield at.step(*edges)


def _unary(derivative: Callable[[Any], Any], *rest: Any, cancels: bool = False) -> Smooth:
    return Smooth(lambda x: (derivative(x),), *rest)._replace(cancels=cancels)


def _linear(*partials: float) -> Rule:
    def rule(at: Application) -> Iterator[Step]:
        pairs = zip(at.operands, partials, strict=True)
        yield at.step(*(Edge(at.results, operand, partial) for operand, partial in pairs))

    return rule


def _product(at: Application) -> Iterator[Step]:
    """An elementwise product, or a dot product, whose one result broadcasts."""
    pairs = zip(at.operands, reversed(at.values), strict=True)
    yield at.step(*(Edge(at.results, own, other.data, other.errors) for own, other in pairs))


def _absolute(at: Application) -> Iterator[Step]:
    (value,), (operand,) = at.values, at.operands
    edge = Edge(at.results, operand, np.sign(value.data))
    yield at.step(edge, ties=abs(value.data) <= value.errors)


def _extreme(prefers: np.ufunc) -> Rule:
    def rule(at: Application) -> Iterator[Step]:
        a, b = at.values
        edge = Edge(at.results, np.where(prefers(a.data, b.data), *at.operands), 1.0)
        yield at.step(edge, ties=abs(a.data - b.data) <= a.errors + b.errors)

    return rule


def _sum(at: Application) -> Iterator[Step]:
    (operand,), axis = at.operands, at.site.call.axis
    kept = [1 if axis in (None, k) else n for k, n in enumerate(operand.shape)]
    yield at.step(Edge(at.results.reshape(kept), operand, 1.0))


def _matrix_product(at: Application) -> Iterator[Step]:
    (total, a, b), (_, left, right) = at.operands, at.values
    results = at.results[:, None, :]
    yield at.step(
        Edge(at.results, total, 1.0),
        Edge(results, a[:, :, None], right.data, right.errors),
        Edge(results, b, left.data[:, :, None], left.errors[:, :, None]),
    )


def _substitution(at: Application) -> Iterator[Step]:
    """A lower triangular solve, with a step for each row, so that its sweep is the upper solve."""
    (sides, matrix), factor, rows = at.operands, at.values[1].data, len(at.results)
    results, solution = at.results.reshape(rows, -1), at.result.data.reshape(rows, -1)
    for row, own in enumerate(results):
        pivot = factor[row, row]
        edges = (
            Edge(own, sides[row], 1 / pivot),
            Edge(own, results[:row], -factor[row, :row, None] / pivot),
            Edge(own, matrix[row, : row + 1, None], -solution[: row + 1] / pivot),
        )
        yield Step(at.site.call, own, edges)


def _fourier(at: Application) -> Iterator[Step]:
    results, operand = (np.moveaxis(x, at.site.axis, -1) for x in (at.results, at.operands[0]))
    cosines = np.fft.fft(np.eye(operand.shape[-1])).real
    error = 2 * OPS["dft"].roundings(at.site) * at.site.operands[0].element.ulp
    yield at.step(Edge(results[..., None], operand[..., None, :], cosines, error))


SMOOTH = {
    "div": Smooth(lambda x, y: (1 / y, -x / y**2), lambda _, y: abs(y)),
    "pow": Smooth(lambda x, y: (y * x ** (y - 1), np.log(x) * x**y), lambda x, _: x),
    "atan2": Smooth(lambda y, x: (x / (x * x + y * y), -y / (x * x + y * y)), lambda _, x: x),
    "sqrt": _unary(lambda x: 0.5 * x**-0.5, np.positive),
    "rsqrt": _unary(lambda x: -0.5 * x**-1.5, np.positive),
    "cbrt": _unary(lambda x: np.cbrt(x) ** -2 / 3, abs),
    "exp": _unary(np.exp),
    "log": _unary(lambda x: 1 / x, np.positive),
    "log2": _unary(lambda x: 1 / (x * math.log(2)), np.positive),
    "log10": _unary(lambda x: 1 / (x * math.log(10)), np.positive),
    "sin": _unary(np.cos),
    "cos": _unary(lambda x: -np.sin(x)),
    "tan": _unary(lambda x: np.cos(x) ** -2, lambda x: abs(np.cos(x))),
    "asin": _unary(lambda x: (1 - x * x) ** -0.5, lambda x: 1 - abs(x)),
    "acos": _unary(lambda x: -((1 - x * x) ** -0.5), lambda x: 1 - abs(x)),
    "atan": _unary(lambda x: 1 / (1 + x * x)),
    "sinh": _unary(np.cosh),
    "cosh": _unary(np.sinh),
    "tanh": _unary(lambda x: 1 - np.tanh(x) ** 2, cancels=True),
}
RULES: dict[str, Rule] = {
    **{op: function.steps for op, function in SMOOTH.items()},
    "add": _linear(1.0, 1.0),
    "sub": _linear(1.0, -1.0),
    "neg": _linear(-1.0),
    "cast": _linear(1.0),
    "mul": _product,
    "dot": _product,
    "abs": _absolute,
    "min": _extreme(np.less),
    "max": _extreme(np.greater),
    "sum": _sum,
    "mma": _matrix_product,
    "lower-solve": _substitution,
    "dft": _fourier,
}
# By op that only moves elements: how many of its operands they come from. The rest say where.
MOVES = {
    **dict.fromkeys(("full", "transpose", "reshape", "broadcast", "subtile", "slice"), 1),
    **dict.fromkeys(("pick", "take", "extract"), 1),
    **dict.fromkeys(("cat", "insert", "place", "select", "choose"), 2),
}
