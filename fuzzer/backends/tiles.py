"""The `tile` family: kernels with control flow over tiles. Each tile DSL has a subclass."""

import contextlib
import functools
import itertools
import math
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import ClassVar

from hypothesis import assume, reject
from hypothesis.strategies import SearchStrategy

from fuzzer.backends.description import Description, Wording
from fuzzer.backends.family import FEATURELESS, Family
from fuzzer.backends.grids import GRIDS
from fuzzer.backends.linking import link
from fuzzer.backends.numpy_emitter import emit_reference
from fuzzer.backends.platform import Mode
from fuzzer.backends.source import Source
from fuzzer.backends.spelling import always
from fuzzer.backends.tile_description import describe
from fuzzer.backends.tile_traits import TileTraits
from fuzzer.verdicts import WrongMap
from oracles.checks import Expectation
from oracles.tile.reference import expect
from oracles.tile.sharpness import is_sharp
from strategies.case import InvalidCase, Variation, require
from strategies.dtypes import DTYPES
from strategies.interface import Interface, Launch
from strategies.swarm import Catalogue, Selection, quick_values
from strategies.tile.generation.programs import programs
from strategies.tile.ir import walk
from strategies.tile.ir.capabilities import Capabilities
from strategies.tile.ir.features import catalogue, covered, features, has_large_operand
from strategies.tile.ir.kernels import OWN_KERNEL, RESIZED_KERNEL, can_move, split
from strategies.tile.ir.nodes import Array, Call, Const, Let, Load, Program, Store
from strategies.tile.ir.prune import prune
from strategies.tile.ir.real_features import REAL_CATALOGUE, REAL_FEATURES
from strategies.tile.ir.rename import renumber
from strategies.tile.ir.typecheck import Typing
from strategies.tile.ir.uses import Use
from strategies.tile.ir.validate import fit, validate
from strategies.tile.shrinking import parameter_moves as parameters
from strategies.tile.shrinking import rank_moves as ranks
from strategies.tile.shrinking import settings, variations
from strategies.tile.shrinking import syntax_moves as syntax
from strategies.tile.shrinking.ablation import without_forms
from strategies.tile.shrinking.roles import name_dims
from strategies.tile.shrinking.size import size

# What `Emitter` and `Tiles` themselves spell.
COMMON_OFFERS = {"infinity": always, f"let/{OWN_KERNEL}": can_move, f"store/{OWN_KERNEL}": can_move}
RESIZED_FORMS = (f"let/{RESIZED_KERNEL}", f"store/{RESIZED_KERNEL}")

_READABLE_STATEMENTS = 9

# A real program is interpreted to see whether it is valid, just before it is for its trial.
_expect_once = functools.lru_cache(maxsize=1)(expect)


def _checkable(program: Program, capabilities: Capabilities) -> Program:
    """The program, unless it cannot be cut into its kernels, or the reference says little of it."""
    try:
        split(program, capabilities)
        assume(not program.real or is_sharp(_expect_once(program)))
    except InvalidCase:
        reject()
    return program


class Tiles(Family[Program]):
    """A subclass gives its DSL's `capabilities_by_mode`, its release table and `emit_kernel`."""

    name = "tile"
    case_type = Program
    weight = 8
    # Writes in place stay apart: each needs a barrier of its own, and is mended on its own.
    alike: ClassVar[Mapping[str, Sequence[str]]] = {
        "loop": ("for", "while", "for-down"),
        "branch": ("if", "break", "continue", "return", "choose"),
        "view": ("transpose", "permute", "reshape", "broadcast", "subtile", "pick", "slice"),
        "extreme": ("amin", "amax", "fmin-reduce", "fmax-reduce"),
        "arg-extreme": ("argmin", "argmax"),
        "scan": ("cumsum", "exclusive-cumsum", "cumprod", "cummin", "cummax"),
        "comparison": ("lt", "le", "gt", "ge", "eq", "ne"),
        "atomic": tuple(f"atomic-{op}" for op in ("add", "min", "max", "and", "or", "xor")),
        "solve-in-place": tuple(f"{op}-solve-in-place" for op in ("lower", "upper", "cholesky")),
        "narrow integer": ("i8", "u8", "i16", "u16"),
        "wide integer": ("i64", "u64"),
        "half float": ("f16", "bf16"),
        "fp8": ("e4m3", "e5m2"),
    }
    circumstances = frozenset(
        {
            *("loop", "while", "nested loop", "branch", "rebinding", "helper", "iota", "deep"),
            *("repeated-operand", "second-name"),
            *("strided", "offset-array", "ragged edge", "special-values", "real-data", "infinity"),
            *(*DTYPES, "narrow integer", "wide integer", "half float", "fp8"),
        }
    )
    words: ClassVar[Mapping[str, Sequence[str]]] = {
        "loop": ("for",),
        "branch": ("if",),
        "rebinding": ("assign",),
        "ragged-edge": ("ragged",),
        FEATURELESS: (),
    }

    capabilities_by_mode: ClassVar[Mapping[Mode, Capabilities]]
    since: ClassVar[Mapping[str, str]] = {}  # the first release with a feature
    least_arch: ClassVar[Mapping[str, int]] = {}  # the first sm_N with a feature

    @property
    def capabilities(self) -> Capabilities:
        return self.capabilities_by_mode[self.platform.mode]

    @property
    def absent(self) -> frozenset[str]:
        """The features of the capabilities that this release or architecture lacks."""
        absent, number = set(self.platform.lacks(self.since)), self.platform.sm or math.inf
        absent |= {name for name, least in self.least_arch.items() if number < least}
        if "infinity" not in self.capabilities.offers:
            absent |= REAL_FEATURES  # their masks and running maxima need it
        forms = (name for name in self.capabilities.offers if name.partition("/")[0] in absent)
        return frozenset(absent.union(forms))

    def control(self) -> Program:
        index = ("bid", Const(0))
        return Program(
            dims=(("TM", 4), ("TN", 8)),
            blocks=2,
            threads=self.capabilities.threads[0],
            inputs=(Array("a0", "f32", ("TM", "TN"), (2, 1), (0, 0), peak=9),),
            outputs=(Array("out0", "f32", ("TM", "TN"), (2, 1), (0, 0)),),
            params=(),
            launches=(Launch(0, ()),),
            body=(Let("t0", Load("a0", index)), Store("out0", index, Call("add", ("t0", "t0")))),
        )

    def catalogue(self) -> Catalogue:
        absent, groups = self.absent, (catalogue(self.capabilities) | REAL_CATALOGUE).items()
        return {group: [name for name in names if name not in absent] for group, names in groups}

    def strategy(self, selection: Selection) -> SearchStrategy[Program]:
        wanted = selection.wanted.union(name.partition("/")[0] for name in selection.wanted)
        favoured = Selection(wanted, selection.banned | self.absent)
        drawn = programs(self.capabilities, favoured, may_be_real=True)
        return drawn.map(partial(_checkable, capabilities=self.capabilities))

    def validate(self, case: Program) -> None:
        validate(case, self.capabilities)
        split(case, self.capabilities)

    @abstractmethod
    def emit_kernel(self, program: Program) -> Source:
        """The module for a program that is one kernel."""

    def emit(self, case: Program) -> Source:
        kernels = split(case, self.capabilities)
        sources = list(map(self.emit_kernel, kernels.programs))
        return link(case, kernels, sources, self.platform.mode) if sources[1:] else sources[0]

    def covered(self, case: Program) -> frozenset[str]:
        return covered(Typing(case))

    def features(self, case: Program) -> frozenset[str]:
        return features(case)

    def heavy_op(self, use: Use) -> str | None:
        """What to call a use that may be slow to compile, or None for any other."""
        is_heavy = has_large_operand(use)
        return self.trait_names.get(use.construct, use.construct) if is_heavy else None

    def in_usual_spelling(self, case: Program, form: str) -> Program:
        return without_forms(case, lambda use: form in use.names)

    def describe(self, case: Program, word: Wording) -> Description:
        return describe(case, word, self.features(case))

    def interface(self, case: Program) -> Interface:
        return case.interface

    def expect(self, case: Program) -> list[Expectation]:
        return _expect_once(case) if case.real else expect(case)

    def reference(self, case: Program) -> str:
        return emit_reference(case)

    def size(self, case: Program) -> tuple[float, ...]:
        return size(case)

    def moves(self) -> Sequence[Callable[[Program], Iterator[Program]]]:
        """The shrinking moves, starting with those that make later compiles cheaper."""
        return (
            syntax.keep_one_store,
            parameters.keep_one_launch,
            partial(parameters.drop_options, spared=quick_values(self.capabilities.options)),
            syntax.delete_statements,
            syntax.drop_forms,
            syntax.flatten_blocks,
            partial(parameters.lower_grid, capabilities=self.capabilities),
            partial(parameters.lower_dims, capabilities=self.capabilities),
            syntax.store_earlier,
            syntax.simplify_expressions,
            syntax.loads_to_constants,
            syntax.define_later,
            syntax.forward_names,
            parameters.make_exact,
            parameters.simplify_arrays,
            parameters.simplify_dtypes,
            partial(parameters.simplify_products, capabilities=self.capabilities),
            parameters.lower_scalars,
            partial(self._with_no_new_trait, syntax.share_inputs),
            ranks.drop_unit_axes,
            partial(self._with_no_new_trait, ranks.tiles_to_scalars),
            parameters.drop_options,
        )

    def sliced(self, case: Program, wrong: WrongMap) -> Iterator[Program]:
        yield syntax.storing_only(case, wrong.array)

    def _with_no_new_trait(
        self, move: Callable[[Program], Iterator[Program]], case: Program
    ) -> Iterator[Program]:
        """A move that only shortens a report adds no trait, which triage would take as needed."""
        traits = self.traits(case)
        for candidate in move(case):
            with contextlib.suppress(InvalidCase):
                if self.traits(prune(candidate)) <= traits:
                    yield candidate

    def settle(self, candidate: Program) -> Program:
        fitted = fit(prune(candidate), self.capabilities).program
        require(fitted.outputs, "the program has no output")
        settled = renumber(fitted)
        split(settled, self.capabilities)
        if settled.real or self.platform.mode is Mode.COMPILE:
            # Nothing else would see an overflow, a race or a repeated index creep into a repro.
            self.expect(settled)
        return settled

    def variations(self, case: Program) -> Iterator[Variation[Program]]:
        capabilities, absent = self.capabilities, self.absent
        own = itertools.chain(
            variations.of_shapes(case, capabilities),
            variations.of_aliasing(case),
            variations.of_dtypes(case, capabilities),
        )
        yield from (variation for variation in own if absent.isdisjoint(variation.value.split()))
        yield from super().variations(case)

    def settings(self, case: Program) -> Iterator[str]:
        every = settings.worth_trying(case, self.capabilities)
        worth_trying = (setting for setting in every if setting not in GRIDS)  # they cure nothing
        return (setting for setting in worth_trying if self.absent.isdisjoint(setting.split()))

    def with_setting(self, case: Program, setting: str) -> Program | None:
        changed = settings.with_setting(case, self.capabilities, setting)
        if changed in (None, case) or setting in self.absent:
            return case if changed == case else None
        with contextlib.suppress(InvalidCase):
            return changed and self.settle(changed)
        return None

    @property
    def _traits(self) -> TileTraits:
        return TileTraits(self.trait_names, self.capabilities.views_alias, self.heavy_op)

    def traits(self, case: Program) -> frozenset[str]:
        return self._traits.of(case)

    def trigger(self, case: Program) -> frozenset[str]:
        return self._traits.needed(self.traits(case))

    def without(self, case: Program, trait: str) -> Iterator[Program]:
        for candidate in self._traits.without(case, trait):
            with contextlib.suppress(InvalidCase):
                if candidate != case and trait not in self.traits(other := self.settle(candidate)):
                    yield other

    def readable(self, case: Program) -> Program:
        named = self.settle(syntax.name_loads(case))
        is_short = len(list(walk.statements(named.body))) <= _READABLE_STATEMENTS
        return name_dims(named if is_short else case)
