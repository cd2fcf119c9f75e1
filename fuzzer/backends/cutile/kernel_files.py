"""Users' cuTile kernels: the builds that must agree, and what the DSL leaves undefined."""

import ast
from collections.abc import Collection, Iterator
from pathlib import Path

from fuzzer.backends.kernel_files import KernelFiles, Setting, launched, mentions

_UNDEFINED = {
    r"check_bounds=|assume_divisible_by|get_raw_memory": "which is a promise that nothing checks",
    r"tiled_view|slice|extract|insert|\w+_advanced_indexing": "which is undefined out of range",
    r"scatter|atomic_\w+|multicast_\w+": "whose result may depend on the order of writes",
    r"argmax|argmin|reduce|scan": "whose result may depend on the order of evaluation",
    r"bitwise_[lr]shift": "which is undefined from the width of its operand up",
    r"programmatic_dependent_launch=": "which lets kernels overlap",
}


def _doubts(tree: ast.Module, cures: Collection[str]) -> Iterator[str]:
    yield from mentions(tree, _UNDEFINED)
    for node in launched(tree):
        if isinstance(getattr(node, "op", None), ast.LShift | ast.RShift):
            yield "it shifts, which is undefined from the width of the operand up"
        # The hooks reach `load` and `store` only through the module.
        is_import = isinstance(node, ast.ImportFrom) and node.module == "cuda.tile"
        if is_import and {"load", "store", "*"} & {x.name for x in getattr(node, "names", ())}:
            yield "it imports `load` or `store` by name, so its accesses may have gone unchecked"


KERNEL_FILES = KernelFiles(
    module="cuda.tile",
    hooks=Path(__file__).with_name("hooks.py"),
    settings=(
        Setting("opt_level=0", "hints(opt_level=0)", "@ct.kernel(opt_level=0)"),
        Setting("num_ctas=2", "hints(num_ctas=2)", "@ct.kernel(num_ctas=2)"),
        Setting("no-tma", "without_tma()", "allow_tma=False in each load and store"),
    ),
    doubts=_doubts,
    checked="checked()",
    isolated="isolated()",
    plain=r"(?:u?int|[bt]?float)\d+|full|zeros|ones|bid|astype|range",
)
