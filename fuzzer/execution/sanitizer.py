"""NVIDIA's compute-sanitizer: where it is, how to run under it, and what its reports mean."""

import functools
import os
import re
import shutil
from enum import StrEnum

from fuzzer.execution.classify import abridge, clean
from fuzzer.verdicts import Kind, Verdict

PROGRAM = "compute-sanitizer"

_LINE = re.compile(r"^=========(?: (.*))?$", re.MULTILINE)
_TROUBLE = re.compile(r"^(?:Internal Sanitizer )?Error: (?!Race|process didn't)(.*)", re.MULTILINE)


class Tool(StrEnum):
    RACECHECK = "racecheck"
    MEMCHECK = "memcheck"

    @property
    def flags(self) -> list[str]:
        # The DSLs probe the driver with calls that fail, and their assemblers need no checking.
        quiet = ("--report-api-errors=no", "--show-backtrace=no")
        return [f"--tool={self}", *quiet, "--target-processes=application-only"]

    @property
    def counted(self) -> str:
        """A pattern for the reports that are failures. A repro searches for it too."""
        if self is Tool.RACECHECK:
            return r"Error: Race reported between (Read|.*(\n=* +and .*)*\n=* +and Read)"
        return r"Invalid __\w+__ (read|write)"

    @property
    def reason(self) -> str:
        """Why its other reports are not."""
        if self is Tool.RACECHECK:
            return "A race counts only if it has a read, since two writes may be of one value."
        return "Atomics do not count, since memcheck takes a copy of a tensor map for a bad one."


@functools.cache
def find_sanitizer() -> str | None:
    toolkit = os.environ.get("CUDA_HOME", "/usr/local/cuda")
    return shutil.which(PROGRAM) or shutil.which(PROGRAM, path=f"{toolkit}/bin")


def judge(log: str) -> Verdict:
    """What the sanitizer's lines of a log say. They are the detail, even of a pass."""
    said = "\n".join(line for line in _LINE.findall(clean(log)) if line != "COMPUTE-SANITIZER")
    detail = abridge(said)
    if match := re.search(Tool.MEMCHECK.counted, said):
        return Verdict(Kind.CRASH, f"{Tool.MEMCHECK}: {match[0]}", detail)
    if match := _TROUBLE.search(said):
        return Verdict(Kind.ENVIRONMENT, f"{PROGRAM}: {match[1]}", detail)
    if re.search(Tool.RACECHECK.counted, said):
        return Verdict(Kind.RACE, f"{Tool.RACECHECK}: a read races with a write", detail)
    return Verdict(Kind.PASS, "", detail)
