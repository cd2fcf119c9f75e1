"""The type of a value: a dtype and a static shape."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

from strategies.dtypes import DTYPES, DType
from strategies.tile.ir.nodes import Dim, Shape


@dataclass(frozen=True)
class Type:
    dtype: str
    shape: tuple[int, ...] = ()
    dims: Shape = field(default=(), compare=False)  # how `shape` is spelled, such as ("TM", 1)

    @property
    def element(self) -> DType:
        return DTYPES[self.dtype]

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def of(self, dtype: str) -> "Type":
        return Type(dtype, self.shape, self.dims)

    def resized(self, axis: int, size: int, dim: Dim) -> "Type":
        shape, dims = list(self.shape), list(self.dims)
        shape[axis], dims[axis] = size, dim
        return Type(self.dtype, tuple(shape), tuple(dims))

    def along(self, axes: Iterable[int]) -> "Type":
        kept = tuple(axes)
        return Type(
            self.dtype, tuple(self.shape[a] for a in kept), tuple(self.dims[a] for a in kept)
        )


INDEX = Type("i32")
CONDITION = Type("bool")
