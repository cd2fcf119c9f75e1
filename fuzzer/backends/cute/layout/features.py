"""Names what a layout case contains."""

from typing import get_args

from fuzzer.backends.cute.layout import model
from fuzzer.backends.cute.layout.algebra import merged
from fuzzer.backends.cute.layout.modes import Mode, leaves, size
from fuzzer.backends.cute.layout.nodes import (
    Element,
    LayoutCase,
    Op,
    Plain,
    Probe,
    RunTime,
    Tree,
    operands,
    parts,
    run_time_values,
)
from fuzzer.backends.cute.layout.operands import atoms, is_long, layout
from strategies.dtypes import DTYPES
from strategies.swarm import Catalogue

TYPED_TENSOR = "typed-tensor"  # of any dtype but i32

CATALOGUE: Catalogue = {
    "op": (*get_args(Op), *get_args(Probe), "make_ordered_layout", "identity_tensor", "assume"),
    "shape": (
        *("odd-extent", "extent-1", "nested", "ragged", "int64"),
        *("run-time-extent", "run-time-stride", "run-time-tiler", "run-time-coordinate"),
    ),
    "layout": (
        *("padded", "stride-0", "overlapping", "negative-stride"),
        *("offset", "layout-tiler", "long-tiler", "kernel-argument", TYPED_TENSOR),
    ),
    "dtype": get_args(Element)[1:],
}

# Operations that share their implementation share their bugs.
_KIN: dict[str, str] = {
    "local_tile": "slice",
    "local_partition": "slice",
    "tile_to_shape": "product",
    "left_inverse": "inverse",
    "right_inverse": "inverse",
    "filter_zeros": "filter",
    "prepend": "append",
}


def _kind(op: str) -> str:
    name = _KIN.get(op, op)
    return name.rpartition("_")[2] if name.endswith(("_divide", "_product")) else name


def _of_kind(kind: str) -> tuple[str, ...]:
    return tuple(op for op in get_args(Op) if _kind(op) == kind)


WORDS: Catalogue = {
    **{
        f"layout/{kind}" if kind in get_args(Op) else kind: _of_kind(kind)
        for kind in (_kind(op) for op in get_args(Op) if _kind(op) != op)
    },
    "static": (),
    "unsigned": tuple(dtype for dtype in get_args(Element) if DTYPES[dtype].is_unsigned),
    "run-time": tuple(name for name in CATALOGUE["shape"] if name.startswith("run-time")),
}


def _varies(tree: Tree) -> bool:
    return any(isinstance(part, RunTime) for part in parts(tree))


def _spacing(mode: Mode) -> set[str]:
    found, span = set(), 1
    for leaf in sorted(merged(mode), key=lambda leaf: abs(leaf.stride)):
        if leaf.stride and abs(leaf.stride) != span:
            found.add("padded" if abs(leaf.stride) > span else "overlapping")
        span = abs(leaf.stride) * leaf.extent or span
    return found


def _of_literal(plain: Plain, is_tiler: bool) -> set[str]:
    mode = layout(plain)
    has = {
        "make_ordered_layout": plain.order is not None,
        "odd-extent": any(x.extent & (x.extent - 1) for x in leaves(mode)),
        "extent-1": any(x.extent == 1 for x in leaves(mode)),
        "nested": isinstance(plain.shape, tuple) and list(plain.shape) != atoms(plain.shape),
        "stride-0": any(x.stride == 0 for x in leaves(mode)),
        "negative-stride": any(x.stride < 0 for x in leaves(mode)),
        "run-time-extent": not is_tiler and _varies(plain.shape),
        "run-time-stride": not is_tiler and _varies(plain.stride),
        "layout-tiler": is_tiler,
    }
    return {name for name, present in has.items() if present} | (
        set() if is_tiler else _spacing(mode)
    )


def covered(case: LayoutCase) -> frozenset[str]:
    found: set[str] = {*case.probes, *(step.op for step in case.steps)}
    found |= _of_literal(case.start, is_tiler=False)
    views = model.trace(case)
    for step, before, after in zip(case.steps, views, views[1:], strict=False):
        divides = step.op.endswith("_divide")
        tiles = divides or step.op in ("composition", "local_tile", "local_partition")
        for part in parts(step.args):
            if isinstance(part, Plain):
                found |= _of_literal(part, tiles)
        has_offset = step.op in ("swizzle", "gather", "counting_tensor") and step.args[-1] != 0
        places = step.args[-1:] if step.op in ("slice", "domain_offset") or has_offset else ()
        has = {
            "ragged": divides and size(after.mode) > size(before.mode),
            "offset": has_offset,
            "long-tiler": divides and is_long(step.args[0], before.mode),
            "run-time-tiler": tiles and _varies(step.args[0]),
            "run-time-coordinate": _varies(
                step.args[1:] if tiles or step.op == "far_tensor" else places
            ),
            "run-time-extent": step.op in ("tile_to_shape", "complement") and _varies(step.args),
        }
        found |= {name for name, present in has.items() if present}
    has = {
        "identity_tensor": case.identity,
        **dict.fromkeys((TYPED_TENSOR, case.dtype), case.dtype != "i32"),
        "kernel-argument": case.on_host is not None,
        "assume": any(value.divisor > 1 for value in run_time_values(case)),
        "int64": any(value.wide for value in run_time_values(case)),
    }
    return frozenset(found | {name for name, present in has.items() if present})


def features(case: LayoutCase) -> frozenset[str]:
    """The kinds of operation, and what sends one down another path in the compiler."""
    found = {_kind(step.op) for step in case.steps} - {"tensor"}
    if not found:
        found = {*case.probes}
    has = covered(case)
    found |= has & {"offset", "identity_tensor"}
    if case.dtype != "i32":
        found.add("unsigned" if DTYPES[case.dtype].is_unsigned else case.dtype)
    # Without this a failure of static layouts would pass for the same one with run-time extents.
    if has.isdisjoint({"run-time-extent", "run-time-stride", "run-time-tiler"}):
        found.add("static")
    if _varies(operands(case)):
        found.add("run-time")
    return frozenset(found)
