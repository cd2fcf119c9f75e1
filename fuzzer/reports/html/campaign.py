"""What the page needs of a campaign's JSON."""

from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from fuzzer.verdicts import UsageError

MAX_BYTES = 4 << 20

Count = Annotated[int, Meta(ge=0, le=10**12)]


class BackendRun(Struct):
    toolchain: dict[str, str]
    cases: Count
    values_checked: Count
    coverage: dict[str, dict[str, Count]]


class Run(Struct):
    seed: int
    elapsed_s: Annotated[float, Meta(ge=0, le=10**9)]
    cases: Count
    backends: dict[str, BackendRun]


def read_run(path: Path) -> Run:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES} bytes")
        return msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=Run)
    except UnicodeDecodeError:
        problem = "it is not UTF-8 text"
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        problem = str(error)
    raise UsageError(f"{path} is not a campaign's JSON: {problem}")
