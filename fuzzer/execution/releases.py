"""Lists a DSL's releases, from the index that toolchains are installed from."""

import re
import subprocess
import sys

from packaging.version import Version

from fuzzer.backends.backend import Backend
from fuzzer.verdicts import UsageError


def releases(backend: Backend) -> list[Version]:
    """The DSL's releases in order, from the oldest that the fuzzer can drive.

    uv has no command that lists them, so it is asked again and again for the one before.
    """
    command = [sys.executable, "-m", "uv", "pip", "compile", "--quiet", "--no-deps", "-"]
    found: list[Version] = []
    while not found or found[0] > Version(backend.oldest):
        wanted = f"{backend.distribution}>={backend.oldest}" + (f",<{found[0]}" if found else "")
        result = subprocess.run(command, input=wanted, capture_output=True, text=True)
        if pinned := re.search(rf"^{backend.distribution}==(\S+)", result.stdout, re.MULTILINE):
            found.insert(0, Version(pinned[1]))
        elif found and "No solution found" in result.stderr:
            break
        else:
            cause = " ".join(result.stderr.split())
            raise UsageError(f"cannot list the releases of {backend.distribution}: {cause}")
    return found
