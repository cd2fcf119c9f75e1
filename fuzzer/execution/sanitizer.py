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
_RACE = re.compile(r"^Error: Race reported between (\w+) .*\n((?: +and .*\n?)+)", re.MULTILINE)
# Not atomics: memcheck takes cuTile's copy of a tensor map into the driver's memory for a bad one.
_BAD_ACCESS = re.compile(r"^(Invalid __\w+__ (?:read|write))", re.MULTILINE)
_TROUBLE = re.compile(r"^(?:Internal Sanitizer )?Error: (?!Race|process didn't)(.*)", re.MULTILINE)


class Tool(StrEnum):
    RACECHECK = "racecheck"
    MEMCHECK = "memcheck"

    @property
    def flags(self) -> list[str]:
        # The DSLs probe the driver with calls that fail, and their assemblers need no checking.
        quiet = ("--report-api-errors=no", "--show-backtrace=no")
        return [f"--tool={self}", *quiet, "--target-processes=application-only"]


@functools.cache
def find_sanitizer() -> str | None:
    toolkit = os.environ.get("CUDA_HOME", "/usr/local/cuda")
    return shutil.which(PROGRAM) or shutil.which(PROGRAM, path=f"{toolkit}/bin")


def judge(log: str) -> Verdict:
    """What the sanitizer's lines of a log say. They are the detail, even of a pass."""
    said = "\n".join(line for line in _LINE.findall(clean(log)) if line != "COMPUTE-SANITIZER")
    detail = abridge(said)
    if match := _BAD_ACCESS.search(said):
        return Verdict(Kind.CRASH, f"{Tool.MEMCHECK}: {match[1]}", detail)
    if match := _TROUBLE.search(said):
        return Verdict(Kind.ENVIRONMENT, f"{PROGRAM}: {match[1]}", detail)
    # Two writes may be of one value: every thread of a Warp block executes `t[i] = x`.
    if any("Read" in first + others for first, others in _RACE.findall(said)):
        return Verdict(Kind.RACE, f"{Tool.RACECHECK}: a read races with a write", detail)
    return Verdict(Kind.PASS, "", detail)
