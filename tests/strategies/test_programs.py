from collections import Counter

import msgspec
import pytest

from fuzzer.backends.backend import Mode
from fuzzer.backends.registry import BACKENDS
from strategies.driver import draw_case
from strategies.ir import walk
from strategies.ir.aliasing import Aliases
from strategies.ir.nodes import Assign, Call, For, If, Let, Program, Update
from strategies.ir.ops import OPS
from strategies.ir.prune import prune
from strategies.ir.typecheck import Typing
from strategies.ir.validate import fit, validate

COUNT = 200


def calls(program, op=None):
    exprs = walk.expressions(program.body)
    return [e for e in exprs if isinstance(e, Call) and op in (None, e.op)]


def test_a_case_depends_only_on_seed_and_index():
    capabilities = BACKENDS["warp"].capabilities[Mode.CPU]
    first, other_index, other_seed, again = (
        draw_case(capabilities, *key).program for key in ((1, 5), (1, 6), (2, 5), (1, 5))
    )
    assert first == again
    assert len({first, other_index, other_seed}) == 3


@pytest.mark.parametrize("backend", BACKENDS)
def test_programs_are_valid_live_and_serialisable(drawn, backend):
    for program in drawn(backend, COUNT):
        validate(program, BACKENDS[backend].capabilities[Mode.GPU])
        fit(program, BACKENDS[backend].capabilities[Mode.GPU])
        assert program.outputs
        assert prune(program) == program
        assert msgspec.json.decode(msgspec.json.encode(program), type=Program) == program


@pytest.mark.parametrize("backend", BACKENDS)
def test_every_op_dtype_and_depth_is_reached(drawn, backend):
    capabilities = BACKENDS[backend].capabilities[Mode.GPU]
    programs = drawn(backend, COUNT)
    factors = [
        (Typing(p)(call.args[1]), Typing(p)(call)) for p in programs for call in calls(p, "mma")
    ]
    assert {call.op for p in programs for call in calls(p)} == set(OPS)
    assert {a.dtype for p in programs for a in p.arrays} == set(capabilities.dtypes)
    assert {(a.dtype, result.dtype) for a, result in factors} == set(capabilities.mma)
    assert {1, 512} <= {a.shape[1] for a, _ in factors}
    assert max(p.blocks for p in programs) == max(capabilities.blocks)


def patterns(program):
    typing, aliases = Typing(program), Aliases(program.body)
    accumulators = Counter(call.args[0] for call in calls(program, "mma"))
    products = {
        s.name
        for s in walk.statements(program.body)
        if isinstance(s, Let) and s.value in calls(program, "mma")
    }
    yield "ragged", any(map(program.is_ragged, program.arrays))
    yield "shared accumulator", max(accumulators.values(), default=0) > 1
    yield "chained accumulator", bool(products & set(accumulators))
    yield "repeated operand", any(c.args[0] in c.args[1:] for c in calls(program))
    for statement in walk.statements(program.body):
        yield "branch with else", isinstance(statement, If) and bool(statement.otherwise)
        if isinstance(statement, Update):
            yield "write through a view", statement.name in aliases.views
            yield "write under a view", statement.name in map(aliases.root, aliases.views)
        if isinstance(statement, For):
            inside = list(walk.statements(statement.body))
            local = {s.name for s in inside if isinstance(s, Let)}
            carried = {s.name for s in inside if isinstance(s, Assign | Update)} - local
            yield "unrolled", statement.unrolled
            yield "nested", any(isinstance(s, For) for s in inside)
            yield "carried tile", any(typing(name).rank for name in carried)
            yield "carried scalar", any(not typing(name).rank for name in carried)


def test_loop_and_aliasing_patterns_all_occur(drawn):
    seen = {pair for program in drawn("warp", COUNT) for pair in patterns(program)}
    assert {name for name, present in seen if present} == {name for name, _ in seen}


def test_a_run_time_loop_takes_zero_one_and_several_trips(drawn):
    looping = [
        p
        for p in drawn("cutile", 40)
        if any(isinstance(s, For) and s.stop == "n0" for s in walk.statements(p.body))
    ]
    assert any({0, 1, 4} <= {launch.scalars[0] for launch in p.launches} for p in looping)
