"""The Hypothesis strategy for whole programs."""

import contextlib

from hypothesis import assume
from hypothesis import strategies as st

from strategies.case import InvalidCase
from strategies.choices import Chooser
from strategies.swarm import Selection, Swarm
from strategies.tile.generation.blocks import Blocks
from strategies.tile.generation.builder import ProgramBuilder
from strategies.tile.generation.configuration import draw_configuration, draws_real
from strategies.tile.generation.spelling import respell
from strategies.tile.generation.weights import Forms
from strategies.tile.ir.capabilities import Capabilities
from strategies.tile.ir.nodes import Program
from strategies.tile.ir.prune import prune
from strategies.tile.ir.rename import renumber
from strategies.tile.ir.validate import fit


@st.composite
def programs(
    draw: st.DrawFn, capabilities: Capabilities, selection: Selection, may_be_real: bool = False
) -> Program:
    """Valid programs that a backend with these capabilities can express.

    The reference refuses a good part of the real ones, so whoever asks for them must run it.
    """
    choose = Chooser(draw)
    real = may_be_real and draws_real(choose, selection)
    swarm = Swarm(choose, selection)
    builder = ProgramBuilder(draw_configuration(choose, capabilities, swarm, real))
    Blocks(choose, builder).fill_kernel()
    program = renumber(prune(builder.analysis.program))
    assume(program.outputs)
    for _ in range(Forms.ATTEMPTS):
        with contextlib.suppress(InvalidCase):
            return fit(respell(choose, builder.config, program), capabilities).program
    return program
