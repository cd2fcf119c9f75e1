"""How often the `gemm` family draws each value of a field.

Each table gives the weights of a field's values, simplest first, since shrinking follows the order.
A draw is among the legal values only. A field that has no table here takes its values equally
often. The weights are judgement, and not measurements: a comment says what one buys or costs.
"""

# Factors and results.
FACTORS = {"f16": 2, "bf16": 1, "tf32": 1, "i8": 1, "u8": 1, "e4m3": 1, "e5m2": 1}
UNSCALED = 3  # multiplies FACTORS against each block-scaled form, which allows few tile shapes
SECOND_FACTORS = {None: 2, "i8": 1, "u8": 1, "e4m3": 1, "e5m2": 1}  # None is the dtype of A
HALF_ACCUMULATOR = {False: 2, True: 1}  # f16 sums are exact only for small factors
# None is the accumulator's dtype, where no cast can round a small error away.
OUTPUTS = {None: 3, "f32": 1, "f16": 1, "bf16": 1, "i8": 1, "e4m3": 1, "e5m2": 1}
EPILOGUES = {"direct": 2, "tma-store": 2, "tma-reduce": 1}  # the last repeats the second's store

# The tile.
K_STEPS = {1: 1, 2: 1, 3: 1, 4: 3, 6: 1, 8: 1}  # four make the 128-byte row of the widest swizzle
# A larger tile takes registers and shared memory, which leaves the later axes fewer legal values.
WARPGROUPS = {(1, 1): 3, (2, 1): 1, (1, 2): 1, (3, 1): 1, (2, 2): 1, (4, 1): 1}
REPEATS = {(1, 1): 3, (2, 1): 1, (1, 2): 1, (3, 1): 1, (1, 3): 1, (2, 2): 1}

# Loads.
A_SOURCES = {"smem": 3, "registers": 1, "ldmatrix": 1, "tmem": 1}  # `in_flight` needs smem
LOADERS = {"tma": 4, "tiled-copy": 1, "cp-async": 1}  # a pipeline needs TMA for both factors
SWIZZLES = {None: 8, 16: 1, 32: 1, 64: 1, 128: 1}  # None tests the helpers' own choice
STAGES = {1: 1, 2: 2, 3: 1, 4: 1, 5: 1, 7: 1}  # two are the fewest that let a load run ahead

# The size of the problem. More CTAs, clusters and batches all cost larger arrays.
LONE_CTA = 3  # what a cluster of one CTA weighs on top of the 1 that every shape has
CLUSTERS = {1: 2, 2: 1, 3: 1}  # along each axis of the grid
BATCHES = {None: 4, 1: 1, 2: 1, 3: 1}  # None has no batch mode
UNTRIMMED = 48  # keeps whole tiles common beside the 124 ways to trim them

# The code.
LOOPS = {"static": 1, "run-time": 2, "unroll-2": 1, "unrolled": 1}  # a launch sets a run-time count
OPT_LEVELS = {3: 9, 2: 1, 1: 1, 0: 1}  # the lower levels put less of the optimiser to the test
