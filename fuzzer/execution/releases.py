"""Lists the releases of a DSL or an assembler, from the index that toolchains come from."""

import re
import subprocess
import sys

from packaging.version import Version

from fuzzer.backends.backend import Assembler, Backend
from fuzzer.verdicts import UsageError


def releases(part: Backend | Assembler) -> list[Version]:
    """Its releases in order, from the oldest that the fuzzer can drive.

    uv has no command that lists them, so it is asked again and again for the one before.
    """
    command = [sys.executable, "-m", "uv", "pip", "compile", "--quiet", "--no-deps", "-"]
    found: list[Version] = []
    while not found or found[0] > Version(part.oldest):
        wanted = f"{part.distribution}>={part.oldest}" + (f",<{found[0]}" if found else "")
        result = subprocess.run(command, input=wanted, capture_output=True, text=True)
        if pinned := re.search(rf"^{part.distribution}==(\S+)", result.stdout, re.MULTILINE):
            found.insert(0, Version(pinned[1]))
        elif found and "No solution found" in result.stderr:
            break
        else:
            cause = " ".join(result.stderr.split())
            raise UsageError(f"cannot list the releases of {part.distribution}: {cause}")
    return found
