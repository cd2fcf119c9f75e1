"""The Hypothesis strategy for whole programs."""

import contextlib

from hypothesis import assume
from hypothesis import strategies as st

from strategies.case import InvalidCase
from strategies.choices import Chooser
from strategies.swarm import Selection, Swarm
from strategies.tile.generation.blocks import Blocks
from strategies.tile.generation.draft import Draft
from strategies.tile.generation.palette import draw_palette
from strategies.tile.generation.spelling import respell
from strategies.tile.ir.capabilities import Capabilities
from strategies.tile.ir.nodes import Program
from strategies.tile.ir.prune import prune
from strategies.tile.ir.rename import renumber
from strategies.tile.ir.validate import fit

_RESPELLINGS = 3


@st.composite
def programs(draw: st.DrawFn, capabilities: Capabilities, selection: Selection) -> Program:
    """Valid programs that a backend with these capabilities can express."""
    choose = Chooser(draw)
    draft = Draft(draw_palette(choose, capabilities, Swarm(choose, selection)))
    Blocks(choose, draft).fill_kernel()
    program = renumber(prune(draft.analysis.program))
    assume(program.outputs)
    # Two forms that are each accepted may not be so together.
    for _ in range(_RESPELLINGS):
        with contextlib.suppress(InvalidCase):
            return fit(respell(choose, draft.palette, program), capabilities).program
    return program
