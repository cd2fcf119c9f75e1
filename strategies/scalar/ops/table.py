"""Every op by its name."""

import functools

from strategies.scalar.ops import aggregates, records, scalars, tiles
from strategies.scalar.ops.op import Signature
from strategies.scalar.types import Type

OPS = tiles.with_tiles(scalars.OPS | aggregates.OPS | records.OPS)


@functools.cache
def signatures(op: str, result: Type) -> tuple[Signature, ...]:
    return tuple(OPS[op].signatures(result))
