"""The traits of a tile program, and how to take each of them out of it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from fuzzer.backends.family import IN_PLACE, OF_A_LARGE_TILE
from strategies.dtypes import DTYPES
from strategies.tile.ir.features import features
from strategies.tile.ir.nodes import Array, Assign, Call, Const, For, Let, Load, Program, Update
from strategies.tile.ir.typecheck import Typing
from strategies.tile.ir.uses import Use, uses
from strategies.tile.shrinking import ablation, variations
from strategies.tile.shrinking.parameter_moves import retype

# Nearly every program needs these just to get a value to an output.
_GLUE = {"add", "full", "let", "assign", "load", "store", "f32", "i32"}
# A shrunk program keeps these only to feed the trait that they are listed under.
_IMPLIED = {
    "branch": {"comparison"},
    "loop": {"comparison"},
    "select": {"comparison"},
    **{name: {"iota", "abs"} for name in ("gather", "scatter", "take")},
}
_FEEDERS = set[str]().union(*_IMPLIED.values())
_COPY = "second-name"
_OF_ARRAYS: dict[str, Callable[[Array], Array]] = {
    "ragged edge": lambda array: replace(array, trim=(0,) * len(array.trim)),
    "strided": partial(replace, order=(), step=1, margin=0),
    "offset-array": partial(replace, skip=0),
    "special-values": partial(replace, special=0),
    "real-data": partial(replace, real=False),
}
_OF_PRODUCTS = ("shared-accumulator", "chained-accumulator")
_DEEP = 128  # a shrink keeps so long an axis only if the failure needs it


@dataclass(frozen=True)
class TileTraits:
    names: Mapping[str, str]  # the trait of each feature that does not stand for itself
    writes_in_place: bool  # whether an update writes to a tile's storage, and is no rebinding
    heavy_op: Callable[[Use], str | None]

    def of(self, program: Program) -> frozenset[str]:
        found = {*features(program) & {*_OF_ARRAYS, *_OF_PRODUCTS}}
        found.update(self._named(name) for name in (*program.options, *_dtypes(program)))
        for use in uses(Typing(program)):
            found.update(self._of_construct(use), self._of_form(use))
        if any(extent >= _DEEP for _, extent in program.dims):
            found.add("deep")
        return frozenset(found - _GLUE)

    def needed(self, traits: frozenset[str]) -> frozenset[str]:
        """The traits less those that another implies, such as the comparison of a branch."""
        return traits.difference(*(_IMPLIED.get(trait, ()) for trait in traits))

    def without(self, program: Program, trait: str) -> Iterator[Program]:
        """Candidates that lack the trait, of which some may be invalid."""
        options = tuple(name for name in program.options if self._named(name) != trait)
        dtypes = [dtype for dtype in _dtypes(program) if self._named(dtype) == trait]
        if options != program.options:
            yield replace(program, options=options)
        elif dtypes:
            for dtype in dtypes:
                program = retype(program, dtype, "f32" if DTYPES[dtype].is_float else "i32")
            yield program
        elif change := _OF_ARRAYS.get(trait):
            inputs, outputs = (tuple(map(change, x)) for x in (program.inputs, program.outputs))
            yield replace(program, inputs=inputs, outputs=outputs)
        elif trait == _COPY:
            yield from ablation.without_uses(program, _is_copy, keeps_statements=True)
        elif trait in _OF_PRODUCTS:
            yield from (variation.case for variation in variations.of_aliasing(program))
        else:
            yield ablation.without_forms(program, lambda use: trait in self._of_form(use))
            yield from ablation.without_uses(program, lambda use: trait in self._of_construct(use))

    def _named(self, feature: str) -> str:
        return self.names.get(feature, feature)

    def _of_form(self, use: Use) -> Iterator[str]:
        """A form that a family lists as alike stands for its construct, and is no trait itself."""
        if use.node.form and use.names[-1] not in self.names:
            yield f"{self._named(use.construct)}/{use.node.form}"

    def _of_construct(self, use: Use) -> Iterator[str]:
        node, name = use.node, self.names.get(use.names[-1]) or self._named(use.construct)
        if isinstance(node, Update) and self.writes_in_place and use.type.rank:
            yield name.removesuffix("-in-place") + IN_PLACE
            return
        if isinstance(node, Assign | Update) and use.around:
            yield "rebinding"
        if not isinstance(node, Update):
            yield name
        if isinstance(node, For):
            yield from ["while"] * (node.condition is not None)
            yield from ["nested loop"] * any(isinstance(outer, For) for outer in use.around)
        if _is_copy(use):
            yield _COPY
        if isinstance(node, Load) and use.array in use.program.outputs:
            yield "load-and-store"
        if isinstance(node, Call):
            if (
                len(node.args) > 1
                and node.args[0] == node.args[1]
                and not isinstance(node.args[0], Const | Load)
            ):
                yield "repeated-operand"
            if name not in _GLUE | _FEEDERS and not any(x.rank for x in (use.type, *use.operands)):
                yield f"{name} of scalars"
            if _runs_down_columns(use, node):
                yield f"{name} down columns"
            if heavy := self.heavy_op(use):
                yield heavy + OF_A_LARGE_TILE


def _is_copy(use: Use) -> bool:
    """Whether it binds a name to another name's value."""
    return isinstance(use.node, Let | Assign) and isinstance(use.node.value, str)


def _runs_down_columns(use: Use, call: Call) -> bool:
    """Whether the op works along an axis whose elements lie apart, as they never do in a vector."""
    shape = use.first.shape if use.operands and call.axis is not None else ()
    return any(n > 1 for n in shape[(call.axis or 0) + 1 :])


def _dtypes(program: Program) -> list[str]:
    casts = (use.dtype for use in uses(Typing(program)) if use.construct == "cast")
    return list(dict.fromkeys((*(array.dtype for array in program.arrays), *casts)))
