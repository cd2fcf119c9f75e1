"""What the values that a kernel left say about the cause: its own access, rounding, or neither."""

import ast
import math
import re
from collections.abc import Iterable, Iterator

import numpy as np

from fuzzer.backends.kernel_files import callee, launched
from fuzzer.kernels.arguments import STORABLE, TURNS, Argument, Arguments
from fuzzer.kernels.builds import Arrays, Run
from fuzzer.loader.data import poison
from strategies.dtypes import DTYPES

# Words for floats narrower than the arrays may be, and their significand bits.
_NARROW = {r"float[468]|fp[468]": 2, r"bfloat16|bf16": 8, r"float16|half|tf(?:loat)?32|approx": 11}
_REDUCTION = re.compile(r"sum|prod|reduce|scan|dot")
_LEAST_SHARE = 1e-3  # of the largest value; fast math functions stay well below it
_MARGIN = 8  # over the error of the build that passes, and over the reference's own sensitivity


def own_access(run: Run, arguments: Arguments) -> str | None:
    """The access that a run shows and no kernel should make, in words."""
    if run.verdict.signature in ("wrong guard zone", "wrong input"):
        what = "outside an array" if "guard" in run.verdict.signature else "to an input"
        return f"it writes {what}"
    for array in arguments.arrays if run.left else ():
        if array.expected:
            first, second = (run.left[turn][0][array.name] for turn in TURNS)
            due = ~arguments.differ(array.after(0), array.after(1))
            missing = due & unwritten(run, array) & (array.values is None)
            if run.is_steady and (due & ~missing & arguments.differ(first, second)).any():
                return "it reads outside its arrays, or reads an output before writing it"
            if count := missing.sum():
                return f"it never writes {count} of the {first.size} elements of {array.name}"
    return None


def unwritten(run: Run, array: Argument) -> np.typing.NDArray[np.bool_]:
    values = ((run.left[turn][0][array.name], poison(array.element, turn)) for turn in TURNS)
    first, second = (np.isnan(x) if np.isnan(fill) else x == fill for x, fill in values)
    return np.asarray(first & second)


def has_new_nans(run: Run, other: Run) -> bool:
    """Whether a run has NaNs where the other has none, under the poison that is no NaN."""
    if not (run.left and other.left):
        return False
    ours, theirs = run.left[1][0], other.left[1][0]
    return any((np.isnan(ours[name]) & ~np.isnan(theirs[name])).any() for name in ours)


def rounding_share(arguments: Arguments, trees: Iterable[ast.Module]) -> float:
    """How much of the largest value rounding may change, on a generous count."""
    nodes = [node for tree in trees for node in launched(tree)]
    words = " ".join(str(getattr(x, key, "")) for x in nodes for key in ("attr", "id", "arg"))
    words += " ".join(str(node.value) for node in nodes if isinstance(node, ast.Constant))
    bits = [DTYPES[STORABLE[array.dtype]].precision for array in arguments.arrays]
    bits += (n for pattern, n in _NARROW.items() if re.search(pattern, words, re.IGNORECASE))
    if not any(bits):
        return 0.0
    length = max(max(array.shape) for array in arguments.arrays)
    # A reduction's order is the compiler's choice, and in the worst one a narrow sum stops growing.
    is_reduced = any(_REDUCTION.search(callee(node)) for node in nodes)
    roundings = max(16, length if is_reduced else 2 * math.sqrt(length))
    return max(_LEAST_SHARE, roundings * 2.0 ** -min(filter(None, bits)))


def _distance(one: np.typing.NDArray[np.generic], other: np.typing.NDArray[np.generic]) -> float:
    """The largest difference between finite elements. An overflow may be a matter of rounding."""
    with np.errstate(all="ignore"):
        gaps = abs(one.astype(float) - other.astype(float))
    return float(gaps[np.isfinite(gaps)].max(initial=0))


def _disagreements(
    ours: Arrays, theirs: Arrays, arguments: Arguments, share: float, whole: bool
) -> Iterator[bool]:
    for array in arguments.arrays:
        if array.name in ours:
            right = theirs[array.name]
            scale = _distance(array.after(0) if array.expected else right, np.zeros(1))
            error = _distance(right, array.after(0)) if array.expected and whole else 0.0
            allowed = max(share * (scale or 1), _MARGIN * max(error, array.sensitivity))
            yield _distance(ours[array.name], right) > allowed


def far_apart(run: Run, other: Run, arguments: Arguments, share: float, whole: bool = True) -> bool:
    """Whether some repeat of a run differs from the other by more than rounding explains.

    `whole` says that the other made the whole launch, so that its own error can be measured.
    """
    if not (run.left and other.left):
        return False
    theirs = other.left[0][0]
    return any(any(_disagreements(ours, theirs, arguments, share, whole)) for ours in run.left[0])
