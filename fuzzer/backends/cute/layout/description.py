"""Describes a layout case by its steps, last first, and the layout that they start from."""

from fuzzer.backends.cute.layout.nodes import LayoutCase, Plain, RunTime, Tree, parts
from fuzzer.backends.cute.layout.queries import QUERIES
from fuzzer.backends.description import Description, Wording, a, dtype_name

_TENSORS = ("tensor", "counting_tensor", "far_tensor")
_PROBES = {
    "index": "indexing",
    "constant_index": "a constant index into",
    "idx2crd": "`cute.idx2crd` on",
    "mode_index": "indexing by mode into",
    "size": "`cute.size` of",
    "cosize": "`cute.cosize` of",
    "round_trip": "the left inverse of",
    "load": "loading",
    "unused": "building",
    **{query: f"`cute.{query}` of" for query in QUERIES},
    "shape_arithmetic": "arithmetic on the shape of",
    "nesting": "a query of the nesting of",
    "basis_strides": "basis strides over the shape of",
    "image_mask": "`cute.make_layout_image_mask` of",
    "layout_tv": "`cute.make_layout_tv` of",
}


def describe(case: LayoutCase, word: Wording) -> Description:
    swizzles = [f"`Swizzle{step.args[:3]}`" for step in case.steps if step.op == "swizzle"]
    steps = [step for step in case.steps if step.op not in ("swizzle", *_TENSORS)]
    start = f"the layout `{_notation(case.start)}`"
    if case.identity or any(step.op in _TENSORS for step in case.steps):
        kind = "identity" if case.identity else dtype_name(case.dtype)
        start = f"{a(kind)} tensor over `{_notation(case.start)}`"
    start += "".join(f" under {swizzle}" for swizzle in swizzles)
    *earlier, last = [word(step.op) for step in steps] or [""]
    subject = f"{last} of {start}" if last else f"{_PROBES[case.probes[0]]} {start}"
    if last and case.probes == ("unused",):
        subject = f"an unused {subject}"
    if last and case.probes[0] in QUERIES:
        subject = f"{_PROBES[case.probes[0]]} {subject}"
    varies = any(isinstance(part, RunTime) for step in steps for part in parts(step.args))
    others = ["a run-time operand"] * varies + [f"{name} before it" for name in earlier[::-1]]
    others += ["a layout passed to the kernel"] * (case.on_host is not None)
    return Description(subject, (), tuple(others))


def _notation(tree: Tree) -> str:
    """As CuTe prints it, with `?` for a run-time value."""
    match tree:
        case Plain(shape, stride):
            return _notation(shape) + (f":{_notation(stride)}" if stride is not None else "")
        case tuple():
            return f"({','.join(map(_notation, tree))})"
        case RunTime():
            return "?{i64}" if tree.wide else "?"
    return str(tree)
