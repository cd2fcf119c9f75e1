"""The families, and which of them a case belongs to."""

from typing import Any

from fuzzer.backends.backend import Platform
from fuzzer.families.family import Family
from fuzzer.families.gemms import Gemms
from fuzzer.families.layouts import Layouts
from fuzzer.families.tiles import Tiles
from strategies.cases import Case

FAMILIES: tuple[type[Family[Any]], ...] = (Tiles, Layouts, Gemms)


def family_of(case: Case, platform: Platform) -> Family[Any]:
    tag = case.__struct_config__.tag
    return next(family(platform) for family in FAMILIES if family.name == tag)
