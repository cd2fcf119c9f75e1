"""Ops on single elements. Each has a scalar spelling, which a tile takes through `tile_map`."""

from fuzzer.backends.python_text import OPERATORS, tidy
from fuzzer.backends.spelling import (
    Spelling,
    Table,
    all_of,
    call_of,
    is_float,
    is_numeric,
    is_scalar,
    is_tile,
)
from fuzzer.backends.warp.writer import Writer
from strategies.tile.ir.nodes import Call, Const, Expr, For
from strategies.tile.ir.types import Type
from strategies.tile.ir.uses import Use

_UNARY = (
    "abs sqrt cbrt exp log log2 log10 sin cos tan asin acos atan sinh cosh tanh"
    " floor ceil trunc rint"
)
# By op, the builtin that `tile_map` takes for it.
_BUILTINS = (
    {op: op for op in (*_UNARY.split(), "add", "sub", "mul", "div", "neg", "min", "max")}
    | {op: op for op in ("floordiv", "mod", "atan2", "pow", "invert")}
    | {op: f"bit_{op}" for op in ("and", "or", "xor")}
    | {f"wrap-{op}": op for op in ("add", "sub", "mul")}
    | {"signed-floordiv": "floordiv", "truncdiv": "div", "rem": "mod"}
    | {"fmin": "min", "fmax": "max", "shl": "lshift", "shr": "rshift"}
)
# By builtin, the release from which its operator takes two tiles.
_TILE_OPERATORS = dict.fromkeys(("add", "sub", "neg", "bit_and", "bit_or", "bit_xor"), "1.10") | {
    "mul": "1.12",
    "div": "1.12",
}
_COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")
_CHAINS = {
    "lt": "({0} <= {1} != {0})",
    "le": "({0} <= {1} >= {0})",
    "gt": "({0} >= {1} != {0})",
    "eq": "({0} <= {1} <= {0})",
}
_LOGIC = {"and": "({0} and {1})", "or": "({0} or {1})", "xor": "({0} != {1})"}


def _wraps(use: Use) -> bool:
    """Whether the op wraps on overflow.

    In C++ only unsigned arithmetic wraps, and two uint16 multiply as signed ints.
    """
    return use.type.element.is_unsigned and (use.construct, use.dtype) != ("wrap-mul", "u16")


def _has_plain_operands(use: Use) -> bool:
    """Whether the operands are names or constants, which a spelling may repeat."""
    return all(isinstance(arg, str | Const) for arg in call_of(use).args)


def _follows_max(use: Use) -> bool:
    first = call_of(use).args[0]
    return isinstance(first, Call) and first.op == "max"


def _keeps_width(use: Use) -> bool:
    """Whether each element keeps its size, as `wp.cast` needs."""
    return use.first.element.bits == use.type.element.bits and use.first.shape == use.type.shape


def _scales(use: Use) -> bool:
    return use.type.rank > 0 and not use.operands[1].rank


def _has_small_tiles(use: Use) -> bool:
    """Whether the operands are all tiles, and small enough for composite elements.

    The limits on registers and code size count scalars, and an element here has up to six.
    """
    return all(t.rank for t in use.operands) and use.type.size <= 8 * use.program.threads


def _adds_in_struct(use: Use) -> bool:
    """Whether a struct's field of this dtype is added. Warp documents that narrow ints are not."""
    return is_float(use) or use.type.element.bits >= 32


def _outside_loop_header(use: Use) -> bool:
    """Whether statements can stand before the call. A loop's condition is evaluated each trip."""
    return not isinstance(use.around[-1], For)


def _table() -> Table:
    table = {op: Spelling(f"wp.{op}({{0}})") for op in (*_UNARY.split(), "isnan")}
    table |= {op: Spelling(text) for op, text in OPERATORS.items()}
    for op in ("min", "max"):
        table[op] = table[f"f{op}"] = Spelling(f"wp.{op}({{0}}, {{1}})")
        table[f"{op}/builtin"] = Spelling(f"{op}({{0}}, {{1}})", is_scalar)
        test = f"wp.isnan({{0}}) or {{0}} {'<' if op == 'min' else '>'} {{1}}"
        table[f"nan-{op}"] = Spelling(f"wp.where({test}, {{0}}, {{1}})")
    for op in ("add", "sub", "mul"):
        table[f"wrap-{op}"] = Spelling(OPERATORS[op], _wraps)
        table[f"{op}/vector"] = Spelling(None, _has_small_tiles)
    for op in ("add", "sub", "mul", "div", "neg", "and", "xor"):
        table[f"{op}/map"] = Spelling(None, all_of(is_tile, is_numeric))
    for op in ("add", "mul", "neg", "abs", "max", "mod", "shr", "exp", "cast"):
        table[f"{op}/func"] = Spelling(None, all_of(is_tile, is_numeric))
    for op, text in _CHAINS.items():
        table[f"{op}/chained"] = Spelling(text, all_of(is_scalar, _has_plain_operands))
    return table | {
        "add/matrix": table["add/vector"],
        "add/struct": Spelling(None, all_of(_has_small_tiles, _adds_in_struct)),
        "mul/scalar-first": Spelling(None, _scales),
        "abs/builtin": Spelling("abs({0})", is_scalar),
        "min/clamp": Spelling("wp.clamp({0}, {1}, {2})", _follows_max),
        "signed-floordiv": Spelling(OPERATORS["floordiv"]),
        "truncdiv": Spelling(OPERATORS["div"]),
        "rem": Spelling(OPERATORS["mod"]),
        "invert": Spelling("(~{0})"),
        "not": Spelling("(not {0})"),
        "rsqrt": Spelling("({dtype}(1.0) / wp.sqrt({0}))"),
        "atan2": Spelling("wp.atan2({0}, {1})"),
        "pow": Spelling("wp.pow({0}, {1})"),
        "pow/operator": Spelling("({0} ** {1})", all_of(is_scalar, is_float)),
        "select": Spelling("wp.where({2}, {0}, {1})"),
        "select/conditional": Spelling("({0} if {2} else {1})"),
        "choose": Spelling("({0} if {2} else {1})"),
        "choose/where": Spelling("wp.where({2}, {0}, {1})"),
        "choose/branches": Spelling(None, _outside_loop_header),
        "cast": Spelling("{dtype}({0})"),
        "cast/assign": Spelling(None, all_of(is_tile, is_numeric)),
        "wrap": Spelling("{dtype}({0})"),
        "reinterpret": Spelling("wp.cast({0}, {dtype})", _keeps_width),
    }


SPELLINGS = _table()


def spell(writer: Writer, call: Call) -> str:
    result = writer.typing(call)
    if call.form == "clamp" and isinstance(inner := call.args[0], Call):
        operands = (*inner.args, call.args[1])
        if result.rank:
            return _map(writer, call, _function(writer, call, operands), operands)
        return writer.spell(writer.spelling(call), call, list(map(writer.expr, operands)))
    if call.form == "branches":
        return _branches(writer, call)
    if result.rank and call.op != "choose":
        return _on_tiles(writer, call, result)
    converts = call.op in ("cast", "wrap")
    return _on_scalars(
        writer, call, list(map(writer.typed if converts else writer.expr, call.args))
    )


def _on_scalars(writer: Writer, call: Call, operands: list[str]) -> str:
    source, result = writer.typing(call.args[0]), writer.typing(call)
    if result.dtype == "bool" and call.op in _LOGIC:
        return _LOGIC[call.op].format(*operands)
    if result.dtype == "bool" and call.op == "cast":
        return f"({operands[0]} != {writer.number(0, source.dtype)})"
    return writer.spell(writer.spelling(call), call, operands)


def _branches(writer: Writer, call: Call) -> str:
    chosen, other, condition = call.args
    name = writer.temporary()
    with writer.under(f"if {tidy(writer.expr(condition))}"):
        writer.line(f"{name} = {writer.typed(chosen)}")
    with writer.under("else"):
        writer.line(f"{name} = {writer.typed(other)}")
    return name


def _on_tiles(writer: Writer, call: Call, result: Type) -> str:
    builtin, form = _BUILTINS.get(call.op), call.form
    if form in ("vector", "matrix", "struct"):
        return _composite(writer, call, result)
    if form == "assign":
        source, target = writer.expr(call.args[0]), writer.allocate(result)
        writer.line(f"wp.tile_assign({target}, {source})")
        return target
    if call.op in ("cast", "wrap") and result.dtype != "bool" and not form:
        return writer.copy(writer.expr(call.args[0]), result)
    if form == "scalar-first":
        return f"({writer.expr(call.args[1])} * {writer.expr(call.args[0])})"
    if not form and builtin and _has_operator(writer, builtin, call):
        return writer.spell(writer.spelling(call), call, list(map(writer.expr, call.args)))
    operands = (call.args[2], *call.args[:2]) if call.op == "select" else call.args
    if builtin and form != "func":
        return _map(writer, call, f"wp.{builtin}", operands)
    return _map(writer, call, _function(writer, call, operands), operands)


def _has_operator(writer: Writer, builtin: str, call: Call) -> bool:
    if all(writer.typing(arg).rank for arg in call.args):
        return builtin in _TILE_OPERATORS and writer.platform.has(_TILE_OPERATORS[builtin])
    return builtin == "mul" or (builtin == "div" and writer.platform.has("1.12"))


def _map(writer: Writer, call: Call, function: str, operands: tuple[Expr, ...]) -> str:
    codes = (
        writer.as_element(operand)
        if writer.typing(operand).rank or writer.platform.has("1.11.1")
        else writer.filled(operand, writer.typing(call))
        for operand in operands
    )
    return f"wp.tile_map({function}, {', '.join(codes)})"


def _function(writer: Writer, call: Call, operands: tuple[Expr, ...]) -> str:
    """Defines the op on one element of each operand."""
    source, result = writer.typing(operands[-1]), writer.typing(call)
    generic = call.op in _COMPARISONS or (call.op == "select" and not call.form)
    type_ = "Any" if generic else writer.element(result.of(source.dtype))
    names = ["a", "b", "c"][: len(operands)]
    parameters = [(name, type_) for name in names]
    if call.op == "select":
        parameters, names = [("mask", "int"), *parameters[:2]], ["a", "b", "(mask != 0)"]
    body = _on_scalars(writer, call, names)
    if result.dtype == "bool" and call.op != "select":
        body = f"wp.where({body}, 1, 0)"
    dtypes = () if generic else dict.fromkeys((source.dtype, result.dtype))
    name = "_".join(("clamp" if call.form == "clamp" else call.op, *dtypes))
    return writer.function(name.replace("-", "_"), parameters, body)


def _composite(writer: Writer, call: Call, result: Type) -> str:
    """Computes in the last component of tiles of vectors, matrices or structs."""
    element, kind = writer.element(result), f"{str(call.form).title()}_{result.dtype}"
    if call.form == "struct":
        writer.need(f"@wp.struct\nclass {kind}:\n    first: {element}\n    last: {element}")
        packed, last = f"{kind}({element}(1), a)", "a.last"
    elif call.form == "matrix":
        writer.need(f"{kind} = wp.types.matrix((2, 3), {element})")
        packed, last = f"{kind}({f'{element}(1), ' * 5}a)", "a[1, 2]"
    else:
        writer.need(f"{kind} = wp.types.vector(3, {element})")
        packed, last = f"{kind}({element}(1), {element}(1), a)", "a[2]"
    a, b = map(writer.expr, call.args)
    a = writer.mapped(f"to_{call.form}", packed, a, result)
    if call.op == "mul":
        combined = f"wp.tile_map(wp.mul, {a}, {b})"
    else:
        combined = OPERATORS[call.op].format(a, writer.mapped(f"to_{call.form}", packed, b, result))
    unpack = writer.function(f"from_{kind.lower()}", [("a", kind)], last)
    return f"wp.tile_map({unpack}, {combined})"
