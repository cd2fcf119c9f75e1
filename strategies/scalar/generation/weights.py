"""The odds with which scalar programs are drawn. *Odds* are that a case enables a feature."""

ATTEMPTS = 4  # at one statement, which the interpreter may refuse for its data
STATEMENTS = (4, 5, 6, 8, 12)  # at the top of the kernels; nested blocks about triple that
# A statement is refused if it takes the case past so many nodes. Compiles and shrinks follow size.
NODES = (150, 150, 200, 250, 350, 1000)
# The same, with loops unrolled and calls inlined. At five times this, NVRTC can take over a minute.
EXPANDED_NODES = 1200
BLOCK = (1, 1, 1, 2, 3)
MAX_NESTING = 3
MAX_HELPERS = 4
EXPRESSION_DEPTHS = (1, 1, 1, 2, 2, 0)

# Each thread has data of its own. With three, too many arms of branches went untaken.
THREADS = 7
LAUNCHES = ((2, 0, 3), (1, 3, 2), (3, 1, 5), (2, 18, 1))  # 18 is past every unroll limit
CONSTANT_BOUNDS = (2, 3, 2, 3, 4, 4, 1)
LONG_BOUND = 18

ODDS = {
    "gradient": 0.4,  # with the weights of Warp's families, a sixth of its cases
    "vec": 0.5,
    "mat": 0.35,
    "quat": 0.2,
    "transform": 0.25,
    "tuple": 0.4,
    "struct": 0.5,
    **dict.fromkeys(
        ("let", "assign", "store", "augmented", "else", "tuple-value", "unrolled"), 1.0
    ),
    **dict.fromkeys(("if", "for", "helper", "aggregate-array", "part-assignment"), 0.7),
    **dict.fromkeys(("ref", "break", "continue", "return"), 0.8),  # their places are few
    "unpack": 0.6,
    "const/typed": 0.5,  # the way that the manuals teach
    "spatial-vec": 0.15,
    "double-constant": 1.0,
    "print": 0.2,  # its text is not checked
}
OTHER_ODDS = 0.5
KERNELS = (1, 1, 1, 1, 1, 1, 2, 2, 3)

# Few types in a case make its values meet. f32 and i32 are what most people write.
FLOATS = ((6, "f32"), (3, "f64"), (1, "f16"))
OTHER_DTYPES = (0, 0, 1, 1, 2)
RECORD_TYPES = (1, 1, 2)
FIELDS = (2, 2, 3, 1)
FOUR_RATE = 0.3  # that a case with quaternions or transforms also has vectors of four
AGGREGATE_RATE = 0.5  # that a new variable is one, where the case has any

INPUT_WIDTH, OUTPUT_WIDTH = 3, 8
SCRATCH_SLOTS = 2  # of an output, which any statement may use; the rest show the variables
# Large integers show a lost sign or a lost upper half.
PEAKS = (5, 5, 7, 9)
LARGE_PEAK_RATE = 0.2
FLOAT_CONSTANTS = (2.0, 1.5, 3.0, -1.0, 0.5, -2.5, 4.0, 1.0, 0.1, 0.0, -0.7)
INTEGER_CONSTANTS = (2, 3, 1, 5, -1, 4, 7, -3, 0)
WIDE_CONSTANT_RATE = 0.2  # that a 64-bit constant needs more than 32 bits

# By kind of expression: its weight above the leaves, and its weight as a leaf.
EXPRESSIONS = {
    "name": (3, 8),
    "element": (1, 5),
    "const": (0, 3),
    "folded": (1, 1),
    "part": (2, 5),
    "op": (12, 0),
    "call": (3, 0),
}
# The weight and odds of an op. One on aggregates also needs a case that has its types.
AGGREGATE_OP, OTHER_OP = (3, 0.7), (1, 0.45)
USUAL_OPS = {"add": 3, "sub": 2, "mul": 4, "make": 3, "scale": 2, "lt": 2, "gt": 2}  # always on
# Those that have a syntax of their own, where a front end can go wrong, count for more.
OP_WEIGHTS = {
    "choose": 4,
    "neg": 3,
    "cast": 2,
    "wrap": 3,
    "zero": 1,
    "head": 1,
    "both": 3,
    "either": 3,
    "number-and": 2,
    "number-or": 2,
}
NEGATED_RATE = 0.4  # of the ops on constants alone
CHAIN_RATE = 0.3  # that `and` or `or` has a third operand
LAZY_CALL_RATE = (
    0.3  # that an operand which may be skipped is a call, whose effect shows whether it was
)
NEW_HELPER_RATE = 0.6
LAST_STEP_RATE = 0.35  # that a helper ends with a constant step, which a decorator may take
EFFECT_RATE = 0.6  # that a helper stores
REF_RATE = 0.8
ELEMENT_REF_RATE = 0.4  # that a reference is to an element, and not to a name
PURE_RATE = 0.25  # that a helper with a result uses nothing but its parameters
SLOPE_RATE = 0.4  # that a call which gives a float takes a derivative
SPOIL_RATE = 0.5  # that the source of a copy is overwritten at once
PARAMETER_WRITE_RATE = 0.3  # that a helper assigns to a parameter that is no reference
RUN_TIME_INDEX_RATE = 0.25
SHARED_LOAD_RATE = 0.25
OUTPUT_LOAD_RATE = 0.3
EARLIER_OUTPUT_RATE = 0.7  # that a later kernel loads what an earlier one stored
REUSE_RATE = 0.6  # that a new name is one whose scope has ended
LITERAL_RATE = 0.15  # that a variable, an argument or one of two operands is a literal
WIDENED_RATE = 0.4  # that one of two operands is widened, in a case with a narrower dtype
CONSTANT_CONDITION_RATE = 0.15
TESTED_WRITE_RATE = 0.5  # that a branch assigns to a name that it tests, as a running maximum does
INDEX_TEST_RATE = 0.4  # that a branch in a loop tests its index, where compilers split the loop

STATEMENT_WEIGHTS = {
    "let": 6,
    "assign": 9,
    "store": 3,
    "part-assignment": 2,  # to a new aggregate
    "unpack": 2,  # to new names
    "if": 4,
    "for": 4,
    "call": 4,
    "print": 2,
}
BRANCH_IN_LOOP_RATE = 0.3  # that a loop starts with a branch, which may leave it
PART_RATE = 0.6  # that a store is to a part, or that a part of a zero is set
ASSIGNMENTS = {"assign": 3, "part-assignment": 3, "unpack": 2}  # to names that are in scope
AUGMENTED_RATE = 0.45
ELSE_RATE, ELIF_RATE = 0.5, 0.25
EXIT_RATE = 0.6
UNROLLED_RATE = 0.4
ODD_RANGE_RATE = 0.2  # that a loop has another start, step or direction
DOWN_RATE = 0.5  # of those

# A case has so many of these that their forms would crowd out the plain spelling.
FREQUENT_CONSTRUCTS, FREQUENT_FORM_ODDS = ("const", "element", "part", "store"), 0.25
FORM_RATE = 0.5
# These have few places, so they are nearly always enabled and go before a construct's other forms.
SCARCE_FORMS, SCARCE_FORM_ODDS = (
    (
        *("wrapped", "lambda", "defaults", "promoted", "exported", "read-back", "moved"),
        *("host", "host-keywords", "host-function"),
    ),
    0.8,
)
