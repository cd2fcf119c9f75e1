"""Forms that call an op of CuTe DSL by another of its signatures, and forms that print."""

from fuzzer.backends.cute.tile import accesses, conditions
from fuzzer.backends.spelling import (
    Spelling,
    Table,
    all_of,
    is_float,
    is_numeric,
    is_tile,
    of_dtype,
)
from fuzzer.backends.surroundings import prints_little
from strategies.tile.ir.uses import Use

_MIRRORED = {"lt": ">", "le": ">=", "gt": "<", "ge": "<="}
_NEAREST = "rounding=cute.math.RoundingMode.NEAREST_EVEN"


def _is_promotion(use: Use) -> bool:
    """Whether the DSL's rules of promotion take the operand's dtype to the result's."""
    narrow, wide = use.first.element, use.type.element
    alike = narrow.is_unsigned == wide.is_unsigned and narrow.kind == wide.kind
    is_taken_in = narrow.is_numeric and (alike or wide.kind == "float")
    return is_taken_in and narrow.bits < wide.bits


def _elementwise() -> Table:
    table = {}
    for op in ("div", "le", "gt", "ge", "eq", "ne"):
        table[f"{op}/literal"] = Spelling(None, conditions.has_literal)
    for op, symbol in _MIRRORED.items():
        table[f"{op}/scalar-first"] = Spelling(f"({{1}} {symbol} {{0}})", conditions.has_scalar)
    # These are single PTX instructions, so the host lacks them.
    for op in ("add", "mul", "div", "sqrt"):
        call = f"cute.math.{op}({{0}}, " + "{1}, " * (op != "sqrt")
        table[f"{op}/arch-rounding"] = Spelling(f"{call}{_NEAREST})", of_dtype("f32", "f64"))
        table[f"{op}/arch-flushed"] = Spelling(f"{call}ftz=True)", of_dtype("f32"))
    for op in ("min", "max"):
        flushed = f"cute.math.{op}({{0}}, {{1}}, ftz=True)"
        table[f"{op}/arch-flushed"] = Spelling(flushed, of_dtype("f32"))
    return table | {
        "cast/promoted": Spelling("({0} * {dtype}(1))", _is_promotion),
        "sin/sincos": Spelling("cute.math.sincos({0})[0]"),
        "cos/sincos": Spelling("cute.math.sincos({0})[1]"),
        "abs/copysign": Spelling("cute.math.copysign({0}, {0} * {0})", is_float),
    }


def _accesses() -> Table:
    printable = all_of(is_numeric, prints_little)
    return {
        **{f"{name}/dereference": Spelling(None, is_numeric) for name in ("load", "store")},
        **{f"store/{form}": Spelling(None, printable) for form in accesses.PRINTS},
        "store/print-tensor": Spelling(None, all_of(is_tile, printable)),
    }


SIGNATURES: Table = {**_elementwise(), **_accesses()}
