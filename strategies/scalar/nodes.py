"""The syntax of a scalar program. These classes are also the corpus format: only add to them."""

from __future__ import annotations

from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from strategies.case import Case, Node
from strategies.scalar.types import Type

# Names go into generated source, so each kind has a pattern that no keyword or helper matches.
Name = Annotated[str, Meta(pattern=r"^(tid|n0|s[0-9]{1,3})\Z")]
ArrayName = Annotated[str, Meta(pattern=r"^(a|out)[0-9]{1,2}\Z")]
HelperName = Annotated[str, Meta(pattern=r"^helper[0-9]{1,2}\Z")]
Word = Annotated[str, Meta(max_length=40)]
Form = Word | None  # one of a backend's equivalent spellings

THREAD, RUN_TIME = "tid", "n0"  # the thread's index, and the kernels' one run-time argument


class Tagged(Node, frozen=True, tag_field="node"):
    """An expression or statement, whose kind a file must name."""


class Const(Tagged, frozen=True, tag="const"):
    """A number. Its form says where it is defined: in place, in a global, in a closure, ..."""

    value: int | float
    dtype: Word = "i32"
    form: Form = None


class Element(Tagged, frozen=True, tag="element"):
    """One slot of the thread's own row of an array, or if `shared` of an input's first row."""

    array: ArrayName
    slot: Expr
    shared: bool = False
    form: Form = None


class Part(Tagged, frozen=True, tag="part"):
    """A component, row or field of an aggregate."""

    base: Expr
    index: Expr
    form: Form = None


class Call(Tagged, frozen=True, tag="call"):
    """An op of the table in `ops`, and the type of its result."""

    op: Word
    args: tuple[Expr, ...]
    type: Type
    form: Form = None


class Apply(Tagged, frozen=True, tag="apply"):
    """A call of a helper, as an expression or as a statement."""

    helper: HelperName
    args: tuple[Expr, ...]
    form: Form = None
    slope: bool = False  # whether it gives the result's derivative along the first argument


Expr = Name | Const | Element | Part | Call | Apply


class Let(Tagged, frozen=True, tag="let"):
    """Defines a name as a copy of a value, until the end of its block."""

    name: Name
    value: Expr
    form: Form = None


class Assign(Tagged, frozen=True, tag="assign"):
    """`place = value`, or with an `op` `place += value`: to a name, an element, or part of one."""

    place: Expr
    value: Expr
    op: Literal["add", "sub", "mul", "and", "or", "xor"] | None = None
    form: Form = None


class Unpack(Tagged, frozen=True, tag="unpack"):
    """`a, b = value`. It assigns the names that are in scope, and defines the others."""

    names: tuple[Name, ...]
    value: Expr
    form: Form = None


class If(Tagged, frozen=True, tag="if"):
    condition: Expr
    body: Block
    otherwise: Block = ()
    form: Form = None


class For(Tagged, frozen=True, tag="for"):
    """A loop over `range(start, stop, step)`, backwards if `down`. `stop` is evaluated once."""

    name: Name
    stop: Expr
    body: Block
    start: Annotated[int, Meta(ge=0, le=3)] = 0
    step: Annotated[int, Meta(ge=1, le=3)] = 1
    down: bool = False
    unrolled: bool = False
    form: Form = None


class Exit(Tagged, frozen=True, tag="exit"):
    """A `break`, `continue` or `return`, which ends a branch."""

    kind: Literal["break", "continue", "return"]
    value: Expr | None = None
    form: Form = None


class Print(Tagged, frozen=True, tag="print"):
    """Prints a value. The text is not checked."""

    value: Expr
    form: Form = None


Statement = Let | Assign | Unpack | Apply | If | For | Exit | Print
Block = tuple[Statement, ...]


class Parameter(Node, frozen=True):
    name: Name
    type: Type
    ref: bool = False  # whether assigning to it assigns to the caller's place


class Helper(Node, frozen=True):
    """A function. It may call earlier helpers, and use the arrays and the thread's index."""

    name: HelperName
    parameters: Annotated[tuple[Parameter, ...], Meta(max_length=6)]
    body: Block = ()
    result: Expr | None = None
    returns: Type | None = None
    form: Form = None


class Kernel(Node, frozen=True):
    body: Block
    form: Form = None


class Array(Node, frozen=True):
    """A row of `width` elements for each thread. Outputs start with data too, and can be read.

    Its numbers are nonzero integers up to `peak`, halved for floats, and `pattern` picks them.
    """

    name: ArrayName
    element: Type
    width: Annotated[int, Meta(ge=1, le=8)]
    peak: Annotated[int, Meta(ge=1, le=2**40)] = 5
    pattern: Annotated[int, Meta(ge=0, le=65535)] = 0

    @property
    def is_output(self) -> bool:
        return self.name.startswith("out")


class Program(Node, Case, frozen=True, tag_field="family", tag="scalar"):
    """Kernels that are launched in turn, once for each value of `RUN_TIME` in `launches`."""

    threads: Annotated[int, Meta(ge=1, le=8)]
    arrays: Annotated[tuple[Array, ...], Meta(max_length=40)]
    helpers: Annotated[tuple[Helper, ...], Meta(max_length=8)]
    kernels: Annotated[tuple[Kernel, ...], Meta(min_length=1, max_length=3)]
    launches: Annotated[
        tuple[Annotated[int, Meta(ge=0, le=24)], ...], Meta(min_length=1, max_length=4)
    ]
    gradient: bool = False  # whether the backward pass is run and checked too
    options: Annotated[tuple[Word, ...], Meta(max_length=16)] = ()

    def array(self, name: str) -> Array:
        return next(array for array in self.arrays if array.name == name)

    def helper(self, name: str) -> Helper:
        return next(helper for helper in self.helpers if helper.name == name)


def root(place: Expr) -> Expr:
    """What a chain of parts starts from."""
    return root(place.base) if isinstance(place, Part) else place


def position(index: Expr) -> int:
    """A constant index, or 0 for one that is known only at run time."""
    return int(index.value) if isinstance(index, Const) else 0


def needs_a_double(const: Const) -> bool:
    return const.dtype == "f64" and float(np.float32(const.value)) != const.value


def is_literal(expr: Expr) -> bool:
    """Whether it is a plain number, or an aggregate that is made of such."""
    if isinstance(expr, Call):
        return expr.op == "make" and not expr.form and all(map(is_literal, expr.args))
    return isinstance(expr, Const) and not expr.form
