"""Runs the toolchain's own ptxas."""

import functools
import re
import shutil
import subprocess
import tempfile
from importlib import metadata
from pathlib import Path

from . import NotRunnable

_LIMIT_S = 30  # so that this stage is never reported as a hang of the compiler
_REFUSED = re.compile(r"(?:error|fatal) *: (.*)")


def assemble(ptx: str, arch: str, level: int) -> bytes:
    target = arch + "a" * (int(arch.removeprefix("sm_")) >= 90)
    with tempfile.TemporaryDirectory() as folder:
        source, cubin = Path(folder, "kernel.ptx"), Path(folder, "kernel.cubin")
        source.write_text(re.sub(r"\.target \w+", f".target {target}", ptx))
        # tileiras passes the second flag too: it lifts the 48 KiB limit on static shared memory.
        flags = f"-O{level}", "--enable-extended-smem=true", f"-arch={target}"
        command = _find_ptxas(), *flags, source, "-o", cubin
        try:
            result = subprocess.run(command, capture_output=True, text=True, timeout=_LIMIT_S)
        except subprocess.TimeoutExpired:
            raise NotRunnable("the local assembler took too long") from None
        if result.returncode:
            reason = _REFUSED.search(result.stderr)
            raise NotRunnable(reason[1] if reason else f"ptxas ended with {result.returncode}")
        return cubin.read_bytes()


@functools.cache
def _find_ptxas() -> Path:
    """The one that tileiras runs, since an older one would not know its PTX version."""
    for package in metadata.distributions(name="nvidia-cuda-nvcc"):
        for file in package.files or ():
            if file.name == "ptxas":
                return Path(file.locate())
    if tileiras := shutil.which("tileiras"):
        return Path(tileiras).with_name("ptxas")
    raise NotRunnable("found no ptxas beside tileiras")
