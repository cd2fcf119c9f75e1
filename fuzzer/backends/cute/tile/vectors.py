"""Element-wise expressions, fused into one: over a thread's fragment, a tile or one element."""

from typing import Literal

from fuzzer.backends.cute.tile import helpers, reductions
from fuzzer.backends.cute.tile.conditions import has_value_spelling, is_fused
from fuzzer.backends.cute.tile.launcher import DTYPES
from fuzzer.backends.cute.tile.storage import Tile
from fuzzer.backends.cute.tile.writer import Writer
from fuzzer.backends.python_text import INFIX, as_tuple
from strategies.tile.ir.nodes import Call, Const, Expr
from strategies.tile.ir.types import Type

Reach = Literal["fragment", "whole", "element"]

# The first releases that have these.
_ABS, _VECTOR_SHIFTS, _NARROW_NEGATION = "4.6", "4.9", "4.9"
_HOST_DIVMOD = "4.6"
_WHERE = {"abs": "absolute", "min": "smaller", "max": "larger"}
_SCALAR = {
    "select": "{dtype}(cutlass.select_({2}, {0}, {1}))",
    "choose": "({0} if {2} else {1})",
    "cast": "{dtype}({0})",
    "wrap": "{dtype}({0})",
    "not": "cutlass.Boolean(not {0})",
    "invert": "(~{0})",
}


def scalar_call(out: Writer, call: Call, operands: list[str]) -> str:
    spelling = out.spellings.get(f"{call.op}/{call.form}") or _SCALAR.get(call.op)
    if call.form == "fast-divmod" and out.on_host and out.predates(_HOST_DIVMOD):
        spelling = None  # there it is a device instruction
    if call.op == "abs" and out.predates(_ABS):
        if out.typing(call).element.is_unsigned:
            return operands[0]
        out.need(helpers.MAGNITUDE)
        spelling = "magnitude({0})"
    code = out.spell(spelling or out.spellings[call.op], call, operands)
    if code.startswith("cute.math") and out.predates("4.6"):
        return f"{DTYPES[out.typing(call).dtype]}({code})"  # it gives a bare IR value
    return code


def plain_operand(call: Call) -> Expr | None:
    """The second operand as some forms write it: without its cast, or as a Python number."""
    second = call.args[-1]
    if call.form in ("promoted", "implicit-broadcast") and isinstance(second, Call):
        return second.args[0]
    return second if call.form == "literal" else None


class Vector:
    """Spells element-wise expressions over a fragment, a whole tile or one element.

    Operands that are not fused get phases of their own, so `of` comes before the last phase.
    """

    def __init__(self, out: Writer, reach: Reach) -> None:
        self.out, self.reach = out, reach

    def of(self, expr: Expr) -> str:
        out = self.out
        if self.reach == "whole":
            if isinstance(expr, str) and expr in out.values:
                return expr
            if isinstance(expr, Call) and has_value_spelling(expr, out.typing):
                return self._whole(expr)
        if isinstance(expr, Call) and is_fused(expr):
            return self._fused(expr)
        return self.read(out.window(expr) or out.tensor(expr))

    def read(self, tile: Tile) -> str:
        if self.reach == "element":
            code = f"{tile}[e]"
        else:
            code = f"{tile if self.reach == 'whole' else self.out.fragment(tile)}.load()"
            code += f".reshape({self._shape(tile.type)})" * tile.nested
        return f"({code} != cutlass.Int8(0))" if tile.type.dtype == "bool" else code

    def write(self, target: Tile, code: str) -> None:
        """Stores the code's value in `target`, which is the expression's last phase."""
        out, type_ = self.out, target.type
        code += ".to(cutlass.Int8)" * (type_.dtype == "bool")
        if self.reach == "whole":
            out.line(f"{target}.store({code})")
            out.barrier()
        elif self.reach == "element":
            with out.each(type_.size):
                out.line(f"{target}[e] = {code}")
        else:
            with out.each_fragment(type_):
                out.line(f"{out.fragment(target)}.store({code})")

    def splat(self, scalar: str, type_: Type) -> str:
        if self.reach == "element":
            return scalar
        return f"cute.full({self._shape(type_)}, {scalar}, {DTYPES[type_.dtype]})"

    def _shape(self, type_: Type) -> str:
        return as_tuple(type_.dims if self.reach == "whole" else self.out.fragment_shape(type_))

    def _operand(self, call: Call, arg: Expr) -> str:
        out, type_ = self.out, self.out.typing(arg)
        if type_.rank:
            return self.of(arg)
        if call.op in INFIX and call.form in (None, "scalar-first"):
            return out.typed(arg)
        return self.splat(out.typed(arg), out.typing(call.args[0]).of(type_.dtype))

    def _fused(self, call: Call) -> str:
        out, result, source = self.out, self.out.typing(call), self.out.typing(call.args[0])
        if call.op == "full":
            return self.splat(out.typed(call.args[0]), result)
        args = out.operands(call)
        operands = [
            f"({arg.value})"
            if call.form == "literal" and isinstance(arg, Const)
            else self._operand(call, arg)
            for arg in args
        ]
        if self.reach == "element":
            return scalar_call(out, call, operands)
        dtype, op, first = DTYPES[result.dtype], call.op, operands[0]
        if call.form == "where" or (op == "abs" and out.predates(_ABS)):
            out.need(helpers.WHERE[op])
            return f"{_WHERE[op]}({', '.join(operands)})"
        if op in ("shl", "shr") and out.predates(_VECTOR_SHIFTS):
            out.need(helpers.PER_ELEMENT)
            last = operands[1]
            if not out.typing(args[1]).rank:
                last = self.splat(out.typed(args[1]), result)
            return f"per_element(lambda x, y: x {INFIX[op]} y, {dtype}, {first}, {last})"
        if (call.form or "").startswith("arch-"):  # these take only scalars
            out.need(helpers.PER_ELEMENT)
            names = ["x", "y"][: len(operands)]
            function = f"lambda {', '.join(names)}: {scalar_call(out, call, names)}"
            return f"per_element({function}, {dtype}, {', '.join(operands)})"
        if op == "cast" and result.dtype == "bool":
            return f"({first} != {self.splat('0', source)})"
        if op in ("not", "invert") and not call.form:
            ones = result.element.highest if op == "not" or not result.element.lowest else -1
            return f"({first} ^ {self.splat(f'{dtype}({int(ones)})', result)})"
        code = out.spell(out.spelling(call), call, operands)
        if op in ("isnan", "invert"):  # these give a bare vector
            return f"cute.TensorSSA({code}, {self._shape(result)}, {dtype})"
        return f"{code}.to({dtype})" if op == "neg" and out.predates(_NARROW_NEGATION) else code

    def _whole(self, call: Call) -> str:
        """Spells a call by which a TensorSSA changes its own shape.

        Its elements are in column-major order.
        """
        out, result, source = self.out, self.out.typing(call), self.out.typing(call.args[0])
        value, shape = self.of(call.args[0]), as_tuple(result.dims)
        start = next((int(arg.value) for arg in call.args[1:] if isinstance(arg, Const)), 0)
        match call.op:
            case "broadcast":
                return f"{self._raised(value, source, result)}.broadcast_to({shape})"
            case "reshape":
                return f"{value}.reshape({shape})"
            case "pick":
                at = as_tuple(start if axis == call.axis else None for axis in range(source.rank))
                return f"{value}[{at}]"
            case "slice":
                stop = start + call.steps[0] * result.size
                return f"{value}[{start}:{stop}:{call.steps[0]}]"
            case "reinterpret":
                return f"{value}.bitcast({DTYPES[result.dtype]})"
        if call.op in reductions.OPERATIONS:
            reduced = reductions.by_profile(call, source, value)
            if source.rank == 1:
                return self.splat(reduced, result)
            return f"{reduced}.reshape({shape})" if call.shape else reduced
        (narrow,) = out.operands(call)[1:]
        second = self._raised(self.of(narrow), out.typing(narrow), source)
        return out.spell(out.spellings[call.op], call, [value, second])

    def _raised(self, value: str, source: Type, result: Type) -> str:
        """The value with axes of one element added in front, up to the result's rank.

        A TensorSSA would add the missing axes at the back, and NumPy adds them in front.
        """
        padded = (1,) * (result.rank - source.rank) + source.dims
        return value if padded == source.dims else f"{value}.reshape({as_tuple(padded)})"
