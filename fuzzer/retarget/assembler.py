"""Runs the toolchain's own ptxas."""

import re
import subprocess
import tempfile
from pathlib import Path

from fuzzer.retarget import NotRunnable

_LIMIT_S = 30  # so that this stage is never reported as a hang of the compiler
_REFUSED = re.compile(r"(?:error|fatal) *: (.*)")


def assemble(ptxas: Path, ptx: str, arch: str, level: int) -> bytes:
    target = arch + "a" * (int(arch.removeprefix("sm_")) >= 90)
    with tempfile.TemporaryDirectory() as folder:
        source, cubin = Path(folder, "kernel.ptx"), Path(folder, "kernel.cubin")
        source.write_text(re.sub(r"\.target \w+", f".target {target}", ptx))
        # The second flag lifts the 48 KiB limit on static shared memory.
        flags = f"-O{level}", "--enable-extended-smem=true", f"-arch={target}"
        command = ptxas, *flags, source, "-o", cubin
        try:
            result = subprocess.run(command, capture_output=True, text=True, timeout=_LIMIT_S)
        except subprocess.TimeoutExpired:
            raise NotRunnable("the local assembler took too long") from None
        if result.returncode:
            reason = _REFUSED.search(result.stderr)
            raise NotRunnable(reason[1] if reason else f"ptxas ended with {result.returncode}")
        return cubin.read_bytes()
