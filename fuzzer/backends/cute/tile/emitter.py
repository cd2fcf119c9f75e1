"""Spells a program in CuTe DSL: its statements, and the kernel around them.

A tile lies in shared memory unless the form of its `Let` says otherwise. See `phases`.
"""

import re
from typing import ClassVar

from fuzzer.backends.cute.tile import products, reductions, storage, views
from fuzzer.backends.cute.tile.accesses import Access
from fuzzer.backends.cute.tile.conditions import is_fused, wants_value
from fuzzer.backends.cute.tile.launcher import DTYPES, launcher
from fuzzer.backends.cute.tile.spellings import SPELLINGS
from fuzzer.backends.cute.tile.storage import Tile
from fuzzer.backends.cute.tile.tiles import TileWriter
from fuzzer.backends.cute.tile.vectors import scalar_call
from fuzzer.backends.grids import block_number, grid_of
from fuzzer.backends.platform import Platform
from fuzzer.backends.python_text import INFIX, OPERATORS, tidy
from fuzzer.backends.source import Source
from fuzzer.backends.spelling import texts
from strategies.tile.ir import walk
from strategies.tile.ir.aliasing import is_view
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
    Program,
    Statement,
    Store,
    Update,
)

_ANY_BOUNDS = "4.9"  # earlier releases refuse a `range` whose start and step are not Int32
_PYTHON = OPERATORS | {"not": "(not {0})"}


class CuTeEmitter(TileWriter):
    unrolled_range = "cutlass.range_constexpr({})"
    dtypes: ClassVar = DTYPES
    spellings: ClassVar = texts(SPELLINGS)

    def statement(self, statement: Statement) -> None:
        if isinstance(statement, If) and _is_decided_early(statement):
            test = f"cutlass.const_expr({self._python(statement.condition)})"
        elif isinstance(statement, If) and statement.form == "vote":
            test = f"cute.arch.vote_all_sync({self.expr(statement.condition)})"
        else:
            super().statement(statement)
            return
        with self.under(f"if {tidy(test)}"):
            self.block(statement.body)
        if statement.otherwise:
            with self.under("else"):
                self.block(statement.otherwise)

    def for_loop(self, loop: For) -> None:
        dtype = self.typing(loop.name).dtype
        if dtype == "i32":
            super().for_loop(loop)
            return
        # A `range` takes a step that is known only at run time in Int32 alone.
        is_refused = not isinstance(loop.step, Const) or self.predates(_ANY_BOUNDS)
        if is_refused and not loop.unrolled:
            self.while_loop(loop)
            return
        # The index of a `range` is not of its bounds' type.
        index = self.temporary()
        with self.under(f"for {index} in {self.range(loop)}"):
            self.line(f"{loop.name} = {DTYPES[dtype]}({index})")
            self.block(loop.body)

    def bind(self, statement: Let | Assign) -> None:
        name, value, form = statement.name, statement.value, statement.form
        type_ = self.typing(name)
        if isinstance(statement, Let) and form == "value":
            self.values.add(name)
        if not type_.rank:
            super().bind(statement)
        elif name in self.values:
            self.line(f"{name} = {self.whole.of(value)}")
            self.barrier()
        elif isinstance(statement, Assign):
            self._overwrite(self.tiles[name], value, form)
        elif form == "global" or (is_view(value) and not wants_value(value)):
            tile = Access(self, value).window() if isinstance(value, Load) else self.tensor(value)
            self.line(f"{name} = {tile}")
            self.tiles[name] = tile.view(name, type_, tile.major)
        else:
            viewed = storage.views_of(self.program, name)
            if form == "registers":
                self.tiles[name] = self.registers(type_, name, viewed)
            else:
                # A reshape that is spelled as a copy is row-major, as its view would have been.
                usual = "row-major" if is_view(value) else self.usual_layout(type_, viewed)
                layout = form if form in storage.LAYOUTS else usual
                self.tiles[name] = self.allocate(type_, layout, name)
            self.compute(self.tiles[name], value, form)

    def update(self, update: Update) -> None:
        name, call = update.name, update.value
        if not self.typing(name).rank:
            super().update(update)
        elif name not in self.values:
            self._update(self.tiles[name], call, update.form)
        elif call.op in INFIX and self.typing(call.args[1]).rank and call.op not in ("shl", "shr"):
            self.line(f"{name} {INFIX[call.op]}= {self.whole.of(call.args[1])}")
            self.barrier()
        elif call.op in ("insert", "place"):
            tile = self.tensor(name)
            self._update(tile, call)
            self.line(f"{name} = {self.whole.read(tile)}")
        else:
            self.bind(Assign(name, call))

    def parallel(self, assigns: list[Assign]) -> None:
        in_memory = [assign for assign in assigns if assign.name in self.tiles]
        copies = [self.allocate(self.typing(assign.name)) for assign in in_memory]
        for assign, copy in zip(in_memory, copies, strict=True):
            self.compute(copy, assign.value)
        super().parallel([assign for assign in assigns if assign not in in_memory])
        if any(assign.name in self.values for assign in assigns):
            self.barrier()
        for assign, copy in zip(in_memory, copies, strict=True):
            self.copy(self.tiles[assign.name], copy)

    def value(self, statement: Let | Assign) -> str:
        is_value = statement.name in self.values
        return self.whole.of(statement.value) if is_value else super().value(statement)

    def rebinds(self, write: Assign | Update) -> bool:
        return write.name not in self.tiles

    def define(self, helper: Helper, name: str, parameters: list[str], body: str) -> str:
        """Defines an outlined function, and gives the call of it.

        All memory is allocated at the kernel's start, so the function is also passed its own.
        """
        known = [*self.allocations, *["tid"] * (not self.on_host)]
        used = set(re.findall(r"\w+", body))
        parameters = parameters + [n for n in known if n in used and n not in parameters]
        call = f"{name}({', '.join(parameters)})"
        text = f"@cute.jit\ndef {call}:\n{body}"
        if helper.form == "method":
            text = text.replace(f"{name}(", "__call__(self, ", 1).replace("\n", "\n    ")
            self.need(f"class {name.title()}:\n    {text}")
            return call.replace(name, f"{name.title()}()", 1)
        (self.verbatim if helper.form == "nested" else self.need)(text)
        if helper.form == "keywords":
            return f"{name}({', '.join(f'{p}={p}' for p in reversed(parameters))})"
        return call

    def store(self, store: Store) -> None:
        Access(self, store).store()

    def load(self, load: Load) -> str:
        return Access(self, load).load_scalar()

    def call(self, call: Call) -> str:
        """Spells a scalar call. A scalar from a tile is read ahead, in a phase of its own."""
        if not self.typing(call.args[0]).rank:
            bare = call.op in OPERATORS and not (call.form or self.may_fold(call))
            operands = [self.expr(a) if bare else self.typed(a) for a in self.operands(call)]
            literal = call.form == "literal" or (call.op == "ceildiv" and not call.form)
            if literal and isinstance(call.args[1], Const):
                operands[1] = f"({call.args[1].value})"
            return scalar_call(self, call, operands)
        result = self.typing(call)
        scalar = self._extract(call) if call.op == "extract" else reductions.to_scalar(self, call)
        return f"{DTYPES[result.dtype]}({scalar})" if result.element.is_unsigned else scalar

    def _extract(self, call: Call) -> str:
        source = call.args[0]
        if call.form == "value" or source in self.values:
            code = f"{self.whole.of(source)}[{self.index(call.args[1:])}]"
        else:
            code = f"{self.tensor(source)}[{self.index(call.args[1:])}]"
            code += " != cutlass.Int8(0)" * (self.typing(call).dtype == "bool")
        if call.form == "shuffle":
            code = f"cute.arch.shuffle_sync({code}, 5)"
        scalar = self.temporary(code)
        self.barrier()
        return scalar

    def _python(self, expr: Expr) -> str:
        """An expression over constants and the indices of unrolled loops, as Python computes it."""
        if isinstance(expr, Call):
            return _PYTHON[expr.op].format(*map(self._python, expr.args))
        return self.expr(expr)

    def _update(self, tile: Tile, call: Call, form: str | None = None) -> None:
        if call.op == "insert":
            value = self.typed(call.args[1]) + ".to(cutlass.Int8)" * (tile.type.dtype == "bool")
            write = f"{tile}[{self.index(call.args[2:])}] = {value}"
            if tile.space == "registers":
                self.line(write)
            elif form == "elected":
                with self.under("if tid < 32"), self.under("with cute.arch.elect_one()"):
                    self.line(write)
                self.barrier()
            else:
                with self.phase(1):
                    self.line(write)
        elif call.op == "place":
            part = views.part(tile, self.typing(call.args[1]), [*map(self.expr, call.args[2:])])
            self._overwrite(part, call.args[1], None, self.aliases.root(call.args[0]))
        elif call.op == "mma" and tile.space != "registers":
            products.accumulate(self, tile, call)
        else:
            self._overwrite(tile, call, None)

    def _overwrite(
        self, tile: Tile, value: Expr, form: str | None, root: str | None = None
    ) -> None:
        """Writes the value over the tile.

        It goes through a copy where a thread would read an element that another one writes.
        """
        name = tile.code
        root = root or self.aliases.root(name)
        readers = [
            part
            for part in walk.subexpressions(value)
            if not isinstance(part, Load) and self.aliases.root(part) == root
        ]
        if isinstance(value, Call) and value.op == "mma" and value.args[0] == name:
            hazard = len(readers) > 1
        elif isinstance(value, Call) and is_fused(value):
            hazard = any(part != name for part in readers)
        else:
            hazard = bool(readers)
        if hazard and tile.space != "registers":
            copy = self.allocate(tile.type)
            self.compute(copy, value, form)
            self.copy(tile, copy)
        else:
            self.compute(tile, value, form)


def _is_decided_early(branch: If) -> bool:
    """Whether the branch must be decided while the kernel is traced, as one with an exit must."""
    ends = *branch.body[-1:], *branch.otherwise[-1:]
    return branch.form == "constexpr" or any(isinstance(end, Exit) for end in ends)


def emit(program: Program, platform: Platform) -> Source:
    emitter, options = CuTeEmitter(program, platform), program.options
    parameters = [f"{array.name}: cute.Tensor" for array in program.arrays]
    parameters += [f"{name}: cutlass.Int32" for name in program.params]
    body = emitter.body(None if emitter.on_host else _block_index(program))
    setup = [f"{name} = {code}" for name, code in emitter.allocations.items()]
    if emitter.on_host:
        head = f"@cute.jit\ndef kernel({', '.join(parameters)}, bid: cutlass.Int32):"
    else:
        head = f"@cute.kernel\ndef kernel({', '.join(parameters)}):"
        tid = "tid = cute.arch.thread_idx()[0]"
        tid += " + 8 * cute.arch.thread_idx()[1]" * ("block-2d" in options)
        shared = any("smem." in line for line in setup)
        home = "utils" if emitter.predates("4.8") else "memory"
        setup = [tid, *[f"smem = cutlass.{home}.SmemAllocator()"] * shared, *setup]
    recast = ((a.name, emitter.with_sign(a.name, a.dtype)) for a in program.arrays)
    setup += [f"{name} = {code}" for name, code in recast if code != name]
    kernel = "\n".join([head, *(f"    {line}" for line in setup), body])
    imports = {"import cutlass", "import cutlass.cute as cute"}
    if any("math.gcd" in helper for helper in emitter.helpers):
        imports.add("import math")
    constants = emitter.constants(BLOCKS=program.blocks, THREADS=program.threads)
    text = emitter.module(constants, kernel, *launcher(program, platform))
    if "functools." in text:
        imports.add("import functools")
    if emitter.predates("4.3"):
        text = text.replace("cute.make_rmem_tensor", "cute.make_fragment")
    return Source(frozenset(imports), text)


def _block_index(program: Program) -> str:
    axes = [1] if "grid-y" in program.options else range(len(grid_of(program)))
    indices, extents = ([f"cute.arch.{f}()[{a}]" for a in axes] for f in ("block_idx", "grid_dim"))
    return block_number(indices, extents)
