import numpy as np
import pytest

from oracles.checks import first_mismatch
from oracles.data import GUARD
from oracles.tile.reference import expect
from strategies.tile.ir.nodes import Const, Load, Store

ORIGIN = (Const(0), Const(0))
COPY = Store("out0", ORIGIN, Load("a0", ORIGIN))


@pytest.mark.parametrize("dtype", ["f32", "i8"])
@pytest.mark.parametrize(
    ("array", "row", "zone"),
    [
        ("out0", 1, "output"),
        ("a0", 0, "input"),
        ("out0", 2, "guard zone"),
        ("a0", -1, "guard zone"),
    ],
)
def test_one_changed_element_is_found(program, dtype, array, row, zone):
    (expectation,) = expect(program(COPY, dtype=dtype))
    memory = {name: values.copy() for name, values in expectation.after.items()}
    assert first_mismatch(expectation.checks, memory) is None
    memory[array][GUARD + row, 1] = 0
    mismatch = first_mismatch(expectation.checks, memory)
    assert (mismatch.array, mismatch.zone, mismatch.index) == (array, zone, (row, 1))


@pytest.mark.parametrize("dtype", ["f32", "i8"])
def test_an_output_that_was_never_written_is_wrong(program, dtype):
    (expectation,) = expect(program(COPY, dtype=dtype))
    assert first_mismatch(expectation.checks, expectation.before).count == 4


def test_exact_values_get_no_tolerance(program):
    (expectation,) = expect(program(COPY, dtype="f64"))
    nudged = np.nextafter(expectation.after["out0"], np.inf)
    assert first_mismatch(expectation.checks, expectation.after | {"out0": nudged}).count == 4
