import ast
import math
import sys

import numpy as np
import pytest

from fuzzer.backends.numpy_emitter import NumPyEmitter, emit_reference
from fuzzer.backends.platform import Mode
from fuzzer.backends.registry import BACKENDS
from fuzzer.reports.repro import Repro
from fuzzer.verdicts import Kind, Verdict
from oracles.checks import first_mismatch
from oracles.data import GUARD
from oracles.tile.reference import expect

DSL_MODULES = {"cutile": "cuda", "warp": "warp", "cute": "cutlass", "triton": "triton"}


@pytest.mark.parametrize("name", BACKENDS)
def test_a_repro_holds_the_kernel_that_ran_and_needs_only_its_dsl(drawn, tiles, name):
    family = tiles(name)
    for program in drawn(name, 15):
        repro = Repro(family, program, Verdict(Kind.WRONG_RESULT)).text()
        kernels = [s for s in family.emit(program).statements if "def kernel" in s]
        assert kernels and all(kernel in repro for kernel in kernels)
        imported = {
            (node.module if isinstance(node, ast.ImportFrom) else node.names[0].name).split(".")[0]
            for node in ast.walk(ast.parse(repro))
            if isinstance(node, ast.Import | ast.ImportFrom)
        }
        assert imported - sys.stdlib_module_names - {"cupy"} == {DSL_MODULES[name], "numpy"}


@pytest.mark.parametrize("name", BACKENDS)
def test_drawn_programs_are_spelled_as_python(drawn, tiles, name):
    for program in drawn(name, 30):
        assert ast.parse(tiles(name, Mode.COMPILE).emit(program).text).body


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("name", BACKENDS)
def test_the_reference_in_a_repro_agrees_with_the_interpreter(drawn, name):
    for program in drawn(name, 30):
        scope = {"np": np, "math": math}
        exec(NumPyEmitter(program).constants(BLOCKS=program.blocks), scope)
        exec(emit_reference(program), scope)
        for launch, expectation in zip(program.launches, expect(program), strict=True):
            memory = {name: values.copy() for name, values in expectation.before.items()}
            scope["reference"](*(x[GUARD:-GUARD] for x in memory.values()), *launch.scalars)
            assert first_mismatch(expectation.checks, memory) is None


def test_cute_kernels_use_threads_shared_memory_and_tensor_cores(drawn, tiles):
    text = "".join(tiles("cute").emit(p).text for p in drawn("cute", 30))
    for spelling in ("thread_idx", "SmemAllocator", "sync_threads", "MmaF16BF16Op"):
        assert spelling in text
