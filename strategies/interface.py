"""The arrays and scalars that a case's kernel is launched with."""

from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta

from strategies.case import Node

Structure = Literal["triangular", "definite"]  # of a matrix that a solver can take


class Launch(Node, frozen=True):
    """One run of the compiled kernel: a data set and a value for each of the `params`."""

    pattern: Annotated[int, Meta(ge=0, le=65535)]
    scalars: tuple[Annotated[int, Meta(ge=-65535, le=65535)], ...]


@dataclass(frozen=True)
class Data:
    """A recipe for an array's contents: nonzero multiples of `2**-fraction`, up to `peak` times.

    `pattern` and the launch's own pattern together seed the choice.
    """

    peak: int = 1
    fraction: int = 0
    pattern: int = 0
    special: int = 0  # 1 mixes infinities into the data, and 2 also NaNs
    structure: Structure | None = None
    real: bool = False  # any normal numbers of the dtype in the same range, and not only multiples


@dataclass(frozen=True)
class ArraySpec:
    """A dense array that `launch` is given. Without `data`, it starts poisoned."""

    name: str
    dtype: str
    shape: tuple[int, ...]
    data: Data | None = None


@dataclass(frozen=True)
class Interface:
    """How a case is called: `launch(*inputs, *outputs, *params)`, once for each of `launches`."""

    inputs: tuple[ArraySpec, ...]
    outputs: tuple[ArraySpec, ...]
    params: tuple[str, ...] = ()
    launches: tuple[Launch, ...] = (Launch(0, ()),)

    @property
    def arrays(self) -> tuple[ArraySpec, ...]:
        return self.inputs + self.outputs
