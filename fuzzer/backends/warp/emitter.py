"""Spells a program in Warp, where tiles are storage that views and in-place writes share."""

from typing import ClassVar

from fuzzer.backends.backend import Mode, Platform, Source
from fuzzer.backends.emitter import Emitter
from fuzzer.backends.python_text import INFIX, OPERATORS, as_tuple
from strategies.ir.nodes import Array, Call, Const, Expr, Load, Program, Shape, Store, Update

# MathDx takes about 17 s for each new matmul shape.
_OPTIONS = '"enable_backward": False, "enable_mathdx_gemm": False'

# tile_map cannot return bool, so a mask is a tile of ints.
_COMPARE = """
@wp.func
def {op}(a: Any, b: Any):
    return wp.where(a {symbol} b, 1, 0)
"""
_SELECT = """
@wp.func
def select(mask: int, a: Any, b: Any):
    return wp.where(mask != 0, a, b)
"""
_WRAP = """
def wrap(array, dtype):
    return wp.array(ptr=array.{pointer}, dtype=dtype, shape=array.shape, device="{device}")
"""

_BUILTINS = ("add", "sub", "div", "floordiv", "mod", "abs", "min", "max", "sqrt", "exp")
_SCALAR = (
    {op: f"wp.{op}({{0}})" for op in ("abs", "sqrt", "exp")}
    | {op: f"wp.{op}({{0}}, {{1}})" for op in ("min", "max")}
    | OPERATORS
    | {"select": "wp.where({2}, {0}, {1})", "cast": "{dtype}({0})"}
)


class WarpEmitter(Emitter):
    dtypes: ClassVar = {
        "f16": "wp.float16",
        "bf16": "wp.bfloat16",
        "f32": "wp.float32",
        "f64": "wp.float64",
        "i8": "wp.int8",
        "i16": "wp.int16",
        "i32": "wp.int32",
        "i64": "wp.int64",
    }
    spellings: ClassVar = {op: OPERATORS[op] for op in ("add", "sub", "mul", "neg")} | {
        "cast": "wp.tile_astype({0}, dtype={dtype})",
        "transpose": "wp.tile_transpose({0})",
        "broadcast": "wp.tile_broadcast({0}, shape={shape})",
        "extract": "{0}[{index}]",
        "sum": "wp.tile_sum({0}, axis={axis})",
        "amin": "wp.tile_reduce(wp.min, {0}, axis={axis})",
        "amax": "wp.tile_reduce(wp.max, {0}, axis={axis})",
    }

    def load(self, load: Load) -> str:
        tile = self.typing(load).dims
        storage = ', storage="shared"' if load.shared else ""
        offset = self._offset(load.index, tile)
        return f"wp.tile_load({load.array}, shape={as_tuple(tile)}, offset={offset}{storage})"

    def store(self, store: Store) -> None:
        tile, value = self.typing(store.value).dims, self.expr(store.value)
        if tile:
            offset = self._offset(store.index, tile)
            self.line(f"wp.tile_store({store.array}, {value}, offset={offset})")
        else:
            self.line(f"{store.array}[{self.expr(store.index[0])}] = {value}")

    def _offset(self, index: tuple[Expr, ...], tile: Shape) -> str:
        return as_tuple(
            0 if at == Const(0) else f"{self.expr(at)} * {dim}"
            for at, dim in zip(index, tile, strict=True)
        )

    def update(self, update: Update) -> None:
        name, call = update.name, update.value
        tile, operand = self.typing(name), call.args[1]
        if call.op == "insert":
            value, *index = map(self.expr, call.args[1:])
            self.line(f"{name}[{', '.join(index)}] = {value}")
        elif call.op == "mma":
            self.line(f"wp.tile_matmul({self.expr(operand)}, {self.expr(call.args[2])}, {name})")
        elif tile.rank and call.op == "mul":
            # `*=` on a tile rebinds the name and leaves the storage alone.
            self.line(f"wp.tile_assign({name}, {self.expr(call)})")
        elif self.typing(operand) != tile:
            filled = self.expr(Call("full", (operand,), shape=tile.dims))
            self.line(f"{name} {INFIX[call.op]}= {filled}")
        else:
            super().update(update)

    def call(self, call: Call) -> str:
        op, first, result = call.op, self.typing(call.args[0]), self.typing(call)
        if op == "subtile":
            tile, offset = self.expr(call.args[0]), self._offset(call.args[1:], result.dims)
            return f"wp.tile_view({tile}, offset={offset}, shape={as_tuple(result.dims)})"
        operands = [self.expr(arg) for arg in call.args]
        if op == "full":
            return self.spell("wp.tile_full({shape}, {0}, dtype={dtype})", call, operands)
        if op == "mma":
            return self._mma(call, *operands)
        if not first.rank:
            return self.spell(_SCALAR[op], call, operands)
        if call.axis is not None and not result.rank:
            return f"wp.tile_{op.removeprefix('a')}({operands[0]})[0]"
        mixed = op in ("add", "sub") and self.typing(call.args[1]) != first
        if op in self.spellings and not mixed:
            return self.spell(self.spellings[op], call, operands)
        return self._map(op, operands)

    def _map(self, op: str, operands: list[str]) -> str:
        if op == "select":
            self.need(_SELECT)
            operands = [operands[2], *operands[:2]]
        elif op not in _BUILTINS:
            self.need(_COMPARE.format(op=op, symbol=INFIX[op]))
        function = f"wp.{op}" if op in _BUILTINS else op
        return f"wp.tile_map({function}, {', '.join(operands)})"

    def _mma(self, call: Call, accumulator: str, a: str, b: str) -> str:
        result = self.typing(call)
        if self.typing(call.args[1]).dtype == result.dtype:
            return f"({accumulator} + wp.tile_matmul({a}, {b}))"
        # Only the accumulating form has a result of another dtype than its factors.
        product = self.temporary(self.spell("wp.tile_zeros({shape}, dtype={dtype})", call, []))
        self.line(f"wp.tile_matmul({a}, {b}, {product})")
        return f"({accumulator} + {product})"

    def parameter(self, array: Array) -> str:
        kind = "array" if len(array.tiles) == 1 else f"array{len(array.tiles)}d"
        return f"{array.name}: wp.{kind}(dtype={self.dtypes[array.dtype]})"

    def launcher(self, mode: Mode) -> str:
        pointer, device = ("data.ptr", "cuda") if mode is Mode.GPU else ("ctypes.data", "cpu")
        self.need(_WRAP.format(pointer=pointer, device=device))
        arrays = [f"wrap({a.name}, {self.dtypes[a.dtype]})" for a in self.program.arrays]
        return (
            f"def launch({', '.join(self.arguments)}):\n"
            f"    inputs = [{', '.join([*arrays, *self.program.params])}]\n"
            "    wp.launch_tiled("
            f'kernel, dim=[BLOCKS], inputs=inputs, block_dim=THREADS, device="{device}")'
            + ("\n    wp.synchronize()" if mode is Mode.GPU else "")
        )


def emit(program: Program, platform: Platform) -> Source:
    mode, arch = platform.mode, platform.arch
    emitter = WarpEmitter(program)
    parameters = [*map(emitter.parameter, program.arrays), *(f"{n}: int" for n in program.params)]
    kernel = f"@wp.kernel\ndef kernel({', '.join(parameters)}):\n{emitter.body('wp.tid()')}"
    imports = {"import warp as wp"}
    if emitter.helpers:
        imports.add("from typing import Any")
    preamble = [
        emitter.constants(BLOCKS=program.blocks, THREADS=program.threads),
        f'wp.set_module_options({{{_OPTIONS}, "block_dim": THREADS}})',
    ]
    if mode is Mode.CPU:
        preamble.append("wp.config.enable_cpu_blocks = True")
    if mode is Mode.COMPILE:
        imports.add("import tempfile")
        number = int(str(arch).removeprefix("sm_"))
        entry = (
            "def build():\n"
            "    with tempfile.TemporaryDirectory() as folder:\n"
            "        wp.compile_aot_module("
            f"kernel.module, arch={number}, module_dir=folder, use_ptx=False)"
        )
    else:
        entry = emitter.launcher(mode)
    return Source(frozenset(imports), emitter.module("\n".join(preamble), kernel, entry))
