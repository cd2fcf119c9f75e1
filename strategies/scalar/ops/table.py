"""Every op by its name."""

import functools

from strategies.scalar.ops import aggregates, functions, geometry, records, scalars, tiles
from strategies.scalar.ops.op import Signature
from strategies.scalar.types import RECORDS, Type

OPS = tiles.with_tiles(scalars.OPS | functions.OPS | aggregates.OPS | geometry.OPS | records.OPS)


@functools.cache
def signatures(op: str, result: Type) -> tuple[Signature, ...]:
    return tuple(OPS[op].signatures(result))


@functools.cache
def op_features(op: str, result: Type) -> frozenset[str]:
    """The op, and a second name where a DSL that has the op may still lack it for this type."""
    if op in ("choose", "select") and result.kind in RECORDS:
        return frozenset({op, f"{op}-{result.kind}"})
    if op in scalars.BITWISE and not (result.is_scalar and result.is_integer):
        return frozenset({op, "bitwise-bool" if result.is_scalar else "bitwise-aggregate"})
    if op in ("add", "sub", "scale") and result.kind == "transform":
        return frozenset({op, "linear-transform"})
    return frozenset({op})
