"""Reads and writes `case.json`."""

from pathlib import Path

import msgspec
from packaging.version import Version

from fuzzer.backends.backend import Mode
from fuzzer.backends.registry import BACKENDS
from fuzzer.findings.finding import FORMAT, Finding

MAX_BYTES = 1 << 20


class DamagedEntry(Exception):
    pass


class _Header(msgspec.Struct):
    format: int


def encode(finding: Finding) -> str:
    return msgspec.json.format(msgspec.json.encode(finding), indent=1).decode() + "\n"


def read(path: Path) -> Finding:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES} bytes")
        return _decode(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        problem = error.strerror
    except UnicodeDecodeError:
        problem = "it is not UTF-8 text"
    except RecursionError:
        problem = "it is nested too deeply"
    except (ValueError, msgspec.DecodeError) as error:
        problem = str(error)
    raise DamagedEntry(f"{path}: {problem}")


def _decode(text: str) -> Finding:
    version = msgspec.json.decode(text, type=_Header).format
    if version in range(1, FORMAT):
        text = _migrated(text, version)
    elif version != FORMAT:
        raise ValueError(f"it has format {version}, and this release reads formats 1 to {FORMAT}")
    finding = msgspec.json.decode(text, type=Finding)
    if finding.backend not in BACKENDS:
        raise ValueError(f"{finding.backend!r} is not one of {', '.join(BACKENDS)}")
    if finding.mode not in finding.dsl.capabilities:
        raise ValueError(f"{finding.backend} has no {finding.mode} mode")
    if finding.mode.takes_arch and not finding.arch:
        raise ValueError(f"{finding.mode} mode needs an `arch`")
    if finding.tool and finding.mode is not Mode.GPU:
        raise ValueError("a `tool` needs gpu mode")
    if finding.dsl.distribution not in finding.toolchain:
        raise ValueError(f"`toolchain` has no version of {finding.dsl.distribution}")
    if not finding.verdict.kind.is_failure:
        raise ValueError(f"the verdict {finding.verdict.kind} is no failure")
    for release in (finding.version, finding.fixed_in, finding.introduced_in, *finding.releases):
        if release is not None:
            Version(release)
    if not finding.family.catalogue():
        raise ValueError(f"{finding.backend} has no {finding.family.name} cases in this mode")
    finding.family.validate(finding.program)
    if control := finding.control:
        if type(control.program) is not type(finding.program):
            raise ValueError("the control is of another family")
        finding.family.validate(control.program)
    return finding


def _migrated(text: str, version: int) -> str:
    """Format 1 had only tile programs, and so no `family`. Format 3 added only optional keys."""
    record = msgspec.json.decode(text)
    if version == 1 and isinstance(record.get("program"), dict):
        record["program"]["family"] = "tile"
    return msgspec.json.encode(record | {"format": FORMAT}).decode()
