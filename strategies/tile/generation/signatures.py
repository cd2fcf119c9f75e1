"""The typing rules run backwards: which operand types and attributes give a wanted type.

Each function here proposes, and may be generous. `signatures` keeps what types and is accepted.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from strategies.dtypes import DTYPES
from strategies.tile.generation.configuration import Configuration
from strategies.tile.generation.weights import Operands
from strategies.tile.ir import typing_rules as rules
from strategies.tile.ir.nodes import Call, Dim
from strategies.tile.ir.table.op import Op
from strategies.tile.ir.types import CONDITION, INDEX, Type

Proposals = Iterator[tuple[tuple[Type, ...], dict[str, Any]]]
_DIMS = ("TM", "TN", "TK")


class Signature(NamedTuple):
    call: Call  # without its arguments, until they are drawn
    operands: tuple[Type, ...]


def signatures(config: Configuration, op: Op, wanted: Type) -> list[Signature]:
    found = []
    for operands, attributes in _PROPOSERS[op.infer](config, op, wanted):
        call = Call(op.name, (), **attributes)
        result = config.result(call, operands)
        if result and (result.dtype, result.dims) == (wanted.dtype, wanted.dims):
            found.append(Signature(call, operands))
    return found


def _tiles(config: Configuration, dtype: str) -> list[Type]:
    return [type_ for _, type_ in config.tiles(dtype)]


def _with_axis(config: Configuration, type_: Type, axis: int, dim: Dim, replacing: bool) -> Type:
    return config.type(type_.dtype, (*type_.dims[:axis], dim, *type_.dims[axis + replacing :]))


def _ranks_up(config: Configuration, wanted: Type) -> Iterator[tuple[int, Type]]:
    """Each type with one more axis, which is of rank 3 only in a case that has such tiles."""
    batched = any(len(dims) == 3 for _, dims in config.shapes)
    dims = _DIMS if wanted.rank < 2 else ("TB",) * (batched and wanted.rank == 2)
    for axis, dim in itertools.product(range(wanted.rank + 1), dims):
        yield axis, _with_axis(config, wanted, axis, dim, False)


def _elementwise(_: Configuration, op: Op, wanted: Type) -> Proposals:
    negative = op.name == "neg" and wanted.element.is_unsigned
    if not (negative or (op.name.startswith("wrap") and wanted.element.bits > 32)):
        yield (wanted,) * (op.arity or 0), {}


def _compare(config: Configuration, op: Op, wanted: Type) -> Proposals:
    for dtype in config.dtypes + config.integers * (
        0 if wanted.rank else Operands.COMPARE_INTEGERS_WEIGHT
    ):
        yield (wanted.of(dtype),) * (op.arity or 0), {}


def _select(_: Configuration, op: Op, wanted: Type) -> Proposals:
    yield (wanted, wanted, wanted.of("bool") if op.infer is rules.select else CONDITION), {}


def _cast(config: Configuration, op: Op, wanted: Type) -> Proposals:
    if op.name == "cast" or (wanted.element.kind == "int" and wanted.element.bits <= 32):
        sources = (*config.dtypes, *config.mma, *config.integers, "bool")
        for dtype in dict.fromkeys(sources + ("f32",) * (wanted.element.kind == "operand")):
            yield (wanted.of(dtype),), {"dtype": wanted.dtype}


def _reinterpret(config: Configuration, _: Op, wanted: Type) -> Proposals:
    for dtype in config.capabilities.dtypes:
        for source in _tiles(config, dtype) if DTYPES[dtype].kind == "int" else ():
            if dtype != wanted.dtype and source.rank == wanted.rank:
                yield (source,), {"dtype": wanted.dtype, "shape": wanted.dims}


def _filled(_: Configuration, op: Op, wanted: Type) -> Proposals:
    if wanted.element.kind != "operand":
        yield (Type(wanted.dtype),) * (op.arity or 0), {"shape": wanted.dims}


def _never(*_: object) -> Proposals:
    return iter(())


def _permuted(_: Configuration, op: Op, wanted: Type) -> Proposals:
    for axes in itertools.islice(itertools.permutations(range(wanted.rank)), 1, None):
        source = wanted.along(axes.index(axis) for axis in range(wanted.rank))
        yield (source,), {"axes": axes} if op.infer is rules.permute else {}


def _reshape(config: Configuration, _: Op, wanted: Type) -> Proposals:
    bare = [dim for dim in wanted.dims if dim != 1]
    shapes = [bare, bare[::-1], [1, *bare], [*bare, 1], *(dims for _, dims in config.shapes)]
    if len(bare) == 2 and set(bare) <= set(_DIMS):
        shapes.append([f"{bare[0]}x{bare[1]}"])
    for dims in dict.fromkeys(map(tuple, shapes)):
        if 0 < len(dims) <= 3 and dims != wanted.dims:
            yield (config.type(wanted.dtype, dims),), {"shape": wanted.dims}


def _broadcast(config: Configuration, _: Op, wanted: Type) -> Proposals:
    for axis in range(wanted.rank):
        yield (wanted.resized(axis, 1, 1),), {"shape": wanted.dims}
        if axis:
            yield (wanted.along(range(axis, wanted.rank)),), {"shape": wanted.dims}


def _part(config: Configuration, op: Op, wanted: Type) -> Proposals:
    index = (INDEX,) * wanted.rank
    for source in _tiles(config, wanted.dtype):
        if source.rank != wanted.rank:
            continue
        if op.infer is rules.subtile:
            yield (source, *index), {"shape": wanted.dims}
            continue
        sizes = zip(source.shape, wanted.shape, strict=True)
        usable = (
            [s for s in Operands.WINDOW_STEPS if abs(s) * (n - 1) < have] for have, n in sizes
        )
        for steps in itertools.islice(itertools.product(*usable), Operands.MAX_WINDOWS):
            yield (source, *index), {"shape": wanted.dims, "steps": steps}


def _pick(config: Configuration, _: Op, wanted: Type) -> Proposals:
    for axis, source in _ranks_up(config, wanted):
        yield (source, INDEX), {"axis": axis}


def _take(config: Configuration, _: Op, wanted: Type) -> Proposals:
    for axis, dim in itertools.product(range(wanted.rank), _DIMS):
        source = _with_axis(config, wanted, axis, dim, True)
        yield (source, wanted.along([axis]).of("i32")), {"axis": axis}


def _cat(config: Configuration, _: Op, wanted: Type) -> Proposals:
    for axis, (dim, size) in enumerate(zip(wanted.dims, wanted.shape, strict=True)):
        if size % 2 == 0:
            half = str(dim).removesuffix("x2") if str(dim).endswith("x2") else size // 2
            source = _with_axis(config, wanted, axis, half, True)
            yield (source, source), {"axis": axis, "shape": wanted.dims}


def _to_scalar(config: Configuration, op: Op, wanted: Type) -> Proposals:
    for source in () if wanted.rank else _tiles(config, wanted.dtype):
        yield (source, source) if op.arity else (source, *(INDEX,) * source.rank), {}


def _written(config: Configuration, op: Op, wanted: Type) -> Proposals:
    parts = [Type(wanted.dtype)]
    if op.infer is rules.place and wanted.rank:
        parts = [*_tiles(config, wanted.dtype), wanted.resized(0, 1, 1)]
    for part in parts:
        yield (wanted, part, *(INDEX,) * wanted.rank), {}


def _reduce(config: Configuration, op: Op, wanted: Type) -> Proposals:
    for dtype in config.dtypes if op.infer is rules.locate else (wanted.dtype,):
        like = wanted.of(dtype)
        for axis, source in _ranks_up(config, like):
            yield (source,), {"axis": axis}
        for source in () if wanted.rank else _tiles(config, dtype):
            if source.rank > 1:
                yield (source,), {}
        for axis, dim in itertools.product(range(wanted.rank), _DIMS):
            if wanted.dims[axis] == 1:
                source = _with_axis(config, like, axis, dim, True)
                yield (source,), {"axis": axis, "shape": wanted.dims}


def _scan(_: Configuration, op: Op, wanted: Type) -> Proposals:
    directions = (
        (False,) if op.name in ("dft", "exclusive-cumsum", "normalised-exp") else (False, True)
    )
    for axis, reverse in itertools.product(range(wanted.rank), directions):
        yield (wanted,), {"axis": axis, "reverse": reverse}


def _histogram(config: Configuration, _: Op, wanted: Type) -> Proposals:
    for dim in _DIMS * (wanted.rank == 1):
        yield (config.type("i32", (dim,)),), {"shape": wanted.dims}


def _mma(config: Configuration, _: Op, wanted: Type) -> Proposals:
    if wanted.rank > 1 and wanted.dtype == config.mma[1]:
        *batch, rows, columns = wanted.dims
        for inner in ("TK",) * Operands.MMA_OVER_TK_WEIGHT + ("TM", "TN"):
            a = config.type(config.mma[0], (*batch, rows, inner))
            yield (wanted, a, config.type(a.dtype, (*batch, inner, columns))), {}


def _square(_: Configuration, op: Op, wanted: Type) -> Proposals:
    if wanted.rank:
        second = wanted.along([0] if op.infer is rules.diagonal else [0, 0])
        yield (wanted, second)[: op.arity], {}


_PROPOSERS: dict[object, Callable[[Configuration, Op, Type], Proposals]] = {
    rules.elementwise: _elementwise,
    rules.compare: _compare,
    rules.select: _select,
    rules.choose: _select,
    rules.cast: _cast,
    rules.reinterpret: _reinterpret,
    rules.infinity: _never,  # it is drawn as a constant
    rules.full: _filled,
    rules.iota: _filled,
    rules.transpose: _permuted,
    rules.permute: _permuted,
    rules.reshape: _reshape,
    rules.broadcast: _broadcast,
    rules.subtile: _part,
    rules.window: _part,
    rules.pick: _pick,
    rules.take: _take,
    rules.cat: _cat,
    rules.extract: _to_scalar,
    rules.dot: _to_scalar,
    rules.insert: _written,
    rules.place: _written,
    rules.reduce: _reduce,
    rules.locate: _reduce,
    rules.scan: _scan,
    rules.histogram: _histogram,
    rules.mma: _mma,
    rules.factorise: _square,
    rules.solve: _square,
    rules.diagonal: _square,
}
