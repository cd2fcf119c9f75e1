"""The arrays of a GEMM configuration, and what they must hold after each launch."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fuzzer.backends.cute.gemm.case import GemmCase
from fuzzer.backends.cute.gemm.exactness import peaks
from oracles.checks import Expectation
from oracles.data import GUARD, initial_memory
from strategies.dtypes import DTYPES
from strategies.interface import ArraySpec, Data, Interface, Launch

# A case that is only compiled may have these, which no array can hold.
_STAND_INS = {"tf32": "f32", "e2m1": "u8"}


def interface(case: GemmCase) -> Interface:
    """The case's arrays and its one parameter, which is the number of K tiles to sum.

    Batches are stacked along the rows.
    """

    def array(name: str, matrix: str, data: Data | None = None) -> ArraySpec:
        dtype, rows, columns = case.matrices[matrix]
        shape = (case.batches or 1) * rows, columns
        return ArraySpec(name, _STAND_INS.get(dtype, dtype), shape, data)

    peak_a, peak_b = peaks(case) if case.unit == "wgmma" else (1, 1)
    trips = sorted({case.k_tiles, (case.k_tiles + 1) // 2, 1}, reverse=True)
    launches = [Launch(at, (count,)) for at, count in enumerate(trips)]
    return Interface(
        inputs=(array("a0", "a", Data(peak_a)), array("a1", "b", Data(peak_b, pattern=1))),
        outputs=(array("out0", "out"),),
        params=("n0",) if case.has_trip_count else (),
        launches=tuple(launches) if case.has_trip_count else (Launch(0, ()),),
    )


def expect(case: GemmCase) -> list[Expectation]:
    arguments = interface(case)
    expectations = []
    for launch in arguments.launches:
        before = initial_memory(arguments, launch)
        a, b = (before[array.name][GUARD:-GUARD] for array in arguments.inputs)
        out = before["out0"].copy()
        out[GUARD:-GUARD] = _product(case, a, b, *launch.scalars or (case.k_tiles,))
        bounds = {"out0": np.zeros(out.shape)}
        expectations.append(Expectation(before, before | {"out0": out}, bounds))
    return expectations


def _product(case: GemmCase, a: NDArray[Any], b: NDArray[Any], trips: int) -> NDArray[Any]:
    def batches(matrix: NDArray[Any], major: str) -> NDArray[np.float64]:
        stack = matrix.reshape(case.batches or 1, -1, matrix.shape[1]).astype(np.float64)
        return (stack if major == "k" else stack.mT)[..., : trips * case.tile[2]]

    exact = batches(a, case.a_major) @ batches(b, case.b_major).mT
    # The sum is exact, so the one rounding to the output's dtype has one right answer.
    rounded = exact.astype(DTYPES[case.output].numpy).astype(np.float64)
    rounded *= 1 + (case.epilogue == "tma-reduce")
    return np.concatenate(rounded if case.out_major == "n" else rounded.mT)
