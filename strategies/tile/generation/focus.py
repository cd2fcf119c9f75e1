"""The odds that a case enables each feature.

Bugs sit where related features meet, and independent odds seldom bring three together. So a case
has a focus area, whose features it is likely to enable, and takes a few others by chance.
"""

from dataclasses import dataclass

from strategies.choices import Chooser
from strategies.tile.generation.weights import Features
from strategies.tile.ir.capabilities import Capabilities


@dataclass(frozen=True)
class Odds:
    focus: dict[str, float]
    other: float

    def stresses(self, feature: str) -> bool:
        """Whether the focus is built on the feature, and so uses it more often."""
        return self.focus.get(feature) == 1

    def __call__(self, feature: str) -> float:
        focused = self.focus.get(feature.removesuffix("-in-place"), 0)
        return max(focused, Features.CORE.get(feature, self.other))


def draw_odds(choose: Chooser, capabilities: Capabilities) -> Odds:
    for name, odds in capabilities.focus_odds.items():
        if choose.chance(odds):
            return Odds(Features.OPTIONAL_FOCUS_AREAS[name], choose.one(Features.OTHER))
    if choose.chance(capabilities.product_odds):
        return Odds(Features.TENSOR_CORES, choose.one(Features.OTHER_WITH_TENSOR_CORES))
    return Odds(choose.weighted(Features.FOCUS_AREAS), choose.one(Features.OTHER))
