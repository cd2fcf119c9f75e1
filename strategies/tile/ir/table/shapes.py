"""Ops that make tiles, or move elements without computing on them."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from strategies.tile.ir import spans
from strategies.tile.ir import typing_rules as rules
from strategies.tile.ir.spans import NANS, Span
from strategies.tile.ir.table.op import ANY, EVERY_KIND, Domain, Op, same
from strategies.tile.ir.types import Type
from strategies.tile.ir.typing_rules import Site


def _moving(
    name: str,
    arity: int | None,
    infer: Callable[[Site], Type],
    meaning: Callable[..., Any],
    numpy: str,
    span: Callable[..., Span] = same,
    **rest: Any,
) -> Op:
    return Op(name, arity, infer, span, meaning, numpy, EVERY_KIND, special=NANS, **rest)


def _either(_: Site, first: Span, second: Span, *index: Span) -> Span:
    return spans.hull(first, second)


def _below(counts: Iterable[int]) -> tuple[Domain, ...]:
    return tuple(Domain(0, count - 1) for count in counts)


def _grid(whole: tuple[int, ...], part: tuple[int, ...]) -> tuple[Domain, ...]:
    return _below(a // b for a, b in zip(whole, part, strict=True))


def _cuts(shape: tuple[int, ...], index: tuple[Any, ...]) -> tuple[slice, ...]:
    return tuple(slice(i * n, (i + 1) * n) for i, n in zip(index, shape, strict=True))


def _written(tile: Any, where: Any, value: Any) -> Any:
    changed = tile.copy()
    changed[where] = value
    return changed


def _iota_span(site: Site, start: Span, step: Span) -> Span:
    counted = Span(0, site.shape[0] - 1)
    offsets = spans.multiply(step, counted)
    return spans.hull(counted, offsets, spans.add(start, offsets))


def _slice(site: Site, tile: Any, *starts: Any) -> Any:
    axes = zip(starts, site.call.steps, site.shape, strict=True)
    return tile[np.ix_(*(start + step * np.arange(n) for start, step, n in axes))]


def _slice_domain(site: Site) -> tuple[Domain, ...]:
    axes = zip(site.operands[0].shape, site.call.steps, site.shape, strict=True)
    reaches = ((extent - 1, step * (n - 1)) for extent, step, n in axes)
    return ANY, *(Domain(max(0, -reach), last - max(0, reach)) for last, reach in reaches)


def _take(site: Site, tile: Any, index: Any) -> Any:
    return tile.take(index, site.axis)


def _along_axis(site: Site) -> tuple[Domain, ...]:
    return ANY, *_below([site.operands[0].shape[site.axis]])


SHAPES = (
    _moving("full", 1, rules.full, lambda s, x: np.full(s.shape, x), "np.full({shape}, {0})"),
    Op(
        "iota",
        2,
        rules.iota,
        _iota_span,
        lambda site, start, step: start + step * np.arange(site.shape[0]),
        "({0} + {1} * np.arange({length}))",
        exact_only=True,
    ),
    _moving("transpose", 1, rules.transpose, lambda _, tile: tile.T, "{0}.T", view=True),
    _moving(
        "permute",
        1,
        rules.permute,
        lambda site, tile: tile.transpose(site.call.axes),
        "{0}.transpose({axes})",
        view=True,
    ),
    _moving(
        "reshape",
        1,
        rules.reshape,
        lambda site, tile: tile.reshape(site.shape),
        "{0}.reshape({shape})",
        view=True,
    ),
    _moving(
        "broadcast",
        1,
        rules.broadcast,
        lambda site, tile: np.broadcast_to(tile, site.shape),
        "np.broadcast_to({0}, {shape})",
        view=True,
    ),
    _moving(
        "subtile",
        None,
        rules.subtile,
        lambda site, tile, *index: tile[_cuts(site.shape, index)],
        "window({0}, {shape}, {index})",
        domain=lambda site: (ANY, *_grid(site.operands[0].shape, site.shape)),
        view=True,
    ),
    _moving(
        "slice",
        None,
        rules.window,
        _slice,
        "strided({0}, {shape}, {index}, {steps})",
        domain=_slice_domain,
        view=True,
    ),
    _moving(
        "pick",
        2,
        rules.pick,
        _take,
        "np.moveaxis({0}, {axis}, 0)[{1}]",
        domain=_along_axis,
        view=True,
    ),
    _moving("take", 2, rules.take, _take, "{0}.take({1}, {axis})", domain=_along_axis),
    _moving(
        "cat",
        2,
        rules.cat,
        lambda site, *halves: np.concatenate(halves, site.axis),
        "np.concatenate(({0}, {1}), {axis})",
        _either,
    ),
    _moving(
        "interleave",
        2,
        rules.cat,
        lambda site, *halves: np.stack(halves, site.axis + 1).reshape(site.shape),
        "np.stack(({0}, {1}), {axis} + 1).reshape({shape})",
        _either,
    ),
    _moving(
        "extract",
        None,
        rules.extract,
        lambda _, tile, *index: tile[index],
        "{0}[{index}]",
        domain=lambda site: (ANY, *_below(site.operands[0].shape)),
    ),
    _moving(
        "insert",
        None,
        rules.insert,
        lambda _, tile, value, *index: _written(tile, index, value),
        "{0}[{rest}] = {1}",
        _either,
        domain=lambda site: (ANY, ANY, *_below(site.operands[0].shape)),
        in_place=True,
    ),
    _moving(
        "place",
        None,
        rules.place,
        lambda _, tile, part, *index: _written(tile, _cuts(part.shape, index), part),
        "window({0}, {1}.shape, {rest})[...] = {1}",
        _either,
        domain=lambda site: (ANY, ANY, *_grid(site.operands[0].shape, site.operands[1].shape)),
        in_place=True,
    ),
)
