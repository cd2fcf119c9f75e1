"""Users' Triton kernels: the builds that must agree, and what the DSL leaves undefined.

Triton places the barriers around shared memory, and none around global memory. Which thread has
which element is its own choice, so a race there may come and go with any setting.
"""

import ast
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from fuzzer.backends.kernel_files import KernelFiles, Setting, callee, launched, mentions
from fuzzer.backends.platform import Mode

_FOREIGN = r"inline_asm\w*|extern_elementwise|extern_libs=|ir_override="
_UNDEFINED = {
    r"multiple_of|max_contiguous|max_constancy|assume": "which is a promise that nothing checks",
    r"atomic_\w+|scatter": "whose result may depend on the order of writes",
    r"gather|histogram|make_block_ptr": "which is undefined out of range",
    r"reduce|associative_scan|\w*tie_break_left=|can_reorder=": "whose result may depend on order",
    r"max_num_imprecise_acc=|dot_scaled": "whose precision is the compiler's choice",
    r"num_threads|num_warps|smid|globaltimer": "which varies between builds or runs",
    r"launch_pdl=|gdc_\w+": "which lets kernels overlap",
    r"pointer_type": "and may reach any memory through that",
    r"gluon|allocate_shared_memory": "whose barriers are the kernel's own",
    _FOREIGN: "whose code is not Triton's",
}
_OPTIONS = ("num_warps", "num_stages", "num_ctas", "maxnreg")


def _doubts(tree: ast.Module, cures: Collection[str]) -> Iterator[str]:
    yield from mentions(tree, _UNDEFINED)
    functions = [x for x in launched(tree) if isinstance(x, ast.FunctionDef) and x.decorator_list]
    for function in functions:
        nodes = list(ast.walk(function))
        if any(isinstance(node, ast.LShift | ast.RShift) for node in nodes):
            yield "it shifts, which is undefined from the width of the operand up"
        if any(isinstance(x, ast.Call) and _is_left_open(x) for x in nodes):
            yield "it has a masked load with no `other`, which is undefined where the mask is off"
        if any(x.arg == "num_warps" for x in nodes if isinstance(x, ast.arg)):
            yield "it reads `num_warps`, so another number of warps is another kernel"
    yield from _Pointers(functions).races()


def _is_on_a_module(call: ast.Call) -> bool:
    """Whether it is `tl.load(pointer)` or `load(pointer)`, and no method of a descriptor."""
    owner = call.func.value if isinstance(call.func, ast.Attribute) else None
    return owner is None or ast.unparse(owner) in ("tl", "triton.language", "language")


def _is_left_open(call: ast.Call) -> bool:
    given = {*("pointer", "mask", "other")[: len(call.args)], *(x.arg for x in call.keywords)}
    others = [*call.args[2:3], *(x.value for x in call.keywords if x.arg == "other")]
    has_other = any(ast.unparse(other) != "None" for other in others)
    return callee(call) == "load" and "mask" in given and not has_other


_Name = tuple[str, str]  # a function and one of its names; the empty one is its result


class _Pointers:
    """Follows addresses from the kernels' parameters to their loads and stores."""

    def __init__(self, functions: list[ast.FunctionDef]) -> None:
        self._functions = {function.name: function for function in functions}
        self._sources: dict[_Name, set[_Name]] = defaultdict(set)
        self._accesses: list[tuple[str, ast.Call]] = []
        for function in functions:
            for node in ast.walk(function):
                self._note(function.name, node)

    def _note(self, function: str, node: ast.AST) -> None:
        match node:
            case ast.Assign([target, *_], value) | ast.AugAssign(target, _, value):
                self._bind(function, target, value)
            case ast.AnnAssign(target, _, value) | ast.NamedExpr(target, value) if value:
                self._bind(function, target, value)
            case ast.comprehension(target, value):
                self._bind(function, target, value)
            case ast.Return(value) if value:
                self._sources[function, ""].update(self._bases(function, value))
            case ast.Call() if callee(node) in ("load", "store"):
                self._accesses.append((function, node))
            case ast.Call() if helper := self._functions.get(callee(node)):
                pairs = zip((x.arg for x in helper.args.args), node.args, strict=False)
                for name, value in (*pairs, *((str(x.arg), x.value) for x in node.keywords)):
                    self._sources[helper.name, name].update(self._bases(function, value))

    def _bind(self, function: str, target: ast.expr, value: ast.expr) -> None:
        for name in (x.id for x in ast.walk(target) if isinstance(x, ast.Name)):
            self._sources[function, name].update(self._bases(function, value))

    def _bases(self, function: str, node: ast.AST) -> Iterator[_Name]:
        """The names whose address the expression may hold. A product or a load holds none."""
        parts: list[ast.AST] = list(ast.iter_child_nodes(node))
        match node:
            case ast.Name(name):
                yield function, name
            case ast.BinOp(left, op, right):
                parts = [left, right] if isinstance(op, ast.Add | ast.Sub) else []
            case ast.Subscript(value):
                parts = [value]
            case ast.Compare():
                parts = []
            case ast.Call(func, args, keywords):
                name, values = callee(node), [*args, *(x.value for x in keywords)]
                if name in self._functions:
                    yield name, ""
                if name in ("load", "arange", "program_id", "cdiv", *self._functions):
                    parts = []
                elif name in ("make_tensor_descriptor", "make_block_ptr"):
                    parts = [*args[:1], *(x.value for x in keywords if x.arg == "base")]
                else:
                    parts = [*values, *[func] * (not _is_on_a_module(node))]
        for part in parts:
            yield from self._bases(function, part)

    def _parameters(self, function: str, call: ast.Call) -> set[_Name]:
        """Those that the access may go through. A constant is no address."""
        pointer = [*call.args[:1], *(x.value for x in call.keywords if x.arg == "pointer")]
        starts = pointer if _is_on_a_module(call) else [call.func, *pointer]
        found = [name for start in starts for name in self._bases(function, start)]
        for name in found:
            found += self._sources[name].difference(found)
        return {
            (owner, x.arg)
            for owner, definition in self._functions.items()
            for x in definition.args.args
            if (owner, x.arg) in found and "constexpr" not in ast.unparse(x)
        }

    def races(self) -> Iterator[str]:
        reached: dict[str, set[_Name]] = {"load": set(), "store": set()}
        for function, call in self._accesses:
            reached[callee(call)] |= self._parameters(function, call)
        for _, name in sorted(reached["load"] & reached["store"]):
            yield f"it may load and store one array through `{name}`, in any order of its threads"
        # `isolated` puts the stores through pointers in order, and cannot do so for these.
        copies = [x for _, x in self._accesses if callee(x) == "store" and not _is_on_a_module(x)]
        nodes = (node for function in self._functions.values() for node in ast.walk(function))
        loops = [node for node in nodes if isinstance(node, ast.For | ast.While)]
        if copies[1:] or any(node in copies for loop in loops for node in ast.walk(loop)):
            yield "it stores through a descriptor more than once, and nothing orders the stores"


def _pin_tuning(tree: ast.Module, kernel: str, index: int, values: Mapping[str, Any]) -> bool:
    calls: list[ast.expr] = []
    for node in ast.walk(tree):
        match node:
            case ast.FunctionDef(name, decorator_list=decorators) if name == kernel:
                calls += decorators
            case ast.Call(decorator, [ast.Name(name)]) if name == kernel:
                calls.append(decorator)
    match [call for call in calls if callee(call) == "autotune"]:
        case [ast.Call(func, args, keywords) as call]:
            named = [x for x in keywords if x.arg == "configs"]
            for configs in [*args[:1], *(x.value for x in named)]:
                only = ast.List([_config(func, configs, index, values)])
                call.args = [only, *args[1:]] if args else []
                for keyword in named:
                    keyword.value = only
                return True
    return False


def _config(autotune: ast.AST, configs: ast.AST, index: int, values: Mapping[str, Any]) -> ast.expr:
    """The configuration written out, if it is only numbers."""
    text = f"({ast.unparse(configs)})[{index}]"
    if isinstance(autotune, ast.Attribute) and all(
        isinstance(value, int | float) for value in values.values()
    ):
        constants = {name: value for name, value in values.items() if name not in _OPTIONS}
        options = "".join(f", {name}={values[name]}" for name in _OPTIONS if name in values)
        text = f"{ast.unparse(autotune.value)}.Config({constants}{options})"
    return ast.parse(text, mode="eval").body


KERNEL_FILES = KernelFiles(
    module="triton",
    hooks=Path(__file__).with_name("hooks.py"),
    settings=(
        Setting("num_stages=1", "options(num_stages=1)", "num_stages=1"),
        Setting("fewer warps", "warps(0.25)", "a quarter of its num_warps"),
        Setting("more warps", "warps(2)", "twice its num_warps"),
        Setting("ptxas-o0", "unoptimized()", 'ptx_options="-O0"', (Mode.GPU, Mode.COMPILE)),
        Setting("plain loops", "plain_loops()", "no options in tl.range"),
        Setting("no alignment", "unaligned()", "do_not_specialize_on_alignment on each argument"),
    ),
    doubts=_doubts,
    checked="checked()",
    isolated="isolated()",
    foreign=_FOREIGN,
    plain=r"to|cast|full|zeros|arange|program_id|range|debug_barrier",
    pin_tuning=_pin_tuning,
)
