"""The part of the tile language that Warp can differentiate, and why the rest is left out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace

from fuzzer.backends.spelling import all_of, always, call_of, is_scalar, of_dtype
from fuzzer.backends.warp.gradients.replay import check_replayable
from oracles.gradients.derivatives import MOVES, RULES, SMOOTH
from strategies.case import require
from strategies.dtypes import DTYPES
from strategies.swarm import Option
from strategies.tile.ir import walk
from strategies.tile.ir.capabilities import Capabilities
from strategies.tile.ir.nodes import Const, Store
from strategies.tile.ir.typecheck import Typing
from strategies.tile.ir.uses import Accepts, Use

CONSTANT_INPUT, RETAIN_GRAD = "constant-input", "retain-grad"


def _has_no_gradient(use: Use) -> bool:
    return not use.type.element.is_float


def _fills_with_constants(use: Use) -> bool:
    """Whether no gradient has to pass `tile_full` or `tile_arange`, which have no adjoint."""
    return _has_no_gradient(use) or all(isinstance(arg, Const) for arg in call_of(use).args)


def _adds_no_scalar(use: Use) -> bool:
    """Whether `t += s` is free of the `tile_full` that would spread a variable `s`."""
    is_constant = isinstance(call_of(use).args[1], Const)
    return is_scalar(use) or use.operands[1].rank > 0 or is_constant or _has_no_gradient(use)


# These are drawn. Warp's reference marks the other reductions, the scans, sorting, rounding and
# the other solves as not differentiable. A `while` or `break` makes a loop whose trips the backward
# pass does not replay. `parallel` has the forward bug wrong-result-17ced47c.
_CONSTRUCTS: dict[str, Accepts] = {
    **dict.fromkeys((*RULES, *MOVES, "lt", "le", "gt", "ge", "eq", "ne"), always),
    **dict.fromkeys(("and", "or", "not", "mod", "floordiv"), _has_no_gradient),
    **dict.fromkeys(("load", "store", "gather", "scatter", "atomic-add"), always),
    **dict.fromkeys(("let", "assign", "if", "continue", "return", "helper"), always),
    **{f"{op}-in-place": always for op in ("mul", "insert", "place", "mma")},
    "add-in-place": _adds_no_scalar,
    "sub-in-place": _adds_no_scalar,
    "full": _fills_with_constants,
    # In 16 bits it has the forward bug internal-error-7afaac24.
    "iota": all_of(_fills_with_constants, of_dtype("i32", "f32", "f64")),
    **dict.fromkeys(("for", "for-down"), of_dtype("i32")),
    # The oracle does not bound the 16-bit squares and quotients inside their adjoints.
    **dict.fromkeys(SMOOTH, of_dtype("f32", "f64")),
}
# By construct. A form that is missing goes through something without an adjoint (`tile_full`,
# `tile_reduce`, `tile_stack`, `wp.ref`, a `while`), is `*=` on a tile, which the guide rules out,
# or has a forward bug in the corpus (`cast/assign`, `take/function`, `helper/direct`, `unpacked`).
_ACCESS_FORMS = "unchecked indexed subarray bare aligned vectors offset operator"
_FORMS = {
    **dict.fromkeys(("load", "store", "gather", "scatter", "atomic-add"), _ACCESS_FORMS),
    **dict.fromkeys(("add", "sub", "mul", "div", "neg"), "map func vector matrix struct"),
    "mul": "map func vector scalar-first",
    **dict.fromkeys(("abs", "min", "max", "exp", "cast"), "func builtin clamp"),
    "pow": "operator",
    "select": "conditional",
    "choose": "where branches",
    "full": "shared zeros shared-zeros ones scaled-ones",
    "reshape": "inferred squeeze",
    **dict.fromkeys(("subtile", "slice", "pick", "take"), "slice negative objects subscript"),
    "cat": "empty",
    "extract": "function chained untile",
    "sum": "axis vector threads scatter",
    "dot": "vector",
    "mma": "alpha accumulate alpha-beta overwrite",
    "dft": "inverse",
    **dict.fromkeys(("add-in-place", "sub-in-place"), "axpy scatter elements assign"),
    "insert-in-place": "scatter chained",
    "place-in-place": "view slice",
    "mma-in-place": "alpha transposed",
    "assign": "copied",
    "if": "negated",
    **dict.fromkeys(("for", "for-down"), "static reversed"),
    "helper": "generic keywords",
}
# The options that are kept. MathDx would spend 17 s on each of three products, uneven work is a
# dynamic loop, and `max-blocks` has the forward bug wrong-result-838a3be4.
_OPTIONS = ("optimization_level", "max_unroll", "no-fuse-fp", "plain-launch", "loads-first")


@dataclass(frozen=True)
class Differentiable(Capabilities):
    """Capabilities that also hold a whole program to `rules`, after each step of drawing it."""

    rules: tuple[Callable[[Typing], None], ...] = ()

    def accepts(self, use: Use) -> bool:
        body = use.program.body
        if body and use.node is body[0]:  # which a validation asks about exactly once
            typing = Typing(use.program)
            for rule in self.rules:
                rule(typing)
        return super().accepts(use)


def _check_data(typing: Typing) -> None:
    program = typing.program
    require(not any(a.special for a in program.arrays), "NaN and infinity have no gradient")
    require(not program.real, "the gradients of a real program have no reference")
    stores = (s for s in walk.statements(program.body) if isinstance(s, Store))
    presets = {array.name for array in program.outputs if array.preset}
    require(all(s.atomic or s.array not in presets for s in stores), "a store overwrites data")


def _offers(forward: Capabilities) -> Iterator[tuple[str, Accepts]]:
    for name, accepts in forward.offers.items():
        construct, _, form = name.partition("/")
        if construct in _CONSTRUCTS and not form:
            yield name, all_of(accepts, _CONSTRUCTS[construct])
        elif construct in _CONSTRUCTS and form in _FORMS.get(construct, "").split():
            yield name, accepts


def differentiable(forward: Capabilities, threads: tuple[int, ...]) -> Differentiable:
    kept = (option for option in forward.options if option.values[0].startswith(_OPTIONS))
    return replace(
        Differentiable(**{field.name: getattr(forward, field.name) for field in fields(forward)}),
        rules=(_check_data, check_replayable),
        offers=dict(_offers(forward)),
        dtypes=(*(dtype for dtype in forward.dtypes if DTYPES[dtype].is_float), "i32", "bool"),
        # Warp refuses to differentiate a product of bf16 factors.
        mma=tuple(pair for pair in forward.mma if "bf16" not in pair),
        # A repro computes its gradients one element at a time, so tiles and grids are smaller.
        extents=tuple(extent for extent in forward.extents if extent <= 16),
        depths=(32, 64),
        blocks=(1, 2, 3, 2, 5),
        threads=threads,
        total_bytes=forward.total_bytes // 2,  # each shared tile has a gradient as large
        options=(*kept, Option((CONSTANT_INPUT,), 0.15), Option((RETAIN_GRAD,), 0.03)),
    )
