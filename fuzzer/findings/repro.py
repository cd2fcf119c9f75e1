"""Writes `repro.py`: the very kernel text that was run, with its data and a NumPy reference."""

import json

import numpy as np

from fuzzer.backends.backend import Backend, Mode, Source
from fuzzer.backends.emitter import as_tuple
from fuzzer.execution.worker import TIME_LIMIT_S
from fuzzer.findings.numpy_emitter import emit_reference
from fuzzer.verdicts import Kind
from oracles.data import GUARD, poison
from oracles.reference import expect
from strategies.ir.dtypes import DTYPES
from strategies.ir.nodes import Array, Program

WRONG_RESULT = "wrong result"  # the last line of a repro that saw one
HANG_LIMIT_S = int(3 * TIME_LIMIT_S)  # so that a busy machine is not taken for a hang
_GPU_REPEATS = 200

_GUARDED = f"""
def guarded(values, poison):
    return np.pad(values, [({GUARD}, {GUARD}), (0, 0)][: values.ndim], constant_values=poison)
"""
_DATA = """
def data(shape, peak, *seed):
    random = np.random.RandomState(seed)
    return random.randint(1, peak + 1, shape) * random.choice([-1, 1], shape)
"""
_BFLOAT16 = """
def to_bfloat16(values):
    return (values.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)

def from_bfloat16(bits):
    return (bits.astype(np.uint32) << 16).view(np.float32)
"""
_VERIFY = f"""
def verify(name, expected, actual, bound=0):
    wrong = ~((abs(actual - expected) <= bound) | (np.isnan(actual) & np.isnan(expected)))
    if wrong.any():
        print(name, "at", (np.argwhere(wrong) - [{GUARD}, 0][: wrong.ndim])[:8].tolist())
        print("expected", expected[wrong][:8], "\\nactual  ", actual[wrong][:8])
        sys.exit("{WRONG_RESULT}")
"""


def write_repro(
    backend: Backend, mode: Mode, arch: str | None, program: Program, kind: Kind
) -> str:
    source = backend.emit(program, mode, arch)
    imports = {"import importlib.metadata"}
    names = json.dumps([backend.distribution, *backend.companions])
    main = [
        "installed = {d.name: d.version for d in importlib.metadata.distributions()}",
        f'print(*(f"{{n}} {{installed[n]}}" for n in {names} if n in installed), flush=True)',
    ]
    if kind is not Kind.WRONG_RESULT:
        imports.add("import faulthandler")
        main.append("faulthandler.enable()")
    if kind is Kind.HANG:
        main.append(f"faulthandler.dump_traceback_later({HANG_LIMIT_S}, exit=True)")
    if mode is Mode.COMPILE:
        parts = []
        main += [f'print("expected: it compiles for {arch}", flush=True)', "build()"]
        main.append('print("actual: it does")')
    else:
        imports |= {"import sys", "import numpy as np"}
        if mode is Mode.GPU:
            imports.add("import cupy as cp")
        parts = [emit_reference(program), *_helpers(program)]
        main += [*_checks(program, mode), 'print("every value is as expected")']
    parts.append('if __name__ == "__main__":\n' + "\n".join(f"    {line}" for line in main))
    body = "\n\n".join(part.strip() for part in (source.body, *parts))
    title = f"{backend.title}, {mode} mode: {kind.replace('-', ' ')}. Exits 0 once that is fixed."
    return f'"""{title}"""\n\n{Source(source.imports | imports, body).text}\n'


def _helpers(program: Program) -> list[str]:
    helpers = [_GUARDED]
    if program.inputs:
        helpers.append(_DATA)
    if any(array.dtype == "bf16" for array in program.arrays):
        helpers.append(_BFLOAT16)
    return [*helpers, _VERIFY]


def _checks(program: Program, mode: Mode) -> list[str]:
    names = [array.name for array in program.arrays]
    launches = [(x.pattern, *x.scalars) if x.scalars else x.pattern for x in program.launches]
    repeats = f" * {_GPU_REPEATS // len(launches)}" if mode is Mode.GPU else ""

    def arguments(arrays: str) -> str:
        return ", ".join([f"*(x[{GUARD}:-{GUARD}] for x in {arrays})", *program.params])

    buffers = ", ".join(_narrowed(array, mode) for array in program.arrays)
    lines = [f"{array.name} = {_initial(program, array)}" for array in program.arrays]
    lines += [
        f"actual = [{buffers}]",
        f"launch({arguments('actual')})",
        f"reference({arguments(as_tuple(names))})",
    ]
    expectations = expect(program)
    for at, array in enumerate(program.arrays):
        actual = f"actual[{at}]" + ".get()" * (mode is Mode.GPU)
        if array.dtype == "bf16":
            actual = f"from_bfloat16({actual})"
        # The largest bound serves for the whole array, so a repro is never stricter than we are.
        bound = max(float(np.max(e.bounds.get(array.name, 0))) for e in expectations)
        tolerance = f", bound={bound!r}" if bound else ""
        lines.append(f'verify("{array.name}", {array.name}, {actual}{tolerance})')
    header = f"for {', '.join(['seed', *program.params])} in {launches}{repeats}:"
    return [header, *(f"    {line}" for line in lines)]


def _initial(program: Program, array: Array) -> str:
    is_float, shape = DTYPES[array.dtype].is_float, program.extents(array)
    fill = "np.nan" if is_float else poison(array.dtype)
    if array in program.outputs:
        return f"guarded(np.full({shape}, {fill}), {fill})"
    scale = f" / {2.0**array.fraction}" if is_float else ""
    return f"guarded(data({shape}, {array.peak}, {array.pattern}, seed){scale}, {fill})"


def _narrowed(array: Array, mode: Mode) -> str:
    if array.dtype == "bf16":
        code = f"to_bfloat16({array.name})"
    else:
        code = f"{array.name}.astype(np.{DTYPES[array.dtype].numpy.name})"
    return f"cp.asarray({code})" if mode is Mode.GPU else code
