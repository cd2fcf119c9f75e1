"""How large the factors may be, so that every partial sum is exact in any order."""

import math

from fuzzer.backends.cute.gemm.case import GemmCase

# Every integer up to these has a code.
_FACTORS = {"f16": 2048, "bf16": 256, "i8": 127, "u8": 255, "e4m3": 16, "e5m2": 8}
# Tensor cores align addends before they sum them, so f32 keeps two bits in hand.
_ACCUMULATORS = {"f32": 2**22, "f16": 2**11, "i32": 2**24}
_FP8_SUM = 2**11  # wgmma sums fp8 products in fewer bits than its accumulator has
# A float output may round, but none may overflow.
_OUTPUTS = {"f16": 65504, "e4m3": 448, "e5m2": 57344, "i8": 127}


def peaks(case: GemmCase) -> tuple[int, int]:
    """The largest magnitudes in A and in B. They are zero if the sum is too long even for ones."""
    limit = _FP8_SUM if case.a in ("e4m3", "e5m2") else _ACCUMULATORS[case.accumulator]
    room = _OUTPUTS.get(case.output, 2**31) // (1 + (case.epilogue == "tma-reduce"))
    product = min(limit, room) // case.extents[2]
    a = min(math.isqrt(product), _FACTORS[case.a])
    return a, min(product // max(a, 1), _FACTORS[case.b or case.a])
