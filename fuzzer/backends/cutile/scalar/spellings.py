"""How cuTile writes the ops of scalar programs."""

from fuzzer.backends.scalar.expressions import PYTHON_OPS
from fuzzer.backends.scalar.records import RECORD_OPS

DTYPES = {
    **{f"f{bits}": f"ct.float{bits}" for bits in (16, 32, 64)},
    **{f"i{bits}": f"ct.int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"ct.uint{bits}" for bits in (8, 16, 32, 64)},
    "bool": "ct.bool_",
}
_MATH = (
    *("floor", "ceil", "sqrt", "exp", "log", "sin", "cos", "tanh", "exp2", "log2", "rsqrt"),
    *("sinh", "cosh", "atan2"),
)
_SYMBOLIC = ("add", "sub", "mul")
TEMPLATES = {
    **PYTHON_OPS,
    **RECORD_OPS,
    **{name: f"ct.{name}({{args}})" for name in _MATH},
    **{f"{name}/function": f"ct.{name}({{args}})" for name in ("add", "sub", "mul", "mod")},
    **{f"{name}/function": f"ct.bitwise_{name}({{args}})" for name in ("and", "or", "xor")},
    **{f"{op}/symbolic": f"{{D}}(ct.static_eval({PYTHON_OPS[op]}))" for op in _SYMBOLIC},
    **{
        f"{op}/packed": f"ct.{name}(ct.astile(({{args}}), dtype={{D}}))"
        for op, name in (("add", "sum"), ("mul", "prod"), ("min", "min"), ("max", "max"))
    },
    "min/function": "ct.minimum({args})",
    "max/function": "ct.maximum({args})",
    "floordiv/divmod": "divmod({args})[0]",
    "floored-div": "({0} // {1})",
    "floored-div/function": "ct.floordiv({args})",
    "floored-mod": "({0} % {1})",
    "floored-mod/function": "ct.mod({args})",
    "ceildiv": "ct.cdiv({args})",
    "pos": "(+{0})",
    "mul/assumed": "ct.assume_divisible_by({0} * {1}, {factor})",
    "struct-lt": "({0} < {1})",
    "struct-scale/reflected": "({1} * {0})",
    "square/integer": "({0} ** 2)",
    "square/function": "ct.pow({0}, ct.int32(2))",
    "select": "ct.where({args})",
    "cast": "ct.astype({0}, {D})",
    "cast/constructor": "{D}({0})",
    "wrap": "ct.astype({0}, {D})",
    "reinterpret": "ct.bitcast({0}, {D})",
    "print": "print({0})",
    "print/formatted": 'print(f"value {{{0}}}")',
    "print/specified": 'ct.print(f"value {{{0}:<+{python}}}", "%", sep="", end="|")',
    "print/printf": 'ct.printf("value %{c} %%", {0})',
    "print/repr": 'print(repr(({0}, f"is {{{0}}}", None)))',
    "print/joined": 'print(", ".join(("value", f"{{{0}}}", str({0}))) + ".")',
    "print/own-text": "print({0})",
}
