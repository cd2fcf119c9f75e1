"""Checks scopes and types, and answers what type any expression of a program has."""

import functools

from strategies.case import require
from strategies.dtypes import DTYPES
from strategies.tile.ir import walk
from strategies.tile.ir.nodes import (
    BLOCK_INDEX,
    Array,
    Assign,
    Block,
    Call,
    Const,
    Exit,
    Expr,
    For,
    Helper,
    If,
    Let,
    Load,
    Parallel,
    Program,
    Statement,
    Store,
    Update,
)
from strategies.tile.ir.ops import OPS
from strategies.tile.ir.types import CONDITION, INDEX, Type
from strategies.tile.ir.typing_rules import Site

MAX_RANK = 3
MAX_NESTING = 4
MAX_EXPRESSION_DEPTH = 24
MAX_TILE_ELEMENTS = 2**16


_scalar = functools.lru_cache(Type)


class Typing:
    """The types in a well-typed program. Each name is defined once, so one table serves."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.arrays = {array.name: array for array in program.arrays}
        self.names = dict.fromkeys((BLOCK_INDEX, *program.params), INDEX)
        self._variables = set(program.params)
        self._calls: dict[int, tuple[Site, Type]] = {}
        self._tiles: dict[str, Type] = {}
        self._check_signature()
        self._check_block(program.body, set(self.names), ())

    def __call__(self, expr: Expr) -> Type:
        # Not a `match`, whose class patterns are slow for what runs 5,000 times a draw.
        if isinstance(expr, str):
            return self.names[expr]
        if isinstance(expr, Call):
            return (self._calls.get(id(expr)) or self._infer(expr))[1]
        if isinstance(expr, Const):
            return _scalar(expr.dtype)
        return self._tiles[expr.array]

    def site(self, call: Call) -> Site:
        return self._infer(call)[0]

    def tile_of(self, array: Array) -> Type:
        return Type(array.dtype, self.program.sizes(array.tile), array.tile)

    def sparse_axis(self, access: Load | Store) -> int | None:
        """The axis that a gather or scatter indexes with a vector."""
        return next((axis for axis, at in enumerate(access.index) if self(at).rank), None)

    def _infer(self, call: Call) -> tuple[Site, Type]:
        # Hashing a call walks its whole tree. Its site keeps it alive, so its id stays unique.
        if id(call) not in self._calls:
            require(call.op in OPS, f"{call.op!r} is not an op")
            require(call.dtype in (None, *DTYPES), f"{call.dtype!r} is not a dtype")
            op = OPS[call.op]
            site = Site(call, tuple(map(self, call.args)), self.program.sizes(call.shape or ()))
            site.require(call.args and op.arity in (None, len(call.args)), "other operands")
            site.require(site.operands[0].element.kind in op.kinds, " or ".join(op.kinds))
            self._calls[id(call)] = site, op.infer(site)
        return self._calls[id(call)]

    def _check_signature(self) -> None:
        program = self.program
        require(len(self.arrays) == len(program.arrays), "two arrays have one name")
        require(len(self.names) == len(program.params) + 1, "two parameters have one name")
        require(len(dict(program.dims)) == len(program.dims), "two dimensions have one name")
        for launch in program.launches:
            require(len(launch.scalars) == len(program.params), "a launch needs every parameter")
        for array in program.arrays:
            self._check_array(array)

    def _check_array(self, array: Array) -> None:
        name, rank = array.name, len(array.tile) or 1
        require(array.dtype in DTYPES, f"{array.dtype!r} is not a dtype")
        element = DTYPES[array.dtype]
        tile = self._tiles[name] = self.tile_of(array)
        require(element.is_storable, f"{name} cannot hold {array.dtype}")
        require(rank == len(array.tiles) == len(array.trim) <= MAX_RANK, f"{name}: ranks differ")
        require(sorted(array.order) in ([], [*range(rank)]), f"{name}: `order` is no permutation")
        require(element.kind == "float" or not array.special, f"{name} has no special values")
        if array.real:
            plain = element.kind == "float" and not (array.special or array.structure)
            require(plain and self.program.real, f"{name} cannot hold real data")
        if array.structure:
            square = rank == 2 and self.program.extents(array) == tile.shape == tile.shape[::-1]
            plain = element.kind == "float" and not (array.is_view or array.special)
            require(square and plain and array.peak >= 8, f"{name} cannot be {array.structure}")

    def _check_block(self, block: Block, outer: set[str], around: tuple[Statement, ...]) -> None:
        nesting = sum(not isinstance(statement, Parallel) for statement in around)
        require(nesting <= MAX_NESTING, f"blocks nest deeper than {MAX_NESTING}")
        require(not any(isinstance(s, Exit) for s in block[:-1]), "an exit must end its block")
        scope = set(outer)
        for statement in block:
            for expr in walk.own_expressions(statement):
                self._check_expression(expr, scope, 0, isinstance(statement, Update))
            self._check_statement(statement, scope, around)
            index = {statement.name} if isinstance(statement, For) else set()
            for inner in walk.inner_blocks(statement):
                self._check_block(inner, scope | index, (*around, statement))

    def _check_statement(
        self, statement: Statement, scope: set[str], around: tuple[Statement, ...]
    ) -> None:
        match statement:
            case Let(name, value):
                self._define(name, self(value))
                self._variables.add(name)
                scope.add(name)
            case Assign(name, value) | Update(name, value):
                require(name in scope and name in self._variables, f"{name} cannot be written")
                require(self(value) == self(name), f"{name} changes its type")
                if isinstance(statement, Update):
                    call = statement.value
                    require(OPS[call.op].in_place and call.args[0] == name, "not an in-place op")
            case Store(name, _, value):
                array = self._check_access(statement, self.program.outputs)
                require(self(value) == self.tile_of(array), f"{name} holds another type")
                if statement.atomic:
                    usable = DTYPES[array.dtype].kind in OPS[statement.atomic].kinds
                    require(usable and array.preset, f"{name} cannot be updated atomically")
            case For():
                self._check_loop(statement)
            case If(condition):
                tested = self(condition)
                require(not tested.rank and not tested.element.is_float, "a condition is no scalar")
            case Exit(kind):
                require(around and isinstance(around[-1], If), "an exit needs a condition")
                left = [s for s in around if isinstance(s, For | Helper)][-1:]
                looping = any(isinstance(s, For) for s in left)
                require(looping or kind == "return", f"{kind} needs a loop")
            case Parallel(body):
                names = {s.name for s in body if isinstance(s, Assign)}
                require(len(names) == len(body), "a parallel assignment needs distinct names")

    def _check_loop(self, loop: For) -> None:
        bounds = loop.start, loop.stop, loop.step
        index = self(loop.start)
        integer = not index.rank and index.element.kind == "int"
        require(integer and all(self(b) == index for b in bounds), "bounds of one integer type")
        constant = all(isinstance(bound, Const) for bound in bounds) and loop.condition is None
        require(constant or not loop.unrolled, "an unrolled loop needs constants")
        if loop.condition is not None:
            # Emitters may spend statements on a tile, and a loop's header has no room for them.
            scalar = not any(self(part).rank for part in walk.subexpressions(loop.condition))
            require(scalar and self(loop.condition) == CONDITION, "a condition over scalars")
        self._define(loop.name, index)

    def _check_expression(self, expr: Expr, scope: set[str], depth: int, update: bool) -> None:
        require(depth <= MAX_EXPRESSION_DEPTH, f"expressions nest deeper than {depth - 1}")
        if isinstance(expr, str):
            require(expr in scope, f"{expr} is not in scope")
            return
        for operand in walk.operands(expr):
            self._check_expression(operand, scope, depth + 1, False)
        match expr:
            case Const(_, dtype):
                scalar = dtype in DTYPES and DTYPES[dtype].kind != "operand"
                require(scalar, f"{dtype!r} is not a numeric dtype")
            case Load():
                presets = (array for array in self.program.outputs if array.preset)
                array = self._check_access(expr, (*self.program.inputs, *presets))
                padded = expr.padding == "zero" or DTYPES[array.dtype].kind == "float"
                require(padded, f"{array.name} cannot be padded so")
            case Call(op):
                require(update or op not in ("insert", "place"), f"{op} exists only in place")
        result = self(expr)
        require(result.rank <= MAX_RANK, f"a tile has more than {MAX_RANK} axes")
        require(result.size <= MAX_TILE_ELEMENTS, f"a tile has over {MAX_TILE_ELEMENTS} elements")

    def _check_access(self, access: Load | Store, among: tuple[Array, ...]) -> Array:
        name = access.array
        require(any(array.name == name for array in among), f"{name} cannot be accessed so")
        array, sparse = self.arrays[name], self.sparse_axis(access)
        expected = [INDEX] * len(array.tiles)
        if sparse is not None and sparse < len(array.tile):
            expected[sparse] = self.tile_of(array).along([sparse]).of("i32")
        require([self(i) for i in access.index] == expected, f"{name}: bad index")
        return array

    def _define(self, name: str, type_: Type) -> None:
        require(name not in self.names, f"{name} is defined twice")
        self.names[name] = type_
