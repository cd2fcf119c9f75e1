"""The odds with which tiles are drawn. The rest of a program follows the scalar family's."""

# The short ones fill the registers of 4 threads unevenly, and the long ones span two warps.
SHAPES = (
    *((5, (4,)), (3, (5,)), (1, (1,)), (1, (3,)), (1, (8,))),
    *((3, (2, 3)), (3, (3, 4)), (2, (2, 4)), (1, (2, 2))),
    *((1, (40,)), (1, (64,)), (1, (3, 64))),
)
MAX_NUMBERS = 400  # in a tile, as the interpreter takes them one at a time

TILE_RATE = 0.75  # that a new variable or parameter is a tile
OTHER_SHAPE_RATE = 0.35  # that it has the shape of a row, a column or a view
AGGREGATE_RATE = 0.8  # that its elements are aggregates
MAP_RATE = 0.6  # that an op which gives a tile is a map
MAP_DEPTHS = (1, 1, 1, 2)
MAP_ATTEMPTS = 3  # at a body that reads a tile
OPERATOR_RATE = 0.2  # that it is a product or quotient, which tiles have operators for
MAPPED_HELPER_RATE = 0.25
EACH_RATE = 0.75  # that a leaf of a map is a tile's element
PART_RATE = 0.4  # that it is only a part of one
NAME_RATE = 0.7  # that the tile is one in scope, where there is any
VIEW_RATE = 0.3  # that an operand is a view, where one has its shape
REDUCTION_RATE = 0.3  # that a value which is no tile is reduced from one
SCARCE_RATE = 0.3  # that a tile is a sum along an axis, or another's components, where it can be
OP = 4, 0.8  # the weight and odds of an op on tiles
