import compileall
import functools
import os
import subprocess
import sys
from pathlib import Path

import pytest
from packaging.version import Version

from fuzzer.backends.platform import Mode, Platform
from fuzzer.backends.registry import families
from fuzzer.search.scope import Scope
from strategies.interface import Launch
from strategies.tile.ir.nodes import Array, Program

ROOT = Path(__file__).parent.parent


def pytest_sessionstart():
    """The tests start hundreds of processes, and Python may have been told to keep no bytecode."""
    for package in ("fuzzer", "oracles", "strategies"):
        compileall.compile_dir(ROOT / package, quiet=2)


@pytest.fixture(scope="session")
def tiles():
    """`tiles(backend)`: the family of tile programs, on a Hopper GPU and the newest release."""
    return lambda backend, mode=Mode.GPU: families(Platform(backend, mode, "sm_90", Version("99")))[
        0
    ]


@pytest.fixture(scope="session")
def draw(tiles):
    """`draw(backend, index)`: one tile program of seed 0, with what Hypothesis drew it from."""
    only_tiles = Scope((("tile",),))
    return functools.cache(lambda backend, at: only_tiles.draw(tiles(backend).platform, 0, at))


@pytest.fixture(scope="session")
def drawn(draw):
    """`drawn(backend, count)`: the first of those programs."""
    return lambda backend, count: [draw(backend, index).case for index in range(count)]


@pytest.fixture
def program():
    """`program(*body)`: one block, with square tiles in the arrays a0 and out0 and n0 = 2."""

    def build(*body, dtype="f32", size=2, peak=3, trim=(0, 0), blocks=1, threads=4):
        return Program(
            dims=(("TM", size),),
            blocks=blocks,
            threads=threads,
            inputs=(Array("a0", dtype, ("TM", "TM"), (1, 1), trim, peak),),
            outputs=(Array("out0", dtype, ("TM", "TM"), (1, 1), (0, 0)),),
            params=("n0",),
            launches=(Launch(0, (2,)),),
            body=body,
        )

    return build


@pytest.fixture(scope="session")
def cli(tmp_path_factory):
    """Runs `python -m fuzzer` as a user would, outside the checkout and with no GPU in sight."""
    folder = tmp_path_factory.mktemp("home")
    environment = {
        **os.environ,
        "PYTHONPATH": str(ROOT),
        "CUDA_VISIBLE_DEVICES": "",
        "XDG_CACHE_HOME": str(folder / "cache"),
    }

    def start(*arguments, **variables):
        return subprocess.Popen(
            [sys.executable, "-m", "fuzzer", *map(str, arguments)],
            cwd=folder,
            env=environment | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def run(*arguments, **variables):
        process = start(*arguments, **variables)
        output = process.communicate()[0]
        assert "Traceback" not in output or arguments[0] == "show", output
        return process.returncode, output

    run.start = start
    return run


@pytest.fixture(scope="session")
def patched_toolchain(tmp_path_factory):
    """An interpreter with the real compilers that runs `code` first, to plant a fault in them."""

    def build(code):
        folder = tmp_path_factory.mktemp("toolchain")
        (folder / "sitecustomize.py").write_text(code)
        python = folder / "python"
        python.write_text(f'#!/bin/sh\nPYTHONPATH="{folder}" exec "{sys.executable}" "$@"\n')
        python.chmod(0o755)
        return str(python)

    return build


@pytest.fixture(scope="session")
def buggy(patched_toolchain):
    """A real CuTe DSL in which vector multiplication has been made to add."""
    return patched_toolchain(
        "from cutlass.cute import TensorSSA\nTensorSSA.__mul__ = TensorSSA.__add__\n"
    )
