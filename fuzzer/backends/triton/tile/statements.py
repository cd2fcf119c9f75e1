"""How Triton writes loops, bindings and helpers, and which uses of them it takes."""

from fuzzer.backends.spelling import (
    Spelling,
    Table,
    all_of,
    is_float,
    is_int,
    is_numeric,
    is_rolled,
    stands_alone,
)
from fuzzer.backends.surroundings import prints_little
from fuzzer.backends.triton.tile import conditions as when

# By form, the further arguments of `tl.range`.
RANGES = {
    "unpipelined": "num_stages=1",
    "pipelined": "num_stages=2",
    "deeply-pipelined": "num_stages=4",
    "partly-unrolled": "loop_unroll_factor=2",
    "unrolled-and-pipelined": "loop_unroll_factor=3, num_stages=3",
    "flattened": "flatten=True",
    "flattened-and-pipelined": "flatten=True, num_stages=3",
    "no-licm": "disable_licm=True",
    "single-accumulator": "disallow_acc_multi_buffer=True",
    "warp-specialized": "warp_specialize=True",
}
_IN_PLACE = "add sub mul div floordiv mod and or xor shl shr mma insert place sort"


def statement_spellings() -> Table:
    table = {f"{op}-in-place": Spelling() for op in _IN_PLACE.split()}
    for loop in ("for", "for-down"):
        table[loop] = Spelling(None, when.unrolls_an_i32)
        for form, keywords in RANGES.items():
            table[f"{loop}/{form}"] = Spelling(f"tl.range({{}}, {keywords})", when.has_range)
    del table["for-down/warp-specialized"]
    return table | {
        "for/warp-specialized": Spelling(
            table["for/warp-specialized"].text,
            all_of(when.has_range, when.can_be_specialized, when.has_no_barrier),
        ),
        "for/while": Spelling(None, is_rolled),
        "while": Spelling(),
        "while/no-licm": Spelling("tl.condition({}, disable_licm=True)"),
        "let": Spelling(),
        "let/annotated": Spelling("{0}: tl.tensor = {1}"),
        "let/unpacked": Spelling("({0},) = ({1},)"),
        "let/tuple": Spelling("{2} = (0,) + ({1},); {0} = {2}[-1]"),
        "let/comprehension": Spelling("({0},) = [{2} for {2} in ({1},)]"),
        "let/named-tuple": Spelling("{2} = Box({1}); {0} = {2}.content"),
        "let/aggregate": Spelling("{2} = Cell(tl.to_tensor({1})); {0} = {2}.get()"),
        "let/passed": Spelling("{0} = apply(same, {1})"),
        # A NaN is not equal to itself.
        "let/asserted": Spelling("{0} = {1}; tl.device_assert({0} == {0})", is_int),
        "let/static-assert": Spelling("{0} = {1}; tl.static_assert({0}.dtype == {dtype})"),
        "let/static-print": Spelling("{0} = {1}; tl.static_print({0}.dtype)"),
        "let/printed": Spelling(
            '{0} = {1}; tl.device_print("{0}", {0})', all_of(is_numeric, prints_little)
        ),
        "let/expect-zero": Spelling("{2} = {1}; {0} = tl.expect_zero({2}, {2} == 0)", is_float),
        "assign": Spelling(),
        "assign/copied": Spelling("{2} = {1}; {0} = {2}", stands_alone),
        "parallel": Spelling(),
        "if": Spelling(),
        "return": Spelling(None, when.may_return),
        "helper": Spelling(),
        "helper/keywords": Spelling(),
        "helper/starred": Spelling(),
        "helper/noinline": Spelling(None, when.takes_only_scalars),
    }
