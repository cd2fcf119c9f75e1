"""Matrix products, triangular solves and the Fourier transform.

A solve is exact because its matrix is a *factor*: lower triangular, each row with at most one
entry besides the diagonal, and each column a pattern of signs times 1 or 2. Its inverse then holds
only 0, ±1/2 and ±1. Intervals cannot show that a tile is one, so the reference checks it.
"""

from typing import Any

import numpy as np

from strategies.tile.ir import spans
from strategies.tile.ir import typing_rules as rules
from strategies.tile.ir.spans import NANS, Span
from strategies.tile.ir.table.op import Op
from strategies.tile.ir.typing_rules import Site

# Hopper sums fp8 products in about 14 bits, whatever the accumulator's dtype.
_FLOAT8_SUM = 2**11
_INVERSE = "(np.round(2 * np.linalg.inv({1})) / 2)"


def _depth(site: Site) -> int:
    return site.operands[1].shape[-1]


def _mma(_: Site, acc: Any, a: Any, b: Any) -> Any:
    return acc + a @ b


def _mma_span(site: Site, acc: Span, a: Span, b: Span) -> Span:
    products = spans.partial_sums(spans.multiply(a, b), _depth(site))
    total = spans.hull(acc, products, spans.add(acc, products))
    factor = site.operands[1].element
    if factor.is_float and factor.bits == 8:
        short = total.fraction is not None and total.peak * 2**total.fraction <= _FLOAT8_SUM
        site.require(short, "a short exact sum")
    return total


def _factor(site: Site, matrix: Any) -> Any:
    diagonal = matrix.diagonal()
    site.require(np.isin(diagonal, (1, 2)).all(), "a factor")
    signs = abs(matrix / diagonal)
    sparse = np.isin(signs, (0, 1)).all() and signs.sum(axis=1).max() <= 2
    site.require(sparse and not np.triu(signs, 1).any(), "a factor")
    return matrix


def _cholesky(site: Site, matrix: Any) -> Any:
    site.require(np.linalg.eigvalsh(matrix).min() > 0, "a definite matrix")
    factor = _factor(site, np.round(np.linalg.cholesky(matrix)))
    site.require((factor @ factor.T == matrix).all(), "the square of a factor")
    return factor


def _solve(name: str, *transposed: bool) -> Op:
    """Solves with the factor, or its transpose, once for each of `transposed`."""

    def span(site: Site, sides: Span, _: Span) -> Span:
        rows = site.operands[0].shape[0]
        for _step in transposed:
            sides = spans.multiply(sides, Span(-2 * rows, 2 * rows, 1))
        return sides

    def meaning(site: Site, sides: Any, matrix: Any) -> Any:
        inverse = np.round(2 * np.linalg.inv(_factor(site, matrix))) / 2
        for flip in transposed:
            sides = (inverse.T if flip else inverse) @ sides
        return sides

    text = "".join(f"{_INVERSE}{'.T' * flip} @ " for flip in reversed(transposed))
    return Op(
        name,
        2,
        rules.solve,
        span,
        meaning,
        f"({text}{{0}})",
        kinds=("float",),
        exact_only=True,
        in_place=True,
        structure="triangular",
    )


def _dft_span(site: Site, term: Span) -> Span:
    peak = term.peak * site.operands[0].shape[site.axis]
    return Span(-peak, peak, None)


MATRICES = (
    Op(
        "mma",
        3,
        rules.mma,
        _mma_span,
        _mma,
        "({0} + {1} @ {2})",
        magnitude=_mma,
        roundings=lambda site: _depth(site) + 2,
        special=NANS,
        in_place=True,
    ),
    Op(
        "add-diagonal",
        2,
        rules.diagonal,
        lambda _, matrix, vector: spans.hull(matrix, spans.add(matrix, vector)),
        lambda _, matrix, vector: matrix + np.diag(vector),
        "({0} + np.diag({1}))",
        exact_only=True,
    ),
    Op(
        "cholesky",
        1,
        rules.factorise,
        lambda *_: Span(-2, 2),
        _cholesky,
        "np.round(np.linalg.cholesky({0}))",
        kinds=("float",),
        exact_only=True,
        in_place=True,
        structure="definite",
    ),
    _solve("lower-solve", False),
    _solve("upper-solve", True),
    _solve("cholesky-solve", False, True),
    # The real part. A direct sum rounds once a term, and each twiddle costs a few ulps more.
    Op(
        "dft",
        1,
        rules.scan,
        _dft_span,
        lambda site, tile: np.fft.fft(tile, axis=site.axis).real,
        "np.fft.fft({0}, axis={axis}).real",
        kinds=("float",),
        magnitude=lambda site, tile: tile.sum(site.axis, keepdims=True) + 0 * tile,
        roundings=lambda site: 2 * site.operands[0].shape[site.axis] + 8,
    ),
)
