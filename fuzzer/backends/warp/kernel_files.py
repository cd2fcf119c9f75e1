"""Users' Warp kernels: the builds that must agree, and the ways in which their own threads race.

Warp places the barriers around shared tiles. So a race is its own only in a kernel whose threads
all do the same, and which never reads global memory that it writes.
"""

import ast
import re
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

from fuzzer.backends.family import LOCKSTEP
from fuzzer.backends.kernel_files import KernelFiles, Setting, callee, launched, mentions
from fuzzer.backends.platform import Mode

_UNDEFINED = {
    r"tile|untile|block_dim|tile_from_thread|tile_(?:scatter|stack)\w*": "which varies by thread",
    r"\w*atomic_\w+|tile_store_indexed": "whose result may depend on the order of writes",
    r"tile_view|tile_\w+_indexed": "which is undefined out of range",
    r"aligned=|bounds_check=": "which is a promise that nothing checks",
    r"tile_empty": "whose contents are undefined",
    r"tile_(?:argmax|argmin|reduce|sort)": "whose result may depend on the order of evaluation",
    r"func_native": "whose code is not Warp's",
}
_IN_PLACE = re.compile(r"tile_\w+_inplace|tile_assign|tile_axpy")
_VIEWS = re.compile(r"tile_(?:transpose|reshape|broadcast|squeeze)")


def _doubts(tree: ast.Module, cures: Collection[str]) -> Iterator[str]:
    yield from mentions(tree, _UNDEFINED)
    functions = [x for x in launched(tree) if isinstance(x, ast.FunctionDef) and x.decorator_list]
    for function in functions:
        yield from _races_in_global_memory(function)
        yield from _overlaps(function)
    nodes = [node for function in functions for node in ast.walk(function)]
    if any(isinstance(node, ast.LShift | ast.RShift) for node in nodes):
        yield "it shifts, which is undefined from the width of the operand up"
    if LOCKSTEP not in cures and any(map(_may_overflow, launched(tree))):
        yield "it has large or stored integers, and C++ leaves their overflow undefined"
    if LOCKSTEP in cures and any(map(_may_store_twice, functions)):
        yield "it stores in a loop, and no barrier orders two stores to one place"
    if set(cures) == {LOCKSTEP} and not any(map(_overwrites_a_tile, functions)):
        yield "only fewer threads cure it, and it overwrites no tile, so the race may be its own"


def _may_overflow(node: ast.AST) -> bool:
    if isinstance(node, ast.arg) and node.annotation:
        return bool(re.search(r"array.*\b(?:int\d*|Any|dtype\))", ast.unparse(node.annotation)))
    return isinstance(node, ast.Constant) and type(node.value) is int and node.value >= 1 << 15


def _root(node: ast.AST) -> str:
    while isinstance(node, ast.Subscript | ast.Attribute):
        node = node.value
    return getattr(node, "id", "")


def _tiles(function: ast.FunctionDef) -> set[str]:
    """The names that are surely tiles. Any other may be an array, or a view of one."""
    tiles = {x.arg for x in function.args.args if "tile" in ast.unparse(x.annotation or x)}
    for node in ast.walk(function):
        if isinstance(node, ast.Assign):
            parts = ast.walk(node.value)
            if any(callee(x).startswith("tile") or getattr(x, "id", "") in tiles for x in parts):
                tiles |= set(map(_root, node.targets)) - {x.arg for x in function.args.args}
    return tiles


def _races_in_global_memory(function: ast.FunctionDef) -> Iterator[str]:
    """No barrier follows a write to an array, so any other use of its elements may race with it."""
    tiles, nodes = _tiles(function), [x for each in function.body for x in ast.walk(each)]
    written = {_root(x) for x in nodes if isinstance(x, ast.Subscript) and type(x.ctx) is ast.Store}
    written |= {_root(_first(x)) for x in nodes if callee(x) == "tile_store"}
    uses = Counter(x.id for x in nodes if isinstance(x, ast.Name))
    uses.subtract(_root(x) for x in nodes if isinstance(x, ast.Attribute) and x.attr == "shape")
    is_kernel = any("kernel" in ast.unparse(x) for x in function.decorator_list)
    for name in sorted(written - tiles):
        if uses[name] != 1 or not is_kernel:
            yield f"it writes `{name}` and may use it again, with no barrier between"
    if any(isinstance(x, ast.AugAssign) and isinstance(x.target, ast.Subscript) for x in nodes):
        yield "it updates an element, which every thread does once"
    if any(isinstance(x, ast.Slice) for x in nodes):
        yield "it takes a slice, which is undefined out of range"


def _may_store_twice(function: ast.FunctionDef) -> bool:
    """Whether a loop has a store that is not seen to move by a row or by a tile on each trip."""
    nodes = list(ast.walk(function))
    shapes = [x.value for x in nodes if isinstance(x, ast.keyword) and x.arg == "shape"]
    shapes += (
        x.args[1]
        for x in nodes
        if isinstance(x, ast.Call) and callee(x) == "tile_load" and x.args[1:]
    )
    extents = {ast.unparse(x) for shape in shapes for x in getattr(shape, "elts", [shape])}
    for loop in (x for x in nodes if isinstance(x, ast.For | ast.While)):
        index = ast.unparse(loop.target) if isinstance(loop, ast.For) else None
        moves = {form.format(index, x) for x in extents for form in ("{0} * {1}", "{1} * {0}")}
        steps = getattr(getattr(loop, "iter", None), "args", [])[2:]
        moves |= {str(index) for step in steps if ast.unparse(step) in extents}
        for store in (x for x in ast.walk(loop) if callee(x) == "tile_store"):
            rows = {ast.unparse(x) for x in ast.walk(_first(store)) if isinstance(x, ast.Name)}
            if index not in rows and moves.isdisjoint(map(ast.unparse, ast.walk(store))):
                return True
    return False


def _first(call: ast.AST) -> ast.AST:
    assert isinstance(call, ast.Call)
    return call.args[0] if call.args else call


def _overlaps(function: ast.FunctionDef) -> Iterator[str]:
    """A product's result must not share memory with a factor, directly or through a view."""
    nodes = list(ast.walk(function))
    pairs = [(x.targets[0], x.value) for x in nodes if isinstance(x, ast.Assign)]
    parents = {_root(name): value for name, value in pairs if _VIEWS.fullmatch(callee(value))}

    def owner(node: ast.AST) -> str:
        for _ in nodes:
            if _VIEWS.fullmatch(callee(node)):
                node = _first(node)
            elif _root(node) in parents and _root(_first(parents[_root(node)])) != _root(node):
                node = parents[_root(node)]
            else:
                break
        return _root(node)

    for node in nodes:
        if isinstance(node, ast.Call) and callee(node) == "tile_matmul":
            operands = [*node.args[:3], *(x.value for x in node.keywords if x.arg == "out")]
            *factors, result = map(owner, operands or [node])
            if len(factors) == 2 and result in factors:
                yield "the result of a `tile_matmul` overlaps a factor, which is undefined"


def _overwrites_a_tile(function: ast.FunctionDef) -> bool:
    tiles = _tiles(function)
    for node in ast.walk(function):
        is_element = isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store)
        is_update = isinstance(node, ast.AugAssign) and _root(node.target) in tiles
        accumulates = isinstance(node, ast.Expr) and callee(node.value) == "tile_matmul"
        if is_update or accumulates or _IN_PLACE.fullmatch(callee(node)):
            return True
        if is_element and _root(node) in tiles:
            return True
    return False


KERNEL_FILES = KernelFiles(
    module="warp",
    hooks=Path(__file__).with_name("hooks.py"),
    settings=(
        Setting(LOCKSTEP, "threads(1)", "block_dim=1", (Mode.CPU,)),
        Setting(LOCKSTEP, "threads(32)", "block_dim=32", (Mode.GPU,)),
        Setting(
            "optimization_level=0",
            "options(optimization_level=0)",
            'wp.set_module_options({"optimization_level": 0})',
        ),
        Setting(
            "max_unroll=0", "options(max_unroll=0)", 'wp.set_module_options({"max_unroll": 0})'
        ),
    ),
    doubts=_doubts,
    checked="options(mode='debug')",
    isolated="isolated()",
    foreign=r"func_native",
    plain=r"(?:u?int|b?float)\d*|tid|tile_(?:full|zeros|ones)|range",
)
