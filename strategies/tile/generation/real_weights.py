"""The weights and odds of real programs and their idioms, in the terms of `weights`."""

import math
from typing import Final

from strategies.tile.generation.weights import Usage


class Real:
    """What sets a real program apart."""

    # Exact programs see smaller errors and larger tiles, so they keep most of the time. About a
    # quarter of real ones are drawn again, since the reference refuses them or checks too little.
    ODDS = 0.3
    FLOAT_WEIGHT = 4  # further copies of each float, for the case's second dtype
    BLOCKS = (1, 2, 3, 2, 4, 3, 8)  # the reference runs every block, and twice as slowly
    # Idioms take many tiles, so each is small enough for this many to fit the backend's limits.
    TILES = 36
    ENOUGH_STATEMENTS = 24

    LONG_KERNEL = 0.015  # seldom, since it takes seconds to draw and to compile
    LONG_KERNEL_TILES = 220
    LONG_KERNEL_STATEMENTS = 110  # some are dead, and dropped
    LONG_KERNEL_STEPS = 120  # ends a kernel that the backend's limits let grow no further

    DATA = Usage(rate=0.85, odds=0.9)  # the rest stay exact, and are checked for equality
    # (weight, peak). Errors grow with the size of what is summed, but only large scores overflow
    # a softmax that fails to subtract their maximum.
    PEAKS = ((6, 1), (3, 2), (2, 4), (1, 12), (1, 100))
    CONSTANT = Usage(rate=0.6, odds=0.9)
    CONSTANTS = (0.1, 0.3, -0.7, 1.1, 1 / 3, 0.01, math.pi, -2.5e-3, math.sqrt(0.5), 12.34)
    INFINITY = Usage(rate=0.1, odds=0.3)  # outside idioms, where most ops make NaN of it
    UNCLAMPED = 0.25  # an operand is left to the reference, which may refuse the case

    # A pipeline has up to 10 stages, and Warp unrolls up to 16 trips.
    LONG_LOOP = Usage(rate=0.6, odds=0.3)
    LONG_STOPS = (17, 16, 20, 33)
    LONG_RUN_TIME_STOP = 0.7
    N3 = (2, 0, 17, 1, 21, 9)  # the trips of a long loop in each launch


class Idioms:
    """Which idiom is drawn, and how far it strays from the textbook."""

    FIRST = 0.85  # a real program opens with one; the rest try single ops on real data
    STEP_WEIGHT = 3  # among the steps of any block, against about 20 for the others
    ODDS = 0.6  # that a case enables each
    ATTEMPTS = 3
    # Those with a softmax or a norm are what most tile kernels are written for.
    WEIGHTS: Final = {
        "softmax": 4,
        "online-softmax": 2,
        "attention": 3,
        "flash-attention": 4,
        "layer-norm": 3,
        "rms-norm": 3,
        "rope": 2,
        "epilogue": 2,
        "split-k": 1,
        "persistent-loop": 2,
        "grouped-loop": 1,
        "quantise": 2,
        "dequantise": 1,
        "routing": 2,
    }

    NAMED = 0.6  # an intermediate value gets a name, so that other statements can use it too
    FROM_SCOPE = 0.5  # an operand is any expression of its type, and not a load of its own
    PERTURBED = 0.06  # an intermediate value goes through one more op, of any kind
    NESTED = 0.15  # an operand or a result goes through another idiom
    FURTHER_STEP = 0.25  # a loop's body has a step of any kind between its own
    WIDENED = 0.85  # half floats are computed in f32: their own sums have loose bounds
    LAST_AXIS = 0.75
    KEEPS_AXIS = 0.6  # a reduction keeps a unit axis, and is not reshaped to get it back
    OPTIONAL = 0.5  # each part that some kernels have: a scale, a bias, a mask, a residual
    CONSTANT_STOP = 0.15
    IN_PLACE = 0.4  # a carried value is updated, and not rebound
    FINITE_MASK = 0.2  # masked scores are a large negative number, and not an infinity
    EPSILONS = (1e-5, 1e-6, 1e-3)
    HALF_EPSILON = 0.05  # smaller ones are lost in the flushes that a half float's bound allows
    MASKED = -1e4  # what kernels write for an infinity, where f16 must hold it
    CAUSAL_MASK = Usage(rate=0.75, odds=1)  # and not one of a sequence's length
    DIAGONALS = (0, 1, 3, 12)  # in tiles. A long loop needs a late one to keep its scores
    SCALES = (0.125, 0.1, 1.7, math.sqrt(0.5))
    LOG_SOFTMAX = 0.2
    ONE_PASS_VARIANCE = 0.2  # it cancels, so its bound is looser
    LEAST_PEAK = 2**-4  # keeps the scale of a row of zeros a normal number
    ZERO_POINTS = (2, 8, 128)
    MAX_EXPONENT = 10  # of a sigmoid, so that f16 holds it
    GEMM_LOOP = 0.8
    GROUP_ROWS = (2, 3, 4)
    MAX_GROUP_TILES = 3
    EXPERTS = (2, 3, 4)
