"""Questions about a use that several of Warp's tables ask."""

from fuzzer.backends.spelling import call_of
from strategies.tile.ir.aliasing import Aliases
from strategies.tile.ir.nodes import Const
from strategies.tile.ir.uses import Use

# As the documentation of `tile_atomic_add` lists them.
ATOMIC_DTYPES = ("i32", "u32", "i64", "u64", "f16", "bf16", "f32", "f64")


def has_constants(use: Use, first: int = 0) -> bool:
    return all(isinstance(arg, Const) for arg in call_of(use).args[first:])


def is_disjoint(use: Use) -> bool:
    """Whether an update's other operands share no storage with the tile that it writes."""
    aliases, (target, *others) = Aliases(use.program.body), call_of(use).args
    return aliases.root(target) not in map(aliases.root, others)


def with_mathdx(use: Use) -> bool:
    return "mathdx" in use.program.options
