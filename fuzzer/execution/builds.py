"""Tells a development build from the release whose version number it has.

A wheel lists a hash of each of its files. A build whose files differ gets a local version label
from a digest of those, as in `1.20.1+dev3fa9c2d1`.
"""

import base64
import csv
import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from importlib.metadata import Distribution, distributions
from itertools import chain, islice
from pathlib import Path

from packaging.utils import canonicalize_name

from fuzzer.backends.backend import Backend

# A release has a gigabyte of libraries, so one this large is read only if it may have changed.
_LARGE = 1 << 20

Listed = dict[str, dict[str, int]]  # by path, the size that goes with each hash that a wheel lists


def versions(
    backend: Backend, installed: Mapping[str, str], path: list[str], origin: str | None
) -> dict[str, str]:
    """The versions of the DSL and its assembler. `origin` is the file that importing it runs."""

    def find(prefix: str) -> list[Distribution]:
        names = (name for name in installed if f"{name}-".startswith(f"{prefix}-"))
        return [d for name in names for d in islice(distributions(name=name, path=path), 1)]

    found, name = {}, backend.distribution
    if backend.package and origin:
        # A DSL's files may come in several wheels, which are named after it.
        found[name] = _of_package(installed[name], backend.package, Path(origin).parent, find(name))
    for wheel in find(backend.assembler.distribution) if backend.assembler else ():
        listed = {file: {digest: size} for file, digest, size in _records(wheel)}
        folder = Path(str(wheel.locate_file("")))
        version = _labelled(wheel.version, folder, listed, _installed_at(wheel))
        found[canonicalize_name(wheel.name)] = version
    return found


def _of_package(version: str, package: str, folder: Path, wheels: list[Distribution]) -> str:
    """The package may be imported from another folder than it was installed in."""
    listed: Listed = defaultdict(dict)
    if any(map(_is_from_source, wheels)):
        files = (path for path in folder.rglob("*") if "__pycache__" not in path.parts)
        return _labelled(version, folder, {str(f.relative_to(folder)): {} for f in files}, 0)
    for path, digest, size in chain.from_iterable(map(_records, wheels)):
        if name := f"/{path}".partition(f"/{package.replace('.', '/')}/")[2]:
            listed[name][digest] = size
    return _labelled(version, folder, listed, max(map(_installed_at, wheels), default=0))


def _labelled(version: str, folder: Path, listed: Listed, installed_at: float) -> str:
    changed = []
    for name, sizes in sorted(listed.items()):
        if not (path := folder / name).is_file():
            continue
        status = path.stat()
        is_untouched = status.st_size in sizes.values() and status.st_mtime <= installed_at
        if not (status.st_size > _LARGE and is_untouched) and (digest := _hash(path)) not in sizes:
            changed.append((name, digest))
    if not changed:
        return version
    label = hashlib.sha256(repr(changed).encode()).hexdigest()[:8]
    return f"{version}{'.' if '+' in version else '+'}dev{label}"


def _records(distribution: Distribution) -> Iterator[tuple[str, str, int]]:
    for row in csv.reader((distribution.read_text("RECORD") or "").splitlines()):
        if len(row) == 3 and row[1].startswith("sha256=") and row[2].isdecimal():
            yield row[0], row[1].removeprefix("sha256="), int(row[2])


def _installed_at(distribution: Distribution) -> float:
    """When the installer wrote its list of files, which it does last."""
    lists = (path for path, *_ in _records(distribution) if path.endswith(".dist-info/METADATA"))
    records = (Path(str(distribution.locate_file(path))).with_name("RECORD") for path in lists)
    return max((record.stat().st_mtime for record in records if record.exists()), default=0.0)


def _is_from_source(distribution: Distribution) -> bool:
    """Whether it was built from a checkout, so that its own list says nothing of the release."""
    origin = json.loads(distribution.read_text("direct_url.json") or "{}")
    return "dir_info" in origin or "vcs_info" in origin


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").digest()
    return base64.urlsafe_b64encode(digest).decode().rstrip("=")
