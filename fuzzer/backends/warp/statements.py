"""The assignments, loops and functions that Warp takes."""

from fuzzer.backends.spelling import (
    Spelling,
    Table,
    all_of,
    is_int,
    is_rolled,
    of_dtype,
    stands_alone,
)
from strategies.tile.ir import walk
from strategies.tile.ir.aliasing import Aliases
from strategies.tile.ir.nodes import Assign, Const, Exit, For, Helper, Let, Update
from strategies.tile.ir.typecheck import Typing
from strategies.tile.ir.uses import Use


def _loop(use: Use) -> For:
    assert isinstance(use.node, For)
    return use.node


def _is_unrolled(use: Use) -> bool:
    return _loop(use).unrolled


def _has_constant_step(use: Use) -> bool:
    return isinstance(_loop(use).step, Const)


def written_tiles(helper: Helper, typing: Typing) -> set[str]:
    """The tiles from outside that a function rebinds or writes to."""
    inside = list(walk.statements(helper.body))
    aliases = Aliases(typing.program.body)
    written = {aliases.root(s.name) or s.name for s in inside if isinstance(s, Assign | Update)}
    local = {s.name for s in inside if isinstance(s, Let)}
    return {name for name in written - local if typing(name).rank}


def _returns_one_type(use: Use) -> bool:
    """Whether the function is sure to return one type.

    Storage is part of a tile's type, and Warp refuses a function that "returned different types".
    """
    assert isinstance(use.node, Helper)
    inside = walk.statements(use.node.body)
    returns = any(isinstance(s, Exit) and s.kind == "return" for s in inside)
    return not (returns and written_tiles(use.node, Typing(use.program)))


_RANGE = of_dtype("i32")  # a loop over any other integer is spelled with `while`

SPELLINGS: Table = {
    "let": Spelling(),
    "let/unpacked": Spelling("({0},) = ({1},)"),
    # A NaN is not equal to itself, and a tile has no `==`.
    "let/asserted": Spelling(
        "{0} = {1}; assert {0} == {0}", all_of(is_int, lambda use: not use.type.rank)
    ),
    "assign": Spelling(),
    "assign/copied": Spelling("{2} = {1}; {0} = {2}", stands_alone),
    "assign/unpacked": Spelling("({0},) = ({1},)", stands_alone),
    "parallel": Spelling(),
    "if": Spelling(),
    "if/negated": Spelling(),
    **{name: Spelling() for name in ("for", "for-down", "while", "while/forever")},
    **{f"{loop}/while": Spelling(None, is_rolled) for loop in ("for", "for-down")},
    **{f"{loop}/static": Spelling(None, _is_unrolled) for loop in ("for", "for-down")},
    "for/forever": Spelling(None, is_rolled),
    "for/reversed": Spelling(None, all_of(_RANGE, _has_constant_step)),
    "for-down/reversed": Spelling(None, all_of(_RANGE, _has_constant_step)),
    **{name: Spelling() for name in ("break", "continue", "return")},
    "helper": Spelling(None, _returns_one_type),
    **{f"helper/{form}": Spelling() for form in ("direct", "generic", "keywords", "ref")},
}
