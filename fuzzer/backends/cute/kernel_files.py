"""Users' CuTe DSL kernels. Threads, bounds and barriers are the author's, so much is in doubt."""

import ast
from collections.abc import Collection, Iterator
from pathlib import Path

from fuzzer.backends.kernel_files import KernelFiles, Setting, launched, mentions

_FOREIGN = r"inline_asm|inline_ptx|extern|ffi|dsl_user_op"
_UNDEFINED = {
    r"(?:thread|block|lane|warp)_idx": "and no tool sees every race between threads",
    r"make_(?:rmem_tensor|fragment)\w*|\w*[aA]lloc\w*": "whose contents start undefined",
    r"assume|assumed_align=|make_ptr|recast_\w+": "which is a promise that nothing checks",
    r"composition|complement|\w+_(?:product|divide)": "which is undefined for some layouts",
    _FOREIGN: "whose code is not the DSL's",
}


def _doubts(tree: ast.Module, cures: Collection[str]) -> Iterator[str]:
    yield from mentions(tree, _UNDEFINED)
    operators = (getattr(node, "op", None) for node in launched(tree))
    if any(isinstance(op, ast.LShift | ast.RShift | ast.Mod) for op in operators):
        yield "it shifts or takes a remainder, whose result is not defined for all operands"


KERNEL_FILES = KernelFiles(
    module="cutlass",
    hooks=Path(__file__).with_name("hooks.py"),
    settings=(
        Setting("opt-level=0", "opt_level(0)", 'cute.compile(..., options="--opt-level 0")'),
    ),
    doubts=_doubts,
    foreign=_FOREIGN,
    plain=r"(?:Ui|I)nt\d+|[BT]?Float\d+|\w+_idx|full|make_(?:tensor|layout)|range\w*|launch",
    barriers_are_the_users=True,
)
