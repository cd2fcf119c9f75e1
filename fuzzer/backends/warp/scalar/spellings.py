"""How Warp writes the ops of scalar programs."""

from fuzzer.backends.scalar.expressions import PYTHON_OPS

DTYPES = {
    **{f"f{bits}": f"wp.float{bits}" for bits in (16, 32, 64)},
    **{f"i{bits}": f"wp.int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"wp.uint{bits}" for bits in (8, 16, 32, 64)},
    "bool": "wp.bool",
}

# By op, Warp's function and the number of its operands.
_FUNCTIONS = {
    **{name: (name, 1) for name in ("floor", "ceil", "sqrt", "exp", "log", "sin", "cos", "tanh")},
    **{name: (name, 1) for name in ("abs", "length", "normalize", "skew", "transpose", "diag")},
    **{name: (name, 1) for name in ("trace", "determinant")},
    **{name: (name, 2) for name in ("min", "max", "dot", "cross", "outer")},
    **{name: (name, 3) for name in ("clamp", "lerp")},
    **{f"{name}/function": (name, 2) for name in ("add", "sub", "mul", "div", "mod", "floordiv")},
    "neg/function": ("neg", 1),
    "select": ("where", 3),
    "hadamard": ("cw_mul", 2),
    "largest": ("max", 1),
    "diagonal": ("get_diag", 1),
    "conjugate": ("quat_inverse", 1),
    "rotate": ("quat_rotate", 2),
    "translation": ("transform_get_translation", 1),
    "rotation": ("transform_get_rotation", 1),
    "transform-point": ("transform_point", 2),
    "transform-mul": ("transform_multiply", 2),
    "transform-inverse": ("transform_inverse", 1),
    "pose/generic": ("transformation", 2),
}

# By op, the part of its first operand that it assigns the second to.
ASSIGNED = {
    "with-head": "[:2]",
    "with-column": "[:, 1]",
    "with-translation": ".p",
    "with-rotation": ".q",
}

TEMPLATES = {
    **PYTHON_OPS,
    **{
        op: f"wp.{name}({', '.join(f'{{{at}}}' for at in range(count))})"
        for op, (name, count) in _FUNCTIONS.items()
    },
    **{f"{op}/python": PYTHON_OPS[op] for op in ("min", "max", "abs")},
    **dict.fromkeys(("scale", "matvec", "vecmat", "matmul", "quat-mul"), "({0} * {1})"),
    **{f"{op}/at": "({0} @ {1})" for op in ("matvec", "vecmat", "matmul")},
    **dict.fromkeys(("cast", "wrap", "fill", "convert"), "{T}({0})"),
    "transform-mul/operator": "({0} * {1})",
    "square/function": "wp.pow({0}, {D}(2.0))",
    "scale-down": "({0} / {1})",
    "equal": "({0} == {1})",
    "zero": "{T}()",
    "pose": "{T}({0}, {1})",
    "translation/attribute": "{0}.p",
    "rotation/attribute": "{0}.q",
    "reverse": "{0}[::-1]",
    "column": "{0}[:, 1]",
}

_SAME_NAMES = (
    *("log2", "cbrt", "sinh", "cosh", "atan", "atan2", "erf", "copysign", "trunc", "frac", "sign"),
    *("ddot", "argmin", "argmax", "spatial-top", "spatial-bottom", "spatial-dot"),
    *("spatial-cross", "spatial-cross-dual", "transform-vector"),
)
_OTHER_NAMES = {
    **{f"{name}/function": f"bit_{name}" for name in ("and", "or", "xor")},
    "matrix-inverse": "inverse",
    "round-away": "round",
    "round-even": "rint",
    "quotients": "cw_div",
    "length-squared": "length_sq",
    "quat-dot": "dot",
    "smallest": "min",
    "mix": "lerp",
    "affine": "transform_point",
    "unrotate": "quat_rotate_inv",
    "rotation-matrix": "quat_to_matrix",
    "from-columns": "matrix_from_cols",
}
# By op, its function and the names of that function's parameters.
_PARAMETERS = {
    **{name: (name, "a", "b") for name in ("min", "max", "dot", "cross", "outer")},
    **{name: (name, "x") for name in ("sqrt", "abs", "floor")},
    "clamp": ("clamp", "x", "low", "high"),
    "lerp": ("lerp", "a", "b", "t"),
    "atan2": ("atan2", "y", "x"),
    "select": ("where", "cond", "value_if_true", "value_if_false"),
    "rotate": ("quat_rotate", "quat", "vec"),
    "transform-point": ("transform_point", "xform", "point"),
}
BY_KEYWORDS = {
    op: f"wp.{function}({', '.join([f'{name}={{{at}}}' for at, name in enumerate(names)][::-1])})"
    for op, (function, *names) in _PARAMETERS.items()
}
APPLIED = ("sin", "sqrt", "abs", "min", "max", "dot")  # simple enough to be passed as values
# Only plain code has these. Tiles of aggregates share those above.
PLAIN_TEMPLATES = {
    **{name: f"wp.{name.replace('-', '_')}({{args}})" for name in _SAME_NAMES},
    **{op: f"wp.{name}({{args}})" for op, name in _OTHER_NAMES.items()},
    **{f"{op}/keywords": template for op, template in BY_KEYWORDS.items()},
    "quat-of": "{T}({args})",
    "spatial": "{T}(*{0}, *{1})",
    "spatial/named": "wp.spatial_vector({args})",
    "truncated-mod": "({0} % {1})",
    "pos": "(+{0})",
    "scale/reflected": "({1} * {0})",
    "extend": "{T}(*{0}, {1})",
    "length-of": "len({0})",
    "length-of/static": "wp.static(len({0}))",
    "reinterpret": "wp.cast({0}, {D})",
    "print": "print({0})",
    "print/printf": 'wp.printf("value %{c}\\n", {0})',
}
# The ops whose functions and operators Python can call too, outside a kernel.
HOST_OPS = (
    *("add", "sub", "mul", "div", "neg", "min", "max", "abs", "clamp", "lerp", "floor", "sqrt"),
    *("exp", "sin", "copysign", "sign", "round-even", "scale", "scale-down", "hadamard", "dot"),
    *("length", "normalize", "cross", "outer", "matvec", "vecmat", "matmul", "transpose", "trace"),
    *("determinant", "matrix-inverse", "diag", "quat-mul", "conjugate", "rotate", "translation"),
    *("transform-point", "transform-mul", "transform-inverse", "spatial-cross", "mix", "reverse"),
    *("column",),
)
