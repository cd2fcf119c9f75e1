"""Scalar programs: their meaning, their limits, their shrinking, and the real compilers."""

import ast

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace
from packaging.version import Version

from fuzzer.backends.platform import Mode, Platform
from fuzzer.backends.registry import families, family_of
from fuzzer.execution import toolchains
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.gpu import find_gpu
from fuzzer.execution.runner import Runner
from fuzzer.execution.target import make_target
from fuzzer.reduce.shrinker import Shrinker
from fuzzer.search.scope import Scope
from fuzzer.verdicts import Kind
from oracles.checks import first_mismatch
from oracles.data import GUARD
from strategies.case import InvalidCase
from strategies.driver import draw
from strategies.scalar.expansion import expanded_size
from strategies.scalar.generation.weights import EXPANDED_NODES
from strategies.scalar.nodes import (
    Apply,
    Array,
    Assign,
    Call,
    Const,
    Element,
    Exit,
    For,
    Helper,
    If,
    Kernel,
    Let,
    Parameter,
    Part,
    Program,
)
from strategies.scalar.sites import sites
from strategies.scalar.types import BOOL, Type
from strategies.swarm import Selection

F32 = Type("f32")
VEC = F32.vec(2)
A, B = (Element("a0", Const(slot)) for slot in (0, 1))
OUT, MARK = (Element("out0", Const(slot)) for slot in (0, 1))
ONE = Const(1.0, "f32")
SCALARS = Scope((("scalar",),))


def op(name, *args, type_=F32):
    return Call(name, args, type_)


def program(*body, helpers=(), gradient=False):
    arrays = Array("a0", F32, 2, peak=9), Array("out0", F32, 2, pattern=1)
    return Program(2, arrays, helpers, (Kernel(body),), (2, 0), gradient)


def family(backend="warp", release="99"):
    platform = Platform(backend, Mode.COMPILE, "sm_90", Version(release))
    return next(each for each in families(platform) if each.name == "scalar")


def drawn(backend, count, scope=SCALARS):
    return [scope.draw(family(backend).platform, 0, index).case for index in range(count)]


def memory(case, launch=0):
    expectation = family().expect(case)[launch]
    return (
        {name: values[GUARD:-GUARD] for name, values in arrays.items()}
        for arrays in (expectation.before, expectation.after)
    )


MARKING = Helper("helper0", (Parameter("s0", F32),), (Assign(MARK, ONE),), "s0", F32)
IS_BUSY = op("gt", "n0", Const(0), type_=BOOL)
# The product of a slot, and of a sum that a rolled loop in a helper takes.
SUMMING = Helper(
    "helper0",
    (Parameter("s0", Type("i32")),),
    (Let("s1", ONE), For("s2", "s0", (Assign("s1", op("mul", A, B), "add"),))),
    "s1",
    F32,
)
POLYNOMIAL = program(
    Assign(OUT, op("mul", A, Apply("helper0", ("n0",)))), helpers=(SUMMING,), gradient=True
)


def test_a_conditional_expression_runs_one_arm():
    choice = op("choose", IS_BUSY, A, Apply("helper0", (B,)))
    case = program(Assign(OUT, choice), helpers=(MARKING,))
    before, after = memory(case, 0)
    assert after["out0"].tolist() == np.c_[before["a0"][:, 0], before["out0"][:, 1]].tolist()
    before, after = memory(case, 1)
    assert after["out0"].tolist() == [[b, 1.0] for _, b in before["a0"]]


def test_the_expected_gradient_is_that_of_the_formula():
    before, after = memory(POLYNOMIAL)
    (a, b), seed = before["a0"].T, before["grad_out0"][:, 0]
    assert after["out0"][:, 0].tolist() == (a * (1 + 2 * a * b)).tolist()
    assert after["grad_a0"].tolist() == np.c_[seed * (1 + 4 * a * b), seed * 2 * a * a].tolist()


def test_a_slope_is_the_derivative_along_the_first_argument():
    parameters = Parameter("s0", F32), Parameter("s1", F32)
    cube = Helper("helper0", parameters, (), op("mul", op("mul", "s0", "s0"), "s1"), F32)
    before, after = memory(
        program(Assign(OUT, Apply("helper0", (A, B), slope=True)), helpers=(cube,))
    )
    a, b = before["a0"].T
    assert after["out0"][:, 0].tolist() == (2 * a * b).tolist()


def test_a_reference_to_an_element_writes_it():
    doubling = Helper("helper0", (Parameter("s0", F32, ref=True),), (Assign("s0", "s0", "add"),))
    before, after = memory(program(Apply("helper0", (OUT,)), helpers=(doubling,)))
    assert after["out0"].tolist() == (before["out0"] * [2, 1]).tolist()


@pytest.mark.parametrize(
    ("name", "operands", "result"),
    [
        ("floored-div", (-7.0, 2.0), -4.0),
        ("floored-mod", (-7.0, 2.0), 1.0),
        ("truncated-mod", (-7.0, 2.0), -1.0),
        ("round-away", (-2.5,), -3.0),
        ("round-even", (-2.5,), -2.0),
        ("frac", (-2.5,), -0.5),
        ("copysign", (2.5, -1.0), -2.5),
    ],
)
def test_negative_operands_give_what_the_manuals_say(name, operands, result):
    _, after = memory(program(Assign(OUT, op(name, *(Const(x, "f32") for x in operands)))))
    assert after["out0"][0, 0] == result


def test_only_a_constant_that_f32_lacks_needs_a_double():
    def features(value):
        return family().features(program(Assign(OUT, op("cast", Const(value, "f64")))))

    assert features(0.1) - features(0.5) == {"double-constant"}


def looped(*body):
    return Let("s0", A), For("s1", "n0", body)


@pytest.mark.parametrize(
    ("body", "why"),
    [
        ((*looped(Assign("s0", op("mul", "s0", B))), Assign(OUT, "s0")), "may only add"),
        ((*looped(Assign("s0", B, "add")), Assign(OUT, op("mul", "s0", B))), "a slope depends"),
        ((Let("s0", A), Assign("s0", B, "mul"), Assign(OUT, "s0")), "only `\\+=` and `-=`"),
        ((Assign(OUT, A), Assign(OUT, B)), "overwritten"),
        ((Assign(OUT, A), Assign(MARK, OUT)), "read before its last write"),
        ((Let("s0", op("fill", A, type_=VEC)), Assign(Part("s0", Const(0)), B)), "assigned twice"),
        ((For("s1", "n0", (If(IS_BUSY, (Exit("break"),)),)),), "break has no gradient"),
    ],
)
def test_what_warp_cannot_differentiate_is_valid_only_forward(body, why):
    family().validate(program(*body))
    with pytest.raises(InvalidCase, match=why):
        family().validate(program(*body, gradient=True))


@pytest.mark.parametrize(
    "case",
    [
        program(Assign(A, ONE)),
        program(Assign(OUT, "s7")),
        program(Assign(OUT, Const(1.0, "f32", "__import__('os')"))),
        program(Assign(OUT, Const(float("inf"), "f32"))),
        program(Assign(OUT, Const(1.0, "f33"))),
        program(Assign(OUT, op("exec", A))),
        program(Assign(Element("out0", "n0"), ONE)),
        program(If(Const(0, "bool"), (Assign(OUT, op("div", ONE, op("sub", ONE, ONE))),))),
        program(Let("s0", op("zero", type_=F32.vec(5)))),
        program(Assign(OUT, Apply("helper0", (A,), slope=True)), helpers=(MARKING,)),
        program(For("s0", Const(10**9), (Assign(OUT, ONE),))),
        program(Let("s0", op("zero", type_=Type(kind="struct")))),
        replace(program(Assign(OUT, ONE)), options=("max_unroll=exit()",)),
        replace(program(Assign(OUT, ONE)), options=("for",)),
    ],
)
def test_a_case_from_a_file_is_refused_unless_it_has_one_meaning(case):
    with pytest.raises(InvalidCase):
        family().validate(case)


@pytest.mark.parametrize("backend", ["warp", "cute", "cutile"])
def test_drawn_cases_are_saved_whole_and_a_repro_expects_what_the_oracle_does(backend):
    own = family(backend)
    for case in drawn(backend, 4):
        assert msgspec.json.decode(msgspec.json.encode(case), type=Program) == case
        assert ast.parse(own.emit(case).text)
        namespace, arguments = {}, own.interface(case)
        exec(own.reference(case), namespace)
        for launch, expectation in zip(arguments.launches, own.expect(case), strict=True):
            left = {name: values.copy() for name, values in expectation.before.items()}
            arrays = (left[array.name][GUARD:-GUARD] for array in arguments.arrays)
            namespace["reference"](*arrays, *launch.scalars)
            assert first_mismatch(expectation.checks, left) is None


def test_the_expanded_size_counts_each_trip_of_a_short_loop_and_each_call():
    helper = Helper("helper0", (), (Assign("s1", "s2"),))
    call = Apply("helper0", ())
    sizes = [
        expanded_size(program(For("s0", stop, (call, call)), helpers=(helper,)))
        for stop in ("n0", Const(18), Const(4))
    ]
    assert sizes == [5, 6, 24]


def test_favouring_loops_and_calls_draws_no_giant():
    wanted = frozenset({"for", "unrolled", "nested-loop", "helper", "call"})
    strategy = family().strategy(Selection(wanted))
    cases = (draw(strategy, f"0/{index}", lambda _: True)[0] for index in range(15))
    assert 600 < max(map(expanded_size, cases)) < 1.25 * EXPANDED_NODES


def test_an_older_release_is_not_given_later_syntax():
    old = family("cutile", "1.3.0")
    cases = (SCALARS.draw(old.platform, 0, index).case for index in range(6))
    assert all(old.absent.isdisjoint(old.covered(case)) for case in cases)
    assert "struct" in old.absent


def test_a_case_shrinks_to_the_op_that_it_needs():
    own, (case,) = family(), drawn("warp", 1, Scope((("scalar",), ("cross",))))
    shrinker = Shrinker(case, own, lambda candidate: "cross" in own.covered(candidate))
    shrinker.shrink()
    assert own.features(shrinker.best) - {"load-and-store"} == {"cross", "vec"}
    assert sum(site.is_statement for site in sites(shrinker.best)) == 1


def test_taking_a_trait_out_keeps_the_rest():
    choice = op("choose", IS_BUSY, op("sin", A), op("neg", B))
    case = program(Assign(OUT, choice), Assign(MARK, op("choose", IS_BUSY, A, op("cos", B))))
    (other,) = family().without(case, "choose")
    assert family().traits(other) == {"sin", "neg", "cos", "addition"}


@pytest.mark.parametrize(
    ("backend", "mode"),
    [
        *(("warp", Mode.CPU), ("cute", Mode.CPU), ("cutile", Mode.COMPILE)),
        *(("warp", Mode.GPU), ("cute", Mode.GPU), ("cutile", Mode.GPU)),
    ],
)
def test_the_compilers_accept_drawn_cases_and_get_most_right(backend, mode):
    """A failure is allowed: the compilers have real bugs."""
    if mode.on_gpu and not find_gpu():
        pytest.skip("needs an NVIDIA GPU")
    target = make_target(backend, toolchains.resolve(None), mode, "sm_90")
    # FrontendNext refuses some copies of a struct, in so many words.
    scope = Scope((("scalar",),), frozenset({*family(backend).capabilities.rare, "next-frontend"}))
    cases = [scope.draw(target.platform, 0, index).case for index in range(4)]
    with Runner() as runner:
        own = family_of(cases[0], target.platform)
        kinds = [runner.run(target, own.trial(case), Deadline()).kind for case in cases]
        assert Kind.REJECTED not in kinds and kinds.count(Kind.PASS) >= 3
        if backend == "warp":
            trial = own.trial(POLYNOMIAL)
            assert runner.run(target, trial, Deadline()).kind is Kind.PASS
            # `floor` keeps these values, which are in quarters, and passes no gradient.
            source = trial.source.replace("return s1", "return wp.floor(s1 * 4.0) / 4.0")
            verdict = runner.run(
                target, type(trial)(source, trial.buffers, trial.launches), Deadline()
            )
            assert "grad_a0" in verdict.detail


def test_a_program_with_a_backward_pass_takes_no_slope_of_a_helper():
    platform = Platform("warp", Mode.CPU, None, Version("99"))
    drawn = Scope((("scalar",), ("slope",))).draw(platform, 0, 0)
    with pytest.raises(InvalidCase, match="has no gradient here"):
        drawn.family.validate(replace(drawn.case, gradient=True))


def test_a_loop_is_not_built_by_hand_where_its_names_are_reused():
    platform = Platform("cute", Mode.CPU, None, Version("99"))
    drawn = Scope((("scalar",), ("for/generated",))).draw(platform, 0, 0)
    by_hand = For("s900", Const(1), (Let("s901", Const(1)),), form="generated")
    _, *rest = drawn.case.kernels

    def ending(*loops):
        return replace(drawn.case, kernels=(Kernel(loops), *rest))

    drawn.family.validate(ending(by_hand))
    with pytest.raises(InvalidCase):
        drawn.family.validate(ending(by_hand, replace(by_hand, form=None)))


def lacks(backend, case):
    """Why the backend refuses the case, or None."""
    try:
        return family(backend).validate(case)
    except InvalidCase as error:
        return str(error)


NEVER = op("gt", "n0", Const(9), type_=BOOL)
DIVIDING = Helper("helper0", (Parameter("s0", F32),), (), op("div", ONE, "s0"), F32)


@pytest.mark.parametrize(
    "body",
    [
        lambda x: (Let("s0", x), If(NEVER, (Assign(OUT, op("div", ONE, "s0")),))),
        lambda x: (If(NEVER, (Assign(OUT, Apply("helper0", (x,))),)),),
        lambda x: (
            Let("s0", op("make", x, A, type_=Type(kind="struct", fields=(F32, F32)))),
            Assign(OUT, op("choose", NEVER, op("div", ONE, Part("s0", Const(0))), A)),
        ),
    ],
)
def test_no_constant_zero_reaches_a_divisor_even_where_no_thread_does(body):
    """CuTe DSL divides constants in Python, and its `ZeroDivisionError` would look like a bug."""
    cases = (program(*body(x), helpers=(DIVIDING,)) for x in (Const(0.0, "f32"), ONE, A))
    assert [lacks("cute", case) for case in cases] == ["a divisor is a constant zero", None, None]


def test_a_division_is_guarded_by_and_only_where_that_short_circuits():
    quotient = op("floored-div", "tid", "n0", type_=Type("i32"))
    guarded = op("both", IS_BUSY, op("gt", quotient, "tid", type_=BOOL), type_=BOOL)
    case = program(Assign(OUT, op("cast", guarded)))
    assert lacks("cutile", case) is None
    assert "short-circuited-effect" in lacks("cute", case)


def test_and_and_or_on_numbers_give_an_operand():
    before, after = memory(
        program(Assign(OUT, op("number-and", A, B)), Assign(MARK, op("number-or", A, B)))
    )
    assert after["out0"].tolist() == before["a0"][:, ::-1].tolist()


@pytest.mark.parametrize(
    ("body", "is_valid"),
    [
        ((Assign(OUT, A, "add"), Assign(MARK, B, "sub")), True),
        ((Assign(OUT, A, "add"), Assign(MARK, B)), False),
        ((Assign(OUT, A, "add"), Assign(OUT, B, "add")), False),
        ((For("s0", "n0", (Assign(OUT, A, "add"),)),), False),
    ],
)
def test_deterministic_mode_is_drawn_only_where_a_deferred_sum_cannot_show(body, is_valid):
    assert (lacks("warp", replace(program(*body), options=("run-to-run",))) is None) == is_valid


def test_a_case_that_depends_on_its_process_has_one_to_itself():
    """Two cases each negate a value in Python. In one process the second gets the first's type."""

    def negating(type_, dot):
        value = Call("neg", (op("make", *[ONE] * 4, type_=type_),), type_, "host")
        return program(Assign(OUT, op(dot, value, op("make", A, B, A, B, type_=type_))))

    target = make_target("warp", toolchains.resolve(None), Mode.COMPILE, "sm_90")
    cases = negating(Type("f32", "quat"), "quat-dot"), negating(F32.vec(4), "dot")
    first, second = (family_of(case, target.platform).trial(case) for case in cases)
    assert (first.is_isolated, second.is_isolated) == (False, True)
    with Runner() as runner:
        kinds = [runner.run(target, trial, Deadline()).kind for trial in (first, second)]
        assert kinds == [Kind.PASS] * 2 and not runner.worker(target).is_running
