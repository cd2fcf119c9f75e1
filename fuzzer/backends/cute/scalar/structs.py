"""Writes the structs of a scalar program in the kinds of class that CuTe DSL can carry."""

from collections.abc import Iterator

from msgspec.structs import replace

from fuzzer.backends.cute.scalar.cells import CellWriter
from fuzzer.backends.python_text import as_tuple
from fuzzer.backends.scalar.statements import indented
from strategies.scalar.nodes import Call
from strategies.scalar.ops import records
from strategies.scalar.types import BOOL, Type

OPTIONS = ("named-tuples", "own-protocol", "constexpr-field", "native-structs")
_PROTOCOL = """
def __extract_mlir_values__(this):
    return cutlass.extract_mlir_values({0})

def __new_from_mlir_values__(this, values):
    return {{name}}(*cutlass.new_from_mlir_values({0}, values))
"""
_REPLACE = """
def _replace(this, **changes):
    return {{name}}(**dict({0}) | changes)
"""
_NEEDS_METHODS = frozenset({*records.OPS, "part/item", "part/method", "part/property"})


class StructWriter(CellWriter):
    """With `native-structs`, a struct that cannot be a native one is a named tuple."""

    def wants(self, option: str) -> bool:
        is_implied = option == "named-tuples" and super().wants("native-structs")
        return is_implied or super().wants(option)

    def _is_native(self, type_: Type) -> bool:
        if not (self.wants("native-structs") and type_.kind == "struct"):
            return False
        has_numbers = all(field.is_scalar and field != BOOL for field in type_.fields)
        return has_numbers and _NEEDS_METHODS.isdisjoint(self._uses(type_))

    def type_name(self, type_: Type) -> str:
        """A native struct is mutable, so it is only ever changed as a copy."""
        if not self._is_native(type_):
            return super().type_name(type_)
        fields = {self.field(at): self.type_name(field) for at, field in enumerate(type_.fields)}
        lines = [f"{name}: {text}" for name, text in fields.items()]
        lines.append(_REPLACE.format(", ".join(f"{name}=this.{name}" for name in fields)))
        text = "\n".join(["@cute.native_struct\nclass {name}:", *indented(lines)])
        return self.define("Struct", text, type_)

    def make(self, call: Call) -> str:
        return super().make(replace(call, form="keywords") if self._is_native(call.type) else call)

    def methods(self, struct: Type, used: set[str]) -> Iterator[str]:
        yield from ["tag: cutlass.Constexpr[int] = 3"] * self.wants("constexpr-field")
        yield from super().methods(struct, used)
        if self.wants("own-protocol"):
            names = (self.field(at) for at in range(len(struct.fields)))
            yield _PROTOCOL.format(as_tuple(f"this.{name}" for name in names))
