"""The emitter for a DSL that runs much of Python as it compiles."""

from collections.abc import Iterator

from fuzzer.backends.python_text import as_tuple
from fuzzer.backends.scalar.records import RecordEmitter
from fuzzer.backends.scalar.statements import indented
from strategies.scalar.nodes import Apply, Helper, If, Let

# What such a DSL takes beyond `emitter.COMMON`.
PYTHONIC = (
    *("tuple-assignment", "carried-tuple", "choose-tuple", "tuple-parameter", "tuple-in-tuple"),
    *("tuple-in-struct", "make/keywords", "part/property", "part/method", "part/item"),
    *("let/comprehension", "let/filtered", "let/annotated", "let/managed", "if/managed"),
    *("for/sequence", "for/enumerated", "const/numpy", "const/member", "const/parameter"),
    *("helper/nested", "helper/lambda", "helper/variadic", "helper/method", "helper/annotated"),
    *("helper/kwargs", "helper/keyword-only", "helper/positional-only", "helper/bound"),
    *("const/field", "call/starred", "bitwise-bool"),
)
_PROVIDED = """
@contextlib.contextmanager
def provided(value):
    yield value
"""
_METHOD_NAMES = {"method": "__call__", "bound": "run"}  # by the form of a helper


class PythonicEmitter(RecordEmitter):
    def let(self, let: Let) -> Iterator[str]:
        name = self.variable(let.name)
        if let.form == "managed":
            self.need(_PROVIDED)
            yield f"{(given := self.temporary('given'))} = {self.expr(let.value)}"
            yield f"with provided({given}) as {name}:\n    pass"
            return
        yield from super().let(let)
        # A constant would lose its dtype if cuTile ran through the tuple itself.
        count = len(self.type_of(let.value).fields)
        if let.form == "comprehension":
            yield f"{name} = tuple({name}[at] for at in {self.unrolled.format(f'range({count})')})"
        if let.form == "filtered":
            indices = self.unrolled.format(f"range(-1, {count + 1})")
            yield f"{name} = tuple({name}[at] for at in {indices} if at >= 0 if at != {count})"

    def branch(self, branch: If) -> Iterator[str]:
        if branch.form == "managed":
            self.need(_PROVIDED)
            yield from ["with provided(None):", *indented(super().branch(branch))]
        else:
            yield from super().branch(branch)

    def callee(self, call: Apply) -> str:
        return call.helper + ".run" * (self.program.helper(call.helper).form == "bound")

    def helper_lines(self, helper: Helper, parameters: str) -> list[str]:
        names = [self.variable(parameter.name) for parameter in helper.parameters]
        if helper.form == "variadic":
            self.prologue.append(f"{as_tuple(names)} = values")
        if helper.form == "kwargs":
            ways = (
                'values["{0}"]',
                'values.get("{0}")',
                'values["{0}"] if "{0}" in values else None',
            )
            self.prologue += (
                f"{x} = {ways[at % len(ways)].format(x)}" for at, x in enumerate(names)
            )
        if helper.form not in _METHOD_NAMES:
            return super().helper_lines(helper, parameters)
        lines = super().helper_lines(helper, f"this, {parameters}")
        lines = [
            x.replace(f"def {helper.name}(", f"def {_METHOD_NAMES[helper.form]}(") for x in lines
        ]
        name = helper.name.title()
        head = ["@dataclasses.dataclass(frozen=True)", f"class {name}:"]
        return [*head, *indented(lines), f"{helper.name} = {name}()"]
