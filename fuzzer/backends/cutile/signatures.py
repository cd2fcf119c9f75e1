"""Forms that call an op of cuTile by another of its signatures, and forms that print."""

from fuzzer.backends.cutile import conditions
from fuzzer.backends.cutile.conditions import COMBINERS, WIDE_INTS, has_axis, has_literal, is_whole
from fuzzer.backends.spelling import (
    Spelling,
    Table,
    all_of,
    call_of,
    is_float,
    is_int,
    is_numeric,
    is_tile,
    of_dtype,
)
from fuzzer.backends.surroundings import prints_little, takers
from strategies.tile.ir.nodes import Call, Store
from strategies.tile.ir.uses import Accepts, Use

_COMPARISONS = ("le", "gt", "ge", "eq", "ne")
_PROMOTING = ("add", "sub", "mul", "div", "floordiv", "mod", "min", "max", "lt", *_COMPARISONS)
_MIRRORED = {"add": "+", "mul": "*", "and": "&", "or": "|", "xor": "^", "lt": ">", "ge": "<="}
_NEAREST, _FLUSHED = "rounding_mode=ct.RoundingMode.RN", "flush_to_zero=True"
_SINGLE = of_dtype("f32")  # the one dtype that takes `flush_to_zero`


def _is_promotion(use: Use) -> bool:
    """Whether cuTile's table of promotions takes the operand's dtype to the result's."""
    narrow, wide = use.first.element, use.type.element
    if narrow.kind == wide.kind:
        return (
            wide.is_numeric and narrow.is_unsigned == wide.is_unsigned and narrow.bits < wide.bits
        )
    return (narrow.kind, wide.kind) in (("bool", "int"), ("bool", "float"), ("int", "float"))


def _is_promoted_anyway(use: Use) -> bool:
    """Whether whatever takes the cast's value would convert the operand by itself."""
    return all(
        taker.op in _PROMOTING and taker.args[0] != use.node
        if isinstance(taker, Call)
        else isinstance(taker, Store) and not taker.atomic and use.node not in taker.index
        for taker in takers(use)
    )


def _has_rank(rank: int) -> Accepts:
    return lambda use: use.first.rank == rank


def _is_along_last(use: Use) -> bool:
    return call_of(use).axis == use.first.rank - 1


def _drops_all_axes(use: Use) -> bool:
    return not use.type.rank


def _elementwise() -> Table:
    table = {}
    number = all_of(has_literal, lambda use: use.first.element.is_numeric)
    for op in ("div", "floordiv", "mod", "min", "max", *_COMPARISONS):
        table[f"{op}/literal"] = Spelling(None, number)
    for op in ("div", "min", "max", "le", "ge"):
        table[f"{op}/implicit-broadcast"] = Spelling(None, conditions.second_is_broadcast)
    for op, symbol in _MIRRORED.items():
        table[f"{op}/reflected"] = Spelling(f"({{1}} {symbol} {{0}})", is_tile)
    for op in ("min", "max"):
        table[f"{op}/flushed"] = Spelling(f"ct.{op}imum({{0}}, {{1}}, {_FLUSHED})", _SINGLE)
    for op in ("exp2", "rsqrt"):
        table[f"{op}/flushed"] = Spelling(f"ct.{op}({{0}}, {_FLUSHED})", _SINGLE)
    promotion = all_of(is_tile, _is_promotion)
    return table | {
        "sqrt/rounding": Spelling(f"ct.sqrt({{0}}, {_NEAREST}, {_FLUSHED})", _SINGLE),
        "div/rounding": Spelling(f"ct.truediv({{0}}, {{1}}, {_NEAREST}, {_FLUSHED})", _SINGLE),
        "cast/implicit": Spelling("{0}", all_of(promotion, _is_promoted_anyway)),
        "cast/promoted": Spelling("(ct.ones((), {dtype}) * {0})", promotion),
        "cast/selected": Spelling("ct.where(True, {0}, ct.zeros((), {dtype}))", promotion),
        "cast/constructor": Spelling("{dtype}({0})", lambda use: not use.type.rank),
        "cast/rounding": Spelling(
            f"ct.astype({{0}}, {{dtype}}, {_NEAREST})",
            all_of(is_float, lambda use: use.first.element.kind == "float"),
        ),
    }


_SHAPES: Table = {
    "transpose/axes": Spelling("ct.transpose({0}, axis0=-1, axis1=0)"),
    "transpose/method": Spelling("{0}.transpose(0, 1)"),
    "permute/method": Spelling("{0}.permute(axes={axes})"),
    "reshape/inferred": Spelling("ct.reshape({0}, (-1,) + {shape}[1:])", is_tile),
    "broadcast/keyword": Spelling("ct.broadcast_to({0}, shape={shape})"),
    "cat/negative-axis": Spelling("ct.cat(({0}, {1}), axis=-1)", _is_along_last),
    "full/keywords": Spelling("ct.full(dtype={dtype}, fill_value={0}, shape={shape})"),
    "full/integer-shape": Spelling("ct.full({length}, {0}, {dtype})", lambda u: u.type.rank == 1),
    "place/method": Spelling("{0}.insert({rest}, {1})"),
    "dot/matmul": Spelling("({0} @ {1})", all_of(_has_rank(1), of_dtype("f32", "f64"))),
}


def _reductions() -> Table:
    table = {}
    for function, combine in COMBINERS.items():
        op = function if function in ("sum", "prod") else f"a{function}"
        call = f"ct.{function}({{0}}, axis="
        table[f"{op}/negative-axis"] = Spelling(f"{call}-1{{keepdims}})", _is_along_last)
        table[f"{op}/axis-tuple"] = Spelling(f"{call}({{axis}},){{keepdims}})", has_axis)
        for form, axes in (("two-axes", (1, 0)), ("three-axes", (2, 0, -2))):
            every = all_of(_has_rank(len(axes)), _drops_all_axes)
            table[f"{op}/{form}"] = Spelling(f"{call}{axes})", every)
        # The tile beside it is broadcast, and its result is dropped.
        paired = (
            f"(ct.zeros((), ct.int32), {{0}}), {{axis}}, lambda i, a, j, b: (i | j, {combine}),"
            " (0, {identity})"
        )
        table[f"{op}/paired"] = Spelling(f"ct.reduce({paired}{{keepdims}})[1]", has_axis)
        table[f"cum{function}/paired"] = Spelling(f"ct.scan({paired}{{reverse}})[1]")
        settings = f"{_NEAREST}, {_FLUSHED}" if op == function else _FLUSHED
        table[f"{op}/flushed"] = Spelling(f"{call}{{axis}}{{keepdims}}, {settings})", _SINGLE)
        if op == function:
            scan = f"ct.cum{op}({{0}}, axis="
            table[f"cum{op}/flushed"] = Spelling(f"{scan}{{axis}}{{reverse}}, {settings})", _SINGLE)
            table[f"cum{op}/negative-axis"] = Spelling(f"{scan}-1{{reverse}})", _is_along_last)
        else:
            last = f"ct.arg{function}({{0}}, axis=-1{{keepdims}})"
            table[f"arg{function}/negative-axis"] = Spelling(last, _is_along_last)
    return table


def _accesses() -> Table:
    table = {}
    for name in ("load", "store"):
        table[f"{name}/axis-order"] = Spelling(None, lambda use: use.type.rank > 1)
        table[f"{name}/stepped-view"] = table[f"{name}/last-sliced"] = Spelling(None, is_tile)
        table[f"{name}/unchecked-view"] = Spelling(None, all_of(is_tile, is_whole))
        table[f"{name}/synchronised"] = Spelling()
    for name in ("gather", "scatter"):
        table[f"{name}/wide"] = Spelling()
    table["load/counted-view"] = Spelling(None, is_tile)
    table["store/raw-exchange"] = Spelling(
        None, all_of(is_tile, of_dtype(*WIDE_INTS, "f32", "f64"))
    )
    table["store/raw-compare-and-swap"] = Spelling(None, all_of(is_tile, of_dtype(*WIDE_INTS)))
    for op in ("add", "min", "max", "and", "or", "xor"):
        table[f"atomic-{op}/raw"] = Spelling(None, is_tile)
        table[f"atomic-{op}/relaxed"] = Spelling()
        table[f"atomic-{op}/unchecked"] = Spelling(None, is_whole)
    return table


def _prints() -> Table:
    word = all_of(is_int, lambda use: use.type.element.bits <= 32)
    prints = {
        "printf": ('ct.printf("%%{0} %+4d %#x\\n", {0}, {0})', word),
        "printf-float": ('ct.printf("%.2f %e\\n", {0}, {0})', is_float),
        "print": ('ct.print("{0}", {0}, sep="=")', conditions.has_arithmetic),
        "f-string": ('print(f"{{{0}:<8}} {{{0}}} 100%", end=";\\n")', is_numeric),
    }
    return {
        f"let/{form}": Spelling(f"{{0}} = {{1}}; {text}", all_of(accepts, prints_little))
        for form, (text, accepts) in prints.items()
    }


SIGNATURES: Table = {**_elementwise(), **_SHAPES, **_reductions(), **_accesses(), **_prints()}
