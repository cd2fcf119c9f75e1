"""Reads and writes `case.json`."""

import functools
from pathlib import Path
from typing import Any

import msgspec
from packaging.version import Version

from fuzzer.backends.platform import Mode
from fuzzer.backends.registry import BACKENDS
from fuzzer.findings import FORMAT, Finding
from strategies.case import Case

MAX_BYTES = 1 << 20


class DamagedEntry(Exception):
    pass


class _Header(msgspec.Struct):
    format: int


class _Owner(msgspec.Struct):
    backend: str


class _Tagged(msgspec.Struct):
    family: str


def encode(finding: Finding) -> str:
    return msgspec.json.format(msgspec.json.encode(finding), indent=1).decode() + "\n"


def read(path: Path, is_refusal: bool = False) -> Finding:
    """The record of a failure, or with `is_refusal` that of a refusal which is no finding."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES} bytes")
        finding = _decode(path.read_text(encoding="utf-8-sig"))
        _check_verdict(finding, is_refusal)
        _check_verdict(finding.as_filed, is_refusal)
        return finding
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
    backend = msgspec.json.decode(text, type=_Owner).backend
    if backend not in BACKENDS:
        raise ValueError(f"{backend!r} is not one of {', '.join(BACKENDS)}")
    finding = msgspec.json.decode(text, type=Finding, dec_hook=functools.partial(_case, backend))
    _check(finding)
    if finding.on_gpu:
        if finding.mode is not Mode.CPU:
            raise ValueError("`on_gpu` needs cpu mode")
        _check(finding.as_filed)
    return finding


def _check(finding: Finding) -> None:
    if finding.mode not in finding.dsl.modes:
        raise ValueError(f"{finding.backend} has no {finding.mode} mode")
    if finding.mode.takes_arch and not finding.arch:
        raise ValueError(f"{finding.mode} mode needs an `arch`")
    if finding.tool and finding.mode is not Mode.GPU:
        raise ValueError("a `tool` needs gpu mode")
    if finding.dsl.distribution not in finding.toolchain:
        raise ValueError(f"`toolchain` has no version of {finding.dsl.distribution}")
    assemblers = finding.dsl.assembler_in(finding.toolchain), *finding.assembler_releases
    own = finding.version, finding.fixed_in, finding.introduced_in, *finding.releases
    for release in (*own, *assemblers):
        if release is not None:
            Version(release)
    if not finding.family.catalogue():
        raise ValueError(f"{finding.backend} has no {finding.family.name} cases in this mode")
    finding.family.validate(finding.program)
    if control := finding.control:
        if type(control.program) is not type(finding.program):
            raise ValueError("the control is of another family")
        finding.family.validate(control.program)


def _check_verdict(finding: Finding, is_refusal: bool) -> None:
    kind = finding.verdict.kind
    if is_refusal:
        if not finding.is_refusal:
            raise ValueError(f"the verdict {kind} is no refusal")
    elif finding.is_refusal:
        if not (finding.valid_because or "").strip():
            raise ValueError(f"the verdict {kind} is no failure without `valid_because`")
    elif not kind.is_failure:
        raise ValueError(f"the verdict {kind} is no failure")
    elif finding.valid_because:
        raise ValueError("only a refusal has `valid_because`")


def _case(backend: str, _: type, document: Any) -> Case:
    """Reads a case as the class of whichever of the backend's families its tag names."""
    types = {family.name: family.case_type for family in BACKENDS[backend].families}
    name = msgspec.convert(document, _Tagged).family
    if name not in types:
        raise ValueError(f"{backend} has no family {name!r}")
    return msgspec.convert(document, types[name])


def _migrated(text: str, version: int) -> str:
    """The record in today's format.

    Format 1 had only tile programs, and so no `family`. Formats 3 and 4 added only optional
    keys.
    """
    record = msgspec.json.decode(text)
    if version == 1 and isinstance(record.get("program"), dict):
        record["program"]["family"] = "tile"
    return msgspec.json.encode(record | {"format": FORMAT}).decode()
