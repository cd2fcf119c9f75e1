"""A toolchain is a Python interpreter with a DSL installed."""

import fcntl
import hashlib
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from fuzzer.backends.backend import Backend
from fuzzer.backends.registry import BACKENDS
from fuzzer.execution.gpu import find_gpu
from fuzzer.verdicts import UsageError

CUPY = "cupy-cuda13x"

_LIST_PACKAGES = """
import importlib.metadata as m, json, os, sys
assert sys.version_info >= (3, 11), "a toolchain needs Python 3.11 or later"
packages = [(d.metadata["Name"], d.version) for d in m.distributions()][::-1]
print(json.dumps([packages, [*map(os.path.abspath, [sys.prefix, sys.base_prefix, *sys.path])]]))
"""


@dataclass(frozen=True)
class Toolchain:
    python: str
    packages: tuple[tuple[str, str], ...]
    folders: tuple[str, ...] = field(default=(), compare=False)  # where it and its modules lie

    def versions(self, backend: Backend) -> dict[str, str]:
        """The DSL's version and then its companions', or nothing if the DSL is not installed."""
        installed = dict(self.packages)
        if backend.distribution not in installed:
            return {}
        names = (backend.distribution, *backend.companions)
        return {name: installed[name] for name in names if name in installed}

    def too_old(self, backend: Backend) -> str | None:
        """The refusal of a release from before the backend's oldest."""
        release = self.versions(backend).get(backend.distribution)
        if not release or Version(Version(release).base_version) >= Version(backend.oldest):
            return None
        return f"{backend.distribution} {release} is too old: use {backend.oldest} or later"

    def remedy(self, otherwise: str) -> str:
        """What mends it: `otherwise`, unless it is one that the fuzzer installed."""
        return _remedy_in_cache(self.python) or otherwise

    @property
    def has_cupy(self) -> bool:
        return any(name.startswith("cupy") for name, _ in self.packages)


def cache_folder() -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return home.absolute() / "tile-fuzzer"


def resolve(spec: str | None) -> Toolchain:
    """The toolchain for an interpreter or a pip requirement, or for None the running one."""
    if spec is None:
        return _inspect(sys.executable)
    if python := shutil.which(spec):
        # Not resolved: a virtual environment's interpreter is a link to one outside it.
        return _inspect(str(Path(python).absolute()))
    requirement = _requirement(spec)
    python = _build(requirement)
    try:
        toolchain = _inspect(python)
        if requirement.name not in dict(toolchain.packages):
            raise UsageError(f"{requirement.name} is missing from its toolchain")
    except UsageError as error:
        raise UsageError(f"{error}; {_remedy_in_cache(python)}") from None
    return toolchain


def _remedy_in_cache(python: str) -> str | None:
    folder = Path(python).parent.parent
    if folder.parent != cache_folder():
        return None
    return f"delete {folder}, which the next run installs again"


def _inspect(python: str) -> Toolchain:
    output = _run([python, "-P", "-c", _LIST_PACKAGES], f"cannot use the interpreter {python}")
    try:
        listed, folders = json.loads(output)
    except (ValueError, TypeError):
        raise UsageError(f"{python} is not a Python interpreter") from None
    packages = {str(canonicalize_name(name)): version for name, version in listed if name}
    return Toolchain(python, tuple(sorted(packages.items())), tuple(folders))


def _requirement(spec: str) -> Requirement:
    try:
        requirement = Requirement(spec)
    except InvalidRequirement:
        raise UsageError(
            f"--toolchain {spec!r} is neither an executable interpreter nor a pip requirement"
        ) from None
    known = {backend.distribution: backend for backend in BACKENDS.values()}
    requirement.name = canonicalize_name(requirement.name)
    if requirement.name not in known:
        raise UsageError(f"--toolchain {spec!r} is no interpreter and none of {', '.join(known)}")
    requirement.extras |= Requirement(known[requirement.name].requirement).extras
    return requirement


def _build(requirement: Requirement) -> str:
    packages = [str(requirement), "numpy", *([CUPY] if find_gpu() else [])]
    digest = hashlib.sha256(repr((packages, sys.version)).encode()).hexdigest()[:12]
    cache = cache_folder()
    folder = cache / f"{requirement.name}-{digest}"
    python, ready = folder / "bin" / "python", folder / "ready"
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if ready.exists() and python.exists():
            return str(python)
        print(f"installing {requirement} into {folder}", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
        uv, problem = [sys.executable, "-m", "uv", "--quiet"], f"cannot install {requirement}"
        try:
            _run([*uv, "venv", "--python", sys.executable, str(folder)], problem)
            install = ["pip", "install", "--compile-bytecode", "--python", str(python)]
            _run([*uv, *install, *packages], problem)
        except UsageError:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        ready.touch()
    return str(python)


def _run(command: list[str], problem: str) -> str:
    try:
        result = subprocess.run(
            command, capture_output=True, text=True, errors="replace", stdin=subprocess.DEVNULL
        )
    except OSError as error:
        raise UsageError(f"{problem}: {error.strerror}") from None
    if result.returncode:
        lines = result.stderr.strip().splitlines() or [f"exit status {result.returncode}"]
        cause = lines[-1:] if lines[0].startswith("Traceback") else lines
        raise UsageError(f"{problem}: {' '.join(line.strip() for line in cause)}")
    return result.stdout
