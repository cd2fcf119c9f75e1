import ml_dtypes
import pytest

from strategies.dtypes import DTYPES


@pytest.mark.parametrize("name", ["bf16", "e4m3", "e5m2"])
def test_the_stated_limits_are_those_of_ml_dtypes(name):
    dtype = DTYPES[name]
    info = ml_dtypes.finfo(dtype.numpy)
    assert (dtype.bits, dtype.precision) == (info.bits, info.nmant + 1)
    assert (dtype.smallest, dtype.highest) == (float(info.tiny), min(float(info.max), 1e30))
    assert dtype.carrier == f"uint{info.bits}"
