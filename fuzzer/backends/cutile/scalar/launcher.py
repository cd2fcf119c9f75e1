"""The host code around a scalar program: a launch on the GPU, or an export."""

from collections.abc import Iterator

from fuzzer.backends.cutile.scalar.emitter import CutileScalarEmitter, by_dtype
from fuzzer.backends.cutile.scalar.spellings import DTYPES
from fuzzer.backends.platform import Mode
from fuzzer.backends.python_text import as_tuple
from fuzzer.backends.scalar.emitter import Launched
from fuzzer.backends.scalar.statements import indented
from strategies.scalar.nodes import RUN_TIME, Const

_EXPORT = """
def array(dtype):
    return cc.ArrayConstraint(
        dtype, 2, index_dtype=ct.int32, stride_lower_bound_incl=0, alias_groups=(),
        may_alias_internally=False,
    )

def export(kernel, *parameters):
    convention = cc.CallingConvention.cutile_python_v{version}()
    signature = cc.KernelSignature(list(parameters), convention, symbol="kernel")
    cc.export_kernel(kernel, [signature], io.BytesIO(), gpu_code="{arch}", output_format="cubin")
"""


def host(emitter: CutileScalarEmitter, kernels: list[Launched]) -> Iterator[str]:
    if emitter.platform.mode is Mode.COMPILE:
        version = max(3 if k.form == "recorded" else 1 + bool(k.bundle) for k in kernels)
        yield _EXPORT.format(arch=emitter.platform.arch, version=version)
        header, lines = "def build():", [_export(emitter, kernel) for kernel in kernels]
    else:
        header = f"def launch({emitter.launch_parameters}):"
        lines = [_launch(emitter, kernel) for kernel in kernels]
    yield "\n".join([header, *indented(lines)])


def _numbers(emitter: CutileScalarEmitter, kernel: Launched) -> list[tuple[Const, str]]:
    constants = (value for value in kernel.values if isinstance(value, Const))
    return [(const, emitter.number(Const(const.value, const.dtype))) for const in constants]


def _launch(emitter: CutileScalarEmitter, kernel: Launched) -> str:
    args = [array.name for array in kernel.arrays]
    if kernel.form == "listed":
        args = [f"[{', '.join(x.name for x in own)}]" for own in by_dtype(kernel.arrays)]
    if kernel.bundle:
        args = [f"{kernel.bundle if kernel.form == 'recorded' else ''}{as_tuple(args)}"]
    args += [RUN_TIME] * kernel.has_run_time
    args += (text for _, text in _numbers(emitter, kernel))
    return f"ct.launch(cp.cuda.get_current_stream(), (THREADS,), {kernel.name}, {as_tuple(args)})"


def _export(emitter: CutileScalarEmitter, kernel: Launched) -> str:
    parameters = [f"array({DTYPES[array.element.dtype]})" for array in kernel.arrays]
    if kernel.form == "listed":
        template = "cc.ListConstraint({}, alias_groups=(), elements_may_alias=False)"
        parameters = list(map(template.format, dict.fromkeys(parameters)))
    if kernel.form == "recorded":
        parameters = [f"cc.DataclassConstraint({kernel.bundle}, {as_tuple(parameters)})"]
    elif kernel.bundle:
        parameters = [f"cc.TupleConstraint({as_tuple(parameters)})"]
    parameters += ["cc.ScalarConstraint(ct.int32)"] * kernel.has_run_time
    parameters += (
        f"cc.ConstantConstraint({text})"
        if const.form
        else f"cc.ScalarConstraint({DTYPES[const.dtype]})"
        for const, text in _numbers(emitter, kernel)
    )
    return f"export({', '.join([kernel.name, *parameters])})"
