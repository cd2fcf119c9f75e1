"""Gives the constructs of a finished program their forms: other spellings of one meaning."""

from collections import defaultdict

from msgspec.structs import replace

from strategies.choices import Chooser
from strategies.tile.generation.configuration import Configuration
from strategies.tile.generation.weights import Forms
from strategies.tile.ir import walk
from strategies.tile.ir.kernels import KERNEL_FORMS, MAX_KERNELS
from strategies.tile.ir.nodes import Block, Call, Expr, Load, Program, Statement
from strategies.tile.ir.typecheck import Typing
from strategies.tile.ir.uses import uses


def respell(choose: Chooser, config: Configuration, program: Program) -> Program:
    offers, swarm, odds = config.capabilities.offers, config.swarm, choose.one(Forms.ODDS)
    forms: dict[str, list[str]] = defaultdict(list)
    for name in offers:
        construct, _, form = name.partition("/")
        forms[construct] += filter(None, [form])
    chosen: dict[int, str | None] = {}
    for use in uses(Typing(program)):
        options: list[tuple[int, str | None]] = []
        for form in forms[use.construct]:
            name = f"{use.construct}/{form}"
            adds_kernel = form in KERNEL_FORMS
            if adds_kernel and sum(map(KERNEL_FORMS.count, chosen.values())) == MAX_KERNELS - 1:
                continue
            own_odds = config.capabilities.form_odds.get(name, odds)
            own_odds = Forms.KERNEL_ODDS if adds_kernel else own_odds
            if offers[name](use) and (weight := swarm.weight(name, Forms.FORM_WEIGHT, own_odds)):
                options.append((weight, form))
        if options:
            chosen[id(use.node)] = choose.weighted([(Forms.PLAIN_WEIGHT, None), *options])

    def in_expression(expr: Expr) -> Expr:
        if not isinstance(expr, Call | Load):
            return expr
        operands = tuple(map(in_expression, walk.operands(expr)))
        return walk.with_operands(replace(expr, form=chosen.get(id(expr))), operands)

    def in_statement(statement: Statement) -> Statement:
        exprs = tuple(map(in_expression, walk.own_expressions(statement)))
        blocks = tuple(map(in_block, walk.inner_blocks(statement)))
        respelled = replace(statement, form=chosen.get(id(statement)))
        return walk.with_blocks(walk.with_expressions(respelled, exprs), blocks)

    def in_block(block: Block) -> Block:
        return tuple(map(in_statement, block))

    return replace(program, body=in_block(program.body))
