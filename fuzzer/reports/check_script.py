"""The part of a repro that tests one case: its kernel, its data and a NumPy reference."""

import math
import textwrap
from typing import TypeVar

from fuzzer.backends.family import Family
from fuzzer.backends.platform import Mode
from fuzzer.backends.python_text import as_tuple
from fuzzer.backends.source import Source
from oracles.checks import Expectation
from oracles.data import GUARD, poison
from oracles.tolerance import tolerance
from strategies.dtypes import DTYPES
from strategies.interface import ArraySpec, Data, Interface

C = TypeVar("C")

WRONG_RESULT = "wrong result"  # the last line of a repro that saw one

_GUARDED = f"""
def guarded(x, poison):
    return np.pad(x, [({GUARD}, {GUARD})] + [(0, 0)] * (x.ndim - 1), constant_values=poison)
"""
_DATA = """
def data(shape, peak, *seed):
    random = np.random.RandomState(seed)
    return random.randint(1, peak + 1, shape) * random.choice([-1, 1], shape)
"""
_SPECIAL_DATA = """
def special_data(shape, peak, specials, *seed):
    random = np.random.RandomState(seed)
    values = random.randint(1, peak + 1, shape) * random.choice([-1, 1], shape)
    specials = random.choice([np.inf, -np.inf, np.nan][:specials], shape)
    return np.where(random.rand(*shape) < 1 / (1 + max(shape)), specials, values)
"""
_REAL_DATA = """
def real_data(shape, peak, bits, least, *seed):
    values = np.random.RandomState(seed).uniform(-1, 1, shape) * peak
    significand, exponent = np.frexp(np.where(abs(values) < least, least, values))
    return np.ldexp(np.trunc(significand * 2**bits), exponent - bits)
"""
_FACTOR = """
def factor(size, *seed):
    random, signs = np.random.RandomState(seed), np.eye(size)
    for row in range(1, size):
        signs[row, random.randint(row)] = random.choice([-1, 1])
    return signs * random.choice([1, 2], size)
"""
_BFLOAT16 = """
def to_bfloat16(values):
    return (values.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)

def from_bfloat16(bits):
    return (bits.astype(np.uint32) << 16).view(np.float32)
"""
_FLOAT8 = """
def from_float8(bits, mantissa):
    exponent, fraction = (bits & 127).astype(int) >> mantissa, bits % 2**mantissa / 2**mantissa
    value = (fraction + (exponent > 0)) * 2.0 ** (np.maximum(exponent, 1) + 1 - 2 ** (6 - mantissa))
    return np.where(bits & 127 == 127, np.nan, np.where(bits > 127, -value, value))

def to_float8(values, mantissa):
    codes = {x: n for n, x in enumerate(from_float8(np.arange(256), mantissa))}
    return np.vectorize(lambda x: codes.get(x, 127))(values).astype(np.uint8)
"""
# For the dtypes that NumPy lacks: the helper, and the rest of a call of its `to_` or `from_`.
_CODECS = {
    "bf16": (_BFLOAT16, "bfloat16({})"),
    "e4m3": (_FLOAT8, "float8({}, 3)"),
    "e5m2": (_FLOAT8, "float8({}, 2)"),
}
_VERIFY = f"""
def verify(name, expected, actual, bound=0):
    wrong = ~np.isclose(actual, expected, rtol=0, atol=bound, equal_nan=True)
    wrong |= (actual != expected) & (actual.dtype.kind != "f")
    if wrong.any():
        print(name, "at", (np.argwhere(wrong) - [{GUARD}, 0, 0][: wrong.ndim])[:8].tolist())
        print("expected", expected[wrong][:8], "\\nactual  ", actual[wrong][:8])
        sys.exit("{WRONG_RESULT}")
"""


def write_check(family: Family[C], case: C, launches: int) -> Source:
    """The kernel and a `main()` that builds it, or launches it that often and checks its values."""
    source, mode = family.emit(case), family.platform.mode
    if mode is Mode.COMPILE:
        imports, parts = set(), []
        main = [f'print("expected: it compiles for {family.platform.arch}", flush=True)', "build()"]
        main.append('print("actual: it does")')
    else:
        imports = {"import sys", "import numpy as np", *["import cupy as cp"] * mode.on_gpu}
        interface = family.interface(case)
        parts = [family.reference(case), *_helpers(interface)]
        main = _checks(interface, family.expect(case), mode, launches)
        main.append('print("every value is as expected")')
    parts.append("def main():\n" + textwrap.indent("\n".join(main), "    "))
    body = "\n\n".join(part.strip() for part in (source.body, *parts))
    return Source(source.imports | imports, body)


def _helpers(interface: Interface) -> list[str]:
    helpers = [_GUARDED]
    helpers += dict.fromkeys(_maker(array.data) for array in interface.arrays if array.data)
    helpers += dict.fromkeys(_CODECS[a.dtype][0] for a in interface.arrays if a.dtype in _CODECS)
    return [*helpers, _VERIFY]


def _maker(data: Data) -> str:
    if data.real:
        return _REAL_DATA
    return _FACTOR if data.structure else _SPECIAL_DATA if data.special else _DATA


def _checks(
    interface: Interface, expectations: list[Expectation], mode: Mode, count: int
) -> list[str]:
    names = [array.name for array in interface.arrays]
    launches = [(x.pattern, *x.scalars) if x.scalars else x.pattern for x in interface.launches]
    repeats = f" * {count // len(launches)}" if count > len(launches) else ""

    def arguments(arrays: str) -> str:
        return ", ".join([f"*(x[{GUARD}:-{GUARD}] for x in {arrays})", *interface.params])

    buffers = ", ".join(_narrowed(array, mode) for array in interface.arrays)
    lines = [f"{array.name} = {_initial(array)}" for array in interface.arrays]
    lines += [
        f"actual = [{buffers}]",
        f"launch({arguments('actual')})",
        f"reference({arguments(as_tuple(names))})",
    ]
    for at, array in enumerate(interface.arrays):
        actual = f"actual[{at}]" + ".get()" * mode.on_gpu
        if array.dtype in _CODECS:
            actual = f"from_{_CODECS[array.dtype][1].format(actual)}"
        if bound := _bound(array.name, expectations):
            # `verify` holds integers to equality, but one that is cast from a float may tip.
            actual += " * 1.0" * (not DTYPES[array.dtype].is_float) + f", bound={bound}"
        lines.append(f'verify("{array.name}", {array.name}, {actual})')
    header = f"for {', '.join(['seed', *interface.params])} in {launches}{repeats}:"
    return [header, *(f"    {line}" for line in lines)]


def _bound(name: str, expectations: list[Expectation]) -> str:
    absolute, relative = tolerance(expectations, name)
    parts = (
        (absolute, f"{absolute}"),
        (relative, f"{relative} * np.nan_to_num(abs({name}), posinf=0)"),
    )
    return " + ".join(code for part, code in parts if part)


def _initial(array: ArraySpec) -> str:
    is_float, shape = DTYPES[array.dtype].is_float, array.shape
    fill = "np.nan" if is_float else poison(array.dtype)
    if not (data := array.data):
        return f"guarded(np.full({shape}, {fill}), {fill})"
    if data.real:
        dtype = DTYPES[array.dtype]
        recipe = (
            f"{data.peak / 2**data.fraction}, {dtype.precision}, 2**{math.log2(dtype.smallest):.0f}"
        )
        return f"guarded(real_data({shape}, {recipe}, {data.pattern}, seed), {fill})"
    values = f"data({shape}, {data.peak}, {data.pattern}, seed)"
    if data.special:
        values = f"special_data({shape}, {data.peak}, {data.special + 1}, {data.pattern}, seed)"
    if data.structure:
        values = f"factor({shape[0]}, {data.pattern}, seed)"
        values += f" @ {values}.T" * (data.structure == "definite")
    elif is_float:
        values += f" / {2.0**data.fraction}"
    elif array.dtype == "bool":
        values = f"({values} > 0) * 1"
    elif DTYPES[array.dtype].is_unsigned:
        values = f"abs({values})"
    return f"guarded({values}, {fill})"


def _narrowed(array: ArraySpec, mode: Mode) -> str:
    if array.dtype in _CODECS:
        code = f"to_{_CODECS[array.dtype][1].format(array.name)}"
    else:
        code = f"{array.name}.astype(np.{DTYPES[array.dtype].numpy_name})"
    return f"cp.asarray({code})" if mode.on_gpu else code
