"""Holds the bounds of drawn real programs to a kernel that rounds as badly as a GPU may."""

import numpy as np
import pytest

from fuzzer.search.scope import Scope
from oracles.checks import first_mismatch
from oracles.tile import reference
from oracles.tile.bounds import Value
from strategies.tile.ir.nodes import Call, Const
from strategies.tile.ir.ops import OPS
from strategies.tile.ir.table.domains import WHOLE_DOMAINS
from strategies.tile.ir.typecheck import Typing

FUNCTION_ULPS = 2  # what CUDA documents for most


def truncated(values, dtype):
    """The values rounded towards zero, with subnormals flushed."""
    significand, exponent = np.frexp(values)
    cut = np.ldexp(np.trunc(significand * 2**dtype.precision), exponent - dtype.precision)
    return np.where(abs(cut) < dtype.smallest, 0, cut)


class RoughKernel(reference._Interpreter):
    """Truncates after each op and each term of a sum. A math function is off by ulps besides."""

    def _evaluate(self, expr):
        dtype = self._typing(expr).element
        if isinstance(expr, Const) and dtype.is_float:
            return Value(truncated(np.float64(expr.value), dtype), None)
        if not isinstance(expr, Call):
            return super()._evaluate(expr)
        op, site = OPS[expr.op], self._typing.site(expr)
        operands = [self._evaluate(arg).data for arg in expr.args]
        data = np.asarray(op.meaning(site, *operands))
        if not dtype.is_float:
            return Value(data)
        if op.name == "mma":
            data, a, b = operands
            for k in reversed(range(a.shape[-1])):
                data = truncated(data + a[..., k, None] * b[..., None, k, :], dtype)
        elif op.name == "sum" and expr.axis is not None:
            total = 0
            for term in np.moveaxis(operands[0], expr.axis, 0):
                total = truncated(total + term, dtype)
            data = np.reshape(total, data.shape)
        elif op.name in WHOLE_DOMAINS:
            data = data * (
                1 + self.random.choice([-1, 1], data.shape) * (FUNCTION_ULPS - 1) * dtype.ulp
            )
        return Value(truncated(data, dtype), None)


def first_miss(program):
    for launch, expectation in zip(program.launches, reference.expect(program), strict=True):
        kernel = RoughKernel(Typing(program), launch)
        kernel.random = np.random.RandomState(0)
        with np.errstate(all="ignore"):
            if mismatch := first_mismatch(expectation.checks, kernel.run().after):
                return mismatch
    return None


@pytest.mark.parametrize("index", range(6))
def test_the_bounds_admit_truncation_and_flushes(tiles, index):
    scope = Scope((("tile",), ("real-data",)), frozenset({"long-kernel", "long-loop"}))
    assert first_miss(scope.draw(tiles("cute").platform, 0, index).case) is None
