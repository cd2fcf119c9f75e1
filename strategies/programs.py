"""The Hypothesis strategy for whole programs."""

import contextlib

from hypothesis import assume
from hypothesis import strategies as st

from strategies.blocks import Blocks
from strategies.choices import Chooser
from strategies.draft import Draft
from strategies.ir.capabilities import Capabilities
from strategies.ir.nodes import InvalidProgram, Program
from strategies.ir.prune import prune
from strategies.ir.rename import renumber
from strategies.ir.validate import fit
from strategies.palette import draw_palette
from strategies.spelling import respell
from strategies.swarm import Selection, Swarm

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
        with contextlib.suppress(InvalidProgram):
            return fit(respell(choose, draft.palette, program), capabilities).program
    return program
