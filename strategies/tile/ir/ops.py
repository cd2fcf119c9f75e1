"""The op table: each op's typing rule, value range and NumPy meaning, defined once."""

from strategies.tile.ir.table.elementwise import ELEMENTWISE
from strategies.tile.ir.table.matrices import MATRICES
from strategies.tile.ir.table.reductions import REDUCTIONS
from strategies.tile.ir.table.shapes import SHAPES

OPS = {op.name: op for op in (*ELEMENTWISE, *SHAPES, *REDUCTIONS, *MATRICES)}
