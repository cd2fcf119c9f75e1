"""Spells a program in cuTile, where tiles are immutable values."""

from typing import ClassVar

from fuzzer.backends.backend import Mode, Platform, Source
from fuzzer.backends.emitter import OPERATORS, Emitter, as_tuple
from strategies.ir.nodes import Array, Call, Load, Program, Store

_AS_BFLOAT16 = """
def as_bfloat16(bits):
    interface = {**bits.__cuda_array_interface__, "typestr": "<V2"}
    return types.SimpleNamespace(__cuda_array_interface__=interface)
"""

_CONSTRAINT = '''
def contiguous(dtype, *shape):
    """The promises that ct.launch infers for a contiguous array."""
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    per_16_bytes = 128 // dtype.bitwidth
    return cc.ArrayConstraint(
        dtype, len(shape), index_dtype=ct.int32, base_addr_divisible_by=16,
        stride_lower_bound_incl=0, alias_groups=(), may_alias_internally=False,
        stride_constant=[1 if n == 1 else None for n in strides],
        stride_divisible_by=[1 if n % per_16_bytes else per_16_bytes for n in strides],
        shape_divisible_by=[1 if n % 16 else 16 for n in shape],
    )
'''


class CuTileEmitter(Emitter):
    unrolled_range = "ct.static_iter(range({}))"
    dtypes: ClassVar = {
        "f16": "ct.float16",
        "bf16": "ct.bfloat16",
        "tf32": "ct.tfloat32",
        "f32": "ct.float32",
        "f64": "ct.float64",
        "i8": "ct.int8",
        "i16": "ct.int16",
        "i32": "ct.int32",
        "i64": "ct.int64",
    }
    spellings: ClassVar = OPERATORS | {
        "abs": "ct.abs({0})",
        "min": "ct.minimum({0}, {1})",
        "max": "ct.maximum({0}, {1})",
        "sqrt": "ct.sqrt({0})",
        "exp": "ct.exp({0})",
        "select": "ct.where({2}, {0}, {1})",
        "cast": "ct.astype({0}, {dtype})",
        "full": "ct.full({shape}, {0}, {dtype})",
        "transpose": "ct.transpose({0})",
        "broadcast": "ct.broadcast_to({0}, {shape})",
        "subtile": "ct.extract({0}, {index}, {shape})",
        "sum": "ct.sum({0}, axis={axis})",
        "amin": "ct.min({0}, axis={axis})",
        "amax": "ct.max({0}, axis={axis})",
        "mma": "ct.mma({1}, {2}, {0})",
    }

    def load(self, load: Load) -> str:
        array = self.typing.arrays[load.array]
        padding = ", padding_mode=ct.PaddingMode.ZERO" if self.program.is_ragged(array) else ""
        return f"ct.load({load.array}, {self.index(load.index)}, {as_tuple(array.tile)}{padding})"

    def store(self, store: Store) -> None:
        self.line(f"ct.store({store.array}, {self.index(store.index)}, {self.typed(store.value)})")

    def call(self, call: Call) -> str:
        tile = self.typing(call.args[0])
        if call.op == "extract":
            unit = as_tuple([1] * tile.rank)
            return self.spell(
                f"ct.extract({{0}}, {{index}}, {unit}).item()", call, [*map(self.expr, call.args)]
            )
        if call.op == "insert":
            name, value, *index = map(self.expr, call.args)
            axes = [f"ct.arange({dim}, dtype=ct.int32)" for dim in tile.dims]
            if tile.rank == 2:
                axes = [f"{axes[0]}[:, None]", f"{axes[1]}[None, :]"]
            mask = " & ".join(f"({axis} == {at})" for axis, at in zip(axes, index, strict=True))
            return f"ct.where({mask}, {value}, {name})"
        return super().call(call)

    def launcher(self) -> str:
        passed = [self._passed(array) for array in self.program.arrays]
        arguments = as_tuple([*passed, *self.program.params])
        return (
            f"def launch({', '.join(self.arguments)}):\n"
            f"    ct.launch(cp.cuda.get_current_stream(), (BLOCKS,), kernel, {arguments})"
        )

    def _passed(self, array: Array) -> str:
        if array.dtype != "bf16":
            return array.name
        self.need(_AS_BFLOAT16)
        return f"as_bfloat16({array.name})"

    def builder(self, arch: str | None) -> str:
        self.need(_CONSTRAINT)
        parameters = [
            f"contiguous{as_tuple([self.dtypes[a.dtype], *self.program.extents(a)])}"
            for a in self.program.arrays
        ] + ["cc.ScalarConstraint(ct.int32)" for _ in self.program.params]
        return (
            "def build():\n"
            f"    parameters = [{', '.join(parameters)}]\n"
            "    signature = cc.KernelSignature("
            'parameters, cc.CallingConvention.cutile_python_v1(), symbol="kernel")\n'
            "    cc.export_kernel("
            f'kernel, [signature], io.BytesIO(), gpu_code="{arch}", output_format="cubin")'
        )


def emit(program: Program, platform: Platform) -> Source:
    mode, arch = platform.mode, platform.arch
    emitter = CuTileEmitter(program)
    parameters = [a.name for a in program.arrays] + [f"{name}: int" for name in program.params]
    kernel = f"@ct.kernel\ndef kernel({', '.join(parameters)}):\n{emitter.body('ct.bid(0)')}"
    imports = {"import cuda.tile as ct"}
    if mode is Mode.COMPILE:
        imports |= {"import io", "import math", "import cuda.tile.compilation as cc"}
        entry, constants = emitter.builder(arch), emitter.constants()
    else:
        imports.add("import cupy as cp")
        if any(array.dtype == "bf16" for array in program.arrays):
            imports.add("import types")
        entry, constants = emitter.launcher(), emitter.constants(BLOCKS=program.blocks)
    return Source(frozenset(imports), emitter.module(constants, kernel, entry))
