"""The type checker, which gives a site for each node."""

import math
from typing import Any, NamedTuple

from strategies.case import InvalidCase, require
from strategies.dtypes import DTYPES
from strategies.scalar.helpers import has_effect, has_slope, may_trap, reached
from strategies.scalar.nodes import (
    RUN_TIME,
    THREAD,
    Apply,
    Assign,
    Block,
    Call,
    Const,
    Element,
    Exit,
    Expr,
    For,
    Helper,
    If,
    Kernel,
    Let,
    Part,
    Print,
    Program,
    Statement,
    Unpack,
    needs_a_double,
    position,
    root,
)
from strategies.scalar.ops.scalars import SHORT_CIRCUITS
from strategies.scalar.ops.table import OPS, op_features, signatures
from strategies.scalar.site import Scope, Site
from strategies.scalar.tree import Path
from strategies.scalar.types import BOOL, I32, RECORDS, Type, is_storable, parts, type_features

MAX_SITES = 3000
MAX_DEPTH = 24  # of statements and expressions together
MAX_UNROLLED = 4  # trips


class _Here(NamedTuple):
    path: Path
    around: tuple[Any, ...]
    scope: Scope

    def into(self, node: Any, *steps: str | int) -> "_Here":
        require(len(self.around) < MAX_DEPTH, f"it is nested more than {MAX_DEPTH} deep")
        return _Here((*self.path, *steps), (*self.around, node), self.scope)


def _passes_several(construct: str, here: _Here) -> bool:
    """Whether a tuple is only the syntax for returning or assigning several values."""
    is_passed = bool(here.around) and isinstance(here.around[-1], Unpack | Helper | Exit)
    return construct in ("unpack", "helper", "return") or (
        is_passed and construct in ("make", "call")
    )


def _skipped_effect(here: _Here) -> list[str]:
    """The feature of a store or trap, if it is in the last operand of `and`, `or` or a chain."""
    calls = [outer for outer in here.around if isinstance(outer, Call | Apply)]
    positions = [here.path[at + 1] for at, step in enumerate(here.path) if step == "args"]
    return ["short-circuited-effect"] * any(
        getattr(call, "op", "") in SHORT_CIRCUITS and at == len(call.args) - 1
        for call, at in zip(calls, positions, strict=True)
    )


class Checker:
    def __init__(self, program: Program) -> None:
        self.sites: list[Site] = []
        self._arrays = {array.name: array for array in program.arrays}
        self._helpers: dict[str, Helper] = {}
        self._effectful: set[str] = set()
        self._types: dict[str, Type] = {}  # a name keeps its type throughout its function
        require(len(self._arrays) == len(program.arrays), "two arrays have one name")
        for array in program.arrays:
            type_features(array.element)
            require(is_storable(array.element), f"{array.name} cannot hold its type")
        for at, helper in enumerate(program.helpers):
            self._helper(helper, ("helpers", at))
        for at, kernel in enumerate(program.kernels):
            self._types = {}
            here = _Here(("kernels", at), (), {THREAD: I32, RUN_TIME: I32})
            self._block(kernel, "body", here)
            self._add(kernel, here, "kernel", None, (), *["several-kernels"] * bool(at))

    def _add(
        self,
        node: Any,
        here: _Here,
        construct: str,
        type_: Type | None,
        operands: tuple[Type, ...] = (),
        *others: str,
    ) -> None:
        require(len(self.sites) < MAX_SITES, f"it has more than {MAX_SITES} nodes")
        features = {construct, *others, *(type_features(type_) if type_ else ())}
        if type_ and type_.kind == "tuple" and not _passes_several(construct, here):
            features.add("tuple-value")
        if form := getattr(node, "form", None):
            features.add(f"{construct}/{form}")
        site = Site(
            here.path,
            node,
            here.around,
            here.scope,
            type_,
            operands,
            frozenset(features),
            construct,
        )
        self.sites.append(site)

    def _helper(self, helper: Helper, path: Path) -> None:
        require(helper.name not in self._helpers, f"{helper.name} is defined twice")
        self._types = {}
        scope = {THREAD: I32}
        for parameter in helper.parameters:
            self._define(parameter.name, parameter.type, scope)
        here = _Here(path, (), scope)
        inner = here._replace(scope=self._block(helper, "body", here)).into(helper, "result")
        result = None if helper.result is None else self._expr(helper.result, inner)
        require(result == helper.returns, f"{helper.name} returns another type")
        require(helper.body or result, f"{helper.name} is empty")
        types = tuple(parameter.type for parameter in helper.parameters)
        others = frozenset[str]().union(*map(type_features, types))
        others |= {"ref" for parameter in helper.parameters if parameter.ref}
        others |= {"tuple-parameter" for type_ in types if type_.kind == "tuple"}
        self._add(helper, here, "helper", result, types, *others)
        if has_effect(helper, self._helpers):
            self._effectful.add(helper.name)
        self._helpers[helper.name] = helper

    def _define(self, name: str, type_: Type, scope: dict[str, Type]) -> list[str]:
        require(name not in (*scope, RUN_TIME), f"{name} is defined twice")
        is_reused = name in self._types
        require(self._types.setdefault(name, type_) == type_, f"{name} changes its type")
        scope[name] = type_
        return ["reused-name", *["tuple-assignment"] * (type_.kind == "tuple")] * is_reused

    def _block(self, owner: Any, field: str, here: _Here) -> Scope:
        scope = here.scope
        block: Block = getattr(owner, field)
        for at, statement in enumerate(block):
            ends_branch = isinstance(owner, If) and at == len(block) - 1
            require(ends_branch or not isinstance(statement, Exit), "an exit must end a branch")
            scope = self._statement(statement, here._replace(scope=scope).into(owner, field, at))
        return scope

    def _statement(self, node: Statement, here: _Here) -> Scope:
        scope = dict(here.scope)
        match node:
            case Let(name, value):
                type_ = self._expr(value, here.into(node, "value"))
                others = self._define(name, type_, scope)
                is_repeated = any(isinstance(outer, For) for outer in here.around)
                others += ["tuple-assignment"] * (is_repeated and type_.kind == "tuple")
                self._add(node, here, "let", type_, (), *others)
            case Assign():
                self._assign(node, here)
            case Unpack(names, value):
                type_, others = self._expr(value, here.into(node, "value")), []
                fits = type_.kind == "tuple" and len(set(names)) == len(names) == len(type_.fields)
                require(fits, "the names do not fit the tuple")
                for name, field in zip(names, type_.fields, strict=True):
                    if name in here.scope:
                        require(here.scope[name] == field, f"{name} changes its type")
                        others += ["assign", *self._written(name, here)]
                    else:
                        others += self._define(name, field, scope)
                self._add(node, here, "unpack", type_, (), *others)
            case Apply():
                self._apply(node, here, is_statement=True)
            case If(condition, body, otherwise):
                self._expect(condition, BOOL, here.into(node, "condition"))
                require(body, "a branch is empty")
                self._block(node, "body", here)
                self._block(node, "otherwise", here)
                self._add(node, here, "if", None, (), *["else"] * bool(otherwise))
            case For():
                self._loop(node, here)
            case Exit():
                self._exit(node, here)
            case Print(value):
                type_ = self._expr(value, here.into(node, "value"))
                self._add(node, here, "print", type_, (), *["print-record"] * bool(type_.fields))
        return scope

    def _assign(self, node: Assign, here: _Here) -> None:
        type_ = self._expr(node.value, here.into(node, "value"))
        self._expect(node.place, type_, here.into(node, "place"))
        others = self._written(node.place, here)
        if node.op:
            require((type_, type_) in signatures(node.op, type_), f"{node.op} lacks this type")
            others += ["augmented", *op_features(node.op, type_)]
        is_store = isinstance(root(node.place), Element)
        self._add(node, here, "store" if is_store else "assign", type_, (), *others)

    def _written(self, place: Expr, here: _Here) -> list[str]:
        """The features of a write to the place, which must be one that can be written."""
        start, found = root(place), ["part-assignment"] * isinstance(place, Part)
        for site in reversed(self.sites) if found else ():
            if site.path[: len(here.path)] == here.path and isinstance(site.node, Part):
                is_in_tuple = site.operands[0].kind == "tuple" and root(site.node) is start
                require(not is_in_tuple, "a tuple cannot be changed")
        if isinstance(start, Element):
            require(self._arrays[start.array].is_output, f"{start.array} is an input")
            return found
        indices = (outer.name for outer in here.around if isinstance(outer, For))
        if not isinstance(start, str) or start in (THREAD, RUN_TIME, *indices):
            raise InvalidCase("only a variable or an element can be written")
        type_ = here.scope[start]
        is_carried = any(isinstance(outer, If | For) for outer in here.around)
        found += ["tuple-assignment"] * (type_.kind == "tuple")
        return found + [f"carried-{type_.kind}"] * (is_carried and not type_.is_scalar)

    def _loop(self, node: For, here: _Here) -> None:
        self._expect(node.stop, I32, here.into(node, "stop"))
        require(node.body, "a loop is empty")
        require(not node.down or node.step == 1, "a downward loop has steps of one")
        if node.unrolled:
            is_short = isinstance(node.stop, Const) and node.stop.value - node.start <= MAX_UNROLLED
            require(is_short, "an unrolled loop needs a small constant bound")
        scope = dict(here.scope)
        others = self._define(node.name, I32, scope)
        others += ["unrolled"] * node.unrolled + ["for-down"] * node.down
        others += {"nested-loop" for outer in here.around if isinstance(outer, For)}
        self._block(node, "body", here._replace(scope=scope))
        self._add(node, here, "for", None, (), *others)

    def _exit(self, node: Exit, here: _Here) -> None:
        type_ = None if node.value is None else self._expr(node.value, here.into(node, "value"))
        owner, loops = here.around[0], [outer for outer in here.around if isinstance(outer, For)]
        if node.kind == "return":
            returns = None if isinstance(owner, Kernel) else owner.returns
            require(type_ == returns, "it returns another type")
            others = ["return-from-loop"] * bool(loops)
            others += ["exit-from-unrolled"] * any(loop.unrolled for loop in loops)
        else:
            require(loops and not type_, f"a {node.kind} is outside a loop, or has a value")
            others = ["exit-from-unrolled"] * loops[-1].unrolled
        self._add(node, here, node.kind, type_, (), *others)

    def _expect(self, node: Expr, type_: Type, here: _Here) -> None:
        require(self._expr(node, here) == type_, "an expression has another type than its place")

    def _index(self, node: Expr, length: int, here: _Here) -> list[str]:
        self._expect(node, I32, here)
        require(not isinstance(node, Const) or 0 <= node.value < length, "an index is outside")
        return [] if isinstance(node, Const) else ["run-time-index"]

    def _expr(self, node: Expr, here: _Here) -> Type:
        match node:
            case str():
                require(node in here.scope, f"{node} is not defined")
                self._add(node, here, "name", type_ := here.scope[node])
            case Const(value, dtype):
                others = ["double-constant"] * (abs(value) < 2**64 and needs_a_double(node))
                self._add(node, here, "const", type_ := Type(dtype), (), *others)
                is_held = DTYPES[dtype].lowest <= value <= DTYPES[dtype].highest
                is_typed = isinstance(value, float) == type_.is_float and math.isfinite(value)
                require(is_held and is_typed, f"{value} is no {dtype}")
            case Element(name, slot, shared):
                require(name in self._arrays, f"{name} is not declared")
                array = self._arrays[name]
                require(not (shared and array.is_output), "threads share an output")
                others = self._index(slot, array.width, here.into(node, "slot"))
                others += ["shared-load"] * shared + ["aggregate-array"] * bool(
                    parts(array.element)
                )
                is_read = [step for step in here.path if step != "base"][-1] != "place"
                others += ["load-and-store"] * (array.is_output and is_read)
                self._add(node, here, "element", type_ := array.element, (), *others)
            case Part(base, index):
                whole = self._expr(base, here.into(node, "base"))
                require(parts(whole), "a number has no parts")
                others = self._index(index, len(parts(whole)), here.into(node, "index"))
                require(not others or whole.kind not in RECORDS, "a field needs a constant index")
                type_ = parts(whole)[position(index)]
                self._add(node, here, "part", type_, (whole,), *others)
            case Call(op, args, type_):
                types = tuple(self._expr(x, here.into(node, "args", n)) for n, x in enumerate(args))
                require(op in OPS, f"there is no op {op!r}")
                others = _skipped_effect(here) if args and may_trap(node) else []
                self._add(node, here, op, type_, types, *op_features(op, type_), *others)
                require(types in signatures(op, type_), f"{op} lacks this signature")
            case Apply():
                if not (result := self._apply(node, here, is_statement=False)):
                    raise InvalidCase(f"{node.helper} returns nothing")
                return result
        return type_

    def _apply(self, node: Apply, here: _Here, is_statement: bool) -> Type | None:
        require(node.helper in self._helpers, f"{node.helper} is not defined")
        helper, args = self._helpers[node.helper], enumerate(node.args)
        types = tuple(self._expr(arg, here.into(node, "args", at)) for at, arg in args)
        require(types == tuple(p.type for p in helper.parameters), "a call has other arguments")
        places = [arg for arg, p in zip(node.args, helper.parameters, strict=True) if p.ref]
        others = [feature for place in places for feature in ("ref", *self._written(place, here))]
        if places:
            # Then it is all one whether the helper writes to a place at once, or when it returns.
            roots = {getattr(start, "array", start) for start in map(root, places)}
            arrays = {start.array for start in map(root, places) if isinstance(start, Element)}
            is_apart = len(roots) == len(places) and arrays.isdisjoint(
                reached(helper, self._helpers)
            )
            require(is_statement and is_apart, "references are to separate places, in a statement")
            others += ["ref-to-element"] * bool(arrays)
        if node.slope:
            require(has_slope(helper), f"{node.helper} has no slope")
            others += ["slope"]
        if not is_statement and node.helper in self._effectful:
            others += ["effect-in-expression", *_skipped_effect(here)]
        elif (skipped := _skipped_effect(here)) and any(
            map(may_trap, reached(helper, self._helpers))
        ):
            others += skipped
        self._add(node, here, "call", helper.returns, types, *others)
        return helper.returns
