"""How cuTile writes each construct, and which uses of it cuTile takes."""

from fuzzer.backends.cutile.conditions import (
    COMBINERS,
    WIDE_INTS,
    adds_unit_axis,
    by_power_of_two,
    has_axis,
    has_literal,
    in_loop_header,
    is_float8,
    is_whole,
    leaves_loop,
    may_return,
    one_dtype,
    pads_with_zero,
    second_is_broadcast,
)
from fuzzer.backends.cutile.signatures import SIGNATURES
from fuzzer.backends.python_text import OPERATORS
from fuzzer.backends.spelling import (
    Spelling,
    Table,
    all_of,
    always,
    filled_with,
    is_dense,
    is_float,
    is_int,
    is_rolled,
    is_scalar,
    is_tile,
    of_dtype,
    stands_alone,
)

_FUNCTIONS = {
    **{op: op for op in ("add", "sub", "mul", "floordiv", "mod")},
    **{op: f"bitwise_{op}" for op in ("and", "or", "xor")},
    "div": "truediv",
    "lt": "less",
    "le": "less_equal",
    "gt": "greater",
    "ge": "greater_equal",
    "eq": "equal",
    "ne": "not_equal",
}
_UNARY = "abs sqrt rsqrt exp exp2 log log2 sin cos tan sinh cosh tanh floor ceil isnan"


def _elementwise() -> Table:
    table = {op: Spelling(OPERATORS[op]) for op in (*_FUNCTIONS, "neg")}
    for op, function in _FUNCTIONS.items():
        table[f"{op}/function"] = Spelling(f"ct.{function}({{0}}, {{1}})")
    for op in ("add", "sub", "mul", "lt"):
        table[f"{op}/literal"] = Spelling(None, has_literal)
    for op in ("add", "sub", "mul"):
        table[f"wrap-{op}"] = Spelling(f"ct.wrapping_{op}({{0}}, {{1}})")
        table[f"{op}/implicit-broadcast"] = Spelling(None, second_is_broadcast)
        flushing = f"ct.{op}({{0}}, {{1}}, rounding_mode=ct.RoundingMode.RZ, flush_to_zero=True)"
        table[f"{op}/rounding"] = Spelling(flushing, of_dtype("f32"))
    for op in ("min", "max"):
        table[op] = table[f"f{op}"] = Spelling(f"ct.{op}imum({{0}}, {{1}})")
        table[f"{op}/builtin"] = Spelling(f"{op}({{0}}, {{1}})")
        table[f"nan-{op}"] = Spelling(f"ct.{op}imum({{0}}, {{1}}, propagate_nan=True)")
    scalar_bool = all_of(is_scalar, of_dtype("bool"))
    return (
        table
        | {op: Spelling(f"ct.{op}({{0}})") for op in _UNARY.split()}
        | {
            "neg/function": Spelling("ct.negative({0})"),
            "abs/builtin": Spelling("abs({0})"),
            "mul/assume-divisible": Spelling(
                "ct.assume_divisible_by({0} * {1}, {literal})", all_of(is_scalar, by_power_of_two)
            ),
            "signed-floordiv": Spelling(OPERATORS["floordiv"]),
            "signed-floordiv/divmod": Spelling("ct.divmod({0}, {1})[0]"),
            "signed-mod": Spelling(OPERATORS["mod"]),
            "signed-mod/divmod": Spelling("ct.divmod({0}, {1})[1]"),
            "floordiv/divmod": Spelling("divmod({0}, {1})[0]"),
            "ceildiv": Spelling("ct.cdiv({0}, {1})"),
            "shl": Spelling("ct.bitwise_lshift({0}, {1})"),
            "shl/operator": Spelling(OPERATORS["shl"]),
            "shr": Spelling("ct.bitwise_rshift({0}, {1})"),
            "shr/operator": Spelling(OPERATORS["shr"]),
            "invert": Spelling("(~{0})"),
            "invert/function": Spelling("ct.bitwise_not({0})"),
            "not": Spelling(),
            "and/keyword": Spelling("({0} and {1})", scalar_bool),
            "or/keyword": Spelling("({0} or {1})", scalar_bool),
            "lt/chained": Spelling("({0} < {1} <= {1})", is_scalar),
            "atan2": Spelling("ct.atan2({0}, {1})"),
            "pow": Spelling("ct.pow({0}, {1})"),
            "pow/operator": Spelling("({0} ** {1})"),
            "select": Spelling("ct.where({2}, {0}, {1})"),
            "choose": Spelling("({0} if {2} else {1})"),
            "choose/where": Spelling("ct.where({2}, {0}, {1})"),
            "choose/branches": Spelling(None, lambda use: not in_loop_header(use)),
            "cast": Spelling("ct.astype({0}, {dtype})"),
            "cast/method": Spelling("{0}.astype({dtype})", is_tile),
            "wrap": Spelling("ct.astype({0}, {dtype})"),
            "wrap/bitcast": Spelling(
                "ct.bitcast({0}, {dtype})",
                lambda use: use.first.element.bits == use.type.element.bits,
            ),
            "reinterpret": Spelling(
                "ct.unpack_from_bytes(ct.pack_to_bytes({0}), {dtype}).reshape({shape})"
            ),
        }
    )


_SHAPES: Table = {
    "full": Spelling("ct.full({shape}, {0}, {dtype})"),
    "full/zeros": Spelling("ct.zeros({shape}, {dtype})", filled_with(0)),
    "full/ones": Spelling("ct.ones({shape}, {dtype})", filled_with(1)),
    "full/broadcast": Spelling("ct.broadcast_to({0}, ct.static_eval({shape}))"),
    # Each element is written out.
    "full/astile": Spelling(None, lambda use: use.type.size <= 8),
    "iota": Spelling(),
    "iota/start-step": Spelling("ct.arange({length}, dtype={dtype}, start={0}, step={1})"),
    "transpose": Spelling("ct.transpose({0})"),
    "transpose/permute": Spelling("{0}.permute((1, 0))"),
    "permute": Spelling("ct.permute({0}, {axes})"),
    "reshape": Spelling("ct.reshape({0}, {shape})"),
    "reshape/method": Spelling("{0}.reshape(ct.ensure_constant({shape}))"),
    "reshape/expand-dims": Spelling(None, adds_unit_axis),
    "reshape/subscript": Spelling(None, adds_unit_axis),
    "broadcast": Spelling("ct.broadcast_to({0}, {shape})"),
    "subtile": Spelling("ct.extract({0}, {index}, {shape})"),
    "subtile/method": Spelling("{0}.extract({index}, {shape})"),
    "pick": Spelling(),
    "cat": Spelling("ct.cat(({0}, {1}), {axis})"),
    "extract": Spelling("ct.extract({0}, {index}, {unit}).item()"),
    "insert": Spelling(),
    "insert/function": Spelling("ct.insert({0}, {rest}, ct.full({unit}, {1}, {dtype}))"),
    "place": Spelling("ct.insert({0}, {rest}, {1})"),
}


def _reductions() -> Table:
    table = {"dot": Spelling("ct.sum({0} * {1})")}
    for function, combine in COMBINERS.items():
        op = function if function in ("sum", "prod") else f"a{function}"
        custom = f"{{0}}, {{axis}}, lambda a, b: {combine}, {{identity}}"
        table[op] = Spelling(f"ct.{function}({{0}}, axis={{axis}}{{keepdims}})")
        table[f"{op}/lambda"] = Spelling(f"ct.reduce({custom}{{keepdims}})", has_axis)
        scan = Spelling(f"ct.scan({custom}{{reverse}})")
        if op == function:
            table[f"cum{op}"] = Spelling(f"ct.cum{op}({{0}}, {{axis}}{{reverse}})")
            table[f"cum{op}/lambda"] = scan
        else:
            table[f"cum{function}"] = scan
            table[f"arg{function}"] = Spelling(f"ct.arg{function}({{0}}, {{axis}}{{keepdims}})")
    return table | {
        "mma": Spelling("ct.mma({1}, {2}, {0})"),
        "mma/matmul": Spelling("({0} + ct.matmul({1}, {2}))", one_dtype),
        "mma/operator": Spelling("({1} @ {2} + {0})", one_dtype),
        "mma/fast-accumulation": Spelling("ct.mma({1}, {2}, {0}, use_fast_acc=True)", is_float8),
        # Its documentation gives fp8 an f32 accumulator, and a scale for each 32 along K.
        "mma/scaled": Spelling(
            None,
            all_of(is_float8, of_dtype("f32"), lambda use: use.operands[1].shape[-1] >= 32),
        ),
    }


def _accesses() -> Table:
    table = {name: Spelling() for name in ("load", "store", "gather", "scatter")}
    for name in ("load", "store"):
        for form in ("view", "sliced", "indexed", "raw"):
            table[f"{name}/{form}"] = Spelling(None, is_tile)
        table[f"{name}/reordered"] = Spelling(None, lambda use: use.type.rank > 1)
        # cuTile refuses advanced indexing of a vector, and points to `gather`.
        table[f"{name}/advanced"] = Spelling(None, lambda use: use.type.rank > 1)
        table[f"{name}/unchecked"] = Spelling(None, is_whole)
        table[f"{name}/relaxed"] = table[f"{name}/chosen-array"] = Spelling()
    for name in ("gather", "scatter"):
        table[f"{name}/indexed"] = Spelling(None, lambda use: use.type.rank > 1)
        table[f"{name}/masked"] = table[f"{name}/raw"] = Spelling()
        table[f"{name}/unchecked"] = Spelling(None, is_whole)
    table["load/negative-zero"] = Spelling(None, all_of(is_float, pads_with_zero))
    table["load/counted"] = Spelling(None, is_tile)
    table["store/exchange"] = Spelling(None, of_dtype(*WIDE_INTS, "f32", "f64"))
    # Floats compile too. Only a GPU can show that a NaN in the output compares equal to itself.
    table["store/compare-and-swap"] = Spelling(None, of_dtype(*WIDE_INTS))
    for op in ("add", "min", "max", "and", "or", "xor"):
        # cuTile refuses other dtypes, but for adding bf16, which it refuses only before sm_90.
        floats = ("f16", "f32", "f64") * (op == "add")
        table[f"atomic-{op}"] = Spelling(None, of_dtype(*WIDE_INTS, *floats))
        table[f"atomic-{op}/view"] = Spelling(None, all_of(is_tile, is_dense))
    return table


_IN_PLACE = "add sub mul div floordiv mod and or xor shl shr mma insert place"
_STATEMENTS: Table = {f"{op}-in-place": Spelling(None, always) for op in _IN_PLACE.split()} | {
    "let": Spelling(),
    "let/annotated": Spelling("{0}: ct.Tile = {1}"),
    "let/chained": Spelling("{2} = {0} = {1}"),
    "let/unpacked": Spelling("({0},) = ({1},)"),
    "let/tuple": Spelling("{2} = (0,) + ({1},); {0} = {2}[-1]"),
    "let/comprehension": Spelling("{2} = {1}; _, {0} = tuple(x for x in ct.static_iter((0, {2})))"),
    "let/dataclass": Spelling("{2} = Box({1}); {0} = {2}.content"),
    "let/lambda": Spelling("{0} = (lambda x, y=0: x)({1})"),
    # A NaN is not equal to itself.
    "let/asserted": Spelling("{0} = {1}; ct.assert_({0} == {0})", is_int),
    "let/static-assert": Spelling("{0} = {1}; ct.static_assert({0}.dtype == {dtype})", is_tile),
    "assign": Spelling(),
    "assign/chained": Spelling("{0} = {2} = {1}", stands_alone),
    "assign/copied": Spelling("{2} = {1}; {0} = {2}", stands_alone),
    "parallel": Spelling(),
    "if": Spelling(),
    "for": Spelling(),
    "for/while": Spelling(None, is_rolled),
    "for/forever": Spelling(None, is_rolled),
    # `range` refuses a negative step: "Step must be positive".
    "for-down": Spelling(None, lambda use: not is_rolled(use)),
    "while": Spelling(),
    "while/forever": Spelling(),
    "break": Spelling(None, leaves_loop),
    "continue": Spelling(None, leaves_loop),
    "return": Spelling(None, may_return),
    "helper": Spelling(),
    "helper/decorated": Spelling(),
    "helper/nested": Spelling(),
    "helper/closure": Spelling(),
    "helper/keywords": Spelling(),
    "helper/starred": Spelling(),
    "helper/within-context": Spelling(),
}

SPELLINGS: Table = {
    **_elementwise(),
    **_SHAPES,
    **_reductions(),
    **_accesses(),
    **_STATEMENTS,
    **SIGNATURES,
}
