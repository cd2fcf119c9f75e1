"""How CuTe DSL writes the ops of scalar programs."""

from fuzzer.backends.scalar.expressions import PYTHON_OPS
from fuzzer.backends.scalar.records import RECORD_OPS

_MATH = (
    *("sqrt", "exp", "log", "sin", "cos", "tanh", "exp2", "log2", "rsqrt", "sinh", "cosh"),
    *("atan", "floor", "ceil", "trunc"),
)
# By op, its function in `cute.math`, where all operands have the result's type.
_FUNCTIONS = {
    **{name: name for name in ("atan2", "fma", "copysign", "clamp")},
    **{f"{name}/math": name for name in ("add", "sub", "mul", "div", "neg", "abs")},
    "round-away": "round",
    "round-even": "roundeven",
    "floored-div": "floordiv",
    "floored-mod": "mod",
    "truncated-mod": "rem",
}

TEMPLATES = {
    **PYTHON_OPS,
    **RECORD_OPS,
    **{name: f"cute.math.{name}({{D}}({{0}}))" for name in _MATH},
    **{op: f"cute.math.{name}({{args}})" for op, name in _FUNCTIONS.items()},
    **{f"{name}/function": f"cutlass.{name}({{args}})" for name in ("min", "max")},
    **{f"{op}/typed": f"cute.math.{op}({{D}}({{0}}), {{D}}({{1}}))" for op in ("min", "max")},
    "sin/paired": "cute.math.sincos({0})[0]",
    "cos/paired": "cute.math.sincos({0})[1]",
    "square/function": "cute.math.pow({0}, {D}(2.0))",
    "square/integer": "cute.math.fpowi({0}, cutlass.Int32(2))",
    "square/operator": "({0} ** 2)",
    "floordiv/fast": "({0} // cute.FastDivmodDivisor({1}))",
    "mod/fast": "divmod({0}, cute.FastDivmodDivisor({1}))[1]",
    "mul/assumed": "cute.assume({0} * {1}, divby={factor})",
    "tuple-lt": "({0} < {1})",
    "tuple-le": "({0} <= {1})",
    "tuple-ge": "({0} >= {1})",
    "in/list": "({0} in {1})",
    "struct-scale/reflected": "({1} * {0})",
    "both/all": "all([{args}])",
    "both/function": "cutlass.and_({args})",
    "either/any": "any(item for item in ({args}))",
    "either/function": "cutlass.or_({args})",
    "number-and": "({0} and {1})",
    "number-or": "({0} or {1})",
    **{
        f"{op}/vector": f"(pair({{D}}({{0}})) {symbol} pair({{D}}({{1}})))[1]"
        for op, symbol in (("add", "+"), ("sub", "-"), ("mul", "*"))
    },
    "neg/vector": "(-pair({D}({0})).to_vector())[1]",
    "cast/vector": "pair({0}).to({D})[1:][0]",
    "reinterpret/vector": "pair({0}).bitcast({D})[1]",
    "not/function": "cutlass.not_({0})",
    "choose/generated": "cutlass.if_generate({0}, lambda: {1}, lambda: {2}, return_types=[{D}])",
    "select": "{D}(cutlass.select_({args}))",
    "cast": "{D}({0})",
    "cast/method": "{0}.to({D})",
    "wrap": "{D}({0})",
    "wrap/method": "{0}.to({D})",
    "reinterpret": "{0}.bitcast({D})",
    "print": 'cute.printf("{{}}", {0})',
    "print/formatted": 'cute.printf(f"value {{{0}}}")',
    "print/specified": 'cute.printf(f"value {{{0}:+{python}}} {{{0}}} {{THREADS!r:>2}}")',
    "print/several": "cute.printf({0}, True, 2, 0.5, (1, THREADS))",
    "print/printf": 'cute.printf("value %-{c} %%", {0})',
}
# These compile only for the GPU.
DEVICE_TEMPLATES = {
    **{name: f"cute.math.{name}({{0}})" for name in ("cbrt", "erf")},
    "reciprocal": "cute.math.rcp({0})",
    **{
        f"{name}/rounded": f"cute.math.{name}({{args}}, rounding=cute.math.RoundingMode.ZERO)"
        for name in ("add", "mul", "div", "fma", "sqrt")
    },
    "reciprocal/rounded": "cute.math.rcp({0}, rounding=cute.math.RoundingMode.ZERO)",
}
LAUNCH_OPTIONS = {
    "bounded-launch": "max_number_threads=(THREADS, 1, 1), min_blocks_per_mp=2",
    "cooperative-launch": "cooperative=True",
    "shared-carveout": "preferred_smem_carveout=50",
    "cluster-launch": "cluster=(1, 1, 1)",
    "sized-launch": "smem=16384, smem_merge_branch_allocs=True",
}
PAIR = """
def pair(x):
    return cute.TensorSSA.from_vector(cutlass.Vector.from_elements((x, x), x.dtype), dtype=x.dtype)
"""
