"""Uneven work: some warps of a block pause before each statement that uses a tile.

Warps that do the same work stay nearly in step, which hides a missing barrier. A pause changes no
value, so a correct kernel gives the same result with it.
"""

from fuzzer.backends.warp.writer import Writer
from strategies.ir import walk
from strategies.ir.nodes import Statement

# By option, how many microseconds the warp with index `w` waits.
LAGGING = {
    "skew-first-warp": "w == 0 ? 8 : 0",
    "skew-later-warps": "w == 0 ? 0 : 8",
    "skew-staggered": "(w + blockIdx.x) % 3 * 6",
}
_LAG = '''
@wp.func_native("""
    unsigned w = threadIdx.x / 32, microseconds = {};
    if (microseconds) asm volatile("nanosleep.u32 %0;" :: "r"(1000 * microseconds) : "memory");
""")
def lag(): ...
'''


def pause_before(writer: Writer, statement: Statement) -> None:
    names = (name for e in walk.own_expressions(statement) for name in walk.names_in(e))
    if any(writer.typing(name).rank for name in names):
        for option in LAGGING.keys() & writer.program.options:
            writer.need(_LAG.format(LAGGING[option]))
            writer.line("lag()")
