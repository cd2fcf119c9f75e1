"""What a backend can express in one mode, and what it can afford to compile."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from strategies.case import InvalidCase, require
from strategies.swarm import Option
from strategies.tile.ir import walk
from strategies.tile.ir.aliasing import is_view
from strategies.tile.ir.nodes import Assign, Block, Call, Const, Expr, For, Load, Store, Update
from strategies.tile.ir.typecheck import Typing
from strategies.tile.ir.uses import Accepts, Use, uses

# Tensor cores do this many multiply-adds for about the code size of one plain instruction.
_TENSOR_CORE_DISCOUNT = 32
UNROLL_LIMIT = 16  # the trips of the longest loop that Warp unrolls unasked


@dataclass(frozen=True)
class Capabilities:
    """The constructs, dtypes, sizes and options that a backend takes in one mode.

    Tuples list the simplest choice first.
    """

    # By construct, and by `construct/form` for its other spellings: which uses the DSL takes.
    # A form needs its construct's consent too.
    offers: Mapping[str, Accepts]
    dtypes: tuple[str, ...]  # of arrays
    mma: tuple[tuple[str, str], ...]  # the dtypes of (factors, accumulator)
    extents: tuple[int, ...]  # for TM, TN and TK
    depths: tuple[int, ...]  # for TK alone
    threads: tuple[int, ...]
    blocks: tuple[int, ...]
    tile_bytes: int  # in one tile
    total_bytes: int  # over every tile expression, since Warp reuses no shared memory
    per_thread: int  # elements of one tile that one thread handles
    code_size: int  # the same over every expression: compile time follows it
    unrolled_mma: bool = False  # whether the depth of an mma adds to the code size
    views_alias: bool = False
    shared_loads: bool = False  # whether a load can ask for shared memory
    ordered_memory: bool = False  # whether a block sees its own stores, in order
    special_padding: bool = False  # whether a load can pad with NaN or an infinity
    product_odds: float = 0.1  # that a case is built around tensor-core products
    product_sides: tuple[int, ...] = ()  # for TM and TN in such a case, if small ones will not do
    # The odds of each focus area that is for passes which only some compilers have.
    focus_odds: Mapping[str, float] = field(default_factory=dict)
    form_odds: Mapping[str, float] = field(default_factory=dict)  # where the usual will not do
    options: tuple[Option, ...] = ()

    @property
    def all_dtypes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.dtypes, *(factor for factor, _ in self.mma), "bool")))

    def accepts(self, use: Use) -> bool:
        names = use.names
        if names[0] == "mma" and (use.operands[1].dtype, use.dtype) not in self.mma:
            return False
        if isinstance(use.node, Load) and use.node.padding != "zero" and not self.special_padding:
            return False
        return all(name in self.offers and self.offers[name](use) for name in names)

    def max_elements(self, itemsize: int, threads: int) -> int:
        return min(self.tile_bytes // itemsize, self.per_thread * threads)


def check_expressible(typing: Typing, capabilities: Capabilities) -> None:
    """Raises `InvalidCase` unless the backend's emitter can spell the program, at whatever cost."""
    program, dtypes = typing.program, capabilities.all_dtypes
    for array in program.arrays:
        require(array.dtype in capabilities.dtypes, f"the backend lacks arrays of {array.dtype}")
    for dtype in dict.fromkeys(typing(expr).dtype for expr in walk.expressions(program.body)):
        require(dtype in dtypes, f"the backend lacks {dtype}")
    every = list(uses(typing))
    for use in every:
        if not capabilities.accepts(use):
            raise InvalidCase(f"the backend lacks this use of {use.names[-1]!r}")
    groups = [set(option.values) & set(program.options) for option in capabilities.options]
    require(sum(map(bool, groups)) == len(program.options), "the backend lacks these options")
    _check_memory_order([use for use in every if use.array in program.outputs], capabilities)


def _check_memory_order(accesses: list[Use], capabilities: Capabilities) -> None:
    counts = Counter(use.array for use in accesses)
    for use in accesses:
        atomic = isinstance(use.node, Store) and use.node.atomic
        if use.array and (atomic or not capabilities.ordered_memory):
            require(counts[use.array] == 1, f"two statements store to or load {use.array.name}")


def check_affordable(typing: Typing, capabilities: Capabilities) -> None:
    program = typing.program
    require(program.threads in capabilities.threads, "the backend lacks this thread count")
    for _, size in program.dims:
        require(size in capabilities.extents + capabilities.depths, "the backend lacks an extent")
    budget = _Budget(typing, capabilities)
    budget.spend_block(program.body, 1, 0)
    require(budget.bytes <= capabilities.total_bytes, "the tiles need too much memory")
    require(budget.code <= capabilities.code_size * program.threads, "the kernel is too large")


class _Budget:
    def __init__(self, typing: Typing, capabilities: Capabilities) -> None:
        self.typing, self.capabilities = typing, capabilities
        self.bytes = self.code = 0

    def spend_block(self, block: Block, copies: int, nesting: int) -> None:
        for statement in block:
            for expr in walk.own_expressions(statement):
                for part in walk.subexpressions(expr):
                    self._spend(part, copies)
            if isinstance(statement, Assign | Update) and self.typing(statement.name).rank:
                # Each enclosing branch or loop may merge the name into a tile of its own.
                self.bytes += self._bytes(statement.name) * copies * nesting
            for inner in walk.inner_blocks(statement):
                unrolling = _copies(statement) if isinstance(statement, For) else 1
                self.spend_block(inner, copies * unrolling, nesting + 1)

    def _bytes(self, expr: Expr) -> int:
        result = self.typing(expr)
        return result.size * result.element.itemsize

    def _spend(self, expr: Expr, copies: int) -> None:
        if isinstance(expr, str):
            return
        capabilities, result = self.capabilities, self.typing(expr)
        limit = capabilities.max_elements(result.element.itemsize, self.typing.program.threads)
        require(result.size <= limit, "a tile is too large")
        self.code += result.size * copies
        if result.rank and not is_view(expr):
            self.bytes += self._bytes(expr) * copies
        if isinstance(expr, Call) and expr.op == "mma" and capabilities.unrolled_mma:
            factor = self.typing(expr.args[1])
            discount = 1 if factor.dtype in ("f32", "f64") else _TENSOR_CORE_DISCOUNT
            self.code += result.size * factor.shape[-1] * copies // discount


def _copies(loop: For) -> int:
    """How many copies of the loop's body the compiled code holds.

    Compilers unroll a short loop with constant bounds, whether asked to or not.
    """
    match loop.start, loop.stop, loop.step:
        case Const(start), Const(stop), Const(step):
            trips = len(range(int(start), int(stop), int(step)))
            return max(1, trips) if trips <= UNROLL_LIMIT or loop.unrolled or loop.form else 1
    return 1
