"""Writes a scalar program with tiles as Warp kernels, in which a block plays the thread."""

import re
from collections.abc import Iterator

from msgspec import structs

from fuzzer.backends.platform import Mode, Platform
from fuzzer.backends.python_text import INFIX, as_tuple
from fuzzer.backends.warp.aggregates.spellings import (
    BARRIER,
    FUNCTIONS,
    LARGER,
    LOAD_KEYWORDS,
    TILE_TEMPLATES,
)
from fuzzer.backends.warp.scalar.emitter import WarpScalarEmitter
from fuzzer.backends.warp.writer import LANE
from strategies.scalar.nodes import (
    THREAD,
    Apply,
    Array,
    Assign,
    Call,
    Const,
    Element,
    Expr,
    Helper,
    Let,
    Parameter,
    Part,
    Program,
    position,
    root,
)
from strategies.scalar.tile_maps import OPERATORS, is_each, is_mappable, is_per_thread, is_uniform
from strategies.scalar.tiles.rules import block_size
from strategies.scalar.tree import descendants
from strategies.scalar.types import Type


def _rows(tile: Type) -> str:
    return f"wp.tile_arange({tile.extents[0]}, dtype=int)"


class AggregateEmitter(WarpScalarEmitter):
    def __init__(self, program: Program, platform: Platform) -> None:
        super().__init__(program, platform)
        self._elements: dict[Call, str] = {}  # the parameter for each `each` of a mapped function

    @property
    def block_dim(self) -> int:
        on_cpu = self.platform.mode is Mode.CPU
        if on_cpu and not self.has("1.18"):
            return 1
        asked = (int(x.partition("=")[2]) for x in self.program.options if "block_dim=" in x)
        return block_size(self.program) or next(asked, 4 if on_cpu else 32)

    def preamble(self) -> str:
        options = [f'"enable_backward": {self.program.gradient}', '"block_dim": THREADS']
        settings = (x.partition("=") for x in self.program.options if "block_dim=" not in x)
        options += (f'"{name}": {value}' for name, _, value in settings if value)
        options += ['"mode": "debug"'] * self.wants("debug")
        # Older releases look for the calling module by its file, and a worker's module has none.
        module = ", module=sys.modules[__name__]" * (not self.has("1.14"))
        lines = [
            f"BLOCKS, THREADS = {self.program.threads}, {self.block_dim}",
            f"wp.set_module_options({{{', '.join(options)}}}{module})",
        ]
        has_cpu_blocks = self.platform.mode is Mode.CPU and self.has("1.18")
        return "\n".join(lines + ["wp.config.enable_cpu_blocks = True"] * has_cpu_blocks)

    def kernel_lines(self, name: str, parameters: list[str], body: list[str]) -> list[str]:
        text = "\n".join(super().kernel_lines(name, parameters, body))
        if re.search(rf"\b{LANE}\b", text):
            text = text.replace(f"{THREAD} = wp.tid()", f"{THREAD}, {LANE} = wp.tid()")
        return [text]

    def type_name(self, type_: Type) -> str:
        if type_.kind == "tile":
            return f"wp.tile(dtype={self.type_name(type_.fields[0])}, shape={type_.extents})"
        return super().type_name(type_)

    def array_annotation(self, array: Array) -> str:
        """A block's tiles lie one after another along the second axis."""
        tile = array.element
        if tile.kind != "tile":
            return super().array_annotation(array)
        return f"wp.array{len(tile.extents) + 1}d(dtype={self.type_name(tile.fields[0])})"

    def parameter_annotation(self, helper: Helper, parameter: Parameter) -> str:
        return self.type_name(parameter.type)

    def _offset(self, element: Element) -> str:
        length, *rest = self.type_of(element).extents
        slot, is_known = element.slot, isinstance(element.slot, Const)
        start = position(slot) * length if is_known else f"{self.expr(slot)} * {length}"
        return f", offset={as_tuple([start, *[0] * len(rest)])}" if start else ""

    def load(self, element: Element) -> str:
        if (tile := self.type_of(element)).kind != "tile":
            return super().load(element)
        row = f"{element.array}[{0 if element.shared else THREAD}]"
        rest = f"shape={tile.extents}{self._offset(element)}{LOAD_KEYWORDS.get(element.form, '')}"
        if element.form == "indexed":
            return f"wp.tile_load_indexed({row}, {_rows(tile)}, {rest})"
        return f"wp.tile_load({row}, {rest})"

    def _past_edge(self, element: Element) -> str:
        extents, row = self.type_of(element).extents, 0 if element.shared else THREAD
        end = (position(element.slot) + 1) * extents[0]
        offset = (end - extents[0] + 1, *[0] * len(extents[1:]))
        return f"wp.tile_load({element.array}[{row}, :{end}], shape={extents}, offset={offset})"

    def let(self, let: Let) -> Iterator[str]:
        """What threads make must stay in registers for its gradient (wrong-result-37d38bd1)."""
        if let.form != "assigned" and not (self.program.gradient and is_per_thread(let.value)):
            yield from super().let(let)
            return
        yield f"{let.name} = {self.op(Call('zero', (), self.type_of(let.value)))}"
        yield f"wp.tile_assign({let.name}, {self.expr(let.value)})"

    def store(self, assign: Assign) -> Iterator[str]:
        place, value = assign.place, self.expr(assign.value)
        assert isinstance(place, Element)
        if (tile := self.type_of(place)).kind == "tile":
            function = "wp.tile_atomic_add" if assign.op else "wp.tile_store"
            if assign.form == "indexed":
                function, value = f"{function}_indexed", f"{_rows(tile)}, {value}"
            yield f"{function}({place.array}[{THREAD}], {value}{self._offset(place)})"
            return
        # Every thread computes the value, which may take the whole block, and one stores it.
        name = self.temporary("value")
        yield f"{name} = {value}\nif {LANE} == 0:"
        yield f"    {self.load(place)} {INFIX.get(assign.op or '', '')}= {name}"

    def assign(self, assign: Assign) -> Iterator[str]:
        place, whole = assign.place, self.type_of(root(assign.place))
        if not (whole.extents and (isinstance(place, Part) or assign.form == "axpy")):
            yield from super().assign(assign)
            return
        # These writes do not wait for the tile's readers (wrong-result-d5f5d8b9 and -aca74579).
        self.need(BARRIER)
        yield f"{(name := self.temporary('value'))} = {self.expr(assign.value)}"
        yield "barrier()"
        if isinstance(place, Part):
            yield f"{self.expr(place)} = {name}"
        else:
            factor = self.constant(Const(1 if assign.op == "add" else -1, whole.fields[0].dtype))
            yield f"wp.tile_axpy({factor}, {name}, {place})"

    def part(self, part: Part) -> str:
        if (tile := self.type_of(part.base)).kind != "tile":
            return super().part(part)
        base, index = self.expr(part.base), self.index(part.index)
        if tile.extents[1:] and isinstance(part.index, Const):
            index = "{}, {}".format(*divmod(position(part.index), tile.extents[1]))
        elif tile.extents[1:]:
            index = f"{index} // {tile.extents[1]}, {index} % {tile.extents[1]}"
        is_call = part.form == "extracted"
        return f"wp.tile_extract({base}, {index})" if is_call else f"{base}[{index}]"

    def expr(self, expr: Expr) -> str:
        """Warp reads `t[i][j]` as `t[i, j]`, which it takes only for vectors and matrices."""
        if isinstance(expr, Part) and isinstance(element := expr.base, Part):
            is_in_tile = self.type_of(element.base).kind == "tile"
            if is_in_tile and self.type_of(element).kind in ("quat", "transform"):
                expr = structs.replace(expr, base=structs.replace(element, form="extracted"))
        return super().expr(expr)

    def call(self, call: Apply) -> str:
        """A tile is passed as a view, since much fails on registers (internal-error-762e43cc)."""
        if call.form != "direct":
            types = map(self.type_of, call.args)
            pairs = zip(call.args, types, strict=True)
            args = tuple(Call("whole", (arg,), t) if t.extents else arg for arg, t in pairs)
            call = structs.replace(call, args=args)
        return super().call(call)

    def op(self, call: Call) -> str:
        if call.op == "each":
            return self._elements[call]
        if call.op == "map":
            return self._map(call)
        if call.op == "load-past-edge" and isinstance(call.args[0], Element):
            return self._past_edge(call.args[0])
        template = TILE_TEMPLATES.get(f"{call.op}/{call.form}") or TILE_TEMPLATES.get(call.op)
        if template is None or (call.op == "zero" and call.type.kind != "tile"):
            return super().op(call)
        element = call.type.fields[0] if call.type.extents else call.type
        fields: dict[str, object] = {"shape": call.type.extents}
        fields["origin"] = (0,) * len(call.type.extents)
        if "{T}" in template or "{larger}" in template:
            fields["T"] = self.type_name(element)
        if "{larger}" in template:
            fields["larger"] = self.define("larger", LARGER.format(fields["T"]))
        if "{last}" in template:
            fields["last"] = self.type_of(call.args[0]).extents[0] - 1
        if "{own}" in template:
            return template.format(own=self._own(call.args[0]))
        return template.format(*map(self.expr, call.args), **fields)

    def _own(self, tile: Expr) -> str:
        """The thread's own element. `untile` may lose its gradient (wrong-result-1456bbf6)."""
        if self.program.gradient:
            return f"wp.tile_extract({self.expr(tile)}, {LANE})"
        return f"wp.untile({self.expr(tile)})"

    def _map(self, call: Call) -> str:
        body = call.args[0]
        if call.form in ("operator", "reflected") and isinstance(body, Call):
            operands = [self._operand(arg, call) for arg in body.args]
            ordered = operands[::-1] if call.form == "reflected" else operands
            return f"({f' {OPERATORS[body.op]} '.join(ordered)})"
        function, args = (call.form != "function" and self._direct(body)) or self._outlined(body)
        arguments = ", ".join(self._operand(arg, call) for arg in args)
        if not is_per_thread(call):
            return f"wp.tile_map({function}, {arguments})"
        return f"wp.tile({function}({arguments}), preserve_type=True)"

    def _operand(self, arg: Expr, map_: Call) -> str:
        if not (isinstance(arg, Call) and is_each(arg)):
            return self.expr(arg)
        return self._own(arg.args[0]) if is_per_thread(map_) else self.expr(arg.args[0])

    def _direct(self, body: Expr) -> tuple[str, tuple[Expr, ...]] | None:
        """The built-in or helper that the body only calls, with its operands."""
        if not isinstance(body, Call | Apply) or body.form or not body.args:
            return None
        passed = (x for x in body.args if not is_each(x))
        if not is_each(body.args[0]) or not all(
            is_uniform(x) and is_mappable(self.type_of(x)) for x in passed
        ):
            return None
        if isinstance(body, Apply):
            return None if self._contexts[body.helper] else (body.helper, body.args)
        return (FUNCTIONS[body.op], body.args) if body.op in FUNCTIONS else None

    def _outlined(self, body: Expr) -> tuple[str, tuple[Expr, ...]]:
        """A new function of the elements and the names that the body reads."""
        elements = dict.fromkeys(filter(is_each, descendants(body)))
        self._elements = {each: f"x{at}" for at, each in enumerate(elements)}
        result = self.expr(body)
        names = list(dict.fromkeys(re.findall(rf"\b(?:{THREAD}|n0|s\d+)\b", result)))
        parameters = [f"{x}: {self.type_name(each.type)}" for each, x in self._elements.items()]
        parameters += (f"{name}: {self.type_name(self.type_of(name))}" for name in names)
        function = self.temporary("mapped")
        self.functions.append(
            f"@wp.func\ndef {function}({', '.join(parameters)}):\n    return {result}"
        )
        return function, (*elements, *names)
