"""A trial: all that execution needs to run one kernel and judge it, as plain data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oracles.checks import Check
from strategies.dtypes import DTYPES


@dataclass(frozen=True)
class Buffer:
    """The memory of one array argument, with `oracles.data.GUARD` more rows at each end."""

    name: str
    dtype: str
    shape: tuple[int, ...]

    def encode(self, values: NDArray[Any]) -> bytes:
        return values.astype(DTYPES[self.dtype].numpy).tobytes()

    def decode(self, contents: bytes) -> NDArray[Any]:
        return np.frombuffer(contents, DTYPES[self.dtype].numpy).reshape(self.shape)


@dataclass(frozen=True)
class CheckedLaunch:
    """One call of the source's `launch`, and the checks on the memory that it leaves."""

    contents: tuple[bytes, ...]  # of each buffer beforehand
    scalars: tuple[int, ...]
    checks: tuple[Check, ...]


@dataclass(frozen=True)
class Trial:
    """A module and the calls to make of it. With no launches, its `build()` is called."""

    source: str
    buffers: tuple[Buffer, ...] = ()
    launches: tuple[CheckedLaunch, ...] = ()
    origin: str = ""  # where it came from, in words for a message
    is_isolated: bool = False  # whether it needs a process that runs no other trial
