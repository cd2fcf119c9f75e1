"""What a program does, in words that do not depend on its names and shapes."""

from strategies.ir import walk
from strategies.ir.nodes import Assign, Call, For, If, Program, Update

# Nearly every program needs these just to get a value to an output.
_GLUE = {"add", "full", "f32", "i32"}
_STATEMENTS = {For: "loop", If: "branch", Assign: "rebinding"}


def features(program: Program) -> frozenset[str]:
    found = {array.dtype for array in program.arrays}
    if any(map(program.is_ragged, program.arrays)):
        found.add("ragged edge")
    calls = [expr for expr in walk.expressions(program.body) if isinstance(expr, Call)]
    for statement in walk.statements(program.body):
        if isinstance(statement, Update):
            calls.remove(statement.value)
            found.add(f"{statement.value.op} in place")
        elif type(statement) in _STATEMENTS:
            found.add(_STATEMENTS[type(statement)])
    return frozenset(found.union(call.op for call in calls) - _GLUE)
