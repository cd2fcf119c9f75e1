"""The op table: each op's typing rule, value range and NumPy meaning, defined once."""

from strategies.ir.table.elementwise import ELEMENTWISE
from strategies.ir.table.matrices import MATRICES
from strategies.ir.table.reductions import REDUCTIONS
from strategies.ir.table.shapes import SHAPES

OPS = {op.name: op for op in (*ELEMENTWISE, *SHAPES, *REDUCTIONS, *MATRICES)}
