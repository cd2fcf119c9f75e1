"""Describes a tile program by its most telling op, what feeds that, and where it stands."""

from collections.abc import Iterator

from fuzzer.backends.description import Description, Wording, a, applied, dtype_name
from strategies.tile.ir import walk
from strategies.tile.ir.nodes import (
    Assign,
    Call,
    Const,
    Exit,
    Expr,
    For,
    Helper,
    If,
    Let,
    Load,
    Parallel,
    Program,
    Statement,
    Store,
    Update,
)
from strategies.tile.ir.typecheck import Typing
from strategies.tile.ir.types import Type
from strategies.tile.ir.uses import Use, uses

# How much a construct tells of a failure. A shrink often keeps the low ones only to feed another.
_RANKS = {
    **dict.fromkeys(("full", "load", "store", "let", "if", "for", "while", "helper"), 0),
    **dict.fromkeys(("lt", "le", "gt", "ge", "eq", "ne"), 0),
    **dict.fromkeys(("add", "iota", "abs", "assign"), 1),
    **dict.fromkeys(("cast", "neg", "broadcast"), 2),
    **dict.fromkeys(("transpose", "permute", "reshape", "subtile", "slice", "pick", "extract"), 3),
    "mma": 5,
}
_OP, _FORM, _WRITE = 4, 5, 6
_SIGNS = "+-*/%&|^<>"
_DEPTH = 3  # of the chain "this of that of the other"
_CIRCUMSTANCES = (
    *("shared-accumulator", "chained-accumulator", "load-and-store"),
    *("strided", "ragged edge", "offset-array", "special-values"),
)


def describe(program: Program, word: Wording, features: frozenset[str]) -> Description:
    return _Describer(program, word, features).describe()


class _Describer:
    def __init__(self, program: Program, word: Wording, features: frozenset[str]) -> None:
        self._program, self._word, self._features = program, word, features
        self._uses = list(uses(Typing(program)))
        self._statements = list(walk.statements(program.body))
        self._named: set[str] = set()  # the constructs that the subject has told of

    def describe(self) -> Description:
        # Of equals the last wins, since it may be fed by the others.
        ranked = sorted(self._uses, key=self._rank)[::-1]
        feeding = [use for use in ranked if self._rank(use) and self._reaches_the_wrong_array(use)]
        main = self._main(feeding or ranked)
        subject = self._phrase(main, _DEPTH) + self._place(main)
        others = [o for o in dict.fromkeys(self._others(main, ranked)) if o not in subject]
        others = [
            o for o in others if not any(_is_told(o, x) for x in (subject, *others) if x != o)
        ]
        options = (self._word(name) for name in self._program.options if name in self._features)
        return Description(subject, tuple(options), tuple(others))

    def _main(self, ranked: list[Use]) -> Use:
        main = ranked[0]
        if self._rank(main) <= _RANKS["cast"] and (carried := list(filter(self._carries, ranked))):
            copies = (use for use in carried if _is_copy(use))
            return main if main.construct == "cast" and main.type.rank else next(copies, carried[0])
        while (taker := self._taker(main)) and self._tells_more(taker, main):
            main = taker
        return main

    def _tells_more(self, taker: Use, use: Use) -> bool:
        """Whether the subject should be what takes a use's value."""
        is_second_name = isinstance(taker.node, Let) and _is_copy(taker)
        least = _RANKS["subtile"] if isinstance(use.node, Let) else _OP
        return is_second_name or self._rank(taker) >= least

    def _others(self, main: Use, ranked: list[Use]) -> Iterator[str]:
        # A shrink keeps a loop's form only if the failure needs it, wherever that loop is.
        loops = (use.node for use in self._uses if isinstance(use.node, For) and use.node.form)
        yield from filter(None, map(self._control, loops))
        yield from (self._word(name) for name in _CIRCUMSTANCES if name in self._features)
        for use in ranked:
            if use.construct == "mma" and any(
                (source := self._source(factor, use)) and source.construct == "full"
                for factor in getattr(use.node, "args", ())[1:]
            ):
                yield "a constant factor"
            is_twin = use.construct == main.construct and isinstance(use.node, Call)
            if is_twin and use.dtype != main.dtype and use.type.rank:
                yield f"a second one for {dtype_name(use.dtype)}"
            elif self._rank(use) > 1 and use.construct not in self._named:
                name = self._name(use)
                is_apart = self._reaches_the_wrong_array(main) > self._reaches_the_wrong_array(use)
                is_apart &= not any(
                    isinstance(s, For | If) and use.node in _header(s) for s in use.around
                )
                yield f"a separate {name}" if is_apart and name.startswith("`") else name
        for use in ranked:
            is_telling = self._carries(use) or (use.construct, main.construct) == ("assign", "let")
            if is_telling and not isinstance(main.node, Assign | Parallel):
                yield f"a reassignment{self._place(use)}"
        yield from filter(None, (self._control(use.node) for use in self._uses))

    def _reaches_the_wrong_array(self, use: Use) -> bool:
        """Whether the use is part of a statement whose value may end up there."""
        stores = [s for s in self._statements if isinstance(s, Store)]
        reaching: list[Statement] = [s for s in stores if s.array == self._word.wrong]
        for statement in reaching:
            names = {n for expr in walk.own_expressions(statement) for n in walk.names_in(expr)}
            writes = (s for s in self._statements if isinstance(s, Let | Assign | Update))
            reaching += [s for s in writes if s.name in names and s not in reaching]
        own = use.around[-1] if isinstance(use.node, Call | Load) else use.node
        return bool(reaching) and (own in reaching or isinstance(own, Exit | Parallel))

    def _rank(self, use: Use) -> int:
        if isinstance(use.node, Update):
            return _WRITE
        if self._is_updating(use):
            return 0
        if use.node.form and not isinstance(use.node, For | If | Helper):
            return _FORM
        if isinstance(use.node, Let) and _is_copy(use):
            return _RANKS["cast"]
        return _RANKS.get(use.construct, _OP)

    @staticmethod
    def _is_updating(use: Use) -> bool:
        outer = use.around[-1] if use.around else None
        return isinstance(outer, Update) and outer.value is use.node

    @staticmethod
    def _carries(use: Use) -> bool:
        return isinstance(use.node, Assign) and any(isinstance(s, For | If) for s in use.around)

    def _source(self, expr: Expr, before: Use) -> Use | None:
        """The use that computes an operand, looking through the names that it went by."""
        if not isinstance(expr, str):
            return next((use for use in self._uses if use.node is expr), None)
        earlier = self._uses[: next(i for i, use in enumerate(self._uses) if use is before)]
        for use in reversed(earlier):
            if isinstance(use.node, Let | Assign) and use.node.name == expr:
                return use if use.node.form else self._source(use.node.value, use)
        return None

    def _sources(self, use: Use) -> Iterator[Use]:
        match use.node:
            case Call(args=operands) | Update(value=Call(args=operands)):
                pass
            case Store(value=value) | Let(value=value) | Assign(value=value):
                operands = (value,)
            case _:
                operands = ()
        return filter(None, (self._source(operand, use) for operand in operands))

    def _taker(self, use: Use) -> Use | None:
        takers = (u for u in self._uses if any(source is use for source in self._sources(u)))
        return max(takers, key=self._rank, default=None)

    def _name(self, use: Use) -> str:
        match use.node:
            case Exit(kind):
                return f"`{kind}`"
            case Let(value=str(), form=None):
                return "a second name for a value"
            case Call(reverse=True):
                return self._word(use.names[-1]).replace("a running", "a reverse running")
        return self._word(use.names[-1])

    def _phrase(self, use: Use, depth: int) -> str:
        self._named.add(use.construct)
        node, name = use.node, self._name(use)
        if isinstance(node, Assign) and not node.form:
            return self._assignment(use, node)
        if isinstance(node, Exit | Parallel | For | If | Helper):
            return name
        if isinstance(node, Update):
            return f"{name} on {self._written(use, node, depth)}"
        least = _RANKS["subtile" if use.construct == "mma" else "cast"]
        sources = (source for source in self._sources(use) if self._rank(source) >= least)
        sources = (source for source in sources if self._constant(source.node) is None)
        inner = max(sources, key=self._rank, default=None) if depth > 1 else None
        operand = self._phrase(inner, depth - 1) if inner else self._operands(use)
        if isinstance(node, Let | Assign):
            if not node.form:
                return f"a second name for {operand}"
            if " tile" in name:  # the form is how the tile is stored
                return f"{operand} into {name}" if inner else name
            return f"{name} of {operand}"
        if use.construct in ("cast", "wrap", "reinterpret"):
            return f"{name} of {operand} to {dtype_name(use.dtype)}"
        operand = f"{_direction(use)} {operand}"
        return applied(name, operand) if node.form else f"{name} {operand}"

    def _written(self, use: Use, node: Update, depth: int) -> str:
        """The tile that is written in place: a view, or one that may have been read before."""
        source = self._source(node.name, use)
        if source and self._rank(source) == _RANKS["subtile"]:
            return self._phrase(source, depth - 1)
        before = self._statements[: self._statements.index(node)]
        is_read = any(
            node.name in walk.names_in(e) for s in before for e in walk.own_expressions(s)
        )
        return _typed(use.type) + " that was read before" * bool(is_read and self._word.wrong)

    def _operands(self, use: Use) -> str:
        """The types that a use works on, for one that no telling op feeds."""
        node = use.node.value if isinstance(use.node, Update) else use.node
        if not isinstance(node, Call) or node.op in ("iota", "full"):
            return _typed(use.type)
        if node.op == "mma":
            _, left, right = use.operands[:3]
            return f"{left.shape} by {right.shape} {dtype_name(left.dtype)} tiles"
        first = use.type if node.op in ("select", "choose") else use.first
        constants = [
            self._constant(arg) for arg in node.args[1:2] if self._word(node.op)[1] in _SIGNS
        ]
        return _typed(first) + "".join(f" and {n}" for n in constants if n is not None)

    def _constant(self, expr: Expr | Statement) -> float | None:
        if isinstance(expr, Call) and expr.op == "neg" and isinstance(expr.args[0], Const):
            self._named.add(expr.op)
            return -expr.args[0].value
        return expr.value if isinstance(expr, Const) else None

    def _assignment(self, use: Use, node: Assign) -> str:
        if node.name in self._program.params:
            return "assigning to a kernel parameter"
        for helper in (s for s in use.around[::-1] if isinstance(s, Helper)):
            inside = walk.statements(helper.body)
            if not any(isinstance(s, Let) and s.name == node.name for s in inside):
                return f"reassigning {_typed(use.type)} parameter"
        if isinstance(node.value, str):
            return f"copying {_typed(use.type)} to another"
        return f"reassigning {_typed(use.type)}"

    def _control(self, node: object) -> str | None:
        """What to call a block, or None for any other node."""
        if isinstance(node, If | Helper):
            return self._word("branch" if isinstance(node, If) else "helper")
        if not isinstance(node, For):
            return None
        if node.condition is not None:
            return self._word("while")
        if node.form and (words := self._word.known(f"for/{node.form}")):
            return words
        names = {name for bound in (node.start, node.stop) for name in walk.names_in(bound)}
        if names & {s.name for s in self._statements if isinstance(s, For)}:
            return "a loop over the outer index"
        return "an unrolled loop" if node.unrolled else "a loop"

    def _place(self, use: Use) -> str:
        """The blocks round a use, from the inside out."""
        blocks: list[Statement] = [s for s in reversed(use.around) if self._control(s)]
        if isinstance(use.node, Exit):
            blocks = blocks[1:]  # it always ends a branch
        words = [str(self._control(block)) for block in blocks]
        place = "".join(f" in {word}" for word in words)
        return place.replace("in a loop in a loop", "in nested loops")


def _direction(use: Use) -> str:
    """What joins an op's name to its operand."""
    axis = use.node.axis if isinstance(use.node, Call) and use.operands else None
    if axis is None or use.first.rank < 2:
        return "of"
    if use.first.rank > 2:
        return f"along axis {axis} of"
    return "along the rows of" if axis else "down the columns of"


def _header(block: For | If) -> list[Expr]:
    return [part for expr in walk.own_expressions(block) for part in walk.subexpressions(expr)]


def _is_copy(use: Use) -> bool:
    return isinstance(use.node, Let | Assign) and isinstance(use.node.value, str)


def _typed(type_: Type) -> str:
    """A shape is told only if shrinking left more than the least that shows an order."""
    dtype = dtype_name(type_.dtype)
    if not type_.rank:
        return a(f"{dtype} scalar")
    return a(f"{type_.shape} {dtype} tile" if max(type_.shape) > 2 else f"{dtype} tile")


def _is_told(other: str, subject: str) -> bool:
    """Whether other words, such as "a reassignment in a loop", say as much already."""
    is_exit = other == "a branch" and any(f"`{x}`" in subject for x in ("break", "continue"))
    return is_exit or f" in {other}" in subject or (other == "a loop" and "loops" in subject)
