"""Exact equivalents of the instructions that came with sm_100, in PTX that sm_80 has.

A rule takes the modifiers that its pattern captured and the source operands. Its code leaves the
result in the register `result`, of the rule's type.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

_INSTRUCTION = re.compile(r"^\s*(@!?%\w+\s+)?([a-z][\w.:]*)\s+([^;{}\[\]]*);", re.MULTILINE)
_LOWEST, _HIGHEST = "0x80000000", "0x7FFFFFFF"  # of s32; the second is also the canonical NaN


def _pairs(op: str, sources: list[str]) -> str:
    names = "abc"[: len(sources)]
    code = ".reg .b64 whole; .reg .f32 a<2>, b<2>, c<2>, d<2>;"
    for name, source in zip(names, sources, strict=True):
        code += f" mov.b64 whole, {source}; mov.b64 {{{name}0, {name}1}}, whole;"
    for half in "01":
        code += f" {op}.f32 d{half}, {', '.join(name + half for name in names)};"
    return code + " mov.b64 result, {d0, d1};"


def _mixed(op: str, narrow: str, sources: list[str]) -> str:
    """Every operand but the last is narrow, and widening it is exact."""
    *factors, last = sources
    code = ".reg .b16 bits; .reg .f32 wide<2>;"
    for at, factor in enumerate(factors):
        widen = "mov.b32 {}, {{0, bits}}" if narrow == "bf16" else "cvt.f32.f16 {}, bits"
        code += f" mov.b16 bits, {factor}; {widen.format(f'wide{at}')};"
    widened = ", ".join(f"wide{at}" for at in range(len(factors)))
    return f"{code} {op}.f32 result, {widened}, {last};"


def _three_way(op: str, absolute: str, sources: list[str]) -> str | None:
    if len(sources) != 3:
        return None
    code = ".reg .f32 x<3>;"
    for at, source in enumerate(sources):
        code += f" {'abs' if absolute else 'mov'}.f32 x{at}, {source};"
    return f"{code} {op}.f32 x0, x0, x1; {op}.f32 result, x0, x2;"


def _warp_extreme(op: str, absolute: str, keeps_nan: str, sources: list[str]) -> str:
    """Flipping the magnitude of negative floats orders them all as integers, -0 below +0.

    A NaN becomes the key that always wins, or never does. Both decode to a NaN.
    """
    value, members = sources
    nan_key = _HIGHEST if (op == "max") == bool(keeps_nan) else _LOWEST
    flip = f"shr.s32 sign, key, 31; and.b32 sign, sign, {_HIGHEST}; xor.b32 key, key, sign;"
    return (
        f".reg .b32 key, sign; .reg .pred nan; {'abs' if absolute else 'mov'}.f32 key, {value};"
        f" testp.notanumber.f32 nan, key; {flip} selp.b32 key, {nan_key}, key, nan;"
        f" redux.sync.{op}.s32 key, key, {members}; {flip}"
        f" testp.notanumber.f32 nan, key; selp.b32 result, {_HIGHEST}, key, nan;"
    )


def _scales(sources: list[str]) -> str:
    """A ue8m0 is a bf16's exponent. 0 is 2^-127, which bf16 has as a subnormal, and 255 is NaN."""
    code = f".reg .b16 pair, h<2>; .reg .pred least, nan; mov.b16 pair, {sources[0]};"
    for half, extract in (("h0", "and.b16 h0, pair, 255"), ("h1", "shr.u16 h1, pair, 8")):
        code += (
            f" {extract}; setp.eq.u16 least, {half}, 0; setp.eq.u16 nan, {half}, 255;"
            f" shl.b16 {half}, {half}, 7; selp.b16 {half}, 0x0040, {half}, least;"
            f" selp.b16 {half}, 0x7FFF, {half}, nan;"
        )
    return code + " mov.b32 result, {h0, h1};"


class Rewrite(NamedTuple):
    pattern: str  # of the whole opcode
    result: str
    expand: Callable[..., str | None]


REWRITES = {
    "packed f32": Rewrite(r"((?:add|sub|mul|fma)(?:\.r[nzmp])?(?:\.ftz)?)\.f32x2", "b64", _pairs),
    "mixed precision": Rewrite(
        r"((?:add|sub|fma)(?:\.r[nzmp])?(?:\.sat)?)\.f32\.(b?f16)", "b32", _mixed
    ),
    "three-way extreme": Rewrite(
        r"((?:min|max)(?:\.ftz)?(?:\.NaN)?)(\.abs|)\.f32", "b32", _three_way
    ),
    "warp extreme": Rewrite(r"redux\.sync\.(min|max)(\.abs|)(\.NaN|)\.f32", "b32", _warp_extreme),
    "block scales": Rewrite(r"cvt\.rn\.bf16x2\.ue8m0x2", "b32", _scales),
}


def rewrite(ptx: str) -> str:
    """What no rule knows is left for the assembler to take or refuse."""
    return _INSTRUCTION.sub(_expand, ptx)


def _expand(instruction: re.Match[str]) -> str:
    guard, opcode, operands = instruction.groups("")
    for rule in REWRITES.values():
        if match := re.fullmatch(rule.pattern, opcode):
            destination, *sources = map(str.strip, operands.split(","))
            if code := rule.expand(*match.groups(), sources):
                code = (
                    f".reg .{rule.result} result; {code} mov.{rule.result} {destination}, result;"
                )
                if guard:
                    code = f"{guard}bra run; bra skip; run: {code} skip:"
                return f"{{ {code} }}"
    return instruction[0]
