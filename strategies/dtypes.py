"""Element types and what each holds exactly."""

from dataclasses import dataclass
from typing import Any, Literal

import ml_dtypes
import numpy as np

Kind = Literal["bool", "int", "float", "operand"]

# The reference computes in int64 and ranges are tracked in float64: 2**62 leaves room for both.
_WIDEST = 2**62


@dataclass(frozen=True)
class DType:
    name: str
    kind: Kind  # an "operand" is a float without arithmetic, for mma to consume
    numpy: np.dtype[Any]
    lowest: float
    highest: float
    precision: int = 0  # significand bits, the hidden one included
    smallest: float = 0.0  # the smallest normal number

    @property
    def is_float(self) -> bool:
        return self.precision > 0

    @property
    def is_storable(self) -> bool:
        return self.name != "tf32"

    @property
    def is_numeric(self) -> bool:
        return self.kind in ("int", "float")

    @property
    def is_unsigned(self) -> bool:
        return self.kind == "int" and self.lowest == 0

    @property
    def bits(self) -> int:
        return 8 * self.numpy.itemsize

    @property
    def carrier(self) -> str:
        """The NumPy dtype that its arrays travel in: bare bits where NumPy has no such type."""
        return self.numpy.name if self.numpy.isbuiltin == 1 else f"uint{self.bits}"

    @property
    def ulp(self) -> float:
        """The relative error of one rounding in any direction, since tensor cores truncate."""
        return 2.0 ** (1 - self.precision)


def _float(name: str, numpy: type, kind: Kind = "float") -> DType:
    info = ml_dtypes.finfo(numpy)
    highest = min(float(info.max), 1e30)
    return DType(name, kind, np.dtype(numpy), -highest, highest, info.nmant + 1, float(info.tiny))


def _int(name: str, numpy: type) -> DType:
    info = ml_dtypes.iinfo(numpy)
    return DType(name, "int", np.dtype(numpy), max(info.min, -_WIDEST), min(info.max, _WIDEST))


DTYPES = {
    dtype.name: dtype
    for dtype in (
        _float("f32", np.float32),
        _float("f16", np.float16),
        _float("bf16", ml_dtypes.bfloat16),
        _float("f64", np.float64),
        DType("tf32", "operand", np.dtype(np.float32), -1e30, 1e30, 11, 2.0**-126),
        _int("i32", np.int32),
        _int("i8", np.int8),
        _int("i16", np.int16),
        _int("i64", np.int64),
        DType("bool", "bool", np.dtype(np.bool_), 0, 1),
        _int("u32", np.uint32),
        _int("u8", np.uint8),
        _int("u16", np.uint16),
        _int("u64", np.uint64),
        _float("e4m3", ml_dtypes.float8_e4m3fn, "operand"),
        _float("e5m2", ml_dtypes.float8_e5m2, "operand"),
    )
}
