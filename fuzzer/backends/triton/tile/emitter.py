"""Spells the body of a tile program in Triton, where tiles are immutable values."""

import re
from collections import defaultdict
from typing import ClassVar

from fuzzer.backends.emitter import Emitter
from fuzzer.backends.python_text import as_tuple
from fuzzer.backends.spelling import texts
from fuzzer.backends.triton.launcher import TRITON_DTYPES
from fuzzer.backends.triton.tile.accesses import Access, Descriptor
from fuzzer.backends.triton.tile.conditions import (
    has_range,
    needs_barriers,
    new_axis,
    stepping_loop,
)
from fuzzer.backends.triton.tile.shapes import arange, moved
from fuzzer.backends.triton.tile.spellings import SPELLINGS
from strategies.tile.ir import walk
from strategies.tile.ir.nodes import (
    Assign,
    Block,
    Call,
    Const,
    Expr,
    For,
    Helper,
    Let,
    Load,
    Program,
    Statement,
    Store,
    Update,
)
from strategies.tile.ir.uses import uses

# On these Python's ints mean what Triton's tensors do, since the last two take no negative number.
_FOLDED = ("add", "sub", "mul", "neg", "floordiv", "mod")
_SKIPS_SECOND = ("implicit-broadcast", "promoted")  # the forms that leave an op to Triton
# Besides arrays and scalars, what a kernel is passed or makes at its start, and passes on.
_EXTENT = re.compile(r"\bT[A-Z](?:x\w+)?\b")
_OF_AN_ARRAY = re.compile(r"\b[a-z]+\d+_(?:shape|strides|tensor|tiles|rows)\w*")


def further_names(code: str) -> list[str]:
    """The extents, shapes, strides and descriptors that the code mentions."""
    return [*sorted(set(_OF_AN_ARRAY.findall(code))), *sorted(set(_EXTENT.findall(code)))]


def declared(parameters: list[str]) -> str:
    return ", ".join(name + ": tl.constexpr" * bool(_EXTENT.match(name)) for name in parameters)


class TritonEmitter(Emitter):
    unrolled_range = "tl.static_range({})"
    dtypes: ClassVar = TRITON_DTYPES
    spellings: ClassVar = texts(SPELLINGS)

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.descriptors: dict[Descriptor, None] = {}  # those that are made once, in order of use
        self._ranges: set[str] = set()  # the indices of the loops that can be a `range`
        self._static: set[str] = set()  # and of those that are unrolled
        self._barriers: set[Store] = set()
        self._stepped: dict[str, dict[Load | Store, None]] = defaultdict(dict)  # by loop index
        self._pointers: dict[Load | Store, str] = {}
        self._steps: dict[int, list[str]] = {}  # the statements that end a loop's body, by its id
        for use in uses(self.typing):
            match use.node:
                case For(name, unrolled=True):
                    self._static.add(name)
                case For(name) if has_range(use):
                    self._ranges.add(name)
                case Load() | Store():
                    loops = [s for s in use.around if isinstance(s, For)]
                    if isinstance(use.node, Store) and needs_barriers(program, use.node, loops):
                        self._barriers.add(use.node)
                    if use.node.form == "stepped-pointers" and (loop := stepping_loop(use)):
                        self._stepped[loop.name][use.node] = None
                    descriptor = Access(self, use.node).descriptor
                    if descriptor and use.node.form != "local-descriptor":
                        self.descriptors[descriptor] = None

    def statement(self, statement: Statement) -> None:
        if isinstance(statement, For):
            self._step_pointers(statement)
        super().statement(statement)

    def _step_pointers(self, loop: For) -> None:
        """Makes the pointers of the first trip, which the end of each trip then moves on."""
        for node in self._stepped[loop.name]:
            assert isinstance(loop.step, Const)
            first = [loop.start if at == loop.name else at for at in node.index]
            name = self._pointers[node] = self.temporary(Access(self, node, first).pointers())
            step = Access(self, node).step(loop.name, int(loop.step.value))
            self._steps.setdefault(id(loop.body), []).append(f"{name} += {step}")

    def block(self, block: Block) -> None:
        super().block(block)
        for step in self._steps.pop(id(block), ()):
            self.line(step)

    def for_loop(self, loop: For) -> None:
        is_for = loop.name in self._ranges | self._static
        (super().for_loop if is_for else self.while_loop)(loop)

    def range(self, loop: For) -> str:
        """A downward loop's step is a Python int, as Triton asks."""
        if loop.down and isinstance(loop.step, Const):
            loop = For(
                loop.name,
                loop.start,
                loop.stop,
                Const(loop.step.value),
                (),
                loop.unrolled,
                form=loop.form,
            )
        return super().range(loop)

    def load(self, load: Load) -> str:
        return Access(self, load).load(self._pointers.get(load))

    def store(self, store: Store) -> None:
        value = self.typed(store.value)
        barrier = ["tl.debug_barrier()"] * (store in self._barriers)
        if barrier and any(isinstance(part, Load) for part in walk.subexpressions(store.value)):
            value = self.temporary(value)  # its loads come before the barrier
        for line in (
            *barrier,
            *Access(self, store).store(value, self._pointers.get(store)),
            *barrier,
        ):
            self.line(line)

    def define(self, helper: Helper, name: str, parameters: list[str], body: str) -> str:
        parameters = [*parameters, *further_names(body)]
        decorator = "@triton.jit" + "(noinline=True)" * (helper.form == "noinline")
        self.need(f"{decorator}\ndef {name}({declared(parameters)}):\n{body}")
        if helper.form == "keywords":
            return f"{name}({', '.join(f'{p}={p}' for p in reversed(parameters))})"
        if helper.form == "starred" and parameters:
            return f"{name}(*{as_tuple(parameters)})"
        return f"{name}({', '.join(parameters)})"

    def value(self, statement: Let | Assign) -> str:
        """A plain assignment makes a tensor of a Python int by itself."""
        return (self.typed if statement.form else self.expr)(statement.value)

    def update(self, update: Update) -> None:
        call = update.value
        if call.op in ("add", "sub", "mul"):
            symbol = {"add": "+", "sub": "-", "mul": "*"}[call.op]
            self.line(f"{update.name} {symbol}= {self._operands(Call(call.op, call.args))[1]}")
        elif call.op == "div" and self.typing(call).element.bits == 16:
            self.line(f"{update.name} = {self.expr(call)}")
        else:
            super().update(update)

    def expr(self, expr: Expr) -> str:
        match expr:
            case Const(dtype=dtype) if dtype != "i32":
                return f"tl.full((), {self._literal(expr)}, {self.dtypes[dtype]})"
            case Call("infinity", (Const(dtype=dtype),)):
                return f"tl.full((), {self._literal(expr)}, {self.dtypes[dtype]})"
        return super().expr(expr)

    def _literal(self, expr: Expr) -> str:
        """A constant as a Python number, and anything else as it is."""
        match expr:
            case Const(value):
                return f"({float(value) if self.typing(expr).element.is_float else int(value)})"
            case Call("infinity", (Const(sign),)):
                return self.infinity.format("-" * (sign < 0))
        return self.expr(expr)

    def typed(self, expr: Expr) -> str:
        code = self.expr(expr)
        return f"tl.cast({code}, tl.int32)" if self.may_fold(expr) else code

    def may_fold(self, expr: Expr) -> bool:
        """Whether the code is a Python int, and no tensor."""
        match expr:
            case Call(op, args, form=None) if op in _FOLDED:
                return all(map(self.may_fold, args))
            case Const(dtype=dtype):
                return dtype == "i32"
        return expr in self._static

    def _operands(self, call: Call) -> list[str]:
        first, *rest = call.args
        is_plain = call.op in _FOLDED and not call.form
        if call.op == "full" and call.form != "added":
            return [self._literal(first)]
        if call.form in _SKIPS_SECOND and isinstance(rest[0], Call):
            return [self.typed(first), self.typed(rest[0].args[0])]
        # Beside a tile, an operator gives a Python number the tile's dtype.
        takes_literal = call.op in _FOLDED[:3] and not call.form and self.typing(first).rank
        spell = self._literal if takes_literal or call.form == "literal" else self.expr
        if call.form in ("inline-asm", "mapped"):
            spell = self.typed
        return [self.expr(first) if is_plain else self.typed(first), *map(spell, rest)]

    def call(self, call: Call) -> str:
        result, inner = self.typing(call), call.args[0]
        match call.op, call.form, inner:
            case "iota", _, _:
                return self._iota(call)
            case "cast", _, _ if "tf32" in (call.dtype, self.typing(inner).dtype):
                return self.expr(inner)  # it is an f32 until a product rounds it
            case "add", "fma", Call(args=factors):
                return f"tl.fma({', '.join(map(self.expr, (*factors, call.args[1])))})"
            case "min", "clamp", Call(args=limited):
                clamped = f"tl.clamp({', '.join(map(self.expr, (*limited, call.args[1])))})"
                return clamped + self.fields(call)["half"]
            case "select", "masked-load", Load():
                other, mask = map(self.expr, call.args[1:])
                return f"tl.load({Access(self, inner).pointers()}, mask={mask}, other={other})"
        operands = self._operands(call)
        if code := moved(call, operands, list(map(self.typing, call.args)), result):
            return code + self.fields(call)["back"] * (call.form == "masked-sum")
        if call.form == "scaled":
            return self._scaled(call, *operands)
        return self.spell(self.spelling(call), call, operands)

    def _iota(self, call: Call) -> str:
        result, (start, step) = self.typing(call), call.args
        if step == Const(1) and isinstance(start, Const) and start.value > 0:
            return f"tl.arange({start.value}, {start.value} + {result.dims[0]})"
        code = arange(result.dims[0]) + f".to({self.dtypes[result.dtype]})" * (
            result.dtype != "i32"
        )
        code += f" * {self._literal(step)}" * (step != Const(1, result.dtype))
        code += f" + {self._literal(start)}" * (start != Const(0, result.dtype))
        return f"({code})"

    def _scaled(self, call: Call, accumulator: str, a: str, b: str) -> str:
        """Spells a product as `dot_scaled`. Its scales are 2 and 1/2, so it equals `dot`."""
        factor, (rows, columns) = self.typing(call.args[1]), self.typing(call).dims
        groups = f"{factor.dims[1]} // 32"
        sides = (
            f'{code}, tl.full(({side}, {groups}), {exponent}, tl.uint8), "{factor.dtype}"'
            for code, side, exponent in ((a, rows, 128), (b, columns, 126))
        )
        return f"tl.dot_scaled({', '.join(sides)}, {accumulator})"

    def fields(self, call: Call) -> dict[str, str]:
        source, result = self.typing(call.args[0]), self.typing(call)
        back = f".to({self.dtypes[result.dtype]})"
        keep = ", keep_dims=True" * bool(call.shape)
        is_half = result.dtype in ("f16", "bf16")
        factors = self.typing(call.args[1]).dtype if call.op == "mma" else None
        return {
            "wide": ".to(tl.float32)" * is_half,
            "half": back * is_half,
            "back": back * (result.element.bits < 32),
            "keep": keep,
            "along": f", {call.axis}{keep}" * (call.axis is not None),
            "from_end": str((call.axis or 0) - source.rank),
            "forward": str(not call.reverse),
            "descending": ", descending=True" * call.reverse,
            "new_axis": str(new_axis(source.shape, result.shape)),
            "raised": f"[{'None, ' * (result.rank - source.rank)}:]" * (result.rank > source.rank),
            "source_size": " * ".join(map(str, source.dims)),
            # NVIDIA's default for f32 is tf32.
            "product": {"f32": ', input_precision="ieee"', "tf32": ', input_precision="tf32"'}.get(
                factors or "", f", out_dtype={self.dtypes[result.dtype]}" * (result.dtype != "f32")
            ),
        }
