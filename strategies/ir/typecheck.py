"""Checks scopes and types, and answers what type any expression of a program has."""

from strategies.ir import walk
from strategies.ir.dtypes import DTYPES
from strategies.ir.nodes import (
    BLOCK_INDEX,
    Array,
    Assign,
    Block,
    Call,
    Const,
    Expr,
    For,
    If,
    InvalidProgram,
    Let,
    Load,
    Program,
    Statement,
    Store,
    Update,
)
from strategies.ir.ops import OPS
from strategies.ir.types import CONDITION, INDEX, Type
from strategies.ir.typing_rules import Site

MAX_RANK = 2
MAX_NESTING = 3
MAX_EXPRESSION_DEPTH = 24
MAX_TILE_ELEMENTS = 2**16


def require(condition: object, problem: str) -> None:
    if not condition:
        raise InvalidProgram(problem)


class Typing:
    """The types in a well-typed program. Each name is defined once, so one table serves."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.arrays = {array.name: array for array in program.arrays}
        self.names = dict.fromkeys((BLOCK_INDEX, *program.params), INDEX)
        self._variables: set[str] = set()
        self._stored: set[str] = set()
        self._calls: dict[int, tuple[Site, Type]] = {}
        self._check_signature()
        self._check_block(program.body, set(self.names), 0)

    def __call__(self, expr: Expr) -> Type:
        match expr:
            case str():
                return self.names[expr]
            case Const():
                return Type(expr.dtype)
            case Load():
                return self.tile_of(self.arrays[expr.array])
        return self._infer(expr)[1]

    def site(self, call: Call) -> Site:
        return self._infer(call)[0]

    def tile_of(self, array: Array) -> Type:
        return Type(array.dtype, self.program.sizes(array.tile), array.tile)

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
            self._check_storable(array.dtype)
            rank = len(array.tile) or (array in program.outputs)
            require(0 < rank == len(array.tiles) == len(array.trim), f"{array.name}: ranks differ")

    def _check_storable(self, dtype: str) -> None:
        require(dtype in DTYPES and DTYPES[dtype].is_numeric, f"{dtype!r} is not a numeric dtype")

    def _check_block(self, block: Block, outer: set[str], nesting: int) -> None:
        require(nesting <= MAX_NESTING, f"blocks nest deeper than {MAX_NESTING}")
        scope = set(outer)
        for statement in block:
            for expr in walk.own_expressions(statement):
                self._check_expression(expr, scope, 0, isinstance(statement, Update))
            self._check_statement(statement, scope)
            index = {statement.name} if isinstance(statement, For) else set()
            for inner in walk.inner_blocks(statement):
                self._check_block(inner, scope | index, nesting + 1)

    def _check_statement(self, statement: Statement, scope: set[str]) -> None:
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
            case Store(name, index, value):
                array = self._check_access(name, index, self.program.outputs)
                require(self(value) == self.tile_of(array), f"{name} holds another type")
                # Warp orders no two stores, so each output belongs to one statement.
                require(name not in self._stored, f"two statements store to {name}")
                self._stored.add(name)
            case For(name):
                bounds = walk.own_expressions(statement)
                require(all(self(bound) == INDEX for bound in bounds), "loop bounds must be i32")
                constant = all(isinstance(bound, Const) for bound in bounds)
                require(constant or not statement.unrolled, "an unrolled loop needs constants")
                self._define(name, INDEX)
            case If(condition):
                require(self(condition) == CONDITION, "a condition must be a bool scalar")

    def _check_expression(self, expr: Expr, scope: set[str], depth: int, update: bool) -> None:
        require(depth <= MAX_EXPRESSION_DEPTH, f"expressions nest deeper than {depth - 1}")
        for operand in walk.operands(expr):
            self._check_expression(operand, scope, depth + 1, False)
        match expr:
            case str():
                require(expr in scope, f"{expr} is not in scope")
                return
            case Const():
                self._check_storable(expr.dtype)
            case Load():
                self._check_access(expr.array, expr.index, self.program.inputs)
            case Call():
                require(update or expr.op != "insert", "insert exists only in place")
        result = self(expr)
        require(result.rank <= MAX_RANK, f"a tile has more than {MAX_RANK} axes")
        require(result.size <= MAX_TILE_ELEMENTS, f"a tile has over {MAX_TILE_ELEMENTS} elements")

    def _check_access(self, name: str, index: tuple[Expr, ...], among: tuple[Array, ...]) -> Array:
        require(any(array.name == name for array in among), f"{name} cannot be accessed so")
        array = self.arrays[name]
        require([self(i) for i in index] == [INDEX] * len(array.tiles), f"{name}: bad index")
        return array

    def _define(self, name: str, type_: Type) -> None:
        require(name not in self.names, f"{name} is defined twice")
        self.names[name] = type_
