"""The host code of a Warp repro: Warp's own arrays, where a worker wraps NumPy's or CuPy's."""

import ast
import re
from functools import cached_property

from fuzzer.backends.harness import CODECS, Harness
from fuzzer.backends.platform import Mode
from fuzzer.backends.source import defined_name, statements, unparse
from fuzzer.backends.warp.regression import unittest_module
from strategies.interface import ArraySpec

# `wrap(array, element)`, or with a third argument that holds the name of the array's gradient.
_WRAP = re.compile(
    r"wrap\((?P<array>\w+), (?P<element>[\w.]+)"
    r"(?:, (?:(?P<bare>\w+)|(?:wp\.clone\()?wrap\((?P<wrapped>\w+), [\w.]+\)\)??))?\)(?=[,\]\n])"
)
_SCALAR = re.compile(r"wp\.(?:u?int\d+|b?float\d+|bool)")
_CLEARS = "{}[...] = 0"


class WarpHarness(Harness):
    # A module's hash does not cover Warp's headers. With `cache_kernels` off it is built again,
    # but the old binary is the one that is loaded.
    fresh_cache = "wp.config.kernel_cache_dir = tempfile.mkdtemp()"
    version = "wp.__version__"
    imports = frozenset(
        {
            "import unittest",
            "from warp.tests.unittest_utils import add_function_test, get_cuda_test_devices",
        }
    )
    test_command = "__file__"

    def build(self) -> list[str]:
        if self.platform.mode is Mode.COMPILE:
            return super().build()
        threads = re.search(r"block_dim=\w+", self._launcher)
        options = [f'device="{self._device}"', *([threads[0]] if threads else [])]
        loads = f"wp.load_module(kernel.module, {', '.join(options)})"
        return [loads] if self.source.function("kernel") else []

    def launch(self) -> list[str]:
        if not self._is_plain:
            return super().launch()
        idle = {
            text.format(a.name) for a in self.interface.arrays for text in (_CLEARS, "{0} = {0}")
        }
        lines = [line for line in statements(self._unwrapped) if line not in idle]
        if lines[0].startswith("inputs = ") and "inputs[" not in self._unwrapped:
            inputs = lines.pop(0).replace(" = ", "=")
            lines = [line.replace("inputs=inputs", inputs) for line in lines]
        # Reading an array back waits for the device.
        return [line for line in lines if line != "wp.synchronize()"]

    def variable(self, array: ArraySpec) -> str:
        return self._arrays[array.name][0] if self._is_plain else array.name

    def array(self, array: ArraySpec, values: str) -> str:
        if not self._is_plain:
            return super().array(array, values)
        shape = f", shape={array.shape[:2]}" * self._is_flattened(array)
        return f"wp.array({values}{shape}, {self._keywords(array)})"

    def full(self, array: ArraySpec, value: str) -> str:
        if not self._is_plain:
            return super().full(array, value)
        is_scalar = _SCALAR.fullmatch(self._arrays[array.name][1])
        shape = array.shape if is_scalar else array.shape[:2]
        if _CLEARS.format(array.name) in self._launcher.splitlines():
            return f"wp.zeros({shape}, {self._keywords(array)})"
        return f"wp.full({shape}, {value}, {self._keywords(array)})"

    def read(self, array: ArraySpec) -> str:
        if not self._is_plain:
            return super().read(array)
        reshape = f".reshape({array.shape})" * self._is_flattened(array)
        return f"{self.variable(array)}.numpy(){reshape}"

    def test_module(self, name: str, definitions: list[str], body: list[str]) -> list[str]:
        return unittest_module(name, self.platform.mode, definitions, body)

    @property
    def _device(self) -> str:
        return "cuda" if self.platform.mode.on_gpu else "cpu"

    def _keywords(self, array: ArraySpec) -> str:
        return f'dtype={self._arrays[array.name][1]}, device="{self._device}"'

    def _is_flattened(self, array: ArraySpec) -> bool:
        """Whether each element, such as a matrix, may have more axes than the buffer gives it."""
        element = self._arrays[array.name][1]
        return not (_SCALAR.fullmatch(element) or element.startswith(("wp.vec", "wp.quat")))

    @cached_property
    def _launcher(self) -> str:
        function = self.source.function("launch") or ast.Module([], [])
        return "".join(f"{unparse(statement)}\n" for statement in function.body)

    @cached_property
    def _unwrapped(self) -> str:
        return _WRAP.sub(r"\g<array>", self._launcher)

    @cached_property
    def _arrays(self) -> dict[str, tuple[str, str]]:
        """By buffer, the variable that stands for it and the type of its elements."""
        arrays = {}
        for match in _WRAP.finditer(self._launcher):
            arrays[match["array"]] = match["array"], match["element"]
            if gradient := match["bare"] or match["wrapped"]:
                arrays[gradient] = f"{match['array']}.grad", match["element"]
        return arrays

    @cached_property
    def _is_plain(self) -> bool:
        """Whether every buffer is wrapped whole, holds no structs and is used in no other way."""
        classes = set(map(defined_name, self.source.statements))
        return not re.search(r"\bwrap\(|\.copy\(", self._unwrapped) and all(
            array.name in self._arrays
            and self._arrays[array.name][1] not in classes
            and array.dtype not in CODECS
            for array in self.interface.arrays
        )
