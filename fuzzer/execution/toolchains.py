"""A toolchain is a Python interpreter with a DSL installed."""

import fcntl
import hashlib
import json
import os
import re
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
from fuzzer.execution import builds
from fuzzer.execution.gpu import find_gpu
from fuzzer.verdicts import UsageError

CUPY = "cupy-cuda13x"

_LIST_PACKAGES = """
import importlib.metadata as m, importlib.util, json, os, sys
assert sys.version_info >= (3, 11), "a toolchain needs Python 3.11 or later"
def origin(name):
    try:
        return importlib.util.find_spec(name).origin
    except (AttributeError, ImportError, ValueError):
        return None
packages = [(d.metadata["Name"], d.version) for d in m.distributions()][::-1]
folders = [*map(os.path.abspath, [sys.prefix, sys.base_prefix, *sys.path])]
print(json.dumps([packages, folders, {name: origin(name) for name in sys.argv[1:]}]))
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
    """The toolchain for an interpreter or pip requirements, or for None the running one."""
    if spec is None:
        return _inspect(sys.executable)
    if python := shutil.which(spec):
        # Not resolved: a virtual environment's interpreter is a link to one outside it.
        return _inspect(str(Path(python).absolute()))
    requirements = _requirements(spec)
    python = _build(requirements)
    try:
        toolchain = _inspect(python)
        if requirements[0].name not in dict(toolchain.packages):
            raise UsageError(f"{requirements[0].name} is missing from its toolchain")
    except UsageError as error:
        raise UsageError(f"{error}; {_remedy_in_cache(python)}") from None
    return toolchain


def _remedy_in_cache(python: str) -> str | None:
    folder = Path(python).parent.parent
    if folder.parent != cache_folder():
        return None
    return f"delete {folder}, which the next run installs again"


def _inspect(python: str) -> Toolchain:
    imported = [backend.package for backend in BACKENDS.values() if backend.package]
    command = [python, "-P", "-c", _LIST_PACKAGES, *imported]
    output = _run(command, f"cannot use the interpreter {python}")
    try:
        listed, folders, origins = json.loads(output)
    except (ValueError, TypeError):
        raise UsageError(f"{python} is not a Python interpreter") from None
    packages = {str(canonicalize_name(name)): version for name, version in listed if name}
    for backend in BACKENDS.values():
        if backend.distribution in packages:
            packages |= builds.versions(backend, packages, folders, origins.get(backend.package))
    return Toolchain(python, tuple(sorted(packages.items())), tuple(folders))


def _requirements(spec: str) -> list[Requirement]:
    """What to install, the DSL first. A spec names a DSL, its assembler or both."""
    assemblers = {dsl.assembler.distribution: dsl for dsl in BACKENDS.values() if dsl.assembler}
    known = {dsl.distribution: dsl for dsl in BACKENDS.values()} | assemblers
    # A requirement may hold commas and spaces itself, so only a known name starts the next.
    starts = "|".join(name.replace("-", "[-_.]") for name in known)
    try:
        named = [Requirement(part) for part in re.split(rf"(?i)[\s,]+(?={starts})", spec.strip())]
    except InvalidRequirement:
        raise UsageError(
            f"--toolchain {spec!r} is neither an executable interpreter nor a pip requirement"
        ) from None
    for requirement in named:
        requirement.name = canonicalize_name(requirement.name)
        if requirement.name not in known:
            names = ", ".join(known)
            raise UsageError(f"--toolchain {spec!r} is no interpreter and none of {names}")
    backend, given = known[named[0].name], {each.name: each for each in named}
    if len(given) < len(named) or any(known[name] is not backend for name in given):
        raise UsageError(f"--toolchain {spec!r} may name one DSL and its assembler, each once")
    dsl = given.pop(backend.distribution, Requirement(backend.distribution))
    if given and backend.assembler:
        return [dsl, *given.values(), Requirement(backend.assembler.requirement)]
    dsl.extras |= Requirement(backend.requirement).extras
    return [dsl]


def _build(requirements: list[Requirement]) -> str:
    dsl, wanted = requirements[0], " ".join(map(str, requirements))
    packages = [*map(str, requirements), "numpy", *([CUPY] if find_gpu() else [])]
    # An extra may replace files of the DSL, as `cu13` does in CuTe DSL 4.4 and 4.5. In one install
    # it would be chance which of the two wheels gives each file.
    steps = [[re.sub(r"\[.*?\]", "", str(dsl), count=1)]] * bool(dsl.extras) + [packages]
    steps.append(["ml_dtypes"])  # for a kernel file that asks for arrays of its types
    digest = hashlib.sha256(repr((packages, sys.version)).encode()).hexdigest()[:12]
    cache = cache_folder()
    folder = cache / f"{dsl.name}-{digest}"
    python, ready = folder / "bin" / "python", folder / "ready"
    if ready.exists() and python.exists():
        return str(python)
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if ready.exists() and python.exists():
            return str(python)
        print(f"installing {wanted} into {folder}", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
        uv, problem = [sys.executable, "-m", "uv", "--quiet"], f"cannot install {wanted}"
        try:
            _run([*uv, "venv", "--python", sys.executable, str(folder)], problem)
            install = [*uv, "pip", "install", "--python", str(python)]
            for step in steps:
                _run([*install, *["--compile-bytecode"] * (step is packages), *step], problem)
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
