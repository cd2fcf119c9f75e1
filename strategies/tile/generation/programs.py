"""The Hypothesis strategy for whole programs."""

import contextlib

from hypothesis import assume
from hypothesis import strategies as st

from strategies.case import InvalidCase
from strategies.choices import Chooser
from strategies.swarm import Selection, Swarm
from strategies.tile.generation.blocks import Blocks
from strategies.tile.generation.builder import ProgramBuilder
from strategies.tile.generation.configuration import draw_configuration
from strategies.tile.generation.spelling import respell
from strategies.tile.generation.weights import Forms
from strategies.tile.ir.capabilities import Capabilities
from strategies.tile.ir.nodes import Program
from strategies.tile.ir.prune import prune
from strategies.tile.ir.rename import renumber
from strategies.tile.ir.validate import fit


@st.composite
def programs(draw: st.DrawFn, capabilities: Capabilities, selection: Selection) -> Program:
    """Valid programs that a backend with these capabilities can express."""
    choose = Chooser(draw)
    builder = ProgramBuilder(draw_configuration(choose, capabilities, Swarm(choose, selection)))
    Blocks(choose, builder).fill_kernel()
    program = renumber(prune(builder.analysis.program))
    assume(program.outputs)
    for _ in range(Forms.ATTEMPTS):
        with contextlib.suppress(InvalidCase):
            return fit(respell(choose, builder.config, program), capabilities).program
    return program
