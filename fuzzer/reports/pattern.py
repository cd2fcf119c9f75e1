"""The wrong elements of a wrong result, in words."""

import math

from fuzzer.reports.title import MISMATCH
from fuzzer.verdicts import Verdict, WrongMap


def wrong_elements(verdict: Verdict) -> str:
    """Some sentences, or none if the verdict's detail is in another oracle's words."""
    if not (found := MISMATCH.match(verdict.detail)):
        return ""
    count, array, wrong = int(found["count"]), found["array"], verdict.wrong
    example = f"`{array}{found['index']}` is {found['got']} where {found['expected']} is expected"
    if found["zone"] == "guard zone":
        return f"It changes {count} of the elements that lie round `{array}`.{_rate(verdict)}"
    if count == 1:
        return f"One element is wrong: {example}.{_rate(verdict)}"
    size = math.prod(wrong.shape) if wrong else None
    if count == size:
        share = "Both" if count == 2 else f"All {count}"
        return f"{share} elements of `{array}` are wrong, and {example}.{_rate(verdict)}"
    where = _where(wrong, count) if wrong else ""
    share = f"Of the {size} elements of `{array}`, {count}" if size else f"In `{array}`, {count}"
    return (
        f"{share} are wrong{where}. The first, {example.replace('` is', '`, is')}.{_rate(verdict)}"
    )


def _where(wrong: WrongMap, count: int) -> str:
    """The smallest box round the wrong elements, if it leaves a part of the array out."""
    if len(wrong.shape) > 2 or "x" not in "".join(wrong.rows):
        return ""
    height, width = (1, *wrong.shape)[-2:]
    cells = [(y, x) for y, row in enumerate(wrong.rows) for x, c in enumerate(row) if c == "x"]
    names = ("row", "column") if len(wrong.shape) == 2 else ("row", "element")
    parts, area = [], 1
    for name, extent, marks in zip(names, (height, width), zip(*cells, strict=True), strict=False):
        step = math.ceil(extent / WrongMap.SIDE)
        first, last = min(marks) * step, min((max(marks) + 1) * step, extent) - 1
        area *= last + 1 - first
        if (first, last) != (0, extent - 1):
            parts.append(f"{name} {first}" if first == last else f"{name}s {first} to {last}")
    if area == count:
        return f", namely {', '.join(parts)}"
    return f", all within {', '.join(parts)}" * (4 * area <= 3 * height * width)


def _rate(verdict: Verdict) -> str:
    if not (rate := verdict.rate) or rate.launches == 1:
        return ""
    varies = ", and the results differ between launches" * ("disagree" in verdict.detail)
    times = f"all {rate.launches} launches" if rate.failures == rate.launches else str(rate)
    return f" It was wrong in {times} with the same data{varies}."
