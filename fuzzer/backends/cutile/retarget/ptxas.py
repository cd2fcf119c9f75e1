"""Finds the ptxas of a cuTile toolchain."""

import functools
import shutil
from importlib import metadata
from pathlib import Path

from fuzzer.retarget import NotRunnable


@functools.cache
def find_ptxas() -> Path:
    """The ptxas that tileiras runs, since an older one would not know its PTX version."""
    for package in metadata.distributions(name="nvidia-cuda-nvcc"):
        for file in package.files or ():
            if file.name == "ptxas":
                return Path(file.locate())
    if tileiras := shutil.which("tileiras"):
        return Path(tileiras).with_name("ptxas")
    raise NotRunnable("found no ptxas beside tileiras")
