import functools
import os
import subprocess
import sys
from pathlib import Path

import pytest

from fuzzer.backends.backend import Mode
from fuzzer.backends.registry import BACKENDS
from strategies.driver import draw_case
from strategies.ir.nodes import Array, Launch, Program

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def drawn():
    """`drawn(backend, count)`: the first programs of seed 0, as a GPU campaign draws them."""

    @functools.cache
    def one(backend, index):
        return draw_case(BACKENDS[backend].capabilities[Mode.GPU], 0, index).program

    return lambda backend, count: [one(backend, index) for index in range(count)]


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

    def start(*arguments):
        return subprocess.Popen(
            [sys.executable, "-m", "fuzzer", *map(str, arguments)],
            cwd=folder,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def run(*arguments):
        process = start(*arguments)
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
