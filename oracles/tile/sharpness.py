"""Whether a reference's bounds are tight enough for its case to be worth a compile."""

from collections.abc import Sequence

import numpy as np

from oracles.checks import Expectation

# A cast to bf16 alone may be off by 1/64. A wrong operand or trip moves a value by far more.
_LOOSEST = 1 / 12
_NEGLIGIBLE = 1e-6  # against the largest rounded element of an array


def is_sharp(expectations: Sequence[Expectation]) -> bool:
    """Whether in each launch most rounded elements of each output have a bound far below them.

    Negligible ones, such as the tail of a softmax, may be flushed and are left out.
    """
    for expectation in expectations:
        for name, bounds in expectation.bounds.items():
            sizes = abs(expectation.after[name])
            counted = (bounds > 0) & (sizes > _NEGLIGIBLE * sizes[bounds > 0].max(initial=0))
            if counted.any() and np.median(bounds[counted] / sizes[counted]) > _LOOSEST:
                return False
    return True
