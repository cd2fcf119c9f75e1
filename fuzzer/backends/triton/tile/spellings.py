"""How Triton writes each construct, and which uses of it Triton takes.

Its ops widen some dtypes, and a name must keep its type. So a spelling may have these fields:
`{wide}` casts a half float to f32, `{half}` casts it back, and `{back}` casts back any narrow one.
"""

from fuzzer.backends.python_text import OPERATORS
from fuzzer.backends.spelling import (
    Spelling,
    Table,
    all_of,
    call_of,
    filled_with,
    is_dense,
    is_float,
    is_int,
    is_numeric,
    is_scalar,
    is_tile,
    of_dtype,
)
from fuzzer.backends.triton.tile import conditions as when
from fuzzer.backends.triton.tile.conditions import WIDE_INTS, factors_are, operand_is
from fuzzer.backends.triton.tile.statements import statement_spellings
from strategies.tile.ir.nodes import Const
from strategies.tile.ir.uses import Use

_OWN_MATH = "sqrt rsqrt exp exp2 log log2 sin cos floor ceil erf sigmoid"
_LIBDEVICE = "tan sinh cosh tanh asin acos atan asinh log10 log1p expm1 cbrt trunc rint"
_IS_F32 = of_dtype("f32")


def _arithmetic() -> Table:
    table = {op: Spelling(text) for op, text in OPERATORS.items()}
    for op in ("add", "sub", "mul"):
        table[f"{op}/function"] = Spelling(f"tl.{op}({{0}}, {{1}})")
        table[f"wrap-{op}"] = Spelling(f"tl.{op}({{0}}, {{1}}, sanitize_overflow=False)")
    for op in ("add", "sub", "mul", "lt", "ge"):
        table[f"{op}/implicit-broadcast"] = Spelling(None, operand_is(1, "broadcast"))
        table[f"{op}/promoted"] = Spelling(None, when.promotes)
    for op in ("lt", "eq", "floordiv", "and", "shr"):
        table[f"{op}/literal"] = Spelling(None, all_of(when.has_exact_literal, _has_numbers))
    for op in ("min", "max"):
        call = f"tl.{op}imum({{0}}, {{1}}"
        table[op] = table[f"f{op}"] = Spelling(f"{call}){{half}}")
        table[f"{op}/builtin"] = Spelling(f"{op}({{0}}, {{1}}){{half}}")
        table[f"nan-{op}"] = Spelling(f"{call}, propagate_nan=tl.PropagateNan.ALL){{half}}")
    scalar_bool = all_of(is_scalar, of_dtype("bool"))
    return table | {
        "add/fma": Spelling(None, all_of(is_float, operand_is(0, "mul"))),
        "add/inline-asm": Spelling(
            'tl.inline_asm_elementwise("add.s32 $0, $1, $2;", "=r,r,r", [{0}, {1}], tl.int32,'
            " is_pure=True, pack=1)",
            of_dtype("i32"),
        ),
        "mul/multiple-of": Spelling(
            "tl.multiple_of({0} * {1}, {1})",
            all_of(is_scalar, of_dtype("i32"), when.by_power_of_two),
        ),
        "min/clamp": Spelling(None, all_of(is_float, when.clamps)),
        "max/mapped": Spelling("tl.map_elementwise(larger, {0}, {1})", is_tile),
        "abs": Spelling("tl.abs({0})"),
        "abs/method": Spelling("{0}.abs()"),
        "div": Spelling("({0} / {1}){half}"),
        "div/fdiv": Spelling("tl.fdiv({0}, {1}){half}"),
        "div/rounded": Spelling("tl.div_rn({0}, {1})", _IS_F32),
        "truncdiv": Spelling(OPERATORS["floordiv"]),
        "rem": Spelling(OPERATORS["mod"]),
        # It adds the divisor first, which must not overflow.
        "ceildiv": Spelling("tl.cdiv({0}.to(tl.int64), tl.cast({1}, tl.int64)).to({dtype})"),
        "mulhi": Spelling("tl.umulhi({0}, {1})", of_dtype("u32")),
        "invert": Spelling("(~{0})"),
        "not": Spelling("(~{0})"),
        "not/keyword": Spelling("(not {0})", is_scalar),
        "and/keyword": Spelling("({0} and {1})", scalar_bool),
        "or/keyword": Spelling("({0} or {1})", scalar_bool),
        "and/method": Spelling("{0}.logical_and({1})", of_dtype("bool")),
        "isnan": Spelling("({0} != {0})"),
        "select": Spelling("tl.where({2}, {0}, {1})"),
        "select/masked-load": Spelling(None, when.selects_a_whole_load),
        "select/mapped": Spelling("tl.map_elementwise(either, {2}, {0}, {1})", is_tile),
        "choose": Spelling("({0} if {2} else {1})"),
        "choose/where": Spelling("tl.where({2}, {0}, {1})"),
        "cast": Spelling("{0}.to({dtype})"),
        "cast/function": Spelling("tl.cast({0}, {dtype})"),
        "cast/toward-zero": Spelling(
            '{0}.to({dtype}, fp_downcast_rounding="rtz")',
            lambda use: use.first.dtype == "f32" and use.dtype in ("f16", "bf16", "e5m2"),
        ),
        "wrap": Spelling("{0}.to({dtype})"),
        "wrap/bitcast": Spelling("{0}.to({dtype}, bitcast=True)", _keeps_width),
        "reinterpret": Spelling("{0}.to({dtype}, bitcast=True).reshape({shape})", _keeps_width),
    }


def _has_numbers(use: Use) -> bool:
    return use.first.element.is_numeric


def _keeps_width(use: Use) -> bool:
    return use.first.element.bits == use.type.element.bits


def _math() -> Table:
    """These take only f32 and f64."""
    table = {op: Spelling(f"tl.{op}({{0}}{{wide}}){{half}}") for op in _OWN_MATH.split()}
    for op in (*_LIBDEVICE.split(), *(f"{op}/libdevice" for op in ("exp", "log", "sqrt", "floor"))):
        table[op] = Spelling(f"libdevice.{op.partition('/')[0]}({{0}}{{wide}}){{half}}")
    for op in ("atan2", "pow"):
        table[op] = Spelling(f"libdevice.{op}({{0}}{{wide}}, {{1}}{{wide}}){{half}}")
    return table | {
        "sqrt/rounded": Spelling("tl.sqrt_rn({0})", _IS_F32),
        "normalised-exp": Spelling(
            "tl.softmax({0}, {axis}, keep_dims=True)", of_dtype("f32", "f64")
        ),
    }


_SHAPES: Table = {
    "full": Spelling("tl.full({shape}, {0}, {dtype})"),
    "full/zeros": Spelling("tl.zeros({shape}, {dtype})", filled_with(0)),
    "full/added": Spelling("(tl.zeros({shape}, {dtype}) + {0})", is_numeric),
    "full/constancy": Spelling(
        "tl.max_constancy(tl.full({shape}, {0}, {dtype}), {shape})",
        lambda use: is_int(use) and not isinstance(call_of(use).args[0], Const),
    ),
    "iota": Spelling(),
    "transpose": Spelling("{0}.T"),
    "transpose/function": Spelling("tl.trans({0})"),
    "permute": Spelling("tl.permute({0}, {axes})"),
    "reshape": Spelling(),
    "reshape/method": Spelling("{0}.reshape({shape})"),
    "reshape/raveled": Spelling("tl.reshape(tl.ravel({0}), {shape})"),
    "reshape/expand-dims": Spelling("tl.expand_dims({0}, {new_axis})", when.adds_unit_axis),
    "reshape/unsqueeze": Spelling("tl.unsqueeze({0}, {new_axis})", when.adds_unit_axis),
    "broadcast": Spelling("tl.broadcast_to({0}{raised}, {shape})"),
    "broadcast/pair": Spelling("tl.broadcast({0}, tl.zeros({shape}, tl.int32))[0]"),
    "subtile": Spelling(),
    "subtile/split": Spelling(None, when.takes_a_half),
    "slice": Spelling(),
    "slice/flip": Spelling(None, all_of(is_numeric, when.only_flips)),
    "pick": Spelling(),
    "pick/squeeze": Spelling(),
    "pick/masked-sum": Spelling(None, is_numeric),
    "take": Spelling(),
    "cat": Spelling(),
    "cat/function": Spelling("tl.cat({0}, {1}, dim={axis})"),
    "interleave": Spelling("tl.interleave({0}, {1})", when.along_last_axis),
    "extract": Spelling(),
    "extract/masked-sum": Spelling(None, is_numeric),
    "insert": Spelling(),
    "place": Spelling(),
    "add-diagonal": Spelling(
        "tl.where(tl.arange(0, {length})[:, None] == tl.arange(0, {length}), {0} + {1}, {0})"
    ),
}


def _reductions() -> Table:
    table: dict[str, Spelling] = {}
    for op, name, combiner in (
        ("sum", "sum", "plus"),
        ("amin", "min", "least"),
        ("amax", "max", "greatest"),
    ):
        table[op] = Spelling(f"tl.{name}({{0}}{{along}}){{back}}")
        table[f"{op}/negative-axis"] = Spelling(
            f"{{0}}.{name}({{from_end}}{{keep}}){{back}}", when.has_axis
        )
        table[f"{op}/combiner"] = Spelling(f"tl.reduce({{0}}, {{axis}}, {combiner}{{keep}})")
    for name, combiner in (("min", "least"), ("max", "greatest")):
        indexed = f"tl.{name}({{0}}{{along}}, return_indices=True)"
        table[f"f{name}-reduce"] = table[f"a{name}"]
        table[f"a{name}/with-indices"] = Spelling(f"{indexed}[0]{{half}}", when.has_axis)
        table[f"arg{name}"] = Spelling(f"tl.arg{name}({{0}}{{along}})", when.has_axis)
        table[f"arg{name}/with-indices"] = Spelling(f"{indexed}[1]")
        table[f"cum{name}"] = Spelling(
            f"tl.associative_scan({{0}}, {{axis}}, {combiner}{{reverse}})"
        )
    return table | {
        "sum/paired": Spelling(
            "tl.reduce(({0}, tl.zeros_like({0})), {axis}, plus_pairs{keep})[0]", when.has_axis
        ),
        "sum/reordered": Spelling(
            "tl.sum(tl.view({0}, ({source_size},))){back}", lambda use: not when.has_axis(use)
        ),
        "sum/typed": Spelling("tl.sum({0}{along}, dtype={dtype})"),
        "prod": Spelling("tl.reduce({0}, {axis}, times{keep})"),
        "xor-reduce": Spelling("tl.xor_sum({0}{along})"),
        "or-reduce": Spelling("tl.reduce_or({0}, {axis}{keep})"),
        "dot": Spelling("tl.sum({0} * {1}){back}"),
        "histogram": Spelling("tl.histogram({0}, {length})"),
        "cumsum": Spelling("tl.cumsum({0}, {axis}{reverse}){back}"),
        "cumsum/combiner": Spelling("tl.associative_scan({0}, {axis}, plus{reverse})"),
        "cumsum/paired": Spelling(
            "tl.associative_scan((tl.zeros_like({0}), {0}), {axis}, plus_pairs{reverse})[1]"
        ),
        "cumsum/flipped": Spelling(
            "tl.flip(tl.cumsum(tl.flip({0}, {axis}), {axis}, reverse={forward}), {axis}){back}"
        ),
        "exclusive-cumsum": Spelling("(tl.cumsum({0}, {axis}){back} - {0})"),
        "cumprod": Spelling("tl.cumprod({0}, {axis}{reverse}){back}"),
        # "only minor dimension is currently supported"
        "sort": Spelling("tl.sort({0}{descending}){back}", when.along_last_axis),
        "sort/topk": Spelling("tl.topk({0}, {length}){back}", lambda use: call_of(use).reverse),
        "sort/merged": Spelling(
            "tl.bitonic_merge(tl.sort({0}, descending={forward}){descending}){back}",
            lambda use: use.type.shape[-1] > 1,
        ),
    }


def _products() -> Table:
    split = 'tl.dot({{1}}.to(tl.float32), {{2}}.to(tl.float32), {{0}}, input_precision="{}")'
    is_float8 = factors_are("e4m3", "e5m2")
    table = {
        "mma": Spelling(
            "tl.dot({1}, {2}, {0}{product})", all_of(when.is_deep_enough, when.fits_shared_memory)
        ),
        "mma/added": Spelling("({0} + tl.dot({1}, {2}{product}))"),
        "mma/transposed": Spelling(
            "tl.dot({2}.T, {1}.T, {0}.T{product}).T", lambda use: use.type.rank == 2
        ),
        "mma/broadcast": Spelling(
            "({0} + tl.sum({1}.to({dtype})[:, :, None] * {2}.to({dtype})[None, :, :], 1))",
            all_of(lambda use: use.type.rank == 2, when.has_few_terms),
        ),
        "mma/imprecise": Spelling(
            "tl.dot({1}, {2}, {0}{product}, max_num_imprecise_acc=32)", is_float8
        ),
        "mma/scaled": Spelling(
            None,
            all_of(
                _IS_F32,
                factors_are("e4m3", "e5m2", "bf16"),
                lambda use: use.type.rank == 2 and use.operands[1].shape[-1] >= 32,
            ),
        ),
    }
    # Each splits a factor into parts and drops the least products. These factors have none such.
    for precision, factors in (("tf32x3", "tf32"), ("bf16x6", "tf32"), ("bf16x3", "bf16")):
        suits = all_of(factors_are(factors), when.is_finite_and_exact)
        table[f"mma/{precision}"] = Spelling(split.format(precision), suits)
    return table


# By form, the further arguments of a load or store through pointers.
ACCESS_KEYWORDS = {
    "load/cached": 'cache_modifier=".ca"',
    "load/uncached": 'cache_modifier=".cg"',
    "load/evicted": 'eviction_policy="evict_first"',
    "load/volatile": "volatile=True",
    "store/streaming": 'cache_modifier=".cs"',
    "store/evicted": 'eviction_policy="evict_last"',
    **{f"atomic-{op}/relaxed": 'sem="relaxed"' for op in ("add", "min", "max", "and", "or", "xor")},
}
# The dtypes that each atomic takes through pointers, and through a descriptor.
_ATOMICS = {
    "add": ((*WIDE_INTS, "f16", "bf16", "f32", "f64"), ("i32", "u32", "u64", "f16", "bf16", "f32")),
    **dict.fromkeys(("min", "max"), ((*WIDE_INTS, "f32", "f64"), WIDE_INTS)),
    **dict.fromkeys(("and", "or", "xor"), (WIDE_INTS, WIDE_INTS)),
}


def _accesses() -> Table:
    table = {name: Spelling() for name in ("load", "gather", *ACCESS_KEYWORDS)}
    table["store"] = table["scatter"] = Spelling(None, when.is_ordered)
    for name in ("load", "store"):
        for form in ("hinted", "masked", "offsets-first"):
            table[f"{name}/{form}"] = Spelling(None, is_tile)
        table[f"{name}/stepped-pointers"] = Spelling(None, when.stepping_loop)
        for form in ("descriptor", "local-descriptor", "descriptor-function"):
            table[f"{name}/{form}"] = Spelling(None, when.suits_a_descriptor)
        # To pad with NaN it asks a PyTorch dtype whether it is a float.
        table[f"{name}/host-descriptor"] = Spelling(
            None, lambda use: when.suits_a_descriptor(use) and not when.pads_with("nan")(use)
        )
        table[f"{name}/block-pointer"] = Spelling(
            None,
            lambda use: is_tile(use) and is_numeric(use) and not when.pads_with("inf", "-inf")(use),
        )
    for name in ("gather", "scatter"):
        table[f"{name}/masked"] = table[f"{name}/offsets-first"] = Spelling()
        table[f"{name}/descriptor"] = Spelling(
            None, all_of(when.moves_whole_rows, when.suits_a_descriptor)
        )
    for op, (plain, tiled) in _ATOMICS.items():
        table[f"atomic-{op}"] = Spelling(None, of_dtype(*plain))
        table[f"atomic-{op}/descriptor"] = Spelling(
            None, all_of(is_dense, of_dtype(*tiled), when.suits_a_descriptor)
        )
    return table | {
        # What a masked atomic load gives is unspecified.
        "load/atomic": Spelling(None, all_of(is_numeric, when.is_whole)),
        "store/atomic": Spelling(None, is_numeric),
        "store/two-parts": Spelling(None, is_tile),
        "store/exchange": Spelling(None, of_dtype(*WIDE_INTS, "f32", "f64")),
        # It has no mask, and a NaN in the output would not equal itself.
        "store/compare-and-swap": Spelling(None, all_of(of_dtype(*WIDE_INTS), when.is_whole)),
    }


SPELLINGS: Table = {
    **_arithmetic(),
    **_math(),
    **_SHAPES,
    **_reductions(),
    **_products(),
    **_accesses(),
    **statement_spellings(),
}
