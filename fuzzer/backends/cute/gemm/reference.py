"""A configuration's meaning as NumPy source, for its repro."""

from fuzzer.backends.cute.gemm.case import GemmCase
from fuzzer.backends.cute.gemm.spelling import block
from strategies.dtypes import DTYPES


def emit_reference(case: GemmCase) -> str:
    depth = "[:, : trips * TILE[2]]" * case.has_trip_count
    a, b = (f"{x.name}{'.T' * (x.major == 'mn')}{depth}" for x in case.operands)
    lines = [f"exact = ({a} * 1.0) @ {b}.T"]
    if case.out and (bits := DTYPES[case.out].precision):
        lines += [
            f"fraction, exponent = np.frexp(exact)  # to {bits} bits, ties to even",
            f"exact = np.ldexp(np.rint(fraction * 2**{bits}), exponent - {bits})",
        ]
    twice = "2 * " * (case.epilogue == "tma-reduce")
    lines.append(f"out[:] = {twice}exact{'.T' * (case.out_major == 'm')}")
    if case.batches:
        split = f"zip(*(np.split(x, {case.batches}) for x in (a, b, out)))"
        lines = block(f"for a, b, out in {split}", lines)
    return "\n".join(block(f"def reference(a, b, out{', trips' * case.has_trip_count})", lines))
