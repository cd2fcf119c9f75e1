"""Spells a layout case in CuTe DSL: the chain of steps, and probes that write out the result."""

import itertools
import re

from fuzzer.backends.cute.layout.model import BATCHES, RADIX, trace
from fuzzer.backends.cute.layout.modes import children, is_tuple, size
from fuzzer.backends.cute.layout.nodes import LayoutCase, Plain, Probe, RunTime, Step, Tree
from fuzzer.backends.cute.layout.operands import constant, items
from fuzzer.backends.cute.layout.oracle import indices, interface, read_as, sampling
from fuzzer.backends.cute.layout.queries import QUERIES
from fuzzer.backends.cute.layout.views import View
from fuzzer.backends.cute.tile.launcher import DTYPES, address_space
from fuzzer.backends.platform import Mode, Platform
from fuzzer.backends.python_text import as_tuple
from fuzzer.backends.source import Source
from strategies.dtypes import DTYPES as ELEMENTS

FREE_TILERS = "4.6"  # from here on a tiler may be an integer, or have any rank

# `x` is the result so far. Any other operation is `cute.<op>(x, <operands>)`.
_SPELLINGS = {
    "slice": "cute.slice_(x, {0})",
    "coalesce": "cute.coalesce(x, target_profile={0})",
    "recast_layout": "cute.recast_layout({0}, {1}, x)",
    "local_tile": "cute.local_tile(x, {0}, {1}, proj={2})",
    "domain_offset": "cute.domain_offset({0}, x)",
    "swizzle": "cute.make_composed_layout(cute.make_swizzle({0}, {1}, {2}), {3}, x)",
    "gather": "cute.make_composed_layout({0}, {1}, x)",
    "counting_tensor": "cute.make_tensor({0}, x)",
}
_ROUTES = (
    "x[None, {0}]",
    "cute.domain_offset((0, {0}), x)[None, 0]",
    "cute.logical_divide(x, (None, 1))[None, (0, {0})]",
)


class _Chain:
    """Spells a case's steps, and numbers the run-time values in the order of `run_time_values`."""

    def __init__(self, platform: Platform, dtype: str) -> None:
        self._platform, self._element = platform, ELEMENTS[dtype]
        self._numbers = itertools.count()

    def lines(self, case: LayoutCase) -> list[str]:
        if case.identity:
            start = f"cute.make_identity_tensor({self._tree(case.start.shape)})"
        else:
            start = self._tree(case.start)
        return [f"x = {start}", *map(self._statements, case.steps)]

    def _statements(self, step: Step) -> str:
        if step.op == "tensor":
            return f"x = {self._tensor('a0')}"
        if step.op != "far_tensor":
            return f"x = {self._step(step)}"
        gap, batch = map(self._tree, step.args[:2])
        # The pointer is moved back, so that the batch which is picked is the real memory.
        dtype, width = DTYPES[self._element.name], self._element.itemsize
        lines = [
            f"gap = {gap} * 2**20",
            f"address = cutlass.Int64(a0.toint()) - gap * {batch} * {width}",
            f"origin = cute.make_ptr({dtype}, address, a0.memspace, assumed_align=16)",
            f"x = cute.make_layout((x.shape, {BATCHES}), stride=(x.stride, gap))",
            f"x = {self._tensor('origin')}",
            f"x = {_ROUTES[constant(step.args[2])].format(batch)}",
        ]
        return "\n    ".join(lines)

    def _tensor(self, pointer: str) -> str:
        code = f"cute.make_tensor({pointer}, x)"
        if self._element.is_unsigned:  # see `can_hold`
            return f"cute.recast_tensor({code}, {DTYPES[self._element.name]})"
        return code

    def _step(self, step: Step) -> str:
        args = [self._tree(arg) for arg in step.args]
        if step.op in ("get", "select"):
            return f"cute.{step.op}(x, mode={list(items(step.args[0]))})"
        if step.op == "local_partition" and isinstance(step.args[1], int):
            args[1] = f"cutlass.Int32({args[1]})"  # older releases take no Python int
        tiles = step.op in ("composition", "logical_divide")
        if tiles and isinstance(step.args[0], int) and not self._platform.has(FREE_TILERS):
            args[0] = f"cute.make_layout({args[0]})"
        if step.op not in _SPELLINGS:
            return f"cute.{step.op}({', '.join(['x', *args])})"
        code = _SPELLINGS[step.op].format(*args)
        return code.replace(", proj=None", "").replace(", target_profile=None", "")

    def _tree(self, tree: Tree) -> str:
        match tree:
            case tuple():
                return as_tuple(map(self._tree, tree))
            case RunTime(_, divisor, wide):
                name = f"n{next(self._numbers)}"
                name = f"cutlass.Int64({name})" if wide else name
                return f"cute.assume({name}, divby={divisor})" if divisor > 1 else name
            case Plain(shape, None, None):
                return f"cute.make_layout({self._tree(shape)})"
            case Plain(shape, None, order):
                return f"cute.make_ordered_layout({self._tree(shape)}, order={self._tree(order)})"
            case Plain(shape, stride):
                return f"cute.make_layout({self._tree(shape)}, stride={self._tree(stride)})"
        return str(tree)


def _read(case: LayoutCase, view: View, target: str, coordinate: str) -> list[str]:
    if view.kind == "layout":
        return [f"{target} = cutlass.Int32(cute.crd2idx({coordinate}, x))"]
    if view.kind != "identity":
        return [f"{target} = {DTYPES[read_as(case, view, 'index')]}(x[{coordinate}])"]
    rank = len(items(case.start.shape))
    digits = " + ".join(
        f"x[{coordinate}][{at}]" + f" * {RADIX**at}" * (at > 0) for at in range(rank)
    )
    return [f"{target} = cutlass.Int32({digits})"]


def _probe(case: LayoutCase, view: View, probe: Probe, out: str) -> list[str]:
    if probe in QUERIES:
        asked = "x.layout" if QUERIES[probe].needs_strides and view.kind != "layout" else "x"
        questions = (re.sub(r"\bx\b", asked, code) for code, _ in QUERIES[probe].answers(view.mode))
        return [f"{out}[{k}] = cutlass.Int32({code})" for k, code in enumerate(questions)]
    count, step = sampling(view)
    index = "i" if step == 1 else f"i * {step} % {size(view.mode)}"
    modes = children(view.mode) if is_tuple(view.mode) else ()
    match probe:
        case "size":
            sizes = ["cute.size(x)", *(f"cute.size(x, mode=[{k}])" for k in range(len(modes)))]
            sizes += ["cute.rank(x)"] * bool(modes)
            return [f"{out}[{k}] = cutlass.Int32({code})" for k, code in enumerate(sizes)]
        case "unused":
            return [f"{out}[0] = 0"]
        case "cosize":
            return [f"{out}[0] = cutlass.Int32(cute.cosize(x))"]
        case "constant_index":
            chosen = enumerate(indices(view, probe))
            return [line for k, at in chosen for line in _read(case, view, f"{out}[{k}]", str(at))]
        case "load":
            loop = f"for k in cutlass.range_constexpr({count}):"
            wide = DTYPES[read_as(case, view, probe)]
            element = "loaded[k]" if case.dtype == "i32" else f"{wide}(loaded[k])"
            return ["loaded = x.load()", loop, f"    {out}[k] = {element}"]
        case "round_trip":
            body = [f"{out}[i] = cute.left_inverse(x)(x({index}))"]
        case "idx2crd":
            body = _read(case, view, f"{out}[i]", f"cute.idx2crd({index}, x.shape)")
        case "mode_index":
            digits, below = [], 1
            for mode in modes:
                digits.append(index + f" // {below}" * (below > 1) + f" % {size(mode)}")
                below *= size(mode)
            body = _read(case, view, f"{out}[i]", as_tuple(digits))
        case "index":
            body = _read(case, view, f"{out}[i]", index)
    return [f"for i in range({count}):", *(f"    {line}" for line in body)]


def _function(header: str, body: list[str]) -> str:
    return "\n    ".join([header, *body])


def emit(case: LayoutCase, platform: Platform) -> Source:
    call, view, mode = interface(case), trace(case)[-1], platform.mode
    names = [*(array.name for array in call.arrays), *call.params]
    chain = _Chain(platform, case.dtype).lines(case)
    split = 0 if case.on_host is None else case.on_host + 1
    passed = ", ".join(["x"] * (split > 0) + names)

    body = chain[split:]
    for array, probe in zip(call.outputs, case.probes, strict=True):
        body += _probe(case, view, probe, array.name)
    decorator = "@cute.jit" if mode is Mode.CPU else "@cute.kernel"
    kernel = _function(f"{decorator}\ndef kernel({passed}):", body)

    parameters = [f"{array.name}: cute.Pointer" for array in call.arrays]
    parameters += [f"{name}: cutlass.Int32" for name in call.params]
    body = [
        f"{a.name} = cute.make_tensor({a.name}, cute.make_layout({a.shape[0]}))"
        for a in call.outputs
    ]
    launch = "" if mode is Mode.CPU else ".launch(grid=(1, 1, 1), block=(1, 1, 1))"
    body += [*chain[:split], f"kernel({passed}){launch}"]
    host = _function(f"@cute.jit\ndef host({', '.join(parameters)}):", body)

    made = f"cute.runtime.make_ptr(dtype, address, {address_space(platform)}, assumed_align=16)"
    parts = [kernel, host, _function("def pointer(dtype, address=0):", [f"return {made}"])]
    imports = frozenset({"import cutlass", "import cutlass.cute as cute"})
    samples = [f"pointer({DTYPES[array.dtype]})" for array in call.arrays]
    samples += map(str, call.launches[0].scalars)
    if mode is Mode.COMPILE:
        samples.append(f'options="--gpu-arch {platform.arch}"')
    build = _function("def build():", [f"return cute.compile(host, {', '.join(samples)})"])
    if mode is Mode.COMPILE:
        return Source(imports, "\n\n".join([*parts, build]))
    address = "data.ptr" if mode is Mode.GPU else "ctypes.data"
    actual = [f"pointer({DTYPES[a.dtype]}, {a.name}.{address})" for a in call.arrays]
    actual += call.params
    run = _function(f"def launch({', '.join(names)}):", [f"build()({', '.join(actual)})"])
    return Source(
        imports | {"import functools"}, "\n\n".join([*parts, f"@functools.cache\n{build}", run])
    )
