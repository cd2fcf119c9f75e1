import ast
import sys

import numpy as np
import pytest

from fuzzer.backends.backend import Mode
from fuzzer.backends.registry import BACKENDS
from fuzzer.findings.numpy_emitter import emit_reference
from fuzzer.findings.repro import write_repro
from fuzzer.verdicts import Kind
from oracles.compare import compare
from oracles.data import GUARD
from oracles.reference import expect

DSL_MODULES = {"cutile": "cuda", "warp": "warp", "cute": "cutlass"}


@pytest.mark.parametrize("name", BACKENDS)
def test_a_repro_holds_the_kernel_that_ran_and_needs_only_its_dsl(drawn, name):
    backend = BACKENDS[name]
    for program in drawn(name, 40):
        repro = write_repro(backend, Mode.GPU, None, program, Kind.WRONG_RESULT)
        assert backend.emit(program, Mode.GPU, None).body.strip() in repro
        imported = {
            (node.module if isinstance(node, ast.ImportFrom) else node.names[0].name).split(".")[0]
            for node in ast.walk(ast.parse(repro))
            if isinstance(node, ast.Import | ast.ImportFrom)
        }
        assert imported - sys.stdlib_module_names == {DSL_MODULES[name], "numpy", "cupy"}


@pytest.mark.parametrize("name", BACKENDS)
def test_every_op_has_a_spelling(drawn, name):
    """These programs reach every op: see `test_every_op_dtype_and_depth_is_reached`."""
    for program in drawn(name, 200):
        assert ast.parse(BACKENDS[name].emit(program, Mode.COMPILE, "sm_90").text).body


@pytest.mark.parametrize("name", ["cutile", "warp"])
def test_the_reference_in_a_repro_agrees_with_the_interpreter(drawn, name):
    for program in drawn(name, 100):
        scope = {"np": np, "BLOCKS": program.blocks, **dict(program.dims)}
        exec(emit_reference(program), scope)
        for launch, expectation in zip(program.launches, expect(program), strict=True):
            memory = {name: values.copy() for name, values in expectation.before.items()}
            scope["reference"](*(x[GUARD:-GUARD] for x in memory.values()), *launch.scalars)
            assert compare(expectation, memory) is None


def test_cute_kernels_use_threads_shared_memory_and_tensor_cores(drawn):
    text = "".join(BACKENDS["cute"].emit(p, Mode.GPU, None).text for p in drawn("cute", 200))
    for spelling in ("thread_idx", "SmemAllocator", "sync_threads", "MmaF16BF16Op", "MmaTF32Op"):
        assert spelling in text
