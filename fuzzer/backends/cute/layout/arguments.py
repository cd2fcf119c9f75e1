"""Draws operands that are likely to suit a layout. The model has the last word."""

import math
from collections.abc import Sequence
from typing import TypeVar

from fuzzer.backends.cute.layout import algebra
from fuzzer.backends.cute.layout.modes import Leaf, Mode, children, cosize, is_tuple, require, size
from fuzzer.backends.cute.layout.nodes import Op, Plain, RunTime, Tree
from fuzzer.backends.cute.layout.operands import atoms, compact_strides, is_long, nest_like
from fuzzer.backends.cute.layout.views import View
from strategies.choices import Chooser
from strategies.swarm import Swarm

T = TypeVar("T")

_POWERS = (2, 4, 8, 2, 4, 8, 16, 32, 64)
_OTHERS = (3, 5, 6, 7, 10, 12, 24, 48, 96)
_LIMIT = 65535  # of a number in a case


class Arguments:
    def __init__(self, choose: Chooser, swarm: Swarm) -> None:
        self._choose, self._swarm = choose, swarm

    def number(self, value: int, feature: str, rate: float = 0.5) -> Tree:
        """The value, perhaps hidden from the compiler."""
        require(abs(value) <= _LIMIT, "a number is too large")
        if not self._swarm.sometimes(feature, rate, odds=0.5):
            return int(value)
        divisor = 1
        if self._swarm.sometimes("assume", 0.6, odds=0.3):
            divisor = self._divisor(math.gcd(value, 192))
        may_widen = feature in ("run-time-stride", "run-time-coordinate")
        wide = may_widen and self._swarm.sometimes("int64", 0.5, odds=0.2)
        return RunTime(int(value), divisor, wide)

    def _divisor(self, value: int) -> int:
        return self._choose.one([d for d in range(1, min(value, 256) + 1) if value % d == 0])

    def _shuffled(self, options: Sequence[T]) -> list[T]:
        left = list(options)
        return [left.pop(self._choose.integer(0, len(left) - 1)) for _ in options]

    def _extent(self, limit: int) -> int:
        if self._swarm.sometimes("extent-1", 0.25, odds=0.3):
            return 1
        pool = _OTHERS if self._swarm.sometimes("odd-extent", 0.5) else _POWERS
        return self._choose.one([n for n in pool if n <= limit] or [2])

    def _outline(self, rank: int, depth: int = 2) -> Tree:
        return tuple(
            self._outline(self._choose.one((2, 2, 2, 3, 1)), depth - 1)
            if depth and self._swarm.sometimes("nested", 0.15 * depth)
            else None
            for _ in range(rank)
        )

    def shape(self, rank: int, limit: int, flat: bool = False) -> tuple[Tree, list[int]]:
        """Rank 0 is a bare integer."""
        outline = self._outline(rank, 0 if flat else 2) if rank else None
        extents: list[int] = []
        for left in reversed(range(len(atoms(outline)))):
            extents.append(self._extent(limit // math.prod(extents) >> left))
        return nest_like(outline, (self.number(n, "run-time-extent") for n in extents)), extents

    def layout(self, limit: int, ranks: Sequence[int] = (2, 0, 2, 1, 2, 3)) -> Plain:
        shape, extents = self.shape(self._choose.one(ranks), limit)
        if self._choose.chance(0.15):
            return Plain(shape)
        order = self._shuffled(range(len(extents)))
        if self._swarm.sometimes("make_ordered_layout", 0.5, odds=0.3):
            return Plain(shape, order=nest_like(shape, iter(order)))
        strides, span = [0] * len(extents), 1
        for at in order:
            if self._swarm.sometimes("stride-0", 0.3, odds=0.25):
                continue
            if self._swarm.sometimes("padded", 0.4, odds=0.4):
                span = self._choose.one(
                    (span * 2, span * 4, span * 3, span + 1, span + 8, span * 32)
                )
            strides[at], span = span, span * extents[at]
            if self._swarm.sometimes("overlapping", 0.4, odds=0.1):
                strides[at] = self._choose.integer(1, 12)
            if self._swarm.sometimes("negative-stride", 0.4, odds=0.07):
                strides[at] *= -1
        return Plain(shape, nest_like(shape, (self.number(d, "run-time-stride") for d in strides)))

    def _prefix(self, mode: Mode) -> int:
        """A count of leading indices that form a box."""
        if isinstance(mode, Leaf) and self._swarm.sometimes("ragged", 0.5, odds=0.4):
            return self._choose.integer(1, mode.extent + 2)
        extents = [int(leaf.extent) for leaf in algebra.merged(mode)]
        whole = self._choose.integer(0, len(extents) - 1)
        part = max(self._divisor(extents[whole]), self._divisor(extents[whole]))
        return math.prod(extents[:whole]) * part

    def _selection(self, mode: Mode, may_repeat: bool) -> Plain:
        """A layout of indices, made of some factors of the mode's extents in any order."""
        extents: list[int] = []
        for leaf in algebra.merged(mode):
            low = self._divisor(leaf.extent)
            extents += [n for n in (low, leaf.extent // low) if n > 1]
        factors = list(
            zip(extents, compact_strides(extents, list(range(len(extents)))), strict=True)
        )
        factors = self._shuffled(factors)[: self._choose.integer(1, 4)] or [(1, 1)]
        if may_repeat and self._swarm.sometimes("stride-0", 0.3, odds=0.25):
            factors.insert(self._choose.integer(0, len(factors)), (self._extent(4), 0))
        outline: Tree = None if len(factors) == 1 else (None,) * len(factors)
        if len(factors) > 2 and self._swarm.sometimes("nested", 0.6):
            outline = ((None, None), None if len(factors) == 3 else (None,) * (len(factors) - 2))
        return Plain(
            nest_like(outline, (self.number(n, "run-time-tiler", 0.3) for n, _ in factors)),
            nest_like(outline, (self.number(d, "run-time-tiler", 0.15) for _, d in factors)),
        )

    def _tile(self, mode: Mode, op: Op) -> Tree:
        if self._swarm.sometimes("layout-tiler", 0.6):
            return self._selection(mode, may_repeat=op == "composition")
        return self.number(self._prefix(mode), "run-time-tiler")

    def _tiler(self, mode: Mode, op: Op, by_mode: float = 0.7) -> Tree:
        if not is_tuple(mode) or not (by_mode == 1 or self._choose.chance(by_mode)):
            return self._tile(mode, op)
        modes = children(mode)
        if op != "composition" and self._choose.chance(0.25):
            modes = modes[: self._choose.integer(1, len(modes))]
        may_skip = op in ("composition", "logical_divide")
        return tuple(
            None if may_skip and self._choose.chance(0.15) else self._tiler(part, op, 0.3)
            for part in modes
        )

    def _index(self, count: int, zero: bool = False) -> Tree:
        index = 0 if zero else self._choose.integer(0, min(count - 1, _LIMIT))
        return self.number(index, "run-time-coordinate", 0.7)

    def _coordinate(
        self, mode: Mode, open_rate: float, zero: bool = False, top: bool = True
    ) -> Tree:
        if is_tuple(mode) and (top or self._choose.chance(0.4)):
            return tuple(self._coordinate(part, open_rate, zero, False) for part in children(mode))
        return (
            None if open_rate and self._choose.chance(open_rate) else self._index(size(mode), zero)
        )

    def _profile(self, mode: Mode, marks: Sequence[Tree], top: bool = True) -> Tree:
        if is_tuple(mode) and (top or self._choose.chance(0.4)):
            return tuple(self._profile(part, marks, False) for part in children(mode))
        return self._choose.one(marks)

    def _local_tile(self, mode: Mode) -> tuple[Tree, ...]:
        modes = children(mode)
        if self._choose.chance(0.25):
            modes = modes[: self._choose.integer(1, len(modes))]
        tiles: list[Tree] = []
        places: list[Tree] = []
        for part in modes:
            count = self._prefix(part)
            tiles.append(self.number(count, "run-time-tiler"))
            places.append(
                None if self._choose.chance(0.25) else self._index(-(-size(part) // count))
            )
        if len(modes) < len(children(mode)) or not self._choose.chance(0.2):
            places += [self._coordinate(x, 0.5, top=False) for x in children(mode)[len(modes) :]]
            return tuple(tiles), tuple(places), None
        at, keeps = self._choose.integer(0, len(tiles)), list[Tree]([1] * len(tiles))
        tiles.insert(at, self._extent(64))
        places.insert(at, self._index(4))
        keeps.insert(at, None)
        return tuple(tiles), tuple(places), tuple(keeps)

    def _offset(self) -> Tree:
        if not self._swarm.sometimes("offset", 0.7, odds=0.25):
            return 0
        return self.number(self._choose.one((1, 3, 8, 16, 64, 1024)), "run-time-coordinate")

    def for_op(self, op: Op, view: View) -> tuple[Tree, ...]:
        choose, mode = self._choose, view.mode
        match op:
            case "slice":
                zero = view.kind == "layout" and view.then is not None
                return (self._coordinate(mode, 0.5, zero),)
            case "domain_offset":
                return (self._coordinate(mode, 0),)
            case "dice":
                return (self._profile(mode, (1, None)),)
            case "coalesce":
                return (self._profile(mode, (1,)) if choose.chance(0.5) else None,)
            case "get":
                path = [choose.integer(0, len(children(mode)) - 1)]
                if is_tuple(part := children(mode)[path[0]]) and choose.chance(0.5):
                    path.append(choose.integer(0, len(children(part)) - 1))
                return (tuple(path),)
            case "select":
                picks = self._shuffled(range(len(children(mode))))
                return (tuple(picks[choose.integer(0, len(picks) - 1) :]),)
            case "group_modes":
                first = choose.integer(0, max(len(children(mode)) - 2, 0))
                return first, len(children(mode)) - choose.integer(
                    0, len(children(mode)) - first - 1
                )
            case "append" | "prepend":
                return (self.layout(8, (0, 0, 2)),)
            case (
                "composition" | "logical_divide" | "zipped_divide" | "tiled_divide" | "flat_divide"
            ):
                tiler = self._tiler(mode, op)
                if (
                    op != "composition"
                    and is_long(tiler, mode)
                    and not self._swarm.enables("long-tiler", 0.8)
                ):
                    assert isinstance(tiler, Plain)
                    tiler = Plain((tiler.shape,), (tiler.stride,))
                is_bare = isinstance(tiler, int) and op in ("composition", "logical_divide")
                return (tiler if is_bare or isinstance(tiler, tuple | Plain) else Plain(tiler),)
            case "complement":
                target = (
                    cosize(mode) * choose.integer(1, 6) if choose.chance(0.7) else self._extent(96)
                )
                return (self.number(target, "run-time-extent"),)
            case "logical_product" if is_tuple(mode) and choose.chance(0.4):
                return (tuple(self.layout(4, (0, 0, 2)) for _ in children(mode)),)
            case _ if op.endswith("_product"):
                return (self.layout(32),)
            case "tile_to_shape":
                sizes = [*map(size, children(mode)), *[1] * choose.one((0, 0, 1))]
                shape = (
                    self.number(n * choose.one((1, 2, 2, 3, 4)), "run-time-extent", 0.7)
                    for n in sizes
                )
                return tuple(shape), tuple(self._shuffled(range(len(sizes))))
            case "recast_layout":
                return choose.one((16, 8, 32, 64, 4)), choose.one((8, 16, 32))
            case "local_tile":
                return self._local_tile(mode)
            case "local_partition":
                counts = [self._prefix(part) for part in children(mode)]
                strides = compact_strides(counts, self._shuffled(range(len(counts))))
                require(math.prod(counts) <= 1024, "there are too many threads")
                return Plain(tuple(counts), tuple(strides)), self._index(math.prod(counts))
            case "swizzle":
                bits = choose.one((1, 2, 3, 3, 2, 0))
                shift = max(bits, choose.one((3, 3, 3, 1, 2, 4, 5)))
                sign = -1 if choose.chance(0.1) else 1
                return bits, choose.one((0, 1, 2, 3, 3, 4, 4)), sign * shift, self._offset()
            case "gather":
                rows = self._extent(16)
                columns = -(-(cosize(mode) + 64) // rows)
                require(columns <= _LIMIT, "a number is too large")
                return Plain(
                    (rows, columns), (self.number(columns, "run-time-stride"), 1)
                ), self._offset()
            case "far_tensor":
                gap = RunTime(choose.one((1, 3, 2048, 4096)), wide=True)
                return (
                    gap,
                    self.number(choose.one((1, 2048, 4095)), "run-time-coordinate"),
                    choose.integer(0, 2),
                )
            case "counting_tensor":
                return (self._offset(),)
        return ()
