"""Uneven work: some warps of a block pause before each statement that uses a tile.

Warps that do the same work stay nearly in step, which hides a missing barrier. A pause changes no
value, so a correct kernel gives the same result with it.
"""

from fuzzer.backends.warp.writer import Writer
from strategies.tile.ir import walk
from strategies.tile.ir.nodes import Statement

# By option, which warps wait. The last picks others at each pause, so it tries every order.
LAGGING = {
    "skew-first-warp": "warp == 0",
    "skew-later-warps": "warp > 0",
    "skew-random": "unsigned(start + warp) * 2654435761u >> 31",
}
_LAG = '''
@wp.func_native("""
    long long start = clock64(), warp = threadIdx.x / 32;
    if ({})
        while (clock64() - start < 20000) asm volatile("" ::: "memory");
""")
def lag(): ...
'''


def pause_before(writer: Writer, statement: Statement) -> None:
    names = (name for e in walk.own_expressions(statement) for name in walk.names_in(e))
    if any(writer.typing(name).rank for name in names):
        for option in LAGGING.keys() & writer.program.options:
            writer.need(_LAG.format(LAGGING[option]))
            writer.line("lag()")
