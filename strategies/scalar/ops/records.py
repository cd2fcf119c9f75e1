"""Ops on tuples and structs, as Python defines them or a user's own operator does."""

import operator
from collections.abc import Iterator

from strategies.scalar.numbers import Number, truth
from strategies.scalar.ops.op import Op, Signature, Signatures, Value, alike, elementwise
from strategies.scalar.types import BOOL, NUMERIC, Kind, Type


def _records(kind: Kind) -> Iterator[Type]:
    for dtype in NUMERIC:
        yield Type(kind=kind, fields=(Type(dtype), Type("i32")))
        yield Type(kind=kind, fields=(Type(dtype),) * 3)


def _comparing(kind: Kind) -> Signatures:
    return lambda result: [(record, record) for record in _records(kind) if result == BOOL]


def _memberships(result: Type) -> list[Signature]:
    alike = (record for record in _records("tuple") if len(set(record.fields)) == 1)
    return [(record.fields[0], record) for record in alike if result == BOOL]


def _order(a: Value, b: Value) -> int:
    """That of the first fields that differ."""
    return next(filter(None, list(map(Number.compared, a, b))), 0)


def _longer(result: Type) -> list[Signature]:
    is_short = result.kind == "tuple" and len(result.fields) < 4
    return [(Type(kind="tuple", fields=(Type("i32"), *result.fields)),)] * is_short


def _has_numbers(type_: Type) -> bool:
    return type_.kind == "struct" and all(f.is_scalar and f != BOOL for f in type_.fields)


OPS = {
    "tuple-eq": Op(_comparing("tuple"), lambda a, b: truth(not _order(a, b))),
    "tuple-lt": Op(_comparing("tuple"), lambda a, b: truth(_order(a, b) < 0)),
    "tuple-ge": Op(_comparing("tuple"), lambda a, b: truth(_order(a, b) >= 0)),
    "struct-ne": Op(_comparing("struct"), lambda a, b: truth(_order(a, b))),
    "in": Op(_memberships, lambda x, items: truth(0 in [x.compared(item) for item in items])),
    "tail": Op(_longer, lambda items: items[1:]),
    "struct-add": Op(alike(2, _has_numbers), elementwise(operator.add)),  # field by field
}
