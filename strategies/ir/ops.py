"""The op table: each op's typing rule, value range and NumPy meaning, defined once."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from strategies.ir import spans
from strategies.ir import typing_rules as rules
from strategies.ir.dtypes import DTYPES, Kind
from strategies.ir.spans import Span
from strategies.ir.types import Type
from strategies.ir.typing_rules import Site

Interval = tuple[float, float]
ANY: Interval = (-math.inf, math.inf)
NONNEGATIVE: Interval = (0, math.inf)
POSITIVE: Interval = (1, math.inf)


@dataclass(frozen=True)
class Op:
    """`span`, `meaning` and `magnitude` take the `Site`, then one value for each operand.

    The error bounds of `oracles` cover two sorts of op. A sum of products gives `magnitude`, the
    same sum over absolute values. Any other op must have its extremes at its operands' extremes.
    """

    name: str
    arity: int | None  # None where it follows the operand's rank
    infer: Callable[[Site], Type]
    span: Callable[..., Span]
    meaning: Callable[..., Any]
    kinds: tuple[Kind, ...] = ("int", "float")  # of the first operand
    magnitude: Callable[..., Any] | None = None
    roundings: Callable[[Site], int] = lambda _: 0  # ulps lost when the result is not exact
    domain: Callable[[Site], tuple[Interval, ...]] = lambda _: ()  # of the leading operands
    view: bool = False  # the result aliases the first operand
    in_place: bool = False  # may be the value of an `Update`
    function: str | None = None  # the NumPy function that `meaning` calls, if it is just that


def _numpy(function: np.ufunc) -> dict[str, Any]:
    return {"meaning": lambda _, *values: function(*values), "function": function.__name__}


def _monotone(function: Callable[..., float]) -> Callable[..., Span]:
    return lambda _, *operands: spans.corners(function, *operands)


def _arithmetic(name: str, function: np.ufunc, span: Callable[..., Span], bound: np.ufunc) -> Op:
    return Op(
        name,
        2,
        rules.elementwise,
        span,
        **_numpy(function),
        magnitude=lambda _, a, b: bound(a, b),
        roundings=lambda _: 1,
        in_place=True,
    )


def _elementwise(name: str, function: np.ufunc, span: Callable[..., Span]) -> Op:
    return Op(name, function.nin, rules.elementwise, span, **_numpy(function))


def _division(name: str, function: np.ufunc, span: Callable[..., Span]) -> Op:
    """The DSLs round negative quotients in different ways, and agree on the rest."""
    return Op(
        name,
        2,
        rules.elementwise,
        span,
        **_numpy(function),
        kinds=("int",),
        domain=lambda _: (NONNEGATIVE, POSITIVE),
    )


def _inexact(name: str, function: np.ufunc, ulps: int, *domain: Interval) -> Op:
    return Op(
        name,
        function.nin,
        rules.elementwise,
        lambda _, *operands: spans.corners(function, *operands)._replace(fraction=None),
        **_numpy(function),
        kinds=("float",),
        roundings=lambda _: ulps,
        domain=lambda _: domain,
    )


def _compare(name: str, function: np.ufunc) -> Op:
    return Op(name, 2, rules.compare, lambda *_: Span(0, 1), **_numpy(function))


def _same(_: Site, source: Span, *index: Span) -> Span:
    return source


def _to_integer(site: Site) -> bool:
    return not DTYPES[str(site.call.dtype)].is_float


def _cast_span(site: Site, source: Span) -> Span:
    if _to_integer(site):
        return Span(math.trunc(source.low), math.trunc(source.high))
    held = source.is_held_by(DTYPES[str(site.call.dtype)])
    return source if held else source._replace(fraction=None)


def _indices(extents: tuple[int, ...]) -> tuple[Interval, ...]:
    return tuple((0, extent - 1) for extent in extents)


def _subtile(site: Site, tile: Any, *index: Any) -> Any:
    return tile[tuple(slice(i * n, (i + 1) * n) for i, n in zip(index, site.shape, strict=True))]


def _subtile_domain(site: Site) -> tuple[Interval, ...]:
    counts = tuple(a // b for a, b in zip(site.operands[0].shape, site.shape, strict=True))
    return (ANY, *_indices(counts))


def _insert(_: Site, tile: Any, value: Any, *index: Any) -> Any:
    changed = tile.copy()
    changed[index] = value
    return changed


def _reduced(site: Site) -> int:
    return site.operands[0].shape[site.call.axis or 0]


def _sum(site: Site, tile: Any) -> Any:
    return tile.sum(axis=site.call.axis)


def _depth(site: Site) -> int:
    return site.operands[1].shape[1]


def _mma(_: Site, acc: Any, a: Any, b: Any) -> Any:
    return acc + a @ b


def _mma_span(site: Site, acc: Span, a: Span, b: Span) -> Span:
    products = spans.partial_sums(spans.multiply(a, b), _depth(site))
    return spans.hull(acc, products, spans.add(acc, products))


_TABLE = (
    _arithmetic("add", np.add, lambda _, a, b: spans.add(a, b), np.add),
    _arithmetic("sub", np.subtract, _monotone(operator.sub), np.add),
    _arithmetic("mul", np.multiply, lambda _, a, b: spans.multiply(a, b), np.multiply),
    _elementwise("neg", np.negative, _monotone(operator.neg)),
    _elementwise("abs", np.absolute, lambda _, a: spans.absolute(a)),
    _elementwise("min", np.minimum, _monotone(min)),
    _elementwise("max", np.maximum, _monotone(max)),
    _division("floordiv", np.floor_divide, _monotone(operator.floordiv)),
    _division("mod", np.remainder, lambda _, a, b: Span(0, min(a.high, b.high - 1))),
    # PTX gives its approximate division and square root two ulps; the reference adds one.
    _inexact("div", np.divide, 3, ANY, POSITIVE),
    _inexact("sqrt", np.sqrt, 3, NONNEGATIVE),
    # As exp2(x * log2(e)): the two roundings in the argument cost |x| ulps, exp2 two more, and
    # the reference one.
    _inexact("exp", np.exp, 7, (-4, 4)),
    _compare("lt", np.less),
    _compare("le", np.less_equal),
    _compare("gt", np.greater),
    _compare("ge", np.greater_equal),
    _compare("eq", np.equal),
    _compare("ne", np.not_equal),
    Op(
        "select",
        3,
        rules.select,
        lambda _, chosen, other, mask: spans.hull(chosen, other),
        lambda _, chosen, other, mask: np.where(mask, chosen, other),
    ),
    Op(
        "cast",
        1,
        rules.cast,
        _cast_span,
        lambda site, value: value.astype(np.int64 if _to_integer(site) else np.float64),
        roundings=lambda _: 2,  # a cast may pass through f32
    ),
    Op("full", 1, rules.full, _same, lambda site, value: np.full(site.shape, value)),
    Op("transpose", 1, rules.transpose, _same, lambda _, tile: tile.T, view=True),
    Op(
        "broadcast",
        1,
        rules.broadcast,
        _same,
        lambda site, tile: np.broadcast_to(tile, site.shape),
        view=True,
    ),
    Op("subtile", None, rules.subtile, _same, _subtile, domain=_subtile_domain, view=True),
    Op(
        "extract",
        None,
        rules.extract,
        _same,
        lambda _, tile, *index: tile[index],
        domain=lambda site: (ANY, *_indices(site.operands[0].shape)),
    ),
    Op(
        "insert",
        None,
        rules.insert,
        lambda _, tile, value, *index: spans.hull(tile, value),
        _insert,
        domain=lambda site: (ANY, ANY, *_indices(site.operands[0].shape)),
        in_place=True,
    ),
    Op(
        "sum",
        1,
        rules.reduce,
        lambda site, term: spans.partial_sums(term, _reduced(site)),
        _sum,
        magnitude=_sum,
        roundings=_reduced,
    ),
    Op("amin", 1, rules.reduce, _same, lambda site, tile: tile.min(axis=site.call.axis)),
    Op("amax", 1, rules.reduce, _same, lambda site, tile: tile.max(axis=site.call.axis)),
    Op(
        "mma",
        3,
        rules.mma,
        _mma_span,
        _mma,
        magnitude=_mma,
        roundings=lambda site: _depth(site) + 2,
        in_place=True,
    ),
)

OPS = {op.name: op for op in _TABLE}
