"""Exact equivalents of the instructions that came with sm_100, in PTX that sm_80 has.

A rewrite takes the modifiers that its pattern captured, and then the operands. Its code gets a
scope of its own, and writes the destination last, since that may also be a source.
"""

import re
from collections.abc import Callable

_INSTRUCTION = re.compile(r"^[ \t]*(@!?%\w+\s+)?([a-z][\w.:]*)[ \t]+([^;]*);", re.MULTILINE)
_OPERAND = re.compile(r"\{[^}]*\}|\[[^]]*\]|[^\s,]+")
_LOWEST, _HIGHEST = "0x80000000", "0x7FFFFFFF"  # of s32; the second is also the canonical NaN


def _pairs(op: str, result: str, *sources: str) -> str:
    names = "abc"[: len(sources)]
    code = ".reg .b64 whole; .reg .f32 a<2>, b<2>, c<2>, d<2>;"
    for name, source in zip(names, sources, strict=True):
        code += f" mov.b64 whole, {source}; mov.b64 {{{name}0, {name}1}}, whole;"
    for half in "01":
        code += f" {op}.f32 d{half}, {', '.join(name + half for name in names)};"
    return f"{code} mov.b64 {result}, {{d0, d1}};"


def _mixed(op: str, narrow: str, result: str, *sources: str) -> str:
    """Every source but the last is narrow, and widening it is exact."""
    *factors, last = sources
    widen = "mov.b32 wide{}, {{0, bits}}" if narrow == "bf16" else "cvt.f32.f16 wide{}, bits"
    code = ".reg .b16 bits; .reg .f32 wide<2>;"
    for at, factor in enumerate(factors):
        code += f" mov.b16 bits, {factor}; {widen.format(at)};"
    widened = ", ".join(f"wide{at}" for at in range(len(factors)))
    return f"{code} {op}.f32 {result}, {widened}, {last};"


def _three_way(op: str, absolute: str, result: str, *sources: str) -> str | None:
    if len(sources) != 3:
        return None
    code = ".reg .f32 x<3>;"
    for at, source in enumerate(sources):
        code += f" {'abs' if absolute else 'mov'}.f32 x{at}, {source};"
    return f"{code} {op}.f32 x0, x0, x1; {op}.f32 {result}, x0, x2;"


def _warp_extreme(op: str, absolute: str, keeps_nan: str, *operands: str) -> str:
    """Flipping the magnitude of negative floats orders them all as integers, -0 below +0.

    A NaN becomes the key that always wins, or never does. Both decode to a NaN.
    """
    result, value, members = operands
    nan_key = _HIGHEST if (op == "max") == bool(keeps_nan) else _LOWEST
    flip = f"shr.s32 sign, key, 31; and.b32 sign, sign, {_HIGHEST}; xor.b32 key, key, sign;"
    return (
        f".reg .b32 key, sign; .reg .pred nan; {'abs' if absolute else 'mov'}.f32 key, {value};"
        f" testp.notanumber.f32 nan, key; {flip} selp.b32 key, {nan_key}, key, nan;"
        f" redux.sync.{op}.s32 key, key, {members}; {flip}"
        f" testp.notanumber.f32 nan, key; selp.b32 {result}, {_HIGHEST}, key, nan;"
    )


def _scales(result: str, source: str) -> str:
    """A ue8m0 is a bf16's exponent. 0 is 2^-127, which bf16 has as a subnormal, and 255 is NaN."""
    code = f".reg .b16 pair, h<2>; .reg .pred least, nan; mov.b16 pair, {source};"
    for half, extract in (("h0", "and.b16 h0, pair, 255"), ("h1", "shr.u16 h1, pair, 8")):
        code += (
            f" {extract}; setp.eq.u16 least, {half}, 0; setp.eq.u16 nan, {half}, 255;"
            f" shl.b16 {half}, {half}, 7; selp.b16 {half}, 0x0040, {half}, least;"
            f" selp.b16 {half}, 0x7FFF, {half}, nan;"
        )
    return f"{code} mov.b32 {result}, {{h0, h1}};"


def _byte_matrices(results: str, address: str) -> str:
    """Lanes 16m to 16m + 15 point at the rows of matrix m, which fills two registers.

    Lane t gets rows 4(t % 4) to 4(t % 4) + 3: of column t / 4, and then of column t / 4 + 8.
    """
    base, _, offset = address.strip("[]").partition("+")
    registers = _OPERAND.findall(results.strip("{}"))
    code = (
        ".reg .b32 own, lane, column, row, byte, word<4>;"
        f" mov.u32 own, {base}; add.s32 own, own, {offset or 0};"
        " mov.u32 lane, %laneid; shr.u32 column, lane, 2; and.b32 lane, lane, 3;"
    )
    code += "".join(f" mov.b32 word{n}, 0;" for n in range(len(registers)))
    for matrix in range(len(registers) // 2):
        for at in range(4):
            code += f" mad.lo.u32 row, lane, 4, {16 * matrix + at};"
            code += " shfl.sync.idx.b32 row, own, row, 31, -1; add.s32 row, row, column;"
            for half in (0, 1):
                word = f"word{2 * matrix + half}"
                code += f" ld.shared.u8 byte, [row+{8 * half}];"
                code += f" bfi.b32 {word}, byte, {word}, {8 * at}, 8;"
    code += " bar.warp.sync -1;"
    return code + "".join(f" mov.b32 {name}, word{n};" for n, name in enumerate(registers))


# By the pattern of the whole opcode.
REWRITES: dict[str, Callable[..., str | None]] = {
    r"((?:add|sub|mul|fma)(?:\.r[nzmp])?(?:\.ftz)?)\.f32x2": _pairs,
    r"((?:add|sub|fma)(?:\.r[nzmp])?(?:\.sat)?)\.f32\.(b?f16)": _mixed,
    r"((?:min|max)(?:\.ftz)?(?:\.NaN)?)(\.abs|)\.f32": _three_way,
    r"redux\.sync\.(min|max)(\.abs|)(\.NaN|)\.f32": _warp_extreme,
    r"cvt\.rn\.bf16x2\.ue8m0x2": _scales,
    r"ldmatrix\.sync\.aligned\.m16n16\.x[12]\.trans\.shared\.b8": _byte_matrices,
}


def rewrite(ptx: str) -> str:
    """The PTX with each rewrite applied. The rest is left for the assembler to take or refuse."""
    return _INSTRUCTION.sub(_expand, ptx)


def _expand(instruction: re.Match[str]) -> str:
    guard, opcode, operands = instruction.groups("")
    for pattern, expand in REWRITES.items():
        match = re.fullmatch(pattern, opcode)
        if code := match and expand(*match.groups(), *_OPERAND.findall(operands)):
            return (
                f"{{ {guard}bra run; bra skip; run: {code} skip: }}" if guard else f"{{ {code} }}"
            )
    return instruction[0]
