"""The first release of Warp with each feature."""

_RELEASES = {
    "1.12": ["full/from-thread", "mul-in-place/augmented", "div-in-place/augmented"],
    "1.13": [
        *("bf16", "dot", "load/aligned", "store/aligned", "sum/scatter", "sum/stack"),
        *("add-in-place/axpy", "sub-in-place/axpy", "add-in-place/scatter"),
        *("insert-in-place/scatter", "cholesky/upper", "cholesky-in-place/upper"),
        *("cholesky-solve/upper", "cholesky-solve-in-place/upper"),
    ],
    # Before it, min and max said nothing of NaN, and only MathDx had a Fourier transform.
    "1.14": ["cat/empty", "fmin", "fmax", "dft"],
    "1.15": ["helper/ref", "add/struct", "no-grid-stride"],
    "1.16": [
        *("slice", "subtile/slice", "pick/subscript", "pick/negative", "take"),
        "place-in-place/slice",
    ],
    # The first that is known to promise not to read `out` when `beta` is zero.
    "1.19": ["mma/overwrite"],
    "1.20": ["lower-solve/lu", "upper-solve/lu", "cholesky-solve/lu"],
    # The first that is known to document what `tile_min` and `tile_max` make of NaN.
    "1.20.1": ["fmin-reduce", "fmax-reduce"],
}

SINCE = {name: release for release, names in _RELEASES.items() for name in names}
