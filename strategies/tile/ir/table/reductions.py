"""Reductions, scans and sorting."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from strategies.tile.ir import spans
from strategies.tile.ir import typing_rules as rules
from strategies.tile.ir.spans import INFINITIES, NANS, Span
from strategies.tile.ir.table.op import Domain, Op, same
from strategies.tile.ir.typing_rules import Site


def _length(site: Site) -> int:
    source = site.operands[0]
    return source.size if site.call.axis is None else source.shape[site.axis]


def _reduction(name: str, function: Callable[..., Any], **rest: Any) -> Op:
    def meaning(site: Site, tile: Any) -> Any:
        return function(tile, axis=site.call.axis, keepdims=bool(site.shape))

    text = f"np.{function.__name__}({{0}}, axis={{axis}}{{keepdims}})"
    return Op(name, 1, rules.reduce, same, meaning, text, **rest)


def _skipping(function: np.ufunc) -> Op:
    """An extreme that passes NaN over, unless there is nothing else."""
    return _folding(f"{function.__name__}-reduce", function, kinds=("float",), special=NANS)


def _folding(name: str, function: np.ufunc, **rest: Any) -> Op:
    op = _reduction(name, function.reduce, **rest)
    return replace(op, numpy=op.numpy.replace("np.", f"np.{function.__name__}."))


def _mixing_bits(name: str, function: np.ufunc) -> Op:
    op = _folding(name, function, kinds=("int",))
    return replace(op, span=lambda _, term: spans.bitwise(term, term))


def _scan(name: str, function: np.ufunc, **rest: Any) -> Op:
    def meaning(site: Site, tile: Any) -> Any:
        flipped = (site.axis,) * site.call.reverse
        return np.flip(function.accumulate(np.flip(tile, flipped), site.axis), flipped)

    text = f"np.{function.__name__}.accumulate({{0}}, {{axis}})"
    return Op(name, 1, rules.scan, same, meaning, text, **rest)


def _summing(op: Op) -> Op:
    return replace(
        op,
        span=lambda site, term: spans.partial_sums(term, _length(site)),
        magnitude=op.meaning,
        roundings=_length,
        special=NANS,
    )


def _multiplying(op: Op) -> Op:
    """The op as a product, over small factors: only those leave a long product in range."""
    return replace(
        op,
        span=lambda site, factor: spans.partial_products(factor, _length(site)),
        domain=lambda site: (Domain(-2, 2) if _length(site) <= 6 else Domain(-1, 1),),
        exact_only=True,
    )


def _locating(op: Op) -> Op:
    """The op as one that gives an element's index. Of equal elements it gives the first."""
    return replace(op, infer=rules.locate, span=lambda site, _: Span(0, _length(site) - 1))


def _sort(site: Site, tile: Any) -> Any:
    return np.flip(np.sort(tile, site.axis), (site.axis,) * site.call.reverse)


def _dot(_: Site, a: Any, b: Any) -> Any:
    return (a * b).sum()


def _softmax(site: Site, tile: Any) -> Any:
    return np.exp(tile) / np.exp(tile).sum(site.axis, keepdims=True)


_CUMSUM = _summing(_scan("cumsum", np.add))

REDUCTIONS = (
    _summing(_reduction("sum", np.sum)),
    _multiplying(_reduction("prod", np.prod)),
    _reduction("amin", np.min, special=INFINITIES),
    _reduction("amax", np.max, special=INFINITIES),
    _skipping(np.fmin),
    _skipping(np.fmax),
    _mixing_bits("xor-reduce", np.bitwise_xor),
    _mixing_bits("or-reduce", np.bitwise_or),
    _locating(_reduction("argmin", np.argmin, special=INFINITIES)),
    _locating(_reduction("argmax", np.argmax, special=INFINITIES)),
    _CUMSUM,
    Op(
        "exclusive-cumsum",
        1,
        rules.scan,
        lambda site, term: spans.hull(spans.ZERO, _CUMSUM.span(site, term)),
        lambda site, tile: _CUMSUM.meaning(site, tile) - tile,
        "(np.cumsum({0}, {axis}) - {0})",
        exact_only=True,
    ),
    _multiplying(_scan("cumprod", np.multiply)),
    _scan("cummin", np.minimum, special=INFINITIES),
    _scan("cummax", np.maximum, special=INFINITIES),
    Op(
        "sort",
        1,
        rules.scan,
        same,
        _sort,
        "np.sort({0}, {axis})",
        special=INFINITIES,
        in_place=True,
    ),
    Op(
        "histogram",
        1,
        rules.histogram,
        lambda site, _: Span(0, site.operands[0].size),
        lambda site, vector: np.bincount(vector, minlength=site.shape[0]),
        "np.bincount({0}, minlength={length})",
        kinds=("int",),
        domain=lambda site: (Domain(0, site.shape[0] - 1),),
    ),
    # Of `x - max(x)`, down to -8, an exponential loses 11 ulps and the difference 8 more.
    # That holds above and below the line. The sum rounds once a term, and the quotient thrice.
    Op(
        "normalised-exp",
        1,
        rules.scan,
        lambda *_: Span(0, 1, None),
        _softmax,
        "(np.exp({0}) / np.exp({0}).sum({axis}, keepdims=True))",
        kinds=("float",),
        roundings=lambda site: 2 * 19 + _length(site) + 3,
        domain=lambda _: (Domain(-4, 4),),
        exact_only=True,
    ),
    Op(
        "dot",
        2,
        rules.dot,
        lambda site, a, b: spans.partial_sums(spans.multiply(a, b), site.operands[0].size),
        _dot,
        "np.sum({0} * {1})",
        magnitude=_dot,
        roundings=lambda site: site.operands[0].size + 1,
        special=NANS,
    ),
)
