"""Which names share storage, and the writes whose effect the DSLs leave unsettled."""

from strategies.case import require
from strategies.tile.ir import typing_rules as rules
from strategies.tile.ir import walk
from strategies.tile.ir.nodes import Assign, Block, Call, Expr, Let, Update
from strategies.tile.ir.ops import OPS
from strategies.tile.ir.typecheck import Typing


def is_view(expr: Expr) -> bool:
    return isinstance(expr, Call) and OPS[expr.op].view


class Aliases:
    def __init__(self, body: Block) -> None:
        self.views: dict[str, Expr] = {
            s.name: s.value
            for s in walk.statements(body)
            if isinstance(s, Let) and is_view(s.value)
        }

    def chain(self, expr: Expr) -> list[Expr]:
        """The expression, then each thing that it is a view of."""
        if isinstance(expr, Call) and is_view(expr):
            return [expr, *self.chain(expr.args[0])]
        if isinstance(expr, str) and expr in self.views:
            return [expr, *self.chain(self.views[expr])]
        return [expr]

    def views_used(self, expr: Expr) -> set[str]:
        return {link.op for link in self.chain(expr) if isinstance(link, Call) and is_view(link)}

    def root(self, expr: Expr) -> str | None:
        """The first name that was given to the expression's storage, if it has one."""
        return next((link for link in reversed(self.chain(expr)) if isinstance(link, str)), None)


def check_aliasing(typing: Typing, aliases: Aliases, views_alias: bool) -> None:
    """Raises `InvalidCase` for a write whose effect depends on how a DSL shares storage.

    Without `views_alias` a view is a copy, so no write may tell the two apart.
    """
    statements = list(walk.statements(typing.program.body))
    viewed = {*aliases.views, *map(aliases.root, aliases.views)}
    copied = {
        aliases.root(side)
        for s in statements
        if isinstance(s, Let | Assign) and isinstance(s.value, str) and typing(s.value).rank
        for side in (s.name, s.value)
    }
    for expr in walk.expressions(typing.program.body) if views_alias else ():
        if isinstance(expr, Call) and expr.op == "reshape":
            # Warp reshapes in memory order, which differs from NumPy's for a strided view.
            require(aliases.views_used(expr) == {"reshape"}, "a strided view is reshaped")
    for statement in statements:
        if isinstance(statement, Assign):
            # Warp rebinds into the old storage in a loop, and into new storage elsewhere.
            require(statement.name not in viewed, "a view or its source is rebound")
            to_view = len(aliases.chain(statement.value)) > 1
            require(not (views_alias and to_view), "a name is rebound to a view")
        elif isinstance(statement, Update):
            require(views_alias or statement.name not in viewed, "a write would show in a view")
            # Whether `b = a` copies a tile or shares it is not settled in Warp.
            require(aliases.root(statement.name) not in copied, "a copied tile is written")
            _check_update(statement, aliases)


def _check_update(update: Update, aliases: Aliases) -> None:
    require("broadcast" not in aliases.views_used(update.name), "a broadcast view is written")
    if OPS[update.value.op].infer in (rules.mma, rules.solve):
        factors = map(aliases.root, update.value.args[1:])
        require(aliases.root(update.name) not in factors, "an accumulator overlaps a factor")
