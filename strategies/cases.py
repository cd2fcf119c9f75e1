"""A case of any family. Its `family` key tells them apart in `case.json`."""

from typing import TypeAlias

from strategies.ir.nodes import Program

Case: TypeAlias = Program
