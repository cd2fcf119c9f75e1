"""Writes the variables of a scalar program that live in memory or in a Python container."""

from collections.abc import Iterator

from fuzzer.backends.scalar.pythonic import PythonicEmitter
from strategies.scalar.nodes import THREAD, Let

# By the form of a `Let`: how the container is made of a value, and how that value is reached.
_CONTAINERS = {
    "list": ("[{0}]", "[0]"),
    "dict": ('{{"value": {0}, "unused": None}}', '["value"]'),
    "namespace": ("types.SimpleNamespace(value={0})", ".value"),
}
_ROW = f".values.get_tensor(cute.make_layout(THREADS))[{THREAD}]"
CELL_FORMS = [
    f"let/{form}"
    for form in (*_CONTAINERS, "register-tensor", "shared-struct", "shared-union", "shared-nested")
]


class CellWriter(PythonicEmitter):
    def let(self, let: Let) -> Iterator[str]:
        if f"let/{let.form}" not in CELL_FORMS:
            yield from super().let(let)
            return
        name, dtype = self.variable(let.name), self.type_name(self.type_of(let.value))
        value = self.expr(let.value)
        if let.form in _CONTAINERS:
            container, way = _CONTAINERS[let.form]
            self.cells[let.name] = name + way
            yield f"{name} = {container.format(value)}"
            return
        if let.form == "register-tensor":
            function = "make_rmem_tensor" if self.has("4.3") else "make_fragment"
            yield f"{name} = cute.{function}(1, {dtype})"
            self.cells[let.name] = f"{name}[0]"
        else:
            if not any(".values." in cell for cell in self.cells.values()):
                yield f"memory = cutlass.{'memory' if self.has('4.9') else 'utils'}.SmemAllocator()"
            storage, way = self._storage(let, f"cute.struct.MemRange[{dtype}, THREADS]")
            yield f"{name} = memory.allocate({storage})"
            self.cells[let.name] = name + way
        yield f"{self.cells[let.name]} = {value}"

    def _storage(self, let: Let, values: str) -> tuple[str, str]:
        """A type in shared memory that has a value for each thread, and the way to this one's."""
        if let.form == "shared-struct":
            return self._define("struct", values=values), _ROW
        others = {"flag": "cutlass.Int8", "wide": "cute.struct.Align[cutlass.Int64, 16]"}
        if let.form == "shared-union":
            inner = self._define("struct", **others)
            return self._define("union", **others, inner=inner, values=values), _ROW
        inner = self._define("struct", **others, values=values)
        outer = self._define(
            "struct", flag="cutlass.Int16", inner=f"cute.struct.Align[{inner}, 32]"
        )
        return outer, f".inner.values.data_ptr()[{THREAD}]"

    def _define(self, kind: str, **fields: str) -> str:
        """`cute.struct` refuses annotations that are text, as postponed ones are."""
        lines = [f"{name}: {type_}" for name, type_ in fields.items()]
        if self.wants("postponed-annotations"):
            pairs = ", ".join(f'"{name}": {type_}' for name, type_ in fields.items())
            lines = [f"__annotations__ = {{{pairs}}}"]
        return self.define("Shared", "\n    ".join([f"@cute.{kind}\nclass {{name}}:", *lines]))
