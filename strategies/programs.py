"""The Hypothesis strategy for whole programs."""

from hypothesis import strategies as st

from strategies.choices import Chooser
from strategies.draft import Draft
from strategies.ir.capabilities import Capabilities
from strategies.ir.nodes import Program
from strategies.ir.prune import prune
from strategies.ir.rename import renumber
from strategies.palette import draw_palette
from strategies.statements import Statements


@st.composite
def programs(draw: st.DrawFn, capabilities: Capabilities) -> Program:
    """Valid programs that a backend with these capabilities can express."""
    choose = Chooser(draw)
    draft = Draft(draw_palette(choose, capabilities))
    Statements(choose, draft).fill_block()
    return renumber(prune(draft.analysis.program))
