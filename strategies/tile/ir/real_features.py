"""The features that only a real program has."""

from collections.abc import Iterator

from strategies.tile.ir import spans, walk
from strategies.tile.ir.capabilities import UNROLL_LIMIT
from strategies.tile.ir.idioms import IDIOMS, idioms
from strategies.tile.ir.nodes import Const, For, Program
from strategies.tile.ir.typecheck import Typing

REAL_CATALOGUE = {
    "numerics": ("real", "real-data", "real-constant"),
    "length": ("long-loop", "long-kernel"),
    "idiom": IDIOMS,
}
REAL_FEATURES = frozenset({"infinity"}.union(*REAL_CATALOGUE.values()))

_LONG_KERNEL = 100  # statements


def is_real_constant(constant: Const) -> bool:
    """Whether it is no short binary fraction, as 0.1 is not."""
    return (spans.point(constant.value).fraction or 0) > spans.MAX_FRACTION


def real_features(typing: Typing) -> Iterator[str]:
    program = typing.program
    if not program.real:
        return
    statements = list(walk.statements(program.body))
    constants = (e for e in walk.expressions(program.body) if isinstance(e, Const))
    present = {
        "real": True,
        "real-constant": any(map(is_real_constant, constants)),
        "long-loop": any(_is_long(program, s) for s in statements if isinstance(s, For)),
        "long-kernel": len(statements) >= _LONG_KERNEL,
    }
    yield from (name for name, has in present.items() if has)
    yield from idioms(typing)


def _is_long(program: Program, loop: For) -> bool:
    """Whether it counts in ones, as far as a large constant or argument."""
    far = loop.start if loop.down else loop.stop
    names = walk.names_in(far)
    limits = [far.value] if isinstance(far, Const) else []
    for launch in program.launches:
        limits += (
            n for name, n in zip(program.params, launch.scalars, strict=True) if name in names
        )
    in_ones = isinstance(loop.step, Const) and abs(loop.step.value) == 1
    return in_ones and max(limits, default=0) >= UNROLL_LIMIT
