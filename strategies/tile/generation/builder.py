"""A program under construction. Every step is validated, and undone if the program is invalid."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from strategies.case import InvalidCase, require
from strategies.tile.generation.configuration import Configuration
from strategies.tile.ir import walk
from strategies.tile.ir.features import covered
from strategies.tile.ir.nodes import BLOCK_INDEX, Array, Block, Expr, Let, Program, Statement
from strategies.tile.ir.spans import Span
from strategies.tile.ir.types import INDEX, Type
from strategies.tile.ir.validate import fit


@dataclass
class Frame:
    """An open block. `close` wraps its statements into the loop or branch that holds them."""

    close: Callable[[Block], Block]
    index: str | None = None
    header: tuple[Expr, ...] = ()
    statements: list[Statement] = field(default_factory=list)


class ProgramBuilder:
    def __init__(self, config: Configuration) -> None:
        self.config = config
        self.frames = [Frame(lambda block: block)]
        self.inputs: list[Array] = []
        self.outputs: list[Array] = []
        self.types = dict.fromkeys((BLOCK_INDEX, *config.empty.params), INDEX)
        self.analysis = fit(config.empty, config.capabilities)

    @property
    def size(self) -> int:
        return sum(1 for _ in walk.statements(self.analysis.program.body))

    @property
    def loop_indices(self) -> list[str]:
        return [frame.index for frame in self.frames if frame.index]

    @property
    def variables(self) -> list[str]:
        """The names in scope that can be written, oldest first."""
        return _defined(self.frames)

    @property
    def outer_variables(self) -> list[str]:
        return _defined(self.frames[:-1])

    @property
    def names(self) -> list[str]:
        return [BLOCK_INDEX, *self.config.empty.params, *self.variables, *self.loop_indices]

    @property
    def integers(self) -> list[str]:
        """The integer scalars in scope, of any width."""
        types = ((name, self.types[name]) for name in self.names)
        return [name for name, t in types if not t.rank and t.element.kind == "int"]

    @property
    def control_variables(self) -> set[str]:
        """The names that the open loops and branches depend on."""
        return {name for frame in self.frames for e in frame.header for name in walk.names_in(e)}

    def of_type(self, type_: Type) -> list[str]:
        """The names in scope that have this type.

        Dimensions match by name, so that the program stays valid when one of them shrinks.
        """
        wanted = (type_.dtype, type_.dims)
        return [n for n in self.names if (self.types[n].dtype, self.types[n].dims) == wanted]

    def span(self, name: str) -> Span | None:
        """The span of a name's values, or None if the current step has only just defined it."""
        return self.analysis.ranges.spans.get(name)

    def fresh(self, prefix: str, type_: Type) -> str:
        name = f"{prefix}{len(self.types)}"
        self.types[name] = type_
        return name

    def add(self, statement: Statement) -> None:
        self.frames[-1].statements.append(statement)

    def let(self, value: Expr, type_: Type) -> str:
        name = self.fresh("t" if type_.rank else "s", type_)
        self.add(Let(name, value))
        return name

    def program(self) -> Program:
        body: Block = ()
        for frame in reversed(self.frames):
            body = frame.close((*frame.statements, *body))
        inputs, outputs = tuple(self.inputs), tuple(self.outputs)
        return replace(self.config.empty, inputs=inputs, outputs=outputs, body=body)

    def attempt(self, step: Callable[[], object]) -> bool:
        """Keeps what `step` adds, a frame that it opens included, if the program stays valid."""
        statements = self.frames[-1].statements
        growing: list[list[Any]] = [self.frames, statements, self.inputs, self.outputs]
        lengths = [len(items) for items in growing]
        earlier = self.analysis  # a step may make attempts of its own
        try:
            step()
            analysis = fit(self.program(), self.config.capabilities)
            if banned := self.config.swarm.selection.banned:
                require(banned.isdisjoint(covered(analysis.typing)), "a feature is ruled out")
            self.analysis = analysis
        except InvalidCase:
            for items, length in zip(growing, lengths, strict=True):
                del items[length:]
            self.analysis = earlier
            return False
        return True

    @contextmanager
    def closing(self) -> Iterator[None]:
        """Closes the innermost frame at the end of the `with` block."""
        yield
        frame = self.frames.pop()
        self.frames[-1].statements += frame.close(tuple(frame.statements))


def _defined(frames: list[Frame]) -> list[str]:
    return [s.name for frame in frames for s in frame.statements if isinstance(s, Let)]
