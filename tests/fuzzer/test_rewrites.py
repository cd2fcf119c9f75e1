"""Each rewrite of a Blackwell instruction, against the meaning that the PTX manual gives it."""

import re

import ml_dtypes
import numpy as np
import pytest

from fuzzer.backends.cutile.retarget.ptxas import find_ptxas
from fuzzer.execution.gpu import find_gpu
from fuzzer.retarget import NotRunnable
from fuzzer.retarget.assembler import assemble
from fuzzer.retarget.rewrites import REWRITES, rewrite

THREADS = 1024
KERNEL = """
.version 8.8
.target sm_100a
.address_size 64
.visible .entry probe(.param .u64 rows)
{{
.reg .b64 %at, %d<4>; .reg .b32 %id, %r<4>; .reg .b16 %h<4>; .reg .pred %odd;
ld.param.u64 %at, [rows];
mov.u32 %id, %tid.x;
mad.wide.u32 %at, %id, 32, %at;
and.b32 %id, %id, 1;
setp.ne.u32 %odd, %id, 0;
{loads}
{instruction};
st.global.b{bits} [%at], {destination};
}}
"""
AROUND_LDMATRIX = """
.shared .align 16 .b8 tile[16400];
.reg .b32 %row, %base, %a, %b, %x, %y;
mov.u32 %id, %tid.x;
mov.u32 %base, tile;
mad.lo.u32 %row, %id, 16, %base;
st.shared.v2.b64 [%row+16], {{%d2, %d3}};
bar.sync 0;
xor.b32 %id, %id, 5;
mad.lo.u32 %row, %id, 16, %base;
{};
mov.b64 %d0, {{%a, %b}}"""
WIDTHS = {"d": 64, "r": 32, "h": 16}
NARROW = {"f16": np.float16, "bf16": ml_dtypes.bfloat16}
ARITHMETIC = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "fma": lambda a, b, c: a * b + c,
}
SPECIAL = [0.0, -0.0, np.inf, -np.inf, np.nan, 1e-40, -1e-40, 1.0, -1.0, 6e-8, 3e38]


def floats(seed, dtype=np.float32, count=THREADS):
    """The first warp holds only NaNs, the second only zeros, and later ones a few odd values."""
    random = np.random.RandomState(seed)
    values = random.randn(count) * 10.0 ** random.randint(-3, 4, count)
    values = np.where(random.rand(count) < 0.06, random.choice(SPECIAL, count), values)
    values[:32], values[32:64] = np.nan, random.choice([0.0, -0.0], 32)
    return values.astype(dtype)


def rounded(op, *operands):
    return ARITHMETIC[op](*(x.astype(np.float64).astype(np.longdouble) for x in operands)).astype(
        "f4"
    )


def extreme(op, values, modifiers):
    """Of each row. -0 counts as less than +0, and a NaN wins only with `.NaN`."""

    def of(row):
        numbers = [abs(x) if "abs" in modifiers else x for x in row if x == x]
        if not numbers or ("NaN" in modifiers and len(numbers) < len(row)):
            return np.nan
        return {"min": min, "max": max}[op](numbers, key=lambda x: (x, not np.signbit(x)))

    return np.array([of(row) for row in values], np.float32)


def samples():
    """An instruction, the values of its registers 0 to 3, and what register 0 must hold then."""
    pairs = [floats(seed, count=2 * THREADS) for seed in range(4)]
    singles = [floats(seed) for seed in range(4)]
    for op in ARITHMETIC:
        count = 3 if op == "fma" else 2
        sources = ", ".join(f"%d{n + 1}" for n in range(count))
        yield f"{op}.rn.f32x2 %d0, {sources}", pairs, rounded(op, *pairs[1 : count + 1])
    yield "add.f32x2 %d0, %d0, %d0", pairs, rounded("add", pairs[0], pairs[0])
    guarded = np.where(np.arange(2 * THREADS) & 2, rounded("mul", *pairs[1:3]), pairs[0])
    yield "@%odd mul.f32x2 %d0, %d1, %d2", pairs, guarded
    for name, dtype in NARROW.items():
        x = [singles[0], floats(1, dtype), floats(2, dtype), singles[3]]
        yield f"fma.rn.f32.{name} %r0, %h1, %h2, %r3", x, rounded("fma", *x[1:])
        for op in ("add", "sub"):
            yield f"{op}.rn.f32.{name} %r0, %h1, %r3", x, rounded(op, x[1], x[3])
    for op in ("min", "max"):
        for modifiers in ("", ".NaN", ".abs", ".NaN.abs"):
            expected = extreme(op, np.stack(singles[1:], 1), modifiers)
            yield f"{op}{modifiers}.f32 %r0, %r1, %r2, %r3", singles, expected
        for modifiers in ("", ".NaN", ".abs", ".abs.NaN"):
            expected = extreme(op, singles[1].reshape(-1, 32), modifiers).repeat(32)
            yield f"redux.sync.{op}{modifiers}.f32 %r0, %r1, -1", singles, expected
    scales = np.random.RandomState(0).permutation(2 * THREADS).astype(np.uint8)
    expected = scales.view(ml_dtypes.float8_e8m0fnu).astype("f4").astype(ml_dtypes.bfloat16)
    yield "cvt.rn.bf16x2.ue8m0x2 %r0, %h1", [singles[0], scales, scales, scales], expected
    yield from byte_matrices()


def byte_matrices():
    """Thread t puts registers 2 and 3 in row t of shared memory, and points at row t ^ 5."""
    memory = np.random.RandomState(0).randint(0, 256, (THREADS, 16), np.uint8)
    matrices = memory[np.arange(THREADS) ^ 5].reshape(-1, 2, 16, 16)
    # Transposed, each matrix is dealt out as the left factor of an m16n8k16 mma is.
    dealt = matrices.transpose(0, 1, 3, 2).reshape(-1, 2, 2, 32, 4).transpose(1, 0, 3, 2, 4)
    halves = [memory[:, :8].copy()] * 3 + [memory[:, 8:].copy()]
    for count, matrix, results in (
        (1, 0, "%a, %b"),
        (2, 0, "%a, %b, %x, %y"),
        (2, 1, "%x, %y, %a, %b"),
    ):
        load = f"ldmatrix.sync.aligned.m16n16.x{count}.trans.shared.b8 {{{results}}}, [%row+16]"
        yield load, halves, dealt[matrix].ravel()


with np.errstate(all="ignore"):
    SAMPLES = {instruction: rest for instruction, *rest in samples()}


def kernel(instruction):
    if instruction.startswith("ldmatrix"):
        instruction = AROUND_LDMATRIX.format(instruction)
    registers = sorted(re.findall(r"%([drh])(\d)", instruction), key=lambda name: name[1])
    loads = (f"ld.global.b{WIDTHS[k]} %{k}{n}, [%at+{8 * int(n)}];" for k, n in registers)
    kind = registers[0][0]
    return KERNEL.format(
        loads="\n".join(loads), instruction=instruction, bits=WIDTHS[kind], destination=f"%{kind}0"
    )


def test_every_rule_has_a_sample():
    opcodes = [instruction.removeprefix("@%odd ").split()[0] for instruction in SAMPLES]
    for pattern in REWRITES:
        assert any(re.fullmatch(pattern, opcode) for opcode in opcodes)


@pytest.mark.parametrize("instruction", SAMPLES)
def test_a_rewrite_assembles_where_the_instruction_does_not(instruction):
    ptx = kernel(instruction)
    assert assemble(find_ptxas(), ptx, "sm_100", 3)
    with pytest.raises(NotRunnable):
        assemble(find_ptxas(), ptx, "sm_90", 3)
    assert assemble(find_ptxas(), rewrite(ptx), "sm_80", 3)


def test_what_every_gpu_has_is_left_alone():
    ptx = kernel("max.NaN.f32 %r0, %r1, %r2") + kernel("cvt.f32.f16 %r0, %h1")
    assert rewrite(ptx) == ptx


@pytest.mark.skipif(not find_gpu(), reason="needs an NVIDIA GPU")
@pytest.mark.parametrize("instruction", SAMPLES)
def test_a_rewrite_is_exact(instruction):
    import cupy

    registers, expected = SAMPLES[instruction]
    rows = np.zeros((THREADS, 4, 8), np.uint8)
    for at, values in enumerate(registers):
        rows[:, at, : values.nbytes // THREADS] = values.view(np.uint8).reshape(THREADS, -1)
    module, memory = cupy.cuda.Module(), cupy.asarray(rows)
    module.load(assemble(find_ptxas(), rewrite(kernel(instruction)), find_gpu().arch, 3))
    module.get_function("probe")((1,), (THREADS,), (memory,))
    actual = memory.get()[:, 0, : expected.nbytes // THREADS].copy().view(expected.dtype).ravel()
    bits = f"u{expected.itemsize}"
    same = (actual.view(bits) == expected.view(bits)) | (np.isnan(actual) & np.isnan(expected))
    assert same.all(), (actual[~same][:8], expected[~same][:8])
