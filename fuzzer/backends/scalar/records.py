"""The emitter for a DSL whose structs are Python's own immutable records."""

from collections.abc import Iterator

from fuzzer.backends.scalar.emitter import ScalarEmitter
from fuzzer.backends.scalar.statements import indented
from strategies.scalar.nodes import Assign, Expr, Helper, Part, position
from strategies.scalar.sites import sites
from strategies.scalar.types import Type

# What such a DSL takes beyond `emitter.COMMON`, since it runs much of Python as it compiles.
PYTHONIC = (
    *("tuple-assignment", "carried-tuple", "choose-tuple", "tuple-parameter", "tuple-in-tuple"),
    *("tuple-in-struct", "make/keywords", "let/comprehension", "let/annotated"),
    *("part/property", "for/sequence", "print/formatted", "const/numpy"),
    *("const/parameter", "call/starred"),
    *("helper/nested", "helper/lambda", "helper/variadic", "helper/method", "helper/annotated"),
)
TUPLE_OPS = {
    "tuple-eq": "({0} == {1})",
    "in": "({0} in {1})",
    "tail": "{0}[1:]",
}


class RecordEmitter(ScalarEmitter):
    """A struct is a frozen dataclass, or by an option a named tuple."""

    def type_name(self, type_: Type) -> str:
        if type_.is_scalar:
            return self.dtypes[type_.dtype]
        if type_.kind == "tuple":
            return "tuple"
        fields = [f"{self.field(at)}: {self.type_name(f)}" for at, f in enumerate(type_.fields)]
        fields += self._methods(type_)
        head = "@dataclasses.dataclass(frozen=True)\nclass {name}:"
        head = "class {name}(typing.NamedTuple):" if self.wants("named-tuples") else head
        return self.define("Struct", "\n".join([head, *indented(fields)]), type_)

    def _methods(self, struct: Type) -> Iterator[str]:
        """The properties and operators that the program uses."""
        names = [self.field(at) for at in range(len(struct.fields))]
        used = [site.features for site in sites(self.program) if struct in site.operands]
        if any("part/property" in features for features in used):
            yield from (
                f"@property\ndef the_{name}(this):\n    return this.{name}" for name in names
            )
        if any("struct-add" in features for features in used):
            sums = ", ".join(f"this.{name} + other.{name}" for name in names)
            yield f"def __add__(this, other):\n    return {{name}}({sums})"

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
            value = self._with_field(self.expr(place.base), position(place.index), value)
            place = place.base
        yield f"{self.expr(place)} = {value}"

    def _with_field(self, base: str, at: int, value: str) -> str:
        change = f"{self.field(at)}={value}"
        return (
            f"{base}._replace({change})"
            if self.wants("named-tuples")
            else f"dataclasses.replace({base}, {change})"
        )

    def helper_lines(self, helper: Helper, parameters: str) -> list[str]:
        if helper.form != "method":
            return super().helper_lines(helper, parameters)
        lines = super().helper_lines(helper, f"this, {parameters}")
        lines = [line.replace(f"def {helper.name}(", "def __call__(") for line in lines]
        name = helper.name.title()
        head = ["@dataclasses.dataclass(frozen=True)", f"class {name}:"]
        return [*head, *indented(lines), f"{helper.name} = {name}()"]
