"""The execution model of an emitted kernel: memory for tiles, and phases between barriers.

In a phase the threads split the elements of a result among them, and then meet at a barrier. So a
phase may read whatever was written before it, and write whatever was read before it. Control flow
depends only on scalars, which all threads hold alike. On the host, a loop plays the threads.
"""

import math
from collections.abc import Iterator, Sequence, Set
from contextlib import contextmanager

from fuzzer.backends.cute.tile import helpers, storage
from fuzzer.backends.cute.tile.launcher import DTYPES, stored
from fuzzer.backends.cute.tile.storage import Tile
from fuzzer.backends.cute.tile.threads import RUNS, fragment_shape
from fuzzer.backends.emitter import Emitter
from fuzzer.backends.platform import Mode, Platform
from strategies.tile.ir.nodes import Program
from strategies.tile.ir.types import Type


def coordinates(dims: Sequence[object], index: str = "e") -> list[str]:
    """The coordinates of a linear index, which in CuTe runs down the first axis first."""
    parts = []
    for axis, dim in enumerate(dims):
        parts.append(index if axis == len(dims) - 1 else f"{index} % {dim}")
        index = f"{index} // {dim}"
    return parts


class Phases(Emitter):
    def __init__(self, program: Program, platform: Platform) -> None:
        super().__init__(program)
        self.on_host = platform.mode is Mode.CPU
        self.options = program.options
        self.allocations: dict[str, str] = {}
        self._platform = platform
        self._run = next((RUNS[option] for option in self.options if option in RUNS), None)

    def predates(self, release: str) -> bool:
        return not self._platform.has(release)

    def usual_layout(self, type_: Type, views: Set[str] = frozenset()) -> str:
        chosen = (name for name in storage.LAYOUTS if f"tiles-{name}" in self.options)
        return next((name for name in chosen if storage.suits(name, type_, views)), "row-major")

    def allocate(
        self, type_: Type, layout: str | None = None, name: str | None = None, aligned: bool = False
    ) -> Tile:
        """A new tile in shared memory, which lasts for the whole kernel."""
        name, layout = name or self.temporary(), layout or self.usual_layout(type_)
        aligned = aligned or "natural-alignment" not in self.options
        spelled, dtype = storage.layout_of(layout, type_), stored(type_.dtype)
        rest = ", 16" * aligned
        if layout == "swizzled":
            swizzle, alignment = storage.swizzle(type_)
            rest = f", {alignment}, swizzle={swizzle}"
        self.allocations[name] = (
            f"cute.make_rmem_tensor({spelled}, {dtype})"
            if self.on_host
            else f"smem.allocate_tensor({dtype}, {spelled}{rest})"
        )
        major = storage.major_axis(layout, type_) if aligned else None
        return Tile(name, type_, "shared", layout, major, layout == "hierarchical")

    def allocate_along(self, type_: Type, major: int, composed: bool = False) -> Tile:
        """A new shared tile with this axis contiguous.

        `composed` puts a swizzle into the layout itself.
        """
        name, layout = self.temporary(), storage.ordered(type_.dims, major)
        alignment = 1024 if composed else 16
        if composed:
            layout = f"cute.make_composed_layout(cute.make_swizzle(3, 3, 3), 0, {layout})"
        self.allocations[name] = (
            f"cute.make_rmem_tensor({layout}, {stored(type_.dtype)})"
            if self.on_host
            else f"smem.allocate_tensor({stored(type_.dtype)}, {layout}, {alignment})"
        )
        return Tile(name, type_, major=major)

    def registers(
        self, type_: Type, name: str | None = None, views: Set[str] = frozenset({"reshape"})
    ) -> Tile:
        name, layout = name or self.temporary(), self.usual_layout(type_, views)
        layout = "row-major" if layout == "swizzled" else layout
        spelled = storage.layout_of(layout, type_)
        self.allocations[name] = f"cute.make_rmem_tensor({spelled}, {stored(type_.dtype)})"
        return Tile(name, type_, "registers", layout, None, layout == "hierarchical")

    def with_sign(self, tensor: str, dtype: str) -> str:
        """The tensor, recast to its dtype if that is unsigned and the case allows recasts.

        A tensor that is made from a pointer to unsigned integers takes them for signed (corpus
        entry wrong-result-25910ba4).
        """
        if Type(dtype).element.is_unsigned and "no-recasts" not in self.options:
            return f"cute.recast_tensor({tensor}, {DTYPES[dtype]})"
        return tensor

    def barrier(self) -> None:
        if self.on_host:
            return
        if "named-barrier" in self.options:
            self.line("cute.arch.barrier(barrier_id=1, number_of_threads=THREADS)")
        else:
            self.line("cute.arch.sync_threads()")

    @contextmanager
    def phase(self, threads: int) -> Iterator[None]:
        """A phase whose code runs on the first `threads` threads. No phase holds another."""
        if self.on_host:
            with self.under(f"for tid in range({threads})"):
                yield
        elif threads < self.program.threads:
            with self.under(f"if tid < {threads}"):
                yield
        else:
            yield
        self.barrier()

    @contextmanager
    def each(self, count: int) -> Iterator[None]:
        """A phase that visits each `e` in `range(count)` once."""
        with self.under(f"for e in range({count if self.on_host else f'tid, {count}, THREADS'})"):
            yield
        self.barrier()

    @contextmanager
    def each_fragment(self, type_: Type) -> Iterator[None]:
        """A phase in which each thread handles its fragment of tiles of this shape."""
        with self.phase(type_.size // math.prod(self.fragment_shape(type_))):
            yield

    def fragment_shape(self, type_: Type) -> tuple[int, ...]:
        return fragment_shape(type_, self.program.threads, self._run or 1)

    def fragment(self, tensor: object) -> str:
        """The code of this thread's fragment: the elements of the tensor that it handles."""
        self.need(helpers.FRAGMENT_BLOCK.format(run=self._run) if self._run else helpers.FRAGMENT)
        return f"share({tensor}, tid)"
