"""The odds that a case enables each feature.

Bugs sit where related features meet, and independent odds seldom bring three together. So a case
has a focus, whose features it is likely to enable, and takes a few others by chance.
"""

from dataclasses import dataclass

from strategies.choices import Chooser
from strategies.tile.ir.table.elementwise import ELEMENTWISE
from strategies.tile.ir.table.matrices import MATRICES
from strategies.tile.ir.table.reductions import REDUCTIONS
from strategies.tile.ir.table.shapes import SHAPES

# Operands fall back on those with odds of 1, and tile compilers are built around the next.
_CORE = (
    dict.fromkeys(("add", "lt", "full", "cast", "load", "store", "let"), 1.0)
    | dict.fromkeys(
        ("mma", "for", "if", "siblings", "assign", "add-in-place", "mma-in-place"), 0.85
    )
    | dict.fromkeys(("sum", "broadcast"), 0.7)
    | dict.fromkeys(("sub", "mul", "min", "max", "le", "gt", "ge", "eq", "ne", "select"), 0.55)
    | dict.fromkeys(("transpose", "subtile", "extract", "amax"), 0.55)
    | dict.fromkeys(("sub-in-place", "mul-in-place", "insert-in-place"), 0.55)
)
_PRODUCTS: dict[str, float] = {"mma": 1, "mma-in-place": 1, "for": 1, "siblings": 1}
_FOCUS_AREAS: tuple[tuple[int, dict[str, float]], ...] = (
    (1, {}),
    (3, _PRODUCTS),
    (3, dict.fromkeys(("gather", "scatter", "load-and-store"), 0.8)),
    (
        1,
        {f"atomic-{op}": 0.5 for op in ("add", "min", "max", "and", "or", "xor")}
        | {"scatter": 0.5},
    ),
    (1, dict.fromkeys(("strided", "offset-array", "special-padding", "special-values"), 0.6)),
    (2, dict.fromkeys(("while", "for-down", "break", "continue", "return"), 0.55)),
    (1, dict.fromkeys(("helper", "parallel", "second-name", "choose", "return"), 0.6)),
    (2, {op.name: 0.35 for op in ELEMENTWISE}),
    (2, {op.name: 0.6 for op in SHAPES} | {"rank-3": 0.4}),
    (2, {op.name: 0.5 for op in (*REDUCTIONS, *MATRICES)}),
)


@dataclass(frozen=True)
class Odds:
    focus: dict[str, float]
    other: float

    def stresses(self, feature: str) -> bool:
        """Whether the focus is built on the feature, and so uses it more often."""
        return self.focus.get(feature) == 1

    def __call__(self, feature: str) -> float:
        focused = self.focus.get(feature.removesuffix("-in-place"), 0)
        return max(focused, _CORE.get(feature, self.other))


def draw_odds(choose: Chooser, product_odds: float) -> Odds:
    if choose.chance(product_odds):
        return Odds(_PRODUCTS | {"tensor-cores": 1}, choose.one((0.03, 0.03, 0.1)))
    return Odds(choose.weighted(_FOCUS_AREAS), choose.one((0.03, 0.1, 0.1, 0.3)))
