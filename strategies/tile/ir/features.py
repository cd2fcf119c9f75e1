"""What a program does, in words that do not depend on its names and exact shapes."""

from collections import Counter
from collections.abc import Iterator

from strategies.tile.ir import walk
from strategies.tile.ir.aliasing import Aliases
from strategies.tile.ir.capabilities import Capabilities
from strategies.tile.ir.nodes import (
    Array,
    Assign,
    Call,
    Const,
    Exit,
    For,
    If,
    Let,
    Load,
    Program,
    Update,
)
from strategies.tile.ir.ops import OPS
from strategies.tile.ir.real_features import real_features
from strategies.tile.ir.typecheck import Typing
from strategies.tile.ir.uses import Use, uses

# Nearly every program needs these just to get a value to an output.
_GLUE = {"add", "full", "f32", "i32", "let", "load", "store"}
_WORDS = {"for": "loop", "if": "branch", "assign": "rebinding"}
_ACCESSES = ("load", "store", "gather", "scatter", "atomic")
_DEEP, _LARGE, _MANY_BLOCKS = 128, 1024, 12
_HEAVY = 16  # elements for each thread


def features(program: Program) -> frozenset[str]:
    """The few features that can make a bug, and so tell shrunk failures apart."""
    found = {*program.options, *(name for a in program.arrays for name in _of_array(a))}
    if any(map(program.is_ragged, program.arrays)):
        found.add("ragged edge")
    every = list(uses(Typing(program)))
    found.update(_accumulators(every))
    for use in every:
        outer = use.around[-1] if use.around else None
        if not (isinstance(outer, Update) and outer.value is use.node):
            found.add(_WORDS.get(use.construct, use.construct.replace("-in-place", " in place")))
        found.update(use.names[1:])
        if isinstance(use.node, Load) and use.array in program.outputs:
            found.add("load-and-store")
    return frozenset(found - _GLUE)


def covered(typing: Typing) -> frozenset[str]:
    """Every feature of the `catalogue` that the program has."""
    program, aliases = typing.program, Aliases(typing.program.body)
    found = {*program.options, *(name for a in program.arrays for name in _of_array(a))}
    every = list(uses(typing))
    for use in every:
        found.update(use.names)
        found.update(name for name, present in _patterns(use, typing, aliases) if present)
    if program.blocks >= _MANY_BLOCKS:
        found.add("many-blocks")
    return frozenset(found.union(_accumulators(every), real_features(typing)))


def has_large_operand(use: Use) -> bool:
    """Whether it is an op, other than glue, whose first operand gives each thread many elements."""
    is_op = isinstance(use.node, Call) and use.construct not in _GLUE
    return is_op and use.first.size >= _HEAVY * use.program.threads


def _accumulators(every: list[Use]) -> Iterator[str]:
    products = [use.node for use in every if isinstance(use.node, Call) and use.node.op == "mma"]
    accumulators = Counter(call.args[0] for call in products)
    lets = (use.node for use in every if isinstance(use.node, Let))
    results = {*products, *(let.name for let in lets if let.value in products)}
    if any(isinstance(name, str) and count > 1 for name, count in accumulators.items()):
        yield "shared-accumulator"
    if not results.isdisjoint(accumulators):
        yield "chained-accumulator"


def _of_array(array: Array) -> Iterator[str]:
    yield array.dtype
    if array.order or array.step > 1 or array.margin:
        yield "strided"
    if array.skip:
        yield "offset-array"
    if array.special:
        yield "special-values"
    if array.real:
        yield "real-data"


def _patterns(use: Use, typing: Typing, aliases: Aliases) -> Iterator[tuple[str, object]]:
    node, shape = use.node, use.type.shape
    if isinstance(node, Call | Load):
        yield use.dtype, True
        yield f"rank-{len(shape)}", shape
        yield "unit-extent", 1 in shape
        yield "odd-extent", any(n & (n - 1) for n in shape)
        yield "deep", max(shape, default=0) >= _DEEP
        yield "large", use.type.size >= _LARGE
    yield "ragged", use.is_ragged
    match node:
        case Call(args=(first, *rest)):
            yield "repeated-operand", first in rest
        case Load():
            yield "shared-load", node.shared
            yield "special-padding", node.padding != "zero"
            yield "load-and-store", use.array in use.program.outputs
        case Let(_, value):
            yield "second-name", isinstance(value, str)
        case Update(name):
            yield "write-through-view", name in aliases.views
            yield "write-under-view", name in map(aliases.root, aliases.views)
        case Exit("return"):
            yield "return-from-loop", any(isinstance(s, For) for s in use.around)
        case If():
            yield "else", node.otherwise
        case For():
            inside = list(walk.statements(node.body))
            written = {s.name for s in inside if isinstance(s, Assign | Update)}
            carried = written - {s.name for s in inside if isinstance(s, Let)}
            yield "unrolled", node.unrolled
            yield "nested-loop", any(isinstance(s, For) for s in inside)
            yield "carried-tile", any(typing(name).rank for name in carried)
            yield "carried-scalar", any(not typing(name).rank for name in carried)
            for part in ("start", "stop", "step"):
                yield f"run-time-{part}", not isinstance(getattr(node, part), Const)


def catalogue(capabilities: Capabilities) -> dict[str, list[str]]:
    def given(condition: object, *names: str) -> list[str]:
        return list(names) if condition else []

    odd = any(n & (n - 1) for n in capabilities.extents)
    groups = {
        "op": [],
        "dtype": list(capabilities.all_dtypes),
        "shape": [
            *("rank-1", "rank-2", "rank-3", "unit-extent", "deep", "large"),
            *("ragged", "many-blocks", *given(odd, "odd-extent")),
        ],
        "control": [
            *("unrolled", "nested-loop", "carried-tile", "carried-scalar", "else"),
            *("run-time-start", "run-time-stop", "run-time-step"),
            *given("return" in capabilities.offers, "return-from-loop"),
        ],
        "aliasing": [
            *("repeated-operand", "shared-accumulator", "chained-accumulator", "second-name"),
            *given(capabilities.views_alias, "write-through-view", "write-under-view"),
            *given(capabilities.ordered_memory, "load-and-store"),
        ],
        "memory": [
            *("strided", "offset-array", "special-values"),
            *given(capabilities.special_padding, "special-padding"),
            *given(capabilities.shared_loads, "shared-load"),
        ],
        "spelling": [],
        "option": [value for option in capabilities.options for value in option.values],
    }
    for name in capabilities.offers:
        groups[_group(name)].append(name)
    return {group: names for group, names in groups.items() if names}


def _group(offer: str) -> str:
    if "/" in offer:
        return "spelling"
    if offer in OPS:
        return "op"
    if offer.endswith("-in-place"):
        return "aliasing"
    return "memory" if offer.startswith(_ACCESSES) else "control"
