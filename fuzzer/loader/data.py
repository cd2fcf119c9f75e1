"""The `data` that a kernel file's `arrays` is given."""

import importlib
from typing import Any

import numpy as np


def element_type(dtype: Any) -> Any:
    """The NumPy dtype for one of NumPy or PyTorch, or for its name."""
    name = getattr(dtype, "__name__", str(dtype)).removeprefix("torch.")
    if name.startswith(("bfloat", "float8")):
        return np.dtype(getattr(importlib.import_module("ml_dtypes"), name))
    return np.dtype(name)


def poison(dtype: Any, turn: int = 0) -> Any:
    """What marks memory that a kernel must not read, or has yet to write. There are two."""
    by_kind = {"b": (True, False), "i": (-91, 77), "u": (165, 77)}
    return by_kind.get(dtype.kind, (np.nan, 96.0))[turn]


class Data:
    """Makes the same arrays in every run."""

    def __init__(self) -> None:
        self.random = np.random.RandomState(0)
        self.outputs = list[np.ndarray]()

    def exact(self, shape: Any, dtype: Any, peak: int = 3) -> Any:
        """Integers up to `peak` in size, and never zero. Their sums and products do not round."""
        dtype, values = element_type(dtype), self.random.randint(1, peak + 1, shape)
        values *= self.random.choice([1] if dtype.kind == "u" else [-1, 1], shape)
        return values > 0 if dtype.kind == "b" else values.astype(dtype)

    def normal(self, shape: Any, dtype: Any, scale: float = 1.0) -> Any:
        return self.random.normal(0, scale, shape).astype(element_type(dtype))

    def output(self, shape: Any, dtype: Any) -> Any:
        dtype = element_type(dtype)
        self.outputs.append(np.full(shape, poison(dtype), dtype))
        return self.outputs[-1]
