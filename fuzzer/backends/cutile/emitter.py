"""Spells a program in cuTile, where tiles are immutable values."""

from typing import ClassVar

from fuzzer.backends.cutile.accesses import Access
from fuzzer.backends.cutile.launcher import builder, launcher
from fuzzer.backends.cutile.spellings import SPELLINGS
from fuzzer.backends.emitter import Emitter
from fuzzer.backends.grids import block_number, grid_of
from fuzzer.backends.platform import Mode, Platform
from fuzzer.backends.python_text import as_tuple, tidy
from fuzzer.backends.source import Source
from fuzzer.backends.spelling import texts
from strategies.dtypes import DTYPES
from strategies.tile.ir import walk
from strategies.tile.ir.nodes import (
    Assign,
    Call,
    Const,
    For,
    Helper,
    Let,
    Load,
    Program,
    Store,
    Update,
)

_KERNEL_HINTS = ("opt_level", "num_ctas", "occupancy", "num_worker_warps")
_STANDARD_MODULES = ("contextlib", "dataclasses", "types")
_NAMES = {"tf32": "tfloat32", "bool": "bool_"}
_WIDE_RANGES = "1.7"  # the first release in which `range` promotes its bounds
_BOX = """
@dataclasses.dataclass(frozen=True)
class Box:
    content: ct.Tile
"""
_CONTEXT = """
@contextlib.contextmanager
def context():
    yield
"""


class CuTileEmitter(Emitter):
    unrolled_range = "ct.static_iter(range({}))"
    dtypes: ClassVar = {n: f"ct.{_NAMES.get(n, d.numpy_name)}" for n, d in DTYPES.items()}
    spellings: ClassVar = texts(SPELLINGS)

    def __init__(self, program: Program, platform: Platform) -> None:
        super().__init__(program)
        self._range_dtypes = ("i32", "i64") if platform.has(_WIDE_RANGES) else ("i32",)

    def for_loop(self, loop: For) -> None:
        """Spells a `for` loop, or a `while` if `range` cannot count in the index's dtype.

        It refuses unsigned bounds, and widens those of fewer than 32 bits.
        """
        has_range = self.typing(loop.name).dtype in self._range_dtypes
        (super().for_loop if has_range else self.while_loop)(loop)

    def load(self, load: Load) -> str:
        return Access(self, load).load(load.padding)

    def store(self, store: Store) -> None:
        self.line(Access(self, store).store(self.typed(store.value), store.atomic))

    def define(self, helper: Helper, name: str, parameters: list[str], body: str) -> str:
        call = f"{name}({', '.join(parameters)})"
        match helper.form:
            case "closure":
                # Python makes a name local if the function assigns it, so those are still passed.
                writes = (s for s in walk.statements(helper.body) if isinstance(s, Assign | Update))
                written = {write.name for write in writes}
                call = f"{name}({', '.join(p for p in parameters if p in written)})"
            case "starred" if parameters:
                self.need(
                    f"def {name}(*arguments):\n    {as_tuple(parameters)} = arguments\n{body}"
                )
                return f"{name}(*{as_tuple(parameters)})"
        if helper.form in ("nested", "closure"):
            self.verbatim(f"def {call}:\n{body}")
        else:
            self.need("@ct.function\n" * (helper.form == "decorated") + f"def {call}:\n{body}")
        if helper.form == "keywords":
            return f"{name}({', '.join(f'{p}={p}' for p in reversed(parameters))})"
        return call

    def outline(self, helper: Helper) -> None:
        if helper.form != "within-context":
            return super().outline(helper)
        self.need(_CONTEXT)
        with self.under("with context()"):
            return super().outline(helper)

    def bind(self, statement: Let | Assign) -> None:
        if statement.form == "dataclass":
            self.need(_BOX)
        super().bind(statement)

    def fields(self, call: Call) -> dict[str, str]:
        source, last = self.typing(call.args[0]), call.args[-1]
        element = source.element
        bottom, top = 'float("-inf")', 'float("inf")'
        if not element.is_float:
            bottom = str(0 if element.is_unsigned else -(2 ** (element.bits - 1)))
            top = str(2 ** (element.bits - (not element.is_unsigned)) - 1)
        identities = {"sum": "0", "rod": "1", "min": top, "max": bottom}
        return {
            "unit": as_tuple([1] * source.rank),
            "identity": identities.get(call.op[-3:], ""),
            "literal": str(last.value) if isinstance(last, Const) else "",
        }

    def call(self, call: Call) -> str:
        if call.form == "implicit-broadcast" and isinstance(call.args[1], Call):
            operands = [self.expr(call.args[0]), self.expr(call.args[1].args[0])]
        elif call.form == "literal" and isinstance(call.args[1], Const):
            operands = [self.expr(call.args[0]), f"({call.args[1].value})"]
        elif call.op in ("wrap", "select", "choose", "full", "invert") or "wrap-" in call.op:
            operands = list(map(self.typed, call.args))
        else:
            operands = list(map(self.expr, call.args))
        return self._composed(call, operands) or self.spell(self.spelling(call), call, operands)

    def _composed(self, call: Call, operands: list[str]) -> str | None:
        """The call's code if its spelling is more than a format string, and otherwise None."""
        source, result = self.typing(call.args[0]), self.typing(call)
        match call.op, call.form:
            case "not", _:
                return f"(~{operands[0]})" if source.rank else f"(not {operands[0]})"
            case "choose", "branches":
                name = self.temporary()
                with self.under(f"if {tidy(operands[2])}"):
                    self.line(f"{name} = {operands[0]}")
                with self.under("else"):
                    self.line(f"{name} = {operands[1]}")
                return name
            case "iota", None:
                start, step = (getattr(arg, "value", None) for arg in call.args)
                code = f"ct.arange({result.dims[0]}, dtype={self.dtypes[result.dtype]})"
                code += f" * {operands[1]}" * (step != 1) + f" + {operands[0]}" * (start != 0)
                return f"({code})"
            case "full", "astile":
                values = operands[0]
                for extent in reversed(result.shape):
                    values = as_tuple([values] * extent)
                return f"ct.astile({values}, dtype={self.dtypes[result.dtype]})"
            case "reshape", "expand-dims" | "subscript":
                axes = range(result.rank)
                new = next(
                    a for a in axes if result.shape[:a] + result.shape[a + 1 :] == source.shape
                )
                if call.form == "expand-dims":
                    return f"ct.expand_dims({operands[0]}, {new})"
                return f"{operands[0]}[{', '.join('None' if a == new else ':' for a in axes)}]"
            case "pick", _:
                index = as_tuple(operands[1] if a == call.axis else 0 for a in range(source.rank))
                shape = as_tuple(source.resized(call.axis or 0, 1, 1).dims)
                return (
                    f"ct.extract({operands[0]}, {index}, {shape}).reshape({as_tuple(result.dims)})"
                )
            case "insert", None:
                name, value, *index_ = operands
                tests = []
                for axis, (dim, at) in enumerate(zip(source.dims, index_, strict=True)):
                    cut = ", ".join(":" if a == axis else "None" for a in range(source.rank))
                    spread = f"[{cut}]" * (source.rank > 1)
                    tests.append(f"(ct.arange({dim}, dtype=ct.int32){spread} == {at})")
                return f"ct.where({' & '.join(tests)}, {value}, {name})"
            case "mma", "scaled":
                return self._scaled(call, *operands)
        return None

    def _scaled(self, call: Call, accumulator: str, a: str, b: str) -> str:
        """Spells a product as `mma_scaled`. Its scales are 2 and 1/2, so it equals `mma`."""
        *batch, rows, depth = self.typing(call.args[1]).shape
        shapes = (*batch, rows, depth // 32), (*batch, depth // 32, self.typing(call).shape[-1])
        left, right = (
            f"ct.bitcast(ct.full({shape}, {exponent}, ct.uint8), ct.float8_e8m0fnu)"
            for shape, exponent in zip(shapes, (128, 126), strict=True)
        )
        return f"ct.mma_scaled({a}, {left}, {b}, {right}, {accumulator})"


def emit(program: Program, platform: Platform) -> Source:
    emitter, options = CuTileEmitter(program, platform), program.options
    annotation = ": ct.IndexedWithInt64" * ("wide-indices" in options)
    parameters = [array.name + annotation for array in program.arrays]
    parameters += [f"{name}: int" for name in program.params]
    block = "ct.num_blocks(0) - 1 - ct.bid(0)" if "grid-reversed" in options else "ct.bid(0)"
    if (rank := len(grid_of(program))) > 1:
        indices, extents = ([f"ct.{f}({a})" for a in range(rank)] for f in ("bid", "num_blocks"))
        block = block_number(indices, extents)
    if "grid-dependencies" in options:
        emitter.line("ct.grid_dependency_control_wait()")
        emitter.line("ct.grid_dependency_control_launch_dependents()")
    body = emitter.body("ct.bid(1)" if "grid-y" in options else block)
    hints = ", ".join(option for option in options if option.startswith(_KERNEL_HINTS))
    kernel = f"@ct.kernel{hints and f'({hints})'}\ndef kernel({', '.join(parameters)}):\n{body}"
    imports = {"import cuda.tile as ct"}
    if platform.mode is Mode.COMPILE:
        imports |= {"import io", "import cuda.tile.compilation as cc"}
        entry, constants = builder(emitter, platform.arch), emitter.constants()
    else:
        imports.add("import cupy as cp")
        entry, constants = launcher(emitter), emitter.constants(BLOCKS=program.blocks)
    text = emitter.module(constants, kernel, entry)
    imports |= {f"import {name}" for name in _STANDARD_MODULES if f"{name}." in text}
    return Source(frozenset(imports), text)
