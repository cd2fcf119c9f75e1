"""What the parts of the generator share: the case's types, arrays and helpers, and the scope."""

from dataclasses import dataclass, field, replace

from strategies.case import require
from strategies.choices import Chooser
from strategies.dtypes import DTYPES
from strategies.scalar.differentiable import FORWARD_ONLY
from strategies.scalar.generation import weights
from strategies.scalar.nodes import Array, Const, Element, For, Helper
from strategies.scalar.ops.table import op_features, signatures
from strategies.scalar.types import (
    ALGEBRAIC,
    BOOL,
    EXTENTS,
    I32,
    NUMERIC,
    RECORDS,
    SPATIAL,
    Kind,
    Type,
    is_storable,
    type_features,
)
from strategies.scalar.validate import GRADIENT, Capabilities
from strategies.swarm import Selection, Swarm

_KINDS = (*ALGEBRAIC, *RECORDS)


@dataclass
class Scope:
    """The names at one point of a helper or kernel."""

    types: dict[str, Type]  # of every name that the function has had; all its scopes share this
    visible: list[str]
    fixed: set[str]  # visible names that cannot be assigned
    hidden: list[str] = field(default_factory=list)  # sums of a rolled loop, under a gradient
    loops: tuple[For, ...] = ()
    nesting: int = 0
    in_helper: bool = False
    is_pure: bool = False  # whether it uses no array, no helper and no thread's index
    returns: Type | None = None

    def inner(self) -> "Scope":
        visible, fixed, hidden = [*self.visible], {*self.fixed}, [*self.hidden]
        return replace(self, visible=visible, fixed=fixed, hidden=hidden, nesting=self.nesting + 1)

    def of(self, type_: Type) -> list[str]:
        return [name for name in self.visible if self.types[name] == type_]

    @property
    def variables(self) -> list[str]:
        return [name for name in self.visible if name not in self.fixed]


@dataclass
class Declarations:
    arrays: list[Array] = field(default_factory=list)
    helpers: list[Helper] = field(default_factory=list)
    next_slot: dict[str, int] = field(default_factory=dict)  # by output
    closed: set[str] = field(default_factory=set)  # outputs of earlier kernels

    def copy(self) -> "Declarations":
        return Declarations([*self.arrays], [*self.helpers], {**self.next_slot}, {*self.closed})


class Builder:
    def __init__(self, choose: Chooser, capabilities: Capabilities, selection: Selection) -> None:
        self.choose, self.swarm = choose, Swarm(choose, selection)
        self._rare = capabilities.rare
        self.offers = capabilities.offers - selection.banned
        self.gradient = selection.wanted.isdisjoint(FORWARD_ONLY) and self.enables(GRADIENT)
        self.offers -= FORWARD_ONLY if self.gradient else {"custom-gradient"}
        self.declared = Declarations()
        self.room = 0  # for expressions, in the statement that is being drawn
        self.scalars = self._draw_scalars()
        self.kinds = {kind for kind in _KINDS if self.enables(kind)}
        self.kinds |= {"vec"} if self.kinds - set(RECORDS) else set()
        self.aggregates: list[Type] = []
        for kind in _KINDS:
            if kind in self.kinds and (kind != "tuple" or self.enables("tuple-value")):
                self.aggregates += self._draw_aggregates(kind)

    def take_room(self) -> None:
        """Gives up early on a statement that would be refused for its size in the end."""
        self.room -= 1
        require(self.room >= 0, "the case is large enough")

    def enables(self, feature: str) -> bool:
        return feature in self.offers and self.swarm.enables(feature, self._odds(feature))

    def sometimes(self, feature: str, rate: float) -> bool:
        return feature in self.offers and self.swarm.sometimes(feature, rate, self._odds(feature))

    def _odds(self, feature: str) -> float:
        if feature in self._rare:
            return self._rare[feature]
        construct, is_form, form = feature.partition("/")
        if form in weights.SCARCE_FORMS:
            return weights.SCARCE_FORM_ODDS
        is_frequent = is_form and construct in weights.FREQUENT_CONSTRUCTS
        usual = weights.FREQUENT_FORM_ODDS if is_frequent else weights.OTHER_ODDS
        return weights.ODDS.get(feature, usual)

    def _draw_scalars(self) -> list[Type]:
        floats = [(weight, dtype) for weight, dtype in weights.FLOATS if dtype in self.offers]
        offered = [dtype for dtype in NUMERIC if dtype in self.offers]
        dtypes = [dtype for dtype in offered if dtype in self.swarm.selection.wanted]
        dtypes += [self.choose.weighted(floats)] if floats else []
        dtypes += (self.choose.one(offered) for _ in range(self.choose.one(weights.OTHER_DTYPES)))
        return list(dict.fromkeys([*map(Type, dtypes), I32]))

    def _draw_aggregates(self, kind: Kind) -> list[Type]:
        choose, floats = self.choose, [type_ for type_ in self.scalars if type_.is_float]
        if kind in RECORDS:
            drawn: list[Type] = []
            for _ in range(choose.one(weights.RECORD_TYPES)):
                inner = [*self.scalars, *self.scalars, BOOL, *self.aggregates, *drawn]
                fields = tuple(choose.one(inner) for _ in range(choose.one(weights.FIELDS)))
                drawn += filter(self.admits, [Type(kind=kind, fields=fields)])
            return drawn
        if kind in ("quat", "transform"):
            return [Type(choose.one(floats).dtype, kind)] if floats else []
        if kind == "vec" and floats and self.enables("spatial-vec"):
            return [floats[0].vec(SPATIAL), floats[0].vec(3)]
        if kind == "vec" and floats and not self.kinds.isdisjoint(("quat", "transform")):
            # Those act on three numbers, and a quaternion can be mistaken for four.
            return [floats[0].vec(3), *[floats[0].vec(4)] * choose.chance(weights.FOUR_RATE)]
        scalar = choose.one([*floats, *floats, *self.scalars])
        rows = choose.one((3, *EXTENTS))
        return [
            scalar.vec(rows) if kind == "vec" else scalar.mat(rows, choose.one((rows, *EXTENTS)))
        ]

    def admits(self, type_: Type) -> bool:
        """Whether the case may have a value of this type."""
        if type_.kind in RECORDS:
            is_shallow = not any(inner.kind in RECORDS for f in type_.fields for inner in f.fields)
            return (
                is_shallow
                and all(map(self.admits, type_.fields))
                and type_features(type_) <= self.offers
            )
        has_dtype = type_.scalar in self.scalars or type_ == BOOL
        if SPATIAL in type_.shape:
            return has_dtype and type_ in self.aggregates
        return has_dtype and (type_.is_scalar or type_.kind in self.kinds)

    def can(self, op: str, type_: Type) -> bool:
        """Whether the backend has the op for two operands and a result of this type."""
        return (type_, type_) in signatures(op, type_) and op_features(op, type_) <= self.offers

    def any_type(self) -> Type:
        if self.aggregates and self.choose.chance(weights.AGGREGATE_RATE):
            return self.choose.one(self.aggregates)
        floats = [type_ for type_ in self.scalars if type_.is_float] * (1 + 3 * self.gradient)
        return self.choose.one([*floats, *self.scalars, *self.scalars, BOOL])

    def new_name(self, scope: Scope, type_: Type) -> str:
        """A name that is not in scope. The caller makes it visible."""
        taken = {*scope.visible, *scope.hidden}
        ended = [name for name, old in scope.types.items() if old == type_ and name not in taken]
        if ended and self.sometimes("reused-name", weights.REUSE_RATE):
            return self.choose.recent(ended)
        scope.types[name := f"s{len(scope.types)}"] = type_
        return name

    def can_store(self, type_: Type) -> bool:
        return is_storable(type_) and (type_.is_scalar or self.enables("aggregate-array"))

    def input(self, type_: Type) -> Array:
        inputs = [a for a in self.declared.arrays if a.element == type_ and not a.is_output]
        return inputs[0] if inputs else self._declare("a", type_, weights.INPUT_WIDTH)

    def output(self, type_: Type) -> Array:
        """The latest output of this type that this kernel may write to."""
        own = [a for a in self.declared.arrays if a.element == type_ and a.is_output]
        if own and own[-1].name not in self.declared.closed:
            return own[-1]
        return self._declare("out", type_, weights.OUTPUT_WIDTH)

    def unused_element(self, type_: Type) -> Element:
        array, slots = self.output(type_), self.declared.next_slot
        if slots.get(array.name) == array.width:
            array = self._declare("out", type_, weights.OUTPUT_WIDTH)
        slot = slots.get(array.name, weights.SCRATCH_SLOTS)
        slots[array.name] = slot + 1
        return Element(array.name, Const(slot))

    def _declare(self, prefix: str, type_: Type, width: int) -> Array:
        peak, arrays = self.choose.one(weights.PEAKS), self.declared.arrays
        if prefix == "a" and type_.is_scalar and type_.is_integer and type_ != I32:
            large = min(int(DTYPES[type_.dtype].highest * 0.9), 2**40)
            peak = large if self.choose.chance(weights.LARGE_PEAK_RATE) else peak
        pattern = self.choose.integer(0, 99) * 100 + len(arrays)
        arrays.append(Array(f"{prefix}{len(arrays)}", type_, width, peak, pattern))
        return arrays[-1]
