"""Ops on tuples and structs, as Python defines them or a user's own operator does."""

import operator
from collections.abc import Iterator

from strategies.dtypes import DTYPES
from strategies.scalar.numbers import Number, truth
from strategies.scalar.ops.op import Op, Signature, Signatures, Value, alike, elementwise
from strategies.scalar.types import BOOL, I32, NUMERIC, RECORDS, Kind, Type


def _records(kind: Kind) -> Iterator[Type]:
    for dtype in NUMERIC:
        yield Type(kind=kind, fields=(Type(dtype), Type("i32")))
        yield Type(kind=kind, fields=(Type(dtype),) * 3)


def _comparing(kind: Kind) -> Signatures:
    return lambda result: [(record, record) for record in _records(kind) if result == BOOL]


def _unequal_tuples(result: Type) -> list[Signature]:
    pairs = ([Type(kind="tuple", fields=(Type(d),) * n) for n in (2, 3)] for d in NUMERIC)
    return [tuple(pair[::step]) for pair in pairs for step in (1, -1) if result == BOOL]


def _measured(result: Type) -> list[Signature]:
    return [(record,) for kind in RECORDS for record in _records(kind) if result == I32]


def _halves(result: Type) -> list[Signature]:
    cuts = range(1, len(result.fields) if result.kind == "tuple" else 0)
    halves = ((result.fields[:at], result.fields[at:]) for at in cuts)
    return [tuple(Type(kind="tuple", fields=half) for half in pair) for pair in halves]


def _scaled(result: Type) -> list[Signature]:
    is_uniform = _has_numbers(result) and len(set(result.fields)) == 1
    return [(result, result.fields[0])] if is_uniform else []


def _contains(x: Number, items: Value) -> bool:
    return 0 in [x.compared(item) for item in items]


def _memberships(result: Type) -> list[Signature]:
    alike = (record for record in _records("tuple") if len(set(record.fields)) == 1)
    return [(record.fields[0], record) for record in alike if result == BOOL]


def _order(a: Value, b: Value) -> int:
    """That of the first fields that differ, or else that of the lengths."""
    return next(filter(None, list(map(Number.compared, a, b))), len(a) - len(b))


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
    "struct-lt": Op(_comparing("struct"), lambda a, b: truth(_order(a, b) < 0)),
    "struct-eq": Op(_comparing("struct"), lambda a, b: truth(not _order(a, b))),
    "tuple-ne": Op(_comparing("tuple"), lambda a, b: truth(_order(a, b))),
    "tuple-le": Op(_unequal_tuples, lambda a, b: truth(_order(a, b) <= 0)),
    "in": Op(_memberships, lambda x, items: truth(_contains(x, items))),
    "not-in": Op(_memberships, lambda x, items: truth(not _contains(x, items))),
    "count": Op(_measured, lambda items: Number(len(items), DTYPES["i32"])),
    "concatenate": Op(_halves, operator.add),
    "struct-scale": Op(_scaled, lambda fields, factor: tuple(x * factor for x in fields)),
    "tail": Op(_longer, lambda items: items[1:]),
    "struct-add": Op(alike(2, _has_numbers), elementwise(operator.add)),  # field by field
}
