"""The Hypothesis strategy for scalar programs."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterable
from functools import partial

from hypothesis import strategies as st
from msgspec import structs

from strategies.case import InvalidCase, require
from strategies.choices import Chooser
from strategies.scalar.expansion import expanded_size
from strategies.scalar.forms.rules import applies
from strategies.scalar.generation import weights
from strategies.scalar.generation.builder import Builder, Scope
from strategies.scalar.generation.statements import Statements
from strategies.scalar.interpreter import Contents, Thread
from strategies.scalar.nodes import RUN_TIME, THREAD, Kernel, Program, Statement
from strategies.scalar.sites import outermost_first, sites
from strategies.scalar.tidy import tidied
from strategies.scalar.tree import Path, at, replaced
from strategies.scalar.typecheck import MAX_SITES
from strategies.scalar.types import I32
from strategies.scalar.validate import Capabilities, check
from strategies.swarm import Selection

# Forms that apply only while this field has no form inside it.
_NEEDS_PLAIN = {
    "wrapped": "result",
    "parameter": "value",
    **dict.fromkeys(("global", "static", "read-back", "moved", "symbolic"), "args"),
    **dict.fromkeys(("host", "host-keywords", "host-function"), "args"),
    **dict.fromkeys(("by-name", "by-enum", "by-dtype", "by-none"), "condition"),
}


class _Draft:
    """A program that grows by a statement at a time, and its threads as they stand after it."""

    def __init__(
        self,
        builder: Builder,
        statements: Statements,
        capabilities: Capabilities,
        contents: Contents,
    ) -> None:
        self._choose, self._builder = builder.choose, builder
        self._capabilities = dataclasses.replace(capabilities, offers=self._builder.offers)
        self._statements = statements
        launches = self._choose.one(weights.LAUNCHES)
        self.program = Program(weights.THREADS, (), (), (), launches, self._builder.gradient)
        self._threads = [
            Thread(self.program, contents, index, run_time)
            for run_time in launches
            for index in range(weights.THREADS)
        ]
        self._scope, self._nodes = Scope({}, [], set()), 0

    def add_kernels(self) -> None:
        counts = weights.KERNELS if "several-kernels" in self._builder.offers else (1,)
        is_wanted = "several-kernels" in self._builder.swarm.selection.wanted
        count = max(self._choose.one(counts), 1 + is_wanted)
        length, nodes = self._choose.one(weights.STATEMENTS), self._choose.one(weights.NODES)
        for done in range(count):
            self._add_kernel(length // count + 1, nodes * (done + 2) // (count + 1))

    def _add_kernel(self, length: int, most: int) -> None:
        earlier = (kernel for kernel in self.program.kernels if kernel.body)
        self.program = structs.replace(self.program, kernels=(*earlier, Kernel(())))
        given = [THREAD, RUN_TIME]
        self._scope = Scope(dict.fromkeys(given, I32), given, set(given))
        for thread in self._threads:
            thread.start_kernel()
        for _ in range(length):
            if not any(self._append(self._statements.draw, most) for _ in range(weights.ATTEMPTS)):
                break
        names = [*self._scope.variables, *self._scope.hidden]
        if not self._append(partial(self._show, names)):
            for name in names:
                self._append(partial(self._show, [name]))
        declared = self._builder.declared
        declared.closed |= {array.name for array in declared.arrays}

    def _show(self, names: list[str], scope: Scope) -> Iterable[Statement]:
        return (s for name in names for s in self._statements.shown(scope, name, scope.types[name]))

    def _append(self, draw: Callable[[Scope], Iterable[Statement]], most: int = 0) -> bool:
        """Adds what is drawn, unless that would leave the program without a defined result.

        What only shows the variables has no `most` nodes, and so is never refused for the cost.
        """
        builder, scope = self._builder, self._scope.inner()
        scope.nesting, scope.types, declared = 0, {**scope.types}, builder.declared.copy()
        builder.room = (most or MAX_SITES) - self._nodes
        try:
            block, (*earlier, kernel) = tuple(draw(scope)), self.program.kernels
            program = structs.replace(
                self.program,
                arrays=tuple(builder.declared.arrays),
                helpers=tuple(builder.declared.helpers),
                kernels=(*earlier, Kernel(kernel.body + block)),
            )
            threads = [thread.fork(program) for thread in self._threads]
            require(len(sites(program)) <= (most or MAX_SITES), "the case is large enough")
            is_cheap = not most or expanded_size(program) <= weights.EXPANDED_NODES
            require(is_cheap, "the case would take long to compile")
            check(program, self._capabilities)
            for thread in threads:
                thread.run(block)
        except InvalidCase:
            builder.declared = declared
            return False
        # A kernel that most threads have left would test little from here on.
        if 2 * sum(thread.has_returned for thread in threads) > len(threads):
            builder.declared = declared
            return False
        self.program, self._threads, self._scope = program, threads, scope
        self._nodes = len(sites(program))
        return True

    def add_forms(self) -> None:
        """Gives some constructs another spelling, outermost first."""
        builder, by_construct = self._builder, dict[str, list[str]]()
        for name in sorted(name for name in builder.offers if "/" in name):
            by_construct.setdefault(name.partition("/")[0], []).append(name)
        plain = formed = self.program = tidied(self.program)
        frozen: list[Path] = []
        for site in outermost_first(plain):
            if any(site.path[: len(path)] == path for path in frozen):
                continue
            names = [
                name
                for name in by_construct.get(site.construct, ())
                if applies(name, site, formed if site.construct == "call" else plain)
                and builder.enables(name)
            ]
            wanted = builder.swarm.narrowed((name, name) for name in names)
            wanted = [x for x in wanted if x.endswith(weights.SCARCE_FORMS)] or wanted
            if wanted and builder.sometimes(name := self._choose.one(wanted), weights.FORM_RATE):
                node = structs.replace(at(formed, site.path), form=name.partition("/")[2])
                formed = replaced(formed, site.path, node)
                if field := _NEEDS_PLAIN.get(node.form):
                    frozen.append((*site.path, field))
        self.program = _without_clashes(formed)

    def add_options(self) -> None:
        """Adds some options, of those that the backend's own rule allows for this program."""
        swarm, rule = self._builder.swarm, self._capabilities.rule
        for option in self._capabilities.options:
            if value := swarm.value_of(option):
                program = structs.replace(self.program, options=(*self.program.options, value))
                with contextlib.suppress(InvalidCase):
                    if rule:
                        rule(program)
                    self.program = program


def _without_clashes(program: Program) -> Program:
    """The program without the forms that another form has made inapplicable."""
    for site in sites(original := program):
        form = getattr(site.node, "form", None)
        if form and not applies(f"{site.construct}/{form}", site, original):
            program = replaced(
                program, site.path, structs.replace(at(program, site.path), form=None)
            )
    return program


@st.composite
def programs(
    draw: st.DrawFn,
    capabilities: Capabilities,
    selection: Selection,
    contents: Callable[[int], Contents],
    validate: Callable[[Program], None],
    parts: tuple[type[Builder], type[Statements]] = (Builder, Statements),
) -> Program:
    """`contents(threads)` gives the data, and `validate` has the last word on a whole program."""
    builder = parts[0](Chooser(draw), capabilities, selection)
    draft = _Draft(builder, parts[1](builder), capabilities, contents(weights.THREADS))
    draft.add_kernels()
    with contextlib.suppress(InvalidCase):
        draft.add_forms()
        draft.add_options()
        validate(draft.program)
        return draft.program
    return draw(st.nothing())
