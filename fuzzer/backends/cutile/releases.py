"""The first release of cuTile, and the first architecture, with each feature."""

from fuzzer.backends.cutile.spellings import SPELLINGS

_ATOMIC_FORMS = [name for name in SPELLINGS if name.startswith("atomic") and "/" in name]
_RELEASES = {
    "1.4": [
        *("load/advanced", "store/advanced", "gather", "scatter"),
        *("full/astile", "reinterpret", "mma/fast-accumulation", "mma/scaled", *_ATOMIC_FORMS),
        *("num_worker_warps=4", "num_worker_warps=8", "wide-indices"),
        *("let/dataclass", "helper/starred", "load/stepped-view", "store/stepped-view"),
    ],
    "1.5": ["iota/start-step", "mul/assume-divisible", "let/comprehension"],
    "1.6": [
        *("signed-floordiv/divmod", "signed-mod/divmod", "floordiv/divmod", "nan-min", "nan-max"),
        *("shl/operator", "shr/operator", "shl-in-place", "shr-in-place", "reshape/method"),
        *("insert/function", "place", "place-in-place", "load/unchecked", "store/unchecked"),
        *("break", "grid-dependencies", "helper/within-context"),
        *("load/unchecked-view", "store/unchecked-view", "cast/rounding"),
    ],
    "1.7": ["return-from-loop"],
    "1.8": ["wrap-add", "wrap-sub", "wrap-mul"],
}


SINCE = {name: release for release, names in _RELEASES.items() for name in names}
LEAST_ARCH = dict.fromkeys(
    ("e4m3", "e5m2", "num_ctas=2", "num_ctas=4", "grid-dependencies"), 90
) | {"mma/scaled": 100}
