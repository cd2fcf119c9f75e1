"""Reductions and scans: by a thread for each line of the tile, or by a warp."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from fuzzer.backends.cute.tile.launcher import DTYPES
from fuzzer.backends.cute.tile.phases import coordinates
from fuzzer.backends.cute.tile.storage import LONGEST_VECTOR, Tile
from fuzzer.backends.cute.tile.threads import WARP_SIZE
from fuzzer.backends.cute.tile.writer import Writer
from fuzzer.backends.python_text import as_tuple
from strategies.tile.ir.nodes import Call
from strategies.tile.ir.types import Type

OPERATIONS = {"sum": "ADD", "prod": "MUL", "amin": "MIN", "amax": "MAX"}
SCANS = {"cumsum": "sum", "exclusive-cumsum": "sum", "cumprod": "prod"}
SCANS |= {"cummin": "amin", "cummax": "amax"}
_COMBINE = {
    "sum": "{0} + {1}",
    "prod": "{0} * {1}",
    "amin": "cutlass.min({0}, {1})",
    "amax": "cutlass.max({0}, {1})",
}
LOOPED = "looped-integer-extremes"
_REDUX = {"sum": "add", "amin": "min", "amax": "max"}


def is_looped(op: str, source: Type, options: tuple[str, ...]) -> bool:
    """Whether the case goes without `TensorSSA.reduce` for this reduction.

    It fails on every integer minimum and maximum (corpus entry internal-error-14fade71), which
    would hide all else in those cases. Cases without the option draw it.
    """
    return op in ("amin", "amax") and not source.element.is_float and LOOPED in options


def _identity(op: str, type_: Type) -> str:
    element, value = type_.element, str(int(op == "prod"))
    if op in ("amin", "amax") and element.is_float:
        value = 'float("inf")' if op == "amin" else 'float("-inf")'
    elif op in ("amin", "amax"):
        value = str(int(element.highest if op == "amin" else element.lowest))
    return f"{DTYPES[type_.dtype]}({value})"


def by_profile(call: Call, source: Type, value: str) -> str:
    """Reduces a TensorSSA. In a profile, None keeps a mode."""
    kept = as_tuple(1 if axis == call.axis else None for axis in range(source.rank))
    profile = 0 if call.axis is None or source.rank == 1 else kept
    start = _identity(call.op, source)
    return f"{value}.reduce(cute.ReductionOp.{OPERATIONS[call.op]}, {start}, {profile})"


def fold(out: Writer, op: str, start: str, length: int, vector: str, *lines: str) -> str:
    """Reduces `vector`, a format string over the rank-1 tensors `lines`, onto `start`."""
    total = out.temporary(start)
    step = f"{total} = ({vector}).reduce(cute.ReductionOp.{OPERATIONS[op]}, {total}, 0)"
    if length <= LONGEST_VECTOR:
        out.line(step.format(*lines))
        return total
    chunk = math.gcd(length, LONGEST_VECTOR)
    if out.predates("4.6"):  # the result is signed there, and a loop must keep the type
        step = step.replace(" = ", f" = {total}.dtype(", 1) + ")"
    with out.under(f"for k in range({length // chunk})"):
        out.line(step.format(*(f"cute.local_tile({x}, ({chunk},), (k,))" for x in lines)))
    return total


def _others(type_: Type, axis: int) -> Type:
    return type_.along(other for other in range(type_.rank) if other != axis)


def _line(tile: Tile, axis: int) -> str:
    """The code of the tile's line number `e` along the axis."""
    at = coordinates(_others(tile.type, axis).dims)
    return f"{tile}[{', '.join([*at[:axis], 'None', *at[axis:]])}]" if at else tile.code


def _in_thread(out: Writer, call: Call, line: str, source: Type, length: int) -> str:
    op, dtype = call.op, DTYPES[source.dtype]
    if op in ("argmin", "argmax"):
        best, at = out.temporary(f"{line}[0]"), out.temporary("cutlass.Int32(0)")
        better = f"{line}[k] {'<' if op == 'argmin' else '>'} {best}"
        with out.under(f"for k in range(1, {length})"), out.under(f"if {better}"):
            out.line(f"{best}, {at} = {line}[k], k")
        return at
    by_loop = not call.form and is_looped(op, source, out.options)
    if call.form not in ("loop", "unrolled", "while") and not by_loop:
        start = f"{line}[0]" if op in ("amin", "amax") else f"{dtype}({int(op == 'prod')})"
        return fold(out, op, start, length, "{0}.load()", line)
    total = out.temporary(f"{line}[0]")
    if call.form == "while":
        k = out.temporary("cutlass.Int32(1)")
        with out.under(f"while {k} < {length}"):
            out.line(f"{total} = {_COMBINE[op].format(total, f'{line}[{k}]')}")
            out.line(f"{k} += 1")
        return total
    hint = ", unroll=4" * (call.form == "unrolled")
    with out.under(f"for k in cutlass.range(1, {length}{hint})"):
        out.line(f"{total} = {_COMBINE[op].format(total, f'{line}[k]')}")
    return total


@contextmanager
def _each_by_warp(out: Writer, count: int) -> Iterator[str]:
    """A phase in which a whole warp visits each `e`. It gives the thread's lane."""
    warp = f"cute.arch.make_warp_uniform(tid // {WARP_SIZE})"
    with out.under(f"for e in range({warp}, {count}, THREADS // {WARP_SIZE})"):
        yield out.temporary("cute.arch.lane_idx()")
    out.barrier()


def _in_warp(out: Writer, target: Tile, call: Call, source: Tile, axis: int) -> None:
    op, line = call.op, _line(source, axis)
    with _each_by_warp(out, target.type.size) as lane:
        total = out.temporary(_identity(op, source.type))
        with out.under(f"for k in range({lane}, {source.type.dims[axis]}, {WARP_SIZE})"):
            out.line(f"{total} = {_COMBINE[op].format(total, f'{line}[k]')}")
        if call.form == "redux":
            out.line(f"{total} = cute.arch.warp_redux_sync({total}, '{_REDUX[op]}')")
        elif call.form == "shuffle":
            with out.under("for level in cutlass.range_constexpr(5)"):
                other = f"cute.arch.shuffle_sync_down({total}, 16 >> level)"
                out.line(f"{total} = {_COMBINE[op].format(total, other)}")
        elif op == "sum" or (op == "amax" and source.type.dtype == "f32"):
            out.line(f"{total} = cute.arch.warp_reduction_{op[-3:]}({total})")
        else:
            combine = f"lambda x, y: {_COMBINE[op].format('x', 'y')}"
            out.line(f"{total} = cute.arch.warp_reduction({total}, {combine})")
        with out.under(f"if {lane} == 0"):
            out.line(f"{target}[e] = {total}")


def _in_slabs(out: Writer, target: Tile, call: Call, source: Tile, axis: int) -> None:
    """Reduces along the axis, with each thread taking several lines at once."""
    source, kept = out.flat(source), _others(source.type, axis).shape
    few = [math.gcd(n, 3 if n % 2 else 2) for n in kept]
    grid = [n // part for n, part in zip(kept, few, strict=True)]

    def slab(tile: Tile, along: object) -> str:
        shape: list[object] = [*few[:axis], along, *few[axis:]]
        at: list[object] = [*coordinates(grid)]
        at.insert(axis, 0)
        if tile.type.rank == len(kept):
            del shape[axis], at[axis]
        return f"cute.local_tile({tile}, {as_tuple(shape)}, {as_tuple(at)})"

    with out.each(math.prod(grid)):
        reduced = by_profile(call, source.type, f"{slab(source, source.type.dims[axis])}.load()")
        out.line(f"{slab(target, 1)}.store({reduced})")


def _along(out: Writer, target: Tile, call: Call, source: Tile, axis: int) -> None:
    if call.form in ("warp", "shuffle", "redux"):
        _in_warp(out, target, call, source, axis)
    elif call.form == "slabs":
        _in_slabs(out, target, call, source, axis)
    else:
        with out.each(target.type.size):
            length = source.type.shape[axis]
            total = _in_thread(out, call, _line(source, axis), source.type, length)
            out.line(f"{target}[e] = {total}")


def to_tile(out: Writer, target: Tile, call: Call) -> None:
    _along(out, target, call, out.tensor(call.args[0]), call.axis or 0)


def to_scalar(out: Writer, call: Call) -> str:
    """Reduces to a scalar, and gives the name of the result, which every thread holds."""
    type_ = out.typing(call.args[0])
    if call.op == "dot":
        lines = [out.flat(out.tensor(arg)).code for arg in call.args]
        total = out.temporary(_identity("sum", type_))
        with out.under(f"for k in range({type_.size})"):
            out.line(f"{total} += {lines[0]}[k] * {lines[1]}[k]")
    elif call.form == "value":
        total = out.temporary(by_profile(call, type_, out.tensor_ssa(call.args[0])))
    elif call.op in OPERATIONS:
        source = out.tensor(call.args[0])
        while source.type.rank > 1:
            partial = out.allocate(_others(source.type, source.type.rank - 1))
            _along(out, partial, call, source, source.type.rank - 1)
            source = partial
        if call.form in ("warp", "shuffle", "redux"):
            cell = out.allocate(Type(type_.dtype, (1,), (1,)))
            _in_warp(out, cell, call, source, 0)
            total = out.temporary(f"{cell}[0]")
        else:
            total = _in_thread(out, call, source.code, type_, source.type.size)
    else:
        line = out.row_major_order(out.tensor(call.args[0]))
        total = _in_thread(out, call, line, type_, type_.size)
    out.barrier()
    return total


def scan(out: Writer, target: Tile, call: Call) -> None:
    source, op, axis = out.tensor(call.args[0]), SCANS[call.op], call.axis or 0
    length, count = source.type.dims[axis], _others(source.type, axis).size
    line, results, start = _line(source, axis), _line(target, axis), _identity(op, source.type)
    if call.form == "shuffle":
        with _each_by_warp(out, count) as lane:
            at, total = f"{length} - 1 - {lane}" if call.reverse else lane, out.temporary(start)
            with out.under(f"if {lane} < {length}"):
                out.line(f"{total} = {line}[{at}]")
            with out.under("for level in cutlass.range_constexpr(5)"):
                other = out.temporary(f"cute.arch.shuffle_sync_up({total}, 1 << level)")
                with out.under(f"if {lane} >= 1 << level"):
                    out.line(f"{total} = {_COMBINE[op].format(total, other)}")
            with out.under(f"if {lane} < {length}"):
                out.line(f"{out.temporary(results)}[{at}] = {total}")
        return
    with out.each(count):
        total, results = out.temporary(start), out.temporary(results)
        with out.under(f"for k in range({f'{length} - 1, -1, -1' if call.reverse else length})"):
            steps = [
                f"{total} = {_COMBINE[op].format(total, f'{line}[k]')}",
                f"{results}[k] = {total}",
            ]
            for step in reversed(steps) if call.op == "exclusive-cumsum" else steps:
                out.line(step)
