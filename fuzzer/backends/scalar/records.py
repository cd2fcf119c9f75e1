"""The emitter for a DSL whose structs are Python's own immutable records."""

from collections.abc import Iterator

from fuzzer.backends.python_text import as_tuple
from fuzzer.backends.scalar.emitter import ScalarEmitter
from fuzzer.backends.scalar.statements import indented
from strategies.scalar.nodes import Assign, Expr, Part, position
from strategies.scalar.sites import sites
from strategies.scalar.types import Type

RECORD_OPS = {
    **dict.fromkeys(("tuple-eq", "struct-eq"), "({0} == {1})"),
    **dict.fromkeys(("tuple-ne", "struct-ne"), "({0} != {1})"),
    "in": "({0} in {1})",
    "not-in": "({0} not in {1})",
    "tail": "{0}[1:]",
    "count": "{D}(len({0}))",
    "concatenate": "({0} + {1})",
    "struct-scale": "({0} * {1})",
}
# By the feature that needs it, a method of a struct. `{fields}` is their tuple.
_METHODS = {
    "part/item": "def __getitem__(this, at):\n    return {fields}[at]",
    "count": "def __len__(this):\n    return len({fields})",
    "struct-add": "def __add__(this, other):\n    return {{name}}({sums})",
    "struct-scale": "def __mul__(this, other):\n    return {{name}}({products})",
    "struct-scale/reflected": "def __rmul__(this, other):\n    return this * other",
    "print/own-text": 'def __repr__(this):\n    return "record " + str({fields})',
}
_TUPLES_OWN = ("part/item", "count")  # a named tuple has these methods


class RecordEmitter(ScalarEmitter):
    """A struct is a frozen dataclass, or by an option a named tuple."""

    def type_name(self, type_: Type) -> str:
        if type_.is_scalar:
            return self.dtypes[type_.dtype]
        if type_.kind == "tuple":
            return "tuple"
        fields = [f"{self.field(at)}: {self.type_name(f)}" for at, f in enumerate(type_.fields)]
        used = self._uses(type_)
        fields += self.methods(type_, used)
        order = ", order=True" * ("struct-lt" in used)
        head = f"@dataclasses.dataclass(frozen=True{order})\nclass {{name}}:"
        head = "class {name}(typing.NamedTuple):" if self.wants("named-tuples") else head
        return self.define("Struct", "\n".join([head, *indented(fields)]), type_)

    def _uses(self, struct: Type) -> set[str]:
        """The features of all that takes the struct as an operand, or prints it."""
        own = (
            s
            for s in sites(self.program)
            if struct in (*s.operands, s.construct == "print" and s.type)
        )
        return {feature for site in own for feature in site.features}

    def methods(self, struct: Type, used: set[str]) -> Iterator[str]:
        """Those that the program uses."""
        names = [self.field(at) for at in range(len(struct.fields))]
        for name in names:
            yield from [f"@property\ndef the_{name}(this):\n    return this.{name}"] * (
                "part/property" in used
            )
            yield from [f"def get_{name}(this):\n    return this.{name}"] * ("part/method" in used)
        texts = {
            "fields": as_tuple(f"this.{name}" for name in names),
            "sums": ", ".join(f"this.{name} + other.{name}" for name in names),
            "products": ", ".join(f"this.{name} * other" for name in names),
        }
        used = used.difference(_TUPLES_OWN if self.wants("named-tuples") else ())
        yield from (text.format(**texts) for name, text in _METHODS.items() if name in used)

    def assign(self, assign: Assign) -> Iterator[str]:
        """An assignment to a field gives the name a changed copy of its struct."""
        if not isinstance(assign.place, Part):
            yield from super().assign(assign)
            return
        place: Expr = assign.place
        value = self.expr(assign.value)
        if assign.op:
            value = self.templates[assign.op].format(self.expr(place), value)
        while isinstance(place, Part):
            struct, base = self.type_of(place.base), self.expr(place.base)
            value = self.with_field(struct, base, position(place.index), value)
            place = place.base
        yield f"{self.expr(place)} = {value}"

    def with_field(self, struct: Type, base: str, at: int, value: str) -> str:
        change = f"{self.field(at)}={value}"
        return (
            f"{base}._replace({change})"
            if self.wants("named-tuples")
            else f"dataclasses.replace({base}, {change})"
        )
