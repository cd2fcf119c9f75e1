"""A toolchain is a Python interpreter with a DSL installed."""

import fcntl
import hashlib
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from fuzzer.backends.backend import Backend
from fuzzer.backends.registry import BACKENDS
from fuzzer.execution.gpu import find_gpu
from fuzzer.verdicts import UsageError

CUPY = "cupy-cuda13x"

_LIST_PACKAGES = """
import importlib.metadata as m, json, sys
assert sys.version_info >= (3, 11), "a toolchain needs Python 3.11 or later"
print(json.dumps([(d.metadata["Name"], d.version) for d in m.distributions()][::-1]))
"""


@dataclass(frozen=True)
class Toolchain:
    python: str
    packages: tuple[tuple[str, str], ...]

    def versions(self, backend: Backend) -> dict[str, str]:
        """The DSL's version and then its companions', or nothing if the DSL is not installed."""
        installed = dict(self.packages)
        if backend.distribution not in installed:
            return {}
        names = (backend.distribution, *backend.companions)
        return {name: installed[name] for name in names if name in installed}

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
    return _inspect(_build(_requirement(spec)))


def _inspect(python: str) -> Toolchain:
    output = _run([python, "-P", "-c", _LIST_PACKAGES], f"cannot use the interpreter {python}")
    try:
        listed = json.loads(output)
    except ValueError:
        raise UsageError(f"{python} is not a Python interpreter") from None
    packages = {str(canonicalize_name(name)): version for name, version in listed if name}
    return Toolchain(python, tuple(sorted(packages.items())))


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
    result = subprocess.run(
        command, capture_output=True, text=True, errors="replace", stdin=subprocess.DEVNULL
    )
    if result.returncode:
        lines = result.stderr.strip().splitlines() or [f"exit status {result.returncode}"]
        cause = lines[-1:] if lines[0].startswith("Traceback") else lines
        raise UsageError(f"{problem}: {' '.join(line.strip() for line in cause)}")
    return result.stdout
