"""The weights and odds of the tile generator, grouped by what they decide.

Every value is a judgement. A comment says what a value buys or costs, not that it is the best.

- A *weight* is an integer, and counts against the other options of the same choice.
- A float is the probability of what it names. *Odds* are the probability that a case enables a
  feature at all, and a *rate* is how often such a case then uses it where it could.
- A tuple of plain values is drawn from evenly, so a repeated value is likelier.

A choice shrinks to its first option. A change here changes the case that a seed and index give.
What depends on the DSL, such as extents and the odds of options, is in each backend's
`Capabilities`. What all families have in common is in `strategies.swarm` and `strategies.choices`.
"""

from typing import Final, NamedTuple

from strategies.tile.ir.nodes import Shape
from strategies.tile.ir.table.elementwise import ELEMENTWISE
from strategies.tile.ir.table.matrices import MATRICES
from strategies.tile.ir.table.reductions import REDUCTIONS
from strategies.tile.ir.table.shapes import SHAPES

WeightedShapes = tuple[tuple[int, Shape], ...]


class Usage(NamedTuple):
    """The arguments of `Swarm.sometimes`, for a feature whose odds ignore the case's focus."""

    rate: float
    odds: float


class ByNesting(NamedTuple):
    """A weight at the top of the kernel, and one inside a loop, branch or helper."""

    top: int
    nested: int

    def at(self, nesting: int) -> int:
        return self.nested if nesting else self.top


class Features:
    """The odds that a case enables each feature: the higher of its usual odds and its focus's."""

    # Operands fall back on those with odds of 1, and tile compilers are built around the next.
    CORE: Final = (
        dict.fromkeys(("add", "lt", "full", "cast", "load", "store", "let"), 1.0)
        | dict.fromkeys(
            ("mma", "for", "if", "siblings", "assign", "add-in-place", "mma-in-place"), 0.85
        )
        | dict.fromkeys(("sum", "broadcast"), 0.7)
        | dict.fromkeys(("sub", "mul", "min", "max", "le", "gt", "ge", "eq", "ne", "select"), 0.55)
        | dict.fromkeys(("transpose", "subtile", "extract", "amax"), 0.55)
        | dict.fromkeys(("sub-in-place", "mul-in-place", "insert-in-place"), 0.55)
    )
    # The usual odds of all the rest, drawn once a case. Low ones leave room for the focus.
    OTHER = (0.03, 0.1, 0.1, 0.3)
    OTHER_WITH_TENSOR_CORES = (0.03, 0.03, 0.1)

    # Odds of 1 in a focus area *stress* a feature, which also multiplies its weight.
    STRESS_FACTOR = 2
    PRODUCTS: Final[dict[str, float]] = {"mma": 1, "mma-in-place": 1, "for": 1, "siblings": 1}
    TENSOR_CORES: Final = PRODUCTS | {"tensor-cores": 1}  # by `Capabilities.product_odds`
    OPTIONAL_FOCUS_AREAS: Final[dict[str, dict[str, float]]] = {  # by `Capabilities.focus_odds`
        "indices": {
            **dict.fromkeys(("indices", "iota", "broadcast", "reshape"), 1.0),
            **dict.fromkeys(("truncdiv", "rem", "floordiv", "mod"), 0.7),
            **dict.fromkeys(("gather", "select", "take"), 0.7),
            **dict.fromkeys(("and", "or", "xor", "shl", "shr"), 0.4),
        },
        "running-reductions": dict.fromkeys(("accumulation", "for", "sum", "amax", "amin"), 1.0),
        "running-products": TENSOR_CORES | {"accumulation": 1.0, "siblings": 0.3},
    }
    # The weight of each focus area, and the odds that it gives to features that should meet.
    FOCUS_AREAS: tuple[tuple[int, dict[str, float]], ...] = (
        (1, {}),
        (3, PRODUCTS),
        (3, dict.fromkeys(("gather", "scatter", "load-and-store"), 0.8)),
        (
            1,
            {f"atomic-{op}": 0.5 for op in ("add", "min", "max", "and", "or", "xor")}
            | {"scatter": 0.5},
        ),
        (
            1,
            dict.fromkeys(("strided", "offset-array", "special-padding", "special-values"), 0.6)
            | dict.fromkeys(("fmin-reduce", "fmax-reduce"), 0.6),
        ),
        (2, dict.fromkeys(("while", "for-down", "break", "continue", "return"), 0.55)),
        (1, dict.fromkeys(("helper", "parallel", "second-name", "choose", "return"), 0.6)),
        (2, {op.name: 0.35 for op in ELEMENTWISE}),
        (2, {op.name: 0.6 for op in SHAPES} | {"rank-3": 0.4}),
        (2, {op.name: 0.5 for op in (*REDUCTIONS, *MATRICES)}),
    )


class Shapes:
    """The tile shapes of a case, and the extents of its dimensions."""

    # A few shapes over three dimensions make it likely that an operand of the right type exists.
    MATRICES: WeightedShapes = (
        (8, ("TM", "TN")),
        (2, ("TM", "TK")),
        (1, ("TK", "TN")),
        (2, ("TM", "TM")),
        (1, ("TN", "TM")),
        (1, ("TM", 1)),
        (1, (1, "TN")),
        (1, (1, "TK")),
    )
    VECTORS: WeightedShapes = ((2, ("TN",)), (1, ("TM",)), (1, ("TK",)))
    VECTOR_FACTORS = (1, 1, 1, 6)  # on those weights, so that some cases are mostly vectors
    # A case has these if it enables "rank-3".
    BATCHES: WeightedShapes = (
        (10, ("TB", "TM", "TN")),
        (3, ("TM", "TB", "TN")),
        (2, ("TN", "TM", "TB")),
        (2, ("TBxTM", "TN")),
    )
    # A case has these with the odds of "reshape". They are what `reshape` and `cat` can give.
    DOUBLED_OR_FLAT: WeightedShapes = (
        (3, ("TMx2", "TN")),
        (3, ("TM", "TNx2")),
        (2, ("TNx2",)),
        (2, ("TMxTN",)),
    )
    ACCUMULATOR_COPIES = 3  # further copies of the first matrix, in a tensor-core case

    # Tensor cores need all three extents to be multiples of 16, which chance alone seldom gives.
    MULTIPLES_OF_16 = 0.35
    DEPTH_WEIGHT = 2  # for TK, of each of `Capabilities.depths` against 1 for each extent
    MAX_BATCH = 4  # TB multiplies the size of a tile that is a matrix already
    # How a product is split over the warps changes fastest among the small tiles. So in a
    # tensor-core case a side of n weighs `SIDE_SCALE // n`, from 1 to `MAX_SIDE_WEIGHT`.
    SIDE_SCALE = 96
    MAX_SIDE_WEIGHT = 3


class Dtypes:
    """The dtypes of a case, and of each new tile or scalar. With few, operands tend to match."""

    TENSOR_CORE_STAPLES = ("f16", "bf16", "tf32")  # factors that a tensor-core case counts twice
    FAVOURED = 5  # this many count twice: arithmetic is richest on the first, the floats and i32
    WITH_ACCUMULATOR = 0.65  # without the accumulator's dtype a case has little use for mma
    SECOND_INTEGER = 0.3  # a dtype besides i32 for counters and loop indices
    TILE_WEIGHT = 6  # of the case's dtypes, twice for the first, against 1 for bool and the factor
    SCALAR_INTEGER_WEIGHT = 3  # against 1 for the others: integers can index and bound loops


class Launches:
    """The scalar arguments of the launches."""

    # There is a launch for each, so n0 gives a loop zero, one and several trips in every case.
    N0 = (2, 0, 1, 3, 4, 3)
    MAX_N1 = 3  # small enough to bound a loop as it is
    N2_LOW, N2_HIGH = -4, 7  # the one argument that may be negative


class Length:
    """How long a program gets. A step is one statement and the definitions that it needs."""

    # (least, average, most) steps in a block, by its nesting. The last row is the deepest block.
    STEPS = ((1, 5, 10), (1, 2.4, 5), (1, 1.6, 3), (1, 1.3, 2))
    # No block takes another step past this many statements: long programs compile slowly, and one
    # shallow bug in them hides all the others.
    ENOUGH_STATEMENTS = 18
    ENOUGH_WITH_TENSOR_CORES = 9  # their tiles are large
    DEPTH = 2  # of a statement's expression, not counting its clamps and indices
    SHALLOW_DEPTH = 1  # of siblings, mma operands, vectors of indices and the start of a loop
    ATTEMPTS = 2  # at a step that the validator refuses; each costs a validation


class Steps:
    """The weight of each kind of step in a block."""

    DEFINE_TILE = 4
    DERIVE = 3
    DEFINE_SCALAR = 1
    SECOND_NAME = 2
    # The next two are for a case with that focus.
    INDICES = 10
    ACCUMULATION = ByNesting(4, 2)
    STORE = 1  # low, since a value that stays unread is stored anyway
    SIBLINGS = 1
    STRESSED_SIBLINGS = 8  # they give products shared and chained accumulators
    # In an inner block, a write is what a loop carries and a branch merges.
    ASSIGN = ByNesting(1, 5)
    PARALLEL = ByNesting(1, 4)
    UPDATE = ByNesting(3, 5)
    LOOP = ByNesting(4, 2)  # of each kind; nested loops multiply their trips
    IF = 1
    IF_IN_LOOP = 6  # there its condition can change from trip to trip
    HELPER = 3
    EXITS: Final = {"break": 4, "continue": 4, "return": 1}  # a return skips the most

    SIBLINGS_FIRST = 0.5  # the probability that a tensor-core case opens with siblings


class Loops:
    """A loop's header, and what is defined for the loop to carry."""

    TILE_BEFORE = 0.4
    COUNTER_BEFORE = 0.5
    UNROLLED = Usage(rate=0.2, odds=1)  # it rules out bounds known only at run time
    # Constant bounds are small, since compilers unroll such a loop whether asked to or not.
    STARTS = (0, 0, 0, 1)
    STOPS = (2, 1, 0, 3, 4)
    STRIDES = (1, 1, 1, 1, 2, 3)
    # A stop known only at run time keeps the loop a loop, and lets the launches vary its trips.
    RUN_TIME_STOP = Usage(rate=0.9, odds=1)
    STOP_SOURCES = ((4, "n0"), (1, "n1"), (3, None))  # None is any integer scalar in scope
    MAX_BOUND = 4  # a scalar that may exceed it is reduced, to keep the loop short
    RUN_TIME_STEP = Usage(rate=0.4, odds=0.3)
    MAX_RUN_TIME_STEP = 3
    NAMED_STEP = 0.5  # the body can write to a step that has a name
    RUN_TIME_START = Usage(rate=0.4, odds=0.5)
    UNBOUNDED_START = 0.4  # any value as the start, with the stop a short way from it


class Accumulation:
    """A loop that folds a term of each trip into a running value, which passes look out for."""

    REDUCTIONS = ((3, ("sum", "add")), (1, ("amax", "max")), (1, ("amin", "min")))
    LAST_AXIS = 0.6  # and not any
    FROM_CONSTANT = 0.7  # the running value starts as one, and not as any value
    ZERO = 0.6  # of those constants
    FROM_LOAD = 0.75  # a factor or a reduced tile is this trip's own, and not any value
    TRANSPOSED = 0.2  # such a factor is loaded the other way round
    STORED = 0.5  # each trip's running value is seen too, so that no pass may put the fold off
    IN_PLACE = 0.5
    NESTED = 0.25  # the whole lies in another loop, as in a persistent kernel
    OTHER_STEPS = 0.35  # before the fold, and again after it


class Conditions:
    """The conditions of branches and loops, and the parts of a branch."""

    # Real code mostly decides by comparing its loop indices and variables.
    COMPARISON = 0.6  # of two scalars, and not an arbitrary expression
    LOOP_INDEX_FIRST = 0.5
    NAME_SECOND = 0.75  # and not a constant
    VARIABLE_SECOND = 0.7  # of those names, one that the program defines and can write
    UNJOINED_WEIGHT = 3  # against 1 for each of `and`, `or` and `not`; less gives longer chains
    INTEGER_AS_TRUTH = 0.1  # an arbitrary expression is an integer, and not a bool

    ASSIGN_CONTROL_VARIABLE = 0.5  # first in a branch in a loop, as a running minimum does
    ELSE = Usage(rate=0.4, odds=1)
    NO_EXIT_WEIGHT = 4  # at the end of a branch, against 1 for each exit


class Definitions:
    """What a statement that defines a name computes."""

    TYPE_IN_SCOPE = 0.65  # a new tile has the type of an older one, so that the two can meet
    CHAINED_SIBLINGS = 0.5  # the second call takes the result of the first
    DERIVE_FROM_LOAD = 0.6  # and not from any tile in scope
    DERIVE_REDUCTION_WEIGHT = 6  # against 1 for the other ops that change shape or dtype
    BROADCAST_BACK = 0.6  # a reduced value meets its source again, as in a softmax or a norm


class Writes:
    """Which name a statement writes, and what it writes there."""

    TO_PARAMETER = 0.03
    TO_CONTROL_VARIABLE = 0.4  # such a write feeds back into the control flow
    TO_ANY_VARIABLE = 0.2  # and not only an outer one, which a loop carries and a branch merges
    IGNORE_OLD_VALUE = 0.3  # in inner blocks only: elsewhere the old value would be dead
    PLAIN_SWAP = 0.5  # a value of a parallel assignment is just the other name
    STORE_BEFORE_UPDATE = 0.35  # the write must then wait for the threads that read the tile
    FOLD_UNREAD = 0.7  # adding an unread value to another saves an output array
    FOLD_IN_PLACE = 0.5


class Ops:
    """The weight of each op that could give a value of the wanted type."""

    USUAL = 2  # of an op that is not named here
    BY_NAME: Final = {
        # Tile compilers are built around products and plain arithmetic.
        "mma": 24,
        "add": 6,
        "sub": 4,
        "mul": 5,
        "select": 3,
        "extract": 12,  # it lets a scalar, and so the control flow, depend on a tile
        "cast": 5,
        "transpose": 5,
        "broadcast": 4,
        "subtile": 3,
        "sum": 4,
        "full": 1,  # a constant tile hides what is done to it
        "insert": 0,
        "place": 0,  # these are drawn in place only
    }
    IN_PLACE_ONLY = 10  # in an update, of an op whose weight above is 0
    COMPARISON = 8
    LEAF = 12  # of a load or a constant; more gives shallower expressions
    BOOL_LEAF = 1  # so that masks and conditions are mostly computed
    COMPARE_AT_FULL_DEPTH = 0.85  # the probability that a bool with no depth left tries comparing
    LOAD = 12  # for a leaf that is a tile, against `full` and `iota`


class Operands:
    """Where an operand comes from. Names that are used again are what gives aliasing."""

    FRESH = 0.25  # a new value, although a name of the type is in scope
    FRESH_AT_FULL_DEPTH = 0.1
    NAME_TILE = 0.75  # a new value gets a name, so that later calls can use it too
    NAME_SCALAR_OR_MASK = 0.25
    ANY_SIGNATURE = 0.2  # and not only one whose first operand is in scope
    SCALAR_SECOND = 0.15  # an elementwise op takes a tile and a scalar
    CONSTANT = 0.4  # for a scalar that is not the first operand, or that fills a tile
    AVOID_REPEAT = 0.9  # x - x and the like give a constant, which hides whatever went into x
    NEGATED = 0.4  # where the op's domain allows either sign
    COMPUTED_FACTOR = 0.3  # a triangular matrix comes from `cholesky`, and not from a load
    SCALAR_LOAD = 0.1
    SCALAR_FROM_INTEGER = 0.5  # an integer leaf comes from a name, and so may not fold away
    RUN_TIME_INDEX = 0.6  # and not a constant one

    # Weights of signatures, each against 1 for the other signatures of the op.
    COMPARE_INTEGERS_WEIGHT = 6  # for scalars, of the dtypes that count and decide
    MMA_OVER_TK_WEIGHT = 6  # TK is the one dimension that can be deep
    WINDOW_STEPS = (1, -1, 2, -2, 3)
    MAX_WINDOWS = 8  # combinations of steps for one source; each costs a type check


class Constants:
    """The constants in expressions."""

    VALUES = (1, 2, 3, -1, -2, 0, 2, 5)  # small, so that results stay exact and in range
    FLOAT_DIVISORS = (1, 1, 2)  # halves are exact too
    NEAR_POWER_OF_TWO = 0.06  # an integer at which a narrower intermediate would show
    POWERS = (6, 7, 8, 15, 16, 24, 31, 32, 40)
    UNSIGNED_HEADROOM = 100  # added before an unsigned subtraction, which must not go below zero


class Indices:
    """Index arithmetic: integers whose runs, repeats and alignment a compiler can work out."""

    DEPTHS = (1, 1, 2, 2, 3)
    STEPS = (1, 1, 1, 1, 1, 2, 4, -1, 0)  # of a run
    POWERS = (2, 4, 8, 16, 32, 64, 1)  # what starts, divisors and bounds are mostly multiples of
    FACTORS = (1, 0, 1, 2, 3, -1, -2, -3)
    UNALIGNED = 0.2  # a scalar is such a multiple and a little
    RUN_TIME = 0.45  # its factor is an integer in scope
    OTHER_DTYPE = 0.2  # a run is cast to another integer, whose arithmetic may be wider or narrower
    # The weight of each op on an index and a scalar, and of each on two indices.
    WITH_SCALAR: Final = (
        {"truncdiv": 4, "rem": 3}
        | dict.fromkeys(("add", "mul", "floordiv", "mod"), 2)
        | dict.fromkeys(("sub", "min", "max", "and", "or", "xor", "shl", "shr"), 1)
    )
    WITH_INDEX: Final = {"add": 4, "sub": 2, "mul": 1, "min": 1, "max": 1, "xor": 1, "select": 2}
    # What an index is for: it is a value like any other, masks a load, or picks elements from
    # memory or from a tile.
    VALUE_WEIGHT = 2
    MASK_WEIGHT = 1
    GATHER_WEIGHT = 2
    TAKE_WEIGHT = 1


class Memory:
    """Which array a load or store reaches, and where."""

    REUSE_INPUT = 0.4
    LOAD_OUTPUT_RATE = 0.7
    # The next two are high so that loads and stores meet on one array.
    REUSE_LOADED_OUTPUT = 0.8
    STORE_TO_LOADED_OUTPUT = 0.9
    PLAIN_STORE_WEIGHT = 6  # against 1 for each atomic
    SHARED_LOAD = Usage(rate=0.4, odds=1)
    SPECIAL_PADDING_RATE = 0.4  # few ops may take NaN or an infinity

    COMPUTED_TILE_INDEX = 0.15
    LOOP_INDEX_WEIGHT = 2  # against 1 for the block's index, and 1 for zero
    # An array has as many tiles as its indices reach, so these limit its size.
    COMPUTED_TILES = (2, 4)  # the least and the most that a computed index ranges over
    MAX_TILES = 7  # that the index of a block or loop ranges over
    MAX_TRIP_TILES = 16  # that the trips of one loop store to

    SPARSE_RATE = 0.7  # of gathers and of scatters
    EXTRA_ROW_WEIGHT = 1  # for axis 0, on top of 1 for each axis
    COMPUTED_ELEMENTS = 0.6  # indices from any vector, which may repeat, and not a permutation
    MAX_OVERREACH = 5  # how far those may point past the first tile
    PERMUTATION_STEPS = (1, 3, 5, 7)  # odd, so each is coprime to a power of two
    NAME_ELEMENTS = 0.3  # the vector gets a name, so that later calls can use it too


class Layouts:
    """How an array lies in its buffer."""

    RAGGED = Usage(rate=0.6, odds=0.55)  # it ends inside a tile, so accesses must mask
    TRIM_DIVISOR = 2  # the last tile loses at most its extent over this
    ALIGNED_ROWS = 0.4  # ragged rows that stay 16-byte aligned keep the vector and TMA paths
    STRIDED_RATE = 0.5
    STEPS = (1, 1, 2, 3)
    OFFSET_RATE = 0.5
    # In elements. Some keep the alignment of the rows and of the array, and others break it.
    MARGINS = (0, 16, 1, 8, 3)
    SKIPS = (1, 2, 4, 8, 16)


class Data:
    """The values in an array."""

    # Peaks are mostly small, to leave room for products; at times wide, to show lost precision.
    SMALL_PEAKS = ((6, 3), (2, 2), (2, 1))  # (weight, peak)
    HALF_WIDTH_WEIGHT = 2
    # A peak at or near the dtype's full width leaves little room for arithmetic.
    FULL_WIDTH_FLOAT = 0.05
    FULL_WIDTH_INTEGER = 0.15
    FRACTION_BITS = (0, 0, 1, 2)  # each uses up precision that exact results need
    SPECIAL_VALUES_RATE = 0.3  # few ops may take NaN or an infinity
    PATTERNS = 256  # different contents that one array can have


class Forms:
    """The spelling of each construct of a finished program."""

    ODDS = (0.1, 0.25, 0.5)  # that a case enables each form, drawn once a spelling
    PLAIN_WEIGHT = 3
    FORM_WEIGHT = 2  # of each enabled form
    KERNEL_ODDS = 0.06  # of each form that adds a kernel, and with it a compile
    ATTEMPTS = 3  # two forms that are each accepted may not be so together
