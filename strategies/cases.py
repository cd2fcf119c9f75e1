"""A case of any family. Its `family` key tells them apart in `case.json`."""

from typing import TypeAlias

from strategies.gemms.case import GemmCase
from strategies.ir.nodes import Program
from strategies.layouts.nodes import LayoutCase

Case: TypeAlias = Program | LayoutCase | GemmCase
