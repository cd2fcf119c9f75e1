"""The context managers under which a user's CuTe DSL kernel is launched. A worker runs this."""

import contextlib
import ctypes
import types
from collections.abc import Iterator
from typing import Any
from unittest import mock

from cutlass import cute, cutlass_dsl
from cutlass.base_dsl import compiler, jit_executor


def on_gpu() -> Any:
    return contextlib.nullcontext()


def on_cpu() -> Any:
    """The host runs a @cute.jit function as it is, but no kernel."""

    def refuse(*_: Any, **__: Any) -> None:
        raise NotImplementedError("a @cute.kernel needs a GPU")

    return mock.patch.object(cutlass_dsl.KernelLauncher, "launch", refuse)


def as_on_gpu(array: Any) -> Any:
    """The array's DLPack tensor, saying that it lies on a GPU. That makes its memory global."""
    capsule = array.__dlpack__()
    signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
    ctypes.c_int32.from_address(address + 8).value = 2
    return types.SimpleNamespace(__dlpack__=lambda **_: capsule)


@contextlib.contextmanager
def compile_only(arch: str) -> Iterator[Any]:
    """Makes each call of a @cute.jit function compile for an architecture and run nothing."""
    arch += "a" * (int(arch.removeprefix("sm_")) >= 90)
    tensor, describe = cute.runtime._Tensor, cute.runtime._Tensor.__init__
    with contextlib.ExitStack() as stack:
        patches = [
            (cutlass_dsl.CuTeDSL._get_dsl().envar, "arch", arch),
            (tensor, "__init__", lambda self, x, *a, **k: describe(self, as_on_gpu(x), *a, **k)),
        ]
        kinds, launches = [jit_executor.JitCompiledFunction], mock.Mock()
        for kind in kinds:
            kinds += kind.__subclasses__()
            patches += [(kind, name, launches) for name in ("__call__", "run_compiled_program")]
        for patch in patches:
            stack.enter_context(mock.patch.object(*patch))
        yield launches


def opt_level(level: int) -> Any:
    """Compiles at this level, whether through cute.compile or a plain call."""
    apply = compiler.CompileOptions.apply_envar_settings

    def changed(self: Any, *arguments: Any) -> None:
        apply(self, *arguments)
        self.options[compiler.OptLevel] = compiler.OptLevel(level)

    return mock.patch.object(compiler.CompileOptions, "apply_envar_settings", changed)
