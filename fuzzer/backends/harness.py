"""The host code of a repro or an exported test: its arrays, and a build or launch of its kernel."""

import ast
from dataclasses import dataclass
from typing import ClassVar

from fuzzer.backends.platform import Platform
from fuzzer.backends.source import Source, block, unparse
from strategies.dtypes import DTYPES
from strategies.interface import ArraySpec, Interface

# For the dtypes that NumPy lacks, the rest of a call of a repro's `to_` or `from_` function.
CODECS = {"bf16": "bfloat16({})", "e4m3": "float8({}, 3)", "e5m2": "float8({}, 2)"}


@dataclass(frozen=True)
class Harness:
    """Calls the source's own `launch` on NumPy or CuPy arrays, which serves any backend.

    A backend's subclass writes what the DSL's users would, wherever that means the same.
    """

    # A statement that keeps a build from before a fix from being reused. One that sets
    # `os.environ` runs before the DSL is imported.
    fresh_cache: ClassVar[str] = ""
    version: ClassVar[str] = ""  # the code of the DSL's version; by default its distribution's
    imports: ClassVar[frozenset[str]] = frozenset()  # a repro keeps those that it uses
    builds_kernels_apart: ClassVar[bool] = False  # so that one may fail beside one that passes
    test_command: ClassVar[str] = '"-m", "pytest", __file__'  # Python's arguments, as code

    source: Source
    platform: Platform
    interface: Interface
    is_repeated: bool = False  # whether the launch runs many times

    @property
    def parameters(self) -> list[str]:
        """What a script calls the arguments of `launch`, which may have its own names for them."""
        return [*(array.name for array in self.interface.arrays), *self.interface.params]

    def definitions(self) -> list[str]:
        """The module's statements. A repro leaves out the functions that it does not call."""
        return self.source.statements

    def build(self) -> list[str]:
        """Statements that compile the kernel and launch nothing. There may be no way to."""
        function = self.source.function("build")
        return [unparse(s).removeprefix("return ") for s in function.body] if function else []

    def launch(self) -> list[str]:
        """Statements that launch the kernel. Each array and scalar is a variable of its name."""
        names = ", ".join(self.parameters)
        match self.source.function("launch"):
            case ast.FunctionDef(args=args, body=[ast.Expr(call)]) if unparse(args) == names:
                return [unparse(call)]
        return [f"launch({names})"]

    def variable(self, array: ArraySpec) -> str:
        return array.name

    def array(self, array: ArraySpec, values: str) -> str:
        """The code of a new array, given that of a nested list or a NumPy array."""
        if array.dtype in CODECS:
            values = f"np.array({values})" if values.startswith("[") else values
            return f"{self._library}.array(to_{CODECS[array.dtype].format(values)})"
        return f"{self._library}.array({values}, np.{DTYPES[array.dtype].numpy_name})"

    def full(self, array: ArraySpec, value: str) -> str:
        if array.dtype in CODECS:
            return self.array(array, f"np.full({array.shape}, {value})")
        return f"{self._library}.full({array.shape}, {value}, np.{DTYPES[array.dtype].numpy_name})"

    def read(self, array: ArraySpec) -> str:
        """The code of the array's values, as a NumPy array of its shape."""
        code = array.name + ".get()" * self.platform.mode.on_gpu
        return f"from_{CODECS[array.dtype].format(code)}" if array.dtype in CODECS else code

    def retuned(self, kernel: str, other: str) -> str | None:
        """Code that turns `kernel` into the other, if their definitions differ only in hints."""
        return None

    def test_module(self, name: str, definitions: list[str], body: list[str]) -> list[str]:
        """The statements of a file with one test, as the upstream writes them: here for pytest."""
        return [*definitions, block(f"def {name}()", body)]

    @property
    def _library(self) -> str:
        return "cp" if self.platform.mode.on_gpu else "np"
