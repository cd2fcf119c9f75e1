"""The host code around a cuTile kernel: a launch on the GPU, or an export for an architecture."""

from fuzzer.backends.emitter import Emitter
from fuzzer.backends.grids import grid_of
from fuzzer.backends.python_text import as_tuple, view_of_buffer
from strategies.dtypes import DTYPES
from strategies.tile.ir.nodes import Array

_AS_BFLOAT16 = """
def as_bfloat16(bits):
    interface = {**bits.__cuda_array_interface__, "typestr": "<V2"}
    return types.SimpleNamespace(__cuda_array_interface__=interface)
"""

_INFERRED = '''
def array(dtype, shape, strides, aligned=True):
    """The promises that ct.launch infers."""
    per_16_bytes = 128 // max(8, dtype.bitwidth)
    return cc.ArrayConstraint(
        dtype, len(shape), index_dtype={index}, base_addr_divisible_by=16 if aligned else 1,
        stride_lower_bound_incl=0, alias_groups=(), may_alias_internally=False,
        stride_constant=[1 if n == 1 else None for n in strides],
        stride_divisible_by=[1 if n % per_16_bytes else per_16_bytes for n in strides],
        shape_divisible_by=[1 if n % 16 else 16 for n in shape],
    )
'''

_UNPROMISED = """
def array(dtype, rank):
    return cc.ArrayConstraint(
        dtype, rank, index_dtype={index}, stride_lower_bound_incl=0, alias_groups=(),
        may_alias_internally=False,
    )
"""


def launcher(emitter: Emitter) -> str:
    def passed(array: Array) -> str:
        if array.dtype != "bf16":
            return view_of_buffer(array)
        emitter.need(_AS_BFLOAT16)
        return f"as_bfloat16({view_of_buffer(array)})"

    program = emitter.program
    arguments = as_tuple([*map(passed, program.arrays), *program.params])
    grid = "(1, BLOCKS)" if "grid-y" in program.options else "(BLOCKS,)"
    if len(grid_of(program)) > 1:
        grid = str(grid_of(program))
    return (
        f"def launch({', '.join(emitter.arguments)}):\n"
        f"    ct.launch(cp.cuda.get_current_stream(), {grid}, kernel, {arguments})"
    )


def builder(emitter: Emitter, arch: str | None) -> str:
    program = emitter.program
    promises = "no-promises" not in program.options
    index = "ct.int64" if "wide-indices" in program.options else "ct.int32"
    emitter.need((_INFERRED if promises else _UNPROMISED).format(index=index))

    def constraint(array: Array) -> str:
        element = DTYPES[array.dtype]
        dtype = emitter.dtypes["u8" if element.kind == "operand" else array.dtype]
        if not promises:
            return f"array({dtype}, {len(array.tiles)})"
        aligned = ", aligned=False" * bool(array.skip * element.bits % 128)
        return f"array({dtype}, {program.extents(array)}, {program.strides(array)}{aligned})"

    scalars = ["cc.ScalarConstraint(ct.int32)"] * len(program.params)
    return (
        "def build():\n"
        f"    parameters = [{', '.join([*map(constraint, program.arrays), *scalars])}]\n"
        "    signature = cc.KernelSignature("
        'parameters, cc.CallingConvention.cutile_python_v1(), symbol="kernel")\n'
        "    cc.export_kernel("
        f'kernel, [signature], io.BytesIO(), gpu_code="{arch}", output_format="cubin")'
    )
