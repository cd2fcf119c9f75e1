"""Recognises the idioms of a real program by how its values flow, however it was made or shrunk."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from strategies.tile.ir import walk
from strategies.tile.ir.nodes import (
    BLOCK_INDEX,
    Assign,
    Call,
    Const,
    Expr,
    For,
    Let,
    Load,
    Store,
    Update,
)
from strategies.tile.ir.ops import OPS
from strategies.tile.ir.typecheck import Typing

# A value is still itself after these: they move, convert, scale, shift, mask or clamp it.
_LIGHT = frozenset(
    {name for name, op in OPS.items() if op.view}
    | {"full", "cast", "mul", "div", "add", "neg", "abs", "select", "min", "max", "mod"}
)
_EXPONENTIALS = ("exp", "exp2")


class _Flow:
    def __init__(self, typing: Typing) -> None:
        self.typing, body = typing, typing.program.body
        self.statements = list(walk.statements(body))
        self.expressions = list(walk.expressions(body))
        self.loops = [s for s in self.statements if isinstance(s, For)]
        self._values: dict[str, list[Expr]] = defaultdict(list)
        for statement in self.statements:
            if isinstance(statement, Let | Assign | Update):
                self._values[statement.name].append(statement.value)

    def calls(self, *ops: str) -> list[Call]:
        return [e for e in self.expressions if isinstance(e, Call) and e.op in ops]

    def origins(self, exprs: Iterable[Expr], also: Iterable[str] = ()) -> Iterator[Expr]:
        """The expressions, and all that reaches them through names, light ops and `also`."""
        stack, seen, passed = list(exprs), set[str](), _LIGHT.union(also)
        while stack:
            yield (expr := stack.pop())
            if isinstance(expr, str) and expr not in seen:
                seen.add(expr)
                stack += self._values[expr]
            elif isinstance(expr, Call) and expr.op in passed:
                stack += expr.args

    def behind(self, exprs: Iterable[Expr], *ops: str, also: Iterable[str] = ()) -> list[Call]:
        return [e for e in self.origins(exprs, also) if isinstance(e, Call) and e.op in ops]

    def is_loaded(self, expr: Expr) -> bool:
        return any(isinstance(origin, Load) for origin in self.origins([expr]))

    def is_centred(self, exprs: Iterable[Expr], reduction: str) -> bool:
        return any(self.behind(sub.args[1:], reduction) for sub in self.behind(exprs, "sub"))

    def softmaxes(self) -> list[Call]:
        """Each exponential of values less their maximum that is then summed."""
        summed = (e for call in self.calls("sum") for e in self.behind(call.args, *_EXPONENTIALS))
        return [call for call in summed if self.is_centred(call.args, "amax")]

    def online(self) -> list[Call]:
        """Those whose maximum a loop carries."""
        inside = (walk.statements(loop.body) for loop in self.loops)
        assigns = (s for statements in inside for s in statements if isinstance(s, Assign))
        carried = {s.name for s in assigns if self.behind([s.value], "amax")}
        return [
            call
            for call in self.softmaxes()
            if not carried.isdisjoint(self.origins(call.args, ["sub"]))
        ]

    def attends(self, softmaxes: list[Call]) -> bool:
        """Whether one of them takes a product, and is a factor of another."""
        weights = self.behind((call.args[1] for call in self.calls("mma")), *_EXPONENTIALS)
        return any(e in weights and self.behind(e.args, "mma", also=["sub"]) for e in softmaxes)

    def norms(self) -> set[bool]:
        """For each root of a sum of squares, whether a mean is subtracted on the way."""
        found = set()
        for root in self.calls("sqrt", "rsqrt"):
            for total in self.behind(root.args, "sum", also=["sub"]):
                for square in self.behind(total.args, "mul"):
                    if square.args[0] == square.args[1]:
                        found.add(self.is_centred((*square.args, *root.args), "sum"))
        return found


def _has_causal_mask(flow: _Flow) -> bool:
    tests = flow.behind((call.args[2] for call in flow.calls("select")), "le", "lt", "ge", "gt")
    return any(all(flow.behind([side], "iota") for side in test.args) for test in tests)


def _has_rope(flow: _Flow) -> bool:
    sides = (call.args for call in flow.calls("sub"))
    return any(flow.behind([a], "cos") and flow.behind([b], "sin") for a, b in sides)


def _has_epilogue(flow: _Flow) -> bool:
    """Whether a product and a bias go into an activation."""
    inputs = (call.args[0] for call in flow.calls("max", "gt", "tanh", "exp"))
    sums = (call.args for call in flow.behind(inputs, "add"))
    return any(flow.behind([a], "mma") and flow.is_loaded(b) for a, b in sums)


def _has_split_k(flow: _Flow) -> bool:
    added = (s.value for s in flow.statements if isinstance(s, Store) and s.atomic == "add")
    is_shared = any(BLOCK_INDEX in walk.names_in(loop.start) for loop in flow.loops)
    return is_shared and bool(flow.behind(added, "mma"))


def _has_persistent_loop(flow: _Flow) -> bool:
    header = BLOCK_INDEX, Const(flow.typing.program.blocks)
    loops = (loop for loop in flow.loops if (loop.start, loop.step) == header)
    return any(isinstance(s, Store) for loop in loops for s in walk.statements(loop.body))


def _has_grouped_loop(flow: _Flow) -> bool:
    inner = (s for loop in flow.loops for s in walk.statements(loop.body) if isinstance(s, For))
    return any(flow.is_loaded(loop.stop) for loop in inner)


def _is_byte(flow: _Flow, expr: Expr) -> bool:
    return flow.typing(expr).dtype in ("i8", "u8")


def _has_quantise(flow: _Flow) -> bool:
    narrowed = (call.args[0] for call in flow.calls("cast") if _is_byte(flow, call))
    return bool(flow.behind(narrowed, "amax", also=["floor", "rint"]))


def _has_dequantise(flow: _Flow) -> bool:
    scaled = (call.args[0] for call in flow.calls("mul") if flow.typing(call).element.is_float)
    return any(_is_byte(flow, cast.args[0]) for cast in flow.behind(scaled, "cast", also=["sub"]))


def _has_routing(flow: _Flow) -> bool:
    loads = (expr for expr in flow.expressions if isinstance(expr, Load))
    vectors = (at for load in loads for at in load.index if flow.typing(at).rank)
    return any(flow.is_loaded(at) or flow.behind([at], "argmax") for at in vectors)


_TESTS: dict[str, Callable[[_Flow], object]] = {
    "softmax": _Flow.softmaxes,
    "online-softmax": _Flow.online,
    "attention": lambda flow: flow.attends(flow.softmaxes()),
    "flash-attention": lambda flow: flow.attends(flow.online()),
    "causal-mask": _has_causal_mask,
    "layer-norm": lambda flow: True in flow.norms(),
    "rms-norm": lambda flow: False in flow.norms(),
    "rope": _has_rope,
    "epilogue": _has_epilogue,
    "split-k": _has_split_k,
    "persistent-loop": _has_persistent_loop,
    "grouped-loop": _has_grouped_loop,
    "quantise": _has_quantise,
    "dequantise": _has_dequantise,
    "routing": _has_routing,
}
IDIOMS = tuple(_TESTS)


def idioms(typing: Typing) -> list[str]:
    flow = _Flow(typing)
    return [name for name, test in _TESTS.items() if test(flow)]
