"""What the emitters share: Python's statements, operators and layout."""

import ast
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import ClassVar

from strategies.ir import walk
from strategies.ir.aliasing import Aliases
from strategies.ir.nodes import (
    BLOCK_INDEX,
    Assign,
    Block,
    Call,
    Const,
    Expr,
    For,
    If,
    Let,
    Load,
    Program,
    Statement,
    Store,
    Update,
)
from strategies.ir.typecheck import Typing
from strategies.ir.types import Type

INFIX = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "div": "/",
    "floordiv": "//",
    "mod": "%",
    "lt": "<",
    "le": "<=",
    "gt": ">",
    "ge": ">=",
    "eq": "==",
    "ne": "!=",
}
OPERATORS = {op: f"({{0}} {symbol} {{1}})" for op, symbol in INFIX.items()} | {"neg": "(-{0})"}


def as_tuple(items: Iterable[object]) -> str:
    parts = [str(item) for item in items]
    return f"({parts[0]},)" if len(parts) == 1 else f"({', '.join(parts)})"


def tidy(code: str) -> str:
    """Drops the parentheses that precedence makes needless, and the comma of `t[i,]`."""
    tree = ast.parse(code)
    for node in ast.walk(tree):
        match node:
            case ast.Subscript(slice=ast.Tuple(elts=[only])):
                node.slice = only
    return ast.unparse(tree).replace("'", '"')


class Emitter:
    """Spells a validated program. A subclass gives its spellings and the statements that differ.

    A spelling is a format string over the operands, `{dtype}`, `{shape}`, `{axis}` and `{index}`
    (the operands after the first).
    """

    spellings: ClassVar[Mapping[str, str]]
    dtypes: ClassVar[Mapping[str, str]]
    unrolled_range: ClassVar[str] = "range({})"

    def __init__(self, program: Program) -> None:
        self.program = program
        self.typing = Typing(program)
        self.aliases = Aliases(program.body)
        self.helpers: dict[str, None] = {}  # definitions that the kernel needs, in order of use
        self._indices = {s.name for s in walk.statements(program.body) if isinstance(s, For)}
        self._lines: list[str] = []
        self._depth = 1
        self._temporaries = 0

    @property
    def arguments(self) -> list[str]:
        return [*(array.name for array in self.program.arrays), *self.program.params]

    def constants(self, **extra: int) -> str:
        named = dict(self.program.dims) | extra
        return f"{', '.join(named)} = {', '.join(map(str, named.values()))}" if named else ""

    def body(self, block_index: str | None = None) -> str:
        if block_index and BLOCK_INDEX in walk.names_read(self.program.body):
            self.line(f"{BLOCK_INDEX} = {block_index}")
        self.block(self.program.body)
        return "\n".join(self._lines)

    def module(self, preamble: str, *definitions: str) -> str:
        return "\n\n".join(filter(None, (preamble, *self.helpers, *definitions))) + "\n"

    def line(self, code: str) -> None:
        self._lines.append("    " * self._depth + tidy(code))

    @contextmanager
    def under(self, header: str) -> Iterator[None]:
        self._lines.append("    " * self._depth + header + ":")
        self._depth += 1
        yield
        self._depth -= 1

    def need(self, helper: str) -> None:
        self.helpers[helper.strip()] = None

    def temporary(self, value: str | None = None) -> str:
        name = f"tmp{self._temporaries}"
        self._temporaries += 1
        if value is not None:
            self.line(f"{name} = {value}")
        return name

    def block(self, block: Block) -> None:
        for statement in block:
            self.statement(statement)
        if not block:
            self.line("pass")

    def statement(self, statement: Statement) -> None:
        match statement:
            case Let() | Assign():
                self.bind(statement)
            case Update():
                self.update(statement)
            case Store():
                self.store(statement)
            case For():
                with self.under(f"for {statement.name} in {self._range(statement)}"):
                    self.block(statement.body)
            case If(condition, body, otherwise):
                with self.under(f"if {tidy(self.expr(condition))}"):
                    self.block(body)
                if otherwise:
                    with self.under("else"):
                        self.block(otherwise)

    def _range(self, loop: For) -> str:
        bounds = [tidy(self.expr(bound)) for bound in (loop.start, loop.stop, loop.step)]
        if bounds[2] == "1":
            bounds = bounds[1:2] if bounds[0] == "0" else bounds[:2]
        return (self.unrolled_range if loop.unrolled else "range({})").format(", ".join(bounds))

    def bind(self, statement: Let | Assign) -> None:
        self.line(f"{statement.name} = {self.typed(statement.value)}")

    def update(self, update: Update) -> None:
        call = update.value
        if call.op in INFIX:
            self.line(f"{update.name} {INFIX[call.op]}= {self.expr(call.args[1])}")
        else:
            self.line(f"{update.name} = {self.expr(call)}")

    def store(self, store: Store) -> None:
        raise NotImplementedError

    def load(self, load: Load) -> str:
        raise NotImplementedError

    def expr(self, expr: Expr) -> str:
        match expr:
            case str():
                return expr
            case Const(value, "i32"):
                return f"({int(value)})"
            case Const(value, dtype):
                number = float(value) if Type(dtype).element.is_float else int(value)
                return f"{self.dtypes[dtype]}({number})"
            case Load():
                return self.load(expr)
        return self.call(expr)

    def typed(self, expr: Expr) -> str:
        """Like `expr`, but never a bare Python int, which a DSL takes for a constant."""
        code = self.expr(expr)
        if self.typing(expr) == Type("i32") and self.may_fold(expr):
            return f"{self.dtypes['i32']}({code})"
        return code

    def may_fold(self, expr: Expr) -> bool:
        """Whether unrolling may leave a scalar with no operand that is known only at run time."""
        parts = walk.subexpressions(expr)
        return walk.names_in(expr) <= self._indices and not any(
            self.typing(part).rank for part in parts
        )

    def call(self, call: Call) -> str:
        return self.spell(self.spellings[call.op], call, [self.expr(arg) for arg in call.args])

    def spell(self, spelling: str, call: Call, operands: list[str]) -> str:
        result = self.typing(call)
        return spelling.format(
            *operands,
            dtype=self.dtypes.get(result.dtype),
            shape=as_tuple(result.dims),
            axis=call.axis,
            index=as_tuple(operands[1:]),
        )

    def index(self, index: tuple[Expr, ...]) -> str:
        return as_tuple(map(self.expr, index))
