"""The first release of CuTe DSL, and the first architecture, with each feature."""

from fuzzer.backends.cute.tile.launcher import TENSOR_ARGUMENTS
from fuzzer.backends.cute.tile.spellings import SPELLINGS, having
from fuzzer.backends.cute.tile.threads import RUNS

_RELEASES = {
    "4.3": [
        *having("/value", "/warp", "/slabs", "implicit-broadcast", "fast-divmod", "hierarchical"),
        *("let/registers", "tiles-hierarchical", "if/vote", *TENSOR_ARGUMENTS),
        *RUNS,
        *("min", "max", "abs"),  # earlier, `cutlass.min` and `cutlass.max` take no vectors
    ],
    "4.4": [
        *having("atomic", "/pointer", "/exchange", "/compare-and-swap", "/redux"),
        *("let/swizzled", "tiles-swizzled", *having("/annotated")),
    ],
    "4.5": ["floor", "wrap/bitcast", *having("/masked", "/dereference", "/f-string")],
    "4.6": [
        *("e4m3", "e5m2"),  # earlier releases take them only in multiples of four
        *("acos", "asin", "atan", "atan2", "tan", "tanh"),  # earlier, only the device has them
        *("sinh", "cosh", "ceil", "trunc", "isnan", "add/fma", "div/full"),
        *("fmin", "fmax", "nan-min", "nan-max", "reinterpret/value", "invert/operator"),
        *("cbrt", "expm1", "log1p", "asinh", "rint", *having("/function", "/arch-")),
        *("sin/sincos", "cos/sincos", "abs/copysign"),
        *(name for name in SPELLINGS if name.endswith(("/red", "/red-relaxed"))),
    ],
    "4.7": ["next-frontend"],
    "4.9": [
        *("rem", "signed-mod", "signed-floordiv/function", "python-divmod", "slice/value"),
    ],
}


SINCE = {name: release for release, names in _RELEASES.items() for name in names}
LEAST_ARCH = {"e4m3": 89, "e5m2": 89, "insert-in-place/elected": 90}
