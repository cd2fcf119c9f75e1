"""The host code of a CuTe DSL repro: tensors from DLPack, where a worker passes raw pointers."""

import ast
import math
from functools import cached_property

from fuzzer.backends.harness import CODECS, Harness
from fuzzer.backends.source import defined_name, substituted, unparse
from strategies.dtypes import DTYPES
from strategies.interface import ArraySpec


class CuteHarness(Harness):
    """It sets no `fresh_cache`, since `cute.compile` never reads one."""

    imports = frozenset({"from cutlass.cute.runtime import from_dlpack"})
    builds_kernels_apart = True

    def definitions(self) -> list[str]:
        return [self._host(s) if defined_name(s) == "host" else s for s in super().definitions()]

    def launch(self) -> list[str]:
        if not self._calls:
            return super().launch()
        compilation, arguments = self._calls[0], list(self._calls[1])
        promise = ", assumed_align=16" * ("assumed_align=16" in self.source.body)
        for at, array in enumerate(self.interface.arrays):
            if array.name in self._tensors:
                arguments[at] = f"from_dlpack({array.name}{promise})"
        options = "".join(f", {unparse(keyword)}" for keyword in compilation.keywords)
        return [
            f"args = [{', '.join(arguments)}]",
            f"compiled = {unparse(compilation.func)}(host, *args{options})",
            "compiled(*args)",
        ]

    @cached_property
    def _calls(self) -> tuple[ast.Call, list[str]] | None:
        """The call in `build`, and what `launch` passes. Repeats use those, and so compile once."""
        build, launch = map(self.source.function, ("build", "launch"))
        match build, launch:
            case (
                ast.FunctionDef(body=[ast.Return(ast.Call() as compilation)]),
                ast.FunctionDef(args=own, body=[ast.Expr(ast.Call(ast.Call(), passed))]),
            ) if self.interface.arrays and not self.is_repeated:
                names = dict(zip((a.arg for a in own.args), self.parameters, strict=True))
                return compilation, [unparse(substituted(x, names)) for x in passed]
        return None

    @cached_property
    def _tensors(self) -> dict[str, str]:
        """By array, the line of `host` that makes of its pointer just what DLPack would give.

        A tensor of unsigned integers differs: only one from DLPack knows that they are.
        """
        lines = set(self.source.body.splitlines() if self._calls else ())
        return {
            array.name: line
            for array in self.interface.arrays
            if array.dtype not in (*CODECS, "bool") and not DTYPES[array.dtype].is_unsigned
            for line in lines.intersection(_dense(array))
        }

    def _host(self, text: str) -> str:
        for name, line in self._tensors.items():
            text = text.replace(f"\n{line}", "")
            text = text.replace(f"{name}: cute.Pointer", f"{name}: cute.Tensor")
        return text


def _dense(array: ArraySpec) -> list[str]:
    """The ways in which a `host` gives an array its row-major layout."""
    name, shape = array.name, array.shape
    strides = tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    layouts = [f"{shape}, stride={strides}"] if shape[1:] else [f"{shape}", f"{shape[0]}"]
    return [f"    {name} = cute.make_tensor({name}, cute.make_layout({x}))" for x in layouts]
