"""What the emitters have in common: Python's statements, operators and layout."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import ClassVar

from fuzzer.backends.python_text import INFIX, as_tuple, tidy
from strategies.tile.ir import walk
from strategies.tile.ir.aliasing import Aliases
from strategies.tile.ir.nodes import (
    BLOCK_INDEX,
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
from strategies.tile.ir.typecheck import Typing
from strategies.tile.ir.types import Type

_DIMS = "TM TK TN TB "  # the order in which a module names them, before any others


class Emitter:
    """Spells a validated program. A subclass gives its spellings and the statements that differ.

    A spelling is a format string over the operands, the call's attributes, `{index}` (the operands
    after the first) and `{rest}` (those after the second). A loop's takes its bounds,
    and a `while`'s its test.
    """

    spellings: ClassVar[Mapping[str, str]]
    dtypes: ClassVar[Mapping[str, str]]
    unrolled_range: ClassVar[str] = "range({})"
    helper_prefix: ClassVar[str] = "helper"
    infinity: ClassVar[str] = 'float("{}inf")'  # takes the sign
    writes_in_place: ClassVar[bool] = False  # whether an `Update` of a tile leaves its name alone

    def __init__(self, program: Program) -> None:
        self.program = program
        self.typing = Typing(program)
        self.aliases = Aliases(program.body)
        self.helpers: dict[str, None] = {}  # definitions that the kernel needs, in order of use
        self._indices = {s.name for s in walk.statements(program.body) if isinstance(s, For)}
        self._lines: list[str] = []
        self._depth = 1
        self._temporaries = 0
        self._functions = 0
        self._results: list[str] = []  # what `return` gives back

    @property
    def arguments(self) -> list[str]:
        return [*(array.name for array in self.program.arrays), *self.program.params]

    def constants(self, **extra: int) -> str:
        calls = (e for e in walk.expressions(self.program.body) if isinstance(e, Call))
        shapes = [array.tile for array in self.program.arrays] + [c.shape or () for c in calls]
        products = [dim for shape in shapes for dim in shape if "x" in str(dim)]
        named = dict(sorted(self.program.dims, key=lambda dim: (_DIMS + dim[0]).index(dim[0])))
        named |= zip(map(str, products), self.program.sizes(tuple(products)), strict=True)
        named |= extra
        return f"{', '.join(named)} = {', '.join(map(str, named.values()))}" if named else ""

    def body(self, block_index: str | None = None) -> str:
        if block_index and BLOCK_INDEX in walk.names_read(self.program.body):
            self.line(f"{BLOCK_INDEX} = {block_index}")
        self.block(self.program.body)
        return "\n".join(self._lines)

    def module(self, preamble: str, *definitions: str) -> str:
        return "\n\n".join(filter(None, (preamble, *self.helpers, *definitions))) + "\n"

    def line(self, code: str) -> None:
        self.verbatim(tidy(code))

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
                is_while = statement.condition is not None or statement.form in ("while", "forever")
                (self.while_loop if is_while else self.for_loop)(statement)
            case If(condition, body, otherwise):
                with self.under(f"if {tidy(self.expr(condition))}"):
                    self.block(body)
                if otherwise:
                    with self.under("else"):
                        self.block(otherwise)
            case Exit(kind):
                self.line(f"return {', '.join(self._results)}" if kind == "return" else kind)
            case Parallel():
                self.parallel([s for s in statement.body if isinstance(s, Assign)])
            case Helper():
                self.outline(statement)

    def for_loop(self, loop: For) -> None:
        with self.under(f"for {loop.name} in {self.range(loop)}"):
            self.block(loop.body)

    def range(self, loop: For) -> str:
        bounds = [tidy(self.expr(bound)) for bound in (loop.start, loop.stop, loop.step)]
        if bounds[2] == "1":
            bounds = bounds[1:2] if bounds[0] == "0" else bounds[:2]
        usual = self.unrolled_range if loop.unrolled else "range({})"
        return self.spellings.get(f"for/{loop.form}", usual).format(", ".join(bounds))

    def while_loop(self, loop: For) -> None:
        """Spells the loop as a `while`. The form `forever` is `while True`, left by a `break`."""
        start = self.typed(loop.start)
        stop, step = (
            self.expr(bound) if isinstance(bound, Const) else self.temporary(self.typed(bound))
            for bound in (loop.stop, loop.step)
        )
        # A `continue` would skip an increment at the end, so then a counter runs one step ahead.
        ahead = any(
            isinstance(s, Exit) and s.kind == "continue" for s in walk.statements(loop.body)
        )
        counter = self.temporary() if ahead else loop.name
        self.line(f"{counter} = {start}")
        test = f"{counter} {'>' if loop.down else '<'} {stop}"
        if loop.condition is not None:
            test += f" and {self.expr(loop.condition)}"
        header = self.spellings.get(f"while/{loop.form}", "{}").format(test)
        with self.under("while True" if loop.form == "forever" else f"while {tidy(header)}"):
            if loop.form == "forever":
                with self.under(f"if {tidy(f'not ({test})')}"):
                    self.line("break")
            if ahead:
                self.line(
                    f"{loop.name} = {counter} + {self.expr(Const(0, self.typing(loop.name).dtype))}"
                )
                self.line(f"{counter} += {step}")
            self.block(loop.body)
            if not ahead:
                self.line(f"{counter} += {step}")

    def parallel(self, assigns: list[Assign]) -> None:
        values = [self.value(assign) for assign in assigns]
        if assigns:
            self.line(f"{', '.join(assign.name for assign in assigns)} = {', '.join(values)}")

    def outline(self, helper: Helper) -> None:
        """Defines a function for the block, and calls it."""
        inside = list(walk.statements(helper.body))
        local = {s.name for s in inside if isinstance(s, Let | For)}
        writes = [s for s in inside if isinstance(s, Assign | Update)]
        results = sorted({s.name for s in writes if self.rebinds(s)} - local)
        accesses = (*inside, *walk.expressions(helper.body))
        arrays = sorted({node.array for node in accesses if isinstance(node, Load | Store)})
        parameters = arrays + sorted(
            walk.names_read(helper.body).union(s.name for s in writes) - local
        )
        name = f"{self.helper_prefix}{self._functions}"
        self._functions += 1
        outer = self._lines, self._depth, self._results
        self._lines, self._depth, self._results = [], 1, results
        self.block(helper.body)
        if results:
            self.line(f"return {', '.join(results)}")
        body = "\n".join(self._lines)
        self._lines, self._depth, self._results = outer
        call = self.define(helper, name, parameters, body)
        self.line(f"{', '.join(results)} = {call}" if results else call)

    def rebinds(self, write: Assign | Update) -> bool:
        in_place = isinstance(write, Update) and self.writes_in_place
        return not (in_place and self.typing(write.name).rank)

    def define(self, helper: Helper, name: str, parameters: list[str], body: str) -> str:
        """Defines an outlined function, and gives the call of it."""
        call = f"{name}({', '.join(parameters)})"
        self.need(f"def {call}:\n{body}")
        return call

    def verbatim(self, code: str) -> None:
        self._lines += ("    " * self._depth + line for line in code.splitlines())

    def value(self, statement: Let | Assign) -> str:
        return self.typed(statement.value)

    def bind(self, statement: Let | Assign) -> None:
        """Spells the binding of a name.

        The spelling of a `let/` or `assign/` form takes the name, the value and a spare name.
        """
        form = f"{statement.__struct_config__.tag}/{statement.form}"
        spelling, value = self.spellings.get(form, "{0} = {1}"), self.value(statement)
        spare = self.temporary() if "{2}" in spelling else None
        dtype = self.dtypes.get(self.typing(statement.name).dtype)
        self.line(spelling.format(statement.name, value, spare, dtype=dtype))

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
            case Const(value, "bool"):
                return f"{self.dtypes['bool']}({bool(value)})"
            case Const(value, dtype):
                number = float(value) if Type(dtype).element.is_float else int(value)
                return f"{self.dtypes[dtype]}({number})"
            case Load():
                return self.load(expr)
            case Call("infinity", (Const(sign, dtype),)):
                return f"{self.dtypes[dtype]}({self.infinity.format('-' * (sign < 0))})"
        return self.call(expr)

    def typed(self, expr: Expr) -> str:
        """The code of the expression, never a bare Python int, which a DSL takes for a constant."""
        code = self.expr(expr)
        if self.typing(expr) == Type("i32") and self.may_fold(expr):
            return f"{self.dtypes['i32']}({code})"
        return code

    def may_fold(self, expr: Expr) -> bool:
        """Whether unrolling may leave a scalar with no operand that is known only at run time."""
        parts = walk.subexpressions(expr)
        return walk.names_in(expr) <= self._indices and not any(
            isinstance(part, Load) or self.typing(part).rank for part in parts
        )

    def call(self, call: Call) -> str:
        return self.spell(self.spelling(call), call, [self.expr(arg) for arg in call.args])

    def spelling(self, call: Call) -> str:
        return self.spellings.get(f"{call.op}/{call.form}") or self.spellings[call.op]

    def spell(self, spelling: str, call: Call, operands: list[str]) -> str:
        result = self.typing(call)
        return spelling.format(
            *operands,
            dtype=self.dtypes.get(result.dtype),
            shape=as_tuple(result.dims),
            length=result.dims[-1] if result.dims else None,
            axis=call.axis,
            axes=call.axes,
            steps=call.steps,
            keepdims=", keepdims=True" * bool(call.shape),
            reverse=", reverse=True" * call.reverse,
            index=as_tuple(operands[1:]),
            rest=as_tuple(operands[2:]),
            **self.fields(call),
        )

    def fields(self, call: Call) -> dict[str, str]:
        """The further format fields that a subclass's spellings use."""
        return {}

    def index(self, index: tuple[Expr, ...]) -> str:
        return as_tuple(map(self.expr, index))
