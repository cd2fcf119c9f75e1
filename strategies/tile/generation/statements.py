"""Draws the statements that hold no block, and sees that every value reaches an output."""

from functools import partial

from msgspec.structs import replace

from strategies.case import require
from strategies.choices import Chooser
from strategies.tile.generation.builder import ProgramBuilder
from strategies.tile.generation.expressions import Expressions
from strategies.tile.generation.weights import Definitions, Dtypes, Length, Writes
from strategies.tile.ir import typing_rules as rules
from strategies.tile.ir import walk
from strategies.tile.ir.nodes import Array, Assign, Call, Expr, Let, Load, Parallel, Update
from strategies.tile.ir.ops import OPS
from strategies.tile.ir.types import Type

_COMBINING = (rules.mma, rules.elementwise, rules.select)
_RESHAPING = (
    *(rules.reduce, rules.locate, rules.extract, rules.cast, rules.transpose, rules.permute),
    *(rules.reshape, rules.subtile, rules.window, rules.pick, rules.take, rules.cat),
)


class Statements:
    def __init__(self, choose: Chooser, builder: ProgramBuilder) -> None:
        self.choose, self.builder, self.config = choose, builder, builder.config
        self.expressions = Expressions(choose, builder)

    def define_tile(self, depth: int = Length.DEPTH) -> None:
        type_ = self._tile_type()
        self.builder.let(self.expressions.fresh(type_, depth), type_)

    def define_siblings(self) -> None:
        """Defines two calls that differ in one operand, which a compiler must not take for one."""
        builder, type_ = self.builder, self._tile_type()
        ops = [op for op in OPS.values() if op.infer in _COMBINING and op.arity != 1]
        op = self.choose.weighted(self.expressions.feasible(ops, type_))
        assert op
        call, types = self.expressions.typed_call(op, type_, Length.SHALLOW_DEPTH)
        pairs = zip(call.args, types, strict=True)
        args = [arg if isinstance(arg, str) else builder.let(arg, t) for arg, t in pairs]
        first = builder.let(replace(call, args=tuple(args)), type_)
        at = self.choose.integer(0, len(args) - 1)
        chained = types[at] == type_ and self.choose.chance(Definitions.CHAINED_SIBLINGS)
        args[at] = (
            first if chained else builder.let(self.expressions.unrelated(types[at]), types[at])
        )
        builder.let(replace(call, args=tuple(args)), type_)

    def _tile_type(self) -> Type:
        present = [self.builder.types[name] for name in self.builder.variables]
        tiles = [type_ for type_ in present if type_.rank and type_.element.is_numeric]
        if tiles and self.choose.chance(Definitions.TYPE_IN_SCOPE):
            return self.choose.recent(tiles)
        dtypes = [*self.config.dtypes[:1], *self.config.dtypes] * Dtypes.TILE_WEIGHT
        dtypes += (d for d in ("bool", self.config.mma[0]) if self._is_storable(d))
        return self.choose.weighted(self.config.tiles(self.choose.one(dtypes)))

    def define_scalar(self, depth: int = Length.DEPTH) -> None:
        integers = self.config.integers * Dtypes.SCALAR_INTEGER_WEIGHT
        type_ = Type(self.choose.one((*integers, *self.config.dtypes, "bool")))
        self.builder.let(self.expressions.fresh(type_, depth), type_)

    def define_counter(self) -> None:
        type_ = Type(self.choose.one(self.config.integers))
        self.builder.let(self.expressions.fresh(type_, 0), type_)

    def derive(self) -> None:
        """Defines a value from a tile in scope, and not from a wanted type.

        That lets values change shape and dtype.
        """
        builder, expressions = self.builder, self.expressions
        tiles = [name for name in builder.variables if builder.types[name].rank]
        require(tiles, "no tile is in scope")
        lets = (s for frame in builder.frames for s in frame.statements if isinstance(s, Let))
        loaded = [s.name for s in lets if isinstance(s.value, Load) and s.name in tiles]
        from_load = loaded and self.choose.chance(Definitions.DERIVE_FROM_LOAD)
        name = self.choose.one(loaded if from_load else tiles)
        source = builder.types[name]
        axes = range(source.rank)
        results = [Type(source.dtype), source.along(reversed(axes))]
        results += (source.resized(axis, 1, 1) for axis in axes)
        results += (source.along(a for a in axes if a != axis) for axis in axes)
        results += [type_.of("i32") for type_ in results] + list(map(source.of, self.config.dtypes))
        results += (type_ for _, type_ in self.config.tiles(source.dtype))
        options = []
        for op in OPS.values():
            usual = Definitions.DERIVE_REDUCTION_WEIGHT if op.infer is rules.reduce else 1
            if op.infer in _RESHAPING and (weight := self.config.weight(op.name, usual)):
                usable = [t for t in results if expressions.signatures_from(op, t, name)]
                options.append((weight * bool(usable), (op, usable)))
        op, usable = self.choose.weighted(options)
        type_ = self.choose.one(usable)
        derived = builder.let(expressions.call(op, type_, Length.DEPTH, name), type_)
        spreadable = expressions.signatures_from(OPS["broadcast"], source, derived)
        if spreadable and self.choose.chance(Definitions.BROADCAST_BACK):
            spread = expressions.call(OPS["broadcast"], source, 0, derived)
            ops = [(self.config.weight(op), op) for op in ("add", "sub", "mul", "max")]
            builder.let(Call(self.choose.weighted(ops), (name, spread)), source)

    def write_back(self, array: Array) -> None:
        type_ = self.config.type(array.dtype, array.tile)
        names = [name for name in self.builder.of_type(type_) if name in self.builder.variables]
        require(names, "no value of this type is in scope")
        self.store(self.choose.recent(names))

    def name_again(self) -> None:
        name = self.choose.recent(self.builder.names)
        self.builder.let(name, self.builder.types[name])

    def assign(self) -> None:
        name = self._variable()
        self.builder.add(Assign(name, self.next_value(name)))

    def assign_control_variable(self) -> None:
        """Writes a name that the innermost condition reads, as a running minimum does."""
        header = {name for e in self.builder.frames[-1].header for name in walk.names_in(e)}
        names = [name for name in self.builder.variables if name in header]
        require(names, "the condition reads no variable")
        name = self.choose.one(names)
        self.builder.add(Assign(name, self.next_value(name)))

    def assign_in_parallel(self) -> None:
        names = [self._variable()]
        alike = [n for n in self.builder.of_type(self.builder.types[names[0]]) if n not in names]
        alike = [name for name in alike if name in self.builder.variables]
        names.append(self.choose.recent(alike) if alike else self._variable())
        # Each value starts from the other name where it can, so that the order matters.
        sources = names[::-1] if alike else names
        values = (
            s if alike and self.choose.chance(Writes.PLAIN_SWAP) else self.next_value(s)
            for s in sources
        )
        self.builder.add(Parallel(tuple(map(Assign, names, values))))

    def update(self) -> None:
        name = self._variable()
        type_ = self.builder.types[name]
        ops = self.expressions.feasible([o for o in OPS.values() if o.in_place], type_, "-in-place")
        op = self.choose.weighted(ops)
        assert op
        if op.structure and op.arity == 1:
            name = str(self.expressions.structured(type_, op.structure))
        call = self.expressions.call(op, type_, Length.DEPTH, name)
        if type_.rank and self.choose.chance(Writes.STORE_BEFORE_UPDATE):
            # The old value stays visible.
            self.store(name)
        self.builder.add(Update(name, call) if call.args[0] == name else Assign(name, call))

    def store(self, name: str | None = None) -> None:
        self.builder.add(self.expressions.accesses.store(name or self._variable()))

    def _is_storable(self, dtype: str) -> bool:
        return dtype in self.config.capabilities.dtypes

    def _variable(self) -> str:
        builder = self.builder
        names = [
            name for name in builder.variables if builder.types[name].element.kind != "operand"
        ]
        if self.choose.chance(Writes.TO_PARAMETER):
            names = list(self.config.empty.params)
        require(names, "no variable is in scope")
        controlling = [name for name in names if name in builder.control_variables]
        if controlling and self.choose.chance(Writes.TO_CONTROL_VARIABLE):
            return self.choose.recent(controlling)
        outer = [name for name in names if name in builder.outer_variables]
        anywhere = not outer or self.choose.chance(Writes.TO_ANY_VARIABLE)
        return self.choose.recent(names if anywhere else outer)

    def next_value(self, name: str) -> Expr:
        type_, expressions = self.builder.types[name], self.expressions
        # In straight-line code, a new value that ignored the old one would leave it dead.
        if len(self.builder.frames) > 1 and self.choose.chance(Writes.IGNORE_OLD_VALUE):
            return expressions.fresh(type_, self.choose.integer(0, Length.DEPTH))
        ops = [op for op in OPS.values() if not op.view and op.structure != "definite"]
        usable = [
            (weight, op)
            for weight, op in expressions.feasible(ops, type_)
            if op and expressions.signatures_from(op, type_, name)
        ]
        return expressions.call(self.choose.weighted(usable), type_, Length.DEPTH, name)

    def consume_unread(self) -> None:
        """Adds each value that is about to leave its scope unread to another, or stores it."""
        builder = self.builder
        for statement in list(builder.frames[-1].statements):
            if not isinstance(statement, Let) or not self._is_unread(statement.name):
                continue
            name, type_ = statement.name, builder.types[statement.name]
            # An outer variable, or one that this loop has yet to visit, is sure to be read later.
            later = builder.variables[builder.variables.index(name) + 1 :]
            totals = [n for n in builder.of_type(type_) if n in builder.outer_variables + later]
            if totals and type_.element.is_numeric and self.choose.chance(Writes.FOLD_UNREAD):
                total = self.choose.recent(totals)
                value = Call("add", (total, name))
                in_place = self.choose.chance(Writes.FOLD_IN_PLACE)
                fold = Update(total, value) if in_place else Assign(total, value)
                if builder.attempt(partial(builder.add, fold)):
                    continue
            if not builder.attempt(partial(self.store, name)):
                builder.attempt(partial(self._store_plainly, name))

    def _store_plainly(self, name: str) -> None:
        type_ = self.builder.types[name]
        if not self._is_storable(type_.dtype):
            dtype = "f32" if type_.element.is_float else "i32"
            name = self.builder.let(Call("cast", (name,), dtype=dtype), type_.of(dtype))
        self.store(name)

    def _is_unread(self, name: str) -> bool:
        """Whether no statement of this block reads `name` after the last write to it."""
        root = self.builder.analysis.aliases.root
        for statement in reversed(self.builder.frames[-1].statements):
            if isinstance(statement, Let) and statement.name == name:
                break
            nested = walk.statements((statement,))
            if any(
                isinstance(s, Assign | Update) and name in (s.name, root(s.name)) for s in nested
            ):
                break
            if name in walk.names_read((statement,)):
                return False
        return True
