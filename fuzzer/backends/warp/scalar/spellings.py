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

SLICES = {"with-head": ":2", "with-column": ":, 1"}  # that these ops assign to

TEMPLATES = {
    **PYTHON_OPS,
    **{
        op: f"wp.{name}({', '.join(f'{{{at}}}' for at in range(count))})"
        for op, (name, count) in _FUNCTIONS.items()
    },
    **{f"{op}/python": PYTHON_OPS[op] for op in ("min", "max", "abs")},
    **dict.fromkeys(("scale", "matvec", "vecmat", "matmul", "quat-mul"), "({0} * {1})"),
    **{f"{op}/at": "({0} @ {1})" for op in ("matvec", "vecmat", "matmul")},
    **dict.fromkeys(("cast", "fill", "convert"), "{T}({0})"),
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
