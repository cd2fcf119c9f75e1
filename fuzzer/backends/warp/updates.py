"""Writes into the storage of a tile, which its views then show."""

from fuzzer.backends.python_text import INFIX, as_tuple
from fuzzer.backends.spelling import Spelling, Table, all_of, call_of, is_tile
from fuzzer.backends.warp import matrices, reductions
from fuzzer.backends.warp.conditions import has_constants, is_disjoint
from fuzzer.backends.warp.shapes import tile_cuts
from fuzzer.backends.warp.writer import LANE, Writer, view
from strategies.tile.ir.aliasing import Aliases
from strategies.tile.ir.nodes import Call, Update
from strategies.tile.ir.uses import Use

# On a tile the other augmented assignments rebind the name, and leave the storage alone.
_TILE_OPERATORS = ("add", "sub", "and", "or", "xor")
_SYMBOLS = INFIX | {"rem": "%"}
_ELEMENTWISE = (*_TILE_OPERATORS, "mul", "div", "floordiv", "mod", "rem", "shl", "shr")
_OTHERS = ("insert", "place", "sort", "mma", "cholesky", *matrices.SOLVES)


def _has_no_alias(use: Use) -> bool:
    """Whether no view could tell that `*=` and `/=` rebind the name."""
    aliases = Aliases(use.program.body)
    return call_of(use).args[0] not in (*aliases.views, *map(aliases.root, aliases.views))


def _adds_tile(use: Use) -> bool:
    """Whether the term is a tile with other storage, which these forms read as they write."""
    return use.operands[1].rank > 0 and is_disjoint(use)


def _in_few_rounds(use: Use) -> bool:
    """Whether the loop over the elements is short. Warp unrolls it, which costs compile time."""
    return use.type.size <= 8 * use.program.threads


SPELLINGS: Table = {f"{op}-in-place": Spelling() for op in (*_ELEMENTWISE, *_OTHERS)} | {
    "add-in-place/axpy": Spelling(None, _adds_tile),
    # Its factor is -1, which an unsigned dtype lacks.
    "sub-in-place/axpy": Spelling(
        None, all_of(_adds_tile, lambda use: not use.type.element.is_unsigned)
    ),
    "add-in-place/scatter": Spelling(None, all_of(_adds_tile, _in_few_rounds)),
    "add-in-place/elements": Spelling(None, all_of(_adds_tile, _in_few_rounds)),
    "add-in-place/assign": Spelling(None, is_tile),
    "mul-in-place/augmented": Spelling(None, all_of(is_tile, _has_no_alias)),
    "div-in-place/augmented": Spelling(None, all_of(is_tile, _has_no_alias)),
    "insert-in-place/scatter": Spelling(),
    "insert-in-place/chained": Spelling(None, lambda use: use.type.rank > 1),
    "place-in-place/view": Spelling(),
    "place-in-place/slice": Spelling(None, lambda use: has_constants(use, 2)),
    "sort-in-place/payload": Spelling(),
    "mma-in-place/alpha": Spelling(),
    "mma-in-place/transposed": Spelling(),
    "cholesky-in-place/upper": Spelling(),
    "cholesky-solve-in-place/upper": Spelling(),
}


def spell(writer: Writer, update: Update) -> None:
    name, call, form = update.name, update.value, update.form
    if call.op in _ELEMENTWISE:
        _combine(writer, update)
    elif call.op == "sort":
        reductions.sort(writer, call, name, form == "payload")
    elif call.op == "mma":
        writer.line(matrices.accumulate(form, name, *map(writer.expr, call.args[1:])))
    elif call.op == "cholesky":
        upper = f'wp.tile_transpose({name}), fill_mode="upper"'
        writer.line(f"wp.tile_cholesky_inplace({upper if form else name})")
    elif call.op in matrices.SOLVES:
        writer.line(matrices.solve(writer, call, form, "_inplace", name, writer.expr(call.args[1])))
    elif call.op == "insert":
        writer.line(_insert(writer, name, call, form))
    else:
        writer.line(_place(writer, name, call, form))


def _combine(writer: Writer, update: Update) -> None:
    name, call, form = update.name, update.value, update.form
    type_, operand, symbol = writer.typing(name), call.args[1], _SYMBOLS[call.op]
    if not type_.rank and type_.dtype == "bool":
        writer.line(f"{name} = {writer.expr(call)}")
    elif not type_.rank or form == "augmented":
        writer.line(f"{name} {symbol}= {writer.expr(operand)}")
    elif call.op not in _TILE_OPERATORS or form == "assign":
        writer.assign(name, writer.expr(call), type_)
    elif form == "axpy":
        alpha = writer.number(1 if call.op == "add" else -1, type_.dtype)
        writer.line(f"wp.tile_axpy({alpha}, {writer.expr(operand)}, {name})")
    elif form:
        term = writer.named(writer.expr(operand))
        with reductions.each_element(writer, type_) as (at, own):
            if form == "scatter":
                writer.line(f"wp.tile_scatter_add({name}, {at}, {term}[{at}], {own}, atomic=False)")
            else:
                zero = writer.number(0, type_.dtype)
                writer.line(f"{name}[{at}] += wp.where({own}, {term}[{at}], {zero})")
    elif writer.typing(operand).rank:
        writer.line(f"{name} {symbol}= {writer.expr(operand)}")
    else:
        writer.line(f"{name} {symbol}= {writer.filled(operand, type_)}")


def _insert(writer: Writer, name: str, call: Call, form: str | None) -> str:
    value, index = writer.as_element(call.args[1]), list(map(writer.expr, call.args[2:]))
    if form == "scatter":
        return f"wp.tile_scatter_masked({name}, {', '.join(index)}, {value}, {LANE} == THREADS - 1)"
    return f"{name}[{('][' if form else ', ').join(index)}] = {value}"


def _place(writer: Writer, name: str, call: Call, form: str | None) -> str:
    type_, part, index = writer.typing(call.args[1]), writer.expr(call.args[1]), call.args[2:]
    if form == "slice":
        return f"{name}[{tile_cuts(index, type_)}] = {part}"
    starts = writer.starts(index, type_.dims)
    if form == "view":
        return f"wp.tile_assign({view(name, starts, type_)}, {part})"
    return f"wp.tile_assign({name}, {part}, offset={as_tuple(starts)})"
