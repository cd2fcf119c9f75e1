"""Triton's own words for the features of a case and for its failures."""

from fuzzer.backends.description import Vocabulary
from fuzzer.backends.triton.tile.kernel import AMD_KEYWORDS, KEYWORDS, NVIDIA_KEYWORDS
from fuzzer.backends.triton.tile.statements import RANGES

_ATOMICS = ("add", "min", "max", "and", "or", "xor")
_DESCRIPTORS = {
    "descriptor": "a tensor descriptor",
    "descriptor-function": "a tensor descriptor",
    "local-descriptor": "a tensor descriptor made at its use",
    "host-descriptor": "a host-side tensor descriptor",
    "block-pointer": "a block pointer",
    "stepped-pointers": "pointers that the loop advances",
}

VOCABULARY = Vocabulary(
    calls=("tl.{}", "libdevice.{}"),
    symptoms={
        r"`ptxas` (?:raised|failed)": "ptxas crashes on",
        r"^ptxas ": "ptxas refuses the code for",
        r"^Assertion `([\w.:()<> ]{9,45})'": r"Assertion `\1` fails on",
        r"^Assertion .*' (\w+)": r"Assertion failure in `\1` on",
        r"^Assertion ": "Assertion failure on",
        r"^LLVM ERROR": "LLVM error on",
        r"^UNREACHABLE|UNREACHABLE executed": "Unreachable code reached on",
        r"^Pipeline failed while executing (\w+)": r"`\1` crashes on",
    },
    words={
        **{
            f"{access}/{form}": f"a {access} through {words}"
            for access in ("load", "store")
            for form, words in _DESCRIPTORS.items()
        },
        **{f"atomic-{op}/descriptor": f"a descriptor's `atomic_{op}`" for op in _ATOMICS},
        **{
            f"{loop}/{form}": f"a {direction}loop with `{keywords}`"
            for loop, direction in (("for", ""), ("for-down", "downward "))
            for form, keywords in RANGES.items()
        },
        **{name: f"`{text}`" for name, text in (KEYWORDS | NVIDIA_KEYWORDS | AMD_KEYWORDS).items()},
        **dict.fromkeys(("mma", "mma-in-place"), "tl.dot"),
        **dict.fromkeys(("take", "subtile", "slice", "pick", "extract"), "tl.gather"),
        **dict.fromkeys(("select", "insert", "insert-in-place", "add-diagonal"), "tl.where"),
        **dict.fromkeys(("cummin", "cummax", "cumsum/combiner"), "tl.associative_scan"),
        **dict.fromkeys(("min", "fmin", "nan-min"), "tl.minimum"),
        **dict.fromkeys(("max", "fmax", "nan-max"), "tl.maximum"),
        **dict.fromkeys(("amin", "fmin-reduce"), "tl.min"),
        **dict.fromkeys(("amax", "fmax-reduce"), "tl.max"),
        **dict.fromkeys(("floordiv", "truncdiv"), "`//`"),
        **dict.fromkeys(("mod", "rem"), "`%`"),
        "gather": "a load through computed pointers",
        "scatter": "a store through computed pointers",
        "gather/descriptor": "a descriptor's `gather`",
        "scatter/descriptor": "a descriptor's `scatter`",
        "select/masked-load": "a masked load",
        "store/two-parts": "two masked stores",
        "store/exchange": "tl.atomic_xchg",
        "store/compare-and-swap": "tl.atomic_cas",
        "store/atomic": "tl.atomic_store",
        "load/atomic": "tl.atomic_load",
        "mma/scaled": "tl.dot_scaled",
        "mma/broadcast": "a sum of broadcast products",
        "helper/noinline": "a `noinline` function",
        "iota": "tl.arange",
        "broadcast": "tl.broadcast_to",
        "cat": "tl.join",
        "prod": "tl.reduce",
        "xor-reduce": "tl.xor_sum",
        "or-reduce": "tl.reduce_or",
        "normalised-exp": "tl.softmax",
        "mulhi": "tl.umulhi",
        "ceildiv": "tl.cdiv",
        **dict.fromkeys(("place", "place-in-place"), "tl.gather"),
        "const/factory": "calling two `@triton.jit` functions that one factory made",
        "shadowing-comprehension": "a variable that is named like a local",
        "let/filtered": "a comprehension with an `if`",
        "specialized": "specialized integer arguments",
        "passed-shapes": "shapes and strides as arguments",
        "wide-indices": "int64 offsets",
        "assumes": "`tl.assume`",
        "grid-swizzled": "`tl.swizzle2d`",
    },
)
