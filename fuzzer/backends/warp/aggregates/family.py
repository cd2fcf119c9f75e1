"""The `tile-aggregate` family: what it draws, and from which release of Warp."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import ClassVar

from hypothesis.strategies import SearchStrategy
from msgspec import structs

from fuzzer.backends.family import LOCKSTEP
from fuzzer.backends.platform import Mode
from fuzzer.backends.scalar.family import Scalars
from fuzzer.backends.source import Source
from fuzzer.backends.warp.aggregates.emitter import AggregateEmitter
from fuzzer.backends.warp.aggregates.launcher import host
from fuzzer.backends.warp.aggregates.spellings import TILE_TEMPLATES
from fuzzer.backends.warp.host_options import scalar_modes
from fuzzer.backends.warp.scalar.spellings import DTYPES, TEMPLATES
from oracles import scalar as oracle
from strategies.case import InvalidCase
from strategies.scalar.generation.programs import programs
from strategies.scalar.nodes import Program
from strategies.scalar.ops.tiles import VIEWS
from strategies.scalar.tile_maps import FORMS
from strategies.scalar.tiles import moves
from strategies.scalar.tiles.generation import TileBuilder, TileStatements
from strategies.scalar.tiles.rules import block_size, check_tiles
from strategies.scalar.types import ALGEBRAIC
from strategies.scalar.validate import GRADIENT, Capabilities
from strategies.swarm import Catalogue, Option, Selection

_KINDS = (*ALGEBRAIC, "struct")
_ONE_THREAD = "block_dim=1"
_PER_THREAD = ("map/threads", "to-components", "from-components")
# The scalar family draws the other forms of plain code, with the bugs that they have.
# Warp would read a slice of `t[i]` as one of the tile.
_OPS = {x for x in TEMPLATES if "/" not in x} - {"between", "struct-add", "reverse", "column"}
_CAPABILITIES = Capabilities(
    frozenset(
        {
            *("kernel", "name", "const", "element", "let", "store", "assign", "augmented"),
            *("make", "part", "part/pair", "part-assignment", "run-time-index", "aggregate-array"),
            *("if", "else", "for", "for/while", "unrolled", "nested-loop", "break", "continue"),
            *("helper", "call", "ref", "return", "several-kernels", "shared-load"),
            *("load-and-store", "struct-in-struct", "select-struct", "custom-gradient", GRADIENT),
            *(*DTYPES, *_OPS, *FORMS, *TILE_TEMPLATES.keys() - {"whole"}, "map", "each"),
            *(*_KINDS, *(f"carried-{kind}" for kind in (*_KINDS, "tile"))),
            *(f"tile-of-{kind}" for kind in (*_KINDS, "scalar")),
            *("rank-2", "load-past-edge"),
        }
    ),
    (
        Option(("block_dim=64", _ONE_THREAD), 0.25),
        # Each level costs a worker a precompiled header of about 4 s.
        Option(("optimization_level=0", "debug"), 0.03),
        Option(("own-vector-types",), 0.15),
    ),
    rare={"call/direct": 0.07},
    rule=check_tiles,
)
_OLDEST = "1.12"
_RELEASES = {
    "1.12.1": ["ref"],
    "1.13": ["tile-dot", "assign/axpy"],
    "1.15": ["struct", "tile-of-struct"],
}


class TileAggregate(Program, frozen=True, tag="tile-aggregate"):
    """A scalar program with tiles among its values. Its `threads` are blocks."""


class TileAggregates(Scalars):
    name = "tile-aggregate"
    case_type = TileAggregate
    weight = 2
    alike: ClassVar[Mapping[str, Sequence[str]]] = {
        **Scalars.alike,
        "tile view": VIEWS,
        "tile from threads": _PER_THREAD,
        "axis sum": ("row-sums", "column-sums"),
    }
    circumstances = Scalars.circumstances | {"map", "rank-2", "tile-of-scalar", "block_dim=64"}
    capabilities_by_mode: ClassVar[Mapping[Mode, Capabilities]] = scalar_modes(_CAPABILITIES)
    since: ClassVar = {name: release for release, names in _RELEASES.items() for name in names}

    @cached_property
    def absent(self) -> frozenset[str]:
        """Before 1.18 a block on the CPU has one thread, and only threads make these tiles."""
        is_alone = self.platform.mode is Mode.CPU and not self.platform.has("1.18")
        threaded = (*_PER_THREAD, "tile-of-quat", "tile-of-transform", "block_dim=64")
        return super().absent.union(threaded if is_alone else ())

    def catalogue(self) -> Catalogue:
        return super().catalogue() if self.platform.has(_OLDEST) else {}

    def strategy(self, selection: Selection) -> SearchStrategy[Program]:
        wanted = selection.wanted.union(name.partition("/")[0] for name in selection.wanted)
        selection = Selection(wanted, selection.banned | self.absent)
        parts = TileBuilder, TileStatements
        drawn = programs(self.capabilities, selection, oracle.contents, self.validate, parts)
        return drawn.map(lambda program: TileAggregate(*structs.astuple(program)))

    def emit(self, case: Program) -> Source:
        return AggregateEmitter(case, self.platform).source(host)

    def moves(self) -> Sequence[Callable[[Program], Iterator[Program]]]:
        first, *rest = super().moves()
        return first, moves.lower_shapes, *rest, moves.simplify_elements

    def settings(self, case: Program) -> Iterator[str]:
        yield from [LOCKSTEP] * (self.platform.mode is not Mode.COMPILE)
        yield from (name for name in super().settings(case) if "block_dim" not in name)

    def with_setting(self, case: Program, setting: str) -> Program | None:
        if setting == LOCKSTEP:
            return None if block_size(case) else super().with_setting(case, _ONE_THREAD)
        return super().with_setting(case, setting)

    def _lacking(self, case: Program, features: set[str]) -> Iterator[Program]:
        """A kind of element, or a second axis, is first taken out of every tile at once."""
        if any(name.startswith(("tile-of-", "rank-", *_KINDS)) for name in features):
            for candidate in (*moves.simplify_elements(case), *moves.lower_shapes(case)):
                with contextlib.suppress(InvalidCase):
                    if features.isdisjoint(self.features(settled := self.settle(candidate))):
                        yield settled
                        return
        yield from super()._lacking(case, features)
