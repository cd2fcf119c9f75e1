"""Spells a program in Warp, where tiles are storage that views and in-place writes share."""

import re
from collections.abc import Callable
from typing import ClassVar

from fuzzer.backends.grids import block_number, grid_of
from fuzzer.backends.platform import Mode, Platform
from fuzzer.backends.python_text import as_tuple, tidy
from fuzzer.backends.source import Source
from fuzzer.backends.spelling import Table, texts
from fuzzer.backends.warp import (
    accesses,
    elementwise,
    launcher,
    matrices,
    reductions,
    shapes,
    statements,
    updates,
)
from fuzzer.backends.warp.scheduling import loads_first
from fuzzer.backends.warp.skew import pause_before
from fuzzer.backends.warp.writer import LANE, Writer
from strategies.tile.ir import walk
from strategies.tile.ir.nodes import (
    BLOCK_INDEX,
    Assign,
    Call,
    Const,
    Expr,
    For,
    Helper,
    If,
    Load,
    Program,
    Statement,
    Store,
    Update,
)

_BY_REFERENCE = "1.12.1"  # the first release in which a function shares its caller's tiles
_OP_TABLES = (elementwise, shapes, reductions, matrices)
_SPELLERS: dict[str, Callable[[Writer, Call], str]] = {
    name: module.spell for module in _OP_TABLES for name in module.SPELLINGS
}

SPELLINGS: Table = {
    name: spelling
    for module in (*_OP_TABLES, updates, accesses, statements)
    for name, spelling in module.SPELLINGS.items()
}


def _mentions(code: str, name: str) -> bool:
    return bool(re.search(rf"\b{name}\b", code))


class WarpEmitter(Writer):
    spellings: ClassVar = texts(SPELLINGS)
    infinity = "{}wp.inf"
    writes_in_place = True

    def __init__(self, program: Program, platform: Platform) -> None:
        super().__init__(program, platform)
        self._static: set[str] = set()  # the indices that are read through `wp.static`
        self._references: set[str] = set()  # the scalars that this function takes as `wp.ref`

    def kernel(self) -> str:
        body, grid = self.body(), grid_of(self.program)
        indices = [f"block_{axis}" for axis in "xyz"[: len(grid)]] if grid[1:] else [BLOCK_INDEX]
        if grid[1:] and _mentions(body, BLOCK_INDEX):
            body = f"    {BLOCK_INDEX} = {tidy(block_number(indices, grid))}\n{body}"
        if _mentions(body, LANE):
            body = f"    {', '.join(indices)}, {LANE} = wp.tid()\n{body}"
        elif _mentions(body, BLOCK_INDEX):
            body = f"    {', '.join(indices)} = wp.tid()\n{body}"
        parameters = [f"{name}: {self._annotation(name)}" for name in self.arguments]
        for name, vector in self.rows.items():
            parameters.append(f"{name}_rows: {self.array_type(self.typing.arrays[name], vector)}")
        return f"{launcher.decorator(self)}\ndef kernel({', '.join(parameters)}):\n{body}"

    def expr(self, expr: Expr) -> str:
        if isinstance(expr, str) and expr in self._static:
            return f"wp.static({expr})"
        return super().expr(expr)

    def call(self, call: Call) -> str:
        return _SPELLERS[call.op](self, call)

    def load(self, load: Load) -> str:
        return accesses.load(self, load)

    def store(self, store: Store) -> None:
        accesses.store(self, store)

    def update(self, update: Update) -> None:
        updates.spell(self, update)

    def statement(self, statement: Statement) -> None:
        pause_before(self, statement)
        match statement:
            case For(name) if self.typing(name).dtype != "i32":
                self.while_loop(statement)
            case If(condition, body, otherwise, "negated"):
                with self.under(f"if {tidy(f'not {self.expr(condition)}')}"):
                    self.block(otherwise)
                with self.under("else"):
                    self.block(body)
            case _:
                super().statement(statement)

    def for_loop(self, loop: For) -> None:
        if loop.form == "static":
            self._static.add(loop.name)
        super().for_loop(loop)

    def range(self, loop: For) -> str:
        if loop.form != "reversed" or not isinstance(loop.step, Const):
            return super().range(loop)
        start, stop = (self.named(self.expr(bound)) for bound in (loop.start, loop.stop))
        step, inward = int(loop.step.value), "+" if loop.down else "-"
        last = f"{stop} {inward} 1"
        if abs(step) > 1:
            distance = f"{start} - {stop}" if loop.down else f"{stop} - {start}"
            last += f" {inward} wp.max({distance} - 1, 0) % {abs(step)}"
        return tidy(f"reversed(range({last}, {start} {inward} 1, {-step}))")

    def outline(self, helper: Helper) -> None:
        if not self.platform.has(_BY_REFERENCE) and statements.written_tiles(helper, self.typing):
            # The writes would be lost. Such a block holds no `return`, so it can stand inline.
            self.block(helper.body)
            return
        outer = self._static, self._references
        written = (s for s in walk.statements(helper.body) if isinstance(s, Assign | Update))
        scalars = {s.name for s in written if not self.typing(s.name).rank}
        self._static, self._references = set(), scalars if helper.form == "ref" else set()
        super().outline(helper)
        self._static, self._references = outer

    def rebinds(self, write: Assign | Update) -> bool:
        if write.name in self._references:
            return False
        return write.form == "augmented" or super().rebinds(write)

    def define(self, helper: Helper, name: str, parameters: list[str], body: str) -> str:
        parameters = parameters + [LANE] * _mentions(body, LANE)
        annotations = {p: self._annotation(p) for p in parameters}
        if helper.form == "generic":
            annotations = dict.fromkeys(parameters, "Any")
        annotations |= {p: f"wp.ref[{annotations[p]}]" for p in parameters if p in self._references}
        signature = ", ".join(f"{p}: {annotation}" for p, annotation in annotations.items())
        self.need(f"@wp.func\ndef {name}({signature}):\n{body}")
        direct = helper.form == "direct" or not self.platform.has(_BY_REFERENCE)
        passed = {p: p if direct else self._as_view(p) for p in parameters}
        if helper.form == "keywords":
            return f"{name}({', '.join(f'{p}={passed[p]}' for p in reversed(parameters))})"
        return f"{name}({', '.join(passed.values())})"

    def _as_view(self, name: str) -> str:
        """The name as an argument of a function: a view of it, if it is a tile and not yet a view.

        A view puts a tile in shared memory, where a function can do anything with it. With a
        register tile much fails (corpus entry internal-error-762e43cc): `helper/direct` draws that.
        """
        type_ = self.typing.names.get(name)
        if not (type_ and type_.rank) or name in self.aliases.views:
            return name
        return self.whole(name, type_)

    def _annotation(self, name: str) -> str:
        if name in self.typing.arrays:
            return self.array_type(self.typing.arrays[name])
        if name == LANE or name in self.program.params:
            return "int"
        type_ = self.typing(name)
        element = self.element(type_)
        return f"wp.tile(dtype={element}, shape={as_tuple(type_.dims)})" if type_.rank else element


def emit(program: Program, platform: Platform) -> Source:
    if "loads-first" in program.options:
        program = loads_first(program)
    emitter = WarpEmitter(program, platform)
    kernel = emitter.kernel()
    preamble = launcher.preamble(emitter, "\n".join((*emitter.helpers, kernel)))
    entry = (launcher.builder if platform.mode is Mode.COMPILE else launcher.launcher)(emitter)
    body = emitter.module(preamble, kernel, entry)
    needs = {"Any": "from typing import Any", "sys": "import sys", "tempfile": "import tempfile"}
    imports = (line for name, line in needs.items() if _mentions(body, name))
    return Source(frozenset(("import warp as wp", *imports)), body)
