"""How CuTe DSL writes each construct, and which uses of it the DSL takes."""

from fuzzer.backends.cute.tile import accesses, conditions, products, reductions, storage
from fuzzer.backends.cute.tile.conditions import second_is, suits_value
from fuzzer.backends.cute.tile.signatures import SIGNATURES
from fuzzer.backends.cute.tile.threads import WARP_SIZE
from fuzzer.backends.python_text import INFIX, OPERATORS
from fuzzer.backends.spelling import (
    Spelling,
    Table,
    all_of,
    call_of,
    is_float,
    is_numeric,
    is_rolled,
    is_scalar,
    is_tile,
    of_dtype,
    stands_alone,
)
from strategies.tile.ir.nodes import If
from strategies.tile.ir.uses import Use

_MATH = (
    "sqrt rsqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh"
    " asinh floor ceil trunc isnan"
)
_WORDS = ("i32", "i64", "u32", "u64")
_VALUE = Spelling(None, suits_value)


def _has_arithmetic(use: Use) -> bool:
    return use.type.element.kind != "operand"


def _is_unsigned(use: Use) -> bool:
    return use.type.element.is_unsigned


def _is_whole(use: Use) -> bool:
    return is_tile(use) and not use.is_ragged


def _line_length(use: Use) -> int:
    return use.first.shape[call_of(use).axis or 0]


def _arithmetic() -> Table:
    table = {op: Spelling(text) for op, text in OPERATORS.items()}
    for op in ("add", "sub", "mul", "lt"):
        table[f"{op}/literal"] = Spelling(None, conditions.has_literal)
        table[f"{op}/promoted"] = Spelling(None, second_is("cast", conditions.is_promoted))
        small = second_is("broadcast", lambda use, _: conditions.is_small(use))
        table[f"{op}/implicit-broadcast"] = Spelling(None, small)
    for op in ("add", "sub", "mul"):
        # These functions, and `neg`, are documented as floating-point.
        table[f"{op}/function"] = Spelling(f"cute.math.{op}({{0}}, {{1}})", is_float)
        # The DSL does not say what a signed overflow gives.
        table[f"wrap-{op}"] = Spelling(OPERATORS[op], _is_unsigned)
    for op in ("add", "mul"):
        table[f"{op}/scalar-first"] = Spelling(f"({{1}} {INFIX[op]} {{0}})", conditions.has_scalar)
    for op in ("min", "max"):
        table[op] = Spelling(f"cutlass.{op}({{0}}, {{1}})")
        table[f"{op}/builtin"] = Spelling(f"{op}({{0}}, {{1}})", is_scalar)
        table[f"{op}/where"] = Spelling(None, is_tile)
        table[f"{op}/function"] = table[f"f{op}"] = Spelling(f"cute.math.{op}({{0}}, {{1}})")
        table[f"nan-{op}"] = Spelling(f"cute.math.{op}({{0}}, {{1}}, propagate_nan=True)")
    # Other floats compile too. Only a GPU can show whether they stay within the oracle's bounds.
    for op in ("sqrt", "rsqrt", "exp2"):
        table[f"{op}/fastmath"] = Spelling(f"cute.math.{op}({{0}}, fastmath=True)", of_dtype("f32"))
    index, truth = all_of(is_scalar, of_dtype("i32")), all_of(is_scalar, of_dtype("bool"))
    single = all_of(is_scalar, of_dtype("f32"))
    for op in ("fmin", "fmax", "max"):
        table[f"{op}/arch"] = Spelling(f"cute.arch.f{op[-3:]}({{0}}, {{1}})", single)
    for op, function in (("and", "all"), ("or", "any")):
        table[f"{op}/keyword"] = Spelling(f"cutlass.Boolean({{0}} {op} {{1}})", truth)
        table[f"{op}/builtin"] = Spelling(f"cutlass.Boolean({function}([{{0}}, {{1}}]))", truth)
    for at, op in enumerate(("floordiv", "mod")):
        fast = f"cutlass.Int32(divmod({{0}}, cute.FastDivmodDivisor({{1}}))[{at}])"
        table[f"{op}/fast-divmod"] = Spelling(fast, index)
    return (
        table
        | {op: Spelling(f"cute.math.{op}({{0}})") for op in _MATH.split()}
        | {
            "add/fma": Spelling(
                "cute.math.fma({1}, {2}, {0})",
                second_is("mul", lambda use, _: is_float(use) and use.operands[1] == use.first),
            ),
            "neg/function": Spelling("cute.math.neg({0})", is_float),
            "abs": Spelling("abs({0})"),
            "abs/function": Spelling("cute.math.abs({0})"),
            "abs/where": Spelling(None, is_tile),
            "div/function": Spelling("cute.math.div({0}, {1})"),
            "div/full": Spelling("cute.math.div({0}, {1}, full=True)", single),
            "signed-floordiv": Spelling(OPERATORS["floordiv"]),
            "signed-floordiv/function": Spelling("cute.math.floordiv({0}, {1})"),
            # What `%` gives for a negative operand depends on the release and the options.
            "signed-mod": Spelling("cute.math.mod({0}, {1})"),
            "signed-mod/operator": Spelling(
                OPERATORS["mod"], lambda use: "python-divmod" in use.program.options
            ),
            "rem": Spelling("cute.math.rem({0}, {1})"),
            "ceildiv": Spelling(
                "cutlass.Int32(cute.ceil_div({0}, {1}))",
                all_of(index, conditions.has_small_divisor),
            ),
            "ceildiv/typed-divisor": Spelling(),
            "invert": Spelling(),
            "invert/operator": Spelling("(~{0})", is_tile),
            "not": Spelling(),
            "rint": Spelling("cute.math.roundeven({0})"),
            "atan2": Spelling("cute.math.atan2({0}, {1})"),
            "pow": Spelling("({0} ** {1})"),
            "pow/function": Spelling("cute.math.pow({0}, {1})"),
            "select": Spelling("cute.where({2}, {0}, {1})"),
            "select/expression": Spelling("({0} if {2} else {1})", is_scalar),
            "choose": Spelling("cute.where({2}, {0}, {1})"),
            "cast": Spelling("{0}.to({dtype})"),
            "cast/method": Spelling("{0}.to({dtype})", is_scalar),
            "wrap": Spelling("{0}.to({dtype})"),
            # A TensorSSA's `bitcast` is documented to flatten it; `reinterpret/value` draws that.
            "wrap/bitcast": Spelling(
                "{0}.bitcast({dtype})",
                lambda use: is_scalar(use) and use.first.element.bits == use.type.element.bits,
            ),
        }
    )


def _shapes() -> Table:
    plain = "full iota transpose permute reshape broadcast subtile slice pick take cat reinterpret"
    forms = "iota/identity reshape/composition pick/slice subtile/zipped-divide subtile/flat-divide"
    values = "broadcast reshape pick slice reinterpret extract"
    return (
        {name: Spelling() for name in (*plain.split(), *forms.split(), "place")}
        | {name: Spelling() for name in ("extract", "insert")}
        | {f"{op}/value": _VALUE for op in values.split()}
        | {"full/fill": Spelling(None, is_numeric), "extract/shuffle": Spelling(None, is_numeric)}
    )


def _reductions() -> Table:
    table = {op: Spelling() for op in (*reductions.SCANS, "argmin", "argmax", "dot", "mma")}
    for op in reductions.OPERATIONS:
        table[op] = Spelling()
        for form in ("loop", "unrolled", "while", "warp", "shuffle"):
            table[f"{op}/{form}"] = Spelling()
        table[f"{op}/value"] = Spelling(None, all_of(_reduces_vectors, suits_value))
        table[f"{op}/slabs"] = Spelling(None, all_of(_reduces_vectors, is_tile, _has_slabs))
        if op != "prod":
            table[f"{op}/redux"] = Spelling(None, of_dtype("i32", "u32"))  # as in PTX
    for op in reductions.SCANS.keys() - {"exclusive-cumsum"}:
        table[f"{op}/shuffle"] = Spelling(None, lambda use: _line_length(use) <= WARP_SIZE)
    table = dict(sorted(table.items()))
    table |= {f"mma/{form}": Spelling() for form in ("dot", "loop", *products.BLOCKS)}
    table["mma/universal"] = Spelling(None, is_float)  # the op refuses integers
    table["mma/ldmatrix"] = Spelling(None, conditions.suits_ldmatrix)
    table["mma/ldmatrix-swizzled"] = table["mma/ldmatrix"]
    return table


def _reduces_vectors(use: Use) -> bool:
    return not reductions.is_looped(use.construct, use.first, use.program.options)


def _has_slabs(use: Use) -> bool:
    return use.first.rank > 1 and _line_length(use) <= WARP_SIZE


def _accesses() -> Table:
    table = {name: Spelling() for name in ("load", "store", "gather", "scatter")}
    for name in ("load", "store"):
        for form in (*accesses.WINDOWS[1:], *accesses.COPIES, "tiled-copy"):
            table[f"{name}/{form}"] = Spelling(None, _is_whole)
        for form in accesses.MASKED:
            table[f"{name}/{form}"] = Spelling(None, all_of(is_tile, _has_arithmetic))
        for form, bits in accesses.WIDTHS.items():
            table[f"{name}/{form}"] = Spelling(None, conditions.has_vectors(bits))
        table[f"{name}/elements"] = Spelling(None, is_tile)
        table[f"{name}/pointer"] = Spelling(None, is_numeric)
    for form, bits in accesses.ASYNC_WIDTHS.items():
        table[f"load/{form}"] = Spelling(None, conditions.has_vectors(bits))
    table["store/exchange"] = Spelling(None, of_dtype(*_WORDS, "f32", "f64"))
    # Floats compile too. Only a GPU can show that a NaN in the output compares equal to itself.
    table["store/compare-and-swap"] = Spelling(None, of_dtype(*_WORDS))
    for op in ("add", "min", "max", "and", "or", "xor"):
        floats = {"add": ("f32", "f64", "f16", "bf16"), "max": ("f32",)}.get(op, ())
        table[f"atomic-{op}"] = Spelling(None, of_dtype(*_WORDS, *floats))
        table[f"atomic-{op}/ordered"] = Spelling()
        # PTX's `red` only adds floats, and bf16 only from sm_90. It has no `add.s64`.
        dtypes = ("i32", "u32", "u64", "f32", "f64", "f16") if op == "add" else _WORDS
        table[f"atomic-{op}/red"] = Spelling(None, of_dtype(*dtypes))
        table[f"atomic-{op}/red-relaxed"] = table[f"atomic-{op}/red"]
    return table


def _statements() -> Table:
    in_place = "add sub mul div floordiv mod and or xor shl shr mma insert place"
    table = {f"{op}-in-place": Spelling() for op in in_place.split()}
    table |= {f"let/{name}": Spelling(None, conditions.may_have(name)) for name in storage.LAYOUTS}
    for loop in ("for", "for-down"):
        table[loop] = Spelling()
        table[f"{loop}/while"] = Spelling(None, is_rolled)
        table[f"{loop}/range"] = Spelling("cutlass.range({})", is_rolled)
        for n in (1, 2, 3):
            table[f"{loop}/unroll-{n}"] = Spelling(f"cutlass.range({{}}, unroll={n})", is_rolled)
        table[f"{loop}/unroll-full"] = Spelling("cutlass.range({}, unroll_full=True)", is_rolled)
    alone = all_of(is_scalar, stands_alone)
    return table | {
        "let": Spelling(),
        "let/registers": Spelling(None, all_of(conditions.is_allocated, conditions.is_small)),
        "let/value": Spelling(None, conditions.may_be_value),
        "let/global": Spelling(None, conditions.may_stay_global),
        "let/scalars": Spelling(None, conditions.is_allocated),
        "let/annotated": Spelling("{0}: {dtype} = {1}", is_scalar),
        "let/chained": Spelling("{2} = {0} = {1}", is_scalar),
        "let/unpacked": Spelling("({0},) = ({1},)", is_scalar),
        "assign": Spelling(),
        "assign/scalars": Spelling(None, all_of(is_tile, stands_alone)),
        "assign/annotated": Spelling("{0}: {dtype} = {1}", alone),
        "assign/chained": Spelling("{0} = {2} = {1}", alone),
        "assign/unpacked": Spelling("[{0}, {2}] = ({1}, 0)", alone),
        "parallel": Spelling(),
        "if": Spelling(),
        "if/constexpr": Spelling(
            None,
            lambda use: (
                isinstance(use.node, If) and conditions.is_traced(use.node.condition, use.around)
            ),
        ),
        "if/vote": Spelling(None, of_dtype("bool")),
        "insert-in-place/elected": Spelling(),
        "while": Spelling(),
        "break": Spelling(None, conditions.leaves_unrolled_loop),
        "continue": Spelling(None, conditions.leaves_unrolled_loop),
        "helper": Spelling(),
        "helper/keywords": Spelling(),
        "helper/method": Spelling(),
        "helper/nested": Spelling(),
    }


SPELLINGS: Table = {
    **_arithmetic(),
    **_shapes(),
    **_reductions(),
    **_accesses(),
    **_statements(),
    **SIGNATURES,
}


def having(*parts: str) -> list[str]:
    """The spellings whose names hold any of these."""
    return [name for name in SPELLINGS if any(part in name for part in parts)]
