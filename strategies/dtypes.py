"""Element types and what each holds exactly."""

import importlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

Kind = Literal["bool", "int", "float", "operand"]

# The reference computes in int64 and ranges are tracked in float64: 2**62 leaves room for both.
_WIDEST = 2**62


@dataclass(frozen=True)
class DType:
    name: str
    kind: Kind  # an "operand" is a float without arithmetic, for mma to consume
    numpy_name: str  # in NumPy, or else in ml_dtypes
    itemsize: int
    lowest: float
    highest: float
    precision: int = 0  # significand bits, the hidden one included
    smallest: float = 0.0  # the smallest normal number

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        """ml_dtypes takes over a second to import, so only a process that needs it does."""
        module = np if hasattr(np, self.numpy_name) else importlib.import_module("ml_dtypes")
        dtype: np.dtype[Any] = np.dtype(getattr(module, self.numpy_name))
        return dtype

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
        return 8 * self.itemsize

    @property
    def carrier(self) -> str:
        """The NumPy dtype that its arrays travel in: bare bits where NumPy has no such type."""
        return self.numpy_name if hasattr(np, self.numpy_name) else f"uint{self.bits}"

    @property
    def ulp(self) -> float:
        """The relative error of one rounding in any direction, since tensor cores truncate."""
        return 2.0 ** (1 - self.precision)


def _float(name: str, numpy: type[np.floating[Any]]) -> DType:
    info, dtype = np.finfo(numpy), np.dtype(numpy)
    highest, tiny = min(float(info.max), 1e30), float(info.tiny)
    return DType(name, "float", dtype.name, dtype.itemsize, -highest, highest, info.nmant + 1, tiny)


def _int(name: str, numpy: type[np.integer[Any]]) -> DType:
    info, dtype = np.iinfo(numpy), np.dtype(numpy)
    lowest, highest = max(info.min, -_WIDEST), min(info.max, _WIDEST)
    return DType(name, "int", dtype.name, dtype.itemsize, lowest, highest)


DTYPES = {
    dtype.name: dtype
    for dtype in (
        _float("f32", np.float32),
        _float("f16", np.float16),
        DType("bf16", "float", "bfloat16", 2, -1e30, 1e30, 8, 2.0**-126),
        _float("f64", np.float64),
        DType("tf32", "operand", "float32", 4, -1e30, 1e30, 11, 2.0**-126),
        _int("i32", np.int32),
        _int("i8", np.int8),
        _int("i16", np.int16),
        _int("i64", np.int64),
        DType("bool", "bool", "bool", 1, 0, 1),
        _int("u32", np.uint32),
        _int("u8", np.uint8),
        _int("u16", np.uint16),
        _int("u64", np.uint64),
        DType("e4m3", "operand", "float8_e4m3fn", 1, -448.0, 448.0, 4, 2.0**-6),
        DType("e5m2", "operand", "float8_e5m2", 1, -57344.0, 57344.0, 3, 2.0**-14),
    )
}
