"""What the probes of a layout case must read, and the memory around them."""

import math

import numpy as np

from fuzzer.backends.cute.layout.model import trace
from fuzzer.backends.cute.layout.modes import Indices, children, cosize, is_tuple, size
from fuzzer.backends.cute.layout.nodes import LayoutCase, Probe, run_time_values
from fuzzer.backends.cute.layout.queries import QUERIES
from fuzzer.backends.cute.layout.views import View
from oracles.checks import Expectation
from oracles.data import GUARD, initial_memory
from strategies.dtypes import DTYPES
from strategies.interface import ArraySpec, Data, Interface, Launch

_SAMPLES = 96
_CONSTANT_SAMPLES = 4  # each is a line of its own
_PAGE = 4096


def sampling(view: View) -> tuple[int, int]:
    """The count and the step of the indices that a probe reads.

    The indices `i * step % size` are all of them, or an even spread.
    """
    total = size(view.mode)
    if total <= _SAMPLES:
        return int(total), 1
    # A step near the golden section that shares no factor with the size varies every mode.
    return _SAMPLES, next(n for n in range(int(total * 0.618), total) if math.gcd(n, total) == 1)


def indices(view: View, probe: Probe) -> Indices:
    count, step = sampling(view)
    spread = np.arange(count, dtype=np.int64) * step % int(size(view.mode))
    if probe == "constant_index":
        return np.unique(spread[np.linspace(count // 3, count - 1, _CONSTANT_SAMPLES, dtype=int)])
    return spread


def reads_memory(view: View, probe: Probe) -> bool:
    return view.kind == "tensor" and probe not in ("size", "unused", *QUERIES)


def read_as(case: LayoutCase, view: View, probe: Probe) -> str:
    """The dtype of a probe's output. An element is widened, so that a lost sign or type shows."""
    if case.dtype == "i32" or not reads_memory(view, probe):
        return "i32"
    element = DTYPES[case.dtype]
    return "i64" if not element.is_float else "f32" if element.bits < 32 else "f64"


def _peak(dtype: str) -> int:
    """So many values make a read from the wrong place show, and they reach the highest bit."""
    element = DTYPES[dtype]
    if dtype == "i32":
        return 10**6
    return 2**element.precision if element.is_float else int(element.highest)


def readings(view: View, probe: Probe) -> Indices:
    """The values that a probe must give or, if it reads memory, their positions in it."""
    if probe in QUERIES:
        return np.array([int(answer) for _, answer in QUERIES[probe].answers(view.mode)])
    match probe:
        case "size":
            modes = children(view.mode) if is_tuple(view.mode) else ()
            return np.array([size(view.mode), *map(size, modes), *[len(modes)] * bool(modes)])
        case "unused":
            return np.array([0])
        case "cosize":
            return np.array([cosize(view.mode)])
        case "round_trip":
            return indices(view, probe)
    return view(indices(view, probe))


def interface(case: LayoutCase) -> Interface:
    """The case's arrays: one output for each probe, and the memory behind a tensor."""
    view = trace(case)[-1]
    inputs: tuple[ArraySpec, ...] = ()
    if view.kind == "tensor":
        reach = int(view(np.arange(size(view.mode))).max()) + 1
        length = min(reach, _PAGE) * -(-reach // _PAGE)
        inputs = (ArraySpec("a0", case.dtype, (length,), Data(peak=_peak(case.dtype))),)
    scalars = tuple(number.value for number in run_time_values(case))
    return Interface(
        inputs=inputs,
        outputs=tuple(
            ArraySpec(f"out{at}", read_as(case, view, probe), (len(readings(view, probe)),))
            for at, probe in enumerate(case.probes)
        ),
        params=tuple(f"n{at}" for at in range(len(scalars))),
        launches=(Launch(0, scalars),),
    )


def expect(case: LayoutCase) -> list[Expectation]:
    arguments, view = interface(case), trace(case)[-1]
    before = initial_memory(arguments, arguments.launches[0])
    after = {name: values.copy() for name, values in before.items()}
    for array, probe in zip(arguments.outputs, case.probes, strict=True):
        values = readings(view, probe)
        if reads_memory(view, probe):
            values = before["a0"][GUARD + values]
        after[array.name][GUARD:-GUARD] = values
    return [
        Expectation(
            before, after, {a.name: np.zeros(after[a.name].shape) for a in arguments.outputs}
        )
    ]
