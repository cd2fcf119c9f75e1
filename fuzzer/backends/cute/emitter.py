"""Spells a program in CuTe DSL.

Each tile lives in shared memory. A statement is one phase: the threads split its elements among
them, compute their share as a TensorSSA, and meet at a barrier. On the host, a loop over the
thread numbers plays each phase.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar

from fuzzer.backends.backend import Mode, Platform, Source
from fuzzer.backends.cute import helpers
from fuzzer.backends.cute.launcher import DTYPES, launcher, row_major
from fuzzer.backends.cute.threads import WARP_SIZE, plan_tensor_cores, share_shape
from fuzzer.backends.emitter import Emitter
from fuzzer.backends.python_text import OPERATORS, as_tuple
from strategies.ir import typing_rules as rules
from strategies.ir import walk
from strategies.ir.aliasing import is_view
from strategies.ir.nodes import Array, Assign, Call, Expr, Let, Load, Program, Store, Update
from strategies.ir.ops import OPS
from strategies.ir.types import Type

_FUSED = (rules.elementwise, rules.compare, rules.select, rules.cast)
_REDUCTIONS = {"sum": "ADD", "amin": "MIN", "amax": "MAX"}
_SCALAR = {"select": "{dtype}(cutlass.select_({2}, {0}, {1}))", "cast": "{dtype}({0})"}
_LONGEST_VECTOR = 64  # a TensorSSA is unrolled, so a longer axis takes a run-time loop


class CuTeEmitter(Emitter):
    unrolled_range = "cutlass.range_constexpr({})"
    dtypes: ClassVar = DTYPES
    spellings: ClassVar = OPERATORS | {
        "abs": "abs({0})",
        "min": "cutlass.min({0}, {1})",
        "max": "cutlass.max({0}, {1})",
        "sqrt": "cute.math.sqrt({0})",
        "exp": "cute.math.exp({0})",
        "select": "cute.where({2}, {0}, {1})",
        "cast": "{0}.to({dtype})",
    }

    def __init__(self, program: Program, on_host: bool) -> None:
        super().__init__(program)
        self.on_host = on_host
        self.allocations: list[str] = []

    def bind(self, statement: Let | Assign) -> None:
        name, value = statement.name, statement.value
        if not self.typing(name).rank:
            super().bind(statement)
        elif isinstance(statement, Assign):
            self._overwrite(name, value)
        elif is_view(value):
            self.line(f"{name} = {self._tensor(value)}")
        else:
            self._compute(self._allocate(self.typing(name), name), value)

    def update(self, update: Update) -> None:
        name, call = update.name, update.value
        if not self.typing(name).rank:
            super().update(update)
        elif call.op == "insert":
            value, index = self.typed(call.args[1]), self.index(call.args[2:])
            with self._phase(1):
                self.line(f"{name}[{index}] = {value}")
        elif call.op == "mma":
            self._accumulate(name, call)
        else:
            self._overwrite(name, call)

    def store(self, store: Store) -> None:
        array, type_ = self.typing.arrays[store.array], self.typing(store.value)
        if not type_.rank:
            value, index = self.typed(store.value), self.expr(store.index[0])
            with self._phase(1):
                self.line(f"{array.name}[{index}] = {value}")
        elif self.program.is_ragged(array):
            tile = self._tensor(store.value)
            with self._each_inside(array, store.index) as (inside, at), self.under(f"if {inside}"):
                self.line(f"{array.name}[{at}] = {tile}[e]")
        else:
            self._compute(self._window(array, store.index), store.value)

    def call(self, call: Call) -> str:
        """A scalar. One that comes from a tile is read ahead, in a phase of its own."""
        if not self.typing(call.args[0]).rank:
            plain = call.op in OPERATORS and not self.may_fold(call)
            operands = [self.expr(arg) if plain else self.typed(arg) for arg in call.args]
            return self.spell(_SCALAR.get(call.op, self.spellings[call.op]), call, operands)
        tile = self._tensor(call.args[0])
        if call.op == "extract":
            scalar = self.temporary(f"{tile}[{self.index(call.args[1:])}]")
        else:
            scalar = self._reduce(call, tile)
        self._barrier()
        return scalar

    def _allocate(self, type_: Type, name: str | None = None) -> str:
        name = name or self.temporary()
        layout, dtype = row_major(type_.dims), self._stored_dtype(type_)
        if self.on_host:
            self.allocations.append(f"{name} = cute.make_rmem_tensor({layout}, {dtype})")
        else:
            self.allocations.append(f"{name} = smem.allocate_tensor({dtype}, {layout}, 16)")
        return name

    def _stored_dtype(self, type_: Type) -> str:
        return DTYPES["i8" if type_.dtype == "bool" else type_.dtype]

    def _barrier(self) -> None:
        if not self.on_host:
            self.line("cute.arch.sync_threads()")

    @contextmanager
    def _phase(self, threads: int) -> Iterator[None]:
        """What is emitted inside runs on the first `threads` threads. No phase holds another."""
        if self.on_host:
            with self.under(f"for tid in range({threads})"):
                yield
        elif threads < self.program.threads:
            with self.under(f"if tid < {threads}"):
                yield
        else:
            yield
        self._barrier()

    @contextmanager
    def _each(self, count: int) -> Iterator[None]:
        """A phase that visits each `e` in `range(count)` once."""
        with self.under(f"for e in range({count if self.on_host else f'tid, {count}, THREADS'})"):
            yield
        self._barrier()

    @contextmanager
    def _each_inside(self, array: Array, index: tuple[Expr, ...]) -> Iterator[tuple[str, str]]:
        """Visits a ragged tile; gives the test that element `e` is in the array, and where."""
        tile = self.typing.tile_of(array)
        within = ["e"] if tile.rank == 1 else [f"e % {tile.dims[0]}", f"e // {tile.dims[0]}"]
        origin = [f"{self.expr(at)} * {dim}" for at, dim in zip(index, tile.dims, strict=True)]
        names = ("row", "column")[: tile.rank]
        with self._each(tile.size):
            for name, start, offset in zip(names, origin, within, strict=True):
                self.line(f"{name} = {start} + {offset}")
            extents = self.program.extents(array)
            tests = (f"{name} < {extent}" for name, extent in zip(names, extents, strict=True))
            yield " and ".join(tests), ", ".join(names)

    def _window(self, array: Array, index: tuple[Expr, ...]) -> str:
        return f"cute.local_tile({array.name}, {as_tuple(array.tile)}, {self.index(index)})"

    def _tensor(self, expr: Expr) -> str:
        """A tensor in shared memory that holds the expression."""
        if isinstance(expr, str):
            return expr
        if not (isinstance(expr, Call) and is_view(expr)):
            name = self._allocate(self.typing(expr))
            self._compute(name, expr)
            return name
        source, shape = self._tensor(expr.args[0]), as_tuple(self.typing(expr).dims)
        if expr.op == "subtile":
            return f"cute.local_tile({source}, {shape}, {self.index(expr.args[1:])})"
        self.need(helpers.TRANSPOSE if expr.op == "transpose" else helpers.BROADCAST)
        return f"transpose({source})" if expr.op == "transpose" else f"broadcast({source}, {shape})"

    def _overwrite(self, name: str, value: Expr) -> None:
        """Goes through a copy where a thread would read an element that another one writes."""
        in_place_mma = isinstance(value, Call) and value.op == "mma" and value.args[0] == name
        root = self.aliases.root(name)
        readers = [
            part
            for part in walk.subexpressions(value)
            if not isinstance(part, Load) and self.aliases.root(part) == root
        ]
        if in_place_mma:
            hazard = len(readers) > 1
        elif isinstance(value, Call) and OPS[value.op].infer in _FUSED:
            hazard = any(part != name for part in readers)
        else:
            hazard = bool(readers)
        if hazard:
            copy = self._allocate(self.typing(value))
            self._compute(copy, value)
            self._fill(name, self.typing(value), self._share(copy) + ".load()")
        else:
            self._compute(name, value)

    def _compute(self, target: str, value: Expr) -> None:
        type_ = self.typing(value)
        if isinstance(value, Load) and self.program.is_ragged(self.typing.arrays[value.array]):
            with self._each_inside(self.typing.arrays[value.array], value.index) as (inside, at):
                self.line(f"{target}[e] = {DTYPES[type_.dtype]}(0)")
                with self.under(f"if {inside}"):
                    self.line(f"{target}[e] = {value.array}[{at}]")
        elif isinstance(value, Call) and value.op == "mma":
            if value.args[0] != target:
                self._compute(target, value.args[0])
            self._accumulate(target, value)
        elif isinstance(value, Call) and value.op in _REDUCTIONS:
            tile = self._tensor(value.args[0])
            with self._each(type_.size):
                line = f"{tile}[e, None]" if value.axis == 1 else f"{tile}[None, e]"
                self.line(f"{target}[e] = {self._reduce(value, line)}")
        else:
            vector = self._vector(value)
            if type_.dtype == "bool":
                vector = f"{vector}.to(cutlass.Int8)"
            self._fill(target, type_, vector)

    def _fill(self, target: str, type_: Type, vector: str) -> None:
        with self._phase(type_.size // math.prod(share_shape(type_, self.program.threads))):
            self.line(f"{self._share(target)}.store({vector})")

    def _share(self, tensor: str) -> str:
        self.need(helpers.SHARE)
        return f"share({tensor}, tid)"

    def _vector(self, expr: Expr) -> str:
        """This thread's share of a tile expression, with element-wise ops fused."""
        type_ = self.typing(expr)
        if isinstance(expr, Call) and expr.op == "full":
            return self._splat(expr.args[0], type_)
        if isinstance(expr, Call) and OPS[expr.op].infer in _FUSED:
            operands = [self._operand(expr, arg) for arg in expr.args]
            return self.spell(self.spellings[expr.op], expr, operands)
        if isinstance(expr, Load) and not self.program.is_ragged(self.typing.arrays[expr.array]):
            tensor = self._window(self.typing.arrays[expr.array], expr.index)
        else:
            tensor = self._tensor(expr)
        loaded = f"{self._share(tensor)}.load()"
        return f"({loaded} != cutlass.Int8(0))" if type_.dtype == "bool" else loaded

    def _operand(self, call: Call, arg: Expr) -> str:
        if self.typing(arg).rank:
            return self._vector(arg)
        if call.op in OPERATORS:
            return self.typed(arg)
        return self._splat(arg, self.typing(call.args[0]))

    def _splat(self, scalar: Expr, type_: Type) -> str:
        shape = as_tuple(share_shape(type_, self.program.threads))
        return f"cute.full({shape}, {self.typed(scalar)}, {DTYPES[type_.dtype]})"

    def _reduce(self, call: Call, line: str) -> str:
        """Reduces a rank-1 tensor in one thread, and gives the name of the result."""
        source = self.typing(call.args[0])
        start = f"{DTYPES[source.dtype]}(0)" if call.op == "sum" else f"{line}[0]"
        length = source.shape[call.axis or 0]
        return self._fold(_REDUCTIONS[call.op], start, length, "{0}.load()", line)

    def _fold(self, operation: str, start: str, length: int, vector: str, *lines: str) -> str:
        """Reduces `vector`, a format string over the rank-1 tensors `lines`, onto `start`."""
        total = self.temporary(start)
        reduce = f"{total} = ({vector}).reduce(cute.ReductionOp.{operation}, {total}, 0)"
        if length <= _LONGEST_VECTOR:
            self.line(reduce.format(*lines))
            return total
        chunk = math.gcd(length, _LONGEST_VECTOR)
        with self.under(f"for k in range({length // chunk})"):
            self.line(reduce.format(*(f"cute.local_tile({x}, ({chunk},), (k,))" for x in lines)))
        return total

    def _accumulate(self, target: str, call: Call) -> None:
        result, factor = self.typing(call), self.typing(call.args[1])
        a, b = self._tensor(call.args[1]), self._tensor(call.args[2])
        plan = None if self.on_host else plan_tensor_cores(factor, result, self.program.threads)
        if plan:
            self.need(helpers.TRANSPOSE)
            self.need(helpers.TENSOR_CORE_MMA)
            with self._phase(math.prod(plan.warps) * WARP_SIZE):
                self.line(f"mma({target}, {a}, transpose({b}), {plan.op}, {plan.warps}, tid)")
            return
        widen = "" if factor.dtype == result.dtype else f".to({DTYPES[result.dtype]})"
        product = f"{{0}}.load(){widen} * {{1}}.load(){widen}"
        rows = result.dims[0]
        lines = f"{a}[e % {rows}, None]", f"{b}[None, e // {rows}]"
        with self._each(result.size):
            total = self._fold("ADD", f"{target}[e]", factor.shape[1], product, *lines)
            self.line(f"{target}[e] = {total}")


def emit(program: Program, platform: Platform) -> Source:
    mode, arch = platform.mode, platform.arch
    emitter = CuTeEmitter(program, on_host=mode is Mode.CPU)
    parameters = [f"{array.name}: cute.Tensor" for array in program.arrays]
    parameters += [f"{name}: cutlass.Int32" for name in program.params]
    if emitter.on_host:
        body = emitter.body()
        head = f"@cute.jit\ndef kernel({', '.join(parameters)}, bid: cutlass.Int32):"
        setup = emitter.allocations
    else:
        body = emitter.body("cute.arch.block_idx()[0]")
        head = f"@cute.kernel\ndef kernel({', '.join(parameters)}):"
        allocator = ["smem = cutlass.utils.SmemAllocator()"] if emitter.allocations else []
        setup = ["tid = cute.arch.thread_idx()[0]", *allocator, *emitter.allocations]
    kernel = "\n".join([head, *(f"    {line}" for line in setup), body])
    imports = {"import cutlass", "import cutlass.cute as cute"}
    if helpers.SHARE.strip() in emitter.helpers:
        imports.add("import math")
    if mode is not Mode.COMPILE:
        imports.add("import functools")
    constants = emitter.constants(BLOCKS=program.blocks, THREADS=program.threads)
    return Source(
        frozenset(imports), emitter.module(constants, kernel, *launcher(program, mode, arch))
    )
