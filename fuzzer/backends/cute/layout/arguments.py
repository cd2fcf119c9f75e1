"""Draws operands that are likely to suit a layout. The model has the last word."""

import math
from collections.abc import Sequence
from typing import TypeVar

from fuzzer.backends.cute.layout import algebra, weights
from fuzzer.backends.cute.layout.modes import Leaf, Mode, children, cosize, is_tuple, size
from fuzzer.backends.cute.layout.nodes import Op, Plain, RunTime, Tree
from fuzzer.backends.cute.layout.operands import atoms, compact_strides, is_long, nest_like
from fuzzer.backends.cute.layout.views import View
from strategies.case import require
from strategies.choices import Chooser
from strategies.swarm import Swarm

T = TypeVar("T")

_LIMIT = 65535  # of a number in a case


class Arguments:
    def __init__(self, choose: Chooser, swarm: Swarm) -> None:
        self._choose, self._swarm = choose, swarm

    def number(self, value: int, feature: str, rate: float = weights.RUN_TIME_RATE) -> Tree:
        """The value, perhaps hidden from the compiler."""
        require(abs(value) <= _LIMIT, "a number is too large")
        if not self._swarm.sometimes(feature, rate, odds=weights.RUN_TIME_ODDS):
            return int(value)
        divisor = 1
        if self._swarm.sometimes("assume", *weights.ASSUME):
            divisor = self._divisor(math.gcd(value, 192))
        may_widen = feature in ("run-time-stride", "run-time-coordinate")
        wide = may_widen and self._swarm.sometimes("int64", *weights.INT64)
        return RunTime(int(value), divisor, wide)

    def _divisor(self, value: int) -> int:
        return self._choose.one([d for d in range(1, min(value, 256) + 1) if value % d == 0])

    def _shuffled(self, options: Sequence[T]) -> list[T]:
        left = list(options)
        return [left.pop(self._choose.integer(0, len(left) - 1)) for _ in options]

    def _extent(self, limit: int) -> int:
        if self._swarm.sometimes("extent-1", *weights.EXTENT_1):
            return 1
        pool = (
            weights.OTHER_EXTENTS
            if self._swarm.sometimes("odd-extent", *weights.ODD_EXTENT)
            else weights.POWERS
        )
        return self._choose.one([n for n in pool if n <= limit] or [2])

    def _outline(self, rank: int, depth: int = 2) -> Tree:
        return tuple(
            self._outline(self._choose.one(weights.NESTED_RANKS), depth - 1)
            if depth and self._swarm.sometimes("nested", weights.NESTED_RATE * depth)
            else None
            for _ in range(rank)
        )

    def shape(self, rank: int, limit: int, flat: bool = False) -> tuple[Tree, list[int]]:
        """A shape of this rank, and its extents. Rank 0 is a bare integer."""
        outline = self._outline(rank, 0 if flat else 2) if rank else None
        extents: list[int] = []
        for left in reversed(range(len(atoms(outline)))):
            extents.append(self._extent(limit // math.prod(extents) >> left))
        return nest_like(outline, (self.number(n, "run-time-extent") for n in extents)), extents

    def layout(self, limit: int, ranks: Sequence[int] = weights.RANKS) -> Plain:
        shape, extents = self.shape(self._choose.one(ranks), limit)
        if self._choose.chance(weights.DEFAULT_STRIDES):
            return Plain(shape)
        order = self._shuffled(range(len(extents)))
        if self._swarm.sometimes("make_ordered_layout", *weights.ORDERED):
            return Plain(shape, order=nest_like(shape, iter(order)))
        strides, span = [0] * len(extents), 1
        for at in order:
            if self._swarm.sometimes("stride-0", *weights.STRIDE_0):
                continue
            if self._swarm.sometimes("padded", *weights.PADDED):
                span = self._choose.one(
                    (span * 2, span * 4, span * 3, span + 1, span + 8, span * 32)
                )
            strides[at], span = span, span * extents[at]
            if self._swarm.sometimes("overlapping", *weights.OVERLAPPING):
                strides[at] = self._choose.integer(1, 12)
            if self._swarm.sometimes("negative-stride", *weights.NEGATIVE_STRIDE):
                strides[at] *= -1
        return Plain(shape, nest_like(shape, (self.number(d, "run-time-stride") for d in strides)))

    def _prefix(self, mode: Mode) -> int:
        """A count of leading indices that form a box."""
        if isinstance(mode, Leaf) and self._swarm.sometimes("ragged", *weights.RAGGED):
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
        if may_repeat and self._swarm.sometimes("stride-0", *weights.STRIDE_0):
            factors.insert(self._choose.integer(0, len(factors)), (self._extent(4), 0))
        outline: Tree = None if len(factors) == 1 else (None,) * len(factors)
        if len(factors) > 2 and self._swarm.sometimes("nested", weights.NESTED_TILER_RATE):
            outline = ((None, None), None if len(factors) == 3 else (None,) * (len(factors) - 2))
        shape = (
            self.number(n, "run-time-tiler", weights.RUN_TIME_TILER_EXTENT_RATE) for n, _ in factors
        )
        stride = (
            self.number(d, "run-time-tiler", weights.RUN_TIME_TILER_STRIDE_RATE) for _, d in factors
        )
        return Plain(nest_like(outline, shape), nest_like(outline, stride))

    def _tile(self, mode: Mode, op: Op) -> Tree:
        if self._swarm.sometimes("layout-tiler", *weights.LAYOUT_TILER):
            return self._selection(mode, may_repeat=op == "composition")
        return self.number(self._prefix(mode), "run-time-tiler")

    def _tiler(self, mode: Mode, op: Op, by_mode: float = weights.TILER_BY_MODE) -> Tree:
        if not is_tuple(mode) or not (by_mode == 1 or self._choose.chance(by_mode)):
            return self._tile(mode, op)
        modes = children(mode)
        if op != "composition" and self._choose.chance(weights.SHORT_TILER):
            modes = modes[: self._choose.integer(1, len(modes))]
        may_skip = op in ("composition", "logical_divide")
        return tuple(
            None
            if may_skip and self._choose.chance(weights.SKIPPED_MODE)
            else self._tiler(part, op, weights.INNER_TILER_BY_MODE)
            for part in modes
        )

    def _index(self, count: int, zero: bool = False) -> Tree:
        index = 0 if zero else self._choose.integer(0, min(count - 1, _LIMIT))
        return self.number(index, "run-time-coordinate", weights.RUN_TIME_INDEX_RATE)

    def _coordinate(
        self, mode: Mode, open_rate: float, zero: bool = False, top: bool = True
    ) -> Tree:
        if is_tuple(mode) and (top or self._choose.chance(weights.BY_INNER_MODE)):
            return tuple(self._coordinate(part, open_rate, zero, False) for part in children(mode))
        return (
            None if open_rate and self._choose.chance(open_rate) else self._index(size(mode), zero)
        )

    def _profile(self, mode: Mode, marks: Sequence[Tree], top: bool = True) -> Tree:
        if is_tuple(mode) and (top or self._choose.chance(weights.BY_INNER_MODE)):
            return tuple(self._profile(part, marks, False) for part in children(mode))
        return self._choose.one(marks)

    def _local_tile(self, mode: Mode) -> tuple[Tree, ...]:
        modes = children(mode)
        if self._choose.chance(weights.SHORT_TILER):
            modes = modes[: self._choose.integer(1, len(modes))]
        tiles: list[Tree] = []
        places: list[Tree] = []
        for part in modes:
            count = self._prefix(part)
            tiles.append(self.number(count, "run-time-tiler"))
            places.append(
                None
                if self._choose.chance(weights.OPEN_TILE_INDEX)
                else self._index(-(-size(part) // count))
            )
        if len(modes) < len(children(mode)) or not self._choose.chance(weights.PROJECTION):
            places += [
                self._coordinate(x, weights.OPEN_MODE, top=False)
                for x in children(mode)[len(modes) :]
            ]
            return tuple(tiles), tuple(places), None
        at, keeps = self._choose.integer(0, len(tiles)), list[Tree]([1] * len(tiles))
        tiles.insert(at, self._extent(64))
        places.insert(at, self._index(4))
        keeps.insert(at, None)
        return tuple(tiles), tuple(places), tuple(keeps)

    def _offset(self) -> Tree:
        if not self._swarm.sometimes("offset", *weights.OFFSET):
            return 0
        return self.number(self._choose.one(weights.OFFSETS), "run-time-coordinate")

    def for_op(self, op: Op, view: View) -> tuple[Tree, ...]:
        choose, mode = self._choose, view.mode
        match op:
            case "slice":
                zero = view.kind == "layout" and view.then is not None
                return (self._coordinate(mode, weights.OPEN_MODE, zero),)
            case "domain_offset":
                return (self._coordinate(mode, 0),)
            case "dice":
                return (self._profile(mode, (1, None)),)
            case "coalesce":
                return (
                    self._profile(mode, (1,))
                    if choose.chance(weights.COALESCE_BY_PROFILE)
                    else None,
                )
            case "get":
                path = [choose.integer(0, len(children(mode)) - 1)]
                if is_tuple(part := children(mode)[path[0]]) and choose.chance(weights.DEEPER_PATH):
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
                return (self.layout(weights.APPENDED_SIZE, weights.SMALL_RANKS),)
            case (
                "composition" | "logical_divide" | "zipped_divide" | "tiled_divide" | "flat_divide"
            ):
                tiler = self._tiler(mode, op)
                if (
                    op != "composition"
                    and is_long(tiler, mode)
                    and not self._swarm.enables("long-tiler", weights.LONG_TILER_ODDS)
                ):
                    assert isinstance(tiler, Plain)
                    tiler = Plain((tiler.shape,), (tiler.stride,))
                is_bare = isinstance(tiler, int) and op in ("composition", "logical_divide")
                return (tiler if is_bare or isinstance(tiler, tuple | Plain) else Plain(tiler),)
            case "complement":
                target = (
                    cosize(mode) * choose.integer(1, 6)
                    if choose.chance(weights.COMPLEMENT_OF_MULTIPLE)
                    else self._extent(96)
                )
                return (self.number(target, "run-time-extent"),)
            case "logical_product" if is_tuple(mode) and choose.chance(weights.PRODUCT_BY_MODE):
                return (
                    tuple(
                        self.layout(weights.MODE_PATTERN_SIZE, weights.SMALL_RANKS)
                        for _ in children(mode)
                    ),
                )
            case _ if op.endswith("_product"):
                return (self.layout(weights.PATTERN_SIZE),)
            case "tile_to_shape":
                sizes = [*map(size, children(mode)), *[1] * choose.one(weights.EXTRA_MODES)]
                shape = (
                    self.number(
                        n * choose.one(weights.BLOCK_COUNTS),
                        "run-time-extent",
                        weights.RUN_TIME_TARGET_RATE,
                    )
                    for n in sizes
                )
                return tuple(shape), tuple(self._shuffled(range(len(sizes))))
            case "recast_layout":
                return choose.one(weights.NEW_BITS), choose.one(weights.OLD_BITS)
            case "local_tile":
                return self._local_tile(mode)
            case "local_partition":
                counts = [self._prefix(part) for part in children(mode)]
                strides = compact_strides(counts, self._shuffled(range(len(counts))))
                require(math.prod(counts) <= 1024, "there are too many threads")
                return Plain(tuple(counts), tuple(strides)), self._index(math.prod(counts))
            case "swizzle":
                bits = choose.one(weights.SWIZZLE_BITS)
                shift = max(bits, choose.one(weights.SWIZZLE_SHIFTS))
                sign = -1 if choose.chance(weights.NEGATIVE_SHIFT) else 1
                return bits, choose.one(weights.SWIZZLE_BASES), sign * shift, self._offset()
            case "gather":
                rows = self._extent(16)
                columns = -(-(cosize(mode) + 64) // rows)
                require(columns <= _LIMIT, "a number is too large")
                return Plain(
                    (rows, columns), (self.number(columns, "run-time-stride"), 1)
                ), self._offset()
            case "far_tensor":
                gap = RunTime(choose.one(weights.FAR_GAPS), wide=True)
                return (
                    gap,
                    self.number(choose.one(weights.FAR_BATCHES), "run-time-coordinate"),
                    choose.integer(0, 2),
                )
            case "counting_tensor":
                return (self._offset(),)
        return ()
