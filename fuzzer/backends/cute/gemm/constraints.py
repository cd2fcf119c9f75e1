"""Which configurations are legal: by the PTX ISA, by the library and within our own kernels."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from fuzzer.backends.cute.gemm.case import BITS, GemmCase, Operand, Unit
from fuzzer.backends.cute.gemm.exactness import peaks

UNITS: dict[str, Unit] = {"sm_90": "wgmma", "sm_100": "tcgen05", "sm_103": "tcgen05"}

_FP8, _INT8 = {"e4m3", "e5m2"}, {"i8", "u8"}
_SHARED_BYTES = 216 * 1024  # of 227 KiB; the rest is for barriers and alignment
_SPARE_REGISTERS = 56  # for addresses and loop state
_COPIES = 32  # that one thread's code spells out for one factor: they cost compile time
_ELEMENTS = 2**20  # of one array

Constraints = Iterator[tuple[bool, str]]  # whether each holds, and what it asks for


class Machine(NamedTuple):
    arch: str
    release: tuple[int, ...]  # of the DSL
    runs: bool  # or only compiles


def is_supported(machine: Machine) -> bool:
    """Whether the family has cases for this machine.

    No tcgen05 kernel has been seen to run, and older releases lack some of the helpers.
    """
    unit = UNITS.get(machine.arch)
    return machine.release >= (4, 3) and (unit == "wgmma" or (bool(unit) and not machine.runs))


def has_integers(machine: Machine) -> bool:
    return machine.arch != "sm_103"


def has_scales(machine: Machine) -> bool:
    return machine.arch == "sm_100" or (machine.arch == "sm_103" and machine.release >= (4, 4))


def takes_two_dtypes(machine: Machine) -> bool:
    """Whether the helper that makes the tiled mma takes a dtype for each factor."""
    return machine.arch == "sm_90" or machine.release >= (4, 5)


def broken_constraint(case: GemmCase, machine: Machine) -> str | None:
    """The first constraint that the case breaks. Each one may rely on those before it."""
    return next((text for holds, text in _constraints(case, machine) if not holds), None)


def _constraints(case: GemmCase, machine: Machine) -> Constraints:
    yield UNITS.get(machine.arch) == case.unit, "the architecture has the instruction"
    pair = {case.a, case.b or case.a}
    yield case.b != case.a and case.out != case.accumulator, "a default dtype is left unsaid"
    yield len(pair) == 1 or pair in (_FP8, _INT8), "only 8-bit factors of one kind mix"
    yield case.a in {"f16", *_FP8} or not case.half_accumulator, "f16 sums are of f16 or fp8"
    integer = case.accumulator == "i32"
    yield case.output not in (_FP8 if integer else ("i32", "i8")), "the output suits the sum"
    yield not integer or case.n <= 32 or case.n % 16 == 0, "integer N above 32 steps by 16"
    yield from _wgmma(case) if case.unit == "wgmma" else _tcgen05(case, machine)
    for operand in case.operands:
        yield from _operand(case, operand)
    yield from _memory(case)
    if machine.runs:
        # Unsigned ones would be a constant, which hides a misplaced element.
        yield min(peaks(case)) >= 1 + ("u8" in pair), "every sum is exact"


def _wgmma(case: GemmCase) -> Constraints:
    m, n, _ = case.tile
    yield case.m == 64 and case.ctas == 1, "wgmma has 64 rows in one CTA"
    yield case.a not in ("tf32", "e2m1") and not case.scales, "the library's wgmma has the dtype"
    yield max(m, n) <= 256 and case.threads <= 512, "a tile fits a TMA box and four warpgroups"
    yield math.prod(case.cluster) <= 8, "the cluster size is portable"
    yield case.a_source != "tmem", "wgmma has no tensor memory"
    if BITS[case.a] == 8:
        transposable = case.a_major == "k" or case.a_source == "registers"
        yield transposable and case.b_major == "k", "only 16-bit factors are transposed"
    if case.in_flight:
        spare = case.stages > 1 and case.a_source == "smem"
        yield spare and not case.pipeline, "a tile in flight keeps its factors and its stage"
    registers = m * n * BITS[case.accumulator] // 32 // case.threads
    yield registers <= 128, "the accumulator is small enough to compile quickly"
    registers += 4 * case.k_steps * case.repeats[0] * (case.a_source != "smem")
    available = min(255, 65536 // case.threads)
    yield registers + _SPARE_REGISTERS <= available, "the fragments fit the registers"
    if case.b_major == "mn":
        width = case.operands[1].swizzle or _widest_swizzle(n, case.a)
        yield case.n * 2 % width == 0, "an instruction reads whole swizzle atoms"
    if case.epilogue == "direct":
        short = m * n // case.threads <= 2 * _COPIES
        yield short or not any(case.trim[:2]), "a thread's predicated stores are few"
    else:
        if case.out_major == "n":
            width = _widest_swizzle(n, case.output) * 8 // BITS[case.output]
            yield case.n % width == 0 or width % case.n == 0, "instructions and atoms nest"
        row = (n if case.out_major == "n" else m) * BITS[case.output]
        yield row % 128 == 0, "an output tile's rows are whole 16-byte units"
        yield BITS[case.output] != 16 or case.n % 16 == 0, "the helper's stmatrix is 16 wide"


def _widest_swizzle(elements: int, dtype: str) -> int:
    """The width in bytes of the swizzle that the helpers choose for rows of this length."""
    return math.gcd(elements * BITS[dtype] // 8, 128)


def _tcgen05(case: GemmCase, machine: Machine) -> Constraints:
    rows = case.m // case.ctas
    yield rows in (64, 128) and case.n % (8 * case.ctas) == 0, "the instruction has the shape"
    yield case.warpgroups == case.repeats == (1, 1), "a tile is one instruction wide and high"
    yield math.prod(case.cluster) * case.ctas <= 16, "a cluster has at most 16 CTAs"
    yield case.a_loader == case.b_loader == "tma", "our tcgen05 kernel loads by TMA"
    yield not (case.accumulate_flag or case.in_flight), "these options are wgmma's"
    yield case.epilogue != "direct" or not any(case.trim[:2]), "only TMA stores at an array's edge"
    yield case.a not in _INT8 or has_integers(machine), "the architecture has integer tcgen05"
    yield not case.b or (case.a in _FP8 and takes_two_dtypes(machine)), "the helper mixes them"
    yield case.a_source in ("smem", "tmem"), "A is in shared or tensor memory"
    if case.a_source == "tmem":
        yield case.a_major == "k" and rows == 128, "A in tensor memory is K-major and fills it"
    for operand in case.operands:
        # Others compile too. Only a Blackwell GPU can show whether the instruction reads them.
        if operand.dtype == "tf32" and operand.major == "mn":
            yield operand.rows % 32 == 0 and not operand.swizzle, "MN-major tf32 has one swizzle"
    if case.scales or case.a == "e2m1":
        yield from _block_scaled(case, machine)
    yield not case.half_accumulator or BITS[case.output] == 16, "f16 sums leave as 16 bits"
    # A pair of CTAs with 64 rows each splits the columns between two pairs of warps.
    halves = 2 if (rows, case.ctas) == (64, 2) else 1
    unit = 8 if case.out_major == "m" else max(8, 128 // BITS[case.output])
    yield case.n % (unit * halves) == 0, "a warp's output columns are whole 16-byte units"
    if machine.release < (4, 6):
        # The helper of these releases does not narrow its tile to divide N.
        width = 4096 // rows
        yield case.n <= width or case.n % width == 0, "the epilogue's tile divides N"


def _block_scaled(case: GemmCase, machine: Machine) -> Constraints:
    if case.a == "e2m1":
        yield case.scales is not None, "fp4 is scaled"
        yield case.a_major == case.b_major == "k", "fp4 is K-major"
    else:
        yield case.a in _FP8 and case.scales == "e8m0x32", "fp8 alone has other scaled forms"
    yield has_scales(machine), "the library has scales there"
    yield not case.half_accumulator and case.a_source == "smem", "scaled sums are f32 from smem"
    whole = case.m // case.ctas == 128 and case.n % 128 == 0 and case.k_steps == 4
    yield whole, "the tile is whole blocks of scales"
    yield case.batches is not None, "the layout of scales has a batch mode"
    yield max(case.cluster[0] * case.ctas, case.cluster[1]) <= 4, "at most 4 CTAs share scales"


def _operand(case: GemmCase, operand: Operand) -> Constraints:
    row = operand.contiguous * BITS[operand.dtype] // 8
    yield row % (operand.swizzle or 16) == 0, "a tile's rows are whole swizzle atoms"
    if operand.loader != "tma":
        copies = operand.bytes * 8 // case.copy_bits // math.prod(case.copy_threads(operand))
        copies *= case.k_tiles if case.loop == "unrolled" else 1
        yield copies <= _COPIES, "a thread's fragment of a copy is short"
    elif operand.is_multicast:
        yield operand.sharers.bit_count() == 1, "a power of two CTAs share a tile"
        yield operand.strided % (8 * operand.sharers) == 0, "each CTA loads whole swizzle atoms"


def _memory(case: GemmCase) -> Constraints:
    (a, b), (m, n, _) = case.operands, case.cta_tile
    by_tma = a.loader == b.loader == "tma"
    copies = a.loader != "tma" or b.loader != "tma"
    yield copies or case.copy_bits == 128, "only a tiled copy has a width"
    yield case.loop != "unrolled" or case.k_tiles <= 4, "an unrolled loop is short"
    yield by_tma or not case.pipeline, "the pipeline is fed by TMA"
    shared = (a.bytes + b.bytes + 3072 * bool(case.scales)) * case.stages
    shared += m * n * BITS[case.output] // 8 * (case.epilogue != "direct")
    yield shared <= _SHARED_BYTES, "the stages fit shared memory"
    if case.epilogue == "tma-reduce":
        yield BITS[case.output] > 8, "TMA adds 16 or 32 bits"
    yield all(map(int.__lt__, case.trim, case.cta_tile)), "no tile lies wholly outside"
    yield min(case.extents) > 1, "a matrix has two axes"
    for name, (dtype, rows, columns) in case.matrices.items():
        aligned = columns * BITS[dtype] % 128 == 0
        yield aligned or (name == "out" and case.epilogue == "direct"), "rows are 16-byte aligned"
        yield rows * columns * (case.batches or 1) <= _ELEMENTS * case.ctas, "arrays are small"
